#include "testbenches/workloads/support/bottleneck/sender_gains.h"

#include <utility>

namespace rnicsim {
namespace {

constexpr double saturated = 0.92;
/// Twice the requests gain about this much of what they would in evenly flowing traffic.
constexpr double deepening = 0.67;
/// They gain less again by this much of their wait behind other traffic.
constexpr double rivalry = 0.3;
/// What is saturated may gain nothing alone, but then does with those that are as tight. It counts this much of that.
constexpr double tied = 0.5;

/// Most reliefs double a resource. These do away with it, until something else holds the flow.
bool is_removable(const Suspect& suspect) {
    return is_cache(suspect) || suspect.rank == Suspect::Rank::ordering || suspect.rank == Suspect::Rank::pause;
}

}  // namespace

SenderGains::SenderGains(const Evidence& evidence, const SuspectIndex& index, const SenderEvidence& sender,
                         double window)
    : seen_{evidence},
      index_{index},
      sender_{sender},
      window_{window},
      in_flight_{evidence.in_flight},
      path_{index.path_of(sender)} {
    under_way_ = std::max({sender.lasts - evidence.ramp, 0.3, path_.core != nullptr ? path_.core->pressure : 0});
    for (const Suspect* each : path_.with_payload) {
        under_way_ = std::max(under_way_, each->pressure);
    }
    look_within_fetch_limit();
    find_causes();
    divide_time();
    add_waits();
}

/// READs and atomics that queue for room under `max_rd_atomic` wait for no resource. That limit is then the window, and
/// only the rest of their time decides the rate.
void SenderGains::look_within_fetch_limit() {
    const auto limit = std::ranges::find(path_.with_payload, Suspect::Rank::fetch_depth, &Suspect::rank);
    if (limit == path_.with_payload.end()) {
        return;
    }
    const double queued = std::min({sender_.in_queue, 1 - seen_.on_network, 0.999});
    // Its use is a mean over all senders, so this one's queue may tell more. Bursts of an open loop queue in any case.
    if ((*limit)->pressure < saturated && (seen_.is_open_loop || queued < 0.4)) {
        return;
    }
    fetch_limit_ = *limit;
    std::erase_if(path_.with_payload, [](const Suspect* each) { return each->rank >= Suspect::Rank::fetch_depth; });
    sender_.with_payload -= queued;
    for (double* wait : {&sender_.with_payload, &sender_.without_payload, &sender_.for_misses}) {
        *wait /= 1 - queued;
    }
    in_flight_ *= 1 - queued;
    window_ = 1;
}

void SenderGains::find_causes() {
    cause_ = cause_among(path_.with_payload);
    if (cause_ == nullptr) {
        return;
    }
    // What other traffic fills holds this sender only if its requests wait there.
    const Suspect* nearer = cause_->own_share < 0.5 ? cause_where_waiting(path_.with_payload, sender_) : nullptr;
    if (nearer != nullptr && nearer->pressure >= 0.85 * cause_->pressure) {
        cause_ = nearer;
    }
    cause_ = cause_behind(*cause_);
    // A QP's window is also kept full by what holds up its requests or their ACKs.
    const Suspect* back = cause_among(path_.without_payload);
    if (cause_->rank > Suspect::Rank::send_buffer && back != nullptr && back->rank < Suspect::Rank::pause &&
        back->pressure > saturated && back->own_share > 0.5) {
        cause_ = std::exchange(back, nullptr);
    }
    if (cause_->own_share < 0.5) {
        own_cause_ = cause_among(those_of(path_.with_payload, [](const Suspect& each) {
            return each.own_share > 0.5 && each.rank < Suspect::Rank::send_buffer;
        }));
        own_cause_ = own_cause_ != nullptr && is_own_doing(*own_cause_) ? own_cause_ : nullptr;
    }
    servers_ = those_of(path_.with_payload, [&](const Suspect& each) { return each.serves() || &each == own_cause_; });
    servers_.push_back(cause_);
    if (back != nullptr && is_own_doing(*back) && back->pressure >= 0.9 * cause_->pressure) {
        ack_cause_ = back;
    }
}

/// Some things are full only because of another.
const Suspect* SenderGains::cause_behind(const Suspect& seeming) const {
    // What is sent again keeps all that feeds a receiver full, while the receiver idles between its overflows.
    if (seen_.resent > 0.1 && !seeming.is_overrun) {
        const auto overflows = [](const Suspect& each) { return each.is_overrun && each.utilisation > 0.6; };
        if (const Suspect* receivers = cause_among(those_of(path_.with_payload, overflows))) {
            return receivers;
        }
    }
    // Credits and tags are held while their requests wait in memory, whoever's requests are ahead.
    if (seeming.rank == Suspect::Rank::credits || seeming.rank == Suspect::Rank::tags) {
        const auto holds_them = [&](const Suspect& each) {
            return each.rank == Suspect::Rank::ordering && each.host == seeming.host && each.pressure > 0.8;
        };
        if (const Suspect* ordering = cause_among(those_of(path_.with_payload, holds_them))) {
            return ordering;
        }
    }
    // A pause may come from what is congested on the way of another of the flow's senders.
    const bool is_from_elsewhere = seeming.rank == Suspect::Rank::pause && index_.cause()->rank < Suspect::Rank::pause;
    return is_from_elsewhere ? index_.cause() : &seeming;
}

/// A core that no completion waits for finds only one in each poll, though the window is full.
bool SenderGains::has_cycles_to_save() const { return sender_.for_thread < 0.02 && window_ > 0.9; }

void SenderGains::divide_time() {
    const double at_server = window_ * seen_.at_server.value_or(0);
    const double pressure = cause_ != nullptr ? cause_->pressure : 0;
    measured_ = window_ - at_server;
    // A miss in a cache that is seldom busy takes its time however fast the flow is.
    const bool is_cache_bound = cause_ != nullptr && is_cache(*cause_) && load_on(*cause_) > 0.7;
    missing_ = is_cache_bound ? 0 : measured_ * sender_.for_misses;
    payload_wait_ = measured_ * sender_.with_payload - missing_;
    (ack_cause_ != nullptr && !seen_.at_server ? ack_wait_ : payload_wait_) += measured_ * sender_.without_payload;

    // A READ's stages do not tell its request's wait from its response's. If only one way is saturated, it is there.
    if (ack_cause_ != nullptr && !seen_.at_server && ack_cause_->pressure > std::max(saturated, pressure / 0.7)) {
        ack_wait_ += std::exchange(payload_wait_, 0);
    }

    // A thread that sleeps with its window nearly full is busy waking up, which it would do no more often for more.
    const bool wakes_for_few = seen_.sleeps && window_ > 0.8 && !seen_.at_server;
    const bool is_core_bound =
        path_.core != nullptr && load_on(*path_.core) > saturated && !has_cycles_to_save() && !wakes_for_few;
    (seen_.sleeps && !is_core_bound ? waking_ : thread_wait_) = measured_ * sender_.for_thread;
    const bool is_server_bound = path_.server_core != nullptr && path_.server_core->pressure >= pressure;
    (is_server_bound ? thread_wait_ : payload_wait_) += at_server;
    // Room in the window is a queue too, where something is saturated: its requests wait to be posted.
    if (is_core_bound) {
        thread_wait_ += 1 - window_;
    } else if (pressure > saturated * under_way_) {
        payload_wait_ += 1 - window_;
    }
}

void SenderGains::add_waits() {
    std::vector<WhatIf::Station> with_payload;
    for (const Suspect* each : servers_) {
        with_payload.push_back({each, load_on(*each) * each->own_share, load_on(*each) * (1 - each->own_share)});
    }
    what_if_.add_wait(payload_wait_, std::move(with_payload));

    std::vector<WhatIf::Station> without_payload;
    for (const Suspect* each : path_.without_payload) {
        if (each->serves() || each == ack_cause_) {
            without_payload.push_back({each, each->pressure * each->own_share, each->pressure * (1 - each->own_share),
                                       !each->carries_payload});
        }
    }
    what_if_.add_wait(ack_wait_, std::move(without_payload));

    std::vector<WhatIf::Station> cores;
    for (const Suspect* each : {path_.core, path_.server_core}) {
        if (each != nullptr) {
            // Half of a sleeping thread's time goes on waking up, which more requests at once share.
            const double unbatched = has_cycles_to_save() ? 0.9 : 1;
            cores.push_back({each, load_on(*each) * (waking_ > 0 ? 0.5 : unbatched), 0});
        }
    }
    what_if_.add_wait(thread_wait_, std::move(cores));
}

std::vector<SenderGains::Gain> SenderGains::of_resources() const {
    std::vector<Gain> gains;
    if (cause_ != nullptr) {
        gains.push_back({cause_, of_cause()});
    }
    if (own_cause_ != nullptr) {
        gains.push_back({own_cause_, of_own_cause()});
    }
    if (ack_cause_ != nullptr) {
        gains.push_back({ack_cause_, of_relieving(*ack_cause_, 0)});
    }
    for (const Suspect* core : {path_.core, path_.server_core}) {
        if (core != nullptr) {
            gains.push_back({core, of_core(*core)});
        }
    }
    if (const Suspect* cache = missing_cache()) {
        gains.push_back({cache, of_relieving(*cache, missing_)});
    }
    if (fetch_limit_ != nullptr) {
        gains.push_back({fetch_limit_, of_fetch_limit()});
    }
    return gains;
}

double SenderGains::of_relieving(const Suspect& suspect, double saved) const {
    const double factor = is_removable(suspect) ? 4 : 2;
    const std::size_t relief = index_.relief_of(suspect);
    return what_if_.gain_of({.saved = saved, .capacity = [&](const Suspect& each) {
                                 return index_.relief_of(each) == relief ? factor : 1;
                             }});
}

/// Half of the time for which it serves a request, or less if the next slowest on the way then sets the pace.
double SenderGains::service_saved_at(const Suspect& suspect) const {
    const double own = suspect.serves() ? suspect.utilisation * suspect.own_share : 0;
    double next = own / 2;
    for (const Suspect* each : servers_) {
        if (each->serves() && index_.relief_of(*each) != index_.relief_of(suspect)) {
            next = std::max(next, each->utilisation * each->own_share);
        }
    }
    return std::max(own - next, 0.0) / under_way_ / std::max(1.0, in_flight_);
}

double SenderGains::of_cause() const {
    // A lone request waits only for its own packets, which is the same time as their service.
    const double counted_twice = in_flight_ < 1.1 && cause_->own_share > 0.9 ? payload_wait_ / 2 : 0;
    const double alone = of_relieving(*cause_, std::max(0.0, service_saved_at(*cause_) - counted_twice));
    if (cause_->pressure <= 0.8 || load_on(*cause_) <= saturated) {
        return std::max(alone, of_busy_servers());
    }
    // A flow that hardly waits has no requests to spare for a faster path, unless it never waits for the far end.
    // Those that wait for the thread are to spare for a resource, but not for a window that they never reach.
    // Nor are they for a cache, which would serve more of them at once if they came.
    const bool takes_more_time = cause_->rank < Suspect::Rank::send_buffer && !is_cache(*cause_);
    const double spare = payload_wait_ + (takes_more_time ? thread_wait_ : 0);
    const double backlog = seen_.is_reliable ? std::min(1.0, 2 * spare) : 1;
    return std::max(alone, tied * std::max(cause_->own_share * backlog, gain_of_saving(payload_wait_ / 2)));
}

/// Servers that a long message passes at about the same pace are tied too, though they idle between messages.
double SenderGains::of_busy_servers() const {
    if (!cause_->serves() || cause_->pressure < busy_enough_to_tie) {
        return 0;
    }
    const double own = cause_->utilisation * cause_->own_share;
    double next = own / 2;
    for (const Suspect* each : servers_) {
        next = each->serves() && each->pressure < busy_enough_to_tie
                   ? std::max(next, each->utilisation * each->own_share)
                   : next;
    }
    return 0.4 * gain_of_saving(std::max(own - next, 0.0) / std::max(1.0, in_flight_) + payload_wait_ / 4);
}

/// A saturated server of its own caps the flow whatever the other traffic does, so it counts as `cause_` would.
double SenderGains::of_own_cause() const {
    const double alone = of_relieving(*own_cause_, service_saved_at(*own_cause_));
    const bool is_saturated = own_cause_->serves() && load_on(*own_cause_) > saturated;
    return std::max(alone, is_saturated ? tied * own_cause_->own_share * std::min(1.0, 2 * payload_wait_) : 0);
}

double SenderGains::of_fetch_limit() const {
    // At a saturated server, more READs only take from the rivals, which hardly give way.
    const bool is_crowded = cause_ != nullptr && cause_->serves() && cause_->pressure > 0.97;
    return (is_crowded ? 0.5 : 1) * worth_of_more_requests() * of_twice_the_requests();
}

/// Of what `WhatIf` expects. It lets other traffic give way, but queues are served in turns, which rivals keep.
double SenderGains::worth_of_more_requests() const {
    const auto behind_others = [](const Suspect* cause, double wait) {
        return cause != nullptr ? wait * (1 - cause->own_share) : 0;
    };
    return deepening * (1 - rivalry * (behind_others(cause_, payload_wait_) + behind_others(ack_cause_, ack_wait_)));
}

double SenderGains::of_core(const Suspect& core) const {
    // Not all of waking up is the core's work.
    const double saved =
        &core == path_.core && waking_ > 0 ? waking_ / 3 : load_on(core) / 2 / std::max(1.0, in_flight_);
    // A stall before which neither the window nor the receiver's buffer fills is keeping up with the core.
    const bool keeps_up = cause_ != nullptr && cause_->rank == Suspect::Rank::stall && !cause_->is_overrun &&
                          seen_.is_reliable && window_ < 0.3;
    const bool has_more_to_post = !seen_.is_open_loop || seen_.own.offered < 0.9;
    if (keeps_up && has_more_to_post && &core == path_.core && load_on(core) > 0.98) {
        return std::max(of_relieving(core, saved), 0.75 * (1 - window_));
    }
    // A core is the busier the fewer completions it finds at once, so only waiting for it shows that it is a limit.
    return std::max(of_relieving(core, saved), core.pressure > saturated ? tied * std::min(thread_wait_, 0.5) : 0);
}

/// The busier cache of the sender's own NIC, if its requests wait for any.
const Suspect* SenderGains::missing_cache() const {
    const Suspects caches = those_of(
        path_.with_payload, [this](const Suspect& each) { return is_cache(each) && each.host == sender_.host; });
    return missing_ > 0 && !caches.empty() ? std::ranges::max(caches, {}, &Suspect::utilisation) : nullptr;
}

double SenderGains::of_depth() const {
    const double gain = what_if_.gain_of({.requests = 1 + std::min(window_, seen_.beyond_window)});
    // QPs take turns, so one that always has something to send gets no more for having more.
    // A lone request on an idle path has no turn to wait for.
    const double for_turn = in_flight_ < 1.1 && busiest() < 0.6 ? 0 : sender_.for_turn;
    const double unless_queued = std::max(0.0, 1 - 1.5 * measured_ * for_turn);
    const OwnLimits& own = seen_.own;
    const double held = std::max({own.congestion_control, own.recovery_window, own.rnr, own.max_rd_atomic});
    return worth_of_more_requests() * std::min(gain * unless_queued, headroom(held));
}

double SenderGains::busiest() const {
    double most = 0;
    for (const Suspect* each : servers_) {
        most = std::max(most, each->pressure);
    }
    for (const Suspect* core : {path_.core, path_.server_core}) {
        most = std::max(most, core != nullptr ? core->pressure : 0);
    }
    return most;
}

}  // namespace rnicsim
