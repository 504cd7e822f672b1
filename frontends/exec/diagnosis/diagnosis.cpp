#include "frontends/exec/diagnosis/diagnosis.h"

#include "frontends/exec/diagnosis/program_limits.h"
#include "frontends/exec/diagnosis/traffic.h"
#include "testbenches/workloads/support/bottleneck/sender_waits.h"

namespace rnicsim::exec {
namespace {

double picoseconds(Time time) { return static_cast<double>(time.count()); }

/// Gathers for a program what `FlowLimits` does for a flow, from what its requests have shown.
class ProgramEvidence {
public:
    explicit ProgramEvidence(const Traffic& traffic) : traffic_{traffic}, at_nic_{traffic.at_nic()} {
        for (const auto& [index, qp] : traffic.qps()) {
            if (qp.messages() > 0) {
                qps_.push_back(&qp);
                at_nic_ = std::max(at_nic_, qp.at_nic.length());
            }
        }
    }

    [[nodiscard]] Time at_nic() const { return at_nic_; }

    [[nodiscard]] Evidence gather(const std::string& prefix) const {
        Evidence evidence{.prefix = prefix, .suspects = resources()};
        add_senders(evidence);
        add_windows(evidence);
        add_losses(evidence);
        return evidence;
    }

private:
    [[nodiscard]] static bool is_atomic(const QpStats& qp) { return qp.fetches() && qp.bytes <= 8 * qp.messages(); }
    [[nodiscard]] static bool reads(const QpStats& qp) { return qp.fetches() && !is_atomic(qp); }

    template <class Amount>
    [[nodiscard]] double sum_of(Amount amount) const {
        double sum = 0;
        for (const QpStats* qp : qps_) {
            sum += static_cast<double>(amount(*qp));
        }
        return sum;
    }

    /// The share of the program's time. A QP counts by how long it is in use, since most may be idle at any time.
    template <class Wait>
    [[nodiscard]] double share_of(Wait wait) const {
        const double in_use = sum_of([](const QpStats& qp) { return qp.at_nic.length().count(); });
        return Readings::share_of(sum_of(wait), in_use) * Readings::share_of(at_nic_, traffic_.span());
    }
    [[nodiscard]] double share_of(Time nic::QpTally::*wait) const {
        return share_of([wait](const QpStats& qp) { return (qp.tally.*wait).count(); });
    }

    [[nodiscard]] std::vector<Suspect> resources() const {
        FlowPath path{traffic_.system()};
        FlowPath::Loads loads;
        for (const QpStats* qp : qps_) {
            const QpFacts& facts = qp->facts;
            path.add_route(facts.host, qp->peer,
                           {!reads(*qp), qp->fetches(), facts.is_reliable, is_atomic(*qp), facts.priority});
            const auto messages = static_cast<double>(qp->messages());
            const auto payload =
                FlowPath::Frames::of(messages, static_cast<double>(qp->bytes + qp->tally.resent_bytes), facts.mtu);
            const auto bare = FlowPath::Frames::of(facts.is_reliable ? messages : 0, 0, facts.mtu);
            loads[facts.host].sent += reads(*qp) ? bare : payload;
            loads[facts.host].received += reads(*qp) ? payload : bare;
            if (qp->peer) {
                loads[*qp->peer].received += reads(*qp) ? bare : payload;
                loads[*qp->peer].sent += reads(*qp) ? payload : bare;
            }
        }
        for (const auto& [host, core] : traffic_.cores()) {
            path.add_core(host, core, false);
        }
        traffic_.window()->lend_readings(path, loads);
        std::vector<Suspect> suspects = path.suspects();
        const double unpaused = Readings::share_of(traffic_.window()->length(), traffic_.span());
        for (Suspect& each : suspects) {
            each.utilisation *= unpaused;
            each.pressure *= unpaused;
        }
        return suspects;
    }

    void add_senders(Evidence& evidence) const {
        std::map<unsigned, std::vector<const QpStats*>> by_host;
        for (const QpStats* qp : qps_) {
            by_host[qp->facts.host].push_back(qp);
        }
        for (const auto& [host, qps] : by_host) {
            evidence.senders.push_back(sender_of(host, qps, evidence.suspects));
        }
    }

    [[nodiscard]] SenderEvidence sender_of(unsigned host, const std::vector<const QpStats*>& qps,
                                           const std::vector<Suspect>& suspects) const {
        SenderEvidence sender{.host = host, .share = 0};
        const QpStats* leading = qps.front();
        for (const QpStats* qp : qps) {
            if (qp->peer) {
                sender.peers.insert(*qp->peer);
            }
            sender.share += static_cast<double>(qp->messages()) / static_cast<double>(traffic_.times().latency.count());
            leading = qp->at_nic.length() > leading->at_nic.length() ? qp : leading;
        }
        sender.sends_payload = !reads(*leading);
        sender.receives_payload = leading->fetches();
        divide_waits(sender, traffic_.times().stages.at(host),
                     {.signals_each = false, .is_short = leading->bytes < leading->messages() * leading->facts.mtu});
        // A CQE also waits while the thread sleeps or has other things to wait for, which a faster core does not
        // shorten.
        double core = 0;
        for (const Suspect& each : suspects) {
            core = each.host == host && kind_of(each.name) == "cpu" ? std::max(core, each.utilisation) : core;
        }
        sender.for_thread *= core;
        return sender;
    }

    /// A program does not say what its depth is, so that of a QP is the most that it has had outstanding.
    void add_windows(Evidence& evidence) const {
        const auto latencies = [](const QpStats& qp) {
            return 1e3 * qp.times.latency.mean_ns() * static_cast<double>(qp.messages());
        };
        OwnLimits& own = evidence.own;
        own.depth = share_of([&](const QpStats& qp) {
            const double room = static_cast<double>(qp.deepest) * picoseconds(qp.outstanding.length());
            return Readings::share_of(latencies(qp), room) * picoseconds(qp.at_nic.length());
        });
        own.max_rd_atomic = share_of([](const QpStats& qp) { return qp.fetching / qp.facts.max_rd_atomic; });
        evidence.on_network =
            Readings::share_of(sum_of([](const QpStats& qp) { return qp.fetching; }), sum_of(latencies));
        own.wqe_fetch = share_of(&nic::QpTally::fetching);
        own.rate_limit = std::max(share_of(&nic::QpTally::paced), share_of(&nic::QpTally::paid));
        const auto is_held = [](const QpStats* qp) { return qp->fetches() && qp->deepest > qp->facts.max_rd_atomic; };
        evidence.suspect_windows(std::ranges::any_of(qps_, is_held));
        evidence.in_flight =
            sum_of(latencies) / picoseconds(traffic_.span()) / static_cast<double>(evidence.senders.size());
    }

    void add_losses(Evidence& evidence) const {
        OwnLimits& own = evidence.own;
        own.congestion_control = share_of(&nic::QpTally::throttled);
        const double capped = share_of([](const QpStats& qp) { return qp.tally.capped.read(Time{}).count(); });
        own.recovery_window = std::max(capped - share_of(&nic::QpTally::timed_out), 0.0);
        own.rnr = share_of([](const QpStats& qp) { return qp.tally.not_ready.read(Time{}).count(); });
        const double resent = sum_of([](const QpStats& qp) { return qp.tally.resent_bytes; });
        evidence.add_retries(share_of(&nic::QpTally::timed_out),
                             Readings::share_of(resent, resent + sum_of([](const QpStats& qp) { return qp.bytes; })));
        evidence.is_reliable = std::ranges::any_of(qps_, [](const QpStats* qp) { return qp->facts.is_reliable; });
        for (const auto& [index, qp] : traffic_.qps()) {
            if (qp.ran_out_of_retries || qp.ran_out_of_rnr_retries) {
                evidence.died_of = qp.ran_out_of_retries ? &OwnLimits::retries : &OwnLimits::rnr;
            }
        }
    }

    const Traffic& traffic_;
    std::vector<const QpStats*> qps_;
    Time at_nic_;
};

}  // namespace

Diagnosis diagnose(const Traffic& traffic, const std::string& program) {
    if (traffic.times().latency.count() == 0 || traffic.span() == Time{}) {
        return {};
    }
    const ProgramEvidence gatherer{traffic};
    const Evidence evidence = gatherer.gather("program." + program + '.');
    const ProgramLimits limits = ProgramLimits::of(traffic.posters(), gatherer.at_nic(), traffic.span());
    Diagnosis found{.bottleneck = judge_program(evidence, limits), .suspects = evidence.suspects};

    for (const auto& [name, share] : program_limits) {
        found.own_limits.emplace_back(name, limits.*share);
    }
    for (const auto& [name, share] : own_limits) {
        // A program has no schedule that we know of, and its datagrams are not followed to their receivers.
        if (share != &OwnLimits::offered && share != &OwnLimits::drops) {
            found.own_limits.emplace_back(name, evidence.own.*share);
        }
    }
    for (const auto& [limit, share] : found.own_limits) {
        const std::string name = evidence.prefix + std::string{limit};
        if (std::ranges::count(found.suspects, name, &Suspect::name) == 0) {
            found.suspects.push_back({.name = name, .utilisation = share, .pressure = share});
        }
    }
    std::set<unsigned> receivers;
    for (const SenderEvidence& sender : evidence.senders) {
        found.senders.push_back(sender.host);
        receivers.insert(sender.peers.begin(), sender.peers.end());
    }
    found.receivers.assign(receivers.begin(), receivers.end());
    return found;
}

}  // namespace rnicsim::exec
