#pragma once

#include "models/nic/qp_tally.h"
#include "sim/base/fifo.h"
#include "testbenches/workloads/flow/flow_params.h"
#include "testbenches/workloads/flow/flow_stats.h"

namespace rnicsim {

/// Follows the messages of one of a flow's connections to where they land: for its rates, its drops and its delivery
/// times. Software at either end could know none of these.
class PayloadMeter final : public nic::PayloadObserver {
public:
    /// `writes` is `FlowVerb::Shape::writes`.
    PayloadMeter(const FlowParams& flow, FlowStats& stats, Throughput& sender, std::uint32_t writes)
        : flow_{flow}, stats_{stats}, sender_{sender}, writes_{writes} {}

    void on_landed(const nic::Landing& landing) override;
    void on_left(nic::Piece piece, Interval on_wire) override;

    /// The sender has polled the success of its next request. It `is_measured` unless the warmup is still on.
    void on_succeeded(bool is_measured);
    /// The receiver has polled the next message that has landed.
    void on_polled(Time at);

private:
    /// The message that is passing one place. It counts only once it is whole.
    class Passing {
    public:
        void add(nic::Piece piece, Interval passing, const FlowStats& stats);
        [[nodiscard]] Amount amount() const;
        [[nodiscard]] double bytes_together() const { return bytes_together_; }

    private:
        std::uint32_t length_ = 0;
        double bytes_ = 0;
        double bytes_together_ = 0;
        double last_share_ = 0;
    };

    void count_reception(std::uint64_t request);

    const FlowParams& flow_;
    FlowStats& stats_;
    Throughput& sender_;
    std::uint32_t writes_;
    std::uint32_t writes_landed_ = 0;  ///< Of the message that is arriving.
    Passing leaving_;
    Passing at_port_;
    Passing on_bus_;
    Time committed_{};
    std::uint64_t last_request_ = UINT64_MAX;
    Fifo<Time> unpolled_;  ///< When the messages that have landed, and that the receiver has yet to poll, were posted.

    std::uint64_t succeeded_ = 0;
    std::uint64_t unmeasured_ = 0;
    /// Whether each request from `succeeded_` on has been received, before it is known whether it is measured.
    Fifo<std::uint8_t> early_receptions_;
};

}  // namespace rnicsim
