// Ultra Ethernet's NSCC, by the rules and constants of the consortium's simulator: a window that goes by ECN marks and
// the queueing delay together, and that falls at once to what gets through when an incast begins.
#pragma once

#include <cmath>

#include "models/nic/blocks/congestion_control.h"

namespace rnicsim::nic {

class Nscc final : public RateControl {
public:
    struct Params {
        std::optional<Time> target;
        double gamma = 0.8;
        double max_window = 1.5;
        bool quick_adapt = true;

        void describe(Schema& s) {
            s.field("target", target, {100ns, 1s},
                    "The queueing delay that NSCC aims at. If not given, the network's longest round trip, or 3/4 of "
                    "it with trimming");
            s.field("gamma", gamma, {0.01, 1.0},
                    "NSCC cuts its window by this times the share of the mean delay that is above its target");
            s.field("max_window", max_window, {0.1, 100.0},
                    "NSCC's first and largest window, in bandwidth-delay products of the QP's path");
            s.flag("quick_adapt", quick_adapt,
                   "Whether NSCC sets its window to what got through, when losses or a long delay leave it under an "
                   "eighth of the largest");
        }
    };

    Nscc(const BlockContext& context, const Params& params)
        : context_{context},
          params_{params},
          network_{context.network()},
          base_rtt_{network_.round_trip},
          target_{params.target.value_or(network_.trims ? base_rtt_ * 3 / 4 : base_rtt_)},
          scale_{bytes_of(context.port_rate * base_rtt_) / reference_bdp},
          window_{most()} {}

    void on_start(const QpInfo& qp, Time /*now*/) override { mtu_ = bytes_of(qp.mtu); }

    [[nodiscard]] Needs needs() const override { return Needs::each_ack; }
    BitRate rate(Time /*now*/) override { return context_.port_rate; }
    /// The next packet must fit in the window too.
    [[nodiscard]] Bytes window() const override { return Bytes{std::llround(std::max(window_ - mtu_, 0.0)) + 1}; }

    void on_ack(Time now, const Acknowledgement& ack) override {
        const double bytes = bytes_of(ack.bytes);
        achieved_ += bytes;
        to_ignore_ -= bytes;
        since_adjusting_ += bytes;
        if (!ack.round_trip) {
            return;
        }
        base_rtt_ = std::min(base_rtt_, *ack.round_trip);
        const Time delay = *ack.round_trip - base_rtt_;
        // A long delay without a mark is that of a queue which has drained since.
        add_delay(!ack.is_marked && delay > target_ ? base_rtt_ / 4 : delay);
        if (adapts_quickly(now, ack.is_marked, delay > 4 * target_, ack.in_flight)) {
            return;
        }
        if (!ack.is_marked) {
            increase(bytes, delay);
        } else if (delay >= target_) {
            decrease(now);
        }
        adjust(now);
    }

    void on_packet_lost(Time now, const LostPacket& packet) override {
        to_ignore_ -= bytes_of(packet.payload);
        if (packet.cause == Loss::nak) {
            add_delay(network_.round_trip);
            has_had_nak_ = true;
            if (adapts_quickly(now, true, true, packet.in_flight)) {
                return;
            }
        }
        set_window(window_ - bytes_of(packet.payload));
    }

private:
    // The constants are for 100 Gb/s and 12 us, and are scaled from there.
    static constexpr double reference_bdp = 150'000;
    static constexpr Time reference_delay = 12us;

    static double bytes_of(Bytes size) { return static_cast<double>(size.count()); }
    [[nodiscard]] double most() const {
        return params_.max_window * bytes_of(context_.port_rate * (base_rtt_ + network_.send_latency));
    }
    void set_window(double bytes) { window_ = std::max(std::min(bytes, most()), mtu_); }
    void add_delay(Time delay) { mean_delay_ns_ += 0.0125 * (to_ns(delay) - mean_delay_ns_); }

    /// Whether it has acted, or the news is of a packet from before it last did.
    bool adapts_quickly(Time now, bool is_bad_news, bool is_alarming, Bytes in_flight) {
        bool has_acted = to_ignore_ > 0 && is_bad_news;
        if (!has_acted && now > period_end_) {
            has_acted =
                params_.quick_adapt && period_end_ != Time{} && (has_had_nak_ || is_alarming) && achieved_ < most() / 8;
            if (has_acted) {
                set_window(achieved_);
                to_ignore_ = bytes_of(in_flight);
                has_had_nak_ = false;
            }
            achieved_ = 0;
            period_end_ = now + base_rtt_ + target_;
        }
        if (has_acted) {
            credit_ = since_adjusting_ = 0;
        }
        return has_acted;
    }

    void increase(double bytes, Time delay) {
        if (delay >= target_) {
            credit_ += 5 * mtu_ * scale_ * bytes;
            return;
        }
        without_delay_ = delay < 1us ? without_delay_ + bytes : 0;
        is_racing_ = without_delay_ > window_ || (is_racing_ && without_delay_ > 0);
        if (is_racing_) {
            set_window(window_ + 0.25 * scale_ * bytes);
        } else {
            credit_ += 4 * mtu_ * scale_ * bytes * to_ns(target_ - delay) / to_ns(reference_delay);
        }
    }

    void decrease(Time now) {
        is_racing_ = false;
        without_delay_ = 0;
        if (mean_delay_ns_ > to_ns(target_) && now >= next_cut_) {
            next_cut_ = now + base_rtt_;
            set_window(window_ * std::max(0.5, 1 - params_.gamma * (1 - to_ns(target_) / mean_delay_ns_)));
        }
    }

    void adjust(Time now) {
        const bool is_due = now >= next_nudge_;
        if (is_due || since_adjusting_ > 8 * mtu_) {
            set_window(window_ + credit_ / window_ + (is_due ? 0.15 * mtu_ * scale_ : 0));
            credit_ = since_adjusting_ = 0;
            next_nudge_ = is_due ? now + network_.round_trip : next_nudge_;
        }
    }

    const BlockContext& context_;
    const Params& params_;
    const NetworkFacts& network_;
    Time base_rtt_;
    Time target_;
    double scale_;
    double window_;  ///< This and the next six are bytes.
    double mtu_ = 1;
    double credit_ = 0;  ///< Times the window.
    double since_adjusting_ = 0;
    double without_delay_ = 0;
    double achieved_ = 0;
    double to_ignore_ = 0;
    double mean_delay_ns_ = 0;
    Time period_end_{};
    Time next_cut_{};
    Time next_nudge_{};
    bool has_had_nak_ = false;
    bool is_racing_ = false;
};

}  // namespace rnicsim::nic
