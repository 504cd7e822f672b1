#include "testbenches/workloads/flow/flow_kind.h"
#include <fmt/core.h>
#include <algorithm>
#include "driver/verbs/port.h"
#include "testbenches/workloads/flow/atomic_words.h"
#include "testbenches/workloads/flow/flow.h"
#include "testbenches/workloads/flow/flow_buffers.h"
#include "testbenches/workloads/support/table_reader.h"
#include "testbenches/workloads/workloads.h"

namespace rnicsim {
namespace {

/// `--set` of one of `count` and `duration` replaces the other.
TableSettings without_replaced_length(TableSettings table) {
    for (const auto& [key, other] :
         {std::pair{"flow.count", "flow.duration"}, std::pair{"flow.duration", "flow.count"}}) {
        if (const Setting* given = last_of(table.settings, key);
            given != nullptr && given->origin == "--set" && given->value != "none") {
            std::erase_if(table.settings, [replaced = other](const Setting& each) {
                return each.key == replaced && each.origin != "--set";
            });
        }
    }
    return table;
}

void check_regions(const TableSettings& table, const FlowParams& flow, std::size_t receivers, std::size_t senders) {
    const FlowBuffers buffers{flow, 0};
    const std::uint64_t largest = std::max(buffers.at_sender(receivers), buffers.at_receiver(senders));
    if (largest > abi::max_region_bytes) {
        reject_key(table,
                   flow.region                           ? "region"
                   : flow.response > flow.size.largest() ? "response"
                                                         : "size",
                   fmt::format("with room for a message of each of its peers, a thread needs a memory region of {}; "
                               "the limit is {}",
                               to_text(Bytes{largest}), to_text(Bytes{abi::max_region_bytes})));
    }
}

void check_datagrams(const TableReader& reader, const TableSettings& table, const FlowParams& flow, unsigned sender) {
    const Bytes interface = reader.system.hosts[sender].driver.interface_mtu;
    const Bytes most{128U << driver::active_mtu_of(interface)};  // IBV_MTU_256 is 1
    if (flow.transport == FlowParams::Transport::ud && flow.size.largest() > most) {
        reject_key(
            table, "size",
            fmt::format("a UD message is one packet, and {} has a driver.interface_mtu of {}; allowed: a size up to {}",
                        host_name(sender), to_text(interface), to_text(most)));
    }
}

void charge_rate_limit(TableReader& reader, const TableSettings& table, const FlowParams& flow, unsigned sender) {
    if (!flow.rate_limit) {
        return;
    }
    const nic::NicParams& nic = reader.system.hosts[sender].nic;
    if (flow.transport != FlowParams::Transport::raw && !nic.pace_all_transports) {
        reject_key(table, "rate_limit",
                   R"(this NIC paces only transport = "raw", unless nic.pace_all_transports = true)");
    }
    if (*flow.rate_limit > reader.system.link_of(sender).rate) {
        reject_key(table, "rate_limit",
                   "is above the port's rate; allowed: 1kbps to " + to_text(reader.system.link_of(sender).rate));
    }
    const std::size_t settings =
        reader.budget.add_rate_limit(sender, {*flow.rate_limit, flow.max_burst, flow.typical_packet});
    if (settings >= nic.rate_limit_entries) {
        reject_key(table, "rate_limit",
                   fmt::format("the flows need {} different limits on {}; nic.rate_limit_entries allows {}", settings,
                               host_name(sender), nic.rate_limit_entries - 1));
    }
}

/// Charges the flow's QPs, processes, keys and rate limits to the NICs of its hosts.
void charge_nics(TableReader& reader, const TableSettings& table, const FlowParams& flow) {
    const auto add_threads = [&](unsigned host) {
        reader.budget.spend(table, host, NicBudget::processes, {"threads", flow.threads});
        reader.budget.spend(table, host, NicBudget::keys, {"threads", flow.threads});
    };
    std::map<unsigned, std::size_t> senders_to;
    std::size_t most_receivers = 1;
    for (const auto& [sender, receivers] : flow.pattern.receivers(reader.system.seed, flow.name)) {
        charge_rate_limit(reader, table, flow, sender);
        reader.budget.spend(table, sender, NicBudget::qps, {"qps", flow.qps * receivers.size()});
        add_threads(sender);
        most_receivers = std::max(most_receivers, receivers.size());
        for (const unsigned receiver : receivers) {
            ++senders_to[receiver];
        }
    }
    // In an all-to-all, a receiving thread serves all senders.
    const bool shared = flow.pattern.kind == Pattern::Kind::all_to_all;
    std::size_t most_senders = 1;
    for (const auto& [receiver, senders] : senders_to) {
        reader.budget.spend(table, receiver, NicBudget::qps, {"qps", flow.qps * senders});
        for (std::size_t served = 0; served < (shared ? 1 : senders); ++served) {
            add_threads(receiver);
        }
        most_senders = std::max(most_senders, shared ? senders : 1);
        if (flow.device_memory) {
            reader.budget.spend(table, receiver,
                                {"bytes of nic.device_memory", to_u32(reader.system.hosts[receiver].nic.device_memory)},
                                {"device_memory", to_u32(AtomicWords::size_for(flow, flow.qps * senders))});
        }
    }
    check_regions(table, flow, most_receivers, most_senders);
}

void use_for_flow(HostUse& use, const FlowParams& flow, bool is_sender) {
    const bool posts_sends = is_sender || flow.response;
    const bool posts_receives = is_sender ? flow.response.has_value() : flow.uses_receives();
    use.has_processes = true;
    use.executes_atomics |= !is_sender && flow.is_atomic();
    use.sends_through_cable |= is_sender && !(flow.pattern.from == flow.pattern.to && flow.pattern.to.size() == 1);
    use.posts_sends |= posts_sends;
    use.posts_receives |= posts_receives;
    use.answers_reads |= !is_sender && flow.fetches();
    use.waits_for_events |= flow.completion == FlowParams::Completion::event && (posts_sends || posts_receives);
    use.has_connections |= flow.is_reliable() || flow.transport == FlowParams::Transport::uc;
    use.requests_reliably |= flow.is_reliable() && posts_sends;
    use.requests_unreliably |= !flow.is_reliable() && is_sender;
    use.speaks_roce |= !flow.is_raw();
    use.sends_raw_frames |= is_sender && flow.is_raw();
    use.paces |= is_sender && flow.rate_limit;
    use.paces_roce |= is_sender && flow.rate_limit && !flow.is_raw();
    use.asks_for_relaxed_ordering |= flow.relaxed_ordering;
}

}  // namespace

FlowKind::FlowKind()
    : KindOf{KindFacts{.table = "flow",
                       .results = "flows",
                       .title = "Flow",
                       .count = "messages",
                       .role = KindFacts::Role::main,
                       .may_use = {.has_processes = true}}} {}

void FlowKind::read(const TableSettings& given, TableReader& reader) {
    const TableSettings table = without_replaced_length(given);
    const std::size_t hosts = reader.system.hosts.size();
    FlowParams flow;
    reader.read(table, flow, {"name", "op", "size"}, [&] {
        flow.qps = is_given(table, "qps") ? flow.qps : flow.threads;
        flow.pattern.complete(hosts, is_given(table, "from"), is_given(table, "to"));
    });
    for (const unsigned sender : flow.pattern.from) {
        check_host(table, "from", sender, hosts);
        check_datagrams(reader, table, flow, sender);
    }
    for (const unsigned receiver : flow.pattern.to) {
        check_host(table, "to", receiver, hosts);
    }
    charge_nics(reader, table, flow.fitted());
    tables.push_back(flow);
}

void FlowKind::use_hosts(const SystemConfig& /*system*/, std::vector<HostUse>& hosts) const {
    for (const FlowParams& flow : tables) {
        for (const unsigned sender : flow.pattern.from) {
            use_for_flow(hosts[sender], flow, true);
        }
        for (const unsigned receiver : flow.pattern.to) {
            use_for_flow(hosts[receiver], flow, false);
        }
    }
}

UnusedRules FlowKind::unused_rules(std::size_t index, const SystemConfig& system) const {
    const FlowParams& flow = tables[index];
    std::vector<unsigned> hosts = flow.pattern.from;
    hosts.insert(hosts.end(), flow.pattern.to.begin(), flow.pattern.to.end());
    const bool has_one_qp_a_thread = flow.has_one_qp_a_thread();
    UnusedRules rules{
        {{"mtu", "traffic_class", "first_psn"}, flow.is_raw(), "raw frames have no IP or RoCE headers"},
        {{"first_psn"}, flow.transport == FlowParams::Transport::ud, "UD QPs start at PSN 0"},
        {{"timeout", "retry_count", "rnr_retry", "min_rnr_timer"}, !flow.is_reliable(), "only RC retries"},
        {{"rx_depth", "rnr_retry", "min_rnr_timer"}, !flow.uses_receives(), "the flow's op takes no receives"},
        {{"max_rd_atomic"}, !flow.fetches(), "the flow's op is no READ or atomic"},
        {{"zipf_exponent"},
         flow.qp_choice != FlowParams::QpChoice::zipf || has_one_qp_a_thread,
         "no QP is chosen by zipf"},
        {{"mtu", "buffer"}, flow.is_atomic(), "an atomic is one word"},
        {{"qp_choice"}, has_one_qp_a_thread, "each thread has only one QP"},
        {{"moderation_count"}, flow.moderation_period == Time{}, "moderation_period is 0"},
        relaxed_ordering_rule(system, hosts),
    };
    add_idle_block_rule(rules, "", "verb", flow.verb);
    return rules;
}

bool FlowKind::runs_for_a_time() const {
    return std::ranges::any_of(tables, [](const FlowParams& flow) { return !flow.count; });
}

bool FlowKind::depends_on_order() const {
    return std::ranges::any_of(tables, [](const FlowParams& flow) {
        // A thread gives the next message that it draws to whichever of its QPs has room.
        const bool deals_out = !flow.has_one_qp_a_thread() && (flow.size.is_mixed() || flow.region || !flow.count);
        const bool may_lack_receives = flow.uses_receives() && flow.rx_depth < flow.count.value_or(UINT64_MAX);
        return deals_out || (may_lack_receives && !flow.is_reliable());
    });
}

std::unique_ptr<Workload> FlowKind::create(std::size_t index, Workloads& all) const {
    return std::make_unique<Flow>(all.system(), tables[index], tables.size() > 1 ? &all.together() : nullptr);
}

std::unique_ptr<WorkloadKind> flow_kind() { return std::make_unique<FlowKind>(); }

}  // namespace rnicsim
