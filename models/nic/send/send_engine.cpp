#include "models/nic/send/send_engine.h"

#include "models/nic/cache/caches.h"
#include "models/nic/congestion/congestion.h"
#include "models/nic/pacing/pacing.h"
#include "models/nic/receive/receive_engine.h"
#include "models/nic/transport/answers.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {

SendEngine::SendEngine(Device& nic)
    : nic_{nic},
      alarm_{nic.scope.queue(), [this] { choose(); }},
      lookups_{nic.scope.queue(), [this](Pool<Outgoing>::Handle& packet) { on_looked_up(std::move(packet)); }},
      payload_read_{[this](pcie::ReadTimes times) { on_gathered(*reading_.pop(), times); }},
      loopback_packets_{
          nic.counter("loopback_packets", "Packets between QPs of this NIC, which never reach the port")} {
    engine_.count_in(nic.scope.counters, "send_engine", "the send engine");
    nic.scope.gauges.add("nic.send_engine", "", engine_);
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
        Lane& lane = lanes_[index];
        lane.scheduler = make_scheduler(nic.params.scheduler);
        nic.scope.gauges.add("nic.send_buffer", index == loopback_lane ? "loopback" : Gauges::priority(index),
                             lane.depth, nic.params.send_buffer);
    }
}

bool SendEngine::has_request(QueuePair& qp) {
    const bool can_send = Requester::can_send(qp);
    qp.tally.sendable_since = can_send ? std::min(qp.tally.sendable_since, nic_.now()) : never;
    return can_send && (!qp.pacer.limits() || nic_.pacing->permits(qp));
}

bool SendEngine::has_work(QueuePair& qp) {
    if (!qp.responder.responses.empty() && qp.tally.sendable_since == never && Requester::can_send(qp)) {
        qp.tally.sendable_since = nic_.now();  // `has_request` is not asked while there are responses
    }
    return qp.exists && (!qp.responder.responses.empty() || has_request(qp)) &&
           (!qp.throttle || nic_.congestion->permits(qp));
}

void SendEngine::notice(QueuePair& qp) {
    if (!qp.scheduled && has_work(qp)) {
        qp.scheduled = true;
        Lane& lane = lanes_.at(qp.lane);
        lane.scheduler->add(qp.number);
        ++lane.waiting_qps;
        review(qp.lane);
    }
}

void SendEngine::review(std::uint8_t lane) {
    const bool ready = lanes_[lane].waiting_qps > 0 && lanes_[lane].buffered < nic_.params.send_buffer;
    ready_lanes_ = (ready_lanes_ & ~(1U << lane)) | (ready ? 1U << lane : 0U);
    if (ready_lanes_ != 0) {
        alarm_.wake_by(std::max(engine_.free_at(), nic_.now() + nic_.delays.hop));
    }
}

void SendEngine::choose() {
    if (ready_lanes_ == 0) {
        return;
    }
    const unsigned later_lanes = ready_lanes_ & ~((2U << last_lane_) - 1);
    last_lane_ = static_cast<unsigned>(std::countr_zero(later_lanes != 0 ? later_lanes : ready_lanes_));
    const auto index = static_cast<std::uint8_t>(last_lane_);
    Lane& lane = lanes_[index];
    engine_.book(nic_.now(), nic_.delays.send_packet);

    // A QP stays in its scheduler through a reset or an error, so by now it may have no work, or another lane.
    QueuePair& qp = nic_.qps[lane.scheduler->choose()];
    prefetch(qp);
    Bytes size;
    if (auto packet = packets_.take(); qp.lane == index && has_work(qp) && take_packet(qp, *packet)) {
        size = Bytes{packet->frame->size()};
        lookups_.push(nic_.now() + nic_.delays.lookup, std::move(packet));
    }
    charge(lane, size);
    qp.scheduled = qp.lane == index && has_work(qp);
    lane.scheduler->served(size, qp.scheduled);
    lane.waiting_qps -= qp.scheduled ? 0 : 1;
    review(index);
    if (qp.lane != index) {
        notice(qp);
    }
}

bool SendEngine::take_packet(QueuePair& qp, Outgoing& packet) {
    qp.responder_first = !qp.responder_first;
    packet.is_response = !qp.responder.responses.empty() && (qp.responder_first || !has_request(qp));
    packet.qp = Ref{qp};
    packet.lane = qp.lane;
    packet.not_before = {};
    packet.gathered = never;
    packet.loops_a_copy = false;
    packet.extents.clear();
    if (packet.is_response) {
        ++qp.responder.gathering;
        nic_.answers->next_packet(qp, packet);
    } else if (!nic_.requester->next_packet(qp, packet)) {
        return false;
    }
    Time allowed = qp.throttle ? nic_.congestion->charge(qp, packet.frame->size()) : Time{};
    if (!packet.is_response && qp.pacer.limits()) {
        allowed = std::max(allowed, nic_.pacing->charge(qp, packet.frame->size()));
    }
    note_choice(qp, packet, allowed);
    const Ticket context = nic_.caches->look_up(qp);
    packet.ticket = std::max(context, nic_.caches->look_up(packet.extents));
    return true;
}

void SendEngine::note_choice(QueuePair& qp, Outgoing& packet, Time allowed) {
    const Time now = nic_.now();
    const Time sendable =
        packet.is_response ? std::exchange(qp.tally.last_response, now) : std::exchange(qp.tally.sendable_since, never);
    Passage& passage = packet.frame->passage;
    passage.is_first = packet.piece.is_first;
    passage.paced = std::max(Time{}, allowed - sendable);
    passage.chosen = now - nic_.delays.hop;  // the cycle in which the scheduler chooses is part of the lookup
    passage.pipeline = nic_.delays.send_pipeline;
    if (Journey* journey = packet.frame->tag.get()) {
        passage.posted = journey->posted;
        passage.request = journey->request;
        if (packet.piece.is_first && packet.is_original) {
            journey->chosen(sendable, allowed, passage.chosen, qp.tally.recovering.read(now));
        }
    }
}

void SendEngine::begin_packet(Outgoing& packet, wire::RoceHeaders headers, std::uint32_t payload_size) {
    headers.ip_id = ip_id_++;
    packet.frame = fabric::make_frame(nic_.frames, wire::frame_size(headers, payload_size));
    packet.payload = wire::encode(headers, payload_size, packet.frame->bytes());
}

void SendEngine::begin_raw_frame(Outgoing& packet, std::uint32_t size) {
    packet.frame = fabric::make_frame(nic_.frames, std::max(size, wire::min_frame));
    std::fill_n(packet.frame->bytes().begin(), wire::min_frame, 0);
    packet.payload = packet.frame->bytes().first(size);
}

void SendEngine::on_looked_up(Pool<Outgoing>::Handle packet) {
    Outgoing& outgoing = *packet;
    lanes_[outgoing.lane].gathering.push(std::move(packet));
    if (nic_.caches->has_ended(outgoing.ticket)) {
        gather(outgoing);
    } else {
        nic_.caches->then(outgoing.ticket, [this, &outgoing] { gather(outgoing); });
    }
}

void SendEngine::gather(Outgoing& packet) {
    packet.frame->passage.looked_up = {nic_.now(), nic_.delays.hop + nic_.delays.lookup};
    if (packet.extents.empty() || packet.qp.get() == nullptr) {
        on_gathered(packet, {nic_.now(), Time{}});
    } else {
        reading_.push(&packet);
        read_extents(*nic_.dma, packet.extents, packet.payload, pcie::Purpose::payload, payload_read_);
    }
}

void SendEngine::on_gathered(Outgoing& packet, pcie::ReadTimes times) {
    packet.gathered = std::max(times.arrives, packet.not_before);
    packet.frame->passage.gathered = {times.arrives, times.service};
    Fifo<Pool<Outgoing>::Handle>& gathering = lanes_[packet.lane].gathering;
    while (!gathering.empty() && gathering.front()->gathered != never) {
        hand_over(*gathering.pop());
    }
}

void SendEngine::hand_over(Outgoing& packet) {
    Lane& lane = lanes_[packet.lane];
    fabric::FramePtr frame = std::move(packet.frame);
    QueuePair* qp = packet.qp.get();
    if (qp == nullptr) {
        charge(lane, Bytes{frame->size()} * -1);
        review(packet.lane);
        return;
    }
    ++lane.handed_over;
    if (packet.is_response) {
        --qp->responder.gathering;
        qp->responder.last_response = lane.handed_over;
    }
    if (abi::is_roce(qp->context.type)) {
        wire::seal(frame->bytes());
    }
    if (!qp->is_rc()) {
        lane.departures.push({lane.handed_over, packet.qp, packet.end_psn, packet.piece});
    }
    const Time ready = packet.gathered + nic_.delays.send_pipeline;
    if (packet.loops_a_copy) {
        ++loopback_packets_;
        nic_.receive->loop_back_copy(*frame, ready);
    }
    if (packet.lane == loopback_lane) {
        ++loopback_packets_;
        nic_.receive->loop_back(std::move(frame), ready, fabric::Urgency::data);
    } else {
        nic_.port->send({std::move(frame), ready, packet.lane, fabric::Urgency::data});
    }
}

void SendEngine::on_sent(std::uint8_t lane, std::uint32_t size) {
    ++lanes_.at(lane).left;
    charge(lanes_[lane], Bytes{size} * -1);
    if (auto& departures = lanes_[lane].departures;
        !departures.empty() && departures.front().place == lanes_[lane].left) {
        on_departure(departures.pop(), lane, size);
    }
    review(lane);
}

void SendEngine::on_departure(const Departure& departure, std::uint8_t lane, std::uint32_t size) {
    QueuePair* qp = departure.qp.get();
    if (qp == nullptr) {
        return;
    }
    if (qp->observer != nullptr) {
        const Time on_wire = lane == loopback_lane ? Time{} : wire::line_size(size) / nic_.port_rate;
        qp->observer->on_left(departure.piece, {nic_.now(), nic_.now() + on_wire});
    }
    nic_.requester->on_left(*qp, departure.end_psn);
}

bool SendEngine::responses_have_left(const QueuePair& qp) const {
    return qp.responder.responses.empty() && qp.responder.gathering == 0 &&
           lanes_[qp.lane].left >= qp.responder.last_response;
}

void SendEngine::send_at_once(const wire::RoceHeaders& headers, std::uint8_t lane, Time ready) {
    Outgoing packet;
    begin_packet(packet, headers, headers.info().transport() == wire::Transport::congestion ? wire::cnp_payload : 0);
    std::fill(packet.payload.begin(), packet.payload.end(), 0);
    wire::seal(packet.frame->bytes());
    packet.frame->passage.chosen = ready - nic_.delays.ack;
    packet.frame->service = nic_.delays.ack;
    if (lane == loopback_lane) {
        ++loopback_packets_;
        nic_.receive->loop_back(std::move(packet.frame), ready, fabric::Urgency::acknowledgement);
    } else {
        nic_.port->send({std::move(packet.frame), ready, lane, fabric::Urgency::acknowledgement});
    }
}

}  // namespace rnicsim::nic
