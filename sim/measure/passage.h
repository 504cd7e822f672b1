// The times of one packet. They travel beside it, never in its bytes, and no model decides anything by them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/base/units.h"

namespace rnicsim {

/// The end of a step, and what the step would have taken with nothing in its way.
struct Milestone {
    Time at{};
    Time service{};
};

struct Interval {
    Time begin{};
    Time end{};

    [[nodiscard]] Time length() const { return end - begin; }
    /// How much time this interval and `other` have in common.
    [[nodiscard]] Time overlap(Interval other) const {
        return std::max(Time{}, std::min(end, other.end) - std::max(begin, other.begin));
    }
};

/// How a packet got through its sender. A packet may be lost or sent twice, so these times count towards its request's
/// stages only once the other end has accepted it.
struct Passage {
    enum class Kind : std::uint8_t {
        other,       ///< An ACK that skipped the scheduler, or a frame that no QP sent.
        request,     ///< Of an RC QP.
        unreliable,  ///< A request that is complete once it has left.
        response,
    };

    Kind kind = Kind::other;
    bool is_first = false;  ///< Of its request, or of the response to it.
    /// A WQE with a user's opcode is one request of several messages.
    bool follows_a_message = false;
    bool precedes_a_message = false;
    std::uint32_t attempt = 0;  ///< How often the QP has gone back, or with selective repeat has resent this packet.
    std::uint64_t request = 0;  ///< How many requests were posted to the QP before this packet's.
    Time posted = never;        ///< When its request was. `never` if nobody times that.
    Time paced{};               ///< For how long a rate limit or congestion control held it back.
    Time chosen{};              ///< When the scheduler took it. For an ACK that skipped it, when the ACK fell due.
    Milestone rate_checked;     ///< The end of the rate limiter's cycles. Zero if it took none.
    Milestone looked_up;
    Milestone gathered;
    Time pipeline{};  ///< The service from `gathered` to the port.
    Interval on_wire;
};

}  // namespace rnicsim
