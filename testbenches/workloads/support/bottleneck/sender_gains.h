// What one sender of a flow would gain from each relief. It lays the waits of its requests at the door of what is
// busiest where they wait, and asks `WhatIf`. Its factors are fits: see testbenches/benchmark/verdicts.py.
#pragma once

#include "testbenches/workloads/support/bottleneck/suspects.h"
#include "testbenches/workloads/support/bottleneck/what_if.h"

namespace rnicsim {

class SenderGains {
public:
    struct Gain {
        const Suspect* suspect = nullptr;
        double gain = 0;
    };

    /// The evidence and the index must outlive it. `window` is the share of its `depth` that a sender fills while it
    /// lasts.
    SenderGains(const Evidence& evidence, const SuspectIndex& index, const SenderEvidence& sender, double window);

    /// Of the few that its requests wait for.
    [[nodiscard]] std::vector<Gain> of_resources() const;
    [[nodiscard]] double of_depth() const;
    [[nodiscard]] double of_twice_the_requests() const { return what_if_.gain_of({.requests = 2}); }
    /// The highest pressure on what serves it.
    [[nodiscard]] double busiest() const;

private:
    void look_within_fetch_limit();
    void find_causes();
    [[nodiscard]] const Suspect* cause_behind(const Suspect& seeming) const;
    [[nodiscard]] bool has_cycles_to_save() const;
    void divide_time();
    void add_waits();
    /// Its pressure in the time in which the sender is under way.
    [[nodiscard]] double load_on(const Suspect& suspect) const { return std::min(1.0, suspect.pressure / under_way_); }
    [[nodiscard]] double of_relieving(const Suspect& suspect, double saved) const;
    [[nodiscard]] double service_saved_at(const Suspect& suspect) const;
    [[nodiscard]] double of_cause() const;
    [[nodiscard]] double of_busy_servers() const;
    [[nodiscard]] double of_own_cause() const;
    [[nodiscard]] double of_fetch_limit() const;
    [[nodiscard]] double worth_of_more_requests() const;
    [[nodiscard]] double of_core(const Suspect& core) const;
    [[nodiscard]] const Suspect* missing_cache() const;

    const Evidence& seen_;
    const SuspectIndex& index_;
    /// With a `fetch_limit_`, these four are of the requests within it.
    SenderEvidence sender_;
    double window_;
    double in_flight_;
    SenderPath path_;
    double under_way_ = 1;

    const Suspect* fetch_limit_ = nullptr;  ///< `max_rd_atomic`, if that and not `depth` is its window.
    const Suspect* cause_ = nullptr;        ///< On the payload's way.
    const Suspect* own_cause_ = nullptr;    ///< Where `cause_` is mostly other traffic's, among the flow's own.
    const Suspect* ack_cause_ = nullptr;    ///< On the way without payload, if that is about as busy.
    Suspects servers_;                      ///< Those two on the payload's way, and all that work there.

    /// Shares of the time from one request to the next in the same place of the window.
    double measured_ = 0;  ///< What the stages cover.
    double payload_wait_ = 0;
    double ack_wait_ = 0;
    double thread_wait_ = 0;
    double waking_ = 0;
    double missing_ = 0;
    WhatIf what_if_;
};

}  // namespace rnicsim
