#include "frontends/cli/explain/verdict_check.h"

#include <nlohmann/json.hpp>

#include "frontends/cli/explain/close_calls.h"
#include "frontends/scenario/trial_limits.h"
#include "testbenches/workloads/flow/flow.h"

namespace rnicsim::cli {
namespace {

/// What each flow's results get, under its name.
Json amendments_of(const CloseCalls& calls) {
    Json all = Json::object();
    for (const CloseCall& call : calls.settled) {
        Json trials = Json::array();
        for (const Gain& gain : call.tried.gains) {
            Json& trial = trials.emplace_back(Json{{"name", gain.resource}, {"gain", gain.rate}});
            if (!gain.together_with.empty()) {
                trial["gain_alone"] = gain.rate_alone;
            }
        }
        all[call.tried.subject.name] = {{"bottleneck", call.winner.name},
                                        {"bottleneck_utilisation", call.winner.utilisation},
                                        {"trials", trials},
                                        {"trials_shortened_by", calls.shortened_by}};
    }
    return all;
}

}  // namespace

VerdictCheck::VerdictCheck(const ScenarioSource& source, const Scenario& scenario) {
    if (scenario.verdict_trials > 0 && obstacle_to_trials(scenario).empty()) {
        standby_.emplace([&](const std::string& told) {
            return to_text(amendments_of(settle_close_calls(source, scenario, Trial::of(told))));
        });
    }
}

void VerdictCheck::amend(ScenarioRun& simulation, Json& results) const {
    const auto is_clear = [](const Flow* flow) { return flow->limits().contenders().empty(); };
    if (!standby_ || std::ranges::all_of(simulation.workloads().of<Flow>(), is_clear)) {
        return;
    }
    // Without an answer the estimates stand: the run's results are worth more than their check.
    if (const Json answer = Json::parse(standby_->ask(Trial::told_by(simulation, results)), nullptr, false);
        answer.is_object()) {
        results.at("flows").update(answer, true);
    }
}

}  // namespace rnicsim::cli
