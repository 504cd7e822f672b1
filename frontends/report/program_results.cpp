#include "frontends/report/program_results.h"

#include <nlohmann/json.hpp>

#include "frontends/exec/diagnosis/diagnosis.h"
#include "frontends/exec/diagnosis/traffic.h"
#include "testbenches/workloads/support/rate.h"
#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim::cli {
namespace {

/// Of one QP, or of all those of a program.
struct PolledRequests {
    const JourneyStats& times;
    std::uint64_t failed = 0;
    std::uint64_t bytes = 0;
    bool is_reliable = false;
    std::uint64_t unreliable_bytes = 0;
};

/// All QPs of a program have their rates over the same `span`, so that they add up.
Json polled_requests_of(const SystemConfig& config, const PolledRequests& requests, Time span) {
    const JourneyStats& times = requests.times;
    const Rate rate = Rate::of({static_cast<double>(times.latency.count()), static_cast<double>(requests.bytes)}, span);
    // A program may set a rate limit at any time, and send any datagram to its own host.
    const Route route{requests.is_reliable, true, times.sum_of(Stage::remote_receive).total != 0};
    Json json{{"messages", times.latency.count()},
              {"failed", requests.failed},
              {"bytes", requests.bytes},
              {"goodput_gbps", rate.gbps},
              {"rate_mpps", rate.mpps},
              {"latency_ns", distribution_of(times.latency)},
              {"stages", stages_of(config, times, route)}};
    // Completions do not tell what has arrived of those. A few datagrams beside RC traffic do not matter.
    if (requests.unreliable_bytes > requests.bytes / 100) {
        json["sent_gbps"] = rate.gbps;
        json["sent_mpps"] = rate.mpps;
    }
    return json;
}

Json qps_of(const SystemConfig& config, const exec::Traffic& traffic) {
    // Built in one go, since each insertion by key would search all before it.
    std::vector<std::pair<std::string, Json>> all;
    for (const auto& [index, qp] : traffic.qps()) {
        Json json{{"host", host_name(qp.facts.host)},
                  {"number", qp.facts.number},
                  {"duration_ns", qp.messages() > 0 ? to_ns(qp.ended - qp.first_post) : 0}};
        json.update(polled_requests_of(
            config, {qp.times, qp.failed, qp.bytes, qp.facts.is_reliable, qp.facts.is_reliable ? 0 : qp.bytes},
            traffic.span()));
        all.emplace_back(std::to_string(index), std::move(json));
    }
    return Json::object_t{std::make_move_iterator(all.begin()), std::make_move_iterator(all.end())};
}

Json totals_of(const SystemConfig& config, const exec::Program& program) {
    const exec::Traffic& traffic = *program.traffic;
    PolledRequests all{traffic.times()};
    for (const auto& [index, qp] : traffic.qps()) {
        all.failed += qp.failed;
        all.bytes += qp.bytes;
        all.unreliable_bytes += qp.facts.is_reliable ? 0 : qp.bytes;
        all.is_reliable = all.is_reliable || qp.facts.is_reliable;
    }
    Json json = polled_requests_of(config, all, traffic.span());
    json["window_ns"] = to_ns(traffic.span());
    json["paused_ns"] = to_ns(traffic.left_out());
    const exec::Diagnosis diagnosis = exec::diagnose(traffic, program.params.name);
    json["bottleneck"] = diagnosis.bottleneck.name;
    json["bottleneck_utilisation"] = diagnosis.bottleneck.utilisation;
    json["utilisation"] = Json::object();
    for (const auto& [limit, share] : diagnosis.own_limits) {
        json["utilisation"][std::string{limit}] = share;
    }
    return json;
}

Json lost_keys_of(const exec::Program& program) {
    std::map<std::pair<unsigned, std::uint32_t>, bool> was_used;
    for (const exec::LostKey& lost : program.lost_keys) {
        was_used[{lost.host, lost.key}] |= *lost.was_used;
    }
    Json keys = Json::array();
    for (const auto& [key, used] : was_used) {
        keys.push_back({{"name", fmt::format("{:#x} on {}", key.second, host_name(key.first))}, {"used", used}});
    }
    return keys;
}

}  // namespace

void add_programs(const SystemConfig& config, const exec::Programs& programs, Json& results) {
    for (const exec::Program& program : programs.all()) {
        Json& json = results["programs"][program.params.name] = {
            {"host", host_name(program.params.host)},
            {"command", program.params.command},
            {"exit_status", program.exit_status()},
            {"duration_ns", program.ended ? to_ns(*program.ended - *program.started) : 0},
            {"computation_ns", to_ns(program.computation)},
            {"tcp_bytes", program.tcp_bytes},
            {"udp_bytes", program.udp_bytes}};
        if (!program.lost_keys.empty()) {
            json["lost_keys"] = lost_keys_of(program);
        }
        if (!program.params.charges.empty() && programs.replays_charges() &&
            program.charges != program.stored_charges) {
            json["stored_charges_misfit"] = true;
        }
        if (!program.traffic->qps().empty()) {
            json.update(totals_of(config, program));
        }
        json["qps"] = qps_of(config, *program.traffic);
    }
}

bool comes_with_traffic(std::string_view key) {
    constexpr std::string_view programs = "programs.";
    constexpr auto fields = std::to_array<std::string_view>(
        {"qps", "messages", "failed", "bytes", "goodput_gbps", "rate_mpps", "sent_gbps", "sent_mpps", "latency_ns",
         "stages", "window_ns", "paused_ns", "bottleneck_utilisation", "utilisation"});
    if (!key.starts_with(programs)) {
        return false;
    }
    key.remove_prefix(key.find('.', programs.size()) + 1);
    return std::ranges::count(fields, key.substr(0, key.find('.'))) > 0;
}

}  // namespace rnicsim::cli
