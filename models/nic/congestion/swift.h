// Swift (Kumar et al., SIGCOMM 2020): a window that grows while the round trip is below a target, and shrinks by how
// far it is above. The target rises as the window falls, which makes it fair. Not modelled: its window for the host.
#pragma once

#include <cmath>

#include "models/nic/blocks/congestion_control.h"

namespace rnicsim::nic {

class Swift final : public RateControl {
public:
    struct Params {
        std::optional<Time> base_target;
        Time hop_target = 3us;
        Time flow_range = 100us;
        double step = 1;
        double beta = 0.8;
        double max_cut = 0.5;
        double max_window = 1000;

        void describe(Schema& s) {
            s.field("base_target", base_target, {1ns, 1s},
                    "The round trip that Swift aims at, before what it adds for hops and flows. If not given, 20us or "
                    "twice the network's longest, whichever is more");
            s.field("hop_target", hop_target, {0_ps, 1s}, "What each switch on a QP's path adds to Swift's target");
            s.field("flow_range", flow_range, {0_ps, 1s},
                    "What Swift adds to its target at a window of a tenth of a packet. It adds nothing from 100 "
                    "packets on");
            s.field("step", step, {0.001, 1000.0},
                    "Packets that Swift's window gains in each round trip below its target");
            s.field("beta", beta, {0.01, 1.0},
                    "Swift cuts its window by this times the share of the round trip that is above its target");
            s.field("max_cut", max_cut, {0.01, 0.99},
                    "The share of Swift's window that a loss takes, and the most that any cut does");
            s.field("max_window", max_window, {1.0, 1e7},
                    "Swift's largest window in packets, unless the network's bandwidth-delay product needs more");
        }
    };

    Swift(const BlockContext& context, const Params& params) : context_{context}, params_{params} {}

    void on_start(const QpInfo& qp, Time /*now*/) override {
        const NetworkFacts& network = context_.network();
        mtu_ = static_cast<double>(qp.mtu.count());
        round_trip_ = network.round_trip;
        base_ = params_.base_target.value_or(std::max<Time>(20us, 2 * round_trip_)) + params_.hop_target * qp.switches;
        window_ = static_cast<double>((context_.port_rate * (round_trip_ + network.send_latency)).count()) / mtu_;
        most_ = std::max(params_.max_window, window_);
    }

    [[nodiscard]] Needs needs() const override { return Needs::each_ack; }
    [[nodiscard]] Bytes window() const override { return Bytes{std::llround(std::max(window_, 1.0) * mtu_)}; }

    /// A window below one packet is a pause between packets. One round trip far above the target must not be
    /// multiplied by it.
    BitRate rate(Time /*now*/) override {
        if (window_ >= 1) {
            return context_.port_rate;
        }
        return BitRate{1 + std::llround(window_ * mtu_ * 8e9 / std::min(to_ns(round_trip_), target_ns()))};
    }

    void on_ack(Time now, const Acknowledgement& ack) override {
        timeouts_ = 0;
        if (!ack.round_trip) {
            return;
        }
        round_trip_ = std::max(*ack.round_trip, 1_ps);
        const double excess = 1 - target_ns() / to_ns(round_trip_);
        if (excess < 0) {
            const double packets = static_cast<double>(ack.bytes.count()) / mtu_;
            window_ = std::min(window_ + params_.step * packets / std::max(window_, 1.0), most_);
        } else {
            cut(now, std::min(params_.beta * excess, params_.max_cut));
        }
    }

    void on_loss(Time now, Loss loss) override {
        cut(now, params_.max_cut);
        if (loss == Loss::timeout && ++timeouts_ >= timeouts_to_least) {
            window_ = least_window;
        }
    }

private:
    static constexpr double least_window = 0.01;
    static constexpr unsigned timeouts_to_least = 5;

    [[nodiscard]] double target_ns() const {
        const auto scaled = [](double window) { return 1 / std::sqrt(window); };
        const double share = (scaled(window_) - scaled(100)) / (scaled(0.1) - scaled(100));
        return to_ns(base_) + to_ns(params_.flow_range) * std::clamp(share, 0.0, 1.0);
    }

    void cut(Time now, double share) {
        if (now >= next_cut_) {
            next_cut_ = now + round_trip_;
            window_ = std::max(window_ * (1 - share), least_window);
        }
    }

    const BlockContext& context_;
    const Params& params_;
    double mtu_ = 1;
    double window_ = 1;  ///< In packets.
    double most_ = 1;
    Time base_{};
    Time round_trip_{};
    Time next_cut_{};
    unsigned timeouts_ = 0;
};

}  // namespace rnicsim::nic
