#pragma once

#include <infiniband/verbs.h>

#include <map>

#include "testbenches/workloads/flow/throughput.h"
#include "testbenches/workloads/journey_stats.h"

namespace rnicsim {

/// What a flow's threads have measured.
struct FlowStats {
    Time set_up{};
    /// From the end of the warmup to the end of the flow's `duration`, which is `never` if it has a `count`.
    Interval window{{}, never};
    /// From the end of the last warmup of any flow until the first flow ends. Null if there is no other flow.
    Interval* together = nullptr;
    std::map<unsigned, Throughput> senders;
    std::uint64_t completed = 0;  ///< With any status, warmup included.
    std::uint64_t received = 0;   ///< Of the UC, UD or raw messages that `senders` count.
    std::uint64_t wrong_messages = 0;
    std::uint64_t events = 0;
    /// Picoseconds of the window, summed over the requests: from the post to the completion or response, and from the
    /// first packet to the acknowledgement.
    WideInt outstanding = 0;
    WideInt in_flight = 0;
    std::map<ibv_wc_status, std::uint64_t> statuses;
    JourneyStats times;
    Histogram post_delay;  ///< In an open loop, from when a message was due to its post.
    Histogram round_trip;  ///< From a request's post until its response is polled.
    Histogram delivery;    ///< From the post until the receiver has the message. Not of READs and atomics.

    void count(Throughput& sender, Time now, ibv_wc_status status, std::uint32_t size) {
        ++completed;
        sender.ended = std::max(sender.ended, now);
        if (status != IBV_WC_SUCCESS) {
            ++statuses[status];
        } else if (now >= window.begin) {
            ++statuses[status];
            ++sender.messages;
            sender.bytes += size;
        }
    }

    [[nodiscard]] std::int64_t picoseconds_in_window(Interval time) const { return window.overlap(time).count(); }

    void time(const Journey& journey, unsigned host) {
        if (journey.succeeded && journey.polled() >= window.begin) {
            times.add(journey, host);
            in_flight += picoseconds_in_window(journey.in_flight());
        }
    }

    [[nodiscard]] std::uint64_t failed() const {
        std::uint64_t sum = 0;
        for (const auto& [status, count] : statuses) {
            sum += status == IBV_WC_SUCCESS ? 0 : count;
        }
        return sum;
    }

    [[nodiscard]] Throughput total() const {
        Throughput all;
        for (const auto& [host, each] : senders) {
            all += each;
        }
        return all;
    }

    /// The time that the rates of one sender, or of all, are taken over.
    [[nodiscard]] Time window_of(const Throughput& moved) const {
        return window.end == never || moved.messages == 0 ? moved.span() : window.length();
    }
    [[nodiscard]] Rate goodput_of(const Throughput& moved) const { return Rate::of(moved.arrived(), window_of(moved)); }

    /// Jain's index of the senders' rates: 1 if all are equal, and 1/n if one of n has all.
    [[nodiscard]] double fairness() const {
        const bool empty_messages = total().bytes == 0;
        double sum = 0;
        double squares = 0;
        for (const auto& [host, each] : senders) {
            const double rate = empty_messages ? goodput_of(each).mpps : goodput_of(each).gbps;
            sum += rate;
            squares += rate * rate;
        }
        return squares == 0 ? 0 : sum * sum / (static_cast<double>(senders.size()) * squares);
    }
};

}  // namespace rnicsim
