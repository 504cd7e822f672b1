#include "models/fabric/switch.h"

#include "models/wire/in_transit.h"

namespace rnicsim::fabric {

class Switch::SwitchPort final : public Transceiver {
public:
    SwitchPort(Switch& owner, std::uint32_t index, const LinkParams& link, const std::string& name)
        : Transceiver{owner.scope_, link, address_of(index), owner.frames_, owner.params_.latency},
          owner_{owner},
          index_{index} {
        name_gauges(name, name + ".pause");
        owner.scope_.gauges.add(name, "", depth);
    }

    using Transceiver::queues;

    Depth depth;
    Bytes carried;  ///< What its frames have taken of the line.

private:
    /// Only pause frames carry it, and they go no further than the cable.
    static wire::Mac address_of(std::uint32_t index) {
        wire::Mac address{0x02, 0xfe};
        store(address, 2, Be32{0xff00'0000 | index});
        return address;
    }

    void launch(PriorityQueues::Entry& entry) override {
        if (entry.sender == nullptr) {
            owner_.dequeue(index_, entry);
            transmit(std::move(entry.frame), entry.ready);
        } else {  // a testbench put it straight into this port
            const std::uint32_t size = entry.frame->size();
            transmit(std::move(entry.frame), entry.ready);
            entry.sender->on_sent(entry.priority, size);
        }
    }
    void emit(FramePtr frame, Time last_bit) override {
        carried += wire::line_size(frame->size());
        owner_.cables_[static_cast<int>(index_)]->carry(std::move(frame), last_bit);
    }
    void deliver(FramePtr frame) override { owner_.forward(index_, std::move(frame)); }

    Switch& owner_;
    std::uint32_t index_;
};

class Switch::Ways final : public NextHops {
public:
    Ways(const Switch& owner, std::span<const std::uint32_t> ports, std::uint8_t priority)
        : owner_{owner}, ports_{ports}, priority_{priority} {}

    [[nodiscard]] std::size_t size() const override { return ports_.size(); }
    [[nodiscard]] NextHop operator[](std::size_t index) const override {
        const SwitchPort& port = *owner_.ports_[ports_[index]];
        return {ports_[index], owner_.buffer_.queued(ports_[index], priority_), port.rate(), port.is_paused(priority_),
                port.link_is_up()};
    }

private:
    const Switch& owner_;
    std::span<const std::uint32_t> ports_;
    std::uint8_t priority_;
};

Switch::Switch(const sc_core::sc_module_name& name, Scope& scope, const Fabric& fabric, std::uint32_t index)
    : sc_module{name},
      scope_{scope},
      params_{fabric.params},
      index_{index},
      directory_{fabric.directory},
      routes_{fabric.routes},
      frames_{fabric.frames},
      buffer_{fabric.params, fabric.lossless},
      marking_{scope.seed, scope.name + ": ECN"},
      trimming_{scope.seed, scope.name + ": trimming"},
      salt_{Random{scope.seed, scope.name + ": ECMP"}.below(UINT64_MAX)},
      routing_{fabric.params.routing.make<RoutingPolicy>(scope.site("routing"))},
      buffer_drops_{scope.counters.declare("buffer_drops",
                                           "Frames that the switch dropped for lack of shared buffer or PFC headroom")},
      oversize_drops_{scope.counters.declare("oversize_drops", "Frames dropped for being longer than switch.mtu")},
      filtered_{scope.counters.declare(
          "filtered_packets",
          "Frames that the switch dropped because their destination is on the port that they arrived on")},
      flooded_{scope.counters.declare(
          "flooded_packets",
          "Frames that the switch flooded, because their destination was a multicast or unknown address")},
      unroutable_{
          scope.counters.declare("unroutable_drops", "Frames dropped because every way to their host was down")},
      marked_{scope.counters.declare("ecn_marked_packets",
                                     "Packets that the switch marked with ECN's Congestion Experienced")},
      trimmed_{scope.counters.declare("trimmed_packets", "Packets that the switch cut down to their headers")},
      buffer_peak_{scope.counters.declare(
          "buffer_peak_bytes", "The most bytes that the switch's buffer held at one time, PFC headroom included")},
      queue_peak_{scope.counters.declare(
          "queue_peak_bytes", "The most bytes that waited at one time for one output port at one priority")} {
    routing_.require_software();
    const auto sum_of = [this](Time (Transceiver::*time)() const) {
        return [this, time] {
            std::uint64_t sum = 0;
            for (const auto& port : ports_) {
                sum += Resource::whole_ns((*port.*time)());
            }
            return sum;
        };
    };
    scope.counters.derive("tx_pause_duration_ns",
                          "Time for which the switch paused its neighbours with PFC, summed over ports and priorities",
                          sum_of(&Transceiver::time_holding));
    scope.counters.derive(
        "rx_pause_duration_ns",
        "Time for which the switch was paused by its neighbours' PFC frames, summed over ports and priorities",
        sum_of(&Transceiver::time_paused));
}

Switch::~Switch() = default;

Transceiver& Switch::plug(FrameSink& outgoing, const LinkParams& link, const std::string& port_name) {
    cables_(outgoing);
    buffer_.add_port(params_.headroom.value_or(headroom_for(link, params_)));
    return *ports_.emplace_back(
        std::make_unique<SwitchPort>(*this, static_cast<std::uint32_t>(ports_.size()), link, port_name));
}

Time Switch::oldest_waiting() const {
    Time oldest = never;
    for (const auto& port : ports_) {
        oldest = std::min(oldest, port->oldest_waiting());
    }
    return oldest;
}

void Switch::forward(std::uint32_t input, FramePtr frame) {
    if (packet_size(frame->headers()) > params_.mtu) {
        ++oversize_drops_;
        note("oversize", input, *frame);
        return;
    }
    const auto host = directory_.host_of(load<wire::EthernetHeader>(frame->headers()).destination);
    if (!host) {
        flood(input, *frame);
        return;
    }
    const std::span<const std::uint32_t> ports = routes_.ports_to(index_, *host);
    if (ports.empty()) {
        ++unroutable_;
        note("drop", input, *frame);
    } else if (ports.front() == input && routes_.leads_to_host(index_, input)) {
        ++filtered_;
    } else {
        const std::uint32_t output = ports.size() == 1 ? ports.front() : choose(ports, *frame);
        enqueue(input, output, std::move(frame));
    }
}

void Switch::note(std::string_view what, std::uint32_t port, const Frame& frame) const {
    if (scope_.tracing()) {
        scope_.trace(TraceKind::packet, "{} port={} {}", what, port, wire::describe(frame.bytes()));
    }
}

void Switch::flood(std::uint32_t input, const Frame& frame) {
    if (!routes_.floods(index_, input)) {
        ++filtered_;  // the tree has changed under it, and it might go round in a circle
        return;
    }
    ++flooded_;
    for (std::uint32_t output = 0; output < ports_.size(); ++output) {
        if (output != input && routes_.floods(index_, output)) {
            enqueue(input, output, copy_of(frame, frames_));
        }
    }
}

std::uint32_t Switch::choose(std::span<const std::uint32_t> ports, const Frame& frame) {
    const std::uint8_t priority = wire::priority_of(frame.headers());
    const std::size_t chosen = routing_->choose({frame, flow_hash(frame.headers(), salt_), priority, scope_.now()},
                                                Ways{*this, ports, priority});
    if (chosen >= ports.size()) [[unlikely]] {
        routing_.blame(fmt::format("chose next hop {} of {}, which count from 0", chosen, ports.size()));
    }
    return ports[chosen];
}

void Switch::enqueue(std::uint32_t input, std::uint32_t output, FramePtr frame) {
    const std::uint8_t priority = wire::priority_of(frame->headers());
    const bool trims = params_.trimming && !buffer_.is_lossless(priority);
    const Urgency urgency = trims && wire::may_go_ahead(frame->headers()) ? Urgency::acknowledgement : Urgency::data;
    if (PriorityQueues::Entry entry{std::move(frame), scope_.now(), priority, urgency, nullptr, input};
        !admit(output, entry)) {
        if (trims && urgency == Urgency::data && wire::can_trim(entry.frame->headers())) {
            trim_one(output, std::move(entry));
        } else {
            drop(output, *entry.frame);
        }
    }
    ports_[input]->hold_off(buffer_.paused(input));
}

inline bool Switch::admit(std::uint32_t output, PriorityQueues::Entry& entry) {
    const Bytes size{entry.frame->size()};
    if (!buffer_.admit({entry.ingress, output, entry.priority, size, entry.urgency != Urgency::data})) {
        return false;
    }
    buffer_peak_.raise_to(static_cast<std::uint64_t>(buffer_.used().count()));
    queue_peak_.raise_to(static_cast<std::uint64_t>(buffer_.queued(output, entry.priority).count()));
    ports_[output]->depth.add(scope_.now(), size);
    ports_[output]->send_now(std::move(entry));
    return true;
}

inline void Switch::release(std::uint32_t output, const PriorityQueues::Entry& entry) {
    const Bytes size{entry.frame->size()};
    buffer_.release({entry.ingress, output, entry.priority, size, entry.urgency != Urgency::data});
    ports_[output]->depth.add(scope_.now(), size * -1);
}

/// Without the coin, senders whose packets always come just after the queue has filled would never get one through.
void Switch::trim_one(std::uint32_t output, PriorityQueues::Entry entry) {
    PriorityQueues& queues = ports_[output]->queues();
    const PriorityQueues::Entry* last = queues.last(entry.priority);
    if (last != nullptr && last->sender == nullptr && last->frame->size() >= entry.frame->size() &&
        wire::can_trim(last->frame->headers()) && trimming_.chance(0.5)) {
        PriorityQueues::Entry evicted = queues.take_last(entry.priority);
        release(output, evicted);
        const bool fits = admit(output, entry);
        trim(output, std::move(evicted));
        if (fits) {
            return;
        }
    }
    trim(output, std::move(entry));
}

void Switch::trim(std::uint32_t output, PriorityQueues::Entry entry) {
    ++trimmed_;
    note("trim", output, *entry.frame);
    const wire::Trim where = routes_.leads_to_host(index_, output) ? wire::Trim::at_last_hop : wire::Trim::on_the_way;
    entry.frame->cut_to(wire::trim(entry.frame->bytes(), where));
    entry.urgency = Urgency::acknowledgement;
    if (!admit(output, entry)) {
        drop(output, *entry.frame);
    }
}

void Switch::drop(std::uint32_t output, const Frame& frame) {
    ++buffer_drops_;
    note("drop", output, frame);
}

void Switch::dequeue(std::uint32_t output, const PriorityQueues::Entry& entry) {
    release(output, entry);
    ports_[entry.ingress]->hold_off(buffer_.paused(entry.ingress));
    if (entry.urgency != Urgency::data) {
        return;
    }
    const Bytes behind = buffer_.queued(output, entry.priority);
    const double probability = marking_probability(params_, behind);
    if (probability > 0 && marking_.chance(probability) && mark_congestion(entry.frame->headers())) {
        ++marked_;
        note("mark", output, *entry.frame);
    }
    if (const ByteSpan room = wire::telemetry_in(entry.frame->headers(), wire::Telemetry::gathering); !room.empty()) {
        const SwitchPort& port = *ports_[output];
        wire::add_report(room, {static_cast<std::uint8_t>(salt_ + output), scope_.now(), port.carried / port.rate(),
                                behind / port.rate()});
    }
}

}  // namespace rnicsim::fabric
