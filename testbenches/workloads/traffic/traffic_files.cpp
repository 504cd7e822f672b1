// From a table's keys to what its file asks of the system.
#include "testbenches/system/wiring.h"
#include "testbenches/workloads/traffic/formats/size_cdf.h"
#include "testbenches/workloads/traffic/traffic_params.h"

namespace rnicsim::traffic {
namespace {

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
    // A schedule may outlive the scenario that it was read for.
    const auto host_of_node = [copy = std::make_shared<SystemConfig>(system)](std::uint64_t node) {
        return copy->host_of_node(node);
    };
    return read_source(
        [path = params.file] { return Lines::of_file(path); },
        {params.hosts, host_of_node, units.at(static_cast<std::size_t>(params.start_unit)), params.origin});
}

}  // namespace

void read_files(TrafficParams& params, const TableSettings& table, const SystemConfig& system) {
    constexpr Time in_the_hosts = 4us;  // more than they add to a round trip
    const std::string key = params.cdf.empty() ? "file" : "cdf";
    std::string& path = params.cdf.empty() ? params.file : params.cdf;
    std::error_code ignored;  // reading the file reports it
    path = std::filesystem::absolute(last_of(table.settings, table.kind + '.' + key)->folder / path).string();
    if (const std::string plain = std::filesystem::canonical(path, ignored); !plain.empty()) {
        path = plain;
    }
    Forecast::Options options{{}, Wiring{system}.round_trip + in_the_hosts, params.size_bins, params.qps};
    for (unsigned host = 0; host < system.hosts.size(); ++host) {
        options.rates.push_back(system.link_of(host).rate);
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
