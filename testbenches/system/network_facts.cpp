#include "testbenches/system/network_facts.h"

#include "models/wire/roce.h"
#include "testbenches/system/host.h"

namespace rnicsim {

nic::NetworkFacts network_facts(const SystemConfig& config, const Wiring& wiring, std::size_t host) {
    const HostConfig& own = config.hosts[host];
    const nic::NicParams& nic = own.nic;
    const Cycles datapath{nic.datapath_width == 0 ? 0 : wire::max_mtu / nic.datapath_width};
    const Time on_bus = Bytes{wire::max_mtu} / own.pcie.rate();
    const Cycles receiving = nic.receive_pipeline + nic.lookup;
    const auto switches_to = [&wiring, host](const wire::Mac& peer) {
        const std::uint32_t other = load<Be32>(peer, 2) - address_of_host(0);
        return other < wiring.hosts ? wiring.switches_between(host, other) : 0;
    };
    return {.round_trip = wiring.round_trip + (receiving + datapath + nic.ack) / nic.clock + on_bus,
            .send_latency = (receiving + nic.lookup + datapath + nic.send_pipeline) / nic.clock + 2 * own.pcie.latency +
                            own.memory.read_latency + on_bus,
            .trims = config.has_switches() && config.switches.trimming && config.link.lossless() != 0xff,
            .keeps_order = config.switches.routing.is_default() || wiring.switches.size() <= 1,
            .lossless = config.link.lossless(),
            .ets_weights = config.link.ets_weights,
            .switches_to = switches_to};
}

}  // namespace rnicsim
