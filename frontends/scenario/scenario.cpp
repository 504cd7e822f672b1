#include "frontends/scenario/scenario.h"

#include <fmt/core.h>

#include <algorithm>

#include "frontends/scenario/fabric_tables.h"
#include "frontends/scenario/profiles.h"
#include "frontends/scenario/program_tables.h"
#include "frontends/scenario/topology_reader.h"
#include "sim/base/printable.h"
#include "testbenches/workloads/common_params.h"
#include "testbenches/workloads/support/table_reader.h"

namespace rnicsim {
namespace {

std::string profile_names() {
    std::vector<std::string> names;
    for (const Profile& profile : built_in_profiles()) {
        names.emplace_back(profile.name);
    }
    return joined(names) + ", or the path of a TOML file";
}

/// The settings of the profile that `choice` names, after those of any that it builds on. Resolves `choice`.
Settings profile_settings(Setting& choice, unsigned depth = 0) {
    for (const Profile& profile : built_in_profiles()) {
        if (profile.name == canonical_name(choice.value)) {
            choice.value = profile.name;
            return parse_document(profile.toml, "profile " + choice.value).general;
        }
    }
    const std::filesystem::path file = choice.folder / choice.value;
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) {
        reject(choice, fmt::format("{} is neither a profile nor a file; allowed: {}", toml_string(choice.value),
                                   profile_names()));
    }
    Document document = read_document(file);
    if (!document.tables.empty() || !document.expectations.empty() || depth > 8) {
        reject(choice, file.string() + " is no profile: that holds only defaults, and does not build on itself");
    }
    choice.value = std::filesystem::weakly_canonical(std::filesystem::absolute(file)).string();
    Settings settings;
    if (const Setting* base = last_of(document.general, "profile")) {
        Setting copy = *base;
        settings = profile_settings(copy, depth + 1);
    }
    settings.insert(settings.end(), document.general.begin(), document.general.end());
    return settings;
}

Settings profile_settings(Setting& choice, NamedFiles& files) {
    const std::filesystem::path name = choice.folder / choice.value;
    if (!files.profiles.contains(name)) {
        Settings settings = profile_settings(choice);
        files.profiles[name] = {choice.value, std::move(settings)};
    }
    choice.value = files.profiles.at(name).first;
    return files.profiles.at(name).second;
}

void configure_hosts(Scenario& scenario, const Settings& shared, Settings per_host) {
    scenario.system.hosts.assign(scenario.hosts, scenario.every_host);
    for (unsigned index = 0; index < scenario.hosts; ++index) {
        const std::string prefix = fmt::format("{}{}.", host_prefix, host_name(index));
        const auto others = std::stable_partition(
            per_host.begin(), per_host.end(), [&](const Setting& setting) { return setting.key.starts_with(prefix); });
        Settings own{per_host.begin(), others};
        per_host.erase(per_host.begin(), others);
        for (const Setting& setting : own) {
            for (const char* section : {"link.", "fabric.", "switch.", "exec.", "record.", "verdict."}) {
                if (setting.key.starts_with(prefix + section)) {
                    reject(setting, "is the same for all hosts; set " + setting.key.substr(prefix.size()));
                }
            }
        }
        Schema schema;
        scenario.system.hosts[index].describe(schema);
        assign(own, schema, prefix);
        own.insert(own.begin(), shared.begin(), shared.end());
        check_rules(own, schema, host_name(index));
    }
    if (!per_host.empty()) {
        reject(per_host.front(),
               fmt::format("names no host; allowed: host.NAME.KEY, for host0 to {}", host_name(scenario.hosts - 1)));
    }
}

/// The file decides how many hosts there are. A `hosts` beside it is only checked.
void read_topology_file(Scenario& scenario, const Settings& settings, NamedFiles& files) {
    fabric::TopologyParams& topology = scenario.system.topology;
    const Setting& file = *last_of(settings, "fabric.file");
    const std::filesystem::path path = std::filesystem::absolute(file.folder / topology.file);
    if (!files.topologies.contains(path)) {
        try {
            topology.graph = std::make_shared<fabric::TopologyFile>(read_topology(Lines::of_file(path.string())));
        } catch (const BadInput& error) {
            reject(file, error.what());
        }
        files.topologies[path] = {std::filesystem::canonical(path).string(), topology.graph};
    }
    std::tie(topology.file, topology.graph) = files.topologies.at(path);
    if (const Setting* hosts = last_of(settings, "hosts"); hosts == nullptr || hosts->origin == from_commands) {
        scenario.hosts = static_cast<unsigned>(topology.graph->hosts.size());
    }
}

/// The settings must have been checked.
std::map<std::string, std::string> values_of(const Settings& profile) {
    Scenario scenario;
    const Schema schema = schema_of(scenario);
    std::map<std::string, std::string> values;
    for (const Parameter& parameter : schema.parameters()) {
        values[parameter.key] = parameter.get();
    }
    for (const Setting& setting : profile) {
        const Parameter& parameter = *schema.find(shared_key_of(setting.key));
        parameter.set(setting.value);
        values[setting.key] = parameter.get();
    }
    return values;
}

/// `general` are the settings that the scenario's system has come from.
void read_workloads(Scenario& scenario, const std::vector<TableSettings>& tables, const Settings& general) {
    TableReader reader{scenario.system, general};
    for (const TableSettings& table : tables) {
        if (!is_table_kind(table.kind)) {
            throw BadInput{fmt::format("{}: [[{}]] is not modelled; allowed: {}", table.origin, table.kind,
                                       in_brackets(table_kinds()))};
        }
        for (const auto& kind : scenario.workloads) {
            if (kind->facts.table == table.kind) {
                kind->read(table, reader);
            }
        }
    }
}

}  // namespace

void Scenario::describe(Schema& s) {
    s.add(
        "profile", "The profile of a card and its host that supplies every default", profile_names(), true,
        [this](std::string_view text) { profile = text; }, [this] { return profile; });
    s.field("seed", system.seed, {0, INT64_MAX},
            "Seed of every random stream. The same scenario and seed give the same results");
    s.field(
        "hosts", hosts, {1, max_hosts},
        "Number of hosts, each with one NIC. They are named host0, host1 and so on. With fabric.file, that sets it");
    s.field("time_limit", time_limit, any_duration,
            "Simulated time, counted from the start of traffic, after which the run is stopped with exit status 3");

    s.flag("lockstep", system.lockstep,
           "Whether SystemC's clock follows every event, as it does anyway with a clocked block. It is slower, and "
           "changes no result");
    s.field("verdict.trials", verdict_trials, {0, 32},
            "Number of limits whose relief is tried in further runs, for a flow whose bottleneck is a close call. With "
            "0 the estimate stands");
    s.field("record.snap_length", snap_length, {14_B, 64_KiB}, "Bytes of each frame that --record pcap keeps");
    s.field("record.start", record_start, {0_ps, any_duration.max},
            "Time from the start of traffic until --record timeline and --record vcd begin recording");
    s.field("record.duration", record_duration, any_duration,
            "Length of simulated time that --record timeline and --record vcd cover");
    s.section("link", system.link);
    s.section("fabric", system.topology);
    s.section("switch", system.switches);
    every_host.describe(s);
    s.section("exec", exec);
}

void Scenario::for_each_table(
    const std::function<void(const std::string& kind, const std::string& name, const Schema& values)>& visit) {
    for (const auto& kind : workloads) {
        kind->for_each_table([&](std::size_t /*index*/, const std::string& name, const Schema& values) {
            visit(kind->facts.table, name, values);
        });
    }
    for (exec::ProgramParams& program : programs) {
        visit("program", program.name, schema_of(program));
    }
    for (fabric::FaultParams& fault : system.faults) {
        visit("fault", fault.name, schema_of(fault));
    }
}

std::vector<HostUse> Scenario::host_uses() const {
    std::vector<HostUse> uses(system.hosts.size());
    for (const auto& kind : workloads) {
        kind->use_hosts(system, uses);
    }
    // By ssh, a program can run on any host.
    for (HostUse& use : programs.empty() ? std::span<HostUse>{} : uses) {
        use.add_managed_connection(true);
        use.runs_programs = use.has_processes = use.sends_raw_frames = use.paces = use.paces_roce = true;
        use.asks_for_relaxed_ordering = use.calls_rdma_cm = use.listens_in_a_process = true;
    }
    return uses;
}

std::vector<Parameter> changed_parameters(const Schema& base, const Schema& values) {
    std::vector<Parameter> changed;
    std::ranges::copy_if(values.parameters(), std::back_inserter(changed), [&](const Parameter& parameter) {
        const Parameter* before = base.find(parameter.key);
        return before == nullptr || before->get() != parameter.get();
    });
    return changed;
}

Scenario make_scenario(Document document, const std::vector<std::string>& overrides) {
    for (const std::string& assignment : overrides) {
        add_override(document, assignment);
    }
    Scenario scenario;
    const Setting* chosen = last_of(document.general, "profile");
    Setting profile = chosen != nullptr ? *chosen : Setting{"profile", scenario.profile, "the default"};
    const std::shared_ptr<NamedFiles> files = document.files ? document.files : std::make_shared<NamedFiles>();
    const Settings defaults = profile_settings(profile, *files);
    Settings settings = defaults;
    settings.insert(settings.end(), document.general.begin(), document.general.end());
    settings.push_back(profile);

    const auto per_host = std::stable_partition(
        settings.begin(), settings.end(), [](const Setting& setting) { return !setting.key.starts_with(host_prefix); });
    const Settings shared{settings.begin(), per_host};
    Schema schema;
    scenario.describe(schema);
    schema.check_keys_differ();
    assign(shared, schema);
    check_rules(shared, schema, "the scenario");
    if (!scenario.system.topology.file.empty()) {
        read_topology_file(scenario, shared, *files);
    }
    configure_hosts(scenario, shared, {per_host, settings.end()});
    if (const std::optional<SystemConfig::Problem> problem = scenario.system.problem()) {
        const auto is_blamed = [&](const Setting& setting) { return setting.key.ends_with(problem->key); };
        reject(*std::find_if(settings.rbegin(), settings.rend(), is_blamed), problem->text);
    }
    scenario.profile_values = values_of(defaults);
    scenario.system.faults = make_faults(document.tables, scenario.system);
    read_workloads(scenario, document.tables, settings);
    scenario.programs = make_programs(document.tables, scenario.hosts);
    for (const Setting& setting : document.expectations) {
        scenario.expectations.emplace_back(setting);
    }
    return scenario;
}

SystemConfig configure(const std::vector<std::string>& overrides) { return make_scenario({}, overrides).system; }

}  // namespace rnicsim
