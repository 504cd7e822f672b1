#include <nlohmann/json.hpp>

#include "driver/verbs/layout.h"
#include "testbenches/workloads/support/client_server.h"
#include "testbenches/workloads/support/memory_costs.h"
#include "testbenches/workloads/traffic/traffic.h"
#include "testbenches/workloads/workloads.h"

namespace rnicsim {
namespace traffic {
namespace {

/// `--set` of one of `file` and `cdf` replaces the other, and what goes with it.
TableSettings without_replaced_source(TableSettings table) {
    const auto replace = [&](std::string_view key, const std::set<std::string>& others) {
        if (const Setting* given = last_of(table.settings, key);
            given != nullptr && given->origin == "--set" && given->value != "none") {
            std::erase_if(table.settings,
                          [&](const Setting& each) { return others.contains(each.key) && each.origin != "--set"; });
        }
    };
    replace("traffic.file", {"traffic.cdf", "traffic.load", "traffic.duration"});
    replace("traffic.cdf", {"traffic.file"});
    return table;
}

void charge_hosts(TableReader& reader, const TableSettings& table, const TrafficParams& params) {
    for (const auto& [host, needs] : params.reading->provision.hosts) {
        reader.budget.spend(table, host, NicBudget::processes, {"hosts", 1});
        reader.budget.spend(table, host, NicBudget::keys, {"hosts", 1});
        reader.budget.spend(table, host, NicBudget::qps, {"qps", needs.qps});
        if (needs.completions() > driver::max_cq_entries) {
            reject_key(table, "qps",
                       fmt::format("{} would need a CQ of {} entries; the limit is {}", host_name(host),
                                   needs.completions(), driver::max_cq_entries));
        }
    }
}

void add_memory_of(const TrafficParams& params, MemoryEstimate& estimate) {
    constexpr double lane = 200;
    const Provision& provision = params.reading->provision;
    const std::string name = "traffic " + toml_string(params.name);
    MemoryEstimate::Part queues{"the QPs of " + name, "traffic.qps or traffic.hosts"};
    MemoryEstimate::Part buffers{"the buffers of " + name, "traffic.window"};

    for (const auto& [host, needs] : provision.hosts) {
        queues.bytes += cost::process + cost::completion_queue(static_cast<double>(needs.completions()));
        queues.threads += 1;
        buffers.bytes += cost::registered(static_cast<double>(provision.offset_of_slot(needs.receiving.chunks())));
    }

    for (const Provision::Bundle& bundle : provision.bundles) {
        for (const std::size_t end : {0U, 1U}) {
            const std::uint32_t sends = bundle.sends.at(end);
            const std::uint32_t receives = bundle.receives.at(end);
            queues.bytes +=
                bundle.connections * (cost::queue_pair({std::max(1U, sends), receives, 1, 1, 0}, sends, receives) +
                                      lane + cost::busy_connection / 2);
        }
    }
    estimate.parts.insert(estimate.parts.end(), {queues, buffers});
}

void add_sizes(SummarySection& section, const Json& groups) {
    section.columns = {{"up to", 10},         {"flows", 10}, {"p50 us", 12}, {"p99 us", 12},
                       {"slowdown mean", 16}, {"p50", 9},    {"p99", 9}};
    for (const Json& group : groups) {
        const auto time = [&](const char* field) {
            return fmt::format("{:.3f}", number_at(group.at("completion_ns"), field) / 1e3);
        };
        const auto ratio = [&](const char* field) {
            return fmt::format("{:.2f}", number_at(group.at("slowdown"), field));
        };
        if (group.at("flows") != 0) {
            section.table.push_back({group.at("name").get<std::string>(), group.at("flows").dump(), time("p50"),
                                     time("p99"), ratio("mean"), ratio("p50"), ratio("p99")});
        }
    }
}

class TrafficKind final : public KindOf<TrafficParams> {
public:
    TrafficKind()
        : KindOf{KindFacts{.table = "traffic",
                           .results = "traffic",
                           .title = "Traffic",
                           .count = "flows",
                           .figures = {{"slowdown.p50", "Median slowdown", "", true},
                                       {"slowdown.p99", "P99 slowdown", "", true},
                                       {"completion_ns.max", "Longest flow", "in ns", true}},
                           .may_use = {.has_processes = true}}} {}

    void read(const TableSettings& given, TableReader& reader) override {
        const TableSettings table = without_replaced_source(given);
        TrafficParams params;
        reader.read(table, params, {"name"}, [&] { complete_group(table, params.hosts, reader.system.hosts.size()); });
        read_files(params, table, reader.system);
        charge_hosts(reader, table, params);
        tables.push_back(params);
    }

    void use_hosts(const SystemConfig& /*system*/, std::vector<HostUse>& hosts) const override {
        for (const TrafficParams& params : tables) {
            for (const auto& [host, needs] : params.reading->provision.hosts) {
                params.connections.use(hosts[host], needs.sending.lanes > 0, needs.receives > 0);
            }
        }
    }

    [[nodiscard]] UnusedRules unused_rules(std::size_t index, const SystemConfig& system) const override {
        const TrafficParams& params = tables[index];
        const Format format = params.reading->source.format;
        const bool is_list = format == Format::hpcc || format == Format::conweave;
        const bool is_all = params.hosts.size() == system.hosts.size() && std::ranges::is_sorted(params.hosts);
        const auto& routes = params.reading->forecast.routes;
        std::vector<unsigned> hosts;
        for (const auto& [host, needs] : params.reading->provision.hosts) {
            hosts.push_back(host);
        }
        return {{{"start_unit"}, format != Format::htsim, "the traffic is not from an htsim matrix"},
                {{"origin"}, !is_list && format != Format::htsim, "the traffic has no file with start times"},
                {{"hosts"}, is_list && !is_all, "a flow list names the nodes of the topology"},
                {{"qps"}, routes.size() == params.reading->forecast.flows, "no host has two flows to another"},
                relaxed_ordering_rule(system, hosts)};
    }

    void estimate_memory(const SystemConfig& /*system*/, MemoryEstimate& estimate) const override {
        for (const TrafficParams& params : tables) {
            add_memory_of(params, estimate);
        }
    }

    [[nodiscard]] std::vector<std::string> input_files() const override {
        std::vector<std::string> files(tables.size());
        std::ranges::transform(tables, files.begin(), [](const TrafficParams& each) { return each.file + each.cdf; });
        return files;
    }

    void rehearse(const SystemConfig& system) override {
        for (TrafficParams& params : tables) {
            params.yardstick = std::make_shared<Yardstick>(system, params.reading->forecast, params.connections,
                                                           params.reading->window);
        }
    }

    [[nodiscard]] std::unique_ptr<Workload> create(std::size_t index, Workloads& all) const override {
        return std::make_unique<Traffic>(all.system(), tables[index]);
    }

    void summarise(SummarySection& section, const std::string& name, const Json& all) const override {
        const Json& own = all.at(name);
        section.title += ": " + own.at("format").get<std::string>();
        section.add("flows", fmt::format("{} done, {} failed, up to {} at once", own.at("flows").dump(),
                                         own.at("failed").dump(), own.at("most_at_once").dump()));
        if (!own.at("errors").empty()) {
            section.add("errors", list_nonzero(own.at("errors"), "{1:.0f} {0}", 1));
        }
        if (own.at("flows") == 0) {
            return;
        }
        section.add("goodput", fmt::format("{:.5g} Gb/s over all hosts; all has ended after {:.3f} us",
                                           number_at(own, "goodput_gbps"), number_at(own, "duration_ns") / 1e3));
        section.add_times("completion", own, "completion_ns");
        std::vector<std::string> slowdowns;
        for (const auto& item : own.at("slowdown").items()) {
            slowdowns.push_back(fmt::format("{} {:.2f}", item.key(), item.value().get<double>()));
        }
        section.add("slowdown", joined(slowdowns, "  "));
        add_sizes(section, own.at("by_size"));
        if (own.at("shared_qp_flows") != 0) {
            section.note =
                fmt::format("{} flows found no QP free, and took turns with another flow; traffic.qps gives more",
                            own.at("shared_qp_flows").dump());
        }
    }

    [[nodiscard]] std::vector<std::string> losses(const Json& results) const override {
        std::vector<std::string> lines;
        add_loss(lines, results.at("failed"), "flows failed");
        add_loss(lines, results.at("wrong_flows"), "flows had wrong bytes");
        return lines;
    }
};

}  // namespace
}  // namespace traffic

std::unique_ptr<WorkloadKind> traffic_kind() { return std::make_unique<traffic::TrafficKind>(); }

}  // namespace rnicsim
