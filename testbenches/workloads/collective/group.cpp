#include "testbenches/workloads/collective/group.h"

namespace rnicsim::collective {

Group::Group(System& machines, CollectiveParams table)
    : system{machines},
      params{std::move(table)},
      plan{params.plan()},
      staging{params, plan},
      inputs{system.config().seed, plan.shape.ranks},
      chunks(plan.shape.ranks),
      tags_(std::size_t{plan.shape.ranks} * staging.slots) {}

void Group::begin() { began = critical_path.until = system.now(); }

void Group::on_finished(std::uint64_t operation, const Trail& trail) {
    const std::size_t place = operation - times.count();
    finishers_.resize(std::max(finishers_.size(), place + 1));
    if (++finishers_[place] == plan.shape.ranks) {
        finishers_.pop_front();
        // The last rank of the operation before has computed since, so this is never negative.
        times.add(trail.until - critical_path.until - params.compute);
        critical_path = trail;
    }
}

void Group::fail(ibv_wc_status status) {
    // A flush only says that the other end of the QP has the cause.
    error = !error || error == IBV_WC_WR_FLUSH_ERR ? status : *error;
    for (Thread* thread : threads) {
        thread->wake_by(system.now());
    }
}

}  // namespace rnicsim::collective
