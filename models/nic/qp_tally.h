// What is measured of one QP. No model decides anything by it.
#pragma once

#include <algorithm>
#include <utility>

#include "sim/base/non_movable.h"
#include "sim/measure/passage.h"

namespace rnicsim::nic {

/// Adds up the times for which it runs.
class Stopwatch {
public:
    void start(Time now) { since_ = std::min(since_, now); }
    void stop(Time now) {
        total_ = read(now);
        since_ = never;
    }
    /// For a time that is known to count only once it is over.
    void add(Time past) { total_ += past; }

    [[nodiscard]] bool is_running() const { return since_ != never; }
    [[nodiscard]] Time read(Time now) const { return is_running() ? total_ + (now - since_) : total_; }

private:
    Time total_{};
    Time since_ = never;
};

/// What has become of one QP's work so far.
struct QpTally {
    Time fetching{};  ///< WQEs, while more were posted than it may read ahead.
    Time paced{};
    Time paid{};          ///< What its packets take at the rate of its limit.
    Time throttled{};     ///< By congestion control.
    Stopwatch capped;     ///< By the bitmap or the cap of its recovery.
    Stopwatch not_ready;  ///< After RNR NAKs.
    Time timed_out{};
    Stopwatch recovering;  ///< Waiting for timeouts and after RNR NAKs, and sending packets again.
    std::uint64_t resent_bytes = 0;
    std::uint64_t arrived_bytes = 0;        ///< Payload from its peer, in sequence or not.
    std::uint64_t unreliable_received = 0;  ///< Whole messages, on UC or UD.

    Time sendable_since = never;         ///< When its next request packet began to wait only for its rate and its turn.
    Time last_response{};                ///< When the scheduler last took a response of it.
    std::uint32_t repeated_fetches = 0;  ///< READs and atomics that it has answered again.
};

/// A packet's part of a message.
struct Piece {
    std::uint32_t bytes = 0;
    bool is_first = false;
    bool is_last = false;
};

/// A piece that the NIC has accepted and is writing to host memory.
struct Landing {
    Piece piece;
    const Passage& passage;
    Interval at_port;  ///< From its first bit to its last.
    Interval on_bus;   ///< While it leaves for memory.
    Time committed{};
};

/// Hears of a QP's payload as it moves. Packets that are discarded or come twice on RC are not reported.
class PayloadObserver : NonMovable {
public:
    virtual ~PayloadObserver() = default;

    /// Of a request that has come in, or of the response to a READ or an atomic.
    virtual void on_landed(const Landing& landing) = 0;
    /// Of a UC, UD or raw request.
    virtual void on_left(Piece piece, Interval on_wire) = 0;
};

}  // namespace rnicsim::nic
