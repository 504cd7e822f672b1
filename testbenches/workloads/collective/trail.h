#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "sim/base/units.h"

namespace rnicsim::collective {

/// What a chain of dependencies spends its time on.
enum class Leg : std::uint8_t { compute, straggler, software, reduce, transfer, room };
inline constexpr std::array leg_names{"compute", "straggler", "software", "reduce", "transfer", "room"};

/// The chain of dependencies that has led up to an instant, as totals. It travels beside each message, for
/// measurement only. Where several things are awaited, the chain goes on from the last to come.
struct Trail {
    /// The way from one host to another, or one host's CPU if they are the same.
    struct Place {
        std::uint16_t from = 0;
        std::uint16_t to = 0;
        Time most{};   ///< That the chain may have spent there.
        Time least{};  ///< That it is known to have.
    };

    /// Adds the time from `until` to `now`.
    void extend(Leg leg, unsigned from, unsigned to, Time now) {
        const Time time = now - std::exchange(until, now);
        legs.at(static_cast<std::size_t>(leg)) += time;
        if (leg == Leg::compute || leg == Leg::straggler || time == Time{}) {
            return;
        }
        // The space-saving algorithm: a place that has had over an eighth of the time is sure to be kept.
        auto* place =
            std::ranges::find_if(places, [&](const Place& each) { return each.from == from && each.to == to; });
        if (place == places.end()) {
            place = std::ranges::min_element(places, {}, &Place::most);
            *place = {static_cast<std::uint16_t>(from), static_cast<std::uint16_t>(to), place->most, {}};
        }
        place->most += time;
        place->least += time;
    }
    /// Takes the other chain if that ends later.
    void wait_for(const Trail& other) {
        if (other.until > until) {
            *this = other;
        }
    }

    [[nodiscard]] Time time_of(Leg leg) const { return legs.at(static_cast<std::size_t>(leg)); }
    [[nodiscard]] const Place& longest() const { return *std::ranges::max_element(places, {}, &Place::least); }

    Time until{};
    std::array<Time, leg_names.size()> legs{};
    std::array<Place, 8> places{};
};

}  // namespace rnicsim::collective
