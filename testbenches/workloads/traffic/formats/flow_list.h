// The flow lists of HPCC and ConWeave: a count, and a line for each flow in the order of their starts. What follows
// the counted flows is not read.
#pragma once

#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

/// Reads only the first flow. A schedule holds one line at a time.
Source read_flow_list(const std::function<Lines()>& open, const ReadingOptions& options);

}  // namespace rnicsim::traffic
