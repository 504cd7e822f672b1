#include "frontends/scenario/memory_estimate.h"

#include <algorithm>

#include "testbenches/system/wiring.h"

namespace rnicsim {
namespace {

using Part = MemoryEstimate::Part;

/// How many interrupt vectors a host uses for completions. Each has a ring and a thread.
std::uint32_t vectors_of(const HostConfig& host, const HostUse& use, const MemoryEstimate::Shared& needs) {
    const std::uint32_t without_ethernet = use.has_queues() ? 1 : 0;
    return std::max(use.has_ethernet_driver ? host.eth.queues_for(host.cpu.cores) : without_ethernet,
                    std::min(needs.interrupt_vectors, abi::msix_vectors - 1));
}

void add_machines(const Scenario& scenario, MemoryEstimate& estimate) {
    constexpr double event_ring = 16'384;
    constexpr double rate_limit_entry = 24;
    constexpr double mad_slot = 320;
    const std::vector<HostUse> uses = scenario.host_uses();
    Part frames{"the frames on the cables", "link.latency"};
    Part buffers{"the Ethernet drivers' buffers", "eth.ring or eth.queues"};
    Part hosts{"the hosts", "hosts"};
    Part ethernet{"the Ethernet drivers", "eth.queues or eth.ring"};
    Part managers{"the connection managers", "cm.receives"};
    for (std::size_t index = 0; index < uses.size(); ++index) {
        const HostConfig& host = scenario.system.hosts[index];
        const std::uint32_t vectors = vectors_of(host, uses[index], estimate.hosts[index]);
        frames.bytes += estimate.hosts[index].bytes_on_cable;
        buffers.bytes += estimate.hosts[index].receive_buffer_bytes;
        hosts.bytes += cost::machine + cost::core * host.cpu.cores + rate_limit_entry * host.nic.rate_limit_entries;
        // One thread each for the firmware, its interrupt, the clean-up and booting. The boot thread has ended by the
        // time that the first vector's thread starts, so that one is not counted below.
        hosts.threads += 4;
        Part& with_vectors = uses[index].has_ethernet_driver ? ethernet : hosts;
        with_vectors.bytes += vectors * event_ring;
        with_vectors.threads += std::max(vectors, 1U) - 1;
        if (const std::uint32_t ring = host.eth.ring; uses[index].has_ethernet_driver) {
            const double queues = host.eth.queues_for(host.cpu.cores);
            constexpr double request = sizeof(ibv_recv_wr) + sizeof(ibv_sge);
            ethernet.bytes += queues * (cost::completion_queue(ring) + cost::queue_pair({0, ring, 0, 1, 0}, 0, ring) +
                                        cost::registered(1.0 * ring * abi::max_frame) + ring * request);
            ethernet.threads += queues;
        }
        if (const std::uint32_t receives = host.cm.receives; uses[index].has_connection_manager) {
            managers.bytes += cost::completion_queue(receives) + cost::queue_pair({0, receives, 0, 1, 0}, 0, receives) +
                              cost::registered(receives * mad_slot);
            managers.threads += 1;
        }
    }
    const Wiring wiring{scenario.system};
    const bool has_spines = scenario.system.topology.kind == fabric::TopologyParams::Kind::leaf_spine;
    const Part cables{"the cables and switches", has_spines ? "fabric.spines or hosts" : "hosts",
                      cost::cable * static_cast<double>(wiring.links.size())};
    estimate.parts.insert(estimate.parts.begin(), {frames, buffers, hosts, cables, ethernet, managers});
}

}  // namespace

MemoryEstimate estimate_memory(const Scenario& scenario) {
    MemoryEstimate estimate;
    estimate.hosts.resize(scenario.hosts);
    for (const auto& kind : scenario.workloads) {
        kind->estimate_memory(scenario.system, estimate);
    }
    add_machines(scenario, estimate);
    return estimate;
}

}  // namespace rnicsim
