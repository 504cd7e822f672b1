#pragma once

#include "models/nic/blocks/network_facts.h"
#include "models/nic/params.h"

namespace rnicsim::nic {

/// The accounts of the receive buffers: one for each priority, or one for all. A priority is paused when one of its
/// frames arrives above the pause threshold, and all of one buffer resume together. The room above the threshold is
/// the headroom, which must hold what is still on its way.
class ReceiveBuffer {
public:
    /// `lossless` has a bit for each priority.
    ReceiveBuffer(const NicParams& params, std::uint8_t lossless) : params_{params}, lossless_{lossless} {}

    /// False if the frame does not fit.
    bool admit(Bytes size, std::uint8_t priority) {
        Bytes& used = account_of(priority);
        if (used + size > params_.pause_threshold && used > params_.resume_threshold) {
            if (!params_.buffer_per_priority && lossless_ != 0 && (unsigned{lossless_} >> priority & 1U) == 0) {
                return false;  // the headroom is for the others
            }
            paused_ |= static_cast<std::uint8_t>(1U << priority);
        }
        if (used + size > params_.receive_buffer) {
            return false;
        }
        used += size;
        total_ += size;
        return true;
    }

    void release(Bytes size, std::uint8_t priority) {
        total_ -= size;
        if ((account_of(priority) -= size) <= params_.resume_threshold) {
            paused_ &= static_cast<std::uint8_t>(params_.buffer_per_priority ? ~(1U << priority) : 0U);
        }
    }

    [[nodiscard]] Bytes used() const { return total_; }
    /// A bit for each priority.
    [[nodiscard]] std::uint8_t paused() const { return paused_; }

private:
    Bytes& account_of(std::uint8_t priority) { return used_[params_.buffer_per_priority ? priority : 0]; }

    const NicParams& params_;
    std::uint8_t lossless_;
    std::array<Bytes, wire::priorities> used_{};
    Bytes total_;
    std::uint8_t paused_ = 0;
};

}  // namespace rnicsim::nic
