// Tells when the estimates of one run are too uncertain to name a bottleneck by themselves.
#pragma once

#include "testbenches/workloads/support/bottleneck/evidence.h"

namespace rnicsim {

/// The limits that may be the bottleneck, the likeliest first, or none if the first of `ranked` clearly is. `ranked` is
/// what `rank_limits` gives.
std::vector<Bottleneck> contenders_among(const std::vector<Bottleneck>& ranked, const Evidence& evidence);

}  // namespace rnicsim
