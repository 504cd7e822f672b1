#include "models/nic/receive/receive_engine.h"

#include "models/nic/cache/caches.h"
#include "models/nic/completion/event_queues.h"
#include "models/nic/congestion/congestion.h"
#include "models/nic/receive/frame_receiver.h"
#include "models/nic/send/send_engine.h"
#include "models/nic/transport/requester.h"
#include "models/nic/transport/responder.h"
#include "models/nic/transport/unreliable.h"

namespace rnicsim::nic {
namespace {

static_assert(abi::max_frame == wire::max_frame, "the headroom of switches is sized by the latter");

bool is_from_peer(const QueuePair& qp, const wire::RoceHeaders& headers) {
    const wire::Transport transport = headers.info().transport();
    return abi::is_connected(qp.context.type) &&
           (transport == qp.transport() || transport == wire::Transport::congestion) &&
           headers.destination_ip == qp.headers.source_ip && headers.source_ip == qp.headers.destination_ip &&
           headers.vlan_id() == qp.headers.vlan_id();
}

}  // namespace

ReceiveEngine::ReceiveEngine(Device& nic)
    : nic_{nic},
      latency_{nic.delays.receive_pipeline + nic.delays.lookup},
      buffer_{nic.params},
      alarm_{nic.scope.queue(), [this] { process_next(); }},
      looped_data_{nic.scope.queue(),
                   [this](fabric::FramePtr& frame) {
                       frame->leave({nic_.now(), nic_.now()});
                       enqueue(std::move(frame), Origin::loopback_data);
                   }},
      looped_acknowledgements_{
          nic.scope.queue(),
          [this](fabric::FramePtr& frame) { enqueue(std::move(frame), Origin::loopback_acknowledgement); }},
      looped_copies_{nic.scope.queue(), [this](fabric::FramePtr& frame) { on_frame(std::move(frame)); }},
      discards_{nic.counter("rx_discards_phy", "Frames dropped because the receive buffer was full")},
      oversize_{nic.counter("rx_oversize_pkts_phy", "Frames dropped for being longer than 9216 B")},
      peak_{nic.counter("rx_buffer_peak_bytes", "The most that the receive buffer has held")},
      bad_icrc_{nic.counter("rx_icrc_errors", "RoCE packets dropped for a wrong ICRC")},
      malformed_{nic.counter("rx_malformed_packets", "RoCE packets dropped for a wrong length, checksum or opcode")},
      unclaimed_{FrameReceiver::count_unclaimed(nic)} {
    engine_.count_in(nic.scope.counters, "receive_engine", "the receive engine");
    Gauges& gauges = nic.scope.gauges;
    gauges.add("nic.receive_buffer", "", depth_);
    gauges.add("nic.receive_engine", "", engine_);
    gauges.add("nic.receive_wqe_fetch", "", usage_of(Stall::receive_wqe));
    gauges.add("nic.qp_cache", "stall", usage_of(Stall::context));
    gauges.add("nic.translation_cache", "stall", usage_of(Stall::translation));
    gauges.add("nic.atomics", "", usage_of(Stall::atomic));
}

void ReceiveEngine::on_frame(fabric::FramePtr frame) {
    if (frame->size() > abi::max_frame) {
        ++oversize_;
        return;
    }
    const bool admitted = buffer_.admit(Bytes{frame->size()}, wire::priority_of(frame->bytes()));
    nic_.port->hold_off(buffer_.paused());
    if (admitted) {
        peak_.raise_to(to_u32(buffer_.used()));
        depth_.add(nic_.now(), Bytes{frame->size()});
        enqueue(std::move(frame), Origin::wire);
    } else {
        ++discards_;
    }
}

void ReceiveEngine::loop_back(fabric::FramePtr frame, Time ready, fabric::Urgency urgency) {
    (urgency == fabric::Urgency::data ? looped_data_ : looped_acknowledgements_).push(ready, std::move(frame));
}

void ReceiveEngine::loop_back_copy(const fabric::Frame& frame, Time ready) {
    fabric::FramePtr copy = fabric::make_frame(nic_.frames, frame.size());
    copy_bytes(frame.bytes(), copy->bytes());
    looped_copies_.push(ready, std::move(copy));
}

void ReceiveEngine::enqueue(fabric::FramePtr frame, Origin origin) {
    if (origin != Origin::wire && nic_.scope.tracing()) {
        nic_.scope.trace(TraceKind::packet, "loop {}", wire::describe(frame->bytes()));
    }
    const std::uint32_t number = wire::destination_qp_of(frame->bytes()).value_or(0);
    nic_.qps.prefetch(number);
    QueuePair* qp = nic_.addressee(number);
    waiting_.push({std::move(frame), nic_.now(), origin, qp != nullptr ? nic_.caches->look_up(*qp) : 0});
    schedule(nic_.now());
}

void ReceiveEngine::resume() {
    if (std::exchange(stalled_, false)) {
        usage_of(std::exchange(stall_, Stall::receive_wqe)).step(nic_.now(), -1);
        schedule(nic_.now() + nic_.delays.hop);
    }
}

void ReceiveEngine::schedule(Time earliest) {
    if (!waiting_.empty() && !stalled_) {
        alarm_.wake_by(std::max({earliest, waiting_.front().arrived + latency_, engine_.free_at(), bus_free_at_}));
    }
}

void ReceiveEngine::process_next() {
    stalled_ = !await(waiting_.front().context, Stall::context) || !dispatch(waiting_.front());
    if (stalled_) {
        usage_of(stall_).step(nic_.now(), 1);
    } else {
        ++serial_;
        next_destination();
        const Waiting done = waiting_.pop();
        engine_.book_from(done.arrived + latency_, nic_.now(), nic_.delays.receive_packet);
        release(done);
        schedule(nic_.now());
    }
}

bool ReceiveEngine::await(Ticket ticket, Stall stall) {
    if (nic_.caches->has_ended(ticket)) {
        return true;
    }
    blame(stall);
    if (std::exchange(awaited_, ticket) != ticket) {
        nic_.caches->then(ticket, [this] { resume(); });
    }
    return false;
}

bool ReceiveEngine::has_context(QueuePair& qp) {
    context_ = context_ ? *context_ : nic_.caches->look_up(qp);
    return await(*context_, Stall::context);
}

bool ReceiveEngine::has_translations(const Extents& extents) {
    translations_ = translations_ ? *translations_ : nic_.caches->look_up(extents);
    return await(*translations_, Stall::translation);
}

bool ReceiveEngine::dispatch(const Waiting& waiting) {
    Incoming incoming;
    const ByteView frame = waiting.frame->bytes();
    const auto destination = load<wire::Mac>(frame);
    const bool to_this_port = destination == nic_.mac ||
                              (wire::is_multicast(destination) && wire::destination_qp_of(frame) == wire::multicast_qp);
    switch (to_this_port ? wire::decode(frame, incoming.packet) : wire::Verdict::not_roce) {
        case wire::Verdict::valid: return dispatch_roce(incoming, waiting);
        case wire::Verdict::not_roce: return nic_.frame_receiver->on_frame(frame, waiting.arrived);
        case wire::Verdict::malformed: ++malformed_; break;
        case wire::Verdict::bad_icrc: ++bad_icrc_; break;
    }
    return true;
}

bool ReceiveEngine::dispatch_roce(Incoming& incoming, const Waiting& waiting) {
    const wire::RoceHeaders& headers = incoming.packet.headers;
    incoming.arrived = waiting.arrived;
    incoming.service = waiting.frame->service;
    incoming.tag = waiting.frame->tag;
    incoming.passage = &waiting.frame->passage;
    QueuePair* qp = nic_.addressee(headers.destination_qp);
    const bool is_ready = qp != nullptr && qp->receives();
    if (headers.pkey == wire::default_pkey) {
        if (is_ready && is_from_peer(*qp, headers)) {
            return dispatch_connected(*qp, incoming);
        }
        if (headers.info().transport() == wire::Transport::ud && incoming.packet.payload.size() <= wire::max_mtu &&
            nic_.addresses.accepts(headers)) {
            if (headers.destination_qp == wire::multicast_qp) {
                return nic_.unreliable->on_multicast(incoming);
            }
            if (is_ready && qp->is_ud()) {
                return nic_.unreliable->on_datagram(*qp, incoming);
            }
        }
    }
    ++unclaimed_;
    return true;
}

bool ReceiveEngine::dispatch_connected(QueuePair& qp, Incoming& incoming) {
    const wire::RoceHeaders& headers = incoming.packet.headers;
    const wire::OpcodeInfo& info = headers.info();
    if (info.operation == wire::Operation::notify_congestion) {
        nic_.congestion->on_notification(qp);
        return true;
    }
    bool done = true;
    if (info.is_response()) {
        done = nic_.requester->on_response(qp, incoming);
    } else {
        if (!std::exchange(qp.responder.established, true) && qp.state == abi::QpState::rtr) {
            nic_.events->raise(abi::EventType::communication_established, qp.number);
        }
        done = qp.is_rc() ? nic_.responder->on_request(qp, incoming) : nic_.unreliable->on_connected(qp, incoming);
    }
    qp.tally.arrived_bytes += done ? incoming.packet.payload.size() : 0;
    if (done && (headers.traffic_class & wire::ecn::bits) == wire::ecn::congested &&
        info.operation != wire::Operation::acknowledge) {
        nic_.congestion->on_marked_packet(qp);
    }
    return done;
}

void ReceiveEngine::release(const Waiting& waiting) {
    if (waiting.origin == Origin::wire) {
        buffer_.release(Bytes{waiting.frame->size()});
        depth_.add(nic_.now(), Bytes{waiting.frame->size()} * -1);
        nic_.port->hold_off(buffer_.paused());
    } else if (waiting.origin == Origin::loopback_data) {
        nic_.send->on_sent(loopback_lane, waiting.frame->size());
    }
}

pcie::WriteTimes ReceiveEngine::place(const Extents& extents, ByteView payload) {
    pcie::WriteTimes all{nic_.now(), nic_.now()};
    for (const Extent& extent : extents) {
        const pcie::WriteTimes times =
            nic_.dma->write(extent.address, payload.first(extent.length), {pcie::Purpose::payload, extent.relaxed});
        all.sent = times.sent;
        all.committed = std::max(all.committed, times.committed);
        all.sending += times.sending;
        payload = payload.subspan(extent.length);
    }
    bus_free_at_ = std::max(bus_free_at_, all.sent);
    return all;
}

void ReceiveEngine::note_executed(const Incoming& request, Milestone done) const {
    Journey* journey = request.tag.get();
    if (journey == nullptr) {
        return;
    }
    const wire::OpcodeInfo& info = request.packet.headers.info();
    journey->follow(*request.passage, info.first);
    if (info.last) {
        journey->reach_responder(nic_.scope.name, {request.arrived, request.service},
                                 {done.at, latency_ + done.service});
    }
}

void ReceiveEngine::note_landed(const QueuePair& qp, Piece piece, const pcie::WriteTimes& times) const {
    if (qp.observer != nullptr) {
        const Waiting& waiting = waiting_.front();
        const Passage& passage = waiting.frame->passage;
        qp.observer->on_landed({piece,
                                passage,
                                {waiting.arrived - passage.on_wire.length(), waiting.arrived},
                                {times.sent - times.sending, times.sent},
                                times.committed});
    }
}

}  // namespace rnicsim::nic
