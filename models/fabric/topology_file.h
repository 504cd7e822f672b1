#pragma once

#include <vector>

#include "sim/base/units.h"

namespace rnicsim::fabric {

/// The graph of a topology file. Each host has one link, and ways lead from each to all others.
struct TopologyFile {
    struct Link {
        std::uint64_t one = 0;  ///< Node ids. A host comes first.
        std::uint64_t other = 0;
        BitRate rate;
        Time latency{};
        double loss = 0;
    };

    std::vector<std::uint64_t> hosts;  ///< Node ids, which rise in both lists.
    std::vector<std::uint64_t> switches;
    std::vector<Link> links;  ///< First that of each host, in their order. Two hosts with no switch share theirs.
};

}  // namespace rnicsim::fabric
