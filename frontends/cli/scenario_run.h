#pragma once

#include "frontends/cli/memory_limits.h"
#include "frontends/cli/progress.h"
#include "frontends/exec/programs.h"
#include "frontends/report/results.h"
#include "frontends/scenario/scenario.h"
#include "testbenches/workloads/survey.h"

namespace rnicsim::cli {

/// One simulation of a scenario.
class ScenarioRun : NonMovable {
public:
    /// Builds the machines. Throws BadInput if they cannot fit in memory, or if an expectation names no result.
    /// `recordings` are those of `--record`, by which the settings that concern only recordings are judged.
    explicit ScenarioRun(const Scenario& scenario, const std::optional<std::vector<std::string>>& recordings = {});

    /// Throws Stuck, as it does soon after `most_packets`, or Interrupted.
    void simulate(std::optional<std::uint64_t> most_packets = {});
    /// Those that all NICs have sent so far. The time that a run takes goes with this.
    [[nodiscard]] std::uint64_t packets();

    System& system() { return system_; }
    exec::Programs& programs() { return programs_; }
    Json results();
    [[nodiscard]] const Workloads& workloads() const { return workloads_; }
    /// A line for each expectation that does not hold, and for each wrong or failed message that none allows for.
    [[nodiscard]] std::vector<std::string> failures(const Json& results) const;

private:
    void run_all(std::optional<std::uint64_t> most_packets);
    void start_measuring();
    [[nodiscard]] std::string progress(const TimeLeft& time_left) const;
    /// The requests of all traffic that have succeeded so far.
    [[nodiscard]] std::uint64_t messages() const;

    const Scenario& scenario_;
    MemoryGuard memory_{scenario_};  ///< Before all that takes memory.
    const std::map<std::string, std::string> unused_settings_;
    const WorkloadTables tables_ = scenario_.workloads.rehearsed(scenario_.system);  ///< Before SystemC elaborates.
    System system_;
    Workloads workloads_;
    exec::Programs programs_;
    Survey survey_{system_, workloads_, [this] { return programs_.messages_by_host(); }};
    std::optional<Time> started_;
};

}  // namespace rnicsim::cli
