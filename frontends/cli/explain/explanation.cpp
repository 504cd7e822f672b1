#include "frontends/cli/explain/explanation.h"

#include <algorithm>
#include <functional>

namespace rnicsim::cli {
namespace {

/// A relief that gains less has run into another limit at once.
constexpr double little_gain = 0.1;

/// Of two settings of one key the later stays, in the order of the reliefs: that of the wires holds the uplinks at
/// their rate, and that of the uplinks then doubles it.
Overrides combined(const std::vector<const Gain*>& gains) {
    std::map<std::string, std::string> by_key;
    for (const Gain* gain : gains) {
        for (const std::string& setting : gain->settings) {
            by_key[setting.substr(0, end_of_key(setting))] = setting;
        }
    }
    Overrides all;
    std::ranges::transform(by_key, std::back_inserter(all), [](const auto& each) { return each.second; });
    return all;
}

/// Why a trial says nothing about a flow, or nothing if it does.
std::string flaw_of(const Trial& trial, const FlowExplanation& flow) {
    if (!trial.flows.contains(flow.subject.key())) {
        constexpr std::string_view prefix = "rnicsim: ";
        const std::string& errors = trial.ending.errors;
        const std::size_t start = errors.starts_with(prefix) ? prefix.size() : 0;
        return "its run did not end: " + errors.substr(start, errors.find('\n') - start);
    }
    return trial.flows.at(flow.subject.key()).failed > flow.before.failed ? "more requests fail in its run" : "";
}

/// The experiments on one flow.
class Inquiry {
public:
    Inquiry(FlowExplanation& flow, Trials& trials) : flow_{flow}, trials_{trials} {}

    /// Of several reliefs of one resource, the first stays unless another is clearly better.
    void consider(const Candidate& candidate) {
        constexpr double clearly = 0.02;
        const std::string flaw = candidate.settings.empty() ? std::string{candidate.obstacle}
                                                            : flaw_of(trials_.of(candidate.settings), flow_);
        const auto known = std::ranges::find(flow_.gains, candidate.resource, &Gain::resource);
        pressures_[candidate.resource] = candidate.pressure;
        if (!flaw.empty()) {
            if (known == flow_.gains.end()) {
                flow_.untried.try_emplace(candidate.resource, flaw);
            }
            return;
        }
        flow_.untried.erase(candidate.resource);
        if (Gain gain = gain_of(candidate.resource, candidate.settings); known == flow_.gains.end()) {
            flow_.gains.push_back(std::move(gain));
        } else if (gain.rate > known->rate + clearly) {
            *known = std::move(gain);
        }
    }

    /// Another flow's resource may be the cause of what holds this one, as a slow receiver is of a bystander's pauses.
    void consider_foreign(const Candidate& candidate) {
        const auto is_known = [&](const Gain& each) {
            return each.resource == candidate.resource || each.settings == candidate.settings;
        };
        if (!candidate.settings.empty() && !is_own_limit(candidate.resource) &&
            std::ranges::none_of(flow_.gains, is_known) && rate_gain(candidate.settings) >= little_gain) {
            flow_.gains.push_back(gain_of(candidate.resource, candidate.settings));
        }
    }

    /// Limits that are equally tight each gain little alone, so the busy ones that do are relieved together.
    void find_ties() {
        constexpr double busy = 0.7;
        // Twice of everything gains about 100%, and must beat the best by `little_gain`.
        if (best_gain() < 1 - little_gain) {
            join_those_needed(without_gain(busy));
        }
    }

    /// A limit may show in no gauge until the one before it is gone. So if nothing has gained much, this relieves
    /// everything at once, and then also what only that run has used.
    void find_hidden_ties(const std::function<std::vector<Candidate>(const FlowOutcome&)>& candidates_in) {
        if (best_gain() >= little_gain || join_those_needed(without_gain(0))) {
            return;
        }
        const Overrides everything = combined(without_gain(0));
        trials_.run({everything});
        if (!trials_.of(everything).flows.contains(flow_.subject.key())) {
            return;
        }
        for (const Candidate& each : candidates_in(trials_.of(everything).flows.at(flow_.subject.key()))) {
            if (is_own_limit(each.resource) && !pressures_.contains(each.resource)) {
                trials_.run({each.settings});
                consider(each);
            }
        }
        join_those_needed(without_gain(0));
    }

private:
    [[nodiscard]] double best_gain() const {
        return flow_.gains.empty() ? 0 : std::ranges::max(flow_.gains, {}, &Gain::rate).rate;
    }

    [[nodiscard]] Gain gain_of(const std::string& resource, const Overrides& settings) const {
        const FlowOutcome& after = trials_.of(settings).flows.at(flow_.subject.key());
        const double rate = after.rate_over(flow_.before) - 1;
        return {resource, settings, after, rate, 1 - after.p99_ns / flow_.before.p99_ns, {}, rate};
    }

    [[nodiscard]] double rate_gain(const Overrides& settings) const {
        return flaw_of(trials_.of(settings), flow_).empty() ? gain_of("", settings).rate : 0;
    }

    double try_rate(const Overrides& settings) {
        trials_.run({settings});
        return rate_gain(settings);
    }

    /// A longer flow is another flow, and so no part of a tie.
    [[nodiscard]] std::vector<const Gain*> without_gain(double least_pressure) const {
        std::vector<const Gain*> found;
        for (const Gain& gain : flow_.gains) {
            const auto pressure = pressures_.find(gain.resource);
            if (gain.rate < little_gain && pressure != pressures_.end() && pressure->second >= least_pressure &&
                kind_of(gain.resource) != "count") {
                found.push_back(&gain);
            }
        }
        return found;
    }

    /// If these reliefs together gain clearly more than the best so far, it leaves out all that they can do that
    /// without, the least busy first, and joins the rest.
    bool join_those_needed(std::vector<const Gain*> tight) {
        const double goal = best_gain() + little_gain;
        if (tight.size() < 2 || try_rate(combined(tight)) < goal) {
            return false;
        }
        std::vector<const Gain*> by_pressure = tight;
        std::ranges::stable_sort(by_pressure, {}, [this](const Gain* each) { return pressures_.at(each->resource); });
        for (const Gain* each : by_pressure) {
            std::vector<const Gain*> others = tight;
            std::erase(others, each);
            if (try_rate(combined(others)) >= goal) {
                tight = std::move(others);
            }
        }
        join(tight);
        return true;
    }

    void join(const std::vector<const Gain*>& tight) {
        const Overrides settings = combined(tight);
        std::vector<std::string> names;
        std::ranges::transform(tight, std::back_inserter(names), &Gain::resource);
        for (Gain& gain : flow_.gains) {
            if (std::ranges::count(names, gain.resource) > 0) {
                Gain joint = gain_of(gain.resource, settings);
                joint.rate_alone = gain.rate;
                std::ranges::remove_copy(names, std::back_inserter(joint.together_with), gain.resource);
                gain = std::move(joint);
            }
        }
    }

    FlowExplanation& flow_;
    Trials& trials_;
    std::map<std::string, double> pressures_;
};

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
