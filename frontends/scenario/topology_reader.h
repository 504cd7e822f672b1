// Reads the topology files of HPCC's and ConWeave's simulators.
#pragma once

#include "models/fabric/topology_file.h"
#include "testbenches/workloads/support/lines.h"

namespace rnicsim {

/// Throws BadInput, with the file and line, also for a graph that is not modelled.
fabric::TopologyFile read_topology(Lines lines);

}  // namespace rnicsim
