#include <nlohmann/json.hpp>
#include "testbenches/workloads/flow/flow.h"
#include "testbenches/workloads/flow/stream.h"
#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim {
namespace {

Route route_of(const SystemConfig& config, const FlowParams& flow) {
    const auto controls_congestion = [](const HostConfig& host) {
        return host.nic.congestion_control.name() != "none";
    };
    return {flow.is_reliable(), flow.rate_limit || std::ranges::any_of(config.hosts, controls_congestion),
            flow.pattern.loops_back()};
}

Json senders_of(const Flow& flow) {
    Json senders;
    for (const auto& [host, each] : flow.stats().senders) {
        const Rate rate = flow.stats().goodput_of(each);
        Json& json = senders[host_name(host)] = {
            {"messages", each.messages}, {"goodput_gbps", rate.gbps}, {"rate_mpps", rate.mpps}};
        if (flow.params().pattern.kind == Pattern::Kind::permutation) {
            json["to"] = host_name(flow.routes().at(host).front());
        }
    }
    return senders;
}

Json own_limits_of(const OwnLimits& own) {
    Json json;
    for (const OwnLimit& limit : own_limits) {
        json[std::string{limit.name}] = own.*limit.share;
    }
    return json;
}

/// The data of a READ or an atomic is for the thread that posted it, so its delivery time is its latency.
const Histogram& delivery_of(const Flow& flow) {
    return flow.params().fetches() ? flow.stats().times.latency : flow.stats().delivery;
}

}  // namespace

std::optional<double> Flow::share_set_up() const {
    std::size_t pairs = 0;
    for (const auto& [sender, receivers] : routes_) {
        pairs += receivers.size();
    }
    std::size_t connected = 0;
    for (const auto& stream : streams_) {
        connected += stream->endpoint.qps.size();
    }
    return static_cast<double>(connected) / static_cast<double>(pairs * params_.qps);
}

Workload::Progress Flow::progress(Time elapsed) const {
    if (!params_.count) {
        return {stats_.completed, to_ns(elapsed) / to_ns(*params_.duration)};
    }
    const std::uint64_t all = *params_.count * params_.pattern.from.size();
    return {stats_.completed, static_cast<double>(stats_.completed) / static_cast<double>(all)};
}

Json Flow::results() const {
    const SystemConfig& config = system_.config();
    const Throughput total = stats_.total();
    const Rate rate = stats_.goodput_of(total);
    double cycles = 0;
    for (const auto& [host, each] : stats_.senders) {
        cycles += to_cycles(to_ns(each.computed), config.hosts[host].cpu.clock);
    }
    Json json{{"messages", total.messages},
              {"bytes", total.bytes},
              {"wrong_messages", stats_.wrong_messages},
              {"set_up_ns", to_ns(stats_.set_up)},
              {"duration_ns", to_ns(total.span())},
              {"window_ns", to_ns(stats_.window_of(total))},
              {"goodput_gbps", rate.gbps},
              {"rate_mpps", rate.mpps},
              {"cpu_cycles_per_message", mean_over(cycles, static_cast<double>(total.messages))},
              {"latency_ns", distribution_of(stats_.times.latency)},
              {"delivery_ns", distribution_of(delivery_of(*this))}};
    if (stats_.together != nullptr) {
        const Time together = stats_.window.overlap(*stats_.together);
        json["together_ns"] = to_ns(together);
        json["together_gbps"] = Rate::of(total.arrived_together(), together).gbps;
    }
    if (!params_.is_reliable()) {
        const Rate sent = Rate::of(total.sent, stats_.window_of(total));
        json["sent_gbps"] = sent.gbps;
        json["sent_mpps"] = sent.mpps;
        json["dropped"] = static_cast<std::int64_t>(total.messages - stats_.received);
    }
    if (params_.response) {
        json["responses"] = stats_.round_trip.count();
        json["round_trip_ns"] = distribution_of(stats_.round_trip);
    }
    if (stats_.senders.size() > 1) {
        json["fairness"] = stats_.fairness();
        json["senders"] = senders_of(*this);
    }
    if (params_.completion == FlowParams::Completion::event) {
        json["events_per_s"] = per_second(static_cast<double>(stats_.events), total.span());
    }
    if (params_.arrival != FlowParams::Arrival::closed) {
        json["post_delay_ns"] = distribution_of(stats_.post_delay);
    }
    if (has_less_depth_) {
        json["reduced"]["depth"] = params_.depth;
    }
    if (has_less_inline_) {
        json["reduced"]["inline_bytes"] = params_.inline_size.count();
    }
    json["status"] = Json::object();
    for (const auto& [status, count] : stats_.statuses) {
        json["status"][status_name(status)] = count;
    }
    json["stages"] = stages_of(config, stats_.times, route_of(config, params_));
    json["bottleneck"] = limits_.bottleneck().name;
    json["bottleneck_utilisation"] = limits_.bottleneck().utilisation;
    for (const Bottleneck& contender : limits_.contenders()) {
        json["close_call"]["contenders"].push_back(contender.name);
    }
    json["utilisation"] = own_limits_of(limits_.own());
    return json;
}

Workload::Distributions Flow::distributions() const {
    return {{"latency_ns", &stats_.times.latency},
            {"delivery_ns", &delivery_of(*this)},
            {"round_trip_ns", &stats_.round_trip},
            {"post_delay_ns", &stats_.post_delay}};
}

std::vector<std::string> Flow::failures(const std::vector<Expectation>& expectations) const {
    std::vector<std::string> lines;
    const std::string& name = params_.name;
    if (stats_.wrong_messages > 0) {
        lines.push_back(
            fmt::format("flow {}: {} messages arrived with wrong bytes", toml_string(name), stats_.wrong_messages));
    }
    const std::uint64_t failed = stats_.failed();
    const std::string errors = fmt::format("flows.{}.status.", name);
    const bool foreseen = std::ranges::any_of(expectations, [&](const Expectation& each) {
        return each.setting.key.starts_with(errors) && !each.setting.key.ends_with("SUCCESS") && each.max > 0;
    });
    if (failed > 0 && !foreseen) {
        lines.push_back(
            fmt::format("flow {}: {} requests failed, and [expect] names no error status", toml_string(name), failed));
    }
    return lines;
}

}  // namespace rnicsim
