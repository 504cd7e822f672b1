#include "testbenches/workloads/traffic/traffic.h"

#include <nlohmann/json.hpp>

#include "testbenches/workloads/support/client_server.h"
#include "testbenches/workloads/support/rate.h"
#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim::traffic {

Traffic::Traffic(System& system, TrafficParams params)
    : system_{system},
      params_{std::move(params)},
      reading_{*params_.reading},
      carrier_{system, fmt::format("traffic \"{}\"", params_.name), params_.connections, reading_.provision} {
    if (!params_.yardstick) {
        throw std::logic_error{"the tables have had no rehearsal"};
    }
    for (const std::size_t bin : reading_.forecast.bins) {
        by_size_[bin] = {};
    }
}

void Traffic::set_up() {
    try {
        carrier_.set_up();
    } catch (const std::system_error& error) {
        throw std::runtime_error{fmt::format("traffic {}: {}", toml_string(params_.name), error.what())};
    }
}

void Traffic::start() {
    carrier_.start(reading_.source.play(), [this](const Delivery& ended) { on_delivery(ended); });
}

void Traffic::on_delivery(const Delivery& ended) {
    const std::optional<Time> alone = params_.yardstick->alone(ended.flow);
    ++ended_;
    wrong_ += ended.is_wrong ? 1 : 0;
    shared_ += ended.has_shared ? 1 : 0;
    if (ended.status != IBV_WC_SUCCESS) {
        ++errors_[ended.status];
    } else if (ended.flow.start >= params_.warmup) {
        all_.add(ended, alone);
        by_size_[bin_of(params_.size_bins, ended.flow.size)].add(ended, alone);
    }
    if (log_) {
        log_->add(ended, alone);
    }
}

void Traffic::Statistics::add(const Delivery& ended, std::optional<Time> alone) {
    bytes += static_cast<std::uint64_t>(ended.flow.size.count());
    completion.add(ended.completion);
    if (alone) {
        slowdown.add(
            Time{static_cast<std::int64_t>(WideInt{ended.completion.count()} * Time{1us}.count() / alone->count())});
    }
}

void Traffic::Statistics::add_to(Json& json) const {
    json["flows"] = completion.count();
    json["bytes"] = bytes;
    json["completion_ns"] = distribution_of(completion);
    json["slowdown"] = distribution_of(slowdown);
    for (Json& each : json["slowdown"]) {
        each = std::round(1e3 * each.get<double>()) / 1e6;
    }
}

Workload::Progress Traffic::progress(Time /*elapsed*/) const {
    return {ended_,
            reading_.forecast.bytes > 0 ? std::optional{carrier_.bytes() / reading_.forecast.bytes} : std::nullopt};
}

std::uint64_t Traffic::failed() const {
    std::uint64_t count = carrier_.stuck().empty() ? 0 : reading_.forecast.flows - ended_;
    for (const auto& [status, flows] : errors_) {
        count += flows;
    }
    return count;
}

Json Traffic::results() const {
    constexpr std::array formats{"cdf", "hpcc", "conweave", "htsim", "goal"};
    Json json{{"format", formats.at(static_cast<std::size_t>(reading_.source.format))}};
    all_.add_to(json);
    json["duration_ns"] = to_ns(carrier_.duration());
    json["goodput_gbps"] = per_nanosecond(8 * static_cast<double>(all_.bytes), carrier_.duration() - params_.warmup);
    json["failed"] = failed();
    json["errors"] = Json::object();
    for (const auto& [status, flows] : errors_) {
        json["errors"][status_name(status)] = flows;
    }
    if (!carrier_.stuck().empty()) {
        json["errors"]["never_started"] = reading_.forecast.flows - ended_;
    }
    json["wrong_flows"] = wrong_;
    json["most_at_once"] = carrier_.most_at_once();
    std::uint64_t connections = 0;
    for (const Provision::Bundle& bundle : reading_.provision.bundles) {
        connections += bundle.connections;
    }
    json["connections"] = connections;
    json["shared_qp_flows"] = shared_;
    json["by_size"] = Json::array();
    for (const auto& [bin, statistics] : by_size_) {
        Json group{{"name", bin < params_.size_bins.size() ? to_text(params_.size_bins[bin]) : "larger"}};
        statistics.add_to(group);
        json["by_size"].push_back(std::move(group));
    }
    return json;
}

std::vector<std::string> Traffic::failures(const std::vector<Expectation>& expectations) const {
    std::vector<std::string> lines;
    fail_unless_expected(fmt::format("traffic.{}.failed", params_.name), failed(), expectations, lines);
    if (!carrier_.stuck().empty() && errors_.empty()) {
        lines.push_back(fmt::format("traffic {}: {}", toml_string(params_.name), carrier_.stuck()));
    }
    if (wrong_ > 0) {
        lines.push_back(
            fmt::format("traffic {}: {} flows arrived with wrong bytes", toml_string(params_.name), wrong_));
    }
    return lines;
}

std::map<unsigned, std::uint64_t> Traffic::messages_by_host() const {
    std::map<unsigned, std::uint64_t> messages;
    for (const auto& [host, needs] : reading_.provision.hosts) {
        messages[host] = carrier_.chunks_of(host);
    }
    return messages;
}

}  // namespace rnicsim::traffic
