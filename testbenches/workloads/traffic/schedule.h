// Which flows there are, and when each may start. Plain logic, with times that count from the start of traffic.
#pragma once

#include <optional>
#include <string>

#include "sim/base/non_movable.h"
#include "sim/base/units.h"

namespace rnicsim::traffic {

inline constexpr Bytes largest_flow = 1024_GiB;
inline constexpr Time latest_start = 24h;

struct Transfer {
    std::uint64_t key = 0;  ///< By which its schedule knows it.
    std::uint64_t id = 0;   ///< By which the user does.
    unsigned from = 0;
    unsigned to = 0;
    Bytes size;
    Time start{};
    std::uint8_t priority = 0;
    std::uint16_t port = 100;     ///< Only for fct.txt.
    bool tells_receiver = false;  ///< Whether the schedule wants `on_received`.
};

class Schedule : NonMovable {
public:
    virtual ~Schedule() = default;

    /// When `take` is next to be called, unless one of the events below comes first.
    [[nodiscard]] virtual Time next_due() const = 0;
    /// The next flow that may have started by now. Throws BadInput.
    virtual std::optional<Transfer> take(Time now) = 0;

    /// The sender has posted a flow's last byte; it has polled that byte's completion; the receiver has. Times do not
    /// fall from one call to the next.
    virtual void on_posted(const Transfer& /*flow*/, Time /*now*/) {}
    virtual void on_sent(const Transfer& /*flow*/, Time /*now*/) {}
    virtual void on_received(const Transfer& /*flow*/, Time /*now*/) {}

    /// Once nothing is due or under way: the file and line of something that still waits, and why. Else empty.
    [[nodiscard]] virtual std::string stuck() const { return {}; }
};

}  // namespace rnicsim::traffic
