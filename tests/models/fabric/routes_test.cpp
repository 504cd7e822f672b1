#include <sstream>

#include "frontends/scenario/topology_reader.h"
#include "sim/base/random.h"
#include "testbenches/system/wiring.h"
#include "tests/support/catch.h"

namespace rnicsim::test {
namespace {

/// Switches 0 to n-1 with a host each, and links at random that leave them connected.
std::string random_topology(Random& random, std::uint64_t switches) {
    const std::uint64_t more = random.below(2 * switches);
    std::string text = fmt::format("{} {} {}\n", 2 * switches, switches, 2 * switches - 1 + more);
    for (std::uint64_t id = 0; id < switches; ++id) {
        text += fmt::format("{} ", id);
    }
    for (std::uint64_t id = 0; id < switches; ++id) {
        text += fmt::format("\n{} {} 25Gbps 1us 0", id, switches + id);
    }
    for (std::uint64_t link = 1; link < switches + more; ++link) {
        const std::uint64_t one = link < switches ? link : 1 + random.below(switches - 1);
        text += fmt::format("\n{} {} 100Gbps 0.001ms 0", one, random.below(one));
    }
    return text;
}

Wiring wiring_of(const std::string& text) {
    SystemConfig config;
    config.topology.kind = fabric::TopologyParams::Kind::file;
    config.topology.graph =
        std::make_shared<fabric::TopologyFile>(read_topology({"t", std::make_unique<std::istringstream>(text)}));
    config.hosts.resize(config.topology.graph->hosts.size());
    return Wiring{config};
}

using Distances = std::vector<std::vector<std::size_t>>;
constexpr std::size_t no_way = 1000;

/// By Floyd and Warshall, which the routes do not use.
Distances distances_in(const Wiring& wiring, const fabric::Routes& routes) {
    const std::size_t count = wiring.switches.size();
    Distances between(count, std::vector(count, no_way));
    for (std::size_t cable = 2 * wiring.hosts; cable < 2 * wiring.links.size(); ++cable) {
        std::size_t& distance = between[wiring.start_of(cable).index][wiring.start_of(cable ^ 1U).index];
        distance = routes.is_up(cable / 2) ? 1 : distance;
    }
    for (std::size_t via = 0; via < count; ++via) {
        between[via][via] = 0;
        for (std::size_t pair = 0; pair < count * count; ++pair) {
            std::size_t& direct = between[pair / count][pair % count];
            direct = std::min(direct, between[pair / count][via] + between[via][pair % count]);
        }
    }
    return between;
}

void flood(const fabric::Routes& routes, std::uint32_t start, std::vector<int>& copies) {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> arrivals{{start, start}};  // switch and link
    for (std::size_t next = 0; next < arrivals.size() && next < no_way; ++next) {
        const auto [at, by] = arrivals[next];
        for (std::uint32_t index = 0; index < routes.ports_of(at).size(); ++index) {
            const fabric::Routes::Port& port = routes.ports_of(at)[index];
            if (port.link == by || !routes.floods(at, index)) {
                continue;
            }
            if (port.leads_to_host) {
                ++copies[port.neighbour];
            } else {
                arrivals.emplace_back(port.neighbour, port.link);
            }
        }
    }
}

}  // namespace

TEST_CASE("routes are all the shortest paths of any graph and floods reach each host once", "[property]") {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        INFO("seed " << seed);
        Random random{seed, "graph"};
        const Wiring wiring = wiring_of(random_topology(random, 2 + random.below(8)));
        fabric::Routes routes = wiring.routes;
        for (std::size_t link = wiring.hosts; link < wiring.links.size(); ++link) {
            routes.set_link(link, random.chance(0.8));
        }
        const Distances between = distances_in(wiring, routes);
        for (std::uint32_t at = 0; at < wiring.hosts; ++at) {
            std::vector<int> copies(wiring.hosts);
            flood(routes, at, copies);
            for (std::size_t host = 0; host < wiring.hosts; ++host) {
                std::vector<std::uint32_t> nearer;
                for (std::uint32_t index = 0; index < routes.ports_of(at).size(); ++index) {
                    const fabric::Routes::Port& port = routes.ports_of(at)[index];
                    if (port.leads_to_host
                            ? host == at
                            : routes.is_up(port.link) && between[port.neighbour][host] + 1 == between[at][host]) {
                        nearer.push_back(index);
                    }
                }
                const bool is_joined = host != at && between[at][host] != no_way;
                REQUIRE(std::ranges::equal(routes.ports_to(at, host), nearer));
                REQUIRE(copies[host] == (is_joined ? 1 : 0));
                REQUIRE(wiring.way_between(at, host, routes).size() == (is_joined ? between[at][host] + 2 : 0));
            }
        }
    }
}

TEST_CASE("a damaged topology file is refused by its line or gives a graph that joins all hosts", "[property]") {
    constexpr std::string_view letters = "0123456789 \n\r\t-.eGb\xff";
    int refused = 0;
    for (std::uint64_t seed = 0; seed < 600; ++seed) {
        Random random{seed, "damage"};
        std::string text = random_topology(random, 2 + random.below(4));
        for (std::uint64_t changes = 1 + random.below(2); changes > 0; --changes) {
            text.replace(random.below(text.size()), random.below(3), random.below(2),
                         letters[random.below(letters.size())]);
        }
        INFO(text);
        try {
            const Wiring wiring = wiring_of(text);
            REQUIRE(!wiring.way_between(0, wiring.hosts - 1).empty());
        } catch (const BadInput& error) {
            REQUIRE(std::string_view{error.what()}.starts_with("t:"));
            ++refused;
        }
    }
    CHECK((refused > 100 && refused < 580));
}

TEST_CASE("weighted turns share by weight after the strict priorities and save nothing up") {
    fabric::WeightedTurns turns{{30, 10, 0, 0, 0, 0, 0, 0}};
    CHECK(turns.choose(0b1111) == 3);
    for (int turn = 0; turn < 1000; ++turn) {
        turns.charge(0, 1000_B);
    }
    std::array<int, 2> taken{};
    for (int turn = 0; turn < 400; ++turn) {
        const unsigned priority = turns.choose(0b11);
        turns.charge(priority, 1000_B);
        ++taken.at(priority);
    }
    CHECK(std::abs(taken[0] - 300) <= 1);
}

}  // namespace rnicsim::test
