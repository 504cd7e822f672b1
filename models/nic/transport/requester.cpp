// From WQEs to packets, and to their completions.
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {
namespace {

std::pair<wire::Operation, wire::Extra> on_the_wire(abi::WqeOpcode opcode) {
    using wire::Extra;
    using wire::Operation;
    switch (opcode) {
        case abi::WqeOpcode::write: return {Operation::write, Extra::none};
        case abi::WqeOpcode::write_imm: return {Operation::write, Extra::immediate};
        case abi::WqeOpcode::send_imm: return {Operation::send, Extra::immediate};
        case abi::WqeOpcode::send_invalidate: return {Operation::send, Extra::key_to_invalidate};
        case abi::WqeOpcode::read: return {Operation::read_request, Extra::none};
        case abi::WqeOpcode::compare_swap: return {Operation::compare_swap, Extra::none};
        case abi::WqeOpcode::fetch_add: return {Operation::fetch_add, Extra::none};
        default: return {Operation::send, Extra::none};
    }
}

/// Without bitmaps, a READ request takes the PSNs of all its responses.
std::uint64_t end_of_packet(const QueuePair& qp, const Wqe& wqe, std::uint64_t psn) {
    return (wqe.fetches() && !qp.is_selective()) || wqe.changes_key() ? wqe.end_psn : psn + 1;
}

/// In SQD, a QP only finishes what it has started.
bool may_work_on(const QueuePair& qp, const Wqe& wqe) {
    return qp.state() == abi::QpState::rts ||
           (qp.state() == abi::QpState::sq_drain && qp.requester->window.has_started(wqe));
}

/// Whether the current WQE must wait for earlier ones to complete.
bool is_held(const QueuePair& qp, const Wqe& wqe) {
    const SendWindow& window = qp.requester->window;
    if (wqe.changes_key() && wqe.key.change == abi::KeyChange::invalidate && !wqe.has_run) {
        return &wqe != window.oldest();  // they might need the key again, to be resent
    }
    if (qp.is_selective() && (wqe.flags & abi::wqe_fence) != 0) {
        return &wqe != window.oldest();  // or it might be placed before an earlier SEND or WRITE
    }
    const std::uint32_t fetches = window.fetches_outstanding();
    return fetches > 0 &&
           ((wqe.flags & abi::wqe_fence) != 0 || (wqe.fetches() && fetches >= qp.attributes().max_rd_atomic));
}

}  // namespace

Requester::Requester(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      resent_packets_{counter("retransmitted_packets", "Request packets that were sent again")},
      resent_bytes_{counter("retransmitted_bytes", "Payload that was sent again, or that a READ asked for again")},
      timeouts_{counter("local_ack_timeout_err", "Times that a QP's ACK timer ran out")},
      early_resends_{counter("roce_adp_retrans", "Resends after one of the adaptive timer's short waits")},
      sequence_naks_{counter("packet_seq_err", "Sequence NAKs received")},
      implied_naks_{counter("implied_nak_seq_err", "Responses that showed a READ response to be missing")},
      rnr_naks_{counter("rnr_nak_retry_err", "RNR NAKs received")},
      early_responses_{count_early_packets(chip)} {}

void Requester::on_create(QueuePair& qp) {
    if (std::optional<Alarm>& timer = qp.transport_timer.edit(); !timer) {
        timer.emplace(
            qp.ranks[QpTimer::transport], [this, &qp] { on_timer(qp); }, Alarm::Kind::timer);
    }
}

void Requester::on_reset(QueuePair& qp) {
    qp.requester.edit() = {};
    qp.tally.capped.stop(now());
    qp.tally.not_ready.stop(now());
    qp.tally.recovering.stop(now());
    chip_.recovery.block->forget(qp.number);
    timer_of(qp).cancel();
}

void Requester::on_modify(QueuePair& qp, abi::QpState before) {
    RequesterState& state = qp.requester.edit();
    if (qp.state() == abi::QpState::sq_drain && before != qp.state()) {
        state.draining = true;
        settle(qp);
    } else if (qp.state() == abi::QpState::rts) {
        if (before == abi::QpState::rtr) {
            start(qp);
        } else if (before == abi::QpState::sq_error) {
            state.window.skip_flushed();
        }
        state.draining = false;
        settle(qp);
    }
}

void Requester::start(QueuePair& qp) {
    RequesterState& state = qp.requester.edit();
    state.window.start_at(wire::Psn{qp.attributes().send_psn.value()});
    if (qp.is_selective()) {
        state.selective = std::make_unique<SelectiveState>(SelectiveState{{qp.number, state.window.next()}});
    }
    if (qp.is_rc()) {
        state.paths = chip_.multipath->open(qp.info());
        state.is_plain = !state.selective && !state.paths && !chip_.network.trims &&
                         qp.congestion->needs == RateControl::Needs::some_acks;
    }
}

void Requester::on_error(QueuePair& qp) {
    timer_of(qp).cancel();
    settle(qp);
}

bool Requester::can_send(const QueuePair& qp) const {
    const SendWindow& window = qp.requester->window;
    if (const SelectiveState* selective = qp.requester->selective.get()) {
        if (selective->board.has_due()) {
            return qp.sends() && !qp.requester->rnr_wait && selective->board.may_resend();
        }
        if (!has_room(qp)) {
            return false;
        }
    }
    const Wqe* wqe = window.current();
    if (wqe == nullptr || !may_work_on(qp, *wqe) || qp.requester->rnr_wait || wqe->end_index() > qp.sq->parsed ||
        wqe->error != abi::Syndrome::none || (qp.is_ud() && wqe->priority != qp.priority())) {
        return false;
    }
    return !is_held(qp, *wqe) && end_of_packet(qp, *wqe, window.next()) - window.unacknowledged() <= wire::Psn::window;
}

bool Requester::next_packet(QueuePair& qp, Outgoing& packet) {
    SendWindow& window = window_of(qp);
    if (const SelectiveState* selective = qp.requester->selective.get();
        selective != nullptr && selective->board.has_due()) {
        const std::uint64_t psn = selective->board.first_due();
        return make_packet(qp, window.holder_of(psn), psn, packet);
    }
    Wqe& wqe = *window.current();
    if (wqe.changes_key()) {
        change_key(qp, wqe);
        return false;
    }
    return make_packet(qp, wqe, window.next(), packet);
}

inline bool Requester::make_packet(QueuePair& qp, Wqe& wqe, std::uint64_t psn, Outgoing& packet) {
    SendWindow& window = window_of(qp);
    const bool is_repair = psn != window.next();  // of one packet, by selective repeat
    const bool is_resent = is_repair || window.is_resending();
    const std::uint64_t end = end_of_packet(qp, wqe, psn);
    const auto offset = static_cast<std::uint32_t>((psn - wqe.first_psn) * qp.mtu());
    const std::uint32_t length = wqe.fetches() ? 0 : std::min(qp.mtu(), wqe.length - offset);
    if (!gather_list(qp, wqe, offset, length, packet.extents)) {
        wqe.error = abi::Syndrome::local_protection;
        if (is_repair) {
            selective_of(qp).board.answer(psn);  // it is given up, and its WQE fails in its turn
        }
        settle(qp);
        return false;
    }
    if (chip_.params.send_wqe_cache_entries != 0) {
        is_repair ? fetcher->recall_to_resend(qp, wqe) : fetcher->recall_to_send(qp, wqe);
    }
    bool asks_for_answer = false;
    if (abi::is_roce(qp.context().type)) {
        wire::RoceHeaders headers = headers_for(qp, wqe, psn, end);
        if (!qp.requester->is_plain) {
            add_signals(qp, wqe, headers);
        }
        if (qp.congestion->follows_acks && !qp.is_selective()) {
            const bool is_timed = !is_resent && !wqe.fetches();
            headers.ack_request = congestion->on_request(qp, {end, Bytes{length}, is_timed}, headers.ack_request);
        }
        asks_for_answer = headers.ack_request;
        packet.loops_a_copy = qp.is_ud() && !chip_.addresses.members_of(headers.destination_ip).empty();
        send->begin_packet(packet, headers, length);
    } else {
        packet.loops_a_copy = chip_.params.raw_loopback;
        send->begin_raw_frame(packet, length);
    }
    if (!wqe.inline_data.empty()) {
        copy_bytes(ByteView{wqe.inline_data}.subspan(offset), packet.payload);
    }
    const auto moved = static_cast<std::uint32_t>(std::min<std::uint64_t>((end - psn) * qp.mtu(), wqe.length - offset));
    if (is_resent) {
        ++resent_packets_;
        resent_bytes_ += moved;
        qp.tally.resent_bytes += moved;
    }
    packet.piece = {length, offset == 0, end == wqe.end_psn};
    packet.is_original = !is_resent;
    packet.frame->tag = wqe.tag;
    packet.frame->passage.kind = qp.is_rc() ? Passage::Kind::request : Passage::Kind::unreliable;
    packet.frame->passage.attempt = qp.sq->rewinds;
    packet.frame->passage.follows_a_message = !wqe.is_first_timed;
    packet.frame->passage.precedes_a_message = !wqe.is_last_part;
    if (!is_repair) {
        window.sent(end, asks_for_answer);
    }
    if (qp.is_selective()) {
        finish_selective_packet(qp, psn, moved - length, packet);
    }
    note_progress(qp);
    packet.end_psn = end;
    // The timer runs for the oldest packet that lacks its answer, so a later one must not put it off.
    if (asks_for_answer && qp.requester->deadline == never) {
        restart_timer(qp);
    }
    if (end == wqe.end_psn) {
        fetcher->refill(qp);
    }
    return true;
}

void Requester::add_signals(QueuePair& qp, const Wqe& wqe, wire::RoceHeaders& headers) {
    constexpr unsigned ephemeral_ports = 0xc000;
    std::uint16_t path = 0;
    if (const std::unique_ptr<PathChooser>& paths = qp.requester->paths) {
        path = paths->next(now()) % PathChooser::most_paths;
        headers.source_port = static_cast<std::uint16_t>(ephemeral_ports | (unsigned{headers.source_port} + path));
    }
    wire::Signals& signals = headers.signals;
    signals.wants_no_cnp = qp.congestion->needs != RateControl::Needs::some_acks;
    signals.asks_for_echo = signals.wants_no_cnp || qp.requester->paths || qp.is_selective();
    signals.telemetry =
        qp.congestion->needs == RateControl::Needs::telemetry ? wire::Telemetry::gathering : wire::Telemetry::none;
    signals.attempt = qp.requester->attempt;
    headers.ack_request = headers.ack_request || signals.asks_for_echo;
    if (qp.is_selective()) {
        note_sent(qp, wqe, path, headers);
    }
}

wire::RoceHeaders Requester::headers_for(const QueuePair& qp, const Wqe& wqe, std::uint64_t psn,
                                         std::uint64_t end) const {
    const auto offset = static_cast<std::uint32_t>((psn - wqe.first_psn) * qp.mtu());
    const bool last = end == wqe.end_psn;
    const auto [operation, extra] = on_the_wire(wqe.opcode);
    wire::RoceHeaders headers = qp.is_ud() ? chip_.addresses.headers_for(wqe.datagram.path) : qp.headers();
    if (qp.is_ud()) {
        const bool own_qkey = (wqe.datagram.qkey & abi::DatagramSegment::use_own_qkey) != 0;
        headers.destination_qp = wqe.datagram.destination_qp & wire::multicast_qp;
        headers.qkey = own_qkey ? qp.attributes().qkey : wqe.datagram.qkey;
        headers.source_qp = qp.context().general_services != 0 ? wire::general_services_qp : qp.number;
    }
    headers.opcode =
        wire::opcode_for(operation, offset == 0 || (wqe.fetches() && !qp.is_selective()), last, extra, qp.transport());
    headers.psn = wire::Psn{psn};
    headers.solicited = last && (wqe.flags & abi::wqe_solicited) != 0 &&
                        (extra == wire::Extra::immediate || operation == wire::Operation::send);
    headers.ack_request = qp.is_rc() && (last || (end - wqe.first_psn) % chip_.params.ack_interval == 0);
    headers.remote_address = wqe.remote_address + offset;
    headers.remote_key = wqe.remote_key;
    headers.message_length = wqe.length - offset;
    headers.operand = wqe.atomic.operand;
    headers.compare = wqe.atomic.compare;
    headers.immediate = wqe.immediate;
    return headers;
}

bool Requester::gather_list(const QueuePair& qp, const Wqe& wqe, std::uint32_t offset, std::uint32_t length,
                            Extents& out) const {
    if (wqe.fetches()) {
        return true;  // as on mlx5, its keys are checked only when the answer is to be placed
    }
    const Keys::Use use = qp.use(abi::access::local_read);
    // The whole list is checked before the first packet, so that the responder sees nothing of a faulty request.
    return (offset > 0 || chip_.keys.allows(use, wqe.sges)) && chip_.keys.translate(use, wqe.sges, offset, length, out);
}

void Requester::change_key(QueuePair& qp, Wqe& wqe) {
    if (!wqe.has_run) {
        switch (wqe.key.change) {
            case abi::KeyChange::invalidate: wqe.has_run = chip_.keys.invalidate(qp.use(), wqe.key.key); break;
            case abi::KeyChange::bind: wqe.has_run = chip_.keys.bind(qp.use(), wqe.key); break;
            case abi::KeyChange::map:
                wqe.has_run = qp.context().privileged != 0 && chip_.keys.map(qp.use(), wqe.key, wqe.inline_data);
                break;
        }
    }
    if (wqe.has_run) {
        window_of(qp).sent(wqe.end_psn, false);
        complete_key_changes(qp);
    } else {
        wqe.error = abi::Syndrome::bind_error;
    }
    settle(qp);
}

void Requester::complete_key_changes(QueuePair& qp) {
    const SendWindow& window = qp.requester->window;
    while (window.oldest() != nullptr && window.oldest()->has_run) {
        complete_oldest(qp, abi::Syndrome::none);
    }
}

void Requester::complete_oldest(QueuePair& qp, abi::Syndrome syndrome) {
    auto wqe = window_of(qp).retire();
    // The operations of one WQE share a completion, and one that fails takes the rest with it.
    while (!wqe->is_last_part) {
        if (syndrome == abi::Syndrome::none) {
            return;
        }
        wqe = window_of(qp).retire();
    }
    qp.requester.edit().retired = wqe->end_index();
    if (Journey* journey = wqe->tag.get()) {
        journey->retire(now());
    }
    const bool is_signalled = (wqe->flags & abi::wqe_signalled) != 0;
    if (chip_.params.send_wqe_cache_entries != 0) {
        // Only a request that was answered needs its WQE once more: for the CQE, or to place the answer.
        fetcher->retire(qp, *wqe, qp.is_rc() && syndrome == abi::Syndrome::none && (is_signalled || wqe->fetches()));
    }
    if (syndrome != abi::Syndrome::none || is_signalled) {
        completions->complete_send(qp, *wqe, syndrome);
    }
}

void Requester::report_errors(QueuePair& qp) {
    const SendWindow& window = qp.requester->window;
    if (const Wqe* oldest = window.oldest();
        oldest != nullptr && oldest->error != abi::Syndrome::none && may_work_on(qp, *oldest)) {
        complete_oldest(qp, oldest->error);
        // UC and UD go on receiving.
        if (qp.is_ud() || qp.context().type == abi::QpType::uc) {
            qps->fail_send_queue(qp);
        } else {
            qps->fail(qp);
        }
    }
    while (qp.state() >= abi::QpState::sq_error && window.oldest() != nullptr) {
        complete_oldest(qp, abi::Syndrome::flushed);
    }
}

void Requester::settle(QueuePair& qp) {
    const SendWindow& window = qp.requester->window;
    report_errors(qp);
    const Wqe* oldest = window.oldest();
    if (qp.requester->draining && (oldest == nullptr || !window.has_started(*oldest))) {
        qp.requester.edit().draining = false;
        if (qp.state() == abi::QpState::sq_drain && qp.attributes().drain_event != 0) {
            completions->raise_after_completions(qp, abi::EventType::send_queue_drained);
        }
    }
    if (qp.is_ud() && oldest != nullptr && oldest->priority != qp.priority()) {
        qps->set_priority(qp, oldest->priority);  // only now, so that datagrams leave in order
    }
    if (qp.sq->parsed < qp.requester->retired) {
        fetcher->rewind(qp);  // what was being read again has completed meanwhile
    }
    fetcher->refill(qp);
    send->notice(qp);
}

std::string Requester::waits_for(const QueuePair& qp) {
    if (qp.requester->retired == qp.sq->posted) {
        return "";
    }
    const std::string peer = fmt::format("its peer, QP {:#x},", qp.headers().destination_qp);
    if (qp.requester->rnr_wait) {
        return peer + " to post a receive (RNR)";
    }
    if (qp.requester->window.awaits_answer()) {
        return fmt::format("{} to acknowledge PSN {}{}", peer, wire::Psn{qp.requester->window.unacknowledged()}.value(),
                           qp.attributes().timeout == 0 ? ", with no timeout set" : "");
    }
    if (qp.state() == abi::QpState::sq_drain) {
        return "its move from SQD back to RTS";
    }
    return qp.pacing->awaits_wake || qp.pacing->release() != never ? "its rate limit" : "its turn to send";
}

}  // namespace rnicsim::nic
