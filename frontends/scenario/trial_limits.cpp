#include "frontends/scenario/trial_limits.h"

#include <fmt/core.h>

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
    // Each trial sets all of them up again.
    constexpr std::size_t most_hosts = 32;
    constexpr std::size_t most_connections = 1024;
    if (scenario.hosts > most_hosts) {
        return fmt::format("there are more than {} hosts", most_hosts);
    }
    std::size_t connections = 0;
    for (const FlowParams& flow : flows) {
        for (const auto& [sender, receivers] : flow.pattern.receivers(scenario.system.seed, flow.name)) {
            connections += receivers.size() * flow.qps;
        }
    }
    return connections > most_connections ? fmt::format("more than {} QPs send", most_connections) : "";
}

}  // namespace rnicsim
