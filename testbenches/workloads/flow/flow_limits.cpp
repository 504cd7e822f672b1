#include "testbenches/workloads/flow/flow_limits.h"

#include "testbenches/workloads/flow/stream.h"
#include "testbenches/workloads/support/bottleneck/close_call.h"
#include "testbenches/workloads/support/bottleneck/sender_waits.h"

namespace rnicsim {
namespace {

using Tally = FlowWaits::Tally;

}  // namespace

void FlowLimits::begin(const Streams& streams) {
    measured_.begin = system_.now();
    waits_.begin(streams, measured_.begin);
    path.begin();
}

void FlowLimits::end(Time schedule_reached) {
    // The threads learn only some time after it that an unreliable flow's last message has arrived.
    measured_.end = flow_.count ? std::min(system_.now(), stats_.total().ended) : system_.now();
    schedule_kept_ = schedule_reached - measured_.begin;
    waits_.end(measured_.end);
    path.end(measured_.length(), loads());
}

void FlowLimits::conclude(Time schedule_reached) {
    if (measured_.begin == never || stats_.total().messages == 0) {
        return;
    }
    if (measured_.end == never) {
        end(schedule_reached);
    }
    waits_.add_late_timeouts();
    Evidence evidence{.prefix = "flow." + flow_.name + '.', .suspects = path.suspects()};
    evidence.has_window = flow_.is_held_by_window();
    measure_windows(evidence);
    measure_losses(evidence);
    measure_senders(evidence);
    const std::vector<Bottleneck> ranked = rank_limits(evidence);
    bottleneck_ = ranked.front();
    contenders_ = contenders_among(ranked, evidence);

    own_ = evidence.own;
    suspects_ = std::move(evidence.suspects);
    const auto add = [this](const std::string& name, double share) {
        if (std::ranges::count(suspects_, name, &Suspect::name) == 0) {
            suspects_.push_back({.name = name, .utilisation = share, .pressure = share});
        }
    };
    for (const OwnLimit& limit : own_limits) {
        add(evidence.name_of(limit.share), own_.*limit.share);
    }
    add(evidence.name_of_count(), evidence.ramp);
}

FlowPath::Cargo FlowLimits::cargo() const {
    return {.sends_payload = flow_.op != FlowParams::Op::read,
            .receives_payload = flow_.fetches() || flow_.response,
            .is_reliable = flow_.is_reliable(),
            .is_atomic = flow_.is_atomic(),
            .priority = flow_.priority()};
}

FlowPath::Loads FlowLimits::loads() const {
    const auto frames_of = [this](double messages, double payload) {
        return FlowPath::Frames::of(messages, payload, flow_.mtu);
    };
    const bool reads = flow_.op == FlowParams::Op::read;
    FlowPath::Loads loads;
    for (const auto& [stream, connection, tally] : waits_.entries()) {
        const auto messages = static_cast<double>(tally.succeeded);
        const double responses = messages * static_cast<double>(flow_.response.value_or(0_B).count());
        // Long messages may not have completed, and unreliable ones may not have arrived.
        const double sent = messages * flow_.size.mean() + static_cast<double>(tally.resent_bytes);
        const FlowPath::Frames there =
            frames_of(messages, std::max(sent, static_cast<double>(tally.arrived_bytes) - responses));
        const FlowPath::Frames back = frames_of(flow_.is_reliable() ? messages : 0, responses);
        FlowPath::Load& near = loads[stream->from];
        FlowPath::Load& far = loads[connection->receiver->host()];
        (reads ? far : near).sent += there;
        (reads ? near : far).received += there;
        (reads ? near : far).sent += back;
        (reads ? far : near).received += back;
    }
    return loads;
}

void FlowLimits::measure_windows(Evidence& evidence) const {
    OwnLimits& own = evidence.own;
    // By Little's law, the mean number in flight is the sum of their times over the span.
    const auto of_each_qp = [&](double picoseconds) {
        return Readings::share_of(picoseconds / waits_.connections_in_use(), measured_.length());
    };
    own.depth = of_each_qp(static_cast<double>(stats_.outstanding) / flow_.most_outstanding());
    own.max_rd_atomic = flow_.fetches() ? of_each_qp(static_cast<double>(stats_.in_flight) / flow_.max_rd_atomic) : 0;
    evidence.on_network =
        Readings::share_of(static_cast<double>(stats_.in_flight), static_cast<double>(stats_.outstanding));
    own.wqe_fetch = waits_.mean_share(&Tally::fetching);
    // A QP that is kept from the port makes up for it without waiting, and one with a coarse tick waits in vain.
    own.rate_limit = std::max(waits_.mean_share(&Tally::paced), waits_.mean_share(&Tally::paid));
    evidence.suspect_windows(flow_.max_rd_atomic < std::min(flow_.depth, flow_.window.value_or(flow_.depth)));

    const auto quota = static_cast<double>(flow_.quota_of(0, flow_.pattern.least_fan_out()));
    evidence.beyond_window = Readings::share_of(quota - flow_.most_outstanding(), flow_.most_outstanding());
    evidence.in_flight =
        own.depth * flow_.most_outstanding() * waits_.connections_in_use() / static_cast<double>(stats_.senders.size());
    if (flow_.count && !flow_.response) {
        const bool fetches_singly = flow_.fetches() && flow_.max_rd_atomic == 1;
        const bool posts_singly = flow_.most_outstanding() == 1;
        if (fetches_singly != posts_singly) {
            evidence.one_at_a_time = posts_singly ? &OwnLimits::depth : &OwnLimits::max_rd_atomic;
        }
    }
    evidence.is_open_loop = flow_.arrival != FlowParams::Arrival::closed;
    own.offered = evidence.is_open_loop ? share_of_schedule() : 0;
}

/// Requests that fail are no part of it, nor are those that a failed QP never posts.
double FlowLimits::share_of_schedule() const {
    const double kept = Readings::share_of(schedule_kept_, flow_.count ? measured_.length() : stats_.window.length());
    if (flow_.count) {
        // It may have fallen behind, or have died before its schedule's end.
        const auto succeeded = static_cast<double>(stats_.completed - stats_.failed());
        return std::min(kept * Readings::share_of(succeeded, static_cast<double>(stats_.completed)),
                        Readings::share_of(succeeded, static_cast<double>(*flow_.count * stats_.senders.size())));
    }
    // With `duration`, requests may also pile up on their way, and drain after the end.
    const Throughput total = stats_.total();
    const auto dropped = static_cast<double>(flow_.is_reliable() ? 0 : total.messages - stats_.received);
    return kept * Readings::share_of(total.arrived().messages + dropped,
                                     static_cast<double>(total.messages + stats_.failed()));
}

void FlowLimits::measure_losses(Evidence& evidence) const {
    OwnLimits& own = evidence.own;
    const Throughput total = stats_.total();
    const auto lost_to = [this](Time Tally::*wait) {
        return flow_.count ? waits_.critical_share(wait) : waits_.mean_share(wait);
    };
    own.congestion_control = lost_to(&Tally::throttled);
    own.recovery_window = std::max(lost_to(&Tally::capped) - lost_to(&Tally::timed_out), 0.0);
    own.rnr = lost_to(&Tally::not_ready);
    const double responses = static_cast<double>(flow_.response.value_or(0_B).count()) * total.arrived().messages;
    const double useful = total.arrived().bytes + responses;
    double resent = waits_.sum(&Tally::resent_bytes);
    evidence.asked_again = Readings::share_of(resent, useful);
    // A READ that is asked for again while its answer still waits is answered once.
    if (flow_.op == FlowParams::Op::read) {
        resent = std::clamp(waits_.sum(&Tally::arrived_bytes) - useful, 0.0, resent);
    }
    evidence.add_retries(lost_to(&Tally::timed_out), Readings::share_of(resent, resent + useful));
    evidence.idle_anyway = path.overflows() == 0 ? lost_to(&Tally::timed_out) : 0;
    if (stats_.statuses.contains(IBV_WC_RETRY_EXC_ERR)) {
        evidence.died_of = &OwnLimits::retries;
    } else if (stats_.statuses.contains(IBV_WC_RNR_RETRY_EXC_ERR)) {
        evidence.died_of = &OwnLimits::rnr;
    }
    evidence.is_reliable = flow_.is_reliable();
    if (!flow_.is_reliable()) {
        const double arrived = waits_.sum(&Tally::arrived_bytes);
        evidence.discarded = Readings::share_of(arrived - useful, arrived);
        own.drops = 1 - Readings::share_of(static_cast<double>(stats_.received), static_cast<double>(total.messages));
        evidence.overruns = own.drops > 0.1 && path.overflows() > own.drops * static_cast<double>(total.messages) / 2;
    }
}

void FlowLimits::measure_senders(Evidence& evidence) const {
    const Histogram& latency = stats_.times.latency;
    evidence.has_count = flow_.count.has_value();
    evidence.ramp = Readings::share_of(flow_.response ? stats_.round_trip.min() : latency.min(),
                                       flow_.count ? measured_.length() : Time{});
    evidence.sleeps = flow_.completion == FlowParams::Completion::event;
    if (flow_.response) {
        // The response has no stages. Up to this much of a request's latency is put down to its own way.
        constexpr double there_and_back = 1.6;
        evidence.at_server = 1 - Readings::share_of(there_and_back * latency.mean_ns(), stats_.round_trip.mean_ns());
    }
    std::map<unsigned, std::set<unsigned>> peers;
    for (const FlowWaits::Entry& entry : waits_.entries()) {
        peers[entry.stream->from].insert(entry.connection->receiver->host());
    }
    const auto messages = static_cast<double>(stats_.total().messages);
    for (const auto& [host, moved] : stats_.senders) {
        if (moved.messages == 0 || !stats_.times.stages.contains(host)) {
            continue;
        }
        SenderEvidence& sender = evidence.senders.emplace_back(SenderEvidence{
            .host = host,
            .peers = std::move(peers[host]),
            .sends_payload = cargo().sends_payload,
            .receives_payload = cargo().receives_payload,
            .share = static_cast<double>(moved.messages) / messages,
            .lasts = flow_.count ? Readings::share_of(moved.ended - measured_.begin, measured_.length()) : 1});
        divide_waits(sender, stats_.times.stages.at(host),
                     {.signals_each = flow_.signal_every <= 1, .is_short = flow_.size.mean() < flow_.mtu});
    }
}

}  // namespace rnicsim
