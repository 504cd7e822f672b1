// From a table's keys to what its file asks of the system.
#include "testbenches/system/wiring.h"
#include "testbenches/workloads/traffic/formats/size_cdf.h"
#include "testbenches/workloads/traffic/traffic_params.h"

namespace rnicsim::traffic {
namespace {

/// No less than that of the longest way, without queues.
Time round_trip_in(const SystemConfig& system) {
    const Wiring wiring{system};
    Time cable{};
    for (const Wiring::Link& link : wiring.links) {
        cable = std::max(cable, link.params.latency);
    }
    return 2 * (cable + wiring.switches_on_path * (cable + system.switches.latency));
}

Source drawn_flows(const TrafficParams& params, const SystemConfig& system, const std::vector<BitRate>& rates) {
    constexpr double most_flows = 1e8;
    PoissonLoad load{
        SizeCdf{Lines::of_file(params.cdf)},       params.load.value(), params.duration.value(), {}, system.seed,
        fmt::format("traffic \"{}\"", params.name)};
    for (const unsigned host : params.hosts) {
        load.senders.push_back({host, rates[host]});
    }
    if (load.expected_flows() > most_flows) {
        throw BadInput{fmt::format("at this load and duration it gives about {:.3g} flows; the limit is {:.0f}",
                                   load.expected_flows(), most_flows)};
    }
    return source_of(std::move(load));
}

Source listed_flows(const TrafficParams& params, const SystemConfig& system) {
    constexpr std::array<std::optional<Time>, 4> units{std::nullopt, 1_ps, 1ns, 1us};
    const auto host_of_node = [count = system.hosts.size()](std::uint64_t node) {
        return node < count ? std::optional{static_cast<unsigned>(node)} : std::nullopt;
    };
    return read_source(
        [path = params.file] { return Lines::of_file(path); },
        {params.hosts, host_of_node, units.at(static_cast<std::size_t>(params.start_unit)), params.origin});
}

}  // namespace

void read_files(TrafficParams& params, const TableSettings& table, const SystemConfig& system) {
    const std::string key = params.cdf.empty() ? "file" : "cdf";
    std::string& path = params.cdf.empty() ? params.file : params.cdf;
    std::error_code ignored;  // reading the file reports it
    path = std::filesystem::absolute(last_of(table.settings, table.kind + '.' + key)->folder / path).string();
    if (const std::string plain = std::filesystem::canonical(path, ignored); !plain.empty()) {
        path = plain;
    }
    Forecast::Options options{{}, round_trip_in(system), params.size_bins, params.qps};
    for (unsigned host = 0; host < system.hosts.size(); ++host) {
        options.rates.push_back(system.link.rate);
    }
    const double in_flight =
        to_ns(options.round_trip) * static_cast<double>(std::ranges::max(options.rates).count()) / 8e9;
    const Bytes window =
        params.window.value_or(std::clamp(Bytes{static_cast<std::int64_t>(2 * in_flight)}, 1_MiB, 256_MiB));
    try {
        const Source source =
            params.cdf.empty() ? listed_flows(params, system) : drawn_flows(params, system, options.rates);
        params.reading =
            std::make_shared<TrafficParams::Reading>(TrafficParams::Reading{source, {source, options}, window});
    } catch (const BadInput& error) {
        reject_key(table, key, error.what());
    }
}

}  // namespace rnicsim::traffic
