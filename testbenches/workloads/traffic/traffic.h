#pragma once

#include "testbenches/workloads/traffic/flow_log.h"

namespace rnicsim::traffic {

/// A `[[traffic]]`: flows from a file or a distribution, each timed from its own start.
class Traffic final : public Workload {
public:
    Traffic(System& system, TrafficParams params);

    void write_files(const FileOpener& open) override { log_.emplace(params_, system_.config(), open); }
    void set_up() override;
    void start() override;

    [[nodiscard]] Progress progress(Time elapsed) const override;
    [[nodiscard]] Json results() const override;
    [[nodiscard]] Distributions distributions() const override { return {{"completion_ns", &all_.completion}}; }
    [[nodiscard]] std::vector<std::string> failures(const std::vector<Expectation>& expectations) const override;
    [[nodiscard]] std::map<unsigned, std::uint64_t> messages_by_host() const override;

private:
    /// Of flows that have succeeded, and started after the warmup.
    struct Statistics {
        void add(const Delivery& ended, std::optional<Time> alone);
        void add_to(Json& json) const;

        std::uint64_t bytes = 0;
        Histogram completion;
        Histogram slowdown;  ///< A microsecond stands for 1.
    };

    void on_delivery(const Delivery& ended);
    [[nodiscard]] std::uint64_t failed() const;

    System& system_;
    const TrafficParams params_;
    const TrafficParams::Reading& reading_;
    Carrier carrier_;
    std::optional<FlowLog> log_;
    Statistics all_;
    std::map<std::size_t, Statistics> by_size_;
    std::map<ibv_wc_status, std::uint64_t> errors_;
    std::uint64_t ended_ = 0;
    std::uint64_t wrong_ = 0;
    std::uint64_t shared_ = 0;
};

}  // namespace rnicsim::traffic
