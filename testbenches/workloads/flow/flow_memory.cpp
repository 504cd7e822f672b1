#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/measure/journey.h"
#include "testbenches/workloads/flow/flow_buffers.h"
#include "testbenches/workloads/flow/flow_kind.h"
#include "testbenches/workloads/support/memory_costs.h"

namespace rnicsim::cost {
namespace {

double bytes_of(Bytes size) { return static_cast<double>(size.count()); }

/// The bytes that get written in the area where `qps` QPs each put `messages` messages. Each slot there has room for
/// `largest`; if `sizes` is given, the messages are drawn from it and may fill less.
double landed(const Payloads& payloads, std::uint32_t qps, double messages, Bytes largest, const SizeMix* sizes) {
    const auto area = static_cast<std::uint64_t>(payloads.target_size().count());
    const auto stride = round_up<std::uint64_t>(std::max(1U, to_u32(largest)), 64);
    const std::uint64_t slots = area / stride;
    // QPs that share slots may begin at the same one.
    const auto starts = static_cast<double>(
        std::min<std::uint64_t>(qps, slots / std::gcd(payloads.place_of(1, 0).target / stride, slots)));
    const double used =
        std::min(written(static_cast<double>(area)),
                 starts * std::min(1.0, messages) * written(std::max(1.0, messages) * static_cast<double>(stride)));
    // Messages that fill their slots follow each other in the known pattern, four at a time, and such pages take no
    // room.
    const bool fills_slots = to_u32(largest) == stride && (sizes == nullptr || sizes->smallest() == largest);
    if (largest == 0_B || (fills_slots && Payloads::variants * stride % page_size == 0)) {
        return 0;
    }
    // Of larger ones only the pages count where they end, once another has landed there before.
    const double overwritten = messages * qps > static_cast<double>(slots) ? 0.5 : 0;
    return stride < page_size ? used : used * overwritten * page_size / static_cast<double>(stride);
}

class FlowMemory {
public:
    /// `sharers` is how many senders' worth of traffic the flow's busiest cables carry.
    FlowMemory(const SystemConfig& system, const FlowParams& flow, double sharers)
        : system_{system},
          flow_{flow},
          senders_{static_cast<double>(flow.pattern.from.size())},
          pairs_{count_pairs()},
          receivers_{flow.pattern.kind == Pattern::Kind::all_to_all ? static_cast<double>(flow.pattern.to.size())
                                                                    : senders_},
          messages_{messages_of_a_qp(sharers)},
          unacknowledged_{unacknowledged_on_cables(sharers)} {}

    void add_to(MemoryEstimate& estimate) const {
        const std::string name = "flow " + toml_string(flow_.name);
        const std::string or_hosts = senders_ > 1 ? " or the number of its hosts" : "";
        const std::string sizes = flow_.response > flow_.size.largest() ? "flow.response" : "flow.size";
        const std::string depths = flow_.uses_receives() ? "flow.rx_depth, flow.depth" : "flow.depth";
        const bool has_one_slot = bytes_of(flow_.buffer) * senders_ / pairs_ / flow_.threads <
                                  2 * bytes_of(std::max(flow_.size.largest(), flow_.response.value_or(0_B)));
        const std::string areas =
            std::string{flow_.region ? "flow.region, " : ""} + (has_one_slot ? "" : "flow.buffer, ");
        MemoryEstimate::Part buffers{"the message buffers of " + name,
                                     areas + sizes + (flow_.threads > 1 ? ", flow.threads" : "") + or_hosts};
        MemoryEstimate::Part rings{"the rings and requests of " + name, depths + (flow_.qps > 1 ? ", flow.qps" : "")};
        std::uint64_t largest_region = 0;
        // The first threads may have one QP more than the others.
        const std::uint32_t with_more = flow_.qps % flow_.threads;
        for (const auto& [first, count] : {std::pair{0U, with_more}, std::pair{with_more, flow_.threads - with_more}}) {
            const FlowBuffers thread{flow_, first};
            buffers.bytes += count * buffers_of(thread);
            largest_region =
                std::max(largest_region, count > 0 ? thread.at_receiver(std::llround(pairs_ / receivers_)) : 0);
            rings.bytes += count * rings_of(thread);
        }
        buffers.bytes += registering(static_cast<double>(largest_region));
        const double bare_qps = 2 * pairs_ * flow_.qps * queue_pair({}, 0, 0);
        rings.bytes -= bare_qps;
        const double qps = bare_qps + pairs_ * flow_.qps * std::min(1.0, messages_) * busy_connection;
        const double running = flow_.threads * (senders_ + (flow_.uses_receives() ? receivers_ : 0));
        estimate.parts.insert(estimate.parts.end(),
                              {buffers,
                               rings,
                               {"the frames of " + name + " on the cables", "link.latency", unacknowledged_},
                               {"the QPs of " + name, flow_.qps > 1 ? "flow.qps" + or_hosts : "hosts", qps},
                               {"the threads of " + name, flow_.threads > 1 ? "flow.threads" + or_hosts : "hosts",
                                flow_.threads * (senders_ + receivers_) * process, running}});
    }

private:
    [[nodiscard]] double count_pairs() const {
        std::size_t pairs = 0;
        for (const auto& [sender, receivers] : flow_.pattern.receivers(system_.seed, flow_.name)) {
            pairs += receivers.size();
        }
        return static_cast<double>(pairs);
    }

    [[nodiscard]] double qps_of_a_sender() const { return flow_.qps * pairs_ / senders_; }

    /// The least time between two posts of a sender, in picoseconds.
    [[nodiscard]] double post_gap() const {
        const HostConfig& host = system_.hosts[flow_.pattern.from.front()];
        const Cycles call = host.driver.post + host.driver.fence + host.cpu.mmio;
        const double ns = to_ns(call / host.cpu.clock) / flow_.post_list + to_ns(host.driver.wqe / host.cpu.clock);
        return std::max(1e3 * ns / flow_.threads, gap_of(flow_.offered, flow_.size.mean()));
    }

    /// The least time between two completions of a sender, in picoseconds.
    [[nodiscard]] double completion_gap(double sharers) const {
        const double bytes = std::max(flow_.size.mean(), bytes_of(flow_.response.value_or(0_B)));
        const double paced = flow_.rate_limit ? gap_of(*flow_.rate_limit, bytes) / qps_of_a_sender() : 0;
        const fabric::LinkParams link = system_.link_of(flow_.pattern.from.front());
        const double round_trip = flow_.is_reliable() ? 2e3 * to_ns(link.latency) : 0;
        BitRate narrowest = link.rate;
        for (const unsigned host : {flow_.pattern.from.front(), flow_.pattern.to.front()}) {
            narrowest = std::min({narrowest, system_.hosts[host].pcie.rate(), system_.hosts[host].memory.bandwidth});
        }
        return std::max(
            {sharers * gap_of(narrowest, bytes), paced, round_trip / flow_.depth / qps_of_a_sender(), post_gap()});
    }

    [[nodiscard]] double messages_of_a_qp(double sharers) const {
        if (flow_.count) {
            return static_cast<double>(*flow_.count) / qps_of_a_sender();
        }
        const double duration = 1e3 * to_ns(flow_.duration.value_or(Time{}));
        return std::min(std::ceil(duration / post_gap()) / qps_of_a_sender(),
                        flow_.depth + duration / completion_gap(sharers) / qps_of_a_sender());
    }

    /// Without ACKs a request completes as it leaves, so no window bounds what a long cable holds.
    [[nodiscard]] double unacknowledged_on_cables(double sharers) const {
        if (flow_.is_reliable() || flow_.pattern.loops_back()) {
            return 0;
        }
        const double latency = 1e3 * to_ns(system_.link_of(flow_.pattern.from.front()).latency);
        const double under_way = std::min(messages_ * qps_of_a_sender(), latency / completion_gap(sharers));
        return senders_ * under_way * (frame + flow_.size.mean());
    }

    /// The message buffers of one thread on every sender, and of the receiving threads that it talks to.
    [[nodiscard]] double buffers_of(const FlowBuffers& thread) const {
        double bytes =
            senders_ * registered(static_cast<double>(thread.at_sender(std::llround(pairs_ / senders_)))) +
            receivers_ * registered(static_cast<double>(thread.at_receiver(std::llround(pairs_ / receivers_))));
        bytes += pairs_ * landed(thread.requests, thread.qps, messages_, flow_.largest_receive(), &flow_.size);
        if (flow_.response) {
            bytes += pairs_ * landed(thread.responses, thread.qps, messages_, *flow_.response, nullptr);
        }
        return bytes;
    }

    [[nodiscard]] double rings_of(const FlowBuffers& thread) const {
        constexpr double request = sizeof(Journey) + 32;
        const bool datagrams = flow_.transport == FlowParams::Transport::ud;
        const ibv_qp_cap near = flow_.sender_capacities();
        const ibv_qp_cap far = flow_.receiver_capacities();
        const auto receives = [&](const ibv_qp_cap& end) {
            return end.max_recv_wr > 0 ? end.max_recv_wr + messages_ : 0;
        };
        const double connections = pairs_ * thread.qps;
        // Requests pile up only to the degree that they are posted faster than they complete.
        const double outstanding =
            std::min<double>(flow_.most_outstanding(), messages_ * (1 - post_gap() / completion_gap(1)));
        return connections *
                   (queue_pair(near, messages_, receives(near), datagrams) +
                    queue_pair(far, flow_.response ? messages_ : 0, receives(far), datagrams) + outstanding * request) +
               senders_ * completion_queue(connections / senders_ * (near.max_send_wr + near.max_recv_wr)) +
               receivers_ * completion_queue(connections / receivers_ * (far.max_send_wr + far.max_recv_wr));
    }

    const SystemConfig& system_;
    const FlowParams& flow_;
    double senders_;
    double pairs_;      ///< How many pairs of a sender and a receiver the flow has.
    double receivers_;  ///< Receiving processes, for each of a sender's threads.
    double messages_;   ///< How many each QP sends.
    double unacknowledged_;
};

/// The bytes that an RC flow keeps on the cable of each of its senders, which matters if the cable is long.
double bytes_on_cable(const FlowParams& flow, const fabric::LinkParams& link) {
    const bool is_held_back = flow.rate_limit || flow.offered.index() != 0 || flow.pattern.loops_back();
    const double window = 1.0 * flow.qps * (flow.fetches() ? 1 : flow.at_once(flow.depth)) * flow.size.mean();
    return is_held_back || !flow.is_reliable() ? 0 : std::min(window, on_a_cable(link));
}

}  // namespace
}  // namespace rnicsim::cost

namespace rnicsim {

void FlowKind::estimate_memory(const SystemConfig& system, MemoryEstimate& estimate) const {
    std::vector<double> leaving(system.hosts.size());
    std::vector<double> arriving(system.hosts.size());
    for (const FlowParams& flow : tables) {
        const auto& [from, to] = std::tie(flow.pattern.from, flow.pattern.to);
        const std::uint32_t vectors = flow.completion == FlowParams::Completion::event ? flow.threads : 1;
        estimate.use_vectors(from, vectors);
        estimate.use_vectors(to, vectors);
        for (const unsigned host : from) {
            ++leaving[host];
            double& on_cable = estimate.hosts[host].bytes_on_cable;
            on_cable = std::max(on_cable, cost::bytes_on_cable(flow, system.link));
        }
        for (const unsigned host : to) {
            arriving[host] += static_cast<double>(from.size()) / static_cast<double>(to.size());
        }
    }
    for (const FlowParams& flow : tables) {
        const double sharers = std::max(leaving[flow.pattern.from.front()], arriving[flow.pattern.to.front()]);
        const FlowParams fitted = flow.fitted();
        cost::FlowMemory{system, fitted, sharers}.add_to(estimate);
    }
}

}  // namespace rnicsim
