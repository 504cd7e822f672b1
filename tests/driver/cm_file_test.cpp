// The bare commands of /dev/infiniband/rdma_cm, where the C++ API does not reach.
#include "driver/uverbs/cm_file.h"

#include <infiniband/sa.h>

#include "tests/support/cm_bench.h"

namespace rnicsim::test::bare_commands {
namespace {

using driver::uverbs::CmFile;
using namespace ucm;

template <class Request>
ByteVector cm_command(std::uint32_t code, const Request& request, std::size_t room) {
    ByteVector message;
    append(message, rdma_ucm_cmd_hdr{code, sizeof request, static_cast<std::uint16_t>(room)});
    append(message, request);
    return message;
}

template <class Reply = std::uint32_t, class Request>
Reply cm_answer(CmFile& file, std::uint32_t code, const Request& request) {
    Reply reply{};
    REQUIRE(file.write(cm_command(code, request, sizeof reply), span_of(reply)) == 0);
    return reply;
}

rdma_ucm_event_resp next_cm_event(CmFile& file) {
    return cm_answer<rdma_ucm_event_resp>(file, RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{});
}

std::uint32_t new_cm_id(CmFile& file) {
    return cm_answer(file, RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, 0, ::RDMA_PS_TCP});
}

}  // namespace

TEST_CASE("the older rdma_cm commands and the newer describe one route", "[cm]") {
    Bench bench{{"cm.link_speed=direct"}};
    bench.run([&] {
        CmFile file{bench.host(0).rdma_cm()};
        const std::uint32_t id = cm_answer(file, RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{77, 0, ::RDMA_PS_TCP});
        rdma_ucm_bind_ip bind{.id = id};
        driver::uverbs::store_endpoint({.port = 1000}, span_of(bind.addr));
        cm_answer(file, RDMA_USER_CM_CMD_BIND_IP, bind);
        const auto route_of = [&] {
            return cm_answer<rdma_ucm_query_route_resp>(file, RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{0, id});
        };
        CHECK(route_of().node_guid == 0);

        rdma_ucm_resolve_ip resolve{.id = id};
        driver::uverbs::store_endpoint(service_at(1), span_of(resolve.dst_addr));
        cm_answer(file, RDMA_USER_CM_CMD_RESOLVE_IP, resolve);
        CHECK(next_cm_event(file).uid == 77);
        CHECK(route_of().num_paths == 0);
        cm_answer(file, RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{id});
        const auto route = route_of();
        CHECK(route.node_guid == verbs::Context{bench.host(0).process()}.query_device().node_guid);
        CHECK(driver::uverbs::endpoint_in(view_of(route.dst_addr)) == service_at(1));
        CHECK(load<wire::Gid>(route.ib_route[0].sgid) == service_at(0).address);
        CHECK(ntohl(route.ib_route[0].flow_label) == 1000 * 31 + service_port);
        CHECK((route.num_paths == 1 && route.ib_route[0].rate == IBV_RATE_100_GBPS));

        struct Paths {
            std::uint64_t count;
            ibv_path_data first;
        };
        const ibv_path_record path =
            cm_answer<Paths>(file, RDMA_USER_CM_CMD_QUERY, rdma_ucm_query{0, id, RDMA_USER_CM_QUERY_PATH}).first.path;
        CHECK(ntohl(path.flowlabel_hoplimit) == ((1000 * 31 + service_port) << 8U | 64));
        CHECK(((path.mtu & 0x3fU) == IBV_MTU_4096 && (path.packetlifetime & 0x3fU) == 16));
        const auto gids = cm_answer<rdma_ucm_query_addr_resp>(file, RDMA_USER_CM_CMD_QUERY,
                                                              rdma_ucm_query{0, id, RDMA_USER_CM_QUERY_GID});
        CHECK(load<wire::Gid>(view_of(gids.dst_addr), 8) == service_at(1).address);

        // The event that was not read goes with the id, and is not among those that librdmacm waits to see
        // acknowledged.
        CHECK(cm_answer(file, RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{0, id}) == 1);
        CHECK_FALSE(file.has_event());
    });
}

TEST_CASE("closing an rdma_cm file destroys the ids that it has by then and no others", "[cm]") {
    Bench bench;
    bench.run([&] {
        CmFile staying{bench.host(0).rdma_cm()};
        auto closing = std::make_unique<CmFile>(bench.host(0).rdma_cm());
        const std::uint32_t own = new_cm_id(*closing);
        const std::uint32_t given = new_cm_id(*closing);
        const std::uint32_t taken = new_cm_id(staying);
        cm_answer(staying, RDMA_USER_CM_CMD_MIGRATE_ID, rdma_ucm_migrate_id{0, given});
        cm_answer(*closing, RDMA_USER_CM_CMD_MIGRATE_ID, rdma_ucm_migrate_id{0, taken});
        closing.reset();
        // The lowest free handle is used first.
        CHECK(new_cm_id(staying) == own);
        CHECK(new_cm_id(staying) == taken);
        cm_answer(staying, RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{0, given});
    });
}

TEST_CASE("a wrong rdma_cm command gets its errno", "[cm]") {
    Bench bench;
    bench.run([&] {
        CmFile file{bench.host(0).rdma_cm()};
        CmFile other{bench.host(0).rdma_cm()};
        ByteVector room(400);
        const ByteVector create =
            cm_command(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, 0x5000, ::RDMA_PS_TCP}, 4);
        CHECK(CmFile::pointers_in(create).response == 0x5000);
        CHECK(file.write(ByteView{create}.first(create.size() - 1), room) == EINVAL);
        CHECK(file.write(create, {}) == ENOSPC);
        REQUIRE(file.write(create, room) == 0);
        const ByteVector listen = cm_command(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{load<std::uint32_t>(room)}, 0);
        CHECK(other.write(listen, {}) == ENOENT);
        CHECK(file.write(listen, {}) == 0);
        CHECK(file.write(cm_command(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{}, 400), room) == EAGAIN);
        CHECK(file.write(cm_command(RDMA_USER_CM_CMD_GET_OPTION, 0, 0), {}) == ENOSYS);
        CHECK(file.write(cm_command(99, 0, 0), {}) == EINVAL);
        CHECK(file.write({}, {}) == EINVAL);
    });
}

/// Mostly zeros and small numbers, which are handles, options and AF_INET.
std::array<std::uint32_t, 80> random_body(Random& random, std::uint32_t code) {
    std::array<std::uint32_t, 80> words{};
    for (std::uint32_t& word : words) {
        word = static_cast<std::uint32_t>(random.chance(0.6) ? 0 : random.below(random.chance(0.9) ? 3 : 1U << 20U));
    }
    if (code == RDMA_USER_CM_CMD_CREATE_ID) {
        words[4] = random.chance(0.5) ? ::RDMA_PS_TCP : ::RDMA_PS_UDP;
    }
    return words;
}

TEST_CASE("random rdma_cm commands end in an errno and leave nothing behind", "[cm]") {
    Bench bench;
    bench.run([&] {
        std::set<std::uint32_t> succeeded;
        for (std::uint64_t seed = 0; seed < 40; ++seed) {
            Random random{seed, "commands"};
            std::array<CmFile, 2> files{CmFile{bench.host(0).rdma_cm()}, CmFile{bench.host(0).rdma_cm()}};
            for (int round = 0; round < 300; ++round) {
                const auto code = static_cast<std::uint32_t>(random.below(24));
                const auto words = random_body(random, code);
                ByteVector room(random.chance(0.9) ? 400 : random.below(400));
                if (files.at(random.below(2)).write(cm_command(code, words, 400), room, view_of(words[0])) == 0) {
                    succeeded.insert(code);
                }
            }
        }
        CHECK(succeeded.size() >= 12);
        bench.sleep(10s);
        CHECK(bench.host(0).rdma_cm().manager().connections() == 0);
    });
}

}  // namespace rnicsim::test::bare_commands
