#include "frontends/cli/explain/close_calls.h"

#include <fmt/core.h>

#include <algorithm>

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
constexpr const char* unlike_the_whole = "a shorter run cannot stand for this one";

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

/// The experiments on one scenario, which may be shortened.
class Referee {
public:
    Referee(const ScenarioSource& source, Trials& trials, bool is_shortened)
        : scenario_{source.scenario()}, candidates_{source, scenario_}, trials_{trials}, is_shortened_{is_shortened} {}

    /// `whole` is the flow's outcome at its full length. Returns why the call stays unsettled, if it does.
    std::string settle(CloseCall& call, const FlowOutcome& whole) {
        if (trials_.count() > most_runs) {
            return "the trials went to earlier flows";
        }
        FlowExplanation flow{call.subject, trials_.of({}).flows.at(call.subject.key())};
        std::vector<Bottleneck> contenders = whole.contenders;
        std::erase_if(contenders, [&](const Bottleneck& each) { return is_lost_in_shortening(call.subject, each); });
        if (contenders.size() < 2 || contenders.front().name != whole.bottleneck ||
            !(std::abs(flow.before.rate_over(whole) - 1) <= like_rate)) {
            return unlike_the_whole;
        }
        contenders.resize(std::min<std::size_t>(contenders.size(), scenario_.verdict_trials));
        if (!try_each(contenders, flow)) {
            return "a trial did not end";
        }
        std::ranges::stable_sort(flow.gains, std::greater{}, &Gain::rate);
        call.gains = flow.gains;
        // Limits then hide each other, and the estimate knows best which.
        if (call.gains.empty() || call.gains.front().rate < little_gain) {
            return "none that was tried gains much";
        }
        call.winner = *std::ranges::find(contenders, call.gains.front().resource, &Bottleneck::name);
        return "";
    }

private:
    /// A shorter flow cannot show what a longer one would gain, nor can a few windows show what a larger one would.
    [[nodiscard]] bool is_lost_in_shortening(const Subject& subject, const Bottleneck& limit) const {
        constexpr double few_windows = 4;
        const FlowParams& flow = scenario_.workloads.of<FlowParams>()[subject.index];
        const std::string_view kind = kind_of(limit.name);
        const bool is_window = kind == "depth" || kind == "window" || kind == "max_rd_atomic";
        const double window =
            std::min<double>(flow.most_outstanding(), kind == "max_rd_atomic" ? flow.max_rd_atomic : flow.depth);
        const bool is_brief =
            flow.count && static_cast<double>(flow.quota_of(0, flow.pattern.least_fan_out())) < few_windows * window;
        return is_shortened_ && (kind == "count" || (is_window && is_brief));
    }

    /// In turn, until one has gained enough. False if the first cannot be judged.
    bool try_each(const std::vector<Bottleneck>& contenders, FlowExplanation& flow) {
        Inquiry inquiry{flow, trials_};
        for (const Bottleneck& contender : contenders) {
            const bool is_first = &contender == contenders.data();
            // The contenders come by their estimates, so none after this is expected to gain more.
            if (!is_first && inquiry.best_gain() >= std::max(enough_gain, 0.75 * contender.gain)) {
                break;
            }
            for (const Candidate& each : candidates_.of(flow.subject, flow.before, contender.name)) {
                trials_.run({each.settings});
                if (is_first && trials_.of(each.settings).flows.empty()) {
                    return false;
                }
                inquiry.consider(each);
            }
        }
        if (inquiry.best_gain() < enough_gain) {
            inquiry.find_ties();
        }
        return true;
    }

    const Scenario scenario_;
    const Candidates candidates_;
    Trials& trials_;
    bool is_shortened_;
};

}  // namespace

std::string obstacle_to_settling(const Scenario& scenario, std::uint64_t packets, bool has_users_block) {
    if (std::string obstacle = obstacle_to_trials(scenario); !obstacle.empty()) {
        return obstacle;
    }
    if (scenario.verdict_trials == 0) {
        return "verdict.trials is 0";
    }
    if (has_users_block) {
        return "a trial might write over the files of your own block";
    }
    return packets > trial_packets && !scenario.system.faults.empty() ? "a shorter run would miss its faults" : "";
}

CloseCalls settle_close_calls(const ScenarioSource& source, const Scenario& scenario, const Trial& run) {
    CloseCalls calls{.shortened_by = std::max<std::uint64_t>(1, divide_up(run.packets, trial_packets))};
    for (std::size_t index = 0; const FlowParams& flow : scenario.workloads.of<FlowParams>()) {
        const Subject subject{Subject::Kind::flow, flow.name, index++};
        if (const auto& contenders = run.flows.at(subject.key()).contenders; !contenders.empty()) {
            calls.all.push_back({subject, contenders.front(), {}, unlike_the_whole});
        }
    }
    if (calls.all.empty() || !obstacle_to_settling(scenario, run.packets, run.has_users_block).empty()) {
        return {};
    }
    const bool is_shortened = calls.shortened_by > 1;
    const ScenarioSource base = source.with(is_shortened ? shortening(scenario, calls.shortened_by) : Overrides{});
    Trials trials{base, 1, most_trial_packets};
    if (!is_shortened) {
        trials.adopt(run);
    }
    trials.run({{}});
    if (!trials.of({}).flows.empty()) {
        Referee referee{base, trials, is_shortened};
        for (CloseCall& call : calls.all) {
            call.unsettled = referee.settle(call, run.flows.at(call.subject.key()));
        }
    }
    calls.runs = trials.count() - (is_shortened ? 0 : 1);
    return calls;
}

}  // namespace rnicsim::cli
