#include "testbenches/workloads/support/bottleneck/bottleneck.h"

#include <limits>

#include "testbenches/workloads/support/bottleneck/sender_gains.h"

namespace rnicsim {
namespace {

/// Estimates what relieving each limit would gain the whole flow.
class FlowGains {
public:
    explicit FlowGains(const Evidence& evidence) : seen_{evidence}, own_{evidence.own}, index_{evidence} {
        double mean_length = 0;
        for (const SenderEvidence& sender : evidence.senders) {
            mean_length += sender.lasts / static_cast<double>(evidence.senders.size());
        }
        const double window = own_.depth < mean_length ? own_.depth / mean_length : 1;
        for (const SenderEvidence& sender : evidence.senders) {
            const SenderGains gains{evidence, index_, sender, window};
            senders_.push_back({gains.of_resources(), gains.of_depth(), gains.of_twice_the_requests()});
            busiest_ = std::max(busiest_, gains.busiest());
        }
    }

    /// One for each relief, under the name of the suspect from which a sender gains most.
    [[nodiscard]] std::vector<SenderGains::Gain> of_resources() const {
        struct Relief {
            SenderGains::Gain leading;
            std::vector<double> gains;
        };
        std::map<std::size_t, Relief> reliefs;
        for (std::size_t sender = 0; sender < senders_.size(); ++sender) {
            for (auto [suspect, gain] : senders_[sender].of_resources) {
                gain += 1e-4 * suspect->pressure;  // of those that gain nothing, the fullest
                Relief& relief = reliefs[index_.relief_of(*suspect)];
                relief.gains.resize(senders_.size());
                relief.gains[sender] = std::max(relief.gains[sender], gain);
                relief.leading = gain > relief.leading.gain ? SenderGains::Gain{suspect, gain} : relief.leading;
            }
        }
        std::vector<SenderGains::Gain> all;
        all.reserve(reliefs.size());
        for (const auto& [number, relief] : reliefs) {
            const Suspect& leading = *relief.leading.suspect;
            const double at_work = of_all(relief.gains);
            const bool ends_lone_fetches =
                leading.rank == Suspect::Rank::fetch_depth && seen_.one_at_a_time == &OwnLimits::max_rd_atomic;
            const double gain = ends_lone_fetches ? with_fewer_timeouts(at_work)
                                                  : with_fewer_retries(leading, beside_timeouts(at_work));
            all.push_back({named_for(leading), within_load(gain)});
        }
        return all;
    }

    [[nodiscard]] double of_depth() const {
        const double gain = of_all(of_each(&Gains::of_depth));
        return within_load(seen_.one_at_a_time == &OwnLimits::depth ? with_fewer_timeouts(gain) : gain);
    }

    /// Twice the messages spread the start and the end over twice the time.
    [[nodiscard]] double of_count() const {
        double busy = busiest_;
        for (const SenderEvidence& sender : seen_.senders) {
            busy += sender.share * sender.without_payload;
        }
        const double idle = 1 - std::min(1.0, std::max(busy, own_.offered));
        return gain_of_saving((seen_.beyond_window == 0 ? idle : std::min(idle, seen_.ramp)) / 2);
    }

    [[nodiscard]] double of_offered() const {
        const double keeping_up = 0.98 - seen_.ramp;  // the last request is done only after the schedule's end
        if (has_backlog()) {
            return 0;
        }
        const double gain = gain_of_saving(own_.offered / 2);
        return own_.offered >= keeping_up
                   ? gain
                   : std::min({gain, mean_of(of_each(&Gains::of_twice_the_requests)), 0.7 * headroom(own_.depth)});
    }

    /// Without the wait, the flow speeds up until a server is saturated with useful work.
    [[nodiscard]] double of_waiting(double share, double useful) const {
        return within_load(std::min(gain_of_saving(share), headroom(busiest_with(useful))));
    }

    /// For congestion control and the window of a recovery. All flows go without it, so this one gains only what is
    /// idle.
    [[nodiscard]] double of_restraint(double share) const {
        double gain = of_waiting(share, 1);
        for (const Suspect& each : seen_.suspects) {
            const bool is_shared = each.serves() && each.carries_payload && kind_of(each.name) != "cpu";
            gain = is_shared ? std::min(gain, headroom(each.utilisation)) : gain;
        }
        return gain;
    }

    /// Drops at a saturated receiver or port are no loss: it could not have taken more.
    [[nodiscard]] double of_drops() const {
        double gain = gain_of_saving(own_.drops);
        for (const Suspect& each : seen_.suspects) {
            // The wait for a receive's WQE goes with the lack of receives, unless it has filled the buffer.
            gain = each.receives && (each.is_overrun || kind_of(each.name) != "nic.receive_wqe_fetch")
                       ? std::min(gain, headroom((1 - seen_.discarded) * each.pressure))
                       : gain;
        }
        return gain;
    }

private:
    /// Only the outcome is kept, since the path of each sender of an all-to-all has every host on it.
    struct Gains {
        std::vector<SenderGains::Gain> of_resources;
        double of_depth = 0;
        double of_twice_the_requests = 0;
    };

    /// Whether an open loop has more to do than it gets done. A `duration` also cuts off what is merely under way, and
    /// with an empty window it lags only by the batch that it is gathering.
    [[nodiscard]] bool has_backlog() const { return own_.offered < (seen_.has_count ? 0.85 : 0.7) && own_.depth > 0.1; }

    /// A receiver that cannot keep up drops packets, or has a long queue that is sent again after each loss.
    [[nodiscard]] double with_fewer_retries(const Suspect& suspect, double gain) const {
        const bool is_behind = suspect.is_overrun && suspect.carries_payload && !suspect.sends && gain > 0.05;
        return gain + (is_behind ? of_waiting(std::min(own_.retries, seen_.resent), 1 - seen_.resent) : 0);
    }

    /// Only a timeout finds the loss of a lone request. With a second behind it a NAK does, unless that is lost too.
    [[nodiscard]] double with_fewer_timeouts(double gain) const {
        const double still_idle = seen_.idle_anyway * std::min(1.0, 2 * seen_.asked_again);
        return headroom((1 - seen_.idle_anyway) / (1 + gain) + still_idle);
    }

    [[nodiscard]] double beside_timeouts(double gain) const {
        return seen_.idle_anyway == 0 ? gain : gain_of_saving((1 - seen_.idle_anyway) * gain / (1 + gain));
    }

    /// All wires of hosts are relieved together. Where congestion control keeps a full one from having a queue, a
    /// sender seems to gain most from its own, which is not the one to name.
    [[nodiscard]] const Suspect* named_for(const Suspect& leading) const {
        const Suspect* named = &leading;
        for (const Suspect& each : seen_.suspects) {
            const bool is_alike =
                each.carries_payload && kind_of(each.name) == "wire" && kind_of(leading.name) == "wire";
            named =
                is_alike && each.utilisation > std::max(1.5 * leading.utilisation, named->utilisation) ? &each : named;
        }
        return named;
    }

    [[nodiscard]] std::vector<double> of_each(double Gains::*gain) const {
        std::vector<double> gains;
        std::ranges::transform(senders_, std::back_inserter(gains), gain);
        return gains;
    }

    [[nodiscard]] double mean_of(const std::vector<double>& gains) const {
        double mean = 0;
        for (std::size_t index = 0; index < gains.size(); ++index) {
            mean += seen_.senders[index].share * gains[index];
        }
        return mean;
    }

    /// With `duration` the senders' rates add up. With `count` the flow ends with its slowest sender.
    [[nodiscard]] double of_all(const std::vector<double>& gains) const {
        if (!seen_.has_count) {
            return mean_of(gains);
        }
        double before = 1e-9;
        double after = 1e-9;
        for (std::size_t index = 0; index < gains.size(); ++index) {
            before = std::max(before, seen_.senders[index].lasts);
            after = std::max(after, seen_.senders[index].lasts / (1 + gains[index]));
        }
        // Where senders have different limits, each counts for a little.
        const double gain = std::max(before / after - 1, 0.15 * mean_of(gains));
        const double steady = 1 - std::min(seen_.ramp, 1 - busiest_);
        return gain_of_saving(steady * gain / (1 + gain));
    }

    /// The most that anything would be busy with the flow, if only this share of its packets were sent.
    [[nodiscard]] double busiest_with(double useful) const {
        double most = 0;
        for (const Suspect& each : seen_.suspects) {
            // A packet that the receiver discards gets no further than its engine.
            const bool is_behind_engine =
                each.receives && each.name.starts_with("host") && !each.name.ends_with("engine");
            const double ahead_of_engine = each.serves() ? useful * each.utilisation : 0;
            most = std::max(most, each.own_share * (is_behind_engine ? each.pressure : ahead_of_engine));
        }
        return most;
    }

    /// An open loop can at most catch up with its schedule.
    [[nodiscard]] double within_load(double gain) const {
        const double lag = headroom(own_.offered * (1 - own_.drops));
        return seen_.is_open_loop && gain > lag ? lag + (gain - lag) * 1e-3 : gain;  // the larger is the surer to do so
    }

    const Evidence& seen_;
    const OwnLimits& own_;
    const SuspectIndex index_;
    std::vector<Gains> senders_;
    double busiest_ = 0;
};

}  // namespace

std::string_view kind_of(std::string_view resource) {
    if (is_own_limit(resource)) {
        return resource.substr(resource.rfind('.') + 1);
    }
    if (resource.ends_with(".pause")) {
        return "pause";
    }
    if (!resource.starts_with("host")) {
        return resource.find(".to_host") != std::string_view::npos ? "wire" : "uplink";
    }
    return resource.substr(resource.find('.') + 1);
}

std::vector<Bottleneck> rank_limits(const Evidence& evidence) {
    const OwnLimits& own = evidence.own;
    if (evidence.died_of != nullptr) {
        return {{evidence.name_of(evidence.died_of), own.*evidence.died_of, std::numeric_limits<double>::infinity()}};
    }
    const FlowGains gains{evidence};
    std::vector<Bottleneck> all;
    const auto add_own = [&](double OwnLimits::*limit, double gain) {
        all.push_back({evidence.name_of(limit), own.*limit, gain});
    };
    if (evidence.is_open_loop && !evidence.overruns) {
        add_own(&OwnLimits::offered, gains.of_offered());
    }
    const Suspect* fullest = nullptr;
    for (const auto& [suspect, gain] : gains.of_resources()) {
        all.push_back({suspect->name, suspect->utilisation, gain});
        fullest = fullest == nullptr || suspect->pressure > fullest->pressure ? suspect : fullest;
    }
    if (!evidence.overruns) {
        add_own(&OwnLimits::depth, gains.of_depth());
        all.push_back({evidence.name_of_count(), own.depth, gains.of_count()});
    }
    add_own(&OwnLimits::congestion_control, gains.of_restraint(own.congestion_control));
    add_own(&OwnLimits::recovery_window, gains.of_restraint(own.recovery_window));
    add_own(&OwnLimits::rnr, gains.of_waiting(own.rnr, 1 - evidence.resent));
    add_own(&OwnLimits::retries, gains.of_waiting(own.retries, 1 - evidence.resent));
    add_own(&OwnLimits::drops, gains.of_drops());
    std::ranges::stable_sort(all, std::greater{}, &Bottleneck::gain);

    // If even a longer flow would gain little, several limits hide each other, and the fullest is one of them.
    const bool is_long_enough = all.front().gain < 0.1 && evidence.ramp < 0.2;
    if (all.front().name == evidence.name_of_count() && is_long_enough && fullest != nullptr &&
        fullest->pressure > 0.5) {
        const auto hidden = std::ranges::find(all, fullest->name, &Bottleneck::name);
        hidden->gain = all.front().gain;
        std::rotate(all.begin(), hidden, hidden + 1);
    }
    return all;
}

}  // namespace rnicsim
