#include "frontends/cli/explain/explanation.h"

#include <algorithm>
#include <functional>

#include "frontends/cli/explain/inquiry.h"

namespace rnicsim::cli {
namespace {

/// A program that sends nothing, as many a server, is left out unless there is nothing else to speak of.
std::vector<Subject> subjects_of(const Scenario& scenario, const Trial& unchanged) {
    std::vector<Subject> subjects;
    for (const FlowParams& flow : scenario.workloads.of<FlowParams>()) {
        subjects.push_back({Subject::Kind::flow, flow.name, subjects.size()});
    }
    for (std::size_t index = 0; index < scenario.programs.size(); ++index) {
        const Subject program{Subject::Kind::program, scenario.programs[index].name, index};
        if (unchanged.flows.at(program.key()).mpps > 0 || (subjects.empty() && index + 1 == scenario.programs.size())) {
            subjects.push_back(program);
        }
    }
    return subjects;
}

}  // namespace

std::vector<FlowExplanation> explain_flows(const Scenario& scenario, const Candidates& candidates, Trials& trials) {
    std::vector<FlowExplanation> flows;
    std::vector<std::vector<Candidate>> of_flows;
    std::vector<Overrides> changes;
    for (const Subject& subject : subjects_of(scenario, trials.of({}))) {
        const FlowOutcome& before = trials.of({}).flows.at(subject.key());
        of_flows.push_back(before.mpps > 0 ? candidates.of(subject, before) : std::vector<Candidate>{});
        flows.push_back({subject, before});
        std::ranges::transform(of_flows.back(), std::back_inserter(changes), &Candidate::settings);
    }
    trials.run(changes);
    for (std::size_t index = 0; index < flows.size(); ++index) {
        if (of_flows[index].empty()) {
            continue;
        }
        Inquiry inquiry{flows[index], trials};
        std::ranges::for_each(of_flows[index], [&](const Candidate& each) { inquiry.consider(each); });
        // First, since another flow's relief may cover a tie of this one and would get the credit for it.
        inquiry.find_ties();
        for (const std::vector<Candidate>& others : of_flows) {
            std::ranges::for_each(others, [&](const Candidate& each) { inquiry.consider_foreign(each); });
        }
        inquiry.find_hidden_ties(
            [&](const FlowOutcome& outcome) { return candidates.of(flows[index].subject, outcome); });
        std::ranges::stable_sort(flows[index].gains, std::greater{}, [](const Gain& gain) {
            // One setting may relieve both a limit of the flow and a resource, and is then more plainly the flow's.
            return std::tuple{gain.rate, gain.rate_alone, is_own_limit(gain.resource)};
        });
    }
    return flows;
}

}  // namespace rnicsim::cli
