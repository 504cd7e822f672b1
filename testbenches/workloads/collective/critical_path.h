#pragma once

#include "testbenches/workloads/collective/group.h"
#include "testbenches/workloads/support/bottleneck/flow_path.h"

namespace rnicsim::collective {

/// Where a collective's critical path has spent most of its time, and the busiest resource there.
struct Verdict {
    std::string host;
    std::string resource;
    double utilisation = 0;
};

/// Measures all hosts and switches, since the way that matters is known only at the end.
class PathJudge {
public:
    explicit PathJudge(const Group& group) : group_{group} {}

    void begin();
    /// To be called once, when the last operation has ended.
    Verdict conclude();

private:
    Verdict judge_way(unsigned from, unsigned to, Time span, double busy_share);

    const Group& group_;
    std::vector<Readings> nodes_;
    FlowPath::Loads loads_;
};

}  // namespace rnicsim::collective
