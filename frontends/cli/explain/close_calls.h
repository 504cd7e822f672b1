// Where one run leaves a flow's bottleneck in doubt, a few of `explain`'s experiments decide. docs/bottlenecks.md
// describes when, and what they may cost.
#pragma once

#include "frontends/cli/explain/explanation.h"

namespace rnicsim::cli {

struct CloseCall {
    Subject subject;
    Bottleneck winner;        ///< The estimate, unless a trial has overruled it.
    std::vector<Gain> gains;  ///< The largest first, and of equal ones the likeliest.
    std::string unsettled;    ///< If it still is, why.
};

struct CloseCalls {
    std::vector<CloseCall> all;
    std::uint64_t shortened_by = 1;  ///< How many times as long as the trials the scenario is.
    std::size_t runs = 0;
};

/// Why the close calls of this run are not tried at all, or nothing if they are.
std::string obstacle_to_settling(const Scenario& scenario, std::uint64_t packets, bool has_users_block);

/// `run` is that of the unchanged scenario. SystemC must not have elaborated in this process. Throws Interrupted.
CloseCalls settle_close_calls(const ScenarioSource& source, const Scenario& scenario, const Trial& run);

}  // namespace rnicsim::cli
