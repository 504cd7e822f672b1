#include <nlohmann/json.hpp>

#include "testbenches/cli/commands.h"
#include "testbenches/cli/outputs.h"
#include "testbenches/cli/report/report.h"
#include "testbenches/cli/scenario_run.h"
#include "testbenches/cli/summary.h"
#include "testbenches/cli/terminal.h"

namespace rnicsim::cli {

ExitStatus conclude(const std::vector<std::string>& failures) {
    if (std::fflush(stdout) != 0) {
        throw BadInput{"standard output cannot be written: " + std::generic_category().message(errno)};
    }
    for (const std::string& failure : failures) {
        fmt::print(stderr, "FAILED {}\n", failure);
    }
    return failures.empty() ? ExitStatus::held : ExitStatus::failed;
}

ExitStatus run(const RunOptions& options) {
    const Scenario scenario = options.commands.empty()
                                  ? load_scenario(options.file, options.overrides)
                                  : load_commands(options.file, options.commands, options.overrides);
    ScenarioRun simulation{scenario};
    const std::filesystem::path folder =
        options.out.empty() && !options.recordings.empty() ? "rnicsim-out" : options.out;
    const auto outputs = folder.empty() ? nullptr
                                        : std::make_unique<Outputs>(folder, options, scenario, simulation.system(),
                                                                    simulation.programs());
    Terminal terminal{simulation.programs()};
    try {
        simulation.simulate();
    } catch (const Stuck&) {
        if (outputs) {
            outputs->publish(nullptr);
        }
        throw;
    }
    terminal.finish();
    const Json results = simulation.results();
    if (outputs) {
        outputs->publish(&results,
                         options.report ? report_of_run(results, simulation.workloads(), to_toml(scenario)) : "");
    }
    fmt::print("{}", summary_of(results, scenario.workloads.flows));
    const std::vector<std::string> failures = simulation.failures(results);
    if (failures.empty() && !scenario.expectations.empty()) {
        fmt::print("\nexpectations held: {}\n", scenario.expectations.size());
    }
    if (outputs) {
        const std::string old = joined(outputs->leftovers());
        fmt::print("\nfiles written to {}{}\n", folder.string(), old.empty() ? "" : "; not from this run: " + old);
    }
    return conclude(failures);
}

}  // namespace rnicsim::cli
