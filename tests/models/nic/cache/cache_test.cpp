#include "models/nic/cache/cache.h"
#include "tests/support/transport.h"

namespace rnicsim::test {

TEST_CASE("a full cache gives up the line that was used longest ago and a dropped line makes room") {
    Counters counters;
    nic::Cache cache{
        3, nic::NicParams{}.cache_replacement.make<nic::CacheReplacement>({{"host0", "cache", 1, &counters}})};
    std::array<nic::CacheLine, 6> lines{{{10}, {11}, {12}, {13}, {14}, {15}}};
    for (std::size_t i = 0; i < 3; ++i) {
        CHECK_FALSE(cache.holds(lines.at(i)));
        CHECK_FALSE(cache.insert(lines.at(i), {}));
    }
    cache.use(lines[0]);
    CHECK(cache.insert(lines[3], {}) == lines[1].home);
    cache.drop(lines[1]);  // it is gone already, and its slot is another's
    CHECK(cache.holds(lines[3]));
    cache.drop(lines[0]);
    CHECK_FALSE(cache.insert(lines[4], {}));
    CHECK(cache.insert(lines[5], {}) == lines[2].home);
    CHECK_FALSE(cache.holds(lines[2]));
}

TEST_CASE("a miss of a context costs a read over PCIe and writes another context back") {
    Bench bench{{"host.host0.nic.qp_cache_entries=1"}};
    bench.run([&] {
        Pair one{bench};
        Pair other{bench};
        const auto write_on = [&](Pair& pair) {
            return time_to(bench, pair.client, pair.client.request(IBV_WR_RDMA_WRITE, pair.server, 8));
        };
        write_on(one);
        const std::uint64_t misses = bench.host(0).counter("qp_cache_misses");
        const std::uint64_t bytes = bench.host(0).counter("pcie_up_context_bytes");
        const Time with_hit = write_on(one);
        const Time with_miss = write_on(other);
        const Time round_trip = 2 * bench.host(0).config().pcie.latency + bench.host(0).config().memory.read_latency;
        CHECK(with_miss - with_hit > round_trip);
        CHECK(with_miss - with_hit < 3 * round_trip / 2);
        CHECK(bench.host(0).counter("qp_cache_misses") == misses + 1);
        CHECK(bench.host(0).counter("pcie_up_context_bytes") - bytes == (24 + 256) + 24);
    });
}

TEST_CASE("a translation covers eight pages and misses again once it has been displaced") {
    with_pair(
        [](Bench& bench, Side& client, Side& server) {
            const auto misses_of = [&](std::uint64_t page) {
                const std::uint64_t before = bench.host(1).counter("translation_cache_misses");
                time_to(bench, client, client.request(IBV_WR_RDMA_WRITE, server, 8, page * page_size));
                return bench.host(1).counter("translation_cache_misses") - before;
            };
            CHECK(misses_of(16) == 1);
            CHECK(misses_of(23) == 0);
            CHECK(misses_of(24) == 1);
            CHECK(misses_of(16) == 1);
        },
        {}, {"nic.translation_cache_entries=1"});
}

}  // namespace rnicsim::test
