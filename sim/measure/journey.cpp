#include "sim/measure/journey.h"

#include <algorithm>
#include <utility>

namespace rnicsim {

void Journey::begin(Time at, std::uint64_t number, std::uint16_t index, bool keeps_legs) {
    ++serial_;
    posted = reached_ = left_by_ = at;
    request = number;
    responder = nullptr;
    length = 0;
    wqe_index = index;
    executed_ = cqe_ = {};
    in_flight_ = {};
    succeeded = has_fetched = has_started_ = is_retired_ = is_out_of_order_ = false;
    keeps_legs_ = keeps_legs;
    followed_ = Passage::Kind::other;
    stages_ = {};
    legs_.clear();
}

void Journey::add_leg(const Leg& leg) {
    if (!legs_.empty() && legs_.back().stage == leg.stage) {
        legs_.back().end = {leg.end.at, legs_.back().end.service + leg.end.service};
    } else {
        legs_.push_back(leg);
    }
}

void Journey::decoded(Time at, Time service, Time qp_recovery) {
    stamp(Stage::wqe_fetch, {reached_ + service, service});
    stamp(Stage::lookup, {at});
    qp_recovery_ = qp_recovery;
}

/// While a QP recovers, its whole queue stands still, so that part of the wait is not the earlier requests' doing.
void Journey::queue(Time until, Time qp_recovery) {
    wait(Stage::recovery, std::min(until, reached_ + (qp_recovery - qp_recovery_)));
    wait(Stage::send_queue, until);
}

void Journey::fetched(Time asked, Time qp_recovery_then, Milestone parsed, Time qp_recovery) {
    queue(asked, qp_recovery_then);
    stamp(Stage::wqe_fetch, parsed);
    qp_recovery_ = qp_recovery;
}

void Journey::chosen(Time sendable, Time allowed, Time at, Time qp_recovery) {
    if (is_retired_) {
        return;
    }
    end_execution();
    const bool is_response = std::exchange(has_started_, true);  // and so was queued at the other end's QP
    in_flight_ = is_response ? in_flight_ : Interval{at, at};
    queue(std::min(sendable, at), is_response ? qp_recovery_ : qp_recovery);
    wait(Stage::pacing, std::min(allowed, at));
    wait(Stage::scheduler, at);
}

void Journey::follow(const Passage& packet, bool is_first) {
    // A packet of an earlier attempt that was held up on its way had left before the ones that it now follows.
    if (is_retired_ || (!is_first && packet.attempt < attempt_)) {
        return;
    }
    if (is_first) {
        follow_first(packet);
    } else {
        follow_next(packet);
    }
    attempt_ = packet.attempt;
    left_by_ = packet.on_wire.end;
}

void Journey::follow_any(const Passage& packet, Time arrived) {
    latest_arrival_ = arrived;
    if (is_retired_ || packet.on_wire.begin < left_by_) {
        return;
    }
    const bool is_first = std::exchange(followed_, packet.kind) != packet.kind;
    if (is_first && packet.attempt == 0) {
        end_execution();
        wait(Stage::earlier_packets, packet.chosen);
    }
    attempt_ = 0;  // each packet counts its own
    follow(packet, is_first);
}

void Journey::follow_first(const Passage& packet) {
    end_execution();
    wait(Stage::recovery, packet.chosen);  // the attempts that did not get through
    if (packet.kind == Passage::Kind::response) {
        stamp(Stage::remote_receive,
              {packet.on_wire.begin, packet.looked_up.service + packet.gathered.service + packet.pipeline});
    } else {
        if (packet.rate_checked.at != Time{}) {
            stamp(Stage::pacing, packet.rate_checked);
        }
        stamp(Stage::lookup, packet.looked_up);
        stamp(Stage::payload_dma, packet.gathered);
        stamp(Stage::send_pipeline, {packet.on_wire.begin, packet.pipeline});
    }
}

void Journey::follow_next(const Passage& packet) {
    stamp(Stage::earlier_packets, {left_by_, left_by_ - reached_});
    if (packet.attempt != attempt_) {
        stamp(Stage::recovery, {packet.on_wire.begin});
    } else {
        wait(Stage::pacing, std::min(reached_ + packet.paced, packet.on_wire.begin));
        stamp(Stage::earlier_packets, {packet.on_wire.begin});
    }
}

void Journey::reach_responder(const std::string& host, Milestone arrived, Milestone executed) {
    if (!is_retired_) {
        responder = &host;
        stamp(Stage::wire, arrived);
        executed_ = executed;
    }
}

void Journey::end_execution() {
    if (const Milestone executed = std::exchange(executed_, {}); executed.at != Time{}) {
        stamp(Stage::remote_receive, executed);
    }
}

void Journey::acknowledge(const Passage& answer, Milestone end) {
    end_execution();
    // The answer may have waited behind the responses to earlier READs. If not, only a lost ACK makes it fall due late.
    has_fetched = answer.kind == Passage::Kind::response;
    wait(has_fetched ? Stage::send_queue : Stage::recovery, answer.chosen);
    stamp(Stage::ack, end);
    in_flight_.end = end.at;
    is_retired_ = true;
}

void Journey::leave(Milestone taken) {
    stamp(Stage::remote_receive, taken);
    is_retired_ = true;
}

void Journey::retire(Time at) {
    if (!std::exchange(is_retired_, true)) {
        stamp(has_started_ ? Stage::recovery : Stage::send_queue, {at});
    }
}

void Journey::complete(Milestone cqe) {
    cqe_ = cqe;
    stamp(Stage::cqe_write, cqe);
}

}  // namespace rnicsim
