#include "frontends/exec/diagnosis/traffic.h"

#include "models/wire/ethernet.h"
#include "testbenches/workloads/common_params.h"

namespace rnicsim::exec {
namespace {

constexpr Time shortest_pause = 1ms;
/// Without a QP being set up in it, a shorter gap is taken for the program's pace, as between bursts.
constexpr Time shortest_plain_pause = 100ms;
constexpr std::uint64_t least_messages_a_pause = 16;

nic::QpTally tally_since(nic::QpTally tally, const nic::QpTally& before, Time now) {
    using Tally = nic::QpTally;
    for (const auto wait : {&Tally::fetching, &Tally::paced, &Tally::paid, &Tally::throttled, &Tally::timed_out}) {
        tally.*wait -= before.*wait;
    }
    for (const auto watch : {&Tally::not_ready, &Tally::capped}) {
        (tally.*watch).stop(now);
        (tally.*watch).add(-(before.*watch).read(now));
    }
    tally.resent_bytes -= std::min(tally.resent_bytes, before.resent_bytes);
    return tally;
}

/// An unsignalled request waits for a later one's CQE, and a CQE for the program.
Interval time_at_nic(const Journey& journey) {
    const StageTime& cqe = journey[Stage::cqe_write];
    const Time done = journey.polled() - journey[Stage::poll].total - (cqe.total - cqe.service);
    return {journey.posted, std::max(done, journey.left_by())};
}

}  // namespace

Traffic::Place Traffic::place_of(const Host& host, const verbs::Qp& qp) { return {host.index(), qp.number()}; }

void Traffic::observe(Host& host, const verbs::Qp& qp) {
    set_up_at_ = system_.now();
    const QpFacts facts{.host = host.index(), .number = qp.number(), .is_reliable = qp.type() == IBV_QPT_RC};
    const auto watch = std::make_shared<Watch>(Watch{host, qps_created_++, facts, host.tally_of(qp.number())});
    watches_[place_of(host, qp)] = watch;
    if (!facts.is_reliable) {
        unreliable_.push_back(watch);
    }
    host.scope().journeys.observe(qp.number(),
                                  [this, watch](const Journey& journey) { note_completion(*watch, journey); });
}

void Traffic::note_modify(const Host& host, const verbs::Qp& qp, const ibv_qp_attr& attributes, int mask) {
    const std::shared_ptr<Watch> watch = watches_[place_of(host, qp)].lock();
    if (!watch) {
        return;
    }
    if ((mask & IBV_QP_AV) != 0) {
        set_up_at_ = system_.now();
        note_address(attributes.ah_attr);
        watch->facts.priority = wire::priority_of_class(attributes.ah_attr.grh.traffic_class);
    }
    if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0) {
        watch->facts.max_rd_atomic = std::max<std::uint8_t>(attributes.max_rd_atomic, 1);
    }
    if ((mask & IBV_QP_PATH_MTU) != 0) {
        const auto code =
            load<std::uint32_t>(view_of(attributes), offsetof(ibv_qp_attr, path_mtu));  // may be no enumerator
        watch->facts.mtu = 128U << std::min<std::uint32_t>(code, IBV_MTU_4096);
    }
}

Traffic::Poster& Traffic::poster_of(const ThreadTimes& thread) {
    const auto [found, is_new] = posters_.try_emplace(thread.number);
    if (is_new) {
        found->second.seen = thread.number < at_first_post_.size() ? at_first_post_[thread.number] : ThreadTimes{};
        found->second.seen_at = window_->began();
    }
    return found->second;
}

void Traffic::note_post(const Host& host, const verbs::Qp& qp, const ThreadTimes& thread) {
    const Time now = system_.now();
    if (!window_) {
        window_ = std::make_unique<TrafficWindow>(system_);
        at_first_post_.assign(threads_.begin(), threads_.end());
        last_event_ = now;
    }
    Poster& poster = poster_of(thread);
    // A wait is booked when it ends, so it may have begun before the window.
    const auto since_seen = [&](Time ThreadTimes::*use) {
        return std::min(thread.*use - poster.seen.*use, now - poster.seen_at);
    };
    const Time computation = since_seen(&ThreadTimes::computation);
    const Time locks = since_seen(&ThreadTimes::locks);
    const Time registration = since_seen(&ThreadTimes::registration);

    if (now - last_event_ >= shortest_pause) {
        const Time idle_since = std::max(last_event_, busy_until());
        const Time least = set_up_at_ > idle_since ? shortest_pause : shortest_plain_pause;
        if (idle_since <= now - least && computation + locks + registration < (now - idle_since) / 2) {
            window_->note_pause(idle_since);
            resumed_ = now;
        }
    }
    if (poster.seen_at >= resumed_) {
        poster.stats.length += now - poster.seen_at;
        poster.stats.computation += computation;
        poster.stats.locks += locks;
        poster.stats.registration += registration;
    }
    ++poster.stats.posts;
    poster.seen = thread;
    poster.seen_at = last_event_ = now;
    maybe_busy_.insert(place_of(host, qp));
    cores_.insert({host.index(), system_.kernel().current().home.core});
}

Time Traffic::busy_until() {
    Time latest{};
    for (const auto& [host, number] : maybe_busy_) {
        latest = std::max(latest, system_.host(host).scope().journeys.busy_until(number));
        if (latest > system_.now()) {
            return latest;
        }
    }
    maybe_busy_.clear();
    return latest;
}

void Traffic::note_completion(Watch& watch, const Journey& journey) {
    const Time now = last_event_ = system_.now();
    const QpFacts& facts = watch.facts;
    watch.stats = watch.stats != nullptr ? watch.stats : &qps_[watch.index];
    QpStats& qp = *watch.stats;
    qp.facts = facts;
    const nic::QpTally before =
        std::exchange(qp.tally, tally_since(watch.host.tally_of(facts.number), watch.at_creation, now));
    if (!journey.succeeded) {
        ++qp.failed;
        qp.ran_out_of_retries = qp.ran_out_of_retries || qp.tally.timed_out > before.timed_out;
        qp.ran_out_of_rnr_retries =
            qp.ran_out_of_rnr_retries || qp.tally.not_ready.read(now) > before.not_ready.read(now);
        return;
    }
    if (!qp.peer && journey.responder != nullptr) {
        qp.peer = host_index(*journey.responder);
    } else if (!facts.is_reliable && journey[Stage::remote_receive].total > Time{}) {
        qp.peer = facts.host;
    }
    qp.bytes += journey.length;
    qp.first_post = std::min(qp.first_post, journey.posted);
    qp.ended = std::max(journey.polled(), journey.left_by());
    qp.times.add(journey, facts.host);
    qp.fetched += journey.has_fetched ? 1 : 0;
    qp.fetching += journey.has_fetched ? journey.in_flight().length().count() : 0;
    qp.deepest = std::max(qp.deepest, watch.host.scope().journeys.under_way(facts.number) + 1);
    qp.outstanding.add({journey.posted, journey.polled()});
    qp.at_nic.add(time_at_nic(journey));

    times_.add(journey, facts.host);
    at_nic_.add(time_at_nic(journey));
    ++messages_by_host_[facts.host];
    if (facts.is_reliable && qp.peer && qp.peer != facts.host) {
        ++messages_by_host_[*qp.peer];
    }
    if (window_) {
        window_->extend(qp.ended);
    }
}

std::vector<PosterStats> Traffic::posters() const {
    std::vector<PosterStats> all;
    std::ranges::transform(posters_, std::back_inserter(all), [](const auto& each) { return each.second.stats; });
    return all;
}

Time Traffic::left_out() const {
    return window_ && window_->pauses() * least_messages_a_pause <= times_.latency.count() ? window_->paused() : Time{};
}

Time Traffic::span() const { return window_ ? window_->length() + window_->paused() - left_out() : Time{}; }

/// An unreliable request has completed before it arrives, so its receiver has to count it.
void Traffic::count_messages(std::map<unsigned, std::uint64_t>& by_host) {
    std::erase_if(unreliable_, [](const std::weak_ptr<Watch>& each) { return each.expired(); });
    for (const std::weak_ptr<Watch>& each : unreliable_) {
        const std::shared_ptr<Watch> watch = each.lock();
        const std::uint64_t all = watch->host.tally_of(watch->facts.number).unreliable_received;
        if (const std::uint64_t known = watch->at_creation.unreliable_received + watch->received; all > known) {
            messages_by_host_[watch->facts.host] += all - known;
            watch->received += all - known;
        }
    }
    for (const auto& [host, messages] : messages_by_host_) {
        by_host[host] += messages;
    }
}

}  // namespace rnicsim::exec
