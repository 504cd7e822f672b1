// The accounts of a switch's buffer, with dynamic thresholds: a user may hold a multiple of what is still free, so
// one alone gets much, and many together still leave room for a newcomer. Not modelled: cells, reserved minimums.
#pragma once

#include <array>
#include <vector>

#include "models/fabric/params.h"
#include "models/wire/ethernet.h"

namespace rnicsim::fabric {

/// All that can still arrive at a switch's port once it has decided to pause the other end.
Bytes headroom_for(const LinkParams& link, const SwitchParams& params);

/// On a lossless priority, the limit is on what came in by a port: beyond it the port pauses that priority, and frames
/// go to its headroom. On a lossy one, the limit is on what waits to leave by a port, and frames beyond it are dropped.
class SharedBuffer {
public:
    struct Charge {
        std::uint32_t input;
        std::uint32_t output;
        std::uint8_t priority;
        Bytes size;
        bool goes_ahead = false;  ///< It waits in the queue of trimmed packets, which may be twice as long.
    };

    /// `lossless` has a bit for each priority.
    SharedBuffer(SwitchParams params, std::uint8_t lossless) : params_{std::move(params)}, lossless_{lossless} {}

    [[nodiscard]] bool is_lossless(std::uint8_t priority) const { return (unsigned{lossless_} >> priority & 1U) != 0; }

    void add_port(Bytes headroom) { ports_.push_back({.headroom = headroom}); }

    /// False if the frame must be dropped.
    bool admit(const Charge& frame);
    void release(const Charge& frame);

    /// A bit for each priority that this input should keep paused.
    [[nodiscard]] std::uint8_t paused(std::uint32_t input) const { return ports_[input].paused; }
    [[nodiscard]] Bytes queued(std::uint32_t output, std::uint8_t priority) const {
        return ports_[output].queued[priority];
    }
    /// With the headroom in use.
    [[nodiscard]] Bytes used() const { return used_; }

private:
    struct Accounts {
        Bytes headroom;
        std::array<Bytes, wire::priorities> in_shared{};
        std::array<Bytes, wire::priorities> in_headroom{};
        std::array<Bytes, wire::priorities> queued{};
        std::array<Bytes, wire::priorities> queued_ahead{};
        std::uint8_t paused = 0;
    };

    Bytes& queue_of(const Charge& frame) {
        return (frame.goes_ahead ? ports_[frame.output].queued_ahead : ports_[frame.output].queued)[frame.priority];
    }
    [[nodiscard]] Bytes room() const { return params_.buffer - shared_; }
    [[nodiscard]] Bytes threshold(double alpha) const;

    SwitchParams params_;
    std::uint8_t lossless_;
    std::vector<Accounts> ports_;
    Bytes shared_;
    Bytes used_;
};

}  // namespace rnicsim::fabric
