// What the requester makes of responses, and how it goes back. requester_timer.cpp notices their absence.
#include "models/nic/transport/answers.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {
namespace {

constexpr std::uint8_t retry_for_ever = 7;

/// Returns whether so many RNR NAKs have come while no software ran that only software can end them. One alone may be
/// late, and answer a copy from before a receive was posted.
bool count_futile_nak(RequesterState& state, std::uint64_t epoch) {
    constexpr int enough = 3;
    state.futile_rnr_naks =
        static_cast<std::uint8_t>(state.rnr_epoch == epoch ? std::min(state.futile_rnr_naks + 1, enough) : 0);
    return state.futile_rnr_naks == enough;
}

/// With go-back-N, only the port of an answer tells which path its request took.
std::uint16_t path_of(const QueuePair& qp, const wire::RoceHeaders& answer) {
    return static_cast<std::uint16_t>(answer.source_port - qp.headers().source_port) % PathChooser::most_paths;
}

}  // namespace

bool Requester::on_packet(QueuePair& qp, const Incoming& response) {
    const wire::RoceHeaders& headers = response.packet.headers;
    if (!qp.sends()) {
        return true;
    }
    if (qp.is_selective()) {
        return on_answer(qp, response);
    }
    const auto psn = qp.requester->window.outstanding(headers.psn);
    if (!psn) {
        return true;
    }
    RequesterState& state = qp.requester.edit();
    const bool is_data = brings_data(headers);
    const bool is_ack = !is_data && is_positive(headers);
    bool done = true;
    if (response.is_trimmed) [[unlikely]] {
        state.trimmed_response =
            std::min(state.trimmed_response, headers.signals.attempt == state.attempt ? *psn : UINT64_MAX);
    } else if (!acknowledge(qp, is_ack ? *psn + 1 : *psn, response, is_ack)) {
        if (!state.recovering) {
            ++implied_naks_;
            retry(qp, Loss::nak);
        }
    } else if (is_data) {
        done = on_data(qp, response, *psn);
    } else if (!is_ack) {
        on_nak(qp, headers);
    } else if (state.paths) {
        tell_paths(qp, path_of(qp, headers), headers.signals.echoes_mark ? PathNews::marked : PathNews::clear);
    }
    if (state.trimmed_response <= state.window.unacknowledged()) [[unlikely]] {
        if (std::exchange(state.trimmed_response, UINT64_MAX) == state.window.unacknowledged()) {
            on_trim(qp);
        }
    }
    settle(qp);
    return done;
}

bool Requester::place_data(QueuePair& qp, Wqe& wqe, const Incoming& response, std::uint64_t psn, Placed& placed) {
    const wire::RoceHeaders& headers = response.packet.headers;
    const bool is_atomic = headers.info().operation == wire::Operation::atomic_acknowledge;
    const ByteView payload = is_atomic ? view_of(headers.operand) : response.packet.payload;
    const std::uint64_t offset = (psn - wqe.first_psn) * qp.mtu();
    Extents& extents = placed.extents;
    if (!wqe.fetches() || abi::is_atomic(wqe.opcode) != is_atomic ||
        payload.size() != std::min<std::uint64_t>(qp.mtu(), wqe.length - offset)) {
        wqe.error = abi::Syndrome::bad_response;
        return false;
    }
    if (!chip_.keys.translate(qp.use(abi::access::local_write), wqe.sges, offset, length_of(payload), extents)) {
        wqe.error = abi::Syndrome::local_protection;
        return false;
    }
    if (scatters(qp, wqe)) {
        wqe.inline_data.assign(payload.begin(), payload.end());
        extents.clear();
    } else if (!receive->has_translations(extents)) {
        return false;
    }
    placed.times = receive->place(extents, payload);
    return true;
}

bool Requester::on_data(QueuePair& qp, const Incoming& response, std::uint64_t psn) {
    Wqe& wqe = *window_of(qp).oldest();
    Placed placed;
    if (!place_data(qp, wqe, response, psn, placed)) {
        return wqe.error != abi::Syndrome::none;
    }
    const pcie::WriteTimes& times = placed.times;
    const Piece piece{abi::is_atomic(wqe.opcode) ? abi::atomic_bytes : length_of(response.packet.payload),
                      psn == wqe.first_psn, psn + 1 == wqe.end_psn};
    receive->note_landed(qp, piece, times);
    if (Journey* journey = response.tag.get()) {
        journey->follow(*response.passage, piece.is_first);
    }
    if (Journey* journey = piece.is_last ? wqe.tag.get() : nullptr) {
        journey->acknowledge(*response.passage, {times.sent, response.service + receive->latency() + times.sending});
    }
    advance(qp, psn + 1);
    if (qp.congestion->follows_acks) {
        congestion->on_acknowledged(qp, psn + 1, {});
    }
    return true;
}

bool Requester::scatters(const QueuePair& qp, const Wqe& wqe) const {
    return (qp.context().scatters & abi::QpContext::scatters_fetches) != 0 && wqe.length > 0 &&
           wqe.length <= abi::Cqe::most_payload && (wqe.flags & abi::wqe_signalled) != 0 && !wqe.is_custom &&
           wqe.sges.size() == 1 && chip_.keys.has_cpu_addresses(wqe.sges.front().key);
}

void Requester::on_left(QueuePair& qp, std::uint64_t end_psn) {
    if (!qp.sends()) {
        return;
    }
    if (qp.is_selective()) {
        selective_of(qp).board.note_left(end_psn - 1, now());
        return;
    }
    const SendWindow& window = qp.requester->window;
    while (window.unacknowledged() < end_psn) {
        const Wqe& wqe = *window.oldest();
        if (Journey* journey = wqe.end_psn <= end_psn && wqe.is_last_part ? wqe.tag.get() : nullptr) {
            journey->leave({now(), receive->latency()});
        }
        advance(qp, std::min(end_psn, wqe.end_psn));
    }
    settle(qp);
}

void Requester::on_nak(QueuePair& qp, const wire::RoceHeaders& nak) {
    if (is_rnr_nak(nak)) {
        on_rnr_nak(qp, qp.requester->window.unacknowledged(), delay_of_rnr_nak(nak));
    } else if (nak.syndrome != wire::syndrome::sequence_error) {
        window_of(qp).oldest()->error = error_of_fatal_nak(nak);
    } else {
        ++sequence_naks_;
        if (nak.signals.trim == wire::Trim::none) {
            retry(qp, Loss::nak);
        } else if (nak.signals.attempt == qp.requester->attempt) {
            tell_paths(qp, path_of(qp, nak), news_of_nak(nak));
            on_trim(qp);
        }
    }
}

/// The path works, so it uses no retry. Without a window, and so for a READ, a resend that is trimmed too waits for the
/// timer: if all senders went back at once each time, the link would carry nothing but packets behind gaps.
void Requester::on_trim(QueuePair& qp) {
    const bool has_window =
        qp.congestion->needs != RateControl::Needs::some_acks && !qp.requester->window.oldest()->fetches();
    if (!qp.requester->rnr_wait && (!qp.requester->recovering || has_window)) {
        repair(qp, Loss::nak);
    }
}

void Requester::tell_paths(QueuePair& qp, std::uint16_t path, PathNews news) const {
    if (qp.requester->paths) {
        qp.requester->paths->on_news(now(), path, news);
    }
}

Repair& Requester::fresh_repair() {
    repair_.goes_back = false;
    repair_.psns.clear();
    return repair_;
}

void Requester::repair(QueuePair& qp, Loss loss) {
    const Flight flight{.qp = qp.number, .oldest = qp.requester->window.unacknowledged()};
    if (loss == Loss::nak) {
        chip_.recovery.block->on_nak(flight, flight.oldest, fresh_repair());
    } else {
        tell_paths(qp, 0, PathNews::timed_out);
        chip_.recovery.block->on_timeout(flight, now(), fresh_repair());
    }
    if (!repair_.psns.empty()) {
        chip_.recovery.block.blame("asked for single packets, which takes a bitmap");
    }
    if (repair_.goes_back) {
        go_back(qp, loss);
    } else if (qp.requester->deadline == never) {
        restart_timer(qp);
    }
}

void Requester::on_rnr_nak(QueuePair& qp, std::uint64_t psn, Time delay) {
    RequesterState& state = qp.requester.edit();
    ++rnr_naks_;
    const bool for_ever = qp.attributes().rnr_retry == retry_for_ever;
    if (state.rnr_wait) {
        return;
    }
    if (!for_ever && state.rnr_retries_used++ >= qp.attributes().rnr_retry) {
        state.window.holder_of(psn).error = abi::Syndrome::rnr_retries_exceeded;
        return;
    }
    if (qp.is_selective()) {
        qp.tally.recovering.start(now());
    } else {
        go_back(qp, std::nullopt);
    }
    state.rnr_wait = true;
    state.deadline = now() + delay;
    qp.tally.not_ready.start(now());
    if (for_ever && count_futile_nak(state, chip_.scope.queue().epoch())) {
        timer_of(qp).retry_in_vain_at(state.deadline);
    } else {
        timer_of(qp).wake_by(state.deadline);
    }
}

bool Requester::acknowledge(QueuePair& qp, std::uint64_t end, const Incoming& answer, bool is_ack) {
    const SendWindow& window = qp.requester->window;
    while (window.unacknowledged() < end) {
        const Wqe& wqe = *window.oldest();
        if (wqe.fetches()) {
            return false;
        }
        if (Journey* journey = wqe.end_psn <= end && wqe.is_last_part ? wqe.tag.get() : nullptr) {
            journey->acknowledge(*answer.passage, {now(), answer.service + receive->latency()});
        }
        advance(qp, std::min(end, wqe.end_psn));
    }
    if (qp.congestion->follows_acks) {
        congestion->on_acknowledged(
            qp, end,
            {is_ack ? answer.arrived : never, answer.packet.headers.signals.echoes_mark, answer.packet.telemetry});
    }
    return true;
}

void Requester::note_progress(QueuePair& qp) const {
    if (qp.tally.recovering.is_running() && !qp.requester->window.is_resending() &&
        (!qp.is_selective() || !qp.requester->selective->board.has_due())) {
        qp.tally.recovering.stop(now());
    }
}

void Requester::advance(QueuePair& qp, std::uint64_t end) {
    RequesterState& state = qp.requester.edit();
    state.window.acknowledge(end);
    note_progress(qp);
    if (state.doublings > 0) {
        relax_timer(qp);
    }
    state.retries_used = state.rnr_retries_used = state.futile_rnr_naks = 0;
    state.recovering = false;
    if (std::exchange(state.rnr_wait, false)) {
        qp.tally.not_ready.stop(now());
    }
    state.rnr_epoch = 0;
    restart_timer(qp);
    if (end == state.window.oldest()->end_psn) {
        complete_oldest(qp, abi::Syndrome::none);
        complete_key_changes(qp);
    }
}

bool Requester::use_retry(QueuePair& qp) {
    RequesterState& state = qp.requester.edit();
    if (state.retries_used++ < qp.attributes().retry_count) {
        return true;
    }
    state.window.oldest()->error = abi::Syndrome::retries_exceeded;
    return false;
}

void Requester::retry(QueuePair& qp, Loss loss) {
    if (!qp.requester->rnr_wait && use_retry(qp)) {
        repair(qp, loss);
    }
}

void Requester::go_back(QueuePair& qp, std::optional<Loss> loss) {
    RequesterState& state = qp.requester.edit();
    state.window.go_back();
    state.trimmed_response = UINT64_MAX;
    state.attempt = (state.attempt + 1) & wire::Signals::attempt_bits;
    state.recovering = true;
    state.deadline = never;
    qp.tally.recovering.start(now());
    qp.tally.sendable_since = never;
    if (qp.congestion->follows_acks) {
        congestion->on_go_back(qp, loss);
    }
    fetcher->rewind(qp);
}

}  // namespace rnicsim::nic
