#include "frontends/preload/loops/meter.h"

#include <catch2/catch.hpp>

#include "sim/base/random.h"

namespace rnicsim::test {
namespace {

using preload::Event;
using preload::Meter;
using preload::Nanoseconds;

constexpr Nanoseconds free_stretch = 10'000;
constexpr preload::Site at_post{1, 100};
constexpr preload::Site at_poll{2, 100};
constexpr preload::Stretch quick_stretch{300};
constexpr preload::Stretch long_stretch{50'000'000, 9};

/// What is charged for a poll, and for a post after `stretch`.
Nanoseconds charge_for_lap(Meter& meter, const preload::Stretch& stretch) {
    const Nanoseconds for_poll = meter.settle(quick_stretch, Event::traffic, at_poll);
    return for_poll + meter.settle(stretch, Event::traffic, at_post);
}

}  // namespace

TEST_CASE("computation that recurs is charged in full, its first laps too") {
    Meter meter{free_stretch};
    std::vector<Nanoseconds> charges;
    std::generate_n(std::back_inserter(charges), 7, [&] { return charge_for_lap(meter, {22'000}); });
    CHECK(charges == std::vector<Nanoseconds>{0, 0, 0, 0, 110'000, 22'000, 22'000});
}

TEST_CASE("computation on every twentieth lap is charged") {
    Meter meter{free_stretch};
    Nanoseconds total = 0;
    for (int lap = 0; lap < 2000; ++lap) {
        total += charge_for_lap(meter, lap % 20 == 0 ? preload::Stretch{30'000} : quick_stretch);
    }
    CHECK(total == 3'000'000);
}

TEST_CASE("heavy computation on every thousandth lap is charged") {
    Meter meter{free_stretch};
    Nanoseconds total = 0;
    for (int lap = 0; lap < 20'000; ++lap) {
        total += charge_for_lap(meter, lap % 1000 == 0 ? preload::Stretch{2'000'000} : quick_stretch);
    }
    CHECK(total == 40'000'000);
}

TEST_CASE("a stopwatch sees computation, from whichever functions it looks") {
    Meter meter{free_stretch};
    CHECK(meter.settle(quick_stretch, Event::control, {3, 100}) == 0);
    CHECK(meter.settle(long_stretch, Event::clock, {5, 200}) == 0);
    CHECK(meter.settle(long_stretch, Event::clock, {6, 300}) == long_stretch.length);
}

TEST_CASE("interrupts and pauses of the machine are charged to no quick loop") {
    Meter meter{free_stretch};
    Random random{1, "interrupts"};
    Nanoseconds total = 0;
    for (int lap = 0; lap < 1'000'000; ++lap) {
        const bool is_hit = random.below(2000) == 0;  // some 1,700 in each second of the loop
        const auto pause = static_cast<Nanoseconds>(random.below(random.below(100) == 0 ? 20'000'000 : 100'000));
        total += charge_for_lap(meter, is_hit ? preload::Stretch{free_stretch + pause, 1} : quick_stretch);
    }
    CHECK(total == 0);
}

TEST_CASE("interrupts that strike in the traps of a loop are not charged to its own few instructions") {
    Meter meter{free_stretch};
    Random random{1, "interrupts"};
    Nanoseconds total = 0;
    for (int lap = 0; lap < 100'000; ++lap) {
        const bool is_hit = random.below(200) == 0;  // 1,000 in each second of traps
        total += charge_for_lap(meter, {.length = is_hit ? 40'000 : 0, .doubt = 15'000, .overhead = 5'000});
    }
    CHECK(total == 0);
}

TEST_CASE("interrupts do not add up on a route whose trap is always cold, but computation does") {
    Meter meter{free_stretch};
    Random random{1, "interrupts"};
    const auto charge_for_laps = [&](Nanoseconds computation) {
        Nanoseconds total = 0;
        for (int lap = 0; lap < 1000; ++lap) {
            const Nanoseconds interrupt = random.below(20) == 0 ? 25'000 : 0;
            total += charge_for_lap(
                meter, {.length = 17'000 + computation + interrupt, .doubt = 25'000, .ends_in_cold_trap = true});
        }
        return total;
    };
    CHECK(charge_for_laps(0) == 0);
    CHECK(charge_for_laps(20'000) > 20'000'000);
}

TEST_CASE("computation between warm traps is charged even if only some of its laps are beyond doubt") {
    Meter meter{free_stretch};
    Nanoseconds total = 0;
    for (int lap = 0; lap < 1000; ++lap) {
        total += charge_for_lap(meter, {.length = lap % 20 == 0 ? 25'000 : 21'000, .doubt = 12'000, .overhead = 4'000});
    }
    CHECK(total > 19'000'000);
}

TEST_CASE("a burst of slow laps in a long quick loop is free, and a lasting change is charged in full") {
    Meter meter{free_stretch};
    const auto charge_for_laps = [&](int count, const preload::Stretch& stretch) {
        Nanoseconds total = 0;
        for (int lap = 0; lap < count; ++lap) {
            total += charge_for_lap(meter, stretch);
        }
        return total;
    };
    CHECK(charge_for_laps(10'000, quick_stretch) == 0);
    CHECK(charge_for_laps(15, {22'000}) == 0);
    CHECK(charge_for_laps(10'000, quick_stretch) == 0);
    CHECK(charge_for_laps(100, {22'000}) == 2'200'000);
}

TEST_CASE("a stretch that an interrupt could explain proves nothing, and costs what the last one did") {
    Meter meter{free_stretch};
    const preload::Stretch doubtful{.length = 45'000, .doubt = 40'000};
    for (int lap = 0; lap < 100; ++lap) {
        REQUIRE(charge_for_lap(meter, doubtful) == 0);
    }
    for (int lap = 0; lap < 5; ++lap) {
        charge_for_lap(meter, {22'000});
    }
    CHECK(charge_for_lap(meter, doubtful) == 22'000);
}

TEST_CASE("one long stretch is charged before work and between two looks, but not for set-up or a report") {
    Meter meter{free_stretch};
    CHECK(meter.settle(long_stretch, Event::control, {3, 100}) == 0);
    CHECK(meter.settle(long_stretch, Event::ordinary, {4, 100}) == 0);
    CHECK(meter.settle(quick_stretch, Event::traffic, at_post) == long_stretch.length);
    CHECK(meter.settle(quick_stretch, Event::clock, {5, 100}) == 0);
    CHECK(meter.settle(long_stretch, Event::clock, {6, 100}) == long_stretch.length);
    CHECK(meter.settle(long_stretch, Event::clock, {7, 200}) == 0);
    CHECK(meter.settle(quick_stretch, Event::work, at_post) == 0);
}

}  // namespace rnicsim::test
