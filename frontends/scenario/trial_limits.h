#pragma once

#include "frontends/scenario/scenario.h"

namespace rnicsim {

/// Why a run of this scenario does not try reliefs to settle its close calls, or nothing if it may.
std::string obstacle_to_trials(const Scenario& scenario);

}  // namespace rnicsim
