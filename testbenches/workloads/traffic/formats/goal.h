// The GOAL schedules of LogGOPSim and ATLAHS: for each rank, sends, receives and computation that depend on each other.
#pragma once

#include <tuple>

#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

struct Goal {
    /// A receive's source or tag that matches all.
    static constexpr std::int64_t any = -1;

    struct Operation {
        enum class Kind : std::uint8_t { send, receive, compute };

        std::int64_t amount = 0;  ///< Bytes, or picoseconds.
        std::int64_t tag = 0;
        std::uint32_t line = 0;
        std::int16_t peer = 0;  ///< This and the next are hosts.
        std::uint16_t host = 0;
        std::uint8_t cpu = 0;
        Kind kind = Kind::compute;
    };
    struct Dependency {
        std::uint32_t before = 0;
        bool needs_end = true;  ///< Or else only the start of `before`.
        std::uint32_t after = 0;

        bool operator<(const Dependency& other) const {
            return std::tie(before, needs_end, after) < std::tie(other.before, other.needs_end, other.after);
        }
    };

    std::string file;
    std::vector<Operation> operations;
    std::vector<Dependency> dependencies;  ///< Sorted.
};

Goal read_goal(Lines lines, const ReadingOptions& options);
Source source_of(Goal goal);

}  // namespace rnicsim::traffic
