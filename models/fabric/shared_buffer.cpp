#include "models/fabric/shared_buffer.h"

namespace rnicsim::fabric {

Bytes headroom_for(const LinkParams& link, const SwitchParams& params) {
    // The cable and a switch's pipeline, both ways. Then three of the longest frames: the one that passed the
    // threshold, the one that the pause frame waits for, and the one that the other end has begun.
    const Time round_trip = 2 * (link.latency + params.latency);
    return link.rate * round_trip + wire::line_size(wire::max_frame) * 3 + wire::line_size(wire::min_frame);
}

Bytes SharedBuffer::threshold(double alpha) const {
    const Bytes share{static_cast<std::int64_t>(alpha * static_cast<double>(room().count()))};
    return params_.queue_limit ? std::min(share, *params_.queue_limit) : share;
}

bool SharedBuffer::admit(const Charge& frame) {
    Accounts& input = ports_[frame.input];
    Bytes& queued = queue_of(frame);
    const bool pfc = is_lossless(frame.priority);
    const unsigned bit = 1U << frame.priority;
    const bool within_share = pfc ? (input.paused & bit) == 0 &&
                                        input.in_shared[frame.priority] + frame.size <= threshold(params_.pause_alpha)
                                  : queued + frame.size <= threshold(params_.drop_alpha) * (frame.goes_ahead ? 2 : 1);
    if (within_share && frame.size <= room()) {
        input.in_shared[frame.priority] += frame.size;
        shared_ += frame.size;
    } else if (pfc && input.in_headroom[frame.priority] + frame.size <= input.headroom) {
        input.in_headroom[frame.priority] += frame.size;
        input.paused |= static_cast<std::uint8_t>(bit);
    } else {
        // Only a frame that leaves ends a pause, so an input that holds none must not begin one.
        input.paused |= static_cast<std::uint8_t>(pfc && input.in_shared[frame.priority] > 0_B ? bit : 0);
        return false;
    }
    queued += frame.size;
    used_ += frame.size;
    return true;
}

void SharedBuffer::release(const Charge& frame) {
    Accounts& input = ports_[frame.input];
    Bytes& in_shared = input.in_shared[frame.priority];
    Bytes& in_headroom = input.in_headroom[frame.priority];
    const Bytes from_headroom = std::min(in_headroom, frame.size);
    in_headroom -= from_headroom;
    in_shared -= frame.size - from_headroom;
    shared_ -= frame.size - from_headroom;
    used_ -= frame.size;
    queue_of(frame) -= frame.size;
    if (input.paused != 0 && in_headroom == 0_B &&
        (in_shared == 0_B || in_shared + params_.resume_offset <= threshold(params_.pause_alpha))) {
        input.paused &= static_cast<std::uint8_t>(~(1U << frame.priority));
    }
}

}  // namespace rnicsim::fabric
