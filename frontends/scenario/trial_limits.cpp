#include "frontends/scenario/trial_limits.h"

#include "frontends/scenario/memory_estimate.h"

namespace rnicsim {

std::string obstacle_to_trials(const Scenario& scenario) {
    // A program acts on the world outside, and other workloads cannot be shortened.
    const auto is_other = [](const auto& kind) { return kind->size() > 0 && kind->facts.table != "flow"; };
    if (!scenario.programs.empty() || std::ranges::any_of(scenario.workloads, is_other)) {
        return "there is other traffic than flows";
    }
    // Each trial sets up all hosts, QPs and regions again, at about a second for 100 MiB of the estimate.
    constexpr Bytes most_set_up = 16_MiB;
    Scenario idle = scenario;
    idle.for_each_table([](const std::string& kind, const std::string& /*name*/, const Schema& values) {
        if (kind == "flow") {
            values.find("count")->set("1");
        }
    });
    double bytes = 0;
    for (const MemoryEstimate::Part& part : estimate_memory(idle).parts) {
        bytes += part.bytes;
    }
    return bytes > static_cast<double>(most_set_up.count()) ? "the system is too large to set up again" : "";
}

}  // namespace rnicsim
