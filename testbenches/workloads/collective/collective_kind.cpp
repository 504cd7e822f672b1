#include <nlohmann/json.hpp>

#include "testbenches/workloads/collective/collective.h"
#include "testbenches/workloads/support/client_server.h"
#include "testbenches/workloads/support/memory_costs.h"
#include "testbenches/workloads/workloads.h"

namespace rnicsim {
namespace collective {
namespace {

void add_memory_of(const CollectiveParams& params, MemoryEstimate& estimate) {
    const Plan plan = params.plan();
    const Staging staging{params, plan};
    const double ranks = plan.shape.ranks;
    const double strands = plan.strands();
    // Half the steps, or more, send a chunk. A slot takes memory only once it is used.
    const double chunks = std::max(1.0, static_cast<double>(plan.slices() * params.count) * plan.steps() / 2);
    const double slots = std::min<double>(chunks, staging.slots) + strands;
    const double buffers = slots * cost::written(static_cast<double>(plan.largest_message().count())) +
                           cost::registered(static_cast<double>(staging.size().count())) +
                           strands * static_cast<double>(plan.work_elements() * sizeof(Element) + 8 * sizeof(Trail));
    const std::uint32_t depth = staging.queue_depth;
    double queues = 0;
    for (unsigned rank = 0; rank < plan.shape.ranks; ++rank) {
        const auto qps = static_cast<double>(plan.peers(rank).size() * params.qps_for(plan));
        queues +=
            cost::process + cost::completion_queue(2 * qps * depth) +
            qps * (cost::queue_pair({depth, depth, 1, 1, 0}, 2 * chunks / qps, depth) + cost::busy_connection / 2);
    }
    const std::string name = "collective " + toml_string(params.name);
    estimate.parts.push_back({"the buffers of " + name, "collective.chunk or collective.depth", ranks * buffers});
    estimate.parts.push_back({"the queues of " + name, "collective.qps or collective.hosts", queues, ranks});
}

class CollectiveKind final : public KindOf<CollectiveParams> {
public:
    CollectiveKind()
        : KindOf{KindFacts{
              .table = "collective",
              .results = "collectives",
              .title = "Collective",
              .count = "operations",
              .figures = {{"bus_gbps", "Bus bandwidth", "in Gb/s", true}, {"time_ns", "Time of an operation", "in ns"}},
              .may_use = {.has_processes = true}}} {}

    void read(const TableSettings& table, TableReader& reader) override {
        CollectiveParams params;
        reader.read(table, params, {"name", "op", "size"},
                    [&] { complete_group(table, params.hosts, reader.system.hosts.size()); });
        const Plan plan = params.plan();
        for (unsigned rank = 0; rank < plan.shape.ranks; ++rank) {
            const unsigned host = params.hosts[rank];
            reader.budget.spend(table, host, NicBudget::processes, {"hosts", 1});
            reader.budget.spend(table, host, NicBudget::keys, {"hosts", 1});
            reader.budget.spend(table, host, NicBudget::qps, {"qps", plan.peers(rank).size() * params.qps_for(plan)});
        }
        tables.push_back(params);
    }

    void use_hosts(const SystemConfig& /*system*/, std::vector<HostUse>& hosts) const override {
        for (const CollectiveParams& params : tables) {
            for (const unsigned host : params.hosts) {
                params.connections.use(hosts[host], true, true);
            }
        }
    }

    [[nodiscard]] UnusedRules unused_rules(std::size_t index, const SystemConfig& system) const override {
        const CollectiveParams& params = tables[index];
        const bool adds = params.op == Op::all_reduce || params.op == Op::reduce_scatter;
        return {{{"root"}, params.op != Op::broadcast, "only a broadcast has a root"},
                {{"reduce_rate"}, !adds, "the collective's op adds nothing"},
                {{"straggler"}, params.straggler_delay == Time{}, "straggler_delay is 0"},
                {{"qps"}, params.plan().slices() == 1, "the array is only one slice"},
                relaxed_ordering_rule(system, params.hosts)};
    }

    void estimate_memory(const SystemConfig& /*system*/, MemoryEstimate& estimate) const override {
        for (const CollectiveParams& params : tables) {
            add_memory_of(params, estimate);
        }
    }

    [[nodiscard]] std::unique_ptr<Workload> create(std::size_t index, Workloads& all) const override {
        return std::make_unique<Collective>(all.system(), tables[index]);
    }

    void summarise(SummarySection& section, const std::string& name, const Json& all) const override {
        const Json& own = all.at(name);
        section.title += fmt::format(": {} of {} on {} hosts, by {}", own.at("op").get<std::string>(),
                                     to_text(Bytes{own.at("size_bytes").get<std::int64_t>()}), own.at("ranks").dump(),
                                     own.at("algorithm").get<std::string>());
        section.add("operations",
                    fmt::format("{} done, {} failed", own.at("operations").dump(), own.at("failed").dump()));
        for (const auto& error : own.at("errors").items()) {
            section.add("error", error.key());
        }
        if (own.at("operations") == 0) {
            return;
        }
        section.add("bandwidth", fmt::format("bus {:.5g} Gb/s, algorithm {:.5g} Gb/s", number_at(own, "bus_gbps"),
                                             number_at(own, "algorithm_gbps")));
        if (const std::string resource = own.at("bottleneck"); !resource.empty()) {
            const double share = number_at(own, "bottleneck_utilisation");
            section.add("critical path",
                        fmt::format("{}: {}{}", own.at("critical_path").at("host").get<std::string>(), resource,
                                    share > 0 ? fmt::format(", at {:.1f}%", 100 * share) : ""));
        }
        add_latency_by_stage(section, own);
    }

    [[nodiscard]] std::vector<std::string> losses(const Json& results) const override {
        std::vector<std::string> lines;
        add_loss(lines, results.at("failed"), "operations failed");
        add_loss(lines, results.at("wrong_chunks"), "chunks had wrong bytes");
        return lines;
    }
};

}  // namespace
}  // namespace collective

std::unique_ptr<WorkloadKind> collective_kind() { return std::make_unique<collective::CollectiveKind>(); }

}  // namespace rnicsim
