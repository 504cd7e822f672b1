#include "frontends/cli/explain/close_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "frontends/cli/explain/inquiry.h"
#include "frontends/scenario/trial_limits.h"
#include "sim/base/quantity_text.h"

namespace rnicsim::cli {
namespace {

/// A longer scenario is shortened to this, so that trials take a second or so however long the run was.
constexpr std::uint64_t trial_packets = 50'000;
/// A relief may multiply the packets of a flow with a `duration`. Such a trial is given up.
constexpr std::uint64_t most_trial_packets = 8 * trial_packets;
/// After so many, no further flow is looked into.
constexpr std::size_t most_runs = 16;
/// A shortened run stands for a flow only if its rate there is this near.
constexpr double like_rate = 0.1;
/// Twice a resource seldom gains more than 100%, so a relief that gains this much is at least half as good as any.
constexpr double enough_gain = 0.6;

Overrides shortening(const Scenario& scenario, std::uint64_t divisor) {
    const auto shorter = [&](Time time) { return time / static_cast<std::int64_t>(divisor); };
    Overrides settings;
    for (const FlowParams& flow : scenario.workloads.of<FlowParams>()) {
        const auto set = [&](std::string_view key, const std::string& value) {
            settings.push_back(fmt::format("flow.{}.{}={}", flow.name, key, value));
        };
        if (flow.count) {
            set("count", std::to_string((*flow.count + divisor - 1) / divisor));
        }
        if (flow.duration) {
            set("duration", rnicsim::to_text(std::max(shorter(*flow.duration), 1_ps)));
        }
        if (flow.warmup > Time{}) {
            set("warmup", rnicsim::to_text(shorter(flow.warmup)));
        }
    }
    return settings;
}

/// Tries the contenders in turn until one has gained enough. False if the first cannot be judged.
bool try_each(std::span<const Bottleneck> contenders, FlowExplanation& flow, const Candidates& candidates,
              Trials& trials) {
    Inquiry inquiry{flow, trials};
    for (const Bottleneck& contender : contenders) {
        const bool is_first = &contender == contenders.data();
        // The contenders come by their estimates, so none after this is expected to gain more.
        if (!is_first && inquiry.best_gain() >= std::max(enough_gain, 0.75 * contender.gain)) {
            break;
        }
        for (const Candidate& each : candidates.of(flow.subject, flow.before, contender.name)) {
            trials.run({each.settings});
            if (is_first && trials.of(each.settings).flows.empty()) {
                return false;
            }
            inquiry.consider(each);
        }
    }
    if (inquiry.best_gain() < enough_gain) {
        inquiry.find_ties();
    }
    std::ranges::stable_sort(flow.gains, std::greater{}, &Gain::rate);
    return !flow.gains.empty();
}

/// If nothing gains much, limits hide each other, and the estimate knows best which.
const Bottleneck& winner_among(const std::vector<Bottleneck>& contenders, const std::vector<Gain>& gains) {
    const Gain& best = gains.front();
    return best.rate < little_gain ? contenders.front()
                                   : *std::ranges::find(contenders, best.resource, &Bottleneck::name);
}

}  // namespace

CloseCalls settle_close_calls(const ScenarioSource& source, const Scenario& scenario, const Trial& run) {
    CloseCalls calls{.shortened_by = std::max<std::uint64_t>(1, (run.packets + trial_packets - 1) / trial_packets)};
    const bool is_shortened = calls.shortened_by > 1;
    const bool has_any =
        std::ranges::any_of(run.flows, [](const auto& each) { return !each.second.contenders.empty(); });
    // A user's block may write files, which a trial would overwrite. Faults come at times that shortening would miss.
    if (!has_any || scenario.verdict_trials == 0 || !obstacle_to_trials(scenario).empty() || run.has_users_block ||
        (is_shortened && !scenario.system.faults.empty())) {
        return {};
    }
    const ScenarioSource base = source.with(is_shortened ? shortening(scenario, calls.shortened_by) : Overrides{});
    Trials trials{base, 1, most_trial_packets};
    if (!is_shortened) {
        trials.adopt(run);
    }
    trials.run({{}});
    if (trials.of({}).flows.empty()) {
        return {.runs = 1};
    }
    const Scenario tried = base.scenario();
    const Candidates candidates{base, tried};
    const std::vector<FlowParams>& flows = scenario.workloads.of<FlowParams>();
    for (std::size_t index = 0; index < flows.size() && trials.count() <= most_runs; ++index) {
        const Subject subject{Subject::Kind::flow, flows[index].name, index};
        const FlowOutcome& whole = run.flows.at(subject.key());
        FlowExplanation flow{subject, trials.of({}).flows.at(subject.key())};
        std::vector<Bottleneck> contenders = whole.contenders;
        if (is_shortened) {
            // What a longer flow would gain cannot be learnt from a shorter one.
            std::erase_if(contenders, [](const Bottleneck& each) { return kind_of(each.name) == "count"; });
        }
        if (contenders.size() < 2 || contenders.front().name != whole.bottleneck || whole.mpps == 0 ||
            std::abs(flow.before.rate_over(whole) - 1) > like_rate) {
            continue;
        }
        contenders.resize(std::min<std::size_t>(contenders.size(), scenario.verdict_trials));
        if (try_each(contenders, flow, candidates, trials)) {
            calls.settled.push_back({winner_among(contenders, flow.gains), flow});
        }
    }
    calls.runs = trials.count() - (is_shortened ? 0 : 1);
    return calls;
}

}  // namespace rnicsim::cli
