#pragma once

#include "testbenches/workloads/flow/flow_params.h"
#include "testbenches/workloads/flow/flow_stats.h"
#include "testbenches/workloads/flow/flow_waits.h"
#include "testbenches/workloads/support/bottleneck/flow_path.h"

namespace rnicsim {

struct Evidence;

/// Measures what holds a flow back, over the time that its rates are taken over, and names its bottleneck.
class FlowLimits {
public:
    FlowLimits(System& system, const FlowParams& flow, const FlowStats& stats)
        : path{system}, system_{system}, flow_{flow}, stats_{stats} {}

    void begin(const Streams& streams);
    /// At the end of the flow's `duration`, if it has one. An open loop has by then posted all that was due before
    /// `schedule_reached`.
    void end(Time schedule_reached);
    /// Once all its messages have arrived or are lost.
    void conclude(Time schedule_reached);

    [[nodiscard]] FlowPath::Cargo cargo() const;
    [[nodiscard]] const OwnLimits& own() const { return own_; }
    [[nodiscard]] const Bottleneck& bottleneck() const { return bottleneck_; }
    /// If that is a close call, it and the other limits that may be the one, the likeliest first.
    [[nodiscard]] const std::vector<Bottleneck>& contenders() const { return contenders_; }
    /// The resources on its path, and the limits of its own.
    [[nodiscard]] const std::vector<Suspect>& suspects() const { return suspects_; }

    FlowPath path;

private:
    [[nodiscard]] FlowPath::Loads loads() const;
    void measure_windows(Evidence& evidence) const;
    void measure_losses(Evidence& evidence) const;
    void measure_senders(Evidence& evidence) const;
    [[nodiscard]] double share_of_schedule() const;

    System& system_;
    const FlowParams& flow_;
    const FlowStats& stats_;
    Interval measured_{never, never};
    Time schedule_kept_{};  ///< Of `measured_`.
    FlowWaits waits_;
    OwnLimits own_;
    std::vector<Suspect> suspects_;
    Bottleneck bottleneck_;
    std::vector<Bottleneck> contenders_;
};

}  // namespace rnicsim
