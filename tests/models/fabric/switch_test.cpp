#include "models/fabric/forwarding.h"
#include "models/fabric/shared_buffer.h"
#include "tests/support/catch.h"

namespace rnicsim::fabric {
namespace {

template <class IpHeader>
ByteVector frame_around(const IpHeader& ip, std::uint16_t type, unsigned tags) {
    ByteVector frame;
    append(frame, wire::EthernetHeader{{}, {}, tags > 0 ? wire::ether_type::vlan : type});
    for (; tags > 0; --tags) {
        append(frame, wire::VlanTag{5, tags > 1 ? wire::ether_type::vlan : type});
    }
    append(frame, ip);
    return frame;
}

ByteVector ipv4_frame(unsigned traffic_class, unsigned id, unsigned tags) {
    wire::Ipv4Header ip{wire::Ipv4Header::without_options, static_cast<std::uint8_t>(traffic_class), 20,
                        static_cast<std::uint16_t>(id)};
    ip.checksum = wire::checksum_of(view_of(ip));
    return frame_around(ip, wire::ether_type::ipv4, tags);
}

ByteVector ipv6_frame(unsigned traffic_class, unsigned tags) {
    return frame_around(wire::Ipv6Header{0x600a'bcde | traffic_class << 20U}, wire::ether_type::ipv6, tags);
}

/// How many frames of 1 KiB the buffer takes before it drops one, or pauses their input.
int fill(SharedBuffer& buffer, std::uint32_t input, std::uint32_t output) {
    int taken = 0;
    while (buffer.admit({input, output, 3, 1_KiB}) && buffer.paused(input) == 0) {
        ++taken;
    }
    return taken;
}

SharedBuffer buffer_of(const SwitchParams& params, bool pfc) {
    SharedBuffer buffer{params, pfc ? std::uint8_t{0xff} : std::uint8_t{0}};
    for (int port = 0; port < 3; ++port) {
        buffer.add_port(4_KiB);
    }
    return buffer;
}

}  // namespace

TEST_CASE("marking sets CE in ECN-capable IPv4 and IPv6 behind any tags and changes nothing else") {
    for (unsigned tags = 0; tags < 3; ++tags) {
        for (unsigned traffic_class = 0; traffic_class < 256; ++traffic_class) {
            const bool capable = traffic_class % 4 == 1 || traffic_class % 4 == 2;
            const unsigned after = capable ? traffic_class | 3U : traffic_class;
            ByteVector four = ipv4_frame(traffic_class, 7, tags);
            ByteVector six = ipv6_frame(traffic_class, tags);
            REQUIRE(mark_congestion(four) == capable);
            REQUIRE(mark_congestion(six) == capable);
            REQUIRE(four == ipv4_frame(after, 7, tags));
            REQUIRE(six == ipv6_frame(after, tags));
            REQUIRE(packet_size(six) == 40_B);
        }
    }
    ByteVector cut = ipv4_frame(2, 7, 1);
    cut.pop_back();
    CHECK_FALSE(mark_congestion(cut));
}

TEST_CASE("marking keeps the IPv4 checksum right whatever it was") {
    unsigned wrong = 0;
    for (unsigned id = 0; id <= UINT16_MAX; ++id) {
        ByteVector frame = ipv4_frame(1 + id % 2, id, 0);
        mark_congestion(frame);
        wrong += wire::checksum_of(ByteView{frame}.subspan(sizeof(wire::EthernetHeader))) == 0 ? 0U : 1U;
    }
    CHECK(wrong == 0);
}

TEST_CASE("the probability of a mark rises in a line from Kmin to Kmax") {
    const SwitchParams params{.ecn_kmin = 100_B, .ecn_kmax = 300_B, .ecn_pmax = 0.5};
    CHECK(marking_probability(params, 100_B) == 0);
    CHECK(marking_probability(params, 200_B) == 0.25);
    CHECK(marking_probability(params, 300_B) == 0.5);
    CHECK(marking_probability(params, 301_B) == 1);
    CHECK(marking_probability({.ecn = false}, 1_GiB) == 0);
}

TEST_CASE("without PFC a queue takes half of the buffer and the next one half of the rest") {
    SharedBuffer buffer = buffer_of({.buffer = 1_MiB}, false);
    CHECK(fill(buffer, 0, 1) == 512);
    CHECK(fill(buffer, 0, 2) == 256);
    CHECK(buffer.used() == 768_KiB);
}

TEST_CASE("with PFC an input pauses at its share and drops only beyond its headroom and resumes lower") {
    SharedBuffer buffer = buffer_of({.buffer = 900_KiB, .resume_offset = 18_KiB}, true);
    CHECK(fill(buffer, 0, 2) == 100);  // an eighth of the 800 that are left
    CHECK(buffer.paused(0) == 1U << 3U);
    CHECK(buffer.paused(1) == 0);
    for (int frame = 2; frame <= 5; ++frame) {
        CHECK(buffer.admit({0, 2, 3, 1_KiB}) == (frame <= 4));
    }
    while (buffer.paused(0) != 0) {
        buffer.release({0, 2, 3, 1_KiB});
    }
    CHECK(buffer.used() == 84_KiB);  // 84 + 18 = (900 - 84) / 8
}

}  // namespace rnicsim::fabric
