#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "testbenches/cli/explain/explanation.h"
#include "testbenches/cli/output_file.h"
#include "testbenches/cli/results.h"
#include "testbenches/cli/sweep/slurm.h"
#include "testbenches/cli/text_table.h"

namespace rnicsim::cli {
namespace {

constexpr int explain_format_version = 1;
/// Less than this is the noise of a run's start and end.
constexpr double visible_gain = 0.005;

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

std::string percent(double share) { return fmt::format("{:+.1f}%", std::abs(share) < 0.0005 ? 0 : 100 * share); }

std::string options_for(const Overrides& settings) {
    constexpr std::size_t most = 4;
    std::vector<std::string> words;
    for (const std::string& setting : std::span{settings}.first(std::min(most, settings.size()))) {
        words.push_back("--set " + shell_word(setting));
    }
    const std::size_t more = settings.size() - words.size();
    return joined(words, " ") + (more > 0 ? fmt::format(" and {} more, which explain.json has", more) : "");
}

std::string name_of(const Gain& gain) {
    return gain.together_with.empty() ? gain.resource : gain.resource + " with " + joined(gain.together_with, " and ");
}

/// Limits that were relieved together share a row.
std::vector<const Gain*> distinct_gains(const FlowExplanation& flow) {
    std::vector<const Gain*> gains;
    for (const Gain& gain : flow.gains) {
        if (gains.empty() || gain.together_with.empty() || gains.back()->settings != gain.settings) {
            gains.push_back(&gain);
        }
    }
    return gains;
}

std::string table_of(const std::vector<const Gain*>& gains) {
    constexpr double longest_bar = 20;
    const double scale = longest_bar / std::max(1.0, gains.front()->rate);
    std::vector<TextRow> rows{{"relieving", "rate", "", "p99", "by"}};
    std::vector<std::string> idle;
    for (const Gain* gain : gains) {
        if (std::abs(gain->rate) < visible_gain && std::abs(gain->p99) < visible_gain) {
            idle.push_back(gain->resource);
            continue;
        }
        const std::string bar(static_cast<std::size_t>(std::lround(std::max(0.0, gain->rate * scale))), '#');
        rows.push_back({name_of(*gain), percent(gain->rate), bar, percent(-gain->p99), options_for(gain->settings)});
    }
    return (rows.size() > 1 ? '\n' + text_table(rows, "  ") : "") +
           (idle.empty() ? "" : fmt::format("\n  no gain from   {}\n", joined(idle)));
}

std::string text_of(const FlowExplanation& flow) {
    std::string text = fmt::format("flow {}: ", toml_string(flow.name));
    if (flow.before.mpps == 0) {
        return text + "nothing arrived, so there is no rate to raise\n";
    }
    text += fmt::format("{:.5g} Gb/s, {:.5g} million messages/s, p99 {:.3f} us\n", flow.before.gbps, flow.before.mpps,
                        flow.before.p99_ns / 1e3);
    if (const std::vector<const Gain*> gains = distinct_gains(flow); !gains.empty()) {
        const Gain& fastest = *gains.front();
        const Gain& quickest = *std::ranges::max(gains, {}, &Gain::p99);
        const auto verdict = [](const Gain& gain, double amount, std::string_view what) {
            return amount < visible_gain ? "none that was tried"
                                         : fmt::format("{}: {:.1f}% {}", name_of(gain), 100 * amount, what);
        };
        text += fmt::format("  most rate      {}\n  lowest p99     {}\n  quick verdict  {}\n{}",
                            verdict(fastest, fastest.rate, "more"), verdict(quickest, quickest.p99, "less"),
                            flow.before.bottleneck, table_of(gains));
    }
    for (const auto& [resource, reason] : flow.untried) {
        text += fmt::format("  not tried      {}: {}\n", resource, reason);
    }
    return text;
}

}  // namespace

ExitStatus explain(const ExplainOptions& options) {
    const Scenario scenario = load_scenario(options.file, options.overrides);
    if (scenario.workloads.flows.empty()) {
        throw BadInput{options.file.string() + ": has no [[flow]], and only flows have a bottleneck to explain"};
    }
    const Candidates candidates{options, scenario};
    Trials trials{options};
    trials.run({{}});
    const Ending unchanged = trials.of({}).ending;
    if (trials.of({}).flows.empty()) {
        fmt::print(stderr, "{}", unchanged.errors);
        return unchanged.status;
    }
    Json json{{"format_version", explain_format_version}, {"scenario", options.file.filename().string()}};
    std::vector<std::string> paragraphs;
    for (const FlowExplanation& flow : explain_flows(scenario, candidates, trials)) {
        json["flows"][flow.name] = json_of(flow);
        paragraphs.push_back(text_of(flow));
    }
    fmt::print("{}\nruns: {}\n", joined(paragraphs, "\n"), trials.count());
    if (!options.out.empty()) {
        write_file(options.out / "explain.json", to_text(json));
    }
    conclude({});
    fmt::print(stderr, "{}", unchanged.errors);
    return unchanged.status;
}

}  // namespace rnicsim::cli
