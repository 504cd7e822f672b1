#include "models/fabric/fault_sieve.h"

#include <boost/range/iterator_range_core.hpp>

namespace rnicsim::fabric {

void FaultSieve::sort(Time now) {
    by_psn_.clear();
    by_qp_.clear();
    others_.clear();
    sorted_until_ = never;
    for (FaultGroup* group : all_) {
        const Fault& fault = group->first();
        sorted_until_ = std::min(sorted_until_, fault.next_change(now));
        if (!fault.is_in_window(now)) {
            continue;
        }
        if (const std::optional<std::uint32_t> psn = fault.psn()) {
            by_psn_.emplace(*psn, group);
        } else if (const std::optional<std::uint32_t> qp = fault.qp()) {
            by_qp_.emplace(*qp, group);
        } else {
            others_.push_back(group);
        }
    }
}

bool FaultSieve::lets_pass(Time now, const FrameFacts& frame) {
    if (now >= sorted_until_) {
        sort(now);
    }
    matching_.clear();
    const auto look_at = [&](FaultGroup* group) {
        if (group->first().matches(frame)) {
            matching_.push_back(group);
        }
    };
    std::ranges::for_each(others_, look_at);
    for (const auto& found : {by_psn_.equal_range(frame.psn), by_qp_.equal_range(frame.qp)}) {
        for (const auto& [number, group] : boost::make_iterator_range(found)) {
            look_at(group);
        }
    }
    if (!std::ranges::all_of(matching_, &FaultGroup::spares_next)) {
        return false;
    }
    std::ranges::for_each(matching_, &FaultGroup::count_spared);
    return true;
}

}  // namespace rnicsim::fabric
