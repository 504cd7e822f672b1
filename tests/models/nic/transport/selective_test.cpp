#include "models/fabric/routing_policy.h"
#include "models/nic/blocks/multipath.h"
#include "models/nic/blocks/recovery.h"
#include "tests/support/user_blocks.h"

namespace rnicsim::test {
namespace {

using Body = std::function<void(Bench&, Side& client, Side& server)>;

void with_selective(const Body& body, std::vector<std::string> settings = {}, const RcOptions& rc = {}) {
    settings.insert(settings.begin(), "nic.recovery=selective");
    with_pair(body, rc, settings);
}

void drop_nth(Bench& bench, const std::string& packet, std::uint64_t nth) {
    bench.faults().add({.kind = fabric::FaultParams::Kind::drop, .packet = packet, .nth = nth});
}

/// Resends a gap only once three packets have passed it, as TCP does.
class ThreeDuplicates final : public nic::Recovery {
public:
    [[nodiscard]] std::uint32_t bitmap() const override { return 64; }
    [[nodiscard]] Time timeout(const nic::Flight& /*flight*/) const override { return 700us; }
    void on_nak(const nic::Flight& /*flight*/, std::uint64_t psn, nic::Repair& repair) override { repair.psns = {psn}; }
    void on_timeout(const nic::Flight& /*flight*/, Time /*now*/, nic::Repair& repair) override {
        repair.goes_back = true;
    }
    void on_arrival(const nic::Flight& flight, const nic::Arrival& arrival, nic::Repair& repair) override {
        if (arrival.psn >= flight.oldest + 3 && flight[flight.oldest].resends == 0) {
            repair.psns = {flight.oldest};
        }
    }
};

class WithoutBitmap final : public nic::Recovery {
public:
    void on_nak(const nic::Flight& /*flight*/, std::uint64_t psn, nic::Repair& repair) override { repair.psns = {psn}; }
    void on_timeout(const nic::Flight& /*flight*/, Time /*now*/, nic::Repair& /*repair*/) override {}
};

class LastHop final : public fabric::RoutingPolicy {
public:
    std::size_t choose(const fabric::RoutedFrame& /*frame*/, const fabric::NextHops& hops) override {
        return hops.size() - shared<std::size_t>();
    }
};

}  // namespace

TEST_CASE("selective repeat resends only the packet that is lost and needs no timer for it") {
    with_selective([](Bench& bench, Side& client, Side& server) {
        const ByteVector bytes = random_bytes(65536);
        for (const auto& [opcode, packet] : {std::pair{IBV_WR_RDMA_WRITE, "write"},
                                             {IBV_WR_SEND, "send"},
                                             {IBV_WR_RDMA_READ, "read_response"},
                                             {IBV_WR_RDMA_READ, "read_request"}}) {
            const bool reads = opcode == IBV_WR_RDMA_READ;
            (reads ? server : client).buffer.write(0, bytes);
            (reads ? client : server).buffer.write(0, ByteVector(bytes.size()));
            REQUIRE(server.post_receive(65536) == 0);
            const std::uint64_t before = bench.host(0).counter("retransmitted_packets");
            drop_nth(bench, packet, 3);
            CHECK(time_to(bench, client, client.request(opcode, server, 65536)) < 15us);
            bench.sleep(1us);
            CHECK((reads ? client : server).buffer.read(0, bytes.size()) == bytes);
            CHECK(bench.host(0).counter("retransmitted_packets") - before == 1);
        }
        CHECK(bench.host(0).counter("local_ack_timeout_err") == 0);
    });
}

TEST_CASE("a lost tail waits for the low timer if it is short and for the high one if it is long") {
    with_selective(
        [](Bench& bench, Side& client, Side& server) {
            drop_nth(bench, "write_last", 1);
            CHECK(time_to(bench, client, client.request(IBV_WR_RDMA_WRITE, server, 65536)) / 20us == 100us / 20us);
            bench.faults().add(
                {.kind = fabric::FaultParams::Kind::drop, .packet = "write", .nth = 9, .every = 1, .count = 8});
            CHECK(time_to(bench, client, client.request(IBV_WR_RDMA_WRITE, server, 65536)) / 20us == 320us / 20us);
            CHECK(bench.host(0).counter("retransmitted_packets") == 1 + 8);
            CHECK(bench.host(0).counter("local_ack_timeout_err") == 2);
        },
        {"nic.ack_timer=adaptive"});
}

TEST_CASE("selective repeat bears a silent peer for as long as the QP's timeout and retries say") {
    with_selective(
        [](Bench& bench, Side& client, Side& server) {
            bench.faults().add({.kind = fabric::FaultParams::Kind::drop, .packet = "roce"});
            const Time start = bench.now();
            CHECK(client.perform(client.request(IBV_WR_RDMA_WRITE, server, 64)) == IBV_WC_RETRY_EXC_ERR);
            CHECK((bench.now() - start) / 1ms == 3 * wire::ack_timeout(10) / 1ms);
        },
        {"nic.ack_timer=adaptive"}, {.timeout = 10, .retry_count = 2});
}

TEST_CASE("a QP whose oldest packet is always lost gives up although those behind it are refused or held") {
    with_selective(
        [](Bench& bench, Side& client, Side& server) {
            bench.faults().add({.kind = fabric::FaultParams::Kind::drop, .packet = "write_only_imm"});
            for (const ibv_wr_opcode opcode :
                 {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_SEND}) {
                REQUIRE(client.post(client.request(opcode, server, 64)) == 0);
            }
            bench.sleep(20ms);
            REQUIRE(client.qp.query().qp_state == IBV_QPS_ERR);
            CHECK(client.cq.next().status == IBV_WC_RETRY_EXC_ERR);
        },
        {}, {.timeout = 10, .retry_count = 2});
}

TEST_CASE("the bitmap and the cap bound what is sent past a gap") {
    const auto sent_past_a_gap = [](Bench& bench, Side& sender, Side& peer, std::size_t host) {
        bench.faults().add({.kind = fabric::FaultParams::Kind::drop, .packet = "write_first"});
        const std::uint64_t before = bench.host(host).counter("early_packets");
        REQUIRE(sender.post(sender.request(IBV_WR_RDMA_WRITE, peer, 200'000)) == 0);
        bench.sleep(80us);
        return bench.host(host).counter("early_packets") - before;
    };
    with_selective(
        [&](Bench& bench, Side& client, Side& server) {
            CHECK(sent_past_a_gap(bench, client, server, 1) == 19);
            CHECK(sent_past_a_gap(bench, server, client, 0) == 9);
        },
        {"nic.selective_bitmap=20", "host.host1.nic.selective_cap=40KiB"});
}

TEST_CASE("the ordering checker catches a program that polls the last byte and a completion is safe") {
    with_selective([](Bench& bench, Side& client, Side& server) {
        constexpr std::uint32_t size = 3 * 4096 + 100;
        std::vector<std::pair<host::DeviceWrite, host::DeviceWrite>> reports;
        bench.host(1).check_ordering(
            [&](const auto& later, const auto& earlier) { reports.emplace_back(later, earlier); });
        client.buffer.write(0, ByteVector(size, 1));
        REQUIRE(server.post_receive(0) == 0);
        drop_nth(bench, "write_middle", 2);
        REQUIRE(client.post(client.request(IBV_WR_RDMA_WRITE_WITH_IMM, server, size)) == 0);

        server.buffer.wait_for_write(size - 1);
        CHECK(server.buffer.read(0, size) != ByteVector(size, 1));
        REQUIRE(server.cq.next().byte_len == size);
        CHECK(server.buffer.read(0, size) == ByteVector(size, 1));

        REQUIRE(reports.size() == 1);
        const auto& [later, earlier] = reports.front();
        CHECK((later.length == 100 && earlier.length == 4096 && later.commit < earlier.commit));
        CHECK(bench.host(1).counter("early_last_bytes") == 1);
    });
}

TEST_CASE("a recovery of the user's own decides what is resent and when") {
    register_block<ThreeDuplicates>("three");
    with_pair(
        [](Bench& bench, Side& client, Side& server) {
            drop_nth(bench, "write", 1);
            CHECK(time_to(bench, client, client.request(IBV_WR_RDMA_WRITE, server, 4 * 4096)) < 10us);
            drop_nth(bench, "write", 1);
            CHECK(time_to(bench, client, client.request(IBV_WR_RDMA_WRITE, server, 3 * 4096)) / 20us == 700us / 20us);
            CHECK(bench.host(0).counter("retransmitted_packets") == 2);
        },
        {}, {"nic.recovery=three"});
}

TEST_CASE("a recovery without a bitmap that asks for one packet is named") {
    register_block<WithoutBitmap>("mine");
    const auto lose_one = [](Bench& bench, Side& client, Side& server) {
        drop_nth(bench, "write", 1);
        client.perform(client.request(IBV_WR_RDMA_WRITE, server, 8192));
    };
    CHECK(ending_of([&] { with_pair(lose_one, {}, {"nic.recovery=mine"}); }) ==
          "host0: the recovery mine asked for single packets, which takes a bitmap");
}

TEST_CASE("a routing policy of the user's own chooses the spine and is named if there is no such") {
    register_block<LastHop>("last");
    const auto write = [](Bench& bench, Side& client, Side& server) {
        shared<std::size_t>() = 1;
        REQUIRE(client.perform(client.request(IBV_WR_RDMA_WRITE, server, 8192)) == IBV_WC_SUCCESS);
        CHECK(bench.network().switches().back().counters.value("rx_packets_phy") == 3);
        shared<std::size_t>() = 0;
        client.perform(client.request(IBV_WR_RDMA_WRITE, server, 8192));
    };
    CHECK(ending_of([&] {
              with_pair(write, {}, {"fabric.topology=leaf_spine", "fabric.hosts_per_leaf=1", "switch.routing=last"});
          }) == "leaf0: the routing policy last chose next hop 4 of 4, which count from 0");
}

}  // namespace rnicsim::test
