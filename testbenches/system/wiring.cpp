#include "testbenches/system/wiring.h"

#include <map>
#include <numeric>

#include "models/wire/roce.h"

#include <fmt/core.h>

namespace rnicsim {
namespace {

Wiring::End host_end(std::size_t index) { return {Wiring::End::Kind::host, index, host_name(index)}; }

/// A full packet one way and its ACK back.
Time there_and_back(const fabric::LinkParams& link) {
    constexpr std::uint32_t headers = 58;
    return 2 * link.latency + (wire::line_size(wire::max_mtu + headers) + wire::line_size(headers)) / link.rate;
}

}  // namespace

Wiring::Wiring(const SystemConfig& config) : hosts{config.hosts.size()} {
    using Kind = fabric::TopologyParams::Kind;
    fabric::LinkParams uplink = config.link;
    uplink.rate = config.topology.uplink_rate.value_or(uplink.rate);
    if (!config.has_switches()) {
        links.push_back(
            {{host_end(0), hosts == 2 ? host_end(1) : End{End::Kind::bare, 0, "outside"}}, config.link_of(0)});
        round_trip = there_and_back(links.front().params);
        routes = {{}, 0, 1};
        return;
    }
    if (config.topology.graph) {
        add_file(config);
    } else if (config.topology.kind == Kind::leaf_spine) {
        add_leaf_spine(config, uplink);
    } else if (config.topology.kind == Kind::fat_tree) {
        add_fat_tree(config, uplink);
    } else {
        add_switches("switch", 1);
        add_hosts(config, hosts);
    }
    find_routes();
    measure(config);
}

Wiring::End Wiring::switch_end(std::size_t index) const { return {End::Kind::in_switch, index, switches[index]}; }

/// Returns the index of the first.
std::size_t Wiring::add_switches(const std::string& tier, std::size_t count) {
    for (std::size_t index = 0; index < count; ++index) {
        switches.push_back(tier + std::to_string(index));
    }
    return switches.size() - count;
}

void Wiring::add_hosts(const SystemConfig& config, std::size_t per_switch) {
    for (std::size_t host = 0; host < hosts; ++host) {
        links.push_back({{host_end(host), switch_end(host / per_switch)}, config.link});
    }
}

void Wiring::add_leaf_spine(const SystemConfig& config, const fabric::LinkParams& uplink) {
    add_switches("leaf", divide_up<std::size_t>(hosts, config.topology.hosts_per_leaf));
    add_hosts(config, config.topology.hosts_per_leaf);
    const std::size_t leaves = add_switches("spine", config.topology.spines);
    for (std::size_t spine = leaves; spine < switches.size(); ++spine) {
        for (std::size_t leaf = 0; leaf < leaves; ++leaf) {
            links.push_back({{switch_end(leaf), switch_end(spine)}, uplink});
        }
    }
    switches_on_path = 3;
}

/// Only the edge switches and the pods that have hosts are built.
void Wiring::add_fat_tree(const SystemConfig& config, const fabric::LinkParams& uplink) {
    const std::size_t half = config.topology.radix_for(hosts) / 2;
    const std::size_t edges = divide_up(hosts, half);
    const std::size_t aggregations = round_up(edges, half);
    add_switches("edge", edges);
    add_hosts(config, half);
    const std::size_t first_aggregation = add_switches("agg", aggregations);
    const std::size_t first_core = add_switches("core", half * half);
    for (std::size_t edge = 0; edge < edges; ++edge) {
        for (std::size_t up = 0; up < half; ++up) {
            links.push_back({{switch_end(edge), switch_end(first_aggregation + edge / half * half + up)}, uplink});
        }
    }
    for (std::size_t aggregation = 0; aggregation < aggregations; ++aggregation) {
        for (std::size_t up = 0; up < half; ++up) {
            links.push_back(
                {{switch_end(first_aggregation + aggregation), switch_end(first_core + aggregation % half * half + up)},
                 uplink});
        }
    }
}

void Wiring::add_file(const SystemConfig& config) {
    const fabric::TopologyFile& file = *config.topology.graph;
    for (const std::uint64_t id : file.switches) {
        switches.push_back(fmt::format("switch{}", id));
    }
    const auto end_of = [&](std::uint64_t id) {
        const std::optional<unsigned> host = config.host_of_node(id);
        return host ? host_end(*host)
                    : switch_end(static_cast<std::size_t>(std::ranges::lower_bound(file.switches, id) -
                                                          file.switches.begin()));
    };
    std::map<std::pair<std::uint64_t, std::uint64_t>, unsigned> parallel;
    for (const fabric::TopologyFile::Link& link : file.links) {
        const unsigned count = ++parallel[std::minmax(link.one, link.other)];
        links.push_back({{end_of(link.one), end_of(link.other)},
                         config.link_in_file(links.size()),
                         count > 1 ? fmt::format("_{}", count) : ""});
    }
}

void Wiring::find_routes() {
    std::vector<std::vector<fabric::Routes::Port>> ports(switches.size());
    for (std::size_t cable = 0; cable < 2 * links.size(); ++cable) {
        if (const End& far = start_of(cable ^ 1U); start_of(cable).kind == End::Kind::in_switch) {
            ports[start_of(cable).index].push_back({static_cast<std::uint32_t>(cable / 2),
                                                    static_cast<std::uint32_t>(far.index),
                                                    far.kind == End::Kind::host});
        }
    }
    routes = {std::move(ports), hosts, links.size()};
}

void Wiring::measure(const SystemConfig& config) {
    // The slowest link of a host on each switch, and then the slowest of the shortest ways between such switches.
    std::map<std::uint32_t, Time> edges;
    for (std::size_t host = 0; host < hosts; ++host) {
        Time& slowest = edges[routes.switch_of(host)];
        slowest = std::max(slowest, there_and_back(links[host].params));
    }
    const Time in_a_switch = 2 * config.switches.latency;
    std::vector<std::uint32_t> nearest_first(switches.size());
    std::iota(nearest_first.begin(), nearest_first.end(), 0);
    for (const auto& [target, last_link] : edges) {
        const std::vector<std::uint16_t>& distances = routes.distances_to(target);
        std::ranges::sort(nearest_first, {}, [&](std::uint32_t at) { return distances[at]; });
        std::vector<Time> onwards(switches.size(), last_link + in_a_switch);
        for (const std::uint32_t at : nearest_first) {
            for (const fabric::Routes::Port& port : routes.ports_of(at)) {
                if (!port.leads_to_host && distances[port.neighbour] < distances[at]) {
                    onwards[at] = std::max(
                        onwards[at], onwards[port.neighbour] + there_and_back(links[port.link].params) + in_a_switch);
                }
            }
        }
        for (const auto& [source, first_link] : edges) {
            round_trip = std::max(round_trip, first_link + onwards[source]);
            switches_on_path = std::max(switches_on_path, distances[source] + 1U);
        }
        if (!config.topology.graph) {
            break;  // the others are alike
        }
    }
}

unsigned Wiring::switches_between(std::size_t one, std::size_t other) const {
    return switches.empty() || one == other ? 0
                                            : routes.distances_to(routes.switch_of(other))[routes.switch_of(one)] + 1U;
}

std::vector<std::size_t> Wiring::way_between(std::size_t one, std::size_t other, const fabric::Routes& over) const {
    if (one == other || switches.empty()) {
        return std::vector<std::size_t>(one != other && over.is_whole() ? 1 : 0);
    }
    std::vector<std::size_t> way{one};
    for (std::uint32_t at = over.switch_of(one); way.back() != other;) {
        const std::span<const std::uint32_t> ports = over.ports_to(at, other);
        if (ports.empty()) {
            return {};
        }
        const fabric::Routes::Port& port = over.ports_of(at)[ports.front()];
        way.push_back(port.link);
        at = port.neighbour;
    }
    return over.is_up(one) && over.is_up(other) ? way : std::vector<std::size_t>{};
}

std::vector<std::size_t> Wiring::switch_cables_between(std::size_t one, std::size_t other) const {
    std::vector<std::size_t> cables;
    std::vector<bool> is_reached(switches.size());
    std::vector<std::uint32_t> reached(switches.empty() || one == other ? 0 : 1,
                                       switches.empty() ? 0 : routes.switch_of(one));
    for (std::size_t next = 0; next < reached.size(); ++next) {
        const std::uint32_t at = reached[next];
        for (const std::uint32_t index : routes.ports_to(at, other)) {
            const fabric::Routes::Port& port = routes.ports_of(at)[index];
            const std::size_t cable = std::size_t{2} * port.link;
            cables.push_back(start_of(cable).name == switches[at] ? cable : cable + 1);
            if (!port.leads_to_host && !is_reached[port.neighbour]) {
                is_reached[port.neighbour] = true;
                reached.push_back(port.neighbour);
            }
        }
    }
    return cables;
}

/// As in ", leaf0 to leaf3, spine0".
std::string Wiring::names_of_switches() const {
    const auto tier_of = [](const std::string& name) { return name.substr(0, name.find_first_of("0123456789")); };
    std::string names;
    for (auto first = switches.begin(); first != switches.end();) {
        const auto end = std::find_if(first, switches.end(),
                                      [&](const std::string& name) { return tier_of(name) != tier_of(*first); });
        names += ", " + *first + (end - first > 1 ? " to " + end[-1] : "");
        first = end;
    }
    return names;
}

std::vector<std::size_t> Wiring::cables_of(const fabric::FaultParams& fault) const {
    const auto is_aimed_at = [&](std::size_t cable) {
        const End& from = start_of(cable);
        const End& to = start_of(cable ^ 1U);
        if (fault.from.empty() && fault.to.empty()) {
            return from.kind != End::Kind::in_switch;  // so that it sees each frame once
        }
        return (fault.from.empty() || fault.from == from.name) && (fault.to.empty() || fault.to == to.name);
    };
    const bool both_ways = fault.kind == fabric::FaultParams::Kind::link_down;
    std::vector<std::size_t> cables;
    for (std::size_t cable = 0; cable < 2 * links.size() && !fault.hits_firmware(); ++cable) {
        if (is_aimed_at(cable) || (both_ways && is_aimed_at(cable ^ 1U))) {
            cables.push_back(cable);
        }
    }
    return cables;
}

std::vector<std::size_t> Wiring::hosts_of(const fabric::FaultParams& fault) const {
    std::vector<std::size_t> found;
    for (std::size_t host = 0; host < hosts && fault.hits_firmware(); ++host) {
        if (fault.host.empty() || fault.host == host_name(host)) {
            found.push_back(host);
        }
    }
    return found;
}

std::optional<Wiring::Miss> Wiring::check(const fabric::FaultParams& fault) const {
    std::string allowed = "host0 to " + host_name(hosts - 1);
    if (fault.hits_firmware()) {
        return hosts_of(fault).empty()
                   ? std::optional{Miss{"host", fmt::format("there is no {}; allowed: {}", fault.host, allowed)}}
                   : std::nullopt;
    }
    if (!cables_of(fault).empty()) {
        return std::nullopt;
    }
    allowed += names_of_switches();
    for (const auto& [key, node] : {std::pair{"from", fault.from}, std::pair{"to", fault.to}}) {
        if (cables_of({.from = node}).empty()) {
            return Miss{key, fmt::format("there is no {}; allowed: {}", node, allowed)};
        }
    }
    return Miss{"to", fmt::format("no cable leads from {} to {}; allowed: the two ends of one cable, or one end alone",
                                  fault.from, fault.to)};
}

}  // namespace rnicsim
