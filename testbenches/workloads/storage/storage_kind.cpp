#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include "driver/verbs/port.h"
#include "testbenches/workloads/storage/storage.h"
#include "testbenches/workloads/support/client_server.h"
#include "testbenches/workloads/support/memory_costs.h"
#include "testbenches/workloads/support/table_reader.h"
#include "testbenches/workloads/workloads.h"

namespace rnicsim {
namespace {

/// Throws BadInput about the last of the settings that gives one of these hosts its value of `key`.
[[noreturn]] void reject_host_key(const Settings& settings, const std::string& key, std::array<unsigned, 2> hosts,
                                  const std::string& problem) {
    const auto blamed = std::find_if(settings.rbegin(), settings.rend(), [&](const Setting& setting) {
        return std::ranges::any_of(
            hosts, [&](unsigned host) { return setting.key == fmt::format("host.{}.{}", host_name(host), key); });
    });
    reject(blamed != settings.rend() ? *blamed : *last_of(settings, key), problem);
}

/// Refuses a workload whose ends could never connect. The error names the one of `settings` that is to blame.
void check_reachable(const StorageParams& storage, const SystemConfig& system, const Settings& settings) {
    const driver::DriverParams& initiator = system.hosts[storage.from].driver;
    const driver::DriverParams& target = system.hosts[storage.to].driver;
    const std::string cannot = fmt::format("storage {} cannot connect from {} to {}", toml_string(storage.name),
                                           host_name(storage.from), host_name(storage.to));
    if (driver::active_mtu_of(initiator.interface_mtu) > driver::active_mtu_of(target.interface_mtu)) {
        reject_host_key(settings, "driver.interface_mtu", {storage.from, storage.to},
                        fmt::format("{}, since a target with {} refuses the path MTU of an initiator with {}", cannot,
                                    to_text(target.interface_mtu), to_text(initiator.interface_mtu)));
    }
    if (initiator.vlan != target.vlan) {
        reject_host_key(settings, "driver.vlan", {storage.from, storage.to}, cannot + ", which is on another VLAN");
    }
    constexpr Bytes request{308};  // the IP packet that carries a message of the connection manager
    const bool has_cable = storage.from != storage.to;
    if (has_cable && system.has_switches() && system.switches.mtu < request) {
        reject(*last_of(settings, "switch.mtu"),
               fmt::format("{}, since its request is dropped; allowed: {} or more", cannot, to_text(request)));
    }
    if (has_cable && system.link.loss == 1) {
        reject(*last_of(settings, "link.loss"), cannot + ", since every frame is lost");
    }
}

void add_memory_of(const StorageParams& storage, MemoryEstimate& estimate) {
    constexpr double slots_of_a_command = 220;
    constexpr double message = 64;
    const std::string name = "storage " + toml_string(storage.name);
    const std::uint32_t depth = storage.slots();
    const auto pages = static_cast<std::uint32_t>(pages_spanned(0, to_u32(storage.size.largest())));
    const double commands = static_cast<double>(storage.count) / storage.queues;
    const double at_once = std::min<double>(depth, commands);
    const double data = at_once * cost::written(cost::largest_of(storage.size, commands / at_once)) +
                        cost::registered(1.0 * depth * pages * page_size);
    const auto end = [&](std::uint32_t inline_bytes) {
        return cost::completion_queue(4.0 * depth) + cost::written(2 * message * at_once) +
               cost::queue_pair({3 * depth, depth, 1, 1, inline_bytes}, commands * (2 + inline_bytes / message), depth);
    };
    const double queue = end(0) + end(pages * 8 + abi::segment_size) + cost::managed_connection +
                         depth * (cost::memory_key + slots_of_a_command);
    estimate.parts.push_back(
        {"the data buffers of " + name, "storage.depth, storage.queues or storage.size", 2 * data * storage.queues});
    estimate.parts.push_back(
        {"the queues of " + name, "storage.queues or storage.depth", queue * storage.queues, 2.0 * storage.queues});
}

class StorageKind final : public KindOf<StorageParams> {
public:
    StorageKind()
        : KindOf{KindFacts{.table = "storage",
                           .results = "storage",
                           .title = "Storage",
                           .count = "commands",
                           .figures = {{.field = "iops", .title = "Commands", .unit = "a second"}},
                           .may_use = {.has_connection_manager = true}}} {}

    void read(const TableSettings& table, TableReader& reader) override {
        const auto storage = read_client_and_server<StorageParams>(table, reader, {"name", "size", "count"});
        reader.budget.add_connections(table, storage.from, storage.to, {"queues", storage.queues},
                                      {"queues", storage.queues});
        // Both ends register their messages. The target registers its data once, and the initiator that of each
        // command.
        reader.budget.spend(table, storage.from, NicBudget::keys,
                            {"depth", std::uint64_t{storage.queues} * (1 + storage.slots())});
        reader.budget.spend(table, storage.to, NicBudget::keys, {"queues", std::uint64_t{storage.queues} * 2});
        check_reachable(storage, reader.system, reader.general);
        tables.push_back(storage);
    }

    /// A new command takes the tag and the buffer of the last that has finished.
    [[nodiscard]] bool depends_on_order() const override {
        return std::ranges::any_of(tables, [](const StorageParams& storage) {
            return storage.slots() > 1 && (storage.size.is_mixed() || (storage.reads > 0 && storage.reads < 1));
        });
    }

    void use_hosts(const SystemConfig& /*system*/, std::vector<HostUse>& hosts) const override {
        for (const StorageParams& storage : tables) {
            for (const unsigned host : {storage.from, storage.to}) {
                hosts[host].add_managed_connection(host == storage.from);
                hosts[host].asks_for_relaxed_ordering |= storage.relaxed_ordering;
            }
        }
    }

    [[nodiscard]] UnusedRules unused_rules(std::size_t index, const SystemConfig& system) const override {
        return {relaxed_ordering_rule(system, {tables[index].from, tables[index].to})};
    }

    void estimate_memory(const SystemConfig& /*system*/, MemoryEstimate& estimate) const override {
        for (const StorageParams& storage : tables) {
            estimate.use_vectors({storage.from, storage.to}, storage.queues);
            add_memory_of(storage, estimate);
        }
    }

    [[nodiscard]] std::unique_ptr<Workload> create(std::size_t index, Workloads& all) const override {
        return std::make_unique<Storage>(all.system(), tables[index], all.take_ports(tables[index].queues));
    }

    void summarise(SummarySection& section, const std::string& name, const Json& all) const override {
        const Json& storage = all.at(name);
        add_hosts_to_title(section, storage);
        section.add("commands",
                    fmt::format("{} done, {} failed", storage.at("commands").dump(), storage.at("failed").dump()));
        if (!storage.at("errors").empty()) {
            section.add("errors", list_nonzero(storage.at("errors"), "{1:.0f} {0}", 1));
        }
        if (storage.at("commands") != 0) {
            section.add("goodput",
                        fmt::format("{:.5g} Gb/s, {:.0f} commands/s", storage.at("goodput_gbps").get<double>(),
                                    storage.at("iops").get<double>()));
            add_latency_by_stage(section, storage);
        }
    }

    [[nodiscard]] std::vector<std::string> losses(const Json& results) const override {
        std::vector<std::string> lines;
        add_loss(lines, results.at("failed"), "commands failed");
        add_loss(lines, results.at("wrong_commands"), "commands had wrong data");
        return lines;
    }
};

}  // namespace

std::unique_ptr<WorkloadKind> storage_kind() { return std::make_unique<StorageKind>(); }

}  // namespace rnicsim
