#include "frontends/cli/explain/reliefs.h"

#include <algorithm>
#include <limits>

#include "frontends/cli/explain/raise.h"
#include "models/nic/blocks/recovery.h"

namespace rnicsim::cli {
namespace {

constexpr std::uint32_t most_entries = std::numeric_limits<std::uint32_t>::max();

void halve(Time& time) { time = std::max(time / 2, 1_ps); }

void widen_pcie(const ReliefTarget& at) {
    pcie::PcieParams& pcie = at.host.pcie;
    if (!twice(pcie, pcie.lanes) && !raise_to(pcie, pcie.generation, pcie.generation + 1)) {
        twice(pcie, pcie.max_payload);
        raise_to(pcie, pcie.posted_data_credits, to_u32(pcie.max_payload) / pcie::data_credit_bytes);
    }
}

void add_credits(const ReliefTarget& at) {
    pcie::PcieParams& pcie = at.host.pcie;
    twice(pcie, pcie.posted_header_credits);
    twice(pcie, pcie.posted_data_credits);
    twice(pcie, pcie.nonposted_credits);
}

void add_tags(const ReliefTarget& at) {
    pcie::PcieParams& pcie = at.host.pcie;
    if (!raise_to(pcie, pcie.tags,
                  std::min(2 * pcie.tags, pcie.generation >= 4 ? pcie::ten_bit_tags : pcie::eight_bit_tags))) {
        twice(pcie, pcie.max_read_request);
    }
}

/// For a block of the NIC that takes so many cycles for each packet, WQE or the like.
template <Cycles nic::NicParams::*Interval>
void speed_up(const ReliefTarget& at) {
    nic::NicParams& nic = at.host.nic;
    if (Cycles& each = nic.*Interval; each > 1_cycles) {
        each = Cycles{each.count() / 2};
    } else {
        twice(nic, nic.clock);
    }
}

/// A cache of twice the size may miss as often as before, so one that holds everything is tried too.
template <std::uint32_t nic::NicParams::*Entries>
void add_cache_reliefs(std::vector<Relief>& all, std::string_view cache) {
    all.push_back({{cache}, [](const ReliefTarget& at) { twice(at.host.nic, at.host.nic.*Entries); }});
    all.push_back({{cache}, [](const ReliefTarget& at) { raise_to(at.host.nic, at.host.nic.*Entries, most_entries); }});
}

void halve(Cycles& cycles) { cycles = Cycles{(cycles.count() + 1) / 2}; }

void speed_up_atomics(const ReliefTarget& at) {
    halve(at.host.nic.atomic);
    if (at.flow.device_memory) {
        halve(at.host.nic.device_memory_access);
    } else {
        halve(at.host.pcie.latency);
        halve(at.host.memory.read_latency);
    }
}

void double_host_links(const ReliefTarget& at) {
    SystemConfig& system = at.scenario.system;
    const BitRate rate = system.link.rate;
    if (system.topology.graph) {
        system.topology.file_host_speedup *= 2;
    } else if (twice(system.link, system.link.rate) &&
               system.topology.kind >= fabric::TopologyParams::Kind::leaf_spine) {
        system.topology.uplink_rate = system.topology.uplink_rate.value_or(rate);
    }
}

void double_uplinks(const ReliefTarget& at) {
    SystemConfig& system = at.scenario.system;
    if (system.topology.graph) {
        system.topology.file_uplink_speedup *= 2;
        return;
    }
    system.topology.uplink_rate = system.topology.uplink_rate.value_or(system.link.rate);
    twice(system.topology, *system.topology.uplink_rate);
}

/// Twice the buffer only puts the first pause or drop off, so this gives buffers that never fill.
void enlarge_buffers(const ReliefTarget& at) {
    constexpr Bytes plenty = 4_GiB;
    SystemConfig& system = at.scenario.system;
    if (system.has_switches()) {
        raise_to(system.switches, system.switches.buffer, plenty);
        if (system.switches.queue_limit) {
            raise_to(system.switches, *system.switches.queue_limit, plenty);
        }
    }
    for (HostConfig& host : system.hosts) {
        raise_to(host.nic, host.nic.receive_buffer, plenty);
        if (system.link.pfc) {
            raise_to(host.nic, host.nic.pause_threshold, host.nic.receive_buffer - 1_MiB);
        }
    }
}

void remove_losses(const ReliefTarget& at) {
    SystemConfig& system = at.scenario.system;
    system.link.loss = 0;
    system.link.pfc = true;
    system.link.lossless_priorities = fabric::LinkParams{}.lossless_priorities;
    for (fabric::FaultParams& fault : system.faults) {
        if (fault.hits_frames()) {
            fault.probability = 0;
        } else if (!fault.hits_firmware()) {
            fault.start = any_duration.max;
        }
    }
}

void deepen(const ReliefTarget& at) {
    FlowParams& flow = at.flow;
    const bool had_receives = flow.rx_depth >= flow.depth;
    twice(flow, flow.depth);
    if (flow.window) {
        twice(flow, *flow.window);
    }
    if (flow.uses_receives() && had_receives) {
        flow.rx_depth = std::max(flow.rx_depth, flow.depth);
    }
}

void add_receives(const ReliefTarget& at) {
    if (at.flow.uses_receives()) {
        at.flow.rx_depth = std::max(at.flow.rx_depth, at.flow.depth);
        twice(at.flow, at.flow.rx_depth);
    }
}

void allow_more_fetches(const ReliefTarget& at) {
    if (!twice(at.flow, at.flow.max_rd_atomic)) {
        twice(at.flow, at.flow.qps);
    }
}

void offer_more(const ReliefTarget& at) {
    if (auto* bits = std::get_if<BitRate>(&at.flow.offered)) {
        *bits = *bits * 2;
    } else if (auto* messages = std::get_if<MessageRate>(&at.flow.offered)) {
        *messages = *messages * 2;
    }
}

void raise_rate_limit(const ReliefTarget& at) {
    if (at.flow.rate_limit) {
        raise_to(at.flow, *at.flow.rate_limit, std::min(*at.flow.rate_limit * 2, at.scenario.system.link.rate));
    }
}

/// All flows, since one that outlasted its rivals would gain from that.
void lengthen(const ReliefTarget& at) {
    for (FlowParams& flow : at.scenario.workloads.of<FlowParams>()) {
        if (flow.count) {
            twice(flow, *flow.count);
        } else if (flow.duration) {
            twice(flow, *flow.duration);
        }
    }
}

void read_more_wqes(const ReliefTarget& at) {
    for (const unsigned host : at.flow.pattern.from) {
        nic::NicParams& nic = at.scenario.system.hosts[host].nic;
        twice(nic, nic.wqe_prefetch);
    }
}

void widen_recovery(const ReliefTarget& at) {
    for (HostConfig& host : at.scenario.system.hosts) {
        if (host.nic.recovery.name() == "selective") {
            const Schema keys = schema_of(host.nic);
            const Parameter& bitmap = *keys.find("selective_bitmap");
            bitmap.set(to_text(
                std::min<std::int64_t>(2 * from_text<std::int64_t>(bitmap.get()), nic::Recovery::largest_bitmap)));
            keys.find("selective_cap")->set("4GiB");  // the bitmap is then the only limit
        }
    }
}

void end_congestion_control(const ReliefTarget& at) {
    for (HostConfig& host : at.scenario.system.hosts) {
        host.nic.congestion_control.choose("none");
    }
}

void compute_faster(const ReliefTarget& at) {
    constexpr double least_scale = 0.001;
    exec::ExecParams& exec = at.scenario.exec;
    exec.call = Cycles{exec.call.count() / 2};
    if (exec.computation != exec::ExecParams::Computation::free) {
        exec.computation_scale = std::max(exec.computation_scale / 2, least_scale);
    }
}

void register_faster(const ReliefTarget& at) {
    for (const unsigned sender : at.flow.pattern.from) {
        HostConfig& host = at.scenario.system.hosts[sender];
        twice(host.firmware, host.firmware.clock);
        for (Cycles* cost : {&host.driver.syscall, &host.driver.command, &host.driver.pin_page}) {
            *cost = Cycles{cost->count() / 2};
        }
    }
}

/// Against timeouts that come only because the answer is slow.
void wait_longer(const ReliefTarget& at) {
    if (at.flow.timeout != 0) {
        raise_to(at.flow, at.flow.timeout, static_cast<std::uint8_t>(at.flow.timeout + 2));
    }
}

std::vector<Relief> list_host_reliefs() {
    using At = const ReliefTarget&;
    std::vector<Relief> all{
        {{"cpu"}, [](At at) { twice(at.host.cpu, at.host.cpu.clock); }},
        {{"driver.doorbell_lock"}, [](At at) { at.host.driver.shared_doorbells = 0; }},
        {{"pcie.up", "pcie.down"}, widen_pcie},
        {{"pcie.credits"}, add_credits},
        {{"pcie.tags"}, add_tags},
        {{"memory.bandwidth"}, [](At at) { twice(at.host.memory, at.host.memory.bandwidth); }},
        {{"memory.ordering"}, [](At at) { at.flow.relaxed_ordering = at.host.pcie.relaxed_ordering = true; }},
        {{"memory.ordering"}, [](At at) { at.host.memory.kind = host::MemoryParams::Kind::uniform; }},
        {{"memory.socket_link"}, [](At at) { twice(at.host.memory, at.host.memory.socket_bandwidth); }},
        {{"memory.iommu"}, [](At at) { twice(at.host.memory, at.host.memory.page_walkers); }},
        {{"memory.iommu"}, [](At at) { raise_to(at.host.memory, at.host.memory.iotlb_entries, most_entries); }},
        {{"nic.processing_unit"},
         [](At at) {
             halve(at.host.nic.unit_wqe);
             halve(at.host.nic.unit_gather);
         }},
        {{"nic.doorbell"}, speed_up<&nic::NicParams::doorbell_interval>},
        {{"nic.wqe"}, speed_up<&nic::NicParams::wqe_interval>},
        {{"nic.cqe"}, speed_up<&nic::NicParams::cqe_interval>},
        {{"nic.rss"}, speed_up<&nic::NicParams::rss_interval>},
        {{"nic.pacing"}, speed_up<&nic::NicParams::pacing_interval>},
        {{"nic.datapath"}, [](At at) { twice(at.host.nic, at.host.nic.datapath_width); }},
        {{"nic.send_engine"}, speed_up<&nic::NicParams::send_packet>},
        {{"nic.receive_engine"}, speed_up<&nic::NicParams::receive_packet>},

        {{"nic.receive_wqe_fetch"}, [](At at) { twice(at.host.nic, at.host.nic.receive_prefetch); }},
        {{"nic.receive_wqe_fetch"}, add_receives},
        {{"nic.atomics"}, speed_up_atomics},
        {{"nic.send_buffer"}, [](At at) { twice(at.host.nic, at.host.nic.send_buffer); }},
    };
    add_cache_reliefs<&nic::NicParams::qp_cache_entries>(all, "nic.qp_cache");
    add_cache_reliefs<&nic::NicParams::translation_cache_entries>(all, "nic.translation_cache");
    add_cache_reliefs<&nic::NicParams::key_cache_entries>(all, "nic.key_cache");
    add_cache_reliefs<&nic::NicParams::cq_cache_entries>(all, "nic.cq_cache");
    add_cache_reliefs<&nic::NicParams::send_wqe_cache_entries>(all, "nic.send_wqe_cache");
    add_cache_reliefs<&nic::NicParams::receive_wqe_cache_entries>(all, "nic.receive_wqe_cache");
    return all;
}

}  // namespace

const std::vector<Relief>& host_reliefs() {
    static const std::vector<Relief> all = list_host_reliefs();
    return all;
}

const std::vector<Relief>& shared_reliefs() {
    using At = const ReliefTarget&;
    static const std::vector<Relief> all{
        {{"wire"}, double_host_links},
        {{"uplink"}, double_uplinks},
        {{"pause"}, enlarge_buffers},
        {{"depth", "window"}, deepen},
        {{"count"}, lengthen},
        {{"max_rd_atomic"}, allow_more_fetches},
        {{"wqe_fetch"}, read_more_wqes},
        {{"offered"}, offer_more},
        {{"rate_limit"}, raise_rate_limit},
        {{"congestion_control"}, end_congestion_control},
        {{"recovery_window"}, widen_recovery},
        {{"rnr", "drops"}, add_receives},
        {{"rnr"}, [](At at) { at.flow.min_rnr_timer = 1; }},
        {{"retries", "drops"}, remove_losses},
        {{"retries", "drops"}, enlarge_buffers},
        {{"retries"}, wait_longer},
        {{"computation"}, compute_faster},
        {{"registration"}, register_faster},
        // No key reaches these. They are here to be listed as not tried.
        {{"locks"}, [](At /*at*/) {}},
        {{"waiting"}, [](At /*at*/) {}},
    };
    return all;
}

}  // namespace rnicsim::cli
