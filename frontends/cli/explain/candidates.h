// Which reliefs to try for a flow, and the settings that make each.
#pragma once

#include "frontends/cli/explain/trial.h"

#include "testbenches/workloads/flow/flow_params.h"

namespace rnicsim::cli {

struct Candidate {
    std::string resource;       ///< Where a relief covers several, such as the PCIe links of all senders, the busiest.
    double pressure = 0;        ///< See `Suspect`.
    Overrides settings;         ///< Empty if the resource cannot be relieved.
    std::string_view obstacle;  ///< Why not.
};

class Candidates {
public:
    /// `scenario` is what the source gives.
    Candidates(const ScenarioSource& source, const Scenario& scenario);

    /// For each resource and limit of which the subject has used anything. Some have two.
    [[nodiscard]] std::vector<Candidate> of(const Subject& subject, const FlowOutcome& outcome) const;
    /// For one of those alone.
    [[nodiscard]] std::vector<Candidate> of(const Subject& subject, FlowOutcome outcome,
                                            const std::string& resource) const;

private:
    [[nodiscard]] Overrides settings_for(Scenario& relieved) const;
    [[nodiscard]] Overrides host_settings_for(Scenario& relieved) const;
    [[nodiscard]] bool reaches_every_host(const Overrides& settings, Scenario& relieved) const;

    const Scenario& scenario_;
    Document hardware_;  ///< The scenario without its traffic.
};

}  // namespace rnicsim::cli
