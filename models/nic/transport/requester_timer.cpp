// The requester's one timer for each QP, which ends both the wait for an ACK and that after an RNR NAK.
#include "models/nic/transport/ack_timer.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {

inline Time Requester::ack_wait(const QueuePair& qp) const {
    if (qp.is_selective()) {
        return selective_wait(qp);
    }
    return AckTimer{chip_.params, qp.attributes()}.wait(qp.requester->doublings, qp.requester->retries_used > 0);
}

void Requester::relax_timer(QueuePair& qp) const {
    RequesterState& state = qp.requester.edit();
    // The answer to a packet that was resent may be that to the first, and tells nothing of the round trip.
    const bool was_quick = !state.recovering && state.deadline - now() > ack_wait(qp) / 4 * 3;
    if (was_quick || !AckTimer{chip_.params, qp.attributes()}.is_in_phase(state.doublings)) {
        --state.doublings;
    }
}

void Requester::restart_timer(QueuePair& qp) {
    const Time timeout = ack_wait(qp);
    qp.requester.edit().deadline = timeout != never && qp.requester->window.awaits_answer() ? now() + timeout : never;
    timer_of(qp).wake_by(qp.requester->deadline);
}

void Requester::on_timer(QueuePair& qp) {
    RequesterState& state = qp.requester.edit();
    if (now() < state.deadline) {
        timer_of(qp).wake_by(state.deadline);
        return;
    }
    state.deadline = never;
    if (std::exchange(state.rnr_wait, false)) {
        qp.tally.not_ready.stop(now());
        state.rnr_epoch = chip_.scope.queue().epoch();
        if (qp.is_selective()) {
            state.selective->board.release_refused();
            note_alive(qp);
            restart_timer(qp);
        }
    } else if (qp.is_selective()) {
        on_selective_timeout(qp);
    } else {
        on_timeout(qp);
    }
    settle(qp);
}

void Requester::on_timeout(QueuePair& qp) {
    RequesterState& state = qp.requester.edit();
    const Time waited = ack_wait(qp);
    qp.tally.timed_out += waited;
    qp.tally.recovering.add(qp.tally.recovering.is_running() ? Time{} : waited);

    const AckTimer timer{chip_.params, qp.attributes()};
    const bool is_early = timer.ends_early(state.doublings);
    if (timer.is_in_phase(state.doublings)) {
        ++state.doublings;
    }
    ++timeouts_;
    if (is_early) {
        ++early_resends_;
        state.retries_used = std::max<std::uint8_t>(state.retries_used, 1);
        repair(qp, Loss::timeout);
    } else {
        retry(qp, Loss::timeout);
    }
}

}  // namespace rnicsim::nic
