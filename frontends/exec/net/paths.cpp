#include "frontends/exec/net/paths.h"

#include "models/fabric/cable.h"
#include "testbenches/system/network.h"

namespace rnicsim::exec {

Paths::Paths(System& system, bool is_instant)
    : system_{system},
      is_instant_{is_instant},
      sending_(system.config().hosts.size()),
      receiving_(system.config().hosts.size()) {}

const Paths::Route* Paths::route(unsigned from, unsigned to) {
    Route& known = routes_[{from, to}];
    if (known.empty() ||
        !std::ranges::all_of(known, [&](std::size_t each) { return system_.network().cable(2 * each).is_up(); })) {
        known = system_.network().way_between(from, to);
    }
    return known.empty() ? nullptr : &known;
}

Paths::Passage Paths::book(unsigned from, unsigned to, Time ready, std::size_t payload, std::size_t header) {
    constexpr std::size_t ip_header = 20;
    constexpr std::size_t ethernet_overhead = 38;  // with the preamble and the gap
    const Route* links = is_instant_ || from == to ? nullptr : route(from, to);
    if (links == nullptr) {
        return {ready, ready};
    }
    const auto mtu = static_cast<std::size_t>(system_.config().hosts[from].driver.interface_mtu.count());
    const std::size_t room = mtu - ip_header - header;
    const std::size_t frames = std::max<std::size_t>((payload + room - 1) / room, 1);
    const Bytes whole{static_cast<std::int64_t>(payload + frames * (header + ip_header + ethernet_overhead))};
    const Bytes frame{whole.count() / static_cast<std::int64_t>(frames)};

    Time sending{};
    Time delay = system_.config().switches.latency * (std::ssize(*links) - 1);
    for (const std::size_t& index : *links) {
        const fabric::LinkParams& link = system_.network().wiring().links[index].params;
        sending = std::max(sending, whole / link.rate);
        delay += link.latency + (&index != links->data() ? frame / link.rate : Time{});  // switches store a frame first
    }
    const Time left = sending_[from].book(ready, sending);
    return {left, receiving_[to].book(left - sending + delay, sending)};
}

}  // namespace rnicsim::exec
