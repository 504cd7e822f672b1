#include "models/nic/rq/receive_engine.h"

namespace rnicsim::nic {

static_assert(abi::max_frame == wire::max_frame, "the headroom of switches is sized by the latter");

ReceiveEngine::ReceiveEngine(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      latency_{chip.delays.receive_pipeline + chip.delays.lookup},
      latency_in_hand_{latency_},
      buffer_{chip.params, chip.network.lossless},
      datapath_{chip.scope, {"nic.datapath", "receive", "receive_datapath", "the receive datapath"}, {}, {}},
      turns_{chip.network.ets_weights != fabric::EtsWeights{} ? chip.network.ets_weights
                                                              : fabric::EtsWeights{1, 1, 1, 1, 1, 1, 1, 1}},
      alarm_{chip.ranks[WakeOrder::receive_turn], [this] { process_next(); }},
      looped_data_{chip.ranks[WakeOrder::loopback_data],
                   [this](fabric::FramePtr& frame) {
                       frame->leave({now(), now()});
                       enqueue(std::move(frame), Origin::loopback_data);
                   }},
      looped_acknowledgements_{
          chip.ranks[WakeOrder::loopback_acknowledgement],
          [this](fabric::FramePtr& frame) { enqueue(std::move(frame), Origin::loopback_acknowledgement); }},
      looped_copies_{chip.ranks[WakeOrder::loopback_copy],
                     [this](fabric::FramePtr& frame) { on_frame(std::move(frame)); }},
      discards_{counter("rx_discards_phy", "Frames dropped because the receive buffer was full")},
      oversize_{counter("rx_oversize_pkts_phy", "Frames dropped for being longer than 9216 B")},
      peak_{counter("rx_buffer_peak_bytes", "The most that the receive buffer has held")},
      bad_icrc_{counter("rx_icrc_errors", "RoCE packets dropped for a wrong ICRC")},
      malformed_{counter("rx_malformed_packets", "RoCE packets dropped for a wrong length, checksum or opcode")},
      trimmed_{counter("rx_trimmed_packets", "Packets that arrived cut down to their headers")},
      parkings_{counter("rx_parkings",
                        "Times that a QP's packets were put aside to wait, so that those of others could go on")} {
    engine_.count_in(chip.scope.counters, "receive_engine", "the receive engine");
    Gauges& gauges = chip.scope.gauges;
    gauges.add("nic.receive_buffer", "", depth_);
    gauges.add("nic.receive_engine", "", engine_);
    gauges.add("nic.receive_wqe_fetch", "", gauge_of(Stall::receive_wqe).usage());
    gauges.add("nic.receive_wqe_cache", "stall", gauge_of(Stall::evicted_wqe).usage());
    gauges.add("nic.qp_cache", "stall", gauge_of(Stall::context).usage());
    gauges.add("nic.translation_cache", "stall", gauge_of(Stall::translation).usage());
    gauges.add("nic.atomics", "", gauge_of(Stall::atomic).usage());
}

void ReceiveEngine::on_frame(fabric::FramePtr frame) {
    if (frame->size() > abi::max_frame) {
        ++oversize_;
        return;
    }
    const std::uint8_t priority = wire::priority_of(frame->headers());
    const bool admitted = buffer_.admit(Bytes{frame->size()}, priority);
    port->hold_off(buffer_.paused());
    if (admitted) {
        peak_.raise_to(to_u32(buffer_.used()));
        depth_.add(now(), Bytes{frame->size()});
        enqueue(std::move(frame), Origin::wire, priority);
    } else {
        ++discards_;
    }
}

void ReceiveEngine::loop_back(fabric::FramePtr frame, Time ready, fabric::Urgency urgency) {
    (urgency == fabric::Urgency::data ? looped_data_ : looped_acknowledgements_).push(ready, std::move(frame));
}

void ReceiveEngine::loop_back_copy(const fabric::Frame& frame, Time ready) {
    fabric::FramePtr copy = fabric::make_frame(chip_.frames, frame.size());
    copy_bytes(frame.bytes(), copy->bytes());
    looped_copies_.push(ready, std::move(copy));
}

inline bool ReceiveEngine::is_for_this_port(ByteView frame) const {
    const auto destination = load<wire::Mac>(frame);
    return same_bytes(destination, chip_.mac) ||
           (wire::is_multicast(destination) && wire::destination_qp_of(frame) == wire::multicast_qp);
}

void ReceiveEngine::enqueue(fabric::FramePtr frame, Origin origin, std::uint8_t priority) {
    if (origin != Origin::wire && chip_.scope.tracing()) {
        chip_.scope.trace(TraceKind::packet, "loop {}", wire::describe(frame->bytes()));
    }
    const std::optional<std::uint32_t> number = wire::destination_qp_of(frame->headers());
    chip_.qps.prefetch(number.value_or(0));
    QueuePair* qp = chip_.addressee(number.value_or(0));
    const bool is_roce = number && is_for_this_port(frame->headers());
    ++arrivals_;
    if (steers_ahead_ && !is_roce) {
        steering->start(arrivals_, frame->bytes());
    }
    Timing datapath{now(), now(), now()};
    if (chip_.params.datapath_width != 0) {
        datapath = datapath_.pass(now(), chip_.datapath_time(frame->size()));
    }
    const unsigned inlet = is_roce && chip_.params.buffer_per_priority ? priority : 0U;
    main_ = filled_inlets_ == 0 ? &inlets_[inlet] : main_;
    filled_inlets_ |= 1U << inlet;
    inlets_[inlet].frames.push({std::move(frame), now(), datapath.ready + latency_,
                                datapath.ready - datapath.start + latency_, origin, priority,
                                qp != nullptr ? caches->look_up(*qp) : 0, arrivals_, is_roce ? qp : nullptr});
    schedule(now());
}

ReceiveEngine::Waiting ReceiveEngine::take_from_main() {
    Waiting taken = main_->frames.pop();
    const auto inlet = static_cast<unsigned>(main_ - inlets_.data());
    filled_inlets_ &= main_->frames.empty() ? ~(1U << inlet) : ~0U;
    if ((filled_inlets_ & ~(1U << inlet)) != 0) [[unlikely]] {
        turns_.charge(inlet, wire::line_size(taken.frame->size()));
        pass_turn();
    }
    return taken;
}

/// Among the inlets whose first frames are through the pipeline by the time that the engine is free, or else the first
/// to be.
void ReceiveEngine::pass_turn() {
    Time earliest = never;
    for (const Lane& inlet : inlets_) {
        earliest = std::min(earliest, inlet.frames.empty() ? never : inlet.frames.front().due);
    }
    unsigned ready = 0;
    for (unsigned inlet = 0; inlet < inlets_.size(); ++inlet) {
        const Fifo<Waiting>& frames = inlets_[inlet].frames;
        ready |= !frames.empty() && frames.front().due <= std::max({earliest, now(), bus_free_at_}) ? 1U << inlet : 0U;
    }
    main_ = &inlets_[turns_.choose(ready)];
}

void ReceiveEngine::schedule(Time earliest) {
    if (!resumed_.empty() || (!main_->frames.empty() && !main_->is_stalled)) {
        const Time due = resumed_.empty() ? main_->frames.front().due : earliest;
        alarm_.wake_by(std::max({earliest, due, engine_.free_at(), bus_free_at_, not_before_}));
    }
}

void ReceiveEngine::process_next() {
    if (Lane* lane = parked_.size() == free_lanes_.size() ? main_ : next_lane()) {
        in_hand_ = lane;
        const Waiting& waiting = lane->frames.front();
        latency_in_hand_ = waiting.latency;
        if (await(waiting.context, Stall::context) && dispatch(waiting)) {
            finish_frame(*lane);
        } else if (not_before_ <= now()) {
            stall(*lane);
        }
    }
    schedule(now());
}

inline void ReceiveEngine::finish_frame(Lane& lane) {
    next_destination();
    const bool is_parked = &lane != main_;
    const Waiting done = is_parked ? lane.frames.pop() : take_from_main();
    if (is_parked && lane.frames.empty()) {
        resumed_.drop();
        free_lanes_.push_back(std::exchange(done.qp->lane.edit(), 0));
    }
    engine_.book_from(done.due, now(), chip_.delays.receive_packet);
    release(done);
    if (chip_.params.cqe_interval != Cycles{}) {
        not_before_ = completions->caught_up_at();
    }
}

bool ReceiveEngine::await(Ticket ticket, Stall cause) {
    if (has_ended(caches, ticket)) {
        return true;
    }
    blame(cause);
    if (std::exchange(in_hand_->lookups.awaited, ticket) != ticket) {
        caches->then(ticket,
                     [this, qp = in_hand_->frames.front().qp] { qp != nullptr ? resume_queue(*qp) : resume(); });
    }
    return false;
}

bool ReceiveEngine::has_context(QueuePair& qp) {
    std::optional<Ticket>& ticket = in_hand_->lookups.context;
    ticket = ticket ? *ticket : caches->look_up(qp);
    return await(*ticket, Stall::context);
}

bool ReceiveEngine::has_translations(const Extents& extents) {
    std::optional<Ticket>& ticket = in_hand_->lookups.translations;
    ticket = ticket ? *ticket : caches->look_up(extents);
    return await(*ticket, Stall::translation);
}

inline bool ReceiveEngine::dispatch(const Waiting& waiting) {
    const fabric::Frame& frame = *waiting.frame;
    Incoming incoming;
    switch (is_for_this_port(frame.headers()) ? frame.decode(incoming.packet) : wire::Verdict::not_roce) {
        case wire::Verdict::trimmed:
            ++trimmed_;
            incoming.is_trimmed = true;
            [[fallthrough]];
        case wire::Verdict::valid:
            incoming.arrived = waiting.arrived;
            incoming.tag = frame.tag;
            incoming.passage = &frame.passage;
            incoming.service = frame.service;
            return roce->on_packet(incoming);
        case wire::Verdict::not_roce: return ethernet->on_frame(frame.bytes(), waiting.arrived);
        case wire::Verdict::malformed: ++malformed_; break;
        case wire::Verdict::bad_icrc: ++bad_icrc_; break;
    }
    return true;
}

inline void ReceiveEngine::release(const Waiting& waiting) {
    if (waiting.origin == Origin::wire) {
        buffer_.release(Bytes{waiting.frame->size()}, waiting.priority);
        depth_.add(now(), Bytes{waiting.frame->size()} * -1);
        port->hold_off(buffer_.paused());
    } else if (waiting.origin == Origin::loopback_data) {
        send_buffer->on_sent(loopback_priority, waiting.frame->size());
    }
}

pcie::WriteTimes ReceiveEngine::place(const Extents& extents, ByteView payload) {
    pcie::WriteTimes all{now(), now()};
    for (const Extent& extent : extents) {
        if (chip_.memory.holds(extent.address)) {
            chip_.memory.write(extent.address, payload.first(extent.length));
            payload = payload.subspan(extent.length);
            continue;
        }
        const pcie::WriteTimes times =
            dma->write(extent.address, payload.first(extent.length), {pcie::Purpose::payload, extent.relaxed});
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
    const Passage& passage = *request.passage;
    if (info.is_selective()) {
        journey->follow_any(passage, request.arrived);
    } else {
        journey->follow(passage, info.first && !passage.follows_a_message);
    }
    if ((info.last || info.is_fetch()) && !passage.precedes_a_message) {
        journey->reach_responder(chip_.scope.name, {request.arrived, request.service},
                                 {done.at, latency_in_hand_ + done.service});
    }
}

void ReceiveEngine::note_landed(const QueuePair& qp, Piece piece, const pcie::WriteTimes& times) const {
    const Waiting& waiting = in_hand_->frames.front();
    report_landing(qp, piece, waiting.frame->passage, waiting.arrived, times);
}

}  // namespace rnicsim::nic
