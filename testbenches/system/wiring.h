#pragma once

#include "models/fabric/routes.h"
#include "testbenches/system/config.h"

namespace rnicsim {

/// The switches and cables that a configuration asks for.
struct Wiring {
    struct End {
        enum class Kind : std::uint8_t { host, in_switch, bare };

        Kind kind;
        std::size_t index;  ///< Among the hosts, or among the switches.
        std::string name;
    };
    /// Cable 2n leads from `ends[0]` of link n to its `ends[1]`, and cable 2n + 1 leads back.
    struct Link {
        std::array<End, 2> ends;
        fabric::LinkParams params;
        std::string suffix;  ///< Tells it from the earlier links between the same two switches, as in "_2".
    };
    /// What is wrong with a fault's aim, and the key to blame.
    struct Miss {
        std::string key;
        std::string problem;
    };

    explicit Wiring(const SystemConfig& config);

    /// The links of one shortest way from one host to another, over the links that are up in `over`. It is empty if
    /// there is none, or the two are the same.
    [[nodiscard]] std::vector<std::size_t> way_between(std::size_t one, std::size_t other,
                                                       const fabric::Routes& over) const;
    [[nodiscard]] std::vector<std::size_t> way_between(std::size_t one, std::size_t other) const {
        return way_between(one, other, routes);
    }
    /// The cables that leave switches on any shortest way.
    [[nodiscard]] std::vector<std::size_t> switch_cables_between(std::size_t one, std::size_t other) const;
    [[nodiscard]] unsigned switches_between(std::size_t one, std::size_t other) const;
    [[nodiscard]] const End& start_of(std::size_t cable) const { return links[cable / 2].ends.at(cable % 2); }
    /// That of the switch's port which the cable leaves by, as in "to_spine1".
    [[nodiscard]] std::string port_name(std::size_t cable) const {
        return "to_" + start_of(cable ^ 1U).name + links[cable / 2].suffix;
    }
    /// The cables that a fault acts on.
    [[nodiscard]] std::vector<std::size_t> cables_of(const fabric::FaultParams& fault) const;
    /// The hosts on whose firmware it acts.
    [[nodiscard]] std::vector<std::size_t> hosts_of(const fabric::FaultParams& fault) const;
    [[nodiscard]] std::optional<Miss> check(const fabric::FaultParams& fault) const;

    std::size_t hosts;
    std::vector<std::string> switches;
    std::vector<Link>
        links;              ///< In the order of each switch's ports. The first are those of the hosts, in their order.
    fabric::Routes routes;  ///< With all links up.
    unsigned switches_on_path = 0;  ///< The most that a frame passes while all links are up.
    Time round_trip{};              ///< The longest, of a full packet and its ACK through empty switches.

private:
    std::size_t add_switches(const std::string& tier, std::size_t count);
    void add_hosts(const SystemConfig& config, std::size_t per_switch);
    void add_leaf_spine(const SystemConfig& config, const fabric::LinkParams& uplink);
    void add_fat_tree(const SystemConfig& config, const fabric::LinkParams& uplink);
    void add_file(const SystemConfig& config);
    void find_routes();
    void measure(const SystemConfig& config);
    [[nodiscard]] End switch_end(std::size_t index) const;
    [[nodiscard]] std::string names_of_switches() const;
};

}  // namespace rnicsim
