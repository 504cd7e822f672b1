#include "testbenches/input/workload_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "driver/cm/params.h"
#include "models/abi/registers.h"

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

class TableReader {
public:
    explicit TableReader(const SystemConfig& system) : system_{system} {}

    void add(const TableSettings& table) {
        if (table.kind == "flow") {
            add_flow(without_replaced_length(table));
        } else if (table.kind == "replay") {
            add_replay(table);
        } else if (table.kind == "generator") {
            GeneratorParams generator;
            generator.name = std::to_string(workloads.generators.size());
            read(table, generator, {}, [] {});
            workloads.generators.push_back(generator);
        } else if (table.kind == "storm") {
            add_storm(table);
        } else if (table.kind == "storage") {
            add_storage(table);
        } else if (!is_table_kind(table.kind)) {
            throw BadInput{
                fmt::format("{}: [[{}]] is not modelled; allowed: [[flow]], [[replay]], [[generator]], [[storm]], "
                            "[[storage]], [[program]], [[fault]]",
                            table.origin, table.kind)};
        }
    }

    WorkloadParams workloads;

private:
    /// `complete` fills in the defaults that depend on other keys.
    template <class Params>
    void read(const TableSettings& table, Params& params, const std::vector<std::string>& required,
              const std::function<void()>& complete) {
        Schema schema;
        schema.section(table.kind, params);
        read_table(table, schema, required, complete);
        if constexpr (std::is_base_of_v<FeedParams, Params>) {
            check_host(table, "to", params.to);
        }
        if (!names_.emplace(table.kind, params.name).second) {
            reject_key(table, "name", fmt::format("another {} is called {}", table.kind, toml_string(params.name)));
        }
    }

    void check_host(const TableSettings& table, const std::string& key, unsigned host) const {
        if (const std::size_t hosts = system_.hosts.size(); host >= hosts) {
            reject_key(table, key,
                       fmt::format("there is no {} with hosts = {}; allowed: host0 to {}", host_name(host), hosts,
                                   host_name(hosts - 1)));
        }
    }

    void add_flow(const TableSettings& table) {
        FlowParams flow;
        read(table, flow, {"name", "op", "size"}, [&] {
            flow.qps = is_given(table, "qps") ? flow.qps : flow.threads;
            flow.pattern.complete(system_.hosts.size(), is_given(table, "from"), is_given(table, "to"));
        });
        for (const unsigned sender : flow.pattern.from) {
            check_host(table, "from", sender);
            check_rate_limit(table, flow, sender);
        }
        for (const unsigned receiver : flow.pattern.to) {
            check_host(table, "to", receiver);
            if (flow.pattern.kind == Pattern::Kind::all_to_all) {
                spend(table, "threads", receiver, flow.threads, abi::uar::count - 1);
            }
        }
        for (const auto& [sender, receivers] : flow.pattern.receivers(system_.seed, flow.name)) {
            spend(table, "qps", sender, flow.qps * receivers.size(), abi::max_qps);
            spend(table, "threads", sender, flow.threads, abi::uar::count - 1);
            for (const unsigned receiver : receivers) {
                spend(table, "qps", receiver, flow.qps, abi::max_qps);
                if (flow.pattern.kind != Pattern::Kind::all_to_all) {
                    spend(table, "threads", receiver, flow.threads, abi::uar::count - 1);
                }
            }
        }
        workloads.flows.push_back(flow);
    }

    void add_storm(const TableSettings& table) {
        StormParams storm;
        read(table, storm, {"name", "connections"}, [] {});
        check_connections(table, storm, {"processes", storm.processes},
                          {"connections", std::uint64_t{storm.connections} * storm.processes});
        for (const unsigned host : {storm.from, storm.to}) {
            spend(table, "processes", host, storm.processes, abi::uar::count - 1);
        }
        workloads.storms.push_back(storm);
    }

    void add_storage(const TableSettings& table) {
        StorageParams storage;
        read(table, storage, {"name", "size", "count"}, [] {});
        check_connections(table, storage, {"queues", storage.queues}, {"queues", storage.queues});
        workloads.storage.push_back(storage);
    }

    /// A number, with the key that is to blame for it.
    using Need = std::pair<std::string, std::uint64_t>;

    /// Each listener and each connection's active end takes a port.
    template <class Params>
    void check_connections(const TableSettings& table, const Params& params, const Need& listeners,
                           const Need& connections) {
        check_host(table, "from", params.from);
        check_host(table, "to", params.to);
        constexpr std::uint64_t most_listeners = driver::cm::first_free_port - WorkloadParams::first_port;
        if (const std::uint64_t used = used_[{"listeners", 0}] += listeners.second; used > most_listeners) {
            reject_key(table, listeners.first,
                       fmt::format("the scenario needs {} ports to listen on; the limit is {}", used, most_listeners));
        }
        if (const std::uint64_t used = used_[{"ports", params.from}] += connections.second;
            used > driver::cm::free_ports) {
            reject_key(table, connections.first,
                       fmt::format("{} would open {} connections; a host has ports for {}", host_name(params.from),
                                   used, driver::cm::free_ports));
        }
    }

    /// Refuses workloads that need more of a NIC than it has.
    void spend(const TableSettings& table, const std::string& what, unsigned host, std::uint64_t amount,
               std::uint64_t limit) {
        if (const std::uint64_t used = used_[{what, host}] += amount; used > limit) {
            reject_key(table, what,
                       fmt::format("the {}s need {} {} on {}; the limit is {} for each NIC", table.kind, used, what,
                                   host_name(host), limit));
        }
    }

    void check_rate_limit(const TableSettings& table, const FlowParams& flow, unsigned sender) {
        if (!flow.rate_limit) {
            return;
        }
        const nic::NicParams& nic = system_.hosts[sender].nic;
        if (flow.transport != FlowParams::Transport::raw && !nic.pace_all_transports) {
            reject_key(table, "rate_limit",
                       R"(this NIC paces only transport = "raw", unless nic.pace_all_transports = true)");
        }
        if (*flow.rate_limit > system_.link.rate) {
            reject_key(table, "rate_limit",
                       "is above the port's rate; allowed: 1kbps to " + to_text(system_.link.rate));
        }
        auto& settings = rate_settings_[sender];
        settings.emplace(*flow.rate_limit, flow.max_burst, flow.typical_packet);
        if (settings.size() >= nic.rate_limit_entries) {
            reject_key(table, "rate_limit",
                       fmt::format("the flows need {} different limits on {}; nic.rate_limit_entries allows {}",
                                   settings.size(), host_name(sender), nic.rate_limit_entries - 1));
        }
    }

    void add_replay(const TableSettings& table) {
        ReplayParams replay;
        replay.name = std::to_string(workloads.replays.size());
        read(table, replay, {"file"}, [] {});
        replay.file = std::filesystem::absolute(last_of(table.settings, "replay.file")->folder / replay.file).string();
        try {
            ReplayParams once = replay;
            once.repeat = 1;
            for (const auto source = once.open(system_.hosts[replay.to].driver.interface_mtu);
                 source->next();) {  // so that a fault in it stops the run before time zero
            }
        } catch (const BadInput& error) {
            reject_key(table, "file", error.what());
        }
        replay.file = std::filesystem::canonical(replay.file).string();
        workloads.replays.push_back(replay);
    }

    const SystemConfig& system_;
    std::set<std::pair<std::string, std::string>> names_;
    std::map<std::pair<std::string, unsigned>, std::uint64_t> used_;
    std::map<unsigned, std::set<std::tuple<BitRate, Bytes, Bytes>>> rate_settings_;
};

}  // namespace

WorkloadParams make_workloads(const std::vector<TableSettings>& tables, const SystemConfig& system) {
    TableReader reader{system};
    for (const TableSettings& table : tables) {
        reader.add(table);
    }
    return std::move(reader.workloads);
}

}  // namespace rnicsim
