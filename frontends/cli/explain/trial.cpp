#include "frontends/cli/explain/trial.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/scenario_run.h"
#include "frontends/exec/diagnosis/diagnosis.h"
#include "frontends/report/results.h"
#include "testbenches/workloads/flow/flow.h"

namespace rnicsim::cli {
namespace {

Json suspects_of(const std::vector<Suspect>& suspects) {
    Json json = Json::array();
    for (const Suspect& each : suspects) {
        json.push_back({each.name, each.utilisation, each.pressure});
    }
    return json;
}

Json contenders_of(const std::vector<Bottleneck>& contenders) {
    Json json = Json::array();
    for (const Bottleneck& each : contenders) {
        json.push_back({each.name, each.utilisation, each.gain});
    }
    return json;
}

Json outcome_of(const Flow& flow, const Json& results) {
    return {{"gbps", results.at("goodput_gbps")},
            {"mpps", results.at("rate_mpps")},
            {"p99_ns", results.at(flow.params().response ? "round_trip_ns" : "latency_ns").at("p99")},
            {"failed", flow.stats().failed()},
            {"bottleneck", results.at("bottleneck")},
            {"contenders", contenders_of(flow.limits().contenders())},
            {"suspects", suspects_of(flow.limits().suspects())},
            {"senders", flow.params().pattern.from},
            {"receivers", flow.params().pattern.to}};
}

/// A program that fails counts as a request that does.
Json outcome_of(const exec::Program& program, const Json& results) {
    const exec::Diagnosis diagnosis = exec::diagnose(*program.traffic, program.params.name);
    return {{"gbps", results.value("goodput_gbps", 0.0)},
            {"mpps", results.value("rate_mpps", 0.0)},
            {"p99_ns", members_of(results, "latency_ns").value("p99", 0.0)},
            {"failed", results.value("failed", std::uint64_t{0}) + (program.failure().empty() ? 0 : 1)},
            {"bottleneck", diagnosis.bottleneck.name},
            {"contenders", Json::array()},
            {"suspects", suspects_of(diagnosis.suspects)},
            {"senders", diagnosis.senders},
            {"receivers", diagnosis.receivers}};
}

FlowOutcome outcome_in(const Json& json) {
    FlowOutcome outcome{json.at("gbps"), json.at("mpps"), json.at("p99_ns"), json.at("failed"), json.at("bottleneck")};
    for (const Json& each : json.at("contenders")) {
        outcome.contenders.push_back({each.at(0), each.at(1), each.at(2)});
    }
    for (const Json& each : json.at("suspects")) {
        outcome.suspects.push_back({.name = each.at(0), .utilisation = each.at(1), .pressure = each.at(2)});
    }
    json.at("senders").get_to(outcome.senders);
    json.at("receivers").get_to(outcome.receivers);
    return outcome;
}

}  // namespace

std::string Trial::told_by(ScenarioRun& simulation, const Json& results) {
    Json flows;
    for (const Flow* flow : simulation.workloads().of<Flow>()) {
        const std::string& name = flow->params().name;
        flows[Subject{Subject::Kind::flow, name}.key()] = outcome_of(*flow, results.at("flows").at(name));
    }
    for (const exec::Program& program : simulation.programs().all()) {
        const std::string& name = program.params.name;
        flows[Subject{Subject::Kind::program, name}.key()] = outcome_of(program, results.at("programs").at(name));
    }
    const News news = News::of(results);
    return to_text({{"flows", flows},
                    {"failures", simulation.failures(results)},
                    {"losses", news.losses},
                    {"notes", news.notes},
                    {"packets", simulation.packets()},
                    {"has_users_block", Registry::has_made_users_block()}});
}

Trial Trial::of(const std::string& told) {
    Trial trial;
    if (const Json json = Json::parse(told, nullptr, false); json.is_object()) {
        for (const auto& flow : json.at("flows").items()) {
            trial.flows[flow.key()] = outcome_in(flow.value());
        }
        json.at("failures").get_to(trial.failures);
        json.at("losses").get_to(trial.news.losses);
        json.at("notes").get_to(trial.news.notes);
        json.at("packets").get_to(trial.packets);
        json.at("has_users_block").get_to(trial.has_users_block);
    }
    return trial;
}

/// In a child, whose standard output is the way back to the parent.
ExitStatus Trials::simulate(const Overrides& changes) const {
    Scenario scenario = source_.with(changes).scenario();
    scenario.expectations.clear();  // they are about the scenario as it stands, and a relief is meant to break them
    ScenarioRun simulation{scenario, std::vector<std::string>{}};
    simulation.simulate(most_packets_);
    fmt::print("{}", Trial::told_by(simulation, simulation.results()));
    return conclude({});
}

void Trials::run(const std::vector<Overrides>& changes) {
    std::vector<const Overrides*> fresh;
    const std::size_t earlier = trials_.size();
    for (const Overrides& each : changes) {
        if (trials_.try_emplace(each).second) {
            fresh.push_back(&each);
        }
    }
    std::size_t done = earlier;
    const auto ended = [&](std::size_t index, const Ending& ending) {
        Trial& trial = trials_.at(*fresh[index]) = Trial::of(ending.out);
        trial.ending = {.status = ending.status, .killed = ending.killed, .errors = ending.errors};
        ++done;
    };
    run_in_children({fresh.size(), jobs_, [&](std::size_t index) { return simulate(*fresh[index]); }, ended,
                     [&] { return fmt::format("{} of {} runs done", done, trials_.size()); }});
}

}  // namespace rnicsim::cli
