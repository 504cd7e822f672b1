// How long TCP and UDP take between hosts: the cables' and switches' latency, and the time to send at the slowest rate
// on the way. They queue behind each other at the two ports. They make no frames, so they neither delay RDMA nor wait
// for it.
#pragma once

#include <map>

#include "testbenches/system/system.h"

namespace rnicsim::exec {

class Paths {
public:
    struct Passage {
        Time left;  ///< The sender's port.
        Time arrives;
    };

    /// With `is_instant`, nothing takes time and no link is ever down.
    Paths(System& system, bool is_instant);

    [[nodiscard]] bool is_up(unsigned from, unsigned to) {
        return is_instant_ || from == to || route(from, to) != nullptr;
    }
    /// Something has got through, so each has the other in its neighbour table.
    void introduce(unsigned one, unsigned other) {
        system_.host(one).meet(other);
        system_.host(other).meet(one);
    }
    /// Books the ports for a payload that is cut into frames, each with `header` bytes after those of IP.
    Passage book(unsigned from, unsigned to, Time ready, std::size_t payload, std::size_t header);

private:
    using Route = std::vector<std::size_t>;  ///< Its links.

    /// Null if all are down.
    const Route* route(unsigned from, unsigned to);

    System& system_;
    bool is_instant_;
    std::map<std::pair<unsigned, unsigned>, Route> routes_;
    std::vector<Resource> sending_;
    std::vector<Resource> receiving_;
};

}  // namespace rnicsim::exec
