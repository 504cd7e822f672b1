#include "frontends/report/report.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "frontends/report/summary.h"

namespace rnicsim::cli {
namespace {

/// Pairs of a percentile and its time in nanoseconds.
Json curve_of(const Histogram& times) {
    Json curve = Json::array({{0, to_ns(times.min())}});
    for (unsigned per_mille = 20; per_mille <= 1000; per_mille += per_mille < 980 ? 20 : 1) {
        curve.push_back({per_mille / 10.0, to_ns(times.quantile(per_mille))});
    }
    return curve;
}

Json curves_of(const Workloads& workloads) {
    Json curves = Json::object();
    const auto add = [&](const std::string& key, const Histogram& times) {
        if (times.count() > 0) {
            curves[key] = curve_of(times);
        }
    };
    for (const Workloads::Entry& entry : workloads.all()) {
        for (const auto& [field, times] : entry.workload->distributions()) {
            add(fmt::format("{}.{}.{}", entry.kind->facts.results, entry.name, field), *times);
        }
    }
    for (const auto& [host, driver] : workloads.ethernet_drivers()) {
        add("hosts." + host_name(host) + ".ethernet.latency_ns", driver.times().latency);
    }
    return curves;
}

/// What the scripts need to know of each kind of workload.
Json kinds_for_scripts() {
    constexpr std::array roles{"main", "other", "feed"};
    Json kinds;
    for (const auto& kind : workload_kinds()) {
        const KindFacts& facts = kind->facts;
        Json figures = Json::array();
        for (const Figure& figure : facts.figures) {
            figures.push_back({{"field", figure.field}, {"title", figure.title}, {"unit", figure.unit}});
        }
        kinds.push_back({{"results", facts.results},
                         {"title", facts.title},
                         {"count", facts.count},
                         {"role", roles.at(static_cast<std::size_t>(facts.role))},
                         {"figures", figures}});
    }
    return kinds;
}

/// What was asked for. A config.toml that is run as it was written repeats its run, and so keeps that run's name.
Json origin_of(const RunOptions& options, const std::string& config) {
    if (options.file.filename() == "config.toml") {
        const Json earlier = data_of_page(options.file.parent_path() / "report.html");
        if (earlier.contains("origin") && members_of(earlier, "config") == config) {
            return earlier.at("origin");
        }
    }
    return {{"scenario", options.file.filename().string()},
            {"commands", options.commands},
            {"settings", options.overrides}};
}

}  // namespace

std::string report_page(Json data) {
    data["workload_kinds"] = kinds_for_scripts();
    std::string page{page_before_data()};
    // Without a '<', no name can end the element that holds the data.
    for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
        page += letter == '<' ? "\\u003c" : std::string_view{&letter, 1};
    }
    return page.append(page_after_data());
}

Json data_of_page(const std::filesystem::path& file) {
    std::ifstream page{file, std::ios::binary};
    for (std::string line; std::getline(page, line);) {
        if (line.starts_with(R"(<script id="data")")) {
            const std::size_t start = line.find('>') + 1;
            const Json data = Json::parse(line.substr(start, line.rfind('<') - start), nullptr, false);
            return data.is_object() ? data : Json::object();
        }
    }
    return Json::object();
}

Json shown_in_report(const Json& results, const Summary& summary, std::string_view label) {
    Json fields = Json::array();
    for (const auto& [key, value] : fields_of(results)) {
        if (value != 0 || !host_of_field(key)) {  // most counters of most hosts are zero
            fields.push_back(Json::array({key, value}));
        }
    }
    std::vector<std::string> hosts;
    for (const RankedHost& host : ranked_hosts(results)) {
        hosts.push_back(host_name(host.index));
    }
    return {{"label", label},
            {"summary", summary},
            {"fields", fields},
            {"hosts", hosts},
            {"queues", results.value("queues", Json{})}};
}

std::string report_of_run(const RunOptions& options, const std::string& config, const Summary& summary,
                          const Json& results, const Workloads& workloads) {
    Json run = shown_in_report(results, summary, "");
    run["curves"] = curves_of(workloads);
    return report_page({{"kind", "run"}, {"origin", origin_of(options, config)}, {"run", run}, {"config", config}});
}

std::string report_of_stuck_run(const RunOptions& options, const std::string& config, std::string_view why,
                                const std::vector<ProgramEnd>& programs) {
    return report_page({{"kind", "stuck"},
                        {"origin", origin_of(options, config)},
                        {"why", why},
                        {"programs", programs},
                        {"config", config}});
}

}  // namespace rnicsim::cli
