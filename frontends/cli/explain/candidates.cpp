#include "frontends/cli/explain/candidates.h"

#include <fmt/core.h>

#include <algorithm>

#include "frontends/cli/explain/reliefs.h"

namespace rnicsim::cli {
namespace {

/// Adds a setting for each parameter in which `after` differs from `before`.
template <class Params>
void add_differences(Params before, Params& after, std::string_view prefix, Overrides& settings) {
    for (const Parameter& parameter : changed_parameters(schema_of(before), schema_of(after))) {
        const std::string value = parameter.get();
        settings.push_back(fmt::format("{}{}={}", prefix, parameter.key, value.empty() ? "none" : value));
    }
}

bool is_on_one_of(const std::vector<unsigned>& hosts, std::string_view resource) {
    return resource.starts_with("host") &&
           std::ranges::count(hosts, host_index(resource.substr(0, resource.find('.')))) > 0;
}

/// The suspect that stands for those which a relief covers: the quick verdict, or else the busiest. Null if the flow
/// uses none of them.
const Suspect* leading(const Relief& relief, const FlowOutcome& outcome, const std::vector<unsigned>* hosts) {
    const Suspect* found = nullptr;
    for (const Suspect& each : outcome.suspects) {
        if (std::ranges::count(relief.kinds, kind_of(each.name)) == 0 ||
            (hosts != nullptr && !is_on_one_of(*hosts, each.name))) {
            continue;
        }
        if (each.name == outcome.bottleneck) {
            return &each;
        }
        found = each.utilisation > (found != nullptr ? found->utilisation : 0) ? &each : found;
    }
    return found;
}

/// Relieving one sender of many would gain nothing, so the senders are relieved together, and so are the receivers.
std::vector<std::vector<unsigned>> groups_of(const FlowOutcome& outcome) {
    std::vector<std::vector<unsigned>> groups{outcome.senders, outcome.receivers};
    std::ranges::for_each(groups, std::ranges::sort);
    groups.resize(groups.front() == groups.back() ? 1 : 2);
    return groups;
}

}  // namespace

Candidates::Candidates(const ScenarioSource& source, const Scenario& scenario)
    : scenario_{scenario}, hardware_{source.document()} {
    hardware_.tables.clear();
    hardware_.expectations.clear();
}

std::vector<Candidate> Candidates::of(const Subject& subject, const FlowOutcome& outcome) const {
    const bool is_flow = subject.kind == Subject::Kind::flow;
    // What a relief does to the keys of a flow comes to nothing for a program, which has that in its own code.
    FlowParams stand_in;
    stand_in.pattern.from = outcome.senders;
    const FlowParams before = is_flow ? scenario_.workloads.of<FlowParams>()[subject.index] : stand_in;
    std::vector<Candidate> all;
    const auto add = [&](const Relief& relief, const Suspect* suspect, const std::vector<unsigned>& hosts) {
        if (suspect == nullptr) {
            return;
        }
        Scenario relieved = scenario_;
        FlowParams& params = is_flow ? relieved.workloads.of<FlowParams>()[subject.index] : stand_in;
        for (const unsigned host : hosts) {
            params = before;  // so that its keys are doubled once, not for each host
            relief.apply({relieved, params, relieved.system.hosts[host]});
        }
        const bool is_in_code = !is_flow && is_own_limit(suspect->name);
        constexpr double worth_a_change = 0.05;
        if (is_in_code && suspect->utilisation < worth_a_change && suspect->name != outcome.bottleneck) {
            return;
        }
        all.push_back(
            {suspect->name, suspect->pressure, settings_for(relieved),
             is_in_code ? "only a change to the program can relieve it" : "it is at the most that the model has"});
    };
    for (const std::vector<unsigned>& hosts : groups_of(outcome)) {
        for (const Relief& relief : host_reliefs()) {
            add(relief, leading(relief, outcome, &hosts), hosts);
        }
    }
    for (const Relief& relief : shared_reliefs()) {
        add(relief, leading(relief, outcome, nullptr), {0});
    }
    return all;
}

std::vector<Candidate> Candidates::of(const Subject& subject, FlowOutcome outcome, const std::string& resource) const {
    std::erase_if(outcome.suspects, [&](const Suspect& each) { return each.name != resource; });
    outcome.bottleneck = resource;
    return of(subject, outcome);
}

Overrides Candidates::settings_for(Scenario& relieved) const {
    Overrides settings = host_settings_for(relieved);
    add_differences(scenario_, relieved, "", settings);
    for (std::size_t index = 0; index < relieved.workloads.of<FlowParams>().size(); ++index) {
        FlowParams& params = relieved.workloads.of<FlowParams>()[index];
        add_differences(scenario_.workloads.of<FlowParams>()[index], params, "flow." + params.name + '.', settings);
    }
    for (std::size_t index = 0; index < relieved.system.faults.size(); ++index) {
        fabric::FaultParams& fault = relieved.system.faults[index];
        add_differences(scenario_.system.faults[index], fault, "fault." + fault.name + '.', settings);
    }
    return settings;
}

Overrides Candidates::host_settings_for(Scenario& relieved) const {
    Overrides for_all;
    add_differences(scenario_.system.hosts.front(), relieved.system.hosts.front(), "", for_all);
    if (!for_all.empty() && reaches_every_host(for_all, relieved)) {
        return for_all;
    }
    Overrides for_each;
    for (std::size_t host = 0; host < scenario_.hosts; ++host) {
        add_differences(scenario_.system.hosts[host], relieved.system.hosts[host], "host." + host_name(host) + '.',
                        for_each);
    }
    return for_each;
}

/// A value for one host wins over one for all, so only trying tells.
bool Candidates::reaches_every_host(const Overrides& settings, Scenario& relieved) const {
    Overrides missed;
    try {
        const Scenario tried = make_scenario(hardware_, settings);
        for (std::size_t host = 0; host < tried.hosts && missed.empty(); ++host) {
            add_differences(tried.system.hosts[host], relieved.system.hosts[host], "", missed);
        }
    } catch (const BadInput&) {
        return false;
    }
    return missed.empty();
}

}  // namespace rnicsim::cli
