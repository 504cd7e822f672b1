// What is worked out for a burst at once must be what its TLPs would give one by one.
#include <rapidcheck.h>

#include "models/host/pending_writes.h"
#include "models/pcie/link.h"
#include "testbenches/tests/support/bench.h"

namespace rnicsim::test {

TEST_CASE("jobs that are booked together end and wait as they would one by one") {
    CHECK(rc::check([](const std::vector<std::uint8_t>& ready, std::uint8_t duration) {
        Resource together;
        Resource singly;
        Counters counters;
        together.count_in(counters, "together", "it");
        singly.count_in(counters, "singly", "it");
        std::vector<Time> times;
        std::vector<Time> ends;
        for (const std::uint8_t time : ready) {
            times.emplace_back(time * 10ns);
            ends.push_back(singly.book(times.back(), duration * 1ns));
        }
        together.book_each(times, duration * 1ns);
        return times == ends && together.free_at() == singly.free_at() && together.busy() == singly.busy() &&
               counters.value("together_wait_ns") == counters.value("singly_wait_ns");
    }));
}

TEST_CASE("a burst takes only the credits that have come back") {
    pcie::Window credits{4, 10};
    CHECK(credits.allows(9, 0ns, 2) == 4);
    CHECK(credits.allows(9, 0ns, 3) == 3);
    CHECK(credits.allows(9, 0ns, 2, 1) == 3);
    credits.spend(4, 2);
    credits.give_back(std::array<Time, 4>{10ns, 30ns, 20ns, 40ns}, 1ns, 2);

    CHECK(credits.available_at(2) == 11ns);
    CHECK(credits.allows(2, 30ns, 2) == 1);  // the third does not overtake the second
    CHECK(credits.allows(2, 31ns, 2) == 2);
    CHECK(credits.allows(4, 41ns, 2) == 4);
}

TEST_CASE("memory holds each TLP of a burst from its own commit on") {
    using Step = std::tuple<std::uint8_t, std::uint8_t, std::uint8_t, bool>;
    CHECK(rc::check([](const std::vector<Step>& steps) {
        constexpr std::uint32_t length = 512;
        constexpr std::size_t places = page_size / length;
        struct Tlp {
            std::size_t place;
            Time commit;
            std::uint8_t value;
        };
        std::vector<Tlp> sent;
        host::PendingWrites pending;
        auto page = std::make_unique<host::PageBytes>();
        const auto store = [&](BusAddress address, ByteView bytes, std::unique_ptr<host::PageBytes>& buffer) {
            if (bytes.size() == page_size) {
                std::swap(page, buffer);
            } else {
                copy_bytes(bytes, ByteSpan{*page}.subspan(address));
            }
        };
        Time now{};
        Time commit{};
        for (const auto& [shape, gap, pause, looks] : steps) {
            const std::size_t first = shape % 2 == 0 ? 0 : shape / 2U % places;
            std::vector<Time> commits;
            ByteVector bytes;
            for (std::size_t place = first; place < places; ++place) {
                commit = std::max(commit, now) + Time{1 + gap % 8};
                commits.push_back(commit);
                sent.push_back({place, commit, static_cast<std::uint8_t>(sent.size() + 1)});
                bytes.insert(bytes.end(), length, sent.back().value);
            }
            pending.add({first * length, length, commits}, bytes);
            now += Time{pause};
            pending.commit_until(looks ? now : pending.between_runs(now), store);
            if (looks) {
                ByteVector expected(page_size);
                for (const Tlp& tlp : sent) {
                    std::fill_n(&expected[tlp.place * length], tlp.commit <= now ? length : 0, tlp.value);
                }
                RC_ASSERT(std::equal(expected.begin(), expected.end(), page->begin()));
            }
        }
    }));
}

}  // namespace rnicsim::test
