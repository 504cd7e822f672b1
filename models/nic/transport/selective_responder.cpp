// The responder under a recovery that has bitmaps. It places a packet that comes early and answers it at once, but
// completes messages, and executes READs and atomics, only in the order of their PSNs.
#include "models/nic/transport/responder.h"

namespace rnicsim::nic {

bool Responder::on_selective(QueuePair& qp, const Incoming& request) {
    ResponderState& state = qp.responder.edit();
    const wire::RoceHeaders& headers = request.packet.headers;
    if (request.is_trimmed) {
        responses->answer(qp, request.packet, wire::syndrome::sequence_error, now());
        return true;
    }
    if (state.catching_up_for != receive->frame_serial()) {
        if (headers.psn.before(state.expected)) {
            on_repeated(qp, request);
            return true;
        }
        if (headers.psn != state.expected) {
            return on_early(qp, request, headers.psn.since(state.expected));
        }
        if (const Outcome outcome = execute_in_turn(qp, request); outcome != Outcome::done) {
            return settle_refusal(qp, request.packet, outcome);
        }
    }

    // An atomic among those that follow keeps this frame in hand, as it would its own.
    const bool has_caught_up = catch_up(qp, request);
    state.catching_up_for = has_caught_up ? 0 : receive->frame_serial();
    if (has_caught_up && !headers.info().is_fetch() && !qp.responses->failing) {
        responses->answer(qp, request.packet, wire::syndrome::ack, now());
    }
    return has_caught_up;
}

bool Responder::settle_refusal(QueuePair& qp, const wire::RocePacket& request, Outcome outcome) {
    if (outcome == Outcome::no_receive) {
        responses->answer(qp, request, wire::syndrome::rnr | qp.attributes().min_rnr_timer, now());
    } else if (outcome != Outcome::waits) {
        refuse(qp, request.headers.psn, outcome);
    }
    return outcome != Outcome::waits;
}

Outcome Responder::execute_in_turn(QueuePair& qp, const Incoming& request) {
    const wire::RoceHeaders& headers = request.packet.headers;
    if (headers.info().is_fetch()) {
        const Outcome outcome =
            request.packet.payload.empty() ? execute_pull(qp, headers, request.tag) : Outcome::invalid_request;
        if (outcome == Outcome::done && headers.info().first) {
            receive->note_executed(request, {now()});
        }
        return outcome;
    }
    Placed placed;
    const Outcome outcome = placement->place(qp, request, placed);
    if (outcome == Outcome::done) {
        qp.responder.edit().placed_by = placed.times.sent;
        qp.responder->early.report_passers(0, placed, chip_.ordering_checker);
        step(qp, headers.info());
    }
    return outcome;
}

void Responder::step(QueuePair& qp, const wire::OpcodeInfo& info) {
    ResponderState& state = qp.responder.edit();
    state.expected = state.expected + 1;
    state.msn = (state.msn + (info.last ? 1 : 0)) & wire::Psn::mask;
    state.receives += info.last && info.needs_receive() ? 1U : 0U;
    state.early.step();
}

Outcome Responder::execute_pull(QueuePair& qp, const wire::RoceHeaders& request, Tag tag) {
    const wire::OpcodeInfo& info = request.info();
    std::optional<std::uint64_t> original;
    if (const Outcome outcome = admit_fetch(qp, request, original); outcome != Outcome::done) {
        return outcome;
    }
    if (original) {
        remember(qp, {request.psn, 1, original});
    }
    read_requests_ += !original && info.first ? 1 : 0;
    step(qp, info);
    respond_to_pull(qp, request, original, tag, false);
    return Outcome::done;
}

void Responder::respond_to_pull(QueuePair& qp, const wire::RoceHeaders& request, std::optional<std::uint64_t> original,
                                Tag tag, bool repeated) {
    const wire::Signals& asked = request.signals;
    responses->respond(
        qp, {.psn = request.psn,
             .msn = qp.responder->msn,
             .kind = original ? wire::Operation::atomic_acknowledge : wire::Operation::read_response,
             .counted = !repeated && request.info().first,
             .started = !request.info().first,
             .is_spare = repeated,
             .source_port = request.source_port,
             .signals = {.attempt = asked.attempt, .wants_no_cnp = asked.wants_no_cnp, .telemetry = asked.telemetry},
             .remaining = original ? Sge{} : remote_range(request).first(qp.mtu()),
             .original = original.value_or(0),
             .tag = tag,
             .attempt = asked.attempt});
}

void Responder::on_repeated(QueuePair& qp, const Incoming& request) {
    const wire::RoceHeaders& headers = request.packet.headers;
    ++duplicates_;
    const Fifo<Response>& waiting = qp.responses->waiting;
    bool is_answered = !headers.info().is_fetch();
    for (std::size_t i = 0; i < waiting.size() && !is_answered; ++i) {
        is_answered = waiting[i].psn == headers.psn;  // a requester that is impatient must not lengthen the queue
    }
    if (is_answered) {
        responses->answer(qp, request.packet, wire::syndrome::ack, now());
    } else if (headers.info().is_atomic()) {
        if (const AnsweredFetch* fetch = original_of(qp, headers)) {
            respond_to_pull(qp, headers, fetch->original, request.tag, true);
        }
    } else if (qp.grants(abi::access::remote_read) &&
               chip_.keys.allows(qp.use(abi::access::remote_read), remote_range(headers))) {
        respond_to_pull(qp, headers, std::nullopt, request.tag, true);
    }
}

bool Responder::on_early(QueuePair& qp, const Incoming& request, std::uint32_t distance) {
    ResponderState& state = qp.responder.edit();
    const wire::RoceHeaders& headers = request.packet.headers;
    const wire::OpcodeInfo& info = headers.info();
    if (distance >= chip_.recovery.bitmap) {
        ++out_of_sequence_;
        return true;
    }
    if (state.early.at(distance) != nullptr) {
        ++duplicates_;
        responses->answer(qp, request.packet, wire::syndrome::ack, now());
        return true;
    }

    Placed placed;
    // Each message before this one has a PSN at least.
    const std::uint32_t receives_before = headers.receive_number - state.receives;
    Outcome outcome = request.packet.payload.empty() ? Outcome::done : Outcome::invalid_request;
    if (!info.is_fetch()) {
        outcome = info.needs_receive() && receives_before > distance
                      ? Outcome::invalid_request
                      : placement->place_early(qp, request, receives_before, placed);
    }
    if (outcome == Outcome::waits) {
        return false;
    }
    if (outcome != Outcome::done) {
        ++out_of_sequence_;
        // It lacks a receive or a right, which may still come. An RNR NAK out of turn has it sent again in its turn.
        responses->answer(qp, request.packet, wire::syndrome::rnr, now());
        return true;
    }

    ++early_;
    early_ends_ += info.operation == wire::Operation::write && info.last ? 1 : 0;
    if (Journey* journey = !info.is_fetch() || info.first ? request.tag.get() : nullptr) {
        journey->follow_any(*request.passage, request.arrived);
    }
    state.placed_by = std::max(state.placed_by, placed.times.sent);
    state.early.report_passers(distance, placed, chip_.ordering_checker);
    keep(state.early.add(distance, chip_.early_packets), request, std::move(placed));
    responses->answer(qp, request.packet, wire::syndrome::ack, now());
    return true;
}

bool Responder::catch_up(QueuePair& qp, const Incoming& filler) {
    const ResponderState& state = *qp.responder;
    while (const EarlyPacket* found = qp.responses->failing ? nullptr : state.early.at(0)) {
        const EarlyPacket early = *found;  // its slot goes with the step
        const wire::OpcodeInfo& info = early.headers.info();
        if (info.is_atomic() && qp.atomic->frame != receive->frame_serial() && state.catching_up_for == 0) {
            receive->next_destination();
        }
        const Outcome outcome = info.is_fetch() ? execute_pull(qp, early.headers, early.tag)
                                                : placement->pass(qp, early.headers, early.size);
        if (outcome != Outcome::done) {
            return settle_refusal(qp, {early.headers}, outcome);
        }
        qp.responder.edit().catching_up_for = 0;
        if (!info.is_fetch()) {
            report_landing(qp, early, info.first, info.last);
            step(qp, info);
        }
        note_reached(early, filler);
    }
    return true;
}

/// To wait for a packet that took a slower path is part of the wire's time, and to wait for a resend is not.
void Responder::note_reached(const EarlyPacket& early, const Incoming& filler) const {
    const wire::OpcodeInfo& info = early.headers.info();
    Journey* journey = early.tag.get();
    if (journey != nullptr && (info.is_fetch() ? info.first : info.last) && !early.passage.precedes_a_message) {
        const Time arrived = filler.passage->attempt == 0 ? filler.arrived : journey->latest_arrival();
        journey->reach_responder(chip_.scope.name, {arrived, early.arrived.service},
                                 {std::min(arrived + receive->latency(), now()), receive->latency()});
    }
}

}  // namespace rnicsim::nic
