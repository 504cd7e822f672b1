#pragma once

#include "testbenches/workloads/flow_path.h"
#include "testbenches/workloads/flow_stats.h"

namespace rnicsim {

struct Stream;

/// Measures what holds a flow back, from the end of its warmup to its last completion, and names its bottleneck.
class FlowLimits {
public:
    /// How near the flow came to each limit of its own, or the share of its time that it lost to it.
    struct Own {
        double depth = 0;
        double max_rd_atomic = 0;
        double wqe_fetch = 0;
        double offered = 0;
        double rate_limit = 0;
        double congestion_control = 0;
        double rnr = 0;
        double retries = 0;
        double drops = 0;
    };
    struct Bottleneck {
        std::string name;  ///< Empty if nothing was measured.
        double utilisation = 0;
    };
    using Streams = std::vector<std::unique_ptr<Stream>>;

    FlowLimits(System& system, const FlowParams& flow, const FlowStats& stats)
        : path{system, flow}, system_{system}, flow_{flow}, stats_{stats} {}

    void begin(const Streams& streams);
    void end(const Streams& streams);

    [[nodiscard]] const Own& own() const { return own_; }
    [[nodiscard]] const Bottleneck& bottleneck() const { return bottleneck_; }

    FlowPath path;

private:
    /// What all its QPs have lost, in picoseconds.
    struct Waits {
        double fetching = 0;
        double paced = 0;
        double paid = 0;
        double throttled = 0;
        double not_ready = 0;
        double timed_out = 0;
        double resent_bytes = 0;
        double arrived_bytes = 0;
        double connections = 0;  ///< That are used.
    };

    static Waits waits_of(const Streams& streams);
    void measure_own(const Waits& waits);
    [[nodiscard]] Bottleneck judge() const;

    System& system_;
    const FlowParams& flow_;
    const FlowStats& stats_;
    Time began_ = never;
    Waits before_;
    Own own_;
    double discarded_share_ = 0;  ///< Of the payload that crossed the fabric.
    Bottleneck bottleneck_;
};

}  // namespace rnicsim
