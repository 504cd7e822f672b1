#pragma once

#include <memory>

#include "testbenches/system/system.h"
#include "testbenches/workloads/flow/flow_limits.h"
#include "testbenches/workloads/flow/flow_params.h"
#include "testbenches/workloads/flow/flow_stats.h"
#include "testbenches/workloads/workload.h"

namespace rnicsim {

class AtomicWords;
struct FlowProcess;
class Receiver;
class Sender;
struct Stream;

/// A `[[flow]]`: verbs programs on its senders and receivers, which check the bytes that arrive.
class Flow final : public Workload {
public:
    /// All flows share `together`, which is null if there is only one.
    Flow(System& system, const FlowParams& asked, Interval* together);
    ~Flow() override;

    /// Creates and connects the QPs, on the calling thread.
    void set_up() override;
    /// Starts the threads, at this instant.
    void start() override;

    [[nodiscard]] std::optional<double> share_set_up() const override;
    [[nodiscard]] Progress progress(Time elapsed) const override;
    [[nodiscard]] Json results() const override;
    [[nodiscard]] Distributions distributions() const override;
    [[nodiscard]] std::vector<std::string> failures(const std::vector<Expectation>& expectations) const override;
    [[nodiscard]] std::map<unsigned, std::uint64_t> messages_by_host() const override;
    [[nodiscard]] bool has_window() const override { return true; }

    [[nodiscard]] const FlowParams& params() const { return params_; }
    [[nodiscard]] const FlowStats& stats() const { return stats_; }

    [[nodiscard]] const std::map<unsigned, std::vector<unsigned>>& routes() const { return routes_; }

    [[nodiscard]] const FlowLimits& limits() const { return limits_; }

private:
    /// A process of its own, or with `is_shared` that of all the flow's threads in this role on the host.
    FlowProcess& process_on(unsigned host, bool receives, bool is_shared);
    std::unique_ptr<Receiver> make_receiver(const Stream& first, unsigned host, std::size_t streams,
                                            std::size_t senders);
    void narrow_together(Interval own);
    void begin_measuring();
    void send(Sender& sender, Stream& stream);
    /// How far the threads of an open loop have got through their schedules.
    [[nodiscard]] Time schedule_reached() const;

    System& system_;
    const FlowParams params_;
    const bool has_less_depth_;  ///< Than was asked for.
    const bool has_less_inline_;
    const std::map<unsigned, std::vector<unsigned>> routes_;  ///< The receivers of each sender.
    FlowStats stats_;
    std::vector<std::unique_ptr<FlowProcess>> processes_;
    std::map<std::pair<unsigned, bool>, FlowProcess*> latest_processes_;
    std::map<unsigned, std::unique_ptr<AtomicWords>> words_;
    std::vector<std::unique_ptr<Receiver>> receivers_;
    std::vector<std::unique_ptr<Stream>> streams_;
    std::vector<std::unique_ptr<Sender>> senders_;
    std::size_t senders_ended_ = 0;
    std::size_t streams_arrived_ = 0;
    FlowLimits limits_;
    Alarm warmup_end_;
    Alarm duration_end_;
};

}  // namespace rnicsim
