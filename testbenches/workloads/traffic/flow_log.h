#pragma once

#include <ostream>

#include "testbenches/workloads/traffic/carrier.h"
#include "testbenches/workloads/traffic/traffic_params.h"
#include "testbenches/workloads/workload.h"

namespace rnicsim::traffic {

/// NAME.flows.csv and fct.txt, which get a line as each flow ends.
class FlowLog {
public:
    FlowLog(const TrafficParams& params, const SystemConfig& system, const Workload::FileOpener& open);

    void add(const Delivery& ended, std::optional<Time> alone);

private:
    [[nodiscard]] std::string address_of(unsigned host) const;

    const TrafficParams& params_;
    const SystemConfig& system_;
    std::ostream& table_;
    std::ostream& times_;
};

}  // namespace rnicsim::traffic
