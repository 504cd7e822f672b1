// The send engine, from a packet's choice to its departure.
#include "models/nic/sq/send_engine.h"

namespace rnicsim::nic {

void SendEngine::begin_packet(Outgoing& packet, wire::RoceHeaders headers, std::uint32_t payload_size) {
    headers.ip_id = ip_id_++;
    packet.frame = fabric::make_frame(chip_.frames, wire::frame_size(headers, payload_size));
    packet.payload = wire::encode(headers, payload_size, packet.frame->bytes());
    packet.known = {packet.payload.data()};
}

void SendEngine::begin_raw_frame(Outgoing& packet, std::uint32_t size) {
    packet.frame = fabric::make_frame(chip_.frames, std::max(size, wire::min_frame));
    std::fill_n(packet.frame->bytes().begin(), wire::min_frame, 0);
    packet.payload = packet.frame->bytes().first(size);
    packet.known = {};
}

void SendEngine::on_looked_up(Pool<Outgoing>::Handle packet) {
    Outgoing& outgoing = *packet;
    queues_[outgoing.priority].gathering.push(std::move(packet));
    if (has_ended(caches, outgoing.ticket)) {
        gather(outgoing);
    } else {
        caches->then(outgoing.ticket, [this, &outgoing] { gather(outgoing); });
    }
}

inline void SendEngine::gather(Outgoing& packet) {
    packet.frame->passage.looked_up = {now(), chip_.delays.hop + chip_.delays.lookup};
    if (packet.extents.empty() || packet.qp.get() == nullptr) {
        on_gathered(packet, {now(), Time{}});
    } else if (std::ranges::any_of(packet.extents,
                                   [this](const Extent& each) { return chip_.memory.holds(each.address); })) {
        gather_from_chip(packet);
    } else {
        reading_.push(&packet);
        read_extents(*dma.operator->(), packet.extents, packet.payload, pcie::Purpose::payload, payload_read_,
                     &packet.known);
    }
}

void SendEngine::gather_from_chip(Outgoing& packet) {
    const Extent* last_in_host = nullptr;
    for (const Extent& extent : packet.extents) {
        last_in_host = chip_.memory.holds(extent.address) ? last_in_host : &extent;
    }
    if (last_in_host != nullptr) {
        reading_.push(&packet);
    }
    for (ByteSpan rest = packet.payload; const Extent& extent : packet.extents) {
        if (chip_.memory.holds(extent.address)) {
            chip_.memory.read(extent.address, rest.first(extent.length));
        } else {
            dma->read(extent.address, rest.first(extent.length), {pcie::Purpose::payload, extent.relaxed},
                      &extent == last_in_host ? &payload_read_ : nullptr);
        }
        rest = rest.subspan(extent.length);
    }
    if (last_in_host == nullptr) {
        on_gathered(packet, {now() + chip_.delays.device_memory, chip_.delays.device_memory});
    }
}

void SendEngine::on_gathered(Outgoing& packet, pcie::ReadTimes times) {
    packet.gathered = std::max(times.arrives, packet.not_before);
    packet.frame->passage.gathered = {times.arrives, times.service};
    Fifo<Pool<Outgoing>::Handle>& gathering = queues_[packet.priority].gathering;
    while (!gathering.empty() && gathering.front()->gathered != never) {
        hand_over(*gathering.pop());
    }
}

void SendEngine::hand_over(Outgoing& packet) {
    PriorityQueue& queue = queues_[packet.priority];
    fabric::FramePtr frame = std::move(packet.frame);
    if (turns_.has_weights() && packet.priority != loopback_priority) {
        gathering_ -= Bytes{frame->size()};
        bus_clears_at_ = std::max(bus_clears_at_, packet.gathered - chip_.network.send_latency);
        review(packet.priority);
    }
    QueuePair* qp = packet.qp.get();
    if (qp == nullptr) {
        charge(queue, Bytes{frame->size()} * -1);
        review(packet.priority);
        return;
    }
    ++queue.handed_over;
    if (packet.is_response) {
        --qp->arbitration.edit().gathering;
        qp->arbitration.edit().last_response = queue.handed_over;
    } else if (!qp->is_rc() || qp->is_selective() || qp->congestion->follows_acks) {
        queue.departures.push({queue.handed_over, packet.qp, packet.end_psn, packet.piece});
    }
    if (abi::is_roce(qp->context().type)) {
        frame->seal_when_seen(packet.payload, packet.known.bytes);
    }
    const Time ready = through_datapath(*frame, packet.gathered);
    if (packet.loops_a_copy) {
        ++loopback_packets_;
        loopback->loop_back_copy(*frame, ready);
    }
    transmit(std::move(frame), packet.priority, ready, fabric::Urgency::data);
}

inline Time SendEngine::through_datapath(fabric::Frame& frame, Time gathered) {
    if (chip_.params.datapath_width != 0) {
        const Time cycles = chip_.datapath_time(frame.size());
        frame.passage.pipeline += cycles;
        gathered = datapath_.pass(std::max(gathered, now()), cycles).ready;
    }
    return gathered + chip_.delays.send_pipeline;
}

inline void SendEngine::transmit(fabric::FramePtr frame, std::uint8_t priority, Time ready, fabric::Urgency urgency) {
    if (priority == loopback_priority) {
        ++loopback_packets_;
        loopback->loop_back(std::move(frame), ready, urgency);
    } else {
        port->send({std::move(frame), ready, priority, urgency});
    }
}

void SendEngine::on_sent(std::uint8_t priority, std::uint32_t size) {
    PriorityQueue& queue = queues_.at(priority);
    ++queue.left;
    charge(queue, Bytes{size} * -1);
    if (!queue.departures.empty() && queue.departures.front().place == queue.left) {
        on_departure(queue.departures.pop(), priority, size);
    }
    review(priority);
}

void SendEngine::on_departure(const Departure& departure, std::uint8_t priority, std::uint32_t size) {
    QueuePair* qp = departure.qp.get();
    if (qp == nullptr) {
        return;
    }
    if (qp->is_rc() && !qp->is_selective()) {
        congestion->on_departure(*qp, departure.end_psn);
        return;
    }
    if (qp->observer != nullptr && !qp->is_rc()) {
        const Time on_wire = priority == loopback_priority ? Time{} : wire::line_size(size) / chip_.port_rate;
        qp->observer->on_left(departure.piece, {now(), now() + on_wire});
    }
    requests->on_left(*qp, departure.end_psn);
}

bool SendEngine::responses_have_left(const QueuePair& qp) const {
    return qp.arbitration->gathering == 0 && queues_[qp.priority()].left >= qp.arbitration->last_response;
}

void SendEngine::send_at_once(const wire::RoceHeaders& headers, ByteView telemetry, std::uint8_t priority, Time ready) {
    Outgoing packet;
    begin_packet(packet, headers, headers.info().transport() == wire::Transport::congestion ? wire::cnp_payload : 0);
    std::fill(packet.payload.begin(), packet.payload.end(), 0);
    if (!telemetry.empty()) {
        copy_bytes(telemetry, wire::telemetry_in(packet.frame->bytes(), wire::Telemetry::echoed));
    }
    packet.frame->seal_when_seen(packet.payload, {});
    packet.frame->passage.chosen = ready - chip_.delays.ack;
    packet.frame->service = chip_.delays.ack;
    transmit(std::move(packet.frame), priority, ready, fabric::Urgency::acknowledgement);
}

}  // namespace rnicsim::nic
