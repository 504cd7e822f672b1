// Decides which of a thread's computation costs simulated time. A CPU clock also counts interrupts and the pauses of a
// virtual machine, so one slow stretch proves little, and charging it would make every run differ. A stretch is
// therefore charged only if it recurs between the same two calls, or was seen to go on for long.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "frontends/preload/protocol.h"

namespace rnicsim::preload {

/// What ends a stretch.
enum class Event : std::uint8_t {
    ordinary,  ///< A system call that no other thread notices, such as mmap or a line of output.
    control,   ///< Setting up or tearing down, whose preparation is free.
    clock,
    work,     ///< Anything else that others may notice, or that waits: a wake, a sleep, an exit.
    traffic,  ///< Work on a queue of the NIC.
};

/// Where a program has called the library.
struct Site {
    std::uint64_t code = 0;
    std::uint64_t frame = 0;  ///< The stack pointer, which tells callers apart when the code is a wrapper's.

    friend bool operator==(const Site&, const Site&) = default;
};

struct Stretch {
    Nanoseconds length = 0;
    unsigned sightings = 0;    ///< How often the watchdog found the thread still at it.
    Nanoseconds doubt = 0;     ///< How much of it may not be the program's own doing.
    Nanoseconds overhead = 0;  ///< What was timed with it and taken off. Interrupts strike in that time too.
    bool ends_in_cold_trap = false;
};

class Meter {
public:
    /// A single stretch is charged from this length.
    static constexpr Nanoseconds long_stretch = 3'000'000;

    Meter() = default;
    explicit Meter(Nanoseconds free_stretch) : free_stretch_{free_stretch} {}

    /// Returns what is to be charged before the event takes place.
    Nanoseconds settle(const Stretch& stretch, Event event, const Site& site) {
        Route& route = route_to(site);
        const Event before = std::exchange(last_event_, event);
        last_site_ = site;
        if (stretch.length >= long_stretch && stretch.sightings >= 2) {
            owed_ += stretch.length;
        } else if (event != Event::control && before != Event::control) {
            owed_ += judge(route, stretch, event == Event::ordinary || before == Event::ordinary ? wary_bar : bar_);
        }
        if (event == Event::ordinary) {
            return 0;
        }
        bool pays = event != Event::control;
        if (event == Event::clock) {
            pays = is_timing(route, site);
            forgiven_ = !pays && owed_ > 0 ? &route : forgiven_;
            has_just_worked_ = false;
        } else {
            has_just_worked_ = true;
            if (Route* forgiven = std::exchange(forgiven_, nullptr); forgiven != nullptr && pays) {
                forgiven->leads_to_work = true;
            }
            follows_ = event;
        }
        const Nanoseconds owed = std::exchange(owed_, 0);
        return pays ? owed : 0;
    }

    /// The run has been charged, and cannot repeat anyway. So a habit needs less proof.
    void stop_doubting() { bar_ = 2; }

    [[nodiscard]] bool is_free(Nanoseconds length) const { return length < free_stretch_; }

private:
    /// How many slow stretches make a habit. Beside ordinary system calls it takes more, since those of a benchmark's
    /// reports recur too.
    static constexpr std::int64_t first_bar = 5;
    static constexpr std::int64_t wary_bar = 32;

    /// Longer than any interrupt.
    static constexpr Nanoseconds heavy_stretch = 200'000;

    /// The slow stretches of a route. Each adds to the score, and the others take off the time for which they were
    /// timed. Interrupts and pauses, which come in proportion to time, cannot keep that above 0 for long.
    struct Habit {
        void fade(Nanoseconds length) {
            score = std::max<Nanoseconds>(score - length, 0);
            unpaid = score > 0 ? unpaid : 0;
        }
        /// Those that came before the habit was proved count as the shortest, since the first are often cold.
        Nanoseconds pay(Nanoseconds length, bool is_proved) {
            shortest = unpaid == 0 ? length : std::min(shortest, length);
            unpaid += is_proved ? 0 : 1;
            return is_proved ? length + std::exchange(unpaid, 0) * shortest : 0;
        }

        Nanoseconds score = 0;
        std::int64_t unpaid = 0;
        Nanoseconds shortest = 0;
    };

    /// The way from one site to the next.
    struct Route {
        std::uint64_t key = 0;
        Habit slow;
        Habit heavy;  ///< Such stretches count by their length, so they may be far apart.
        std::int64_t heavy_ones = 0;
        Nanoseconds last_charge = 0;
        std::uint64_t quick_ones = 0;
        bool leads_to_work = false;

        [[nodiscard]] Nanoseconds score() const { return slow.score + heavy.score; }
    };

    /// Whether a look at a clock may be timing what came before it. The first after setting up starts a benchmark, and
    /// the first from another function after the traffic starts its report.
    bool is_timing(const Route& route, const Site& site) {
        if (std::exchange(last_clock_frame_, site.frame) == site.frame) {
            follows_ = follows_ == Event::control ? Event::clock : follows_;
            return true;
        }
        const Event follows = follows_;
        follows_ = follows == Event::traffic && has_just_worked_ ? Event::traffic : Event::clock;
        return route.leads_to_work || (follows != Event::control && follows != Event::traffic);
    }

    Route& route_to(const Site& site) {
        std::uint64_t key = 0;
        for (const std::uint64_t part : {last_site_.code, last_site_.frame, site.code, site.frame}) {
            key = (key ^ key >> 29U ^ part) * 0x9e37'79b9'7f4a'7c15;
        }
        Route& first = routes_[key >> 56U];
        Route& other = routes_[key >> 48U & 0xffU];
        if (first.key == key || other.key == key) {
            return first.key == key ? first : other;
        }
        return (first.score() <= other.score() ? first : other) = Route{key};
    }

    [[nodiscard]] Nanoseconds judge(Route& route, const Stretch& stretch, std::int64_t habit) const {
        const Nanoseconds unit = 2 * free_stretch_;
        const Nanoseconds length = stretch.length;
        const Nanoseconds timed = length + stretch.overhead;
        const bool is_heavy = length >= std::max(heavy_stretch, 2 * unit);
        if (!is_heavy) {
            route.heavy.fade(timed);
            route.heavy_ones = route.heavy.score > 0 ? route.heavy_ones : 0;
        }
        if (is_free(length)) {
            route.slow.fade(timed);
            route.quick_ones += route.slow.score == 0 ? 1 : 0;
            return route.last_charge = 0;
        }
        if (is_free(length - stretch.doubt)) {
            // On a route whose trap is always cold, nothing else would cancel the interrupts.
            route.slow.fade(stretch.ends_in_cold_trap && route.last_charge == 0 ? timed / 2 : 0);
            return std::min(length, route.last_charge);
        }
        // The longer a route has been quick, the more chances a burst of interrupts has had.
        const std::int64_t bar =
            habit + (habit < first_bar ? 0 : 2 * static_cast<std::int64_t>(std::bit_width(route.quick_ones / 32)));
        route.slow.score = std::min(route.slow.score + unit, 2 * bar * unit);
        bool is_proved = route.slow.score >= bar * unit;
        if (is_heavy) {
            route.heavy.score = std::min(route.heavy.score + length, long_stretch);
            is_proved = ++route.heavy_ones >= std::max(habit, first_bar) || is_proved;
        }
        route.last_charge = is_proved ? length : route.last_charge;
        return (is_heavy ? route.heavy : route.slow).pay(length, is_proved);
    }

    Nanoseconds free_stretch_ = 0;
    std::int64_t bar_ = first_bar;
    std::array<Route, 256> routes_{};
    Site last_site_;
    Event last_event_ = Event::control;
    std::uint64_t last_clock_frame_ = 0;
    Event follows_ = Event::work;   ///< What a look from another function would come after.
    bool has_just_worked_ = false;  ///< No look has come since the last other event.
    Nanoseconds owed_ = 0;
    Route* forgiven_ = nullptr;  ///< Since the last event that was no look at a clock.
};

}  // namespace rnicsim::preload
