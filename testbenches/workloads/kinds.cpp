// The list of the kinds of workload.
#include <fmt/core.h>

#include <algorithm>

#include "testbenches/workloads/kind.h"

// One line for each kind: the function in its folder that makes it. Workloads are created, set up and started in this
// order, which therefore decides ties between them.
// clang-format off
#define RNICSIM_WORKLOAD_KINDS(KIND) \
    KIND(flow_kind) \
    KIND(replay_kind) \
    KIND(generator_kind) \
    KIND(storm_kind) \
    KIND(storage_kind) \
    KIND(collective_kind) \
    KIND(traffic_kind) \
    /* end of the list */
// clang-format on

namespace rnicsim {

#define RNICSIM_DECLARE_KIND(make) std::unique_ptr<WorkloadKind> make();
RNICSIM_WORKLOAD_KINDS(RNICSIM_DECLARE_KIND)

WorkloadTables::WorkloadTables() {
#define RNICSIM_ADD_KIND(make) kinds_.push_back(make());
    RNICSIM_WORKLOAD_KINDS(RNICSIM_ADD_KIND)
}

WorkloadTables& WorkloadTables::operator=(const WorkloadTables& other) {
    for (std::size_t index = 0; this != &other && index < kinds_.size(); ++index) {
        kinds_[index]->copy_tables_of(*other.kinds_[index]);
    }
    return *this;
}

std::vector<const WorkloadKind*> WorkloadTables::by_role() const {
    std::vector<const WorkloadKind*> sorted(kinds_.size());
    std::ranges::transform(kinds_, sorted.begin(), [](const auto& kind) { return kind.get(); });
    std::ranges::stable_sort(sorted, {}, [](const WorkloadKind* kind) { return kind->facts.role; });
    return sorted;
}

bool WorkloadTables::has_tables() const {
    return std::ranges::any_of(kinds_, [](const auto& kind) { return kind->size() > 0; });
}

WorkloadTables WorkloadTables::rehearsed(const SystemConfig& system) const {
    WorkloadTables copy = *this;
    for (const auto& kind : copy) {
        kind->rehearse(system);
    }
    return copy;
}

const WorkloadTables& workload_kinds() {
    static const WorkloadTables kinds;
    return kinds;
}

void add_loss(std::vector<std::string>& losses, double count, std::string_view what) {
    if (count > 0) {
        losses.push_back(fmt::format("{:.0f} {}", count, what));
    }
}

}  // namespace rnicsim
