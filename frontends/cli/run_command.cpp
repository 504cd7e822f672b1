#include <nlohmann/json.hpp>
#include <sstream>

#include "frontends/cli/commands.h"
#include "frontends/cli/explain/verdict_check.h"
#include "frontends/cli/outputs.h"
#include "frontends/cli/scenario_run.h"
#include "frontends/cli/terminal.h"
#include "frontends/report/report.h"
#include "frontends/report/summary.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {

ExitStatus conclude(const std::vector<std::string>& failures) {
    if (std::fflush(stdout) != 0) {
        throw BadInput{"standard output cannot be written: " + std::generic_category().message(errno)};
    }
    for (const std::string& failure : failures) {
        std::istringstream lines{"FAILED " + failure};
        for (std::string line; std::getline(lines, line);) {
            fmt::print(stderr, "{}\n", printable(line));
        }
    }
    return failures.empty() ? ExitStatus::held : ExitStatus::failed;
}

ExitStatus run(const RunOptions& options) {
    const ScenarioSource source{options.file, options.commands, options.overrides};
    const Scenario scenario = source.scenario();
    const VerdictCheck verdicts{source, scenario};
    ScenarioRun simulation{scenario, options.recordings};
    const std::filesystem::path folder =
        options.out.empty() && !options.recordings.empty() ? "rnicsim-out" : options.out;
    const auto outputs = folder.empty() ? nullptr
                                        : std::make_unique<Outputs>(folder, options, scenario, simulation.system(),
                                                                    simulation.workloads(), simulation.programs());
    Terminal terminal{simulation.programs()};
    try {
        simulation.simulate();
    } catch (const Stuck& stuck) {
        if (outputs) {
            outputs->publish(
                nullptr,
                options.report ? report_of_stuck_run(options, to_toml(scenario), stuck.what(), terminal.ends()) : "");
        }
        throw;
    }
    terminal.finish();
    Json results = simulation.results();
    verdicts.amend(simulation, results);
    Summary summary = summary_of(results, scenario.workloads);
    summary.judge(simulation.failures(results), scenario.expectations.size());
    summary.programs = terminal.ends();
    if (outputs) {
        outputs->publish(
            &results,
            options.report ? report_of_run(options, to_toml(scenario), summary, results, simulation.workloads()) : "");
    }
    fmt::print("{}", summary.text());
    if (outputs) {
        const std::string old = joined(outputs->leftovers());
        fmt::print("\nfiles written to {}{}\n", printable(folder.string()),
                   old.empty() ? "" : "; not from this run: " + old);
    }
    const ExitStatus status = conclude(summary.failures);
    // An interrupt during the trials ends only those, so that the run's results are kept.
    if (interrupted()) {
        throw Interrupted{};
    }
    return status;
}

}  // namespace rnicsim::cli
