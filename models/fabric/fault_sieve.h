// Lets a frame that no fault will hit pass at a cost that does not grow with the number of faults.
#pragma once

#include <boost/unordered_map.hpp>

#include "models/fabric/fault.h"

namespace rnicsim::fabric {

/// The groups of faults on one cable, by what they are aimed at.
class FaultSieve {
public:
    void add(FaultGroup& group) {
        all_.push_back(&group);
        forget();
    }
    /// Call it when a fault's window has moved.
    void forget() { sorted_until_ = Time::min(); }
    [[nodiscard]] bool is_empty() const { return all_.empty(); }

    /// If no fault can fire on this frame, counts it for all that it matches, and returns true.
    bool lets_pass(Time now, const FrameFacts& frame);

private:
    void sort(Time now);

    std::vector<FaultGroup*> all_;
    Time sorted_until_ = Time::min();
    // Those whose windows are open.
    boost::unordered_multimap<std::uint32_t, FaultGroup*> by_psn_;
    boost::unordered_multimap<std::uint32_t, FaultGroup*> by_qp_;
    std::vector<FaultGroup*> others_;
    std::vector<FaultGroup*> matching_;
};

}  // namespace rnicsim::fabric
