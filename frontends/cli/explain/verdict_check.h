#pragma once

#include <optional>

#include "frontends/cli/scenario_run.h"
#include "frontends/cli/standby.h"
#include "frontends/scenario/source.h"

namespace rnicsim::cli {

/// Settles the close calls of a run in this process, and puts the outcome into its results.
class VerdictCheck {
public:
    /// Before SystemC elaborates.
    VerdictCheck(const ScenarioSource& source, const Scenario& scenario);

    /// After the run. If the trials fail or are interrupted, the estimates stand.
    void amend(ScenarioRun& simulation, Json& results) const;

private:
    const Scenario& scenario_;
    std::optional<Standby> standby_;
};

}  // namespace rnicsim::cli
