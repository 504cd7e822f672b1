#include "testbenches/cli/usage.h"

#include <nlohmann/json.hpp>

#include "testbenches/workloads/survey.h"

namespace rnicsim::cli {
namespace {

Json own_limits_of(const OwnLimits& own) {
    return {{"depth", own.depth},
            {"max_rd_atomic", own.max_rd_atomic},
            {"wqe_fetch", own.wqe_fetch},
            {"offered", own.offered},
            {"rate_limit", own.rate_limit},
            {"congestion_control", own.congestion_control},
            {"rnr", own.rnr},
            {"retries", own.retries},
            {"drops", own.drops}};
}

Json bytes_per_message_of(const Survey::BusUse& use) {
    Json json;
    for (std::size_t way = 0; way < Survey::directions.size(); ++way) {
        for (std::size_t purpose = 0; purpose < pcie::purpose_names.size(); ++purpose) {
            const auto bytes = static_cast<double>(use.bytes.at(way).at(purpose));
            json[Survey::directions.at(way)][std::string{pcie::purpose_names.at(purpose)}] =
                use.messages == 0 ? 0 : bytes / static_cast<double>(use.messages);
        }
    }
    return json;
}

Json queues_of(const Survey& survey) {
    Json json{{"interval_ns", 0}, {"peak_bytes", Json::object()}};
    for (const Survey::Queue& queue : survey.deepest_queues()) {
        json["interval_ns"] = queue.history.interval / 1ns;
        json["peak_bytes"][queue.name] = queue.history.peaks;
    }
    return json;
}

std::string busiest_resources(const Json& utilisation) {
    constexpr std::size_t most_lines = 6;
    std::multimap<double, std::string, std::greater<>> sorted;
    for (const auto& each : utilisation.items()) {
        sorted.emplace(each.value().get<double>(), each.key());
    }
    std::string text;
    std::size_t lines = 0;
    for (const auto& [share, name] : sorted) {
        if (share >= 0.001 && lines++ < most_lines) {
            text += fmt::format("  {:<32}{:>6.1f}%\n", name, 100 * share);
        }
    }
    return text.empty() ? "" : "\nbusiest resources\n" + text;
}

/// The first few hosts, with a column for each purpose that they have bytes of.
std::string bus_table(const Json& hosts) {
    constexpr std::size_t most_rows = 4;
    constexpr double visible = 0.05;
    std::vector<std::pair<std::string, Json>> rows;
    for (const auto& host : hosts.items()) {
        const Json ways = host.value().value("pcie_bytes_per_message", Json::object());
        for (const auto& way : ways.items()) {
            rows.emplace_back(host.key() + ' ' + way.key(), way.value());
        }
    }
    rows.resize(std::min(rows.size(), most_rows));
    std::vector<std::string> purposes{pcie::purpose_names.begin(), pcie::purpose_names.end()};
    std::erase_if(purposes, [&](const std::string& purpose) {
        return std::all_of(rows.begin(), rows.end(), [&](const auto& row) { return row.second.at(purpose) < visible; });
    });
    std::string text = "\nPCIe bytes a message";
    for (const std::string& purpose : purposes) {
        text += fmt::format("{:>12}", purpose);
    }
    for (const auto& [name, bytes] : rows) {
        text += fmt::format("\n  {:<18}", name);
        for (const std::string& purpose : purposes) {
            text += fmt::format("{:>12.1f}", bytes.at(purpose).get<double>());
        }
    }
    return purposes.empty() ? "" : text + '\n';
}

}  // namespace

void add_usage(const Workloads& workloads, const Survey& survey, Json& results) {
    for (const auto& flow : workloads.flows) {
        Json& json = results["flows"][flow->params().name];
        json["bottleneck"] = flow->limits().bottleneck().name;
        json["bottleneck_utilisation"] = flow->limits().bottleneck().utilisation;
        json["utilisation"] = own_limits_of(flow->limits().own());
    }
    for (const auto& [host, use] : survey.bus_use()) {
        results["hosts"][host_name(host)]["pcie_bytes_per_message"] = bytes_per_message_of(use);
    }
    // Built in one go, since each insertion by key would search all before it.
    const auto shares = survey.utilisation();
    results["utilisation"] = Json::object_t{shares.begin(), shares.end()};
    results["queues"] = queues_of(survey);
}

std::string usage_summary(const Json& results) {
    return busiest_resources(results.at("utilisation")) + bus_table(results.at("hosts"));
}

}  // namespace rnicsim::cli
