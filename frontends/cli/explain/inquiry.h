#pragma once

#include <functional>

#include "frontends/cli/explain/explanation.h"

namespace rnicsim::cli {

/// A relief that gains less has run into another limit at once.
inline constexpr double little_gain = 0.1;

/// The experiments on one flow.
class Inquiry {
public:
    Inquiry(FlowExplanation& flow, Trials& trials) : flow_{flow}, trials_{trials} {}

    /// Of several reliefs of one resource, the first stays unless another is clearly better.
    void consider(const Candidate& candidate);
    /// Another flow's resource may be the cause of what holds this one, as a slow receiver is of a bystander's pauses.
    void consider_foreign(const Candidate& candidate);
    /// Limits that are equally tight each gain little alone, so the busy ones that do are relieved together.
    void find_ties();
    /// A limit may show in no gauge until the one before it is gone. So if nothing has gained much, this relieves
    /// everything at once, and then also what only that run has used.
    void find_hidden_ties(const std::function<std::vector<Candidate>(const FlowOutcome&)>& candidates_in);

    [[nodiscard]] double best_gain() const;

private:
    [[nodiscard]] Gain gain_of(const std::string& resource, const Overrides& settings) const;
    [[nodiscard]] double rate_gain(const Overrides& settings) const;
    double try_rate(const Overrides& settings);
    /// A longer flow is another flow, and so no part of a tie.
    [[nodiscard]] std::vector<const Gain*> without_gain(double least_pressure) const;
    /// If these reliefs together gain clearly more than the best so far, it leaves out all that they can do that
    /// without, the least busy first, and joins the rest.
    bool join_those_needed(std::vector<const Gain*> tight);
    void join(const std::vector<const Gain*>& tight);

    FlowExplanation& flow_;
    Trials& trials_;
    std::map<std::string, double> pressures_;
};

}  // namespace rnicsim::cli
