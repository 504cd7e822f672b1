// Where one run leaves a flow's bottleneck in doubt, a few of `explain`'s experiments decide. docs/bottlenecks.md
// describes when, and what they may cost.
#pragma once

#include "frontends/cli/explain/explanation.h"

namespace rnicsim::cli {

struct CloseCall {
    Bottleneck winner;
    FlowExplanation tried;  ///< The largest gain first, and of equal ones the likeliest.
};

struct CloseCalls {
    std::vector<CloseCall> settled;
    std::uint64_t shortened_by = 1;  ///< How many times as long as the trials the scenario is.
    std::size_t runs = 0;
};

/// `run` is that of the unchanged scenario. SystemC must not have elaborated in this process. Throws Interrupted.
CloseCalls settle_close_calls(const ScenarioSource& source, const Scenario& scenario, const Trial& run);

}  // namespace rnicsim::cli
