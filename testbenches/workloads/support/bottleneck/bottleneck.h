// The things that a flow depends on, and the one of them that limits it. docs/bottlenecks.md describes each.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim {

struct Suspect {
    /// When one thing is saturated, the windows that feed it fill up too. So the causes come before their effects.
    enum class Rank : std::uint8_t {
        schedule,  ///< A rate limit.
        server,    ///< A core, a link, an engine, memory.
        ordering,
        credits,
        tags,
        stall,  ///< The caches, and what else the receive engine waits for.
        pause,
        send_buffer,
        fetch_depth,
        wqe_fetch,
    };

    std::string name;
    Rank rank = Rank::server;
    double utilisation = 0;
    /// With the time of what takes turns with it, such as the frames between a wire's pauses.
    double pressure = 0;
    double own_share = 1;          ///< Of its traffic, the part that is this flow's.
    bool receives = false;         ///< Whether it is in the fabric or serves a host's receiving side.
    bool sends = false;            ///< Whether it serves a host's sending side. Memory, for one, serves both.
    bool carries_payload = true;   ///< If not, it has only the flow's ACKs, or its READs' requests.
    std::optional<unsigned> host;  ///< That it is part of, or that a switch's port leads to.
    bool is_overrun = false;       ///< Whether it serves a receiving side whose buffer has filled up.

    /// Whether it does work, where the others hold places or wait.
    [[nodiscard]] bool serves() const { return rank <= Rank::server; }
};

/// How near a flow came to each limit of its own, or the share of its time or its messages that it lost to it.
struct OwnLimits {
    double depth = 0;
    double max_rd_atomic = 0;
    double wqe_fetch = 0;
    double offered = 0;
    double rate_limit = 0;
    double congestion_control = 0;
    double recovery_window = 0;
    double rnr = 0;
    double retries = 0;
    double drops = 0;
};

struct OwnLimit {
    std::string_view name;
    double OwnLimits::*share;
};

inline constexpr auto own_limits = std::to_array<OwnLimit>({{"depth", &OwnLimits::depth},
                                                            {"max_rd_atomic", &OwnLimits::max_rd_atomic},
                                                            {"wqe_fetch", &OwnLimits::wqe_fetch},
                                                            {"offered", &OwnLimits::offered},
                                                            {"rate_limit", &OwnLimits::rate_limit},
                                                            {"congestion_control", &OwnLimits::congestion_control},
                                                            {"recovery_window", &OwnLimits::recovery_window},
                                                            {"rnr", &OwnLimits::rnr},
                                                            {"retries", &OwnLimits::retries},
                                                            {"drops", &OwnLimits::drops}});

/// From this pressure on, a resource that gains little alone may be as tight as another.
inline constexpr double busy_enough_to_tie = 0.7;

struct Bottleneck {
    std::string name;  ///< Empty if nothing was measured.
    double utilisation = 0;
    double gain = 0;  ///< That its relief is expected to bring. 0.25 is 25% more rate.
};

/// Whether it is a limit of a flow or a program, and not a resource of a host or switch.
inline bool is_own_limit(std::string_view resource) {
    return resource.starts_with("flow.") || resource.starts_with("program.");
}

/// `pcie.tags` for `host3.pcie.tags`, and `depth` for `flow.bulk.depth`. All pauses are `pause`, the ports between
/// leaves and spines `uplink`, and other ports `wire`.
std::string_view kind_of(std::string_view resource);

}  // namespace rnicsim
