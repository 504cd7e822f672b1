// How the receive engine goes on with other QPs while the packets of one must wait.
#include "models/nic/rq/receive_engine.h"

namespace rnicsim::nic {

Time ReceiveEngine::oldest_arrival() const {
    Time oldest = never;
    const auto add = [&oldest](const Lane& lane) {
        oldest = std::min(oldest, lane.frames.empty() ? never : lane.frames.front().arrived);
    };
    std::ranges::for_each(inlets_, add);
    std::ranges::for_each(parked_, add);
    return oldest;
}

ReceiveEngine::Lane* ReceiveEngine::next_lane() {
    if (!resumed_.empty()) {
        return resumed_.front();
    }
    while (!main_->is_stalled && !main_->frames.empty() && main_->frames.front().due <= now()) {
        const QueuePair* qp = main_->frames.front().qp;
        if (qp == nullptr || *qp->lane == 0) {
            return main_;
        }
        Lane& lane = parked_[*qp->lane - 1];
        lane.frames.push(take_from_main());
        measure_stall(lane, true);
    }
    return nullptr;
}

void ReceiveEngine::stall(Lane& lane) {
    if (&lane != main_) {
        resumed_.drop();
    }
    Lane& stalled = &lane == main_ ? park() : lane;
    stalled.is_stalled = true;
    // Each atomic stalls, so those that follow each other without a gap are at their limit before the next is here.
    const bool follows_closely = stalled.stall == Stall::atomic && &lane != main_;
    measure_stall(stalled, &stalled == main_ || stalled.frames.size() > 1 || follows_closely);
}

ReceiveEngine::Lane& ReceiveEngine::park() {
    QueuePair* qp = main_->frames.front().qp;
    if (qp == nullptr || parked_.size() - free_lanes_.size() == chip_.params.parked_qps) {
        return *main_;
    }
    if (free_lanes_.empty()) {
        parked_.emplace_back();
        free_lanes_.push_back(static_cast<std::uint32_t>(parked_.size()));
    }
    qp->lane.edit() = free_lanes_.back();
    free_lanes_.pop_back();
    ++parkings_;
    Lane& lane = parked_[*qp->lane - 1];
    lane.lookups = std::exchange(main_->lookups, {});
    lane.stall = std::exchange(main_->stall, Stall::receive_wqe);
    lane.frames.push(take_from_main());
    return lane;
}

void ReceiveEngine::resume_queue(const QueuePair& queue) {
    if (queue.context().type == abi::QpType::shared_queue) {
        for (Lane& lane : parked_) {
            if (lane.stall == Stall::receive_wqe || lane.stall == Stall::evicted_wqe) {
                wake(lane);
            }
        }
    } else if (*queue.lane != 0) {
        wake(parked_[*queue.lane - 1]);
    }
    resume();
}

void ReceiveEngine::wake(Lane& lane) {
    if (!std::exchange(lane.is_stalled, false)) {
        return;
    }
    measure_stall(lane, false);
    lane.stall = Stall::receive_wqe;
    if (&lane != main_) {
        resumed_.push(&lane);
    }
    schedule(now() + chip_.delays.hop);
}

/// A parked packet with none behind it only takes longer, and limits no rate.
void ReceiveEngine::measure_stall(Lane& lane, bool holds_up_others) {
    if (std::exchange(lane.holds_up_others, holds_up_others) != holds_up_others) {
        gauge_of(lane.stall).step(now(), holds_up_others ? 1 : -1);
    }
}

}  // namespace rnicsim::nic
