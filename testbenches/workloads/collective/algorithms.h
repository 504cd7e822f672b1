// The steps of one slice, for each algorithm.
#pragma once

#include "testbenches/workloads/collective/plan.h"

namespace rnicsim::collective {

/// All-reduce, reduce-scatter and all-gather: each part goes round the ring, once to be summed and once to be copied.
Step ring_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index);
/// Broadcast: the slice goes round the ring from the root.
Step chain_step(const Plan::Shape& shape, unsigned rank);
/// All-to-all: a rank sends to the one that is 1, 2, ... places ahead, and receives from the one as far behind.
Step shift_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index);

/// All-reduce and broadcast on one of two binary trees. The inner ranks of either are leaves of the other.
Step tree_step(const Plan::Shape& shape, unsigned rank, unsigned tree, std::uint32_t index);
inline constexpr std::uint32_t tree_steps = 5;

/// Recursive halving sums, and recursive doubling copies, between ranks whose numbers differ in one bit.
Step halving_doubling_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index);

}  // namespace rnicsim::collective
