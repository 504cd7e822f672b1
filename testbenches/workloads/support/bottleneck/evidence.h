// What one run has shown of one flow, from which its bottleneck is named. All shares are from 0 to 1.
#pragma once

#include <algorithm>
#include <set>

#include "testbenches/workloads/support/bottleneck/bottleneck.h"

namespace rnicsim {

/// Of a host that posts the flow's requests.
struct SenderEvidence {
    unsigned host = 0;
    std::set<unsigned> peers;
    bool sends_payload = true;
    bool receives_payload = false;  ///< That of READs, atomics or responses.
    double share = 1;               ///< Of the flow's messages.
    double lasts = 1;               ///< Of the flow's time. Less if it is through its `count` before others.

    /// The shares of its requests' latency, less recovery, for which they wait.
    double for_thread = 0;
    double with_payload = 0;
    double without_payload = 0;  ///< On the way that only ACKs, CQEs or the requests of READs take.
    double for_misses = 0;       ///< The part of `with_payload` that is for the caches of its own NIC.
    double for_turn = 0;         ///< The part of `with_payload` in which its QP already has more than it may send.
    double in_queue = 0;         ///< The part of `for_turn` that is behind its QP's earlier requests.

    /// The parts of `with_payload` whose place is known. The rest only queues behind them.
    double on_bus = 0;
    double at_port = 0;
    double beyond_port = 0;
};

struct Evidence {
    std::string prefix;  ///< Of the names of its own limits.
    std::vector<Suspect> suspects;
    std::vector<SenderEvidence> senders;
    OwnLimits own;
    double OwnLimits::*died_of = nullptr;  ///< The retries that a QP has run out of.
    bool is_open_loop = false;
    bool is_reliable = true;
    bool has_count = false;
    bool has_window = false;   ///< Whether that, and not `depth`, bounds what it has outstanding.
    bool sleeps = false;       ///< Whether its threads wait for events.
    bool overruns = false;     ///< Whether it drops messages for lack of room, so that sending more gains nothing.
    double beyond_window = 1;  ///< The messages of a QP that do not fit in its `depth` at once, as a share of that.
    double ramp = 0;           ///< Of its time, that in which a flow of so many messages starts and ends.
    double in_flight = 1;      ///< The mean number of requests that each sender has outstanding.
    double idle_anyway = 0;    ///< Of its time, that in timeouts after losses which no full buffer has caused.
    double on_network = 1;     ///< Of its READs' or atomics' time, that in which they count towards `max_rd_atomic`.
    double resent = 0;         ///< Of the payload that it sent.
    double discarded = 0;      ///< Of the payload that reached its receivers.
    double asked_again = 0;    ///< Of its payload, that which it sent or, with READs, asked for more than once.
    /// The limit that lets a QP have only one request on the network, if it has a `count` and there is one.
    double OwnLimits::*one_at_a_time = nullptr;
    /// If it has responses, the share of a round trip that a request's own latency does not account for.
    std::optional<double> at_server;

    /// Adds three of its `own` limits to the suspects, since they fill up as resources do.
    void suspect_windows(bool has_more_fetches_than_allowed) {
        const auto suspect = [this](double OwnLimits::*limit, Suspect::Rank rank, bool applies) {
            const double share = applies ? own.*limit : 0;
            suspects.push_back({name_of(limit), rank, share, share});
        };
        suspect(&OwnLimits::rate_limit, Suspect::Rank::schedule, true);
        suspect(&OwnLimits::max_rd_atomic, Suspect::Rank::fetch_depth, has_more_fetches_than_allowed);
        suspect(&OwnLimits::wqe_fetch, Suspect::Rank::wqe_fetch, true);
    }
    /// Takes the shares of its time that went on timeouts and of its payload that was sent again, once `own.rnr` is
    /// set.
    void add_retries(double idle, double sent_again) {
        resent = sent_again;
        own.retries = idle + (own.rnr > idle ? 0 : (1 - idle) * resent);  // an RNR NAK has packets resent too
    }

    [[nodiscard]] std::string name_of(double OwnLimits::*limit) const {
        if (has_window && limit == &OwnLimits::depth) {
            return prefix + "window";
        }
        return prefix + std::string{std::ranges::find(own_limits, limit, &OwnLimit::share)->name};
    }
    [[nodiscard]] std::string name_of_count() const { return prefix + "count"; }
};

/// The limits by what their relief is expected to gain, the most first. There is at least one. docs/bottlenecks.md
/// gives the reasoning, and how often an experiment agrees.
std::vector<Bottleneck> rank_limits(const Evidence& evidence);

}  // namespace rnicsim
