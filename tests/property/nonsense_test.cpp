// The fuzzer's target on seeded bytes, and what becomes of bytes that make no sense at all.
#include "models/abi/registers.h"
#include "models/abi/wqe.h"
#include "tests/fuzz/guarded_side.h"
#include "tests/fuzz/target.h"
#include "tests/support/transport.h"

namespace rnicsim::test {
namespace {

void feed_nonsense(System& system) {
    system.limit_time(1h);
    system.run([&] {
        fuzz::Target target{system};
        for (std::uint64_t seed = 1; seed <= 400; ++seed) {
            INFO("seed " << seed);
            REQUIRE_NOTHROW(target.feed(random_bytes(50 * (seed % 16), seed)));
        }
    });
    // It has got past the first checks, and has met each kind of refusal.
    for (const char* counter : {"rx_write_requests", "rx_read_requests", "rx_cqes", "req_cqe_error", "resp_cqe_error",
                                "doorbells_ignored", "rx_icrc_errors", "rx_malformed_packets", "duplicate_request"}) {
        INFO(counter);
        CHECK(system.host(1).counter(counter) > 0);
    }
    CHECK(system.host(2).counter("doorbells") > 0);
}

}  // namespace

TEST_CASE("nonsense in WQEs and doorbells and frames and commands harms nothing", "[property]") {
    System system{fuzz::configuration()};
    feed_nonsense(system);
}

TEST_CASE("nonsense harms nothing under selective repeat either", "[property]") {
    System system{fuzz::configuration({"nic.recovery=selective"})};
    feed_nonsense(system);
    CHECK(system.host(1).counter("early_packets") > 0);
}

TEST_CASE("random bytes after a WQE's place end in an error completion", "[property]") {
    Bench bench;
    bench.run([&] {
        for (std::uint64_t seed = 1; seed <= 100; ++seed) {
            fuzz::GuardedSide client{bench.host(0)};
            fuzz::GuardedSide server{bench.host(1)};
            connect_rc(client.qp, server.qp);
            ByteVector wqe = random_bytes(abi::block_size, seed);
            const auto opcode = static_cast<abi::WqeOpcode>(seed % 0x26);
            copy_bytes(view_of(abi::ControlSegment{0, 0, opcode, client.qp.number(), 4}).first(abi::doorbell_size),
                       wqe);
            fuzz::ring_doorbell(client.context.rings(), abi::uar::blueflame, wqe);
            REQUIRE(client.cq.next().status != IBV_WC_SUCCESS);
            REQUIRE((client.pages.is_untouched() && server.pages.is_untouched()));
        }
    });
}

}  // namespace rnicsim::test
