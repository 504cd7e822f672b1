// `switch.routing`: chooses among the ports of a switch that lie on shortest paths to a frame's host.
#pragma once

#include "models/fabric/frame.h"
#include "models/fabric/params.h"
#include "sim/base/register_block.h"

namespace rnicsim::fabric {

struct RoutedFrame {
    const Frame& frame;
    std::uint64_t flow_hash = 0;  ///< Of its 5-tuple. Each switch has a salt of its own.
    std::uint8_t priority = 0;
    Time now{};
};

struct NextHop {
    std::uint32_t port = 0;
    Bytes queued;  ///< At the frame's priority, as is the pause.
    BitRate rate;
    bool is_paused = false;
    bool is_up = true;  ///< A link that goes down stays among the choices for `fabric.reroute_delay`.
};

/// The choices for one frame, in the order of their ports. There are at least two.
class NextHops : NonMovable {
public:
    virtual ~NextHops() = default;
    [[nodiscard]] virtual std::size_t size() const = 0;
    [[nodiscard]] virtual NextHop operator[](std::size_t index) const = 0;
};

/// Each switch has its own. NICs take any policy but `ecmp` to reorder the packets of a flow.
class RoutingPolicy : public Block {
public:
    using Context = BlockSite;

    static Registry& registry() { return routing_policies(); }

    /// Returns an index into `hops`.
    virtual std::size_t choose(const RoutedFrame& frame, const NextHops& hops) = 0;
};

}  // namespace rnicsim::fabric
