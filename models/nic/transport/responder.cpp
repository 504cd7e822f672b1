#include "models/nic/transport/responder.h"

namespace rnicsim::nic {

Responder::Responder(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      read_requests_{counter("rx_read_requests", "READ requests executed, repeated ones included")},
      duplicates_{counter("duplicate_request", "Request packets that had been received before")},
      out_of_sequence_{counter("out_of_sequence", "Request packets dropped because an earlier one was missing")},
      early_{count_early_packets(chip)},
      early_ends_{counter("early_last_bytes",
                          "WRITEs whose last byte was placed while an earlier packet of their QP was missing")} {}

void Responder::on_modify(QueuePair& qp, abi::QpState before) {
    if (has_just_connected(qp, before)) {
        qp.responder.edit().expected = wire::Psn{qp.attributes().receive_psn.value()};
    }
}

bool Responder::on_packet(QueuePair& qp, const Incoming& request) {
    ResponderState& state = qp.responder.edit();
    const wire::RoceHeaders& headers = request.packet.headers;
    if (qp.responses->failing) {
        return true;
    }
    if (qp.is_selective()) {
        return on_selective(qp, request);
    }
    if (request.is_trimmed) [[unlikely]] {
        on_trimmed(qp, request.packet);
        return true;
    }
    if (headers.psn.before(state.expected)) {
        on_duplicate(qp, request);
        return true;
    }
    if (headers.psn != state.expected) {
        on_gap(qp);
        return true;
    }
    const Outcome outcome = headers.info().is_fetch() ? execute_fetch(qp, request) : execute_write(qp, request);
    if (outcome == Outcome::done) {
        state.nak_sent = false;
        if (state.trimmed) [[unlikely]] {
            check_trimmed(qp, headers.signals.attempt);
        }
    } else if (outcome != Outcome::waits) {
        refuse(qp, headers.psn, outcome);
    }
    return outcome != Outcome::waits;
}

Outcome Responder::execute_write(QueuePair& qp, const Incoming& request) {
    Placed placed;
    const Outcome outcome = placement->place(qp, request, placed);
    if (outcome == Outcome::done) {
        ResponderState& state = qp.responder.edit();
        state.expected = state.expected + 1;
        state.msn = (state.msn + (request.packet.headers.info().last ? 1 : 0)) & wire::Psn::mask;
        if (request.packet.headers.ack_request) {
            responses->answer(qp, request.packet, wire::syndrome::ack, placed.times.sent);
        }
    }
    return outcome;
}

Outcome Responder::admit_fetch(QueuePair& qp, const wire::RoceHeaders& request,
                               std::optional<std::uint64_t>& original) {
    if (qp.message->operation ||
        (request.info().first && qp.responses->fetches >= qp.attributes().max_dest_rd_atomic)) {
        return Outcome::invalid_request;
    }
    if (request.info().is_atomic()) {
        return atomics->execute(qp, request, original.emplace());
    }
    const Sge range = remote_range(request);
    if (!qp.grants(abi::access::remote_read) || range.length > abi::max_message) {
        return Outcome::invalid_request;
    }
    return chip_.keys.allows(qp.use(abi::access::remote_read), range) ? Outcome::done : Outcome::access_error;
}

void Responder::remember(QueuePair& qp, const AnsweredFetch& fetch) {
    Fifo<AnsweredFetch>& history = qp.responder.edit().history;
    while (history.size() >= qp.attributes().max_dest_rd_atomic) {
        history.pop();
    }
    history.push(fetch);
}

const AnsweredFetch* Responder::original_of(const QueuePair& qp, const wire::RoceHeaders& duplicate) {
    const std::uint32_t psns = wire::packets_for(remote_range(duplicate).length, qp.mtu());
    for (std::size_t i = qp.responder->history.size(); i-- > 0;) {
        const AnsweredFetch& fetch = qp.responder->history[i];
        if (duplicate.psn.since(fetch.psn) + psns <= fetch.psns &&
            fetch.original.has_value() == duplicate.info().is_atomic()) {
            return &fetch;
        }
    }
    return nullptr;
}

Outcome Responder::execute_fetch(QueuePair& qp, const Incoming& request) {
    ResponderState& state = qp.responder.edit();
    const wire::RoceHeaders& headers = request.packet.headers;
    AnsweredFetch fetch{headers.psn, wire::packets_for(remote_range(headers).length, qp.mtu()), std::nullopt};
    const Outcome outcome =
        request.packet.payload.empty() ? admit_fetch(qp, headers, fetch.original) : Outcome::invalid_request;
    if (outcome == Outcome::done) {
        state.expected = state.expected + fetch.psns;
        state.msn = (state.msn + 1) & wire::Psn::mask;
        remember(qp, fetch);
        receive->note_executed(request, {now()});
        respond(qp, request, fetch, false);
    }
    return outcome;
}

void Responder::respond(QueuePair& qp, const Incoming& request, const AnsweredFetch& fetch, bool repeated) {
    read_requests_ += fetch.original ? 0 : 1;
    qp.tally.repeated_fetches += repeated ? 1 : 0;
    responses->respond(qp,
                       {.psn = request.packet.headers.psn,
                        .msn = qp.responder->msn,
                        .kind = fetch.original ? wire::Operation::atomic_acknowledge : wire::Operation::read_response,
                        .counted = !repeated,
                        .signals = {.attempt = request.packet.headers.signals.attempt},
                        .remaining = fetch.original ? Sge{} : remote_range(request.packet.headers),
                        .original = fetch.original.value_or(0),
                        .tag = request.tag,
                        .attempt = qp.tally.repeated_fetches});
}

void Responder::refuse(QueuePair& qp, wire::Psn psn, Outcome outcome) {
    namespace syndrome = wire::syndrome;
    // An error in a receive WQE has its completion; only the others need an event.
    switch (outcome) {
        case Outcome::no_receive:
            qp.responder.edit().nak_sent = true;
            responses->acknowledge(qp, psn, syndrome::rnr | qp.attributes().min_rnr_timer, now());
            break;
        case Outcome::invalid_request:
            responses->give_up(qp, psn, syndrome::invalid_request, abi::EventType::qp_request_error);
            break;
        case Outcome::access_error:
            responses->give_up(qp, psn, syndrome::access_error, abi::EventType::qp_access_error);
            break;
        case Outcome::receive_too_short: responses->give_up(qp, psn, syndrome::invalid_request, std::nullopt); break;
        case Outcome::receive_denied: responses->give_up(qp, psn, syndrome::access_error, std::nullopt); break;
        default: responses->give_up(qp, psn, syndrome::operation_error, std::nullopt);
    }
}

void Responder::on_gap(QueuePair& qp) {
    ++out_of_sequence_;
    if (!std::exchange(qp.responder.edit().nak_sent, true)) {
        responses->acknowledge(qp, qp.responder->expected, wire::syndrome::sequence_error, now());
    }
}

void Responder::on_trimmed(QueuePair& qp, const wire::RocePacket& header) {
    ResponderState& state = qp.responder.edit();
    const wire::Psn psn = header.headers.psn;
    if (psn == state.expected) {
        state.nak_sent = true;
        responses->answer(qp, header, wire::syndrome::sequence_error, now());
    } else if (state.expected.before(psn) && (!state.trimmed || psn.before(*state.trimmed) ||
                                              state.trimmed_attempt != header.headers.signals.attempt)) {
        state.trimmed = psn;
        state.trimmed_attempt = header.headers.signals.attempt;
    }
}

void Responder::check_trimmed(QueuePair& qp, std::uint8_t attempt) {
    ResponderState& state = qp.responder.edit();
    if (!state.expected.before(*state.trimmed)) {
        if (std::exchange(state.trimmed, std::nullopt) == state.expected && attempt == state.trimmed_attempt) {
            state.nak_sent = true;
            responses->answer(
                qp, {{.psn = state.expected, .signals = {.attempt = attempt, .trim = wire::Trim::on_the_way}}},
                wire::syndrome::sequence_error, now());
        }
    }
}

void Responder::on_duplicate(QueuePair& qp, const Incoming& request) {
    const wire::RoceHeaders& headers = request.packet.headers;
    ++duplicates_;
    if (!headers.info().is_fetch()) {
        if (headers.ack_request) {
            responses->acknowledge(qp, qp.responder->expected.previous(), wire::syndrome::ack, now());
        }
    } else if (const AnsweredFetch* fetch = original_of(qp, headers);
               fetch != nullptr && (fetch->original || qp.grants(abi::access::remote_read))) {
        responses->drop_from(qp, headers.psn);
        respond(qp, request, *fetch, true);
    }
}

}  // namespace rnicsim::nic
