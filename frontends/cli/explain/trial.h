// Runs a scenario with changed settings, and keeps of each run only what tells whether a change has helped.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontends/cli/children.h"
#include "frontends/cli/commands.h"
#include "frontends/report/news.h"
#include "frontends/scenario/source.h"
#include "testbenches/workloads/support/bottleneck/bottleneck.h"

namespace rnicsim::cli {

class ScenarioRun;

/// What is explained. Here and below, all the QPs of a program count as one flow.
struct Subject {
    enum class Kind : std::uint8_t { flow, program };

    [[nodiscard]] std::string table() const { return kind == Kind::flow ? "flow" : "program"; }
    /// Unlike its name, this is unique.
    [[nodiscard]] std::string key() const { return table() + '.' + name; }

    Kind kind = Kind::flow;
    std::string name;
    std::size_t index = 0;  ///< Among the scenario's tables of its kind.
};

struct FlowOutcome {
    double gbps = 0;
    double mpps = 0;
    double p99_ns = 0;  ///< Of the round trip if the flow has responses, and else of the latency.
    std::uint64_t failed = 0;
    std::string bottleneck;              ///< The quick verdict.
    std::vector<Bottleneck> contenders;  ///< See `FlowLimits`.
    std::vector<Suspect> suspects;
    std::vector<unsigned> senders;
    std::vector<unsigned> receivers;

    /// With a mix of sizes, bytes say more than messages. Empty messages have none.
    [[nodiscard]] double rate_over(const FlowOutcome& before) const {
        return before.gbps > 0 ? gbps / before.gbps : mpps / before.mpps;
    }
};

struct Trial {
    /// What a run that has ended tells another process, and the trial that this makes there.
    static std::string told_by(ScenarioRun& simulation, const Json& results);
    static Trial of(const std::string& told);

    Ending ending;
    std::map<std::string, FlowOutcome> flows;  ///< By `Subject::key`. Empty if the run did not end.
    std::vector<std::string> failures;
    News news;
    std::uint64_t packets = 0;
    bool has_users_block = false;
};

/// The runs of one scenario. No run is made twice.
class Trials {
public:
    /// `jobs` run at once. One that sends more than `most_packets` is given up.
    Trials(ScenarioSource source, unsigned jobs, std::optional<std::uint64_t> most_packets = {})
        : source_{std::move(source)}, jobs_{jobs}, most_packets_{most_packets} {}

    /// Runs those that are new, side by side. Throws Interrupted.
    void run(const std::vector<Overrides>& changes);
    /// Takes this for the run without changes.
    void adopt(Trial unchanged) { trials_[{}] = std::move(unchanged); }
    /// Of changes that have been run.
    [[nodiscard]] const Trial& of(const Overrides& changes) const { return trials_.at(changes); }
    [[nodiscard]] std::size_t count() const { return trials_.size(); }

private:
    [[nodiscard]] ExitStatus simulate(const Overrides& changes) const;

    ScenarioSource source_;
    unsigned jobs_;
    std::optional<std::uint64_t> most_packets_;
    std::map<Overrides, Trial> trials_;
};

}  // namespace rnicsim::cli
