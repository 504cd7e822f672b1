#include "testbenches/workloads/bottleneck.h"

#include <algorithm>

namespace rnicsim {
namespace {

using Rank = Suspect::Rank;

/// What a rate gains if this share of the time is saved.
double gain_of_saving(double share) { return share / std::max(1 - share, 1e-9); }

/// What a rate can gain until something that is this busy is saturated.
double headroom(double utilisation) { return gain_of_saving(1 - utilisation); }

bool serves(const Suspect& suspect) { return suspect.rank <= Rank::server; }

/// The cause among the suspects that are about as full as the fullest.
const Suspect* fullest_cause(const std::vector<Suspect>& suspects) {
    double highest = 0;
    for (const Suspect& each : suspects) {
        highest = std::max(highest, each.pressure);
    }
    const Suspect* found = nullptr;
    for (const Suspect& each : suspects) {
        // A server that holds others up has no idle time to speak of, while a window has slack as it is refilled.
        const bool is_full = each.pressure >= (serves(each) ? 0.97 : 0.9) * highest;
        // A wait counts with the time of its partner, but is no cause if nearly all of that is the partner's.
        const bool is_own_doing = each.utilisation >= 0.2 * each.pressure;
        const bool is_likelier = found == nullptr || (each.rank != found->rank ? each.rank < found->rank
                                                                               : each.utilisation > found->utilisation);
        found = is_full && is_own_doing && is_likelier ? &each : found;
    }
    return found;
}

/// Estimates what relieving each limit would gain, where 0.25 is 25% more rate.
class Gains {
public:
    explicit Gains(const Evidence& evidence)
        : seen_{evidence}, own_{evidence.own}, fullest_{fullest_cause(evidence.suspects)} {}

    [[nodiscard]] const Suspect* fullest() const { return fullest_; }

    /// Twice as much of it saves half of the flow's time there, and of the time in its queue.
    [[nodiscard]] double of(const Suspect& suspect) const {
        const double queueing = &suspect == fullest_ ? seen_.waiting : 0;
        const double time = std::min(suspect.utilisation, suspect.utilisation * suspect.own_share + queueing);
        return within_load(gain_of_saving(time / 2));
    }

    [[nodiscard]] double of_depth() const {
        return seen_.fits_in_window ? 0 : within_load(std::min(of_more_load(seen_.ramp), own_.depth));
    }

    /// Twice the messages spread the start and the end over twice the time.
    [[nodiscard]] double of_count() const {
        const double idle = 1 - std::max(busiest(), own_.offered);
        return gain_of_saving((seen_.fits_in_window ? idle : std::min(idle, seen_.ramp)) / 2);
    }

    [[nodiscard]] double of_offered() const {
        constexpr double keeping_up = 0.98;
        const double gain = gain_of_saving(own_.offered / 2);
        return own_.offered >= keeping_up ? gain : std::min({gain, of_more_load(0), headroom(own_.depth)});
    }

    /// Without the wait, the flow speeds up until a server is saturated with useful work.
    [[nodiscard]] double of_waiting(double share, double useful = 1) const {
        return within_load(std::min(gain_of_saving(share), headroom(useful * busiest_server())));
    }

    /// Drops at a saturated receiver or port are no loss: it could not have taken more.
    [[nodiscard]] double of_drops() const {
        double gain = gain_of_saving(own_.drops);
        for (const Suspect& each : seen_.suspects) {
            gain = each.receives ? std::min(gain, headroom((1 - seen_.discarded) * each.pressure)) : gain;
        }
        return gain;
    }

private:
    [[nodiscard]] double busiest() const { return fullest_ != nullptr ? fullest_->pressure : 0; }

    [[nodiscard]] double busiest_server() const {
        double most = 0;
        for (const Suspect& each : seen_.suspects) {
            most = std::max(most, serves(each) ? each.utilisation * each.own_share : 0);
        }
        return most;
    }

    /// Twice the requests take what is idle, and some of what other traffic has, unless they only wait longer.
    [[nodiscard]] double of_more_load(double ramp) const {
        double gain = 1;
        for (const Suspect& each : seen_.suspects) {
            const double taken = (1 - each.own_share) / (1 + each.own_share) * (1 - seen_.waiting);
            gain = std::min(gain, std::max(taken, headroom(std::min(1.0, each.pressure + ramp))));
        }
        return gain;
    }

    /// An open loop can at most catch up with its schedule.
    [[nodiscard]] double within_load(double gain) const {
        return seen_.is_open_loop ? std::min(gain, headroom(own_.offered * (1 - own_.drops))) : gain;
    }

    const Evidence& seen_;
    const OwnLimits& own_;
    const Suspect* fullest_;
};

}  // namespace

Bottleneck judge(const Evidence& evidence) {
    const Gains gains{evidence};
    const OwnLimits& own = evidence.own;
    Bottleneck best;
    double most = -1;
    const auto consider = [&](const std::string& name, double utilisation, double gain) {
        if (gain > most) {
            most = gain;
            best = {name, utilisation};
        }
    };
    const auto consider_own = [&](const char* name, double utilisation, double gain) {
        consider(evidence.prefix + name, utilisation, gain);
    };
    if (evidence.is_open_loop) {
        consider_own("offered", own.offered, gains.of_offered());
    }
    if (const Suspect* fullest = gains.fullest()) {
        consider(fullest->name, fullest->utilisation, gains.of(*fullest));
        for (const Suspect& each : evidence.suspects) {
            if (fullest->own_share < 0.5 && serves(each)) {
                consider(each.name, each.utilisation, gains.of(each));
            }
        }
    }
    consider_own("depth", own.depth, gains.of_depth());
    consider_own("count", own.depth, gains.of_count());
    consider_own("congestion_control", own.congestion_control, gains.of_waiting(own.congestion_control));
    consider_own("rnr", own.rnr, gains.of_waiting(own.rnr, 1 - evidence.resent));
    consider_own("retries", own.retries, gains.of_waiting(own.retries, 1 - evidence.resent));
    consider_own("drops", own.drops, gains.of_drops());
    return best;
}

}  // namespace rnicsim
