#include "frontends/scenario/unused_rules.h"

#include <algorithm>

#include "frontends/scenario/trial_limits.h"

namespace rnicsim {
namespace {

using LinkSpeed = driver::cm::CmParams::LinkSpeed;

using Names = std::vector<std::string>;

/// The kinds of workload that can set this flag of a host's use, each followed by `suffix`.
Names kinds_with(bool HostUse::*flag, const std::string& suffix = "") {
    Names names;
    for (const auto& kind : workload_kinds()) {
        if (kind->facts.may_use.*flag) {
            names.push_back(kind->facts.table + suffix);
        }
    }
    return names;
}

/// As in "no A, B or C", for the names in all of these lists.
std::string none_among(const std::vector<Names>& lists) {
    Names names;
    for (const Names& list : lists) {
        names.insert(names.end(), list.begin(), list.end());
    }
    const std::string last = names.back();
    names.pop_back();
    return names.empty() ? "no " + last : "no " + joined(names) + " or " + last;
}

/// The reason for a setting that only real programs, and workloads of these kinds, would use.
std::string none_runs(const Names& kinds) { return none_among({kinds, {"program"}}) + " runs on {}"; }

}  // namespace

RunUse::RunUse(const Scenario& scenario, std::optional<std::vector<std::string>> wanted)
    : recordings{std::move(wanted)}, hosts{scenario.host_uses()} {
    const SystemConfig& system = scenario.system;
    for (std::size_t host = 0; host < hosts.size(); ++host) {
        // A capture may hold packets that a QP answers.
        hosts_send_frames |=
            hosts[host].sends_through_cable || (hosts[host].gets_captured_frames && hosts[host].speaks_roce);
        routes_have_rates |= hosts[host].resolves_routes && system.hosts[host].cm.link_speed != LinkSpeed::none;
    }
    // A flipped bit may be one of ECN's, and a capture may hold marked packets.
    const bool flips_header_bits =
        std::ranges::any_of(system.faults, [](const fabric::FaultParams& fault) { return fault.offset.has_value(); });
    may_signal_congestion = (system.has_switches() && system.switches.ecn) || flips_header_bits ||
                            std::ranges::any_of(hosts, &HostUse::gets_captured_frames);
}

bool RunUse::may_record(const RecordingKind& kind) const { return !recordings || kind.is_among(*recordings); }

UnusedRules rules_for_system(const Scenario& scenario, const RunUse& run) {
    const SystemConfig& system = scenario.system;
    const bool has_feeds = std::ranges::any_of(run.hosts, &HostUse::has_ethernet_driver);
    // What is not acknowledged ends only when its last frame must have arrived.
    const bool waits_for_the_slowest_cable =
        has_feeds || !scenario.programs.empty() || std::ranges::any_of(run.hosts, &HostUse::requests_unreliably);
    using Kind = fabric::TopologyParams::Kind;
    const Kind kind = system.topology.kind;
    const bool has_tiers =
        kind >= Kind::leaf_spine && (kind != Kind::file || system.topology.graph->switches.size() > 1);
    const bool has_outages =
        std::ranges::count(system.faults, fabric::FaultParams::Kind::link_down, &fabric::FaultParams::kind) > 0;
    const std::string no_trials = obstacle_to_trials(scenario);
    UnusedRules rules{
        {{"switch.*"}, !system.has_switches(), "there is a cable and no switch"},
        {{"switch.mtu", "switch.buffer", "switch.drop_alpha", "switch.pause_alpha", "switch.resume_offset",
          "switch.headroom", "switch.ecn*", "switch.queue_limit", "switch.trimming"},
         !run.hosts_send_frames,
         "no host sends through a switch"},
        {{"switch.drop_alpha", "switch.trimming"},
         system.link.lossless() == 0xff,
         "link.pfc is true, so that switches pause by switch.pause_alpha"},
        {{"switch.pause_alpha", "switch.resume_offset", "switch.headroom", "link.lossless_priorities"},
         !system.link.pfc,
         "link.pfc is false"},
        {{"switch.routing", "switch.adaptive_*"}, system.has_switches() && !has_tiers, "there is only one switch"},
        {{"switch.ecn_*"}, !system.switches.ecn, "switch.ecn is false"},
        {{"switch.ecn*"}, std::ranges::none_of(run.hosts, &HostUse::speaks_roce), "only RoCE packets are marked"},
        {{"fabric.hosts_per_leaf", "fabric.spines"}, kind != Kind::leaf_spine, "fabric.topology is not leaf_spine"},
        {{"fabric.uplink_rate"},
         kind != Kind::leaf_spine && kind != Kind::fat_tree,
         "fabric.topology is not leaf_spine or fat_tree"},
        {{"fabric.radix"}, kind != Kind::fat_tree, "fabric.topology is not fat_tree"},
        {{"fabric.file_*"}, kind != Kind::file, "fabric.topology is not file"},
        {{"link.rate", "link.latency"}, kind == Kind::file, "fabric.file gives each link its own"},
        {{"fabric.reroute*"}, !has_tiers || !has_outages, "no link between two switches goes down"},
        {{"fabric.reroute_delay"}, !system.topology.reroute, "fabric.reroute is false"},
        {{"fabric.uplink_rate"},
         kind == Kind::leaf_spine && scenario.hosts <= system.topology.hosts_per_leaf && !waits_for_the_slowest_cable,
         "all hosts are on one leaf, by fabric.hosts_per_leaf"},
        {{"link.loss"}, !run.hosts_send_frames && !has_feeds, "all traffic loops back inside its NIC"},
        {{"verdict.trials"}, !no_trials.empty(), no_trials},
        {{"exec.*"}, scenario.programs.empty(), "no program runs"},
        {{"record.snap_length"}, !run.may_record(record::pcap), "there is no --record pcap"},
        {{"record.start", "record.duration"},
         !run.may_record(record::timeline) && !run.may_record(record::vcd),
         "there is no --record timeline or vcd"},
    };
    if (system.has_switches()) {
        add_idle_block_rule(rules, "switch.", "routing", system.switches.routing);
    }
    return rules;
}

UnusedRules rules_for_host(const Scenario& scenario, const RunUse& run, std::size_t index) {
    const HostConfig& host = scenario.system.hosts[index];
    const HostUse& use = run.hosts[index];
    const bool may_get_frames = use.has_queues() || !scenario.programs.empty();
    const bool coalesces = use.runs_programs || (use.has_ethernet_driver && host.eth.cqe_coalescing);
    const bool has_paced_routes = use.has_connection_manager && run.routes_have_rates;
    const bool asks_link_speed = use.resolves_routes && host.cm.link_speed != LinkSpeed::none;
    const std::vector<std::string> congestion{"nic.congestion_control", "nic.cnp_*", "nic.dcqcn_*"};
    const std::string& control = host.nic.congestion_control.name();
    UnusedRules rules{
        {{"eth.*"}, !use.has_ethernet_driver, none_among({kinds_with(&HostUse::has_ethernet_driver)}) + " feeds {}"},
        {{"eth.moderation_count"}, host.eth.moderation_period == Time{}, "eth.moderation_period is 0"},
        {{"cm.*"}, !use.has_connection_manager, none_runs(kinds_with(&HostUse::has_connection_manager))},
        {{"cm.link_speed", "cm.ethernet_queries"}, !use.resolves_routes, "no connection is opened from {}"},
        {{"cm.ethernet_queries"}, host.cm.link_speed != LinkSpeed::ethernet, "cm.link_speed is not ethernet"},
        {{"cm.call_cycles"}, !use.calls_rdma_cm, none_runs(kinds_with(&HostUse::calls_rdma_cm))},
        {{"cm.max_backlog"},
         !use.listens_in_a_process,
         none_runs(kinds_with(&HostUse::listens_in_a_process, "'s server"))},
        {{"driver.interface_mtu"},
         !use.has_connection_manager && !use.gets_captured_frames,
         none_among(
             {kinds_with(&HostUse::has_connection_manager), {"program"}, kinds_with(&HostUse::gets_captured_frames)}) +
             " runs on {}; a flow has flow.mtu"},
        {{"firmware.query_port_cycles"}, !use.runs_programs && !asks_link_speed, "nothing on {} asks for its speed"},
        {{"memory.dies", "memory.die_latency", "memory.interleave"},
         host.memory.kind == host::MemoryParams::Kind::uniform,
         "memory.kind is not chiplet"},
        {{"memory.page_walk*"}, host.memory.iotlb_entries == 0, "memory.iotlb_entries is 0"},
        {{"memory.socket_*"}, !host.memory.far_socket, "memory.far_socket is false"},
        {{"cpu.miss_cycles"}, host.memory.ddio_size == 0_B, "memory.ddio_size is 0"},
        {{"cpu.lock_handoff_cycles", "driver.dedicated_doorbells"},
         host.driver.shared_doorbells == 0,
         "driver.shared_doorbells is 0"},
        {{"pcie.dllp_interval"}, host.pcie.has_flits(), "generation 6 has room for Acks and credits in each flit"},
        {{"nic.ack_interval", "nic.ack_timer", "nic.least_timeout", "nic.first_adaptive_timeout",
          "nic.coarse_timer_lag"},
         host.nic.recovery.name() == "selective",
         "selective repeat has timers of its own, and acknowledges each packet"},
        {{"nic.recovery", "nic.selective_*", "nic.multipath", "nic.spray_*", "nic.reps_*"},
         !use.has_connections,
         "there is no RC QP on {}"},
        {{"nic.least_timeout", "nic.first_adaptive_timeout"},
         host.nic.ack_timer != nic::NicParams::AckTimer::adaptive,
         "nic.ack_timer is not adaptive"},
        {{"nic.coarse_timer_lag"},
         host.nic.ack_timer != nic::NicParams::AckTimer::coarse,
         "nic.ack_timer is not coarse"},
        {{"nic.compression_timeout"}, !host.driver.cqe_compression, "driver.cqe_compression is false"},
        {{"nic.atomic_*", "nic.device_memory*"},
         !use.executes_atomics && !use.runs_programs && !use.gets_captured_frames,
         "no atomic or program comes to {}"},
        {{"pcie.relaxed_ordering"},
         !use.asks_for_relaxed_ordering && !run.may_record(record::lspci),
         "nothing on {} asks for relaxed ordering"},
        {{"nic.device_id"}, !use.runs_programs && !run.may_record(record::lspci), "no program runs on {} to see it"},

        {{"nic.cnp_*", "nic.dcqcn_*"}, !run.may_signal_congestion, "no switch marks packets with ECN"},
        // A user's congestion control may go by round trips or losses.
        {congestion, !run.may_signal_congestion && (control == "none" || control == "dcqcn"),
         "no switch marks packets with ECN"},
        {congestion, !use.has_connections, "there is no RC or UC QP on {}"},
        {{"nic.congestion_control", "nic.dcqcn_*", "nic.hpcc_*", "nic.swift_*", "nic.nscc_*"},
         !use.posts_sends && !use.answers_reads,
         "no data is sent from {}, and it is the sender that slows down"},
        {{"nic.ack_cycles"}, !use.has_connections, "there is no RC or UC QP on {}"},
        {{"nic.pause_threshold", "nic.resume_threshold"}, !scenario.system.link.pfc, "link.pfc is false"},
        {{"nic.coalescing_*", "driver.coalesced_frame_cycles"},
         !coalesces,
         "no Ethernet driver with eth.cqe_coalescing runs on {}"},
        {{"nic.rss*"},
         !use.has_ethernet_driver && !use.runs_programs,
         "no Ethernet driver or program on {} hashes frames"},
        {{"nic.pacing_*", "nic.rate_limiter"}, !use.paces && !has_paced_routes, "no flow from {} has a rate_limit"},
        {{"nic.rate_limit_entries"}, !use.paces, "no flow from {} has a rate_limit"},
        {{"nic.pace_all_transports"}, !use.paces_roce, "no RC, UC or UD flow from {} has a rate_limit"},
        {{"nic.raw_loopback"}, !use.sends_raw_frames, "no raw flow is sent from {}"},
        {{"nic.ack_interval", "nic.ack_timer", "nic.least_timeout", "nic.first_adaptive_timeout",
          "nic.coarse_timer_lag"},
         !use.requests_reliably,
         "no RC request is sent from {}"},
        {{"nic.event_on_nonempty_arm", "nic.moderation"},
         !use.waits_for_events,
         "nothing on {} waits for completion events"},
        {{"driver.vlan"}, !use.speaks_roce && !use.gets_captured_frames, "there is no RC, UC or UD QP on {}"},
        {{"driver.syscall_cycles"}, !use.has_processes, none_runs(kinds_with(&HostUse::has_processes))},
        {{"driver.post_cycles", "driver.fence_cycles", "driver.wqe_cycles", "driver.segment_cycles", "driver.blueflame",
          "driver.doorbell_policy", "driver.dedicated_doorbells", "driver.shared_doorbells", "cpu.lock_handoff_cycles",
          "nic.wqe_prefetch", "nic.processing_units", "nic.unit_*", "nic.send_wqe_cache_entries"},
         !use.posts_sends,
         "nothing on {} posts to a send queue"},
        {{"driver.blueflame"}, !host.cpu.write_combining, "cpu.write_combining is false"},
        {{"driver.post_receive_cycles", "driver.receive_wqe_cycles", "nic.receive_prefetch",
          "nic.receive_wqe_cache_entries"},
         !use.posts_receives,
         "nothing on {} posts receives"},
        {{"driver.poll_cycles", "driver.cqe_cycles", "nic.wqe_cycles", "nic.wqe_interval_cycles", "nic.cqe_*",
          "driver.scatter_to_cqe", "driver.cqe_compression"},
         !use.posts_sends && !use.posts_receives,
         "nothing on {} posts requests or receives"},
        {{"firmware.create_qp_cycles", "firmware.modify_qp_cycles", "nic.qp_*", "nic.translation_cache_entries",
          "nic.key_cache_entries", "nic.cq_cache_entries", "nic.cache_*", "nic.scheduler", "nic.send_*"},
         !use.has_queues(),
         "no workload runs on {}"},
        {{"nic.receive_*", "nic.parked_qps", "nic.lookup_cycles", "nic.pause_threshold", "nic.resume_threshold"},
         !may_get_frames,
         "no workload runs on {}"},
    };
    for (const auto& [key, choice] : host.nic.choices()) {
        add_idle_block_rule(rules, "nic.", key, *choice);
    }
    add_idle_block_rule(rules, "driver.", "doorbell_policy", host.driver.doorbell_policy);
    return rules;
}

}  // namespace rnicsim
