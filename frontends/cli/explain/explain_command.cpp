#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/explain/close_calls.h"
#include "frontends/cli/explain/findings.h"
#include "frontends/cli/output_folder.h"
#include "frontends/report/report.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {
namespace {

constexpr int explain_format_version = 1;

Json figures_of(const FlowOutcome& outcome) {
    return {{"goodput_gbps", outcome.gbps}, {"rate_mpps", outcome.mpps}, {"p99_ns", outcome.p99_ns}};
}

Json json_of(const FlowExplanation& flow) {
    Json json = figures_of(flow.before);
    json["bottleneck"] = flow.before.bottleneck;
    json["reliefs"] = Json::array();
    for (const Gain& gain : flow.gains) {
        Json relief{
            {"resource", gain.resource}, {"settings", gain.settings}, {"gain", gain.rate}, {"p99_gain", gain.p99}};
        relief.update(figures_of(gain.outcome));
        if (!gain.together_with.empty()) {
            relief["together_with"] = gain.together_with;
            relief["gain_alone"] = gain.rate_alone;
        }
        json["reliefs"].push_back(std::move(relief));
    }
    json["untried"] = flow.untried;
    return json;
}

}  // namespace

ExitStatus explain(const ExplainOptions& options) {
    if (options.file.empty() && options.commands.empty()) {
        throw BadInput{"explain needs a scenario FILE, or commands after --exec"};
    }
    const ScenarioSource source{options.file, options.commands, options.overrides};
    const Scenario scenario = source.scenario();
    if (scenario.workloads.of<FlowParams>().empty() && scenario.programs.empty()) {
        throw BadInput{options.file.string() + ": has no [[flow]] or [[program]], and only those can be explained"};
    }
    std::optional<OutputFolder> out;
    if (!options.out.empty()) {
        out.emplace(options.out, OutputFolder::Content::explanation, std::vector<std::string>{"report.html"});
    }
    const Candidates candidates{source, scenario};
    Trials trials{source, options.jobs};
    trials.run({{}});
    Trial unchanged = trials.of({});
    if (unchanged.flows.empty()) {
        fmt::print(stderr, "{}", unchanged.ending.errors);
        return unchanged.ending.status;
    }
    const CloseCalls close_calls = settle_close_calls(source, scenario, unchanged);
    for (const CloseCall& call : close_calls.all) {
        unchanged.flows.at(call.subject.key()).bottleneck = call.winner.name;
    }
    trials.adopt(unchanged);
    const std::string name = options.file.filename().string();
    Json record{{"format_version", explain_format_version}, {"scenario", name}, {"settings", options.overrides}};
    if (!options.commands.empty()) {
        record["commands"] = options.commands;
    }
    Json page{{"kind", "explanation"},
              {"origin", {{"scenario", name}, {"commands", options.commands}, {"settings", options.overrides}}},
              {"failures", unchanged.failures},
              {"losses", unchanged.news.losses},
              {"notes", unchanged.news.notes}};
    std::string text;
    for (const FlowExplanation& flow : explain_flows(scenario, candidates, trials)) {
        const Findings findings{flow};
        record[flow.subject.table() + 's'][flow.subject.name] = json_of(flow);
        page["flows"].push_back(findings.for_page());
        text += findings.text() + '\n';
    }
    const std::size_t runs = trials.count() + close_calls.runs;
    page["runs"] = runs;
    if (out) {
        out->write("report.html", report_page(page));
        out->publish(std::move(record));
    }
    for (const auto* lines : {&unchanged.news.losses, &unchanged.news.notes}) {
        for (const std::string& line : *lines) {
            text += printable(line) + '\n';
        }
    }
    fmt::print("{}runs: {}\n", text, runs);
    if (out) {
        fmt::print("explain.json and report.html written to {}\n", printable(options.out.string()));
    }
    return conclude(unchanged.failures);
}

}  // namespace rnicsim::cli
