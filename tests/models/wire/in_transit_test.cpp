#include "models/wire/in_transit.h"

#include "tests/support/catch.h"

namespace rnicsim::test {
namespace {

ByteVector sealed_frame(const wire::RoceHeaders& headers, std::uint32_t payload) {
    ByteVector frame(wire::frame_size(headers, payload), 0xee);
    wire::encode(headers, payload, frame);
    wire::seal(frame);
    return frame;
}

std::uint8_t code_of(std::string_view name) {
    return std::ranges::find(wire::opcodes, name, &wire::OpcodeInfo::name)->code;
}

}  // namespace

TEST_CASE("selective repeat adds the documented bytes to each kind of packet") {
    const auto added = [](const std::string& name, const std::string& own) {
        return wire::frame_size({.opcode = code_of("sr_" + own)}, 0) - wire::frame_size({.opcode = code_of(name)}, 0);
    };
    CHECK(added("write_first", "write_first") == 0);
    CHECK(added("write_middle", "write_middle") == 16);
    CHECK(added("write_last_imm", "write_last_imm") == 24);
    CHECK(added("send_middle", "send_middle") == 8);
    CHECK(added("read_request", "read_request_middle") == 0);
    CHECK(added("read_response_middle", "read_response") == 8);
    CHECK(added("acknowledge", "acknowledge") == 4);
}

TEST_CASE("switches report in telemetry without breaking the ICRC and the last place goes to the last hop") {
    ByteVector frame =
        sealed_frame({.opcode = code_of("write_middle"), .signals = {.telemetry = wire::Telemetry::gathering}}, 256);
    CHECK(frame.size() == 58 + 256 + 42);
    for (std::uint8_t hop = 1; hop <= 7; ++hop) {
        wire::add_report(wire::telemetry_in(frame, wire::Telemetry::gathering),
                         {hop, wire::HopReport::wrap + 1us * hop, 300ns, 1001ns});
    }
    wire::RocePacket packet;
    REQUIRE(wire::decode(frame, packet) == wire::Verdict::valid);
    CHECK(packet.payload.size() == 256);
    const wire::HopReports reports = wire::reports_in(packet.telemetry);
    REQUIRE(reports.size() == 5);
    CHECK((reports[3].port == 4 && reports[4].port == 7));
    CHECK((reports[4].at == 7us && reports[4].busy == 300ns && reports[4].queue == 1000ns));

    ByteVector ack =
        sealed_frame({.opcode = code_of("acknowledge"), .signals = {.telemetry = wire::Telemetry::echoed}}, 0);
    CHECK(wire::telemetry_in(ack, wire::Telemetry::gathering).empty());
    wire::telemetry_in(ack, wire::Telemetry::echoed).back() ^= 1U;
    CHECK(wire::decode(ack, packet) == wire::Verdict::bad_icrc);
}

TEST_CASE("a trimmed packet keeps its QP and PSN and attempt over either IP version and in a VLAN") {
    const wire::Gid six{0xfe, 0x80};
    for (const bool is_ipv6 : {false, true}) {
        for (const std::optional<std::uint16_t> vlan : {std::optional<std::uint16_t>{}, {5}}) {
            wire::RoceHeaders headers{.vlan = vlan,
                                      .opcode = code_of("sr_send_last"),
                                      .destination_qp = 9,
                                      .psn = wire::Psn{77},
                                      .signals = {.attempt = 3}};
            headers.source_ip = headers.destination_ip = is_ipv6 ? six : headers.source_ip;
            ByteVector frame = sealed_frame(headers, 4096);
            REQUIRE((wire::can_trim(frame) && !wire::may_go_ahead(frame)));
            frame.resize(wire::trim(frame, wire::Trim::at_last_hop));
            CHECK(frame.size() == (is_ipv6 ? 74U + (vlan ? 4 : 0) : 60U));
            wire::RocePacket packet;
            REQUIRE(wire::decode(frame, packet) == wire::Verdict::trimmed);
            CHECK((packet.headers.destination_qp == 9 && packet.headers.psn == wire::Psn{77}));
            CHECK((packet.headers.signals.attempt == 3 && packet.headers.signals.trim == wire::Trim::at_last_hop));
            CHECK(wire::may_go_ahead(frame));
        }
    }
    for (const char* name : {"uc_write_only", "ud_send", "cnp", "acknowledge"}) {
        const ByteVector frame = sealed_frame({.opcode = code_of(name)}, 0);
        CHECK_FALSE((wire::can_trim(frame) || wire::may_go_ahead(frame)));
    }
}

}  // namespace rnicsim::test
