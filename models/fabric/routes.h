// All shortest paths by hops through any graph of switches, over the links that are up. Each table is worked out when
// it is first needed, and hosts on one switch share theirs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rnicsim::fabric {

class Routes {
public:
    /// Where a port of a switch leads.
    struct Port {
        std::uint32_t link = 0;
        std::uint32_t neighbour = 0;  ///< Among the hosts, or among the switches.
        bool leads_to_host = false;
    };
    static constexpr std::uint16_t unreachable = UINT16_MAX;

    Routes() = default;
    /// `ports` has those of each switch. Each host is on one port.
    Routes(std::vector<std::vector<Port>> ports, std::size_t hosts, std::size_t links);

    /// Returns whether that is news.
    bool set_link(std::size_t link, bool up);
    [[nodiscard]] bool is_up(std::size_t link) const { return !is_down_[link]; }
    [[nodiscard]] bool is_whole() const { return links_down_ == 0; }

    [[nodiscard]] std::span<const Port> ports_of(std::uint32_t at) const { return ports_[at]; }
    [[nodiscard]] bool leads_to_host(std::uint32_t at, std::uint32_t port) const {
        return ports_[at][port].leads_to_host;
    }
    [[nodiscard]] std::uint32_t switch_of(std::size_t host) const { return homes_[host].at; }

    /// The ports of a switch that lie on shortest paths to a host. The host's own link counts as up.
    [[nodiscard]] std::span<const std::uint32_t> ports_to(std::uint32_t at, std::size_t host) const;
    /// For each switch, the links between it and `target`, or `unreachable`.
    [[nodiscard]] const std::vector<std::uint16_t>& distances_to(std::uint32_t target) const;
    /// Whether a port leads to a host or belongs to a spanning tree, by which a flood reaches each host once.
    [[nodiscard]] bool floods(std::uint32_t at, std::uint32_t port) const;

private:
    struct Home {
        std::uint32_t at = 0;
        std::uint32_t port = 0;
    };
    struct Table {
        std::vector<std::uint16_t> distances;
        std::vector<std::vector<std::uint32_t>> ports;
    };

    /// Goes out from `root`, breadth first, and calls `reach` with the link by which it first comes to each switch.
    template <class Reach>
    void explore(std::uint32_t root, std::vector<std::uint16_t>& distances, Reach reach) const;

    std::vector<std::vector<Port>> ports_;
    std::vector<Home> homes_;
    std::vector<bool> is_down_;
    std::size_t links_down_ = 0;
    mutable std::vector<Table> tables_;  ///< By the switch that they lead to.
    mutable std::vector<bool> is_in_tree_;
};

}  // namespace rnicsim::fabric
