// HPCC (Li et al., SIGCOMM 2019): switches report on their ports in each packet, and the sender keeps the busiest of
// them just below full. With n long flows it settles at a load of eta + n * step / line rate, with no standing queue.
#pragma once

#include "models/nic/blocks/congestion_control.h"

namespace rnicsim::nic {

class Hpcc final : public RateControl {
public:
    struct Params {
        double eta = 0.95;
        std::uint32_t max_stage = 0;
        std::optional<BitRate> step;
        BitRate min_rate = 100_Mbps;
        std::optional<Time> base_rtt;

        void describe(Schema& s) {
            s.field("eta", eta, {0.01, 1.0}, "The load at which HPCC holds the busiest port of a path");
            s.field("max_stage", max_stage, {0, 255},
                    "For how many round trips below eta HPCC only adds its step, before it leaps to what is free");
            s.field("step", step, {1_kbps, 1600_Gbps},
                    "What HPCC adds to the rate in each round trip, which makes it fair. If not given, 1/320 of the "
                    "line rate");
            s.field("min_rate", min_rate, {1_kbps, 1600_Gbps}, "HPCC cuts no QP's rate below this");
            s.field("base_rtt", base_rtt, {100ns, 1s},
                    "HPCC's T: its window is its rate times this. If not given, the network's longest round trip "
                    "without queues");
        }
    };

    Hpcc(const BlockContext& context, const Params& params)
        : params_{params},
          base_rtt_{params.base_rtt.value_or(context.network().round_trip + context.network().send_latency)},
          line_rate_{context.port_rate},
          rate_{line_rate_},
          reference_{line_rate_} {}

    [[nodiscard]] Needs needs() const override { return Needs::telemetry; }
    BitRate rate(Time /*now*/) override { return rate_; }
    [[nodiscard]] Bytes window() const override { return std::max(rate_ * base_rtt_, 1_B); }

    void on_ack(Time now, const Acknowledgement& ack) override {
        until_update_ -= ack.bytes;
        Sample busiest;
        for (std::size_t hop = 0; hop < ack.hops.size(); ++hop) {
            busiest = std::max(busiest, sample(hop, ack.hops[hop], now));
        }
        if (busiest.passed == Time{}) {
            return;
        }
        load_ += (busiest.load - load_) * std::min(to_ns(busiest.passed) / to_ns(base_rtt_), 1.0);

        const bool leaps = load_ >= params_.eta || stage_ >= params_.max_stage;
        const auto line = static_cast<double>(line_rate_.count());
        const double wanted =
            static_cast<double>(reference_.count()) * (leaps ? params_.eta / std::max(load_, 1e-6) : 1);
        const BitRate step = params_.step.value_or(BitRate{line_rate_.count() / 320});
        rate_ = std::min(std::max(BitRate{static_cast<std::int64_t>(std::min(wanted, line))} + step, params_.min_rate),
                         line_rate_);
        // The reference moves once a round trip, or one queue would be answered many times over.
        if (until_update_ < 0_B) {
            until_update_ = ack.in_flight;
            reference_ = rate_;
            stage_ = leaps ? 0 : stage_ + 1;
        }
    }

private:
    struct Sample {
        double load = -1;
        Time passed{};

        friend bool operator<(const Sample& a, const Sample& b) { return a.load < b.load; }
    };
    struct Known {
        std::size_t hop = 0;
        wire::HopReport report;
        Time heard{};
    };
    /// A QP on one path needs five. One that sprays meets more ports, and compares each only with itself.
    static constexpr std::size_t most_known = 64;

    Sample sample(std::size_t hop, const wire::HopReport& report, Time now) {
        constexpr Time wrap = wire::HopReport::wrap;
        const auto found = std::ranges::find_if(
            known_, [&](const Known& each) { return each.hop == hop && each.report.port == report.port; });
        if (found == known_.end()) {
            (known_.size() < most_known ? known_.emplace_back()
                                        : *std::ranges::min_element(known_, {}, &Known::heard)) = {hop, report, now};
            return {};
        }
        const Time passed = (report.at - found->report.at + wrap) % wrap;
        const bool is_stale = now - found->heard >= wrap / 2;
        if (!is_stale && (passed == Time{} || passed >= wrap / 2)) {
            return {};  // it is no newer than the last
        }
        const wire::HopReport before = std::exchange(*found, {hop, report, now}).report;
        if (is_stale) {
            return {};
        }
        const Time busy = std::min((report.busy - before.busy + wrap) % wrap, passed);
        return {to_ns(busy) / to_ns(passed) + to_ns(std::min(report.queue, before.queue)) / to_ns(base_rtt_), passed};
    }

    const Params& params_;
    Time base_rtt_;
    BitRate line_rate_;
    BitRate rate_;
    BitRate reference_;
    double load_ = 1;
    std::uint32_t stage_ = 0;
    Bytes until_update_;
    std::vector<Known> known_;
};

}  // namespace rnicsim::nic
