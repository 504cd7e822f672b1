// `nic.multipath`: chooses a path for each request packet of an RC QP. A path is a number that is added to the QP's UDP
// source port, which switches hash. Answers come back with the port of the packet that they answer.
#pragma once

#include "models/nic/blocks/block_context.h"

namespace rnicsim::nic {

/// What has become of a packet. A trim at the last hop is not the path's fault, and counts as `clear` or `marked`.
enum class PathNews : std::uint8_t { clear, marked, trimmed, timed_out };

class PathChooser : NonMovable {
public:
    static constexpr std::uint16_t most_paths = 1U << 14U;

    virtual ~PathChooser() = default;
    /// Taken modulo `most_paths`.
    virtual std::uint16_t next(Time now) = 0;
    virtual void on_news(Time /*now*/, std::uint16_t /*path*/, PathNews /*news*/) {}
};

class Multipath : public NicBlock {
public:
    static Registry& registry();

    /// The chooser for a QP that has reached RTS, or null to leave it on one path.
    virtual std::unique_ptr<PathChooser> open(const QpInfo& qp) = 0;
};

}  // namespace rnicsim::nic
