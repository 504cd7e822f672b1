#include "frontends/cli/explain/inquiry.h"

#include <algorithm>

namespace rnicsim::cli {
namespace {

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

}  // namespace

void Inquiry::consider(const Candidate& candidate) {
    constexpr double clearly = 0.02;
    const std::string flaw =
        candidate.settings.empty() ? std::string{candidate.obstacle} : flaw_of(trials_.of(candidate.settings), flow_);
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

void Inquiry::consider_foreign(const Candidate& candidate) {
    const auto is_known = [&](const Gain& each) {
        return each.resource == candidate.resource || each.settings == candidate.settings;
    };
    if (!candidate.settings.empty() && !is_own_limit(candidate.resource) &&
        std::ranges::none_of(flow_.gains, is_known) && rate_gain(candidate.settings) >= little_gain) {
        flow_.gains.push_back(gain_of(candidate.resource, candidate.settings));
    }
}

void Inquiry::find_ties() {
    // Twice of everything gains about 100%, and must beat the best by `little_gain`.
    if (best_gain() < 1 - little_gain) {
        join_those_needed(without_gain(busy_enough_to_tie));
    }
}

void Inquiry::find_hidden_ties(const std::function<std::vector<Candidate>(const FlowOutcome&)>& candidates_in) {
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

double Inquiry::best_gain() const {
    return flow_.gains.empty() ? 0 : std::ranges::max(flow_.gains, {}, &Gain::rate).rate;
}

Gain Inquiry::gain_of(const std::string& resource, const Overrides& settings) const {
    const FlowOutcome& after = trials_.of(settings).flows.at(flow_.subject.key());
    const double rate = after.rate_over(flow_.before) - 1;
    return {resource, settings, after, rate, 1 - after.p99_ns / flow_.before.p99_ns, {}, rate};
}

double Inquiry::rate_gain(const Overrides& settings) const {
    return flaw_of(trials_.of(settings), flow_).empty() ? gain_of("", settings).rate : 0;
}

double Inquiry::try_rate(const Overrides& settings) {
    trials_.run({settings});
    return rate_gain(settings);
}

std::vector<const Gain*> Inquiry::without_gain(double least_pressure) const {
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

bool Inquiry::join_those_needed(std::vector<const Gain*> tight) {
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

void Inquiry::join(const std::vector<const Gain*>& tight) {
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

}  // namespace rnicsim::cli
