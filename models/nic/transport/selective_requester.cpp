// The requester under a recovery that has bitmaps. Each PSN is one packet with one answer: a READ asks for each packet
// of its data by itself, so one scoreboard, one timer and one window serve all operations.
#include "models/nic/transport/answers.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {
namespace {

constexpr std::uint32_t plain_timeouts = 2;
constexpr std::uint32_t most_doublings = 4;

/// The PSN of a flight that has these 24 bits, or one beyond the flight.
std::uint64_t unwrapped(const Flight& flight, wire::Psn psn) {
    return flight.oldest + psn.since(wire::Psn{flight.oldest});
}

bool answers_latest_copy(const wire::RoceHeaders& answer, const SentPacket& packet) {
    return packet.is_awaited() && answer.signals.attempt == (packet.resends & wire::Signals::attempt_bits);
}

/// Data tells of the way that it has taken itself, and an ACK of the way of its request.
Echo echo_in(const Incoming& answer) {
    const wire::RoceHeaders& headers = answer.packet.headers;
    return {answer.arrived, brings_data(headers) ? headers.is_marked() : headers.signals.echoes_mark,
            answer.packet.telemetry};
}

/// A queue that is longer than the timer would fill with needless copies, which only make it longer. The answer to a
/// first copy that had been given up shows that, and quicker answers let it be forgotten.
void learn_round_trip(SelectiveState& state, const SentPacket& packet, const Incoming& answer) {
    if (answers_latest_copy(answer.packet.headers, packet)) {
        state.slowest = std::clamp(answer.arrived - packet.left, state.slowest - state.slowest / 16, state.slowest);
    } else if (answer.packet.headers.signals.attempt == 0 && packet.first_left != never) {
        state.slowest = std::max(state.slowest, answer.arrived - packet.first_left);
    }
}

/// How long the QP waits for news if its recovery asks for `timeout`. `never` if the QP has no timeout of its own.
Time backed_off(const QueuePair& qp, Time timeout) {
    const Time longest = wire::ack_timeout(qp.attributes().timeout);
    if (longest == never) {
        return never;
    }
    if (timeout >= longest) {
        return timeout;
    }
    // A packet that is lost a few times in a row is no sign of a long queue, but a longer silence may be.
    const SelectiveState& state = *qp.requester->selective;
    const std::uint32_t doublings =
        std::clamp(state.silences, plain_timeouts, plain_timeouts + most_doublings) - plain_timeouts;
    return std::min(std::max(timeout * (1 << doublings), 2 * state.slowest), longest);
}

}  // namespace

bool Requester::has_room(const QueuePair& qp) const {
    const Scoreboard& board = qp.requester->selective->board;
    return board.flight().packets.size() < chip_.recovery.bitmap && board.span() < chip_.recovery.cap;
}

void Requester::note_sent(QueuePair& qp, const Wqe& wqe, std::uint16_t path, wire::RoceHeaders& headers) {
    SelectiveState& state = selective_of(qp);
    const std::uint64_t psn = unwrapped(state.board.flight(), headers.psn);
    const SentPacket& packet = state.board.send(psn, std::min(qp.mtu(), headers.message_length), wqe.fetches(), path);
    headers.signals.attempt = packet.resends & wire::Signals::attempt_bits;
    headers.receive_number = wqe.receive_number;
    headers.offset = wqe.length - headers.message_length;
    headers.ack_request = true;
    state.may_probe = false;
    if (qp.requester->deadline == never) {
        state.silent_since = now();
    }
}

void Requester::finish_selective_packet(QueuePair& qp, std::uint64_t psn, std::uint32_t asked_for,
                                        Outgoing& packet) const {
    packet.frame->passage.attempt = qp.requester->selective->board.flight()[psn].resends;
    // The data that a READ asks for counts against the rate of a control that has a window.
    packet.pulled = qp.congestion->follows_acks ? asked_for : 0;
    if (!has_room(qp) && qp.requester->window.current() != nullptr) {
        qp.tally.capped.start(now());
    }
}

bool Requester::on_answer(QueuePair& qp, const Incoming& answer) {
    Scoreboard& board = selective_of(qp).board;
    const wire::RoceHeaders& headers = answer.packet.headers;
    const std::uint64_t psn = unwrapped(board.flight(), headers.psn);
    const bool has_data = brings_data(headers);
    const bool is_awaited = board.holds(psn) && board.flight()[psn].state != SentPacket::State::answered;
    std::optional<Arrival> latest;
    if (is_awaited && answers_latest_copy(headers, board.flight()[psn])) {
        latest = {psn, board.flight()[psn], has_data};
    }

    const bool is_good = !answer.is_trimmed && is_positive(headers);
    Time placed = now();
    if (is_awaited && is_good) {
        learn_round_trip(selective_of(qp), board.flight()[psn], answer);
        if (!has_data) {
            board.deliver(psn);
        } else if (!take_data(qp, answer, psn, placed)) {
            return false;
        }
    }
    if (const std::uint64_t end = unwrapped(board.flight(), wire::Psn{headers.expected_psn});
        !answer.is_trimmed && end <= board.flight().end()) {
        board.execute_until(end);
    }

    note_news(qp, answer, is_good ? latest : std::nullopt);
    if (!is_good && board.holds(psn)) {
        on_bad_news(qp, answer, psn, latest);
    }
    retire_answered(qp, answer, placed);
    settle(qp);
    return true;
}

bool Requester::take_data(QueuePair& qp, const Incoming& response, std::uint64_t psn, Time& placed_at) {
    SelectiveState& state = selective_of(qp);
    Wqe& wqe = window_of(qp).holder_of(psn);
    Placed placed;
    if (wqe.error != abi::Syndrome::none || !place_data(qp, wqe, response, psn, placed)) {
        return wqe.error != abi::Syndrome::none;
    }
    placed_at = placed.times.sent;
    state.board.answer(psn);
    if (Journey* journey = response.tag.get()) {
        journey->follow_any(*response.passage, response.arrived);
    }
    const std::size_t distance = psn - state.board.flight().oldest;
    early_responses_ += distance > 0 ? 1 : 0;
    state.responses.report_passers(distance, placed, chip_.ordering_checker);
    keep(state.responses.add(distance, chip_.early_packets), response, std::move(placed));
    return true;
}

void Requester::note_news(QueuePair& qp, const Incoming& answer, const std::optional<Arrival>& arrival) {
    SelectiveState& state = selective_of(qp);
    const Scoreboard::News news = state.board.take_news();
    if (!news.is_any) {
        return;
    }
    // It is no progress to hear again that the responder holds a READ behind a gap.
    const bool is_held_again = arrival && arrival->packet.fetches && arrival->packet.resends > 0 && !arrival->has_data;
    if (!is_held_again || news.answered > 0_B) {
        note_alive(qp);
        if (!qp.requester->rnr_wait) {
            restart_timer(qp);
        }
    }
    const Echo echo = echo_in(answer);
    if (qp.congestion->follows_acks && (news.answered > 0_B || arrival)) {
        const std::optional<Time> round_trip = arrival && (arrival->has_data || !arrival->packet.fetches)
                                                   ? std::optional{answer.arrived - arrival->packet.left}
                                                   : std::nullopt;
        congestion->on_answer(qp, {news.answered, state.board.in_flight(), round_trip}, echo);
    }
    if (arrival) {
        tell_paths(qp, arrival->packet.path, echo.is_marked ? PathNews::marked : PathNews::clear);
        chip_.recovery.block->on_arrival(state.board.flight(), *arrival, fresh_repair());
        make_due(qp, Loss::nak);
    }
}

void Requester::on_bad_news(QueuePair& qp, const Incoming& answer, std::uint64_t psn,
                            const std::optional<Arrival>& latest) {
    const wire::RoceHeaders& headers = answer.packet.headers;
    const bool is_rnr = is_rnr_nak(headers);
    if (!answer.is_trimmed && !is_rnr && headers.syndrome != wire::syndrome::sequence_error) {
        window_of(qp).holder_of(psn).error = error_of_fatal_nak(headers);
        return;
    }
    if (!latest) {
        return;
    }
    if (is_rnr) {
        selective_of(qp).board.refuse(psn);
        // Out of turn it is no progress, or a QP whose oldest packet is always lost would never give up.
        if (headers.psn == wire::Psn{headers.expected_psn}) {
            note_alive(qp);
            on_rnr_nak(qp, psn, delay_of_rnr_nak(headers));
        }
        return;
    }
    note_alive(qp);
    ++sequence_naks_;
    tell_paths(qp, latest->packet.path, news_of_nak(headers));
    chip_.recovery.block->on_nak(selective_of(qp).board.flight(), psn, fresh_repair());
    make_due(qp, Loss::nak);
}

void Requester::note_alive(QueuePair& qp) const {
    qp.requester.edit().retries_used = 0;
    selective_of(qp).silent_since = now();
    selective_of(qp).silences = 0;
}

void Requester::make_due(QueuePair& qp, Loss loss) {
    SelectiveState& state = selective_of(qp);
    const Flight& flight = state.board.flight();
    for (std::uint64_t psn = flight.oldest; repair_.goes_back && psn < flight.end(); ++psn) {
        repair_.psns.push_back(psn);
    }
    for (const std::uint64_t psn : repair_.psns) {
        if (state.board.lose(psn) && qp.congestion->follows_acks) {
            const bool begins = psn >= state.losses_end || loss == Loss::timeout;
            congestion->on_lost(qp, {loss, Bytes{flight[psn].payload}, state.board.in_flight()},
                                begins && psn == repair_.psns.front());
            state.losses_end = begins ? flight.end() : state.losses_end;
        }
    }
}

void Requester::retire_answered(QueuePair& qp, const Incoming& answer, Time placed) {
    SelectiveState& state = selective_of(qp);
    const SendWindow& window = qp.requester->window;
    while (state.board.oldest_is_complete() && window.oldest()->error == abi::Syndrome::none) {
        const Wqe& wqe = *window.oldest();
        const std::uint64_t end = window.unacknowledged() + 1;
        if (const EarlyPacket* data = state.responses.at(0)) {
            report_landing(qp, *data, end == wqe.first_psn + 1, end == wqe.end_psn);
        }
        if (Journey* journey = end == wqe.end_psn && wqe.is_last_part ? wqe.tag.get() : nullptr) {
            const Passage last{.kind = wqe.fetches() ? Passage::Kind::response : Passage::Kind::other,
                               .chosen = answer.passage->chosen};
            const Time at = wqe.fetches() ? placed : now();
            journey->acknowledge(last, {at, answer.service + receive->latency() + (at - now())});
        }
        state.responses.step();
        state.board.retire_oldest();
        advance(qp, end);
    }
    if (has_room(qp)) {
        qp.tally.capped.stop(now());
    }
}

Time Requester::recovery_timeout(const QueuePair& qp) const {
    const Time timeout = chip_.recovery.block->timeout(qp.requester->selective->board.flight());
    if (timeout <= Time{}) [[unlikely]] {
        chip_.recovery.block.blame("gave a timeout that is not above zero");
    }
    return timeout;
}

Time Requester::selective_wait(const QueuePair& qp) const { return backed_off(qp, recovery_timeout(qp)); }

Time Requester::selective_deadline(const QueuePair& qp, Time since) const {
    const Time timeout = recovery_timeout(qp);
    const Time wait = backed_off(qp, timeout);
    if (wait == never || !qp.requester->window.awaits_answer()) {
        return never;
    }
    // To back off must not put off the count of retries.
    const Time next_retry = qp.requester->selective->silent_since + wire::ack_timeout(qp.attributes().timeout);
    return std::min(since + wait, std::max(next_retry, now() + timeout));
}

/// The recovery's timers are far shorter than a pause or a link's flap, so the QP's own timeout counts the retries.
bool Requester::outlasts_silence(QueuePair& qp) const {
    SelectiveState& state = selective_of(qp);
    if (state.board.are_all_due()) {
        state.silent_since = now();
        return true;
    }
    if (now() - state.silent_since < wire::ack_timeout(qp.attributes().timeout)) {
        return true;
    }
    state.silent_since = now();
    return use_retry(qp);
}

void Requester::on_selective_timeout(QueuePair& qp) {
    if (!outlasts_silence(qp)) {
        return;
    }
    Scoreboard& board = selective_of(qp).board;
    const Time wait = selective_wait(qp);
    Time since = board.awaited_since();  // a packet's time in its own NIC does not count
    if (since == never || wait == never || now() - since >= wait) {
        board.release_refused();
        if (since != never) {
            repair_overdue(qp, wait);
        }
        since = now();
    }
    qp.requester.edit().deadline = selective_deadline(qp, since);
    timer_of(qp).wake_by(qp.requester->deadline);
}

void Requester::repair_overdue(QueuePair& qp, Time waited) {
    SelectiveState& state = selective_of(qp);
    ++timeouts_;
    ++state.silences;
    qp.tally.timed_out += waited;
    qp.tally.recovering.add(waited);
    chip_.recovery.block->on_timeout(state.board.flight(), now(), fresh_repair());
    make_due(qp, Loss::timeout);
    if (state.board.has_due()) {
        tell_paths(qp, state.board.flight()[state.board.first_due()].path, PathNews::timed_out);
        state.may_probe = true;
    }
}

}  // namespace rnicsim::nic
