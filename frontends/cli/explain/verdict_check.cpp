#include "frontends/cli/explain/verdict_check.h"

#include <nlohmann/json.hpp>

#include "frontends/cli/explain/close_calls.h"
#include "frontends/scenario/trial_limits.h"

namespace rnicsim::cli {
namespace {

/// What each flow's results get, under its name.
Json amendments_of(const CloseCalls& calls) {
    Json all = Json::object();
    for (const CloseCall& call : calls.all) {
        Json outcome = Json::object();
        for (const Gain& gain : call.gains) {
            Json& trial = outcome["trials"].emplace_back(Json{{"name", gain.resource}, {"gain", gain.rate}});
            if (!gain.together_with.empty()) {
                trial["gain_alone"] = gain.rate_alone;
            }
            outcome["shortened_by"] = calls.shortened_by;
        }
        if (!call.unsettled.empty()) {
            outcome["unsettled"] = call.unsettled;
        }
        all[call.subject.name] = {{"bottleneck", call.winner.name},
                                  {"bottleneck_utilisation", call.winner.utilisation},
                                  {"close_call", outcome}};
    }
    return all;
}

}  // namespace

VerdictCheck::VerdictCheck(const ScenarioSource& source, const Scenario& scenario) : scenario_{scenario} {
    if (scenario.verdict_trials > 0 && obstacle_to_trials(scenario).empty()) {
        standby_.emplace([&](const std::string& told) {
            return to_text(amendments_of(settle_close_calls(source, scenario, Trial::of(told))));
        });
    }
}

void VerdictCheck::amend(ScenarioRun& simulation, Json& results) const {
    Json& flows = results.at("flows");
    if (std::none_of(flows.begin(), flows.end(), [](const Json& flow) { return flow.contains("close_call"); })) {
        return;
    }
    std::string obstacle = obstacle_to_settling(scenario_, simulation.packets(), Registry::has_made_users_block());
    if (standby_ && obstacle.empty()) {
        const Json answer = Json::parse(standby_->ask(Trial::told_by(simulation, results)), nullptr, false);
        if (answer.is_object()) {
            flows.update(answer, true);
            return;
        }
        obstacle = interrupted() ? "the trials were interrupted" : "the trials could not be run";
    }
    for (Json& flow : flows) {
        if (flow.contains("close_call")) {
            flow["close_call"]["unsettled"] = obstacle;
        }
    }
}

}  // namespace rnicsim::cli
