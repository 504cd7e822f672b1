#pragma once

#include <memory>
#include <optional>

#include "models/fabric/topology_file.h"
#include "models/fabric/weighted_turns.h"
#include "sim/base/registry.h"

namespace rnicsim::fabric {

inline constexpr Range<BitRate> any_line_rate{1_Mbps, 1600_Gbps};
/// A link of a topology file may stand for a bundle.
inline constexpr BitRate fastest_in_file = 12800_Gbps;

struct LinkParams {
    BitRate rate = 100_Gbps;
    Time latency = 150ns;
    double loss = 0;
    bool pfc = true;
    std::uint8_t lossless_priorities = 0xff;
    EtsWeights ets_weights{};

    /// A bit for each priority on which ports pause each other.
    [[nodiscard]] std::uint8_t lossless() const { return pfc ? lossless_priorities : 0; }

    void describe(Schema& s);
};

struct TopologyParams {
    enum class Kind : std::uint8_t { by_hosts, one_switch, leaf_spine, fat_tree, file };

    Kind kind = Kind::by_hosts;
    std::uint32_t hosts_per_leaf = 16;
    std::uint32_t spines = 4;
    std::optional<std::uint32_t> radix;
    std::optional<BitRate> uplink_rate;
    std::string file;
    double file_host_speedup = 1;
    double file_uplink_speedup = 1;
    bool reroute = true;
    Time reroute_delay = 100us;
    std::shared_ptr<const TopologyFile> graph;  ///< What `file` holds, once it has been read.

    /// The ports of each switch of a fat tree.
    [[nodiscard]] std::uint32_t radix_for(std::size_t hosts) const;

    void describe(Schema& s);
};

/// The implementations of `RoutingPolicy`.
Registry& routing_policies();

struct SwitchParams {
    Time latency = 400ns;
    Bytes mtu{wire::max_frame};
    Bytes buffer = 16_MiB;
    double drop_alpha = 1;
    double pause_alpha = 0.125;
    std::optional<Bytes> queue_limit;
    Bytes resume_offset = 16_KiB;
    std::optional<Bytes> headroom;
    bool ecn = true;
    Bytes ecn_kmin{5'000};
    Bytes ecn_kmax{200'000};
    double ecn_pmax = 0.01;
    bool trimming = false;
    BlockChoice routing{routing_policies()};

    void describe(Schema& s);
};

}  // namespace rnicsim::fabric
