// A scenario with every value decided and checked. Later sources win: the defaults, the profile, the file, `--set`.
#pragma once

#include <map>

#include "frontends/exec/params.h"
#include "frontends/scenario/document.h"
#include "testbenches/system/config.h"
#include "testbenches/workloads/kind.h"
#include "testbenches/workloads/support/expectation.h"

namespace rnicsim {

struct Scenario {
    std::string profile = "cx6";
    unsigned hosts = 2;
    std::optional<Time> time_limit;
    unsigned verdict_trials = 5;
    Bytes snap_length = 64_KiB;
    Time record_start{};
    Time record_duration = 100us;
    HostConfig every_host;  ///< What `system.hosts` have unless `[host.NAME]` says otherwise.
    SystemConfig system;
    WorkloadTables workloads;
    exec::ExecParams exec;
    std::vector<exec::ProgramParams> programs;
    std::vector<Expectation> expectations;
    /// What each general key would be by the profile alone, as `Parameter::get` gives it.
    std::map<std::string, std::string> profile_values;

    /// All keys but those of arrays of tables and of single hosts.
    void describe(Schema& s);
    /// Visits each workload, then each program, then each fault. `kind` is the name in its `[[...]]`.
    void for_each_table(
        const std::function<void(const std::string& kind, const std::string& name, const Schema& values)>& visit);
    /// What the workloads and programs ask of each host. A program counts as asking for all that a program can.
    [[nodiscard]] std::vector<HostUse> host_uses() const;
};

struct NamedFiles {
    std::map<std::filesystem::path, std::pair<std::string, Settings>> profiles;  ///< With their canonical paths.
    std::map<std::filesystem::path, std::pair<std::string, std::shared_ptr<const fabric::TopologyFile>>> topologies;
};

/// Throws BadInput. `overrides` are of the form KEY=VALUE.
Scenario make_scenario(Document document, const std::vector<std::string>& overrides = {});
/// The machines for a C++ testbench, as in `configure({"profile=frozen", "pcie.lanes=8"})`.
SystemConfig configure(const std::vector<std::string>& overrides);

/// The parameters of `values` that have another value in `base`, or that `base` lacks.
std::vector<Parameter> changed_parameters(const Schema& base, const Schema& values);

/// A scenario file that states every value in force.
std::string to_toml(Scenario scenario);

}  // namespace rnicsim
