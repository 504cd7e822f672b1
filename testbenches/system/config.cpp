#include "testbenches/system/config.h"

#include <fmt/core.h>

#include <cmath>

namespace rnicsim {

std::optional<SystemConfig::Problem> SystemConfig::problem() const {
    using Kind = fabric::TopologyParams::Kind;
    if (const std::size_t radix = topology.radix_for(hosts.size());
        topology.kind == Kind::fat_tree && radix * radix * radix / 4 < hosts.size()) {
        return Problem{"fabric.radix", fmt::format("a fat tree of radix {} holds {} hosts, and there are {}", radix,
                                                   radix * radix * radix / 4, hosts.size())};
    }
    if (topology.kind == Kind::file && (!topology.graph || topology.graph->hosts.size() != hosts.size())) {
        return Problem{"hosts", fmt::format("is {}, but fabric.file sets it to {}", hosts.size(),
                                            topology.graph ? topology.graph->hosts.size() : 0)};
    }
    for (std::size_t host = 1; host < hosts.size(); ++host) {
        if (const std::string& own = hosts[host].nic.recovery.name(); own != hosts.front().nic.recovery.name()) {
            return Problem{
                "nic.recovery",
                fmt::format("is {} on host0 and {} on {}; both ends of a QP need the same, so set it for all hosts",
                            hosts.front().nic.recovery.name(), own, host_name(host))};
        }
    }
    return std::nullopt;
}

fabric::LinkParams SystemConfig::link_in_file(std::size_t index) const {
    const fabric::TopologyFile::Link& given = topology.graph->links.at(index);
    const double speedup = index < hosts.size() ? topology.file_host_speedup : topology.file_uplink_speedup;
    fabric::LinkParams params = link;
    params.rate = std::clamp(BitRate{std::llround(static_cast<double>(given.rate.count()) * speedup)},
                             fabric::any_line_rate.min, fabric::fastest_in_file);
    params.latency = given.latency;
    params.loss = given.loss != 0 ? given.loss : link.loss;
    return params;
}

fabric::LinkParams SystemConfig::link_of(std::size_t host) const {
    return topology.graph ? link_in_file(has_switches() ? host : 0) : link;
}

std::optional<unsigned> SystemConfig::host_of_node(std::uint64_t id) const {
    if (!topology.graph) {
        return id < hosts.size() ? std::optional{static_cast<unsigned>(id)} : std::nullopt;
    }
    const std::vector<std::uint64_t>& ids = topology.graph->hosts;
    const auto found = std::ranges::lower_bound(ids, id);
    return found != ids.end() && *found == id ? std::optional{static_cast<unsigned>(found - ids.begin())}
                                              : std::nullopt;
}

}  // namespace rnicsim
