#include "models/fabric/port.h"

#include <utility>

#include "models/wire/roce.h"

namespace rnicsim::fabric {

Port::Port(const sc_core::sc_module_name& name, Scope& scope, const LinkParams& params, const wire::Mac& address,
           FramePool& frames)
    : sc_module{name}, Transceiver{scope, params, address, frames} {
    name_gauges("wire", "pause");
    outgoing_wire().count_in(scope.counters, "wire", "the outgoing wire");
    scope.counters.derive("rx_pause_duration_ns",
                          "Time for which the NIC's port was paused by PFC frames from the other end of its cable, "
                          "summed over priorities",
                          [this] { return Resource::whole_ns(time_paused()); });
}

void Port::set_link(bool up) {
    Transceiver::set_link(up);
    client->on_link(up);
}

void Port::launch(PriorityQueues::Entry& entry) {
    const std::uint32_t size = entry.frame->size();
    transmit(std::move(entry.frame), entry.ready);
    if (entry.urgency == Urgency::data) {
        (entry.sender != nullptr ? entry.sender : client[0])->on_sent(entry.priority, size);
    }
}

void Port::emit(FramePtr frame, Time last_bit) {
    frame->leave({scope().now(), last_bit});
    record("tx", *frame);
    cable->carry(std::move(frame), last_bit);
}

void Port::record(std::string_view direction, const Frame& frame) {
    if (tap_) {
        tap_(scope().now(), frame.bytes());
    }
    if (scope().tracing()) {
        scope().trace(TraceKind::packet, "{} {}", direction, wire::describe(frame.bytes()));
    }
}

}  // namespace rnicsim::fabric
