#include "models/nic/transport/response_queue.h"

namespace rnicsim::nic {
namespace {

bool is_fatal(std::uint8_t syndrome) { return syndrome > wire::syndrome::sequence_error; }

wire::RoceHeaders headers_of(const QueuePair& qp, const Response& response, bool last) {
    constexpr std::uint8_t acknowledge = wire::opcode_for(wire::Operation::acknowledge);
    wire::RoceHeaders headers = qp.headers();
    if (qp.is_selective()) {
        headers.opcode = wire::opcode_for(response.kind, true, true, wire::Extra::none, wire::Transport::selective);
        headers.expected_psn = qp.responder->expected.value();
    } else {
        headers.opcode =
            response.is_acknowledgement() ? acknowledge : wire::opcode_for(response.kind, !response.started, last);
    }
    headers.source_port = response.source_port != 0 ? response.source_port : headers.source_port;
    headers.signals = response.signals;
    headers.psn = response.psn;
    headers.syndrome = response.syndrome;
    headers.msn = response.msn;
    headers.operand = response.original;
    return headers;
}

}  // namespace

void ResponseQueue::acknowledge(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, Time ready) {
    send_or_queue(qp, {.psn = psn, .msn = qp.responder->msn, .syndrome = syndrome, .ready = ready}, {});
}

void ResponseQueue::answer(QueuePair& qp, const wire::RocePacket& request, std::uint8_t syndrome, Time ready) {
    const wire::RoceHeaders& asked = request.headers;
    Response response{.psn = asked.psn, .msn = qp.responder->msn, .syndrome = syndrome, .ready = ready};
    response.signals = {.attempt = asked.signals.attempt, .trim = asked.signals.trim};
    if (asked.signals.asks_for_echo) {
        response.source_port = asked.source_port;
        response.signals.echoes_mark = asked.is_marked();
    }
    send_or_queue(qp, response, request.telemetry);
}

inline void ResponseQueue::send_or_queue(QueuePair& qp, const Response& response, ByteView telemetry) {
    Fifo<Response>& responses = qp.responses.edit().waiting;
    if ((qp.is_selective() && !is_fatal(response.syndrome)) || (responses.empty() && send->responses_have_left(qp))) {
        wire::RoceHeaders headers = headers_of(qp, response, true);
        headers.signals.telemetry = telemetry.empty() ? wire::Telemetry::none : wire::Telemetry::echoed;
        send->send_at_once(headers, telemetry, qp.priority(),
                           std::max(response.ready, qp.responder->placed_by) + chip_.delays.ack);
        if (is_fatal(response.syndrome)) {
            fail(qp);
        }
        return;
    }
    // A later response covers an ACK that is still waiting.
    if (!responses.empty() && responses.back().is_acknowledgement() &&
        responses.back().syndrome == wire::syndrome::ack) {
        responses.pop_back();
    }
    respond(qp, response);
}

void ResponseQueue::respond(QueuePair& qp, const Response& response) {
    qp.responses.edit().fetches += response.counted ? 1 : 0;
    qp.responses.edit().waiting.push(response);
    send->notice(qp);
}

void ResponseQueue::give_up(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, std::optional<abi::EventType> event) {
    qp.responses.edit().failing = true;
    qp.responses.edit().failure_event = event;
    acknowledge(qp, psn, syndrome, now());
}

void ResponseQueue::fail(QueuePair& qp) {
    if (qp.responses->failure_event) {
        events->raise(*qp.responses->failure_event, qp.number);
    }
    qps->fail(qp);
}

void ResponseQueue::drop_from(QueuePair& qp, wire::Psn psn) {
    Fifo<Response>& responses = qp.responses.edit().waiting;
    while (!responses.empty() &&
           psn.before(responses.back().psn + wire::packets_for(responses.back().remaining.length, qp.mtu()))) {
        qp.responses.edit().fetches -= responses.pop_back().counted ? 1U : 0U;
    }
}

bool ResponseQueue::next_packet(QueuePair& qp, Outgoing& packet) {
    ResponseQueueState& state = qp.responses.edit();
    Response& response = state.waiting.front();
    Sge piece = response.remaining.first(qp.mtu());
    if (!chip_.keys.translate(qp.use(abi::access::remote_read), piece, packet.extents)) {
        if (response.is_spare) {
            state.waiting.pop();  // its key may have been invalidated because the first response did arrive
            return false;
        }
        // The region went away under the READ.
        response = {.psn = response.psn, .msn = response.msn, .syndrome = wire::syndrome::access_error};
        state.failure_event = abi::EventType::qp_access_error;
        piece = {};
    }
    const bool last = piece.length == response.remaining.length;
    send->begin_packet(packet, headers_of(qp, response, last), piece.length);
    packet.not_before = std::max(response.ready, qp.responder->placed_by);
    packet.piece = {piece.length, !response.started, last};
    packet.is_original = response.counted;
    packet.frame->tag = response.tag;
    packet.frame->passage.kind = Passage::Kind::response;
    packet.frame->passage.attempt = response.attempt;
    response.started = true;
    response.psn = response.psn + 1;
    response.remaining = response.remaining.after(piece.length);
    if (last) {
        state.fetches -= response.counted ? 1 : 0;
        if (is_fatal(state.waiting.pop().syndrome)) {
            fail(qp);
        }
    }
    return true;
}

}  // namespace rnicsim::nic
