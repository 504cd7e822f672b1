// The choice of the next packet. send_pipeline.cpp has its way from there.
#include "models/nic/sq/send_engine.h"

#include "models/nic/context/block_socket.h"

namespace rnicsim::nic {

SendEngine::SendEngine(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      datapath_{chip.scope, {"nic.datapath", "send", "send_datapath", "the send datapath"}, {}, {}},
      alarm_{chip.ranks[WakeOrder::send_choice], [this] { choose(); }},
      lookups_{chip.ranks[WakeOrder::send_lookup],
               [this](Pool<Outgoing>::Handle& packet) { on_looked_up(std::move(packet)); }},
      payload_read_{[this](pcie::ReadTimes times) { on_gathered(*reading_.pop(), times); }},
      loopback_packets_{counter("loopback_packets", "Packets between QPs of this NIC, which never reach the port")} {
    engine_.count_in(chip.scope.counters, "send_engine", "the send engine");
    chip.scope.gauges.add("nic.send_engine", "", engine_);
    for (std::size_t index = 0; index < queues_.size(); ++index) {
        const std::string part = index == loopback_priority ? "loopback" : Gauges::priority(index);
        PriorityQueue& queue = queues_[index];
        queue.scheduler =
            plugged_in(chip, chip.params.scheduler.make<SendScheduler>(context_for(chip, "scheduler_" + part)));
        chip.scope.gauges.add("nic.send_buffer", part, queue.depth, chip.params.send_buffer);
    }
}

void SendEngine::on_reset(QueuePair& qp) {
    qp.arbitration.edit().gathering = 0;
    qp.arbitration.edit().last_response = 0;
    qp.tally.sendable_since = never;
}

void SendEngine::on_modify(QueuePair& qp, abi::QpState before) {
    if (has_new_path(qp, before)) {
        qp.arbitration.edit().last_response = 0;
    }
}

inline bool SendEngine::has_request(QueuePair& qp) {
    const bool can_send = requests->can_send(qp);
    qp.tally.sendable_since = can_send ? std::min(qp.tally.sendable_since, now()) : never;
    return can_send && (!qp.pacing->is_limited() || pacing->permits(qp)) &&
           (!qp.congestion->follows_acks || congestion->window_is_open(qp));
}

bool SendEngine::has_work(QueuePair& qp) {
    const bool has_response = !qp.responses->waiting.empty();
    if (has_response && qp.tally.sendable_since == never && requests->can_send(qp)) {
        qp.tally.sendable_since = now();  // `has_request` is not asked while there are responses
    }
    return qp.exists && (has_response || has_request(qp)) && (!qp.congestion->throttle || congestion->permits(qp));
}

void SendEngine::notice(QueuePair& qp) {
    if (qp.arbitration->scheduled_in == ArbitrationState::nowhere && has_work(qp)) {
        qp.arbitration.edit().scheduled_in = qp.priority();
        PriorityQueue& queue = queues_.at(qp.priority());
        (*queue.scheduler)->add(qp.number);
        ++queue.waiting_qps;
        review(qp.priority());
    }
}

void SendEngine::review(std::uint8_t priority) {
    const bool ready = queues_[priority].waiting_qps > 0 && queues_[priority].buffered < chip_.params.send_buffer;
    ready_priorities_ = (ready_priorities_ & ~(1U << priority)) | (ready ? 1U << priority : 0U);
    // Weights would count for nothing if each priority could fill a slow bus with reads of its own.
    if (ready_priorities_ != 0 && gathering_ < chip_.params.send_buffer) {
        alarm_.wake_by(
            later_of(later_of(engine_.free_at(), stalled_until_), later_of(bus_clears_at_, now() + chip_.delays.hop)));
    }
}

inline std::uint8_t SendEngine::next_priority() {
    const unsigned later_ones = ready_priorities_ & ~((2U << last_priority_) - 1);
    last_priority_ = static_cast<unsigned>(std::countr_zero(later_ones != 0 ? later_ones : ready_priorities_));
    if (turns_.has_weights() && last_priority_ != loopback_priority) {
        // The port's priorities take turns with loopback as one.
        last_priority_ = loopback_priority - 1;
        return static_cast<std::uint8_t>(turns_.choose(ready_priorities_ & ~(1U << loopback_priority)));
    }
    return static_cast<std::uint8_t>(last_priority_);
}

void SendEngine::choose() {
    if (ready_priorities_ == 0) {
        return;
    }
    const std::uint8_t priority = next_priority();
    PriorityQueue& queue = queues_[priority];
    engine_.book(now(), chip_.delays.send_packet);

    // A QP stays in its scheduler through a reset or an error, so by now it may have no work, or another priority.
    QueuePair& qp = ask_scheduler(priority);
    Bytes size;
    if (qp.priority() == priority && has_work(qp)) {
        auto packet = packets_.take();
        if (const std::optional<Time> lookup_begins = take_packet(qp, *packet)) {
            size = Bytes{packet->frame->size()};
            lookups_.push(*lookup_begins + chip_.delays.lookup, std::move(packet));
        }
    }
    charge(queue, size);
    if (turns_.has_weights() && priority != loopback_priority) {
        turns_.charge(priority, size);
        gathering_ += size;
    }
    const bool stays = qp.priority() == priority && has_work(qp);
    qp.arbitration.edit().scheduled_in = stays ? priority : ArbitrationState::nowhere;
    (*queue.scheduler)->served(size, stays);
    queue.waiting_qps -= stays ? 0 : 1;
    review(priority);
    if (qp.priority() != priority) {
        notice(qp);
    }
}

inline QueuePair& SendEngine::ask_scheduler(std::uint8_t priority) {
    const BlockHandle<SendScheduler>& scheduler = *queues_[priority].scheduler;
    const std::uint32_t number = scheduler->choose();
    chip_.qps.prefetch(number);
    QueuePair* qp = chip_.qps.find_past_or_present(number);
    if (qp == nullptr || qp->arbitration->scheduled_in != priority) [[unlikely]] {
        scheduler.blame(fmt::format("chose QP {:#x}, which has nothing to send", number));
    }
    return *qp;
}

std::optional<Time> SendEngine::take_packet(QueuePair& qp, Outgoing& packet) {
    ArbitrationState& state = qp.arbitration.edit();
    state.responder_first = !state.responder_first;
    packet.is_response = !qp.responses->waiting.empty() && (state.responder_first || !has_request(qp));
    packet.qp = Ref{qp};
    packet.priority = qp.priority();
    packet.not_before = {};
    packet.gathered = never;
    packet.loops_a_copy = false;
    packet.pulled = 0;
    packet.extents.clear();
    if (!(packet.is_response ? responses->next_packet(qp, packet) : requests->next_packet(qp, packet))) {
        return std::nullopt;
    }
    state.gathering += packet.is_response ? 1 : 0;
    Time allowed = qp.congestion->throttle ? congestion->charge(qp, packet.frame->size() + packet.pulled) : Time{};
    Time lookup_begins = now();
    if (!packet.is_response && qp.pacing->is_limited()) {
        const auto [limit_allowed, timing] = pacing->charge(qp, packet.frame->size());
        allowed = std::max(allowed, limit_allowed);
        stalled_until_ = timing.start;
        lookup_begins = timing.ready;
        if (timing.ready > now()) {
            packet.frame->passage.rate_checked = {timing.ready - chip_.delays.hop, timing.ready - timing.start};
        }
    }
    note_choice(qp, packet, allowed);
    const Ticket context = std::max(caches->look_up(qp), packet.is_response ? 0 : qp.sq->for_sending);
    packet.ticket = packet.extents.empty() ? context : std::max(context, caches->look_up(packet.extents));
    return lookup_begins;
}

inline void SendEngine::note_choice(QueuePair& qp, Outgoing& packet, Time allowed) {
    const Time sendable = packet.is_response ? std::exchange(qp.tally.last_response, now())
                                             : std::exchange(qp.tally.sendable_since, never);
    Passage& passage = packet.frame->passage;
    passage.is_first = packet.piece.is_first && !passage.follows_a_message;
    passage.paced = std::max(Time{}, allowed - sendable);
    passage.chosen = now() - chip_.delays.hop;  // the cycle in which the scheduler chooses is part of the lookup
    passage.pipeline = chip_.delays.send_pipeline;
    if (Journey* journey = packet.frame->tag.get()) {
        passage.posted = journey->posted;
        passage.request = journey->request;
        if (passage.is_first && packet.is_original) {
            journey->chosen(sendable, allowed, passage.chosen, qp.tally.recovering.read(now()));
        }
    }
}

}  // namespace rnicsim::nic
