#include "frontends/scenario/trial_limits.h"

#include "frontends/scenario/memory_estimate.h"
#include "testbenches/workloads/flow/flow_params.h"

namespace rnicsim {

std::string obstacle_to_trials(const Scenario& scenario) {
    const std::vector<FlowParams>& flows = scenario.workloads.of<FlowParams>();
    if (flows.empty()) {
        return "there is no flow";
    }
    // A program acts on the world outside, and other workloads cannot be shortened.
    std::size_t tables = scenario.programs.size();
    for (const auto& kind : scenario.workloads) {
        tables += kind->size();
    }
    if (tables > flows.size()) {
        return "there is other traffic than flows";
    }
    // Each trial sets up all hosts, QPs and regions again, at about a second for 100 MiB of the estimate.
    constexpr Bytes most_set_up = 16_MiB;
    Scenario idle = scenario;
    for (FlowParams& flow : idle.workloads.of<FlowParams>()) {
        flow.count = 1;
    }
    double bytes = 0;
    for (const MemoryEstimate::Part& part : estimate_memory(idle).parts) {
        bytes += part.bytes;
    }
    return bytes > static_cast<double>(most_set_up.count()) ? "the system is too large to set up again" : "";
}

}  // namespace rnicsim
