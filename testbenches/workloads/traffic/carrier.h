// Carries the flows of a schedule, with one thread on each host. A flow is a series of WRITEs on a lane, which is one
// direction of an RC connection, and has that to itself if one is free.
//
// As in the simulators that these schedules come from, no packet sets a flow up: this is the coordinator that hands a
// flow to its sender, tells it where to write, and passes completions on to the schedule.
#pragma once

#include "testbenches/system/system.h"
#include "testbenches/workloads/traffic/terminal.h"

namespace rnicsim::traffic {

/// A flow that has ended.
struct Delivery {
    Transfer flow;
    Time completion{};  ///< From its start until its sender has polled its last completion.
    std::uint16_t source_port = 0;
    ibv_wc_status status = IBV_WC_SUCCESS;
    bool is_wrong = false;
    bool has_shared = false;  ///< Whether it found no lane free.
};

class Carrier : NonMovable {
public:
    /// `provision` must outlive it.
    Carrier(System& system, std::string name, const ConnectionParams& params, const Provision& provision);

    /// On the calling thread. Throws std::system_error.
    void set_up();
    /// The run lasts until the schedule has nothing more to do.
    void start(std::unique_ptr<Schedule> schedule, std::function<void(const Delivery&)> on_delivery);

    /// From the start until the end of the last flow or computation.
    [[nodiscard]] Time duration() const { return duration_; }
    [[nodiscard]] std::uint64_t most_at_once() const { return most_at_once_; }
    /// Empty unless it has ended before its schedule.
    [[nodiscard]] const std::string& stuck() const { return stuck_; }
    [[nodiscard]] std::uint64_t chunks_of(unsigned host) const {
        return terminals_[host] ? terminals_[host]->chunks : 0;
    }
    /// The bytes that have been acknowledged.
    [[nodiscard]] double bytes() const { return bytes_; }

private:
    struct Flow {
        Delivery delivery;
        Bytes unposted;
        std::uint32_t open_chunks = 0;  ///< In flight, and one more while some are still to be posted.
        bool awaits_receiver = false;
    };
    struct Chunk {
        std::uint32_t flow = 0;
        std::uint32_t slot = 0;
        std::uint32_t length = 0;
    };
    /// The lanes of one route.
    struct Pool {
        std::vector<std::uint32_t> working;
        Fifo<std::uint32_t> idle;  ///< The one that has rested longest is first, as the most like a new QP.
        std::uint16_t next_port = 10'000;
    };
    struct Lane {
        Route route;
        Pool* pool = nullptr;
        std::uint32_t qp = 0;
        std::uint32_t flows = 0;
        Fifo<std::uint32_t> turns;  ///< Its flows that have chunks to post.
        Fifo<Chunk> in_flight;
        bool is_ready = false;
        bool is_broken = false;
    };

    void connect(const Provision::Bundle& bundle);
    /// Starts the flows that are due.
    void dispatch();
    void begin(const Transfer& transfer);
    void offer(std::uint32_t lane);
    void serve(Terminal& host);
    void post(std::uint32_t index);
    void on_completion(std::uint32_t index, ibv_wc_status status);
    void on_arrival(std::uint32_t index);
    void break_lane(std::uint32_t index, ibv_wc_status status);
    void close_chunk(std::uint32_t lane_index, std::uint32_t flow_index, ibv_wc_status status);
    void release(std::uint32_t index);
    /// What a host sends from a place in its buffer.
    [[nodiscard]] ByteView pattern_of(unsigned host, std::uint64_t offset, std::uint64_t length) const;
    [[nodiscard]] Time elapsed() const { return system_.now() - began_; }

    System& system_;
    const std::string name_;
    const ConnectionParams params_;
    const Provision& provision_;
    ByteVector pattern_;
    std::vector<std::unique_ptr<Terminal>> terminals_;  ///< By host.
    std::map<Route, Pool> pools_;
    std::deque<Lane> lanes_;
    std::deque<Flow> flows_;
    std::vector<std::uint32_t> free_flows_;

    std::unique_ptr<Schedule> schedule_;
    std::function<void(const Delivery&)> on_delivery_;
    Alarm next_start_;
    WaitList end_;
    Time began_{};
    Time duration_{};
    std::uint64_t under_way_ = 0;
    std::uint64_t most_at_once_ = 0;
    double bytes_ = 0;
    std::string stuck_;
};

}  // namespace rnicsim::traffic
