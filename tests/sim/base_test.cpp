#include <rapidcheck.h>

#include <deque>

#include "sim/base/histogram.h"
#include "sim/base/quantity_text.h"
#include "sim/kernel/kernel.h"
#include "tests/support/bench.h"

namespace rnicsim::test {

TEST_CASE("quantities are read in the ways that people write them") {
    for (const char* text : {"100Gbps", "100 Gb/s", "100gbps", "100GBPS", "100 Gbit/s", "100G", "0.1Tbps", "12.5 GB/s",
                             "1e5 Mbps", "100_000Mbps", "100\u00a0Gb/s"}) {
        CHECK(from_text<BitRate>(text) == 100_Gbps);
    }
    for (const char* text : {"4KiB", "4 KiB", "4kib", "4096B", " 4096 bytes ", "4.096kB"}) {
        CHECK(from_text<Bytes>(text) == 4_KiB);
    }
    for (const char* text : {"1.5us", "1.5 \u00b5s", "1500ns", "0.0015 ms", "1.5 US"}) {
        CHECK(from_text<Time>(text) == 1500ns);
    }
    CHECK(from_text<Time>("0") == Time{});
}

TEST_CASE("a quantity that could be misread is refused") {
    for (const char* text : {"4096", "4K", "1,5KiB", "0.5B", "", "KiB", "4 KiB each", "1e30GiB", "nan B", "0x10B"}) {
        CHECK_THROWS_AS(from_text<Bytes>(text), BadInput);
    }
    CHECK_THROWS_AS(from_text<std::int64_t>("1.5"), BadInput);
}

TEST_CASE("a printed quantity reads back the same") {
    CHECK(rc::check([](std::uint64_t random, std::uint8_t shift) {
        const auto count = static_cast<std::int64_t>(random >> (1 + shift % 63));
        return from_text<Time>(to_text(Time{count})) == Time{count} &&
               from_text<Bytes>(to_text(Bytes{count})) == Bytes{count} &&
               from_text<BitRate>(to_text(BitRate{count})) == BitRate{count};
    }));
}

TEST_CASE("a histogram's quantiles are within a twentieth of a percent") {
    Histogram histogram;
    for (int i = 1; i <= 100'000; ++i) {
        histogram.add(37ns * i);
    }
    CHECK(histogram.min() == 37ns);
    CHECK(histogram.max() == 3700us);
    CHECK(histogram.mean_ns() == 37 * 50'000.5);
    for (const unsigned per_mille : {1U, 500U, 990U, 999U}) {
        CHECK(std::abs(to_ns(histogram.quantile(per_mille)) / (3700.0 * per_mille) - 1) <= 0.0005);
    }
}

TEST_CASE("a Fifo behaves as a deque does") {
    CHECK(rc::check([](const std::vector<int>& steps) {
        Fifo<int> fifo;
        std::deque<int> model;
        bool same = true;
        for (const int step : steps) {
            if (const std::size_t several = static_cast<unsigned>(step) % 37; step % 5 == 0) {
                fifo.push_each(several, [&](std::size_t i) { return model.emplace_back(step ^ static_cast<int>(i)); });
            } else if (step % 5 == 1 && several <= model.size()) {
                fifo.drop(several);
                model.erase(model.begin(), model.begin() + static_cast<std::ptrdiff_t>(several));
            } else if (step % 3 != 0 || model.empty()) {
                model.push_back(fifo.push(step));
            } else {
                same = same && fifo.pop() == model.front();
                model.pop_front();
            }
        }
        return same && fifo.size() == model.size() && (model.empty() || fifo.back() == model.back());
    }));
}

TEST_CASE("alarms ring by time and then in the order of their construction") {
    CHECK(rc::check([](const std::vector<std::pair<std::uint8_t, std::uint8_t>>& requests) {
        constexpr std::size_t count = 80;  // more than the shortlist holds
        WakeQueue queue;
        std::deque<Alarm> alarms;
        std::vector<std::pair<Time, std::size_t>> rung;
        std::map<std::size_t, Time> due;
        for (std::size_t i = 0; i < count; ++i) {
            alarms.emplace_back(
                queue, [&, i] { rung.emplace_back(queue.now(), i); },
                i % 3 == 0 ? Alarm::Kind::timer : Alarm::Kind::block);
        }
        for (const auto& [which, when] : requests) {
            const std::size_t index = which % count;
            if (when % 7 == 0) {
                alarms[index].cancel();
                due.erase(index);
            } else {
                alarms[index].wake_by(Time{when % 16});
                due[index] = std::min(Time{when % 16}, due.contains(index) ? due[index] : never);
            }
        }
        while (Alarm* next = queue.next()) {
            queue.ring(*next);
        }
        return rung.size() == due.size() && std::is_sorted(rung.begin(), rung.end()) &&
               std::all_of(rung.begin(), rung.end(),
                           [&](const auto& ring) { return due.at(ring.second) == ring.first; });
    }));
}

TEST_CASE("an alarm that is made after another has ended still rings last") {
    WakeQueue queue;
    std::string rung;
    std::optional<Alarm> first{std::in_place, queue, [&] { rung += 'a'; }};
    Alarm second{queue, [&] { rung += 'b'; }};
    first->wake_by(1ns);
    first.reset();
    Alarm third{queue, [&] { rung += 'c'; }};
    third.wake_by(1ns);
    second.wake_by(1ns);
    while (Alarm* next = queue.next()) {
        queue.ring(*next);
    }
    CHECK(rung == "bc");
}

TEST_CASE("threads take turns in the order of time and stay within the quantum of SystemC's clock") {
    constexpr Time quantum = 50ns;
    Kernel kernel;
    kernel.set_quantum(quantum);
    std::vector<std::pair<Time, int>> turns;
    Time greatest_lag{};
    for (const int period : {3, 7, 21}) {
        kernel.spawn("sleeper", Thread::Role::program, [&, period] {
            for (int turn = 0; turn < 210 / period; ++turn) {
                kernel.current().sleep_until(kernel.now() + period * 1ns);
                turns.emplace_back(kernel.now(), period);
                greatest_lag = std::max(greatest_lag, kernel.now() - Kernel::outside_time());
            }
        });
    }
    REQUIRE(kernel.run() == Kernel::Outcome::finished);
    CHECK(turns.size() == 70 + 30 + 10);
    CHECK(std::is_sorted(turns.begin(), turns.end()));
    CHECK(kernel.now() == 210ns);
    CHECK(greatest_lag > quantum / 2);
    CHECK(greatest_lag <= quantum);
}

TEST_CASE("random streams depend on the seed and the name") {
    const auto first = [](std::uint64_t seed, const char* name) { return Random{seed, name}.below(UINT64_MAX); };
    const std::uint64_t reference = first(1, "a");
    CHECK(first(1, "a") == reference);
    CHECK(first(1, "b") != reference);
    CHECK(first(2, "a") != reference);
}

}  // namespace rnicsim::test
