// The completion engine: arming, moderation and the events of CQs.
#include "models/nic/completion/completion_engine.h"

namespace rnicsim::nic {

bool CompletionEngine::arm(std::uint32_t uar, const abi::ArmCq& doorbell, Time arrived) {
    Cq* cq = cqs_.find(doorbell.cq);
    if (cq == nullptr || cq->context.uar != uar ||
        (doorbell.arm >> abi::arm_sequence_shift & 3U) != (cq->sequence & 3U)) {
        return false;
    }
    cq->consumed_up_to(doorbell.arm);
    const bool solicited_only = (doorbell.arm & abi::arm_solicited_only) != 0 && cq->armed != Armed::any;
    cq->armed = solicited_only ? Armed::solicited : Armed::any;
    // Programs arm before they poll, so what the last event was for is still there, and must not raise another.
    const std::uint32_t news = std::min(cq->unpolled(), cq->produced - cq->announced_end);
    const bool holds_solicited = cq->solicited_end != 0 && cq->produced - cq->solicited_end < news;
    const std::uint32_t waiting = solicited_only ? static_cast<std::uint32_t>(holds_solicited) : news;
    const bool raced = cq->written_at >= arrived;  // written while this doorbell was decoded
    if (waiting > 0 && (chip_.params.event_on_nonempty_arm || raced)) {
        cq->unannounced = 0;
        announce(*cq, waiting);
    }
    return true;
}

PendingEvent CompletionEngine::Cq::pending_event() const {
    return {number,
            unannounced,
            produced,
            event_timer.due(),
            context.moderation_count,
            1us * context.moderation_period_us.value()};
}

void CompletionEngine::announce(Cq& cq, std::uint32_t completions) {
    cq.unannounced += completions;
    const Time due = moderation_->event_time(cq.pending_event(), now());
    moderation_.note_debt(cq.awaits_wake, due == never);
    if (due <= now()) {
        raise_event(cq);
    } else if (due != cq.event_timer.due()) {
        cq.event_timer.cancel();
        cq.event_timer.wake_by(due);
    }
}

void CompletionEngine::on_wake(std::uint32_t number) {
    if (Cq* cq = cqs_.find(number); cq != nullptr && cq->unannounced > 0) {
        announce(*cq, 0);
    }
}

void CompletionEngine::raise_event(Cq& cq) {
    moderation_->on_raised(cq.pending_event(), now());
    cq.event_timer.cancel();
    cq.armed = Armed::no;
    cq.unannounced = 0;
    cq.announced_end = cq.produced;
    ++cq.sequence;
    ++events_;
    events->raise_completion(cq.context.eq, cq.number);
}

}  // namespace rnicsim::nic
