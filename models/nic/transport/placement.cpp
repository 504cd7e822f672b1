#include "models/nic/transport/placement.h"

namespace rnicsim::nic {
namespace {

bool continues_message(const QueuePair& qp, const wire::OpcodeInfo& info) {
    return info.first ? !qp.message->operation : qp.message->operation == info.operation;
}

/// What is left of a WRITE's range, with this packet.
Sge rest_of_write(const QueuePair& qp, const wire::RoceHeaders& headers) {
    return headers.info().first ? remote_range(headers) : qp.message->target;
}

abi::CqeOpcode completion_for(const wire::OpcodeInfo& info) {
    if (info.operation == wire::Operation::write) {
        return abi::CqeOpcode::write_imm;
    }
    if (info.extra == wire::Extra::key_to_invalidate) {
        return abi::CqeOpcode::send_invalidate;
    }
    return info.extra == wire::Extra::immediate ? abi::CqeOpcode::send_imm : abi::CqeOpcode::send;
}

}  // namespace

Placement::Placement(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip}, write_requests_{counter("rx_write_requests", "WRITE messages executed")} {}

Outcome Placement::place(QueuePair& qp, const Incoming& request, Placed& placed) {
    const auto& [headers, ip_header, payload, telemetry] = request.packet;
    const wire::OpcodeInfo& info = headers.info();
    if (const Outcome outcome = find_target(qp, request, placed.extents); outcome != Outcome::done) {
        return outcome;
    }
    if (info.extra == wire::Extra::key_to_invalidate && !chip_.keys.invalidate(qp.use(), headers.immediate)) {
        return Outcome::access_error;
    }
    const pcie::WriteTimes& times = placed.times = receive->place(placed.extents, payload);
    receive->note_executed(request, {times.sent, times.sending});
    receive->note_landed(qp, {length_of(payload), info.first, info.last}, times);
    // A payload that has nowhere to go in memory goes into its CQE.
    advance(qp, headers, length_of(payload), placed.extents.empty() ? payload : ByteView{});
    return Outcome::done;
}

Outcome Placement::place_early(QueuePair& qp, const Incoming& request, std::uint32_t receives_before, Placed& placed) {
    const wire::RoceHeaders& headers = request.packet.headers;
    const std::uint32_t size = length_of(request.packet.payload);
    if (const Outcome outcome = check(qp, headers.info(), size, remote_range(headers)); outcome != Outcome::done) {
        return outcome;
    }
    if (headers.info().needs_receive()) {
        if (const Supply supply = receive_wqes->claim_early(qp, receives_before, request.arrived);
            supply != Supply::ready) {
            return supply == Supply::none ? Outcome::no_receive : Outcome::waits;
        }
    }
    if (headers.info().operation == wire::Operation::write
            ? !chip_.keys.translate(qp.use(abi::access::remote_write), remote_range(headers).first(size),
                                    placed.extents)
            : !receive_wqes->locate_early(qp, receives_before, headers.offset, size, placed.extents)) {
        return Outcome::access_error;
    }
    if (!receive->has_translations(placed.extents)) {
        return Outcome::waits;
    }
    placed.times = receive->place(placed.extents, request.packet.payload);
    return Outcome::done;
}

Outcome Placement::pass(QueuePair& qp, const wire::RoceHeaders& headers, std::uint32_t size) {
    const wire::OpcodeInfo& info = headers.info();
    if (!continues_message(qp, info) ||
        (info.needs_receive() && (!qp.rq->claimed || headers.offset != (info.first ? 0 : qp.message->received)))) {
        return Outcome::invalid_request;
    }
    if (info.extra == wire::Extra::key_to_invalidate && !chip_.keys.invalidate(qp.use(), headers.immediate)) {
        return Outcome::access_error;
    }
    advance(qp, headers, size, {});
    return Outcome::done;
}

inline Outcome Placement::check(const QueuePair& qp, const wire::OpcodeInfo& info, std::size_t size,
                                const Sge& range) const {
    if (size > qp.mtu() || (!info.last && size != qp.mtu())) {
        return Outcome::invalid_request;
    }
    if (info.operation == wire::Operation::send) {
        return Outcome::done;
    }
    const bool fits = info.last ? size == range.length : size < range.length;
    if (!qp.grants(abi::access::remote_write) || range.length > abi::max_message || !fits) {
        return Outcome::invalid_request;
    }
    return chip_.keys.allows(qp.use(abi::access::remote_write), range) ? Outcome::done : Outcome::access_error;
}

Outcome Placement::find_target(QueuePair& qp, const Incoming& request, Extents& extents) {
    const wire::RoceHeaders& headers = request.packet.headers;
    if (!continues_message(qp, headers.info())) {
        return Outcome::invalid_request;
    }
    if (const Outcome outcome = check(qp, headers.info(), request.packet.payload.size(), rest_of_write(qp, headers));
        outcome != Outcome::done) {
        const bool has_receive = outcome == Outcome::access_error && qp.is_rc() && headers.info().needs_receive();
        return has_receive ? deny_receive(qp, request) : outcome;
    }
    if (headers.info().needs_receive()) {
        if (const Supply supply = receive_wqes->claim(qp, request.arrived); supply != Supply::ready) {
            return supply == Supply::none ? Outcome::no_receive : Outcome::waits;
        }
    }
    const std::uint32_t size = length_of(request.packet.payload);
    if (headers.info().operation == wire::Operation::write) {
        if (!chip_.keys.translate(qp.use(abi::access::remote_write), rest_of_write(qp, headers).first(size), extents)) {
            return Outcome::access_error;
        }
    } else if (const auto error =
                   receive_wqes->locate(qp, headers.info().first ? 0 : qp.message->received, size, extents);
               error != abi::Syndrome::none) {
        return error == abi::Syndrome::local_length ? Outcome::receive_too_short : Outcome::receive_faulty;
    }
    if (scatters(qp, request.packet)) {
        extents.clear();
    }
    return receive->has_translations(extents) ? Outcome::done : Outcome::waits;
}

bool Placement::scatters(const QueuePair& qp, const wire::RocePacket& packet) const {
    const std::size_t size = packet.payload.size();
    const wire::OpcodeInfo& info = packet.headers.info();
    if (size == 0 || size > abi::Cqe::most_payload || info.operation != wire::Operation::send || !info.first ||
        info.extra == wire::Extra::key_to_invalidate ||
        (qp.context().scatters & abi::QpContext::scatters_receives) == 0) {
        return false;
    }
    const Sge& first = qp.rq->claimed->sges.front();
    return size <= first.length && chip_.keys.has_cpu_addresses(first.key);
}

Outcome Placement::deny_receive(QueuePair& qp, const Incoming& request) {
    if (const Supply supply = receive_wqes->claim(qp, request.arrived); supply != Supply::ready) {
        return supply == Supply::none ? Outcome::access_error : Outcome::waits;
    }
    completions->fail_receive(qp, receive_wqes->release(qp), abi::Syndrome::local_access);
    return Outcome::receive_denied;
}

inline void Placement::advance(QueuePair& qp, const wire::RoceHeaders& headers, std::uint32_t size, ByteView carried) {
    MessageState& state = qp.message.edit();
    state.operation = headers.info().operation;
    state.received = (headers.info().first ? 0 : state.received) + size;
    state.target = rest_of_write(qp, headers).after(size);
    if (!headers.info().last) {
        return;
    }
    write_requests_ += headers.info().operation == wire::Operation::write ? 1 : 0;
    state.operation.reset();
    if (headers.info().needs_receive()) {
        completions->complete_receive(qp, receive_wqes->release(qp), completion_for(headers.info()), state.received,
                                      headers, carried);
    }
}

}  // namespace rnicsim::nic
