// RoCEv2 packets over IPv4 and IPv6, bit for bit.
#pragma once

#include <optional>
#include <string>

#include "models/wire/address.h"
#include "models/wire/opcode.h"
#include "models/wire/psn.h"

namespace rnicsim::wire {

inline constexpr std::uint16_t roce_port = 4791;
inline constexpr std::uint16_t default_pkey = 0xffff;
inline constexpr std::uint32_t max_mtu = 4096;
inline constexpr std::uint32_t general_services_qp = 1;
inline constexpr std::uint32_t multicast_qp = 0xff'ffff;
inline constexpr std::uint32_t cnp_payload = 16;  ///< Of zeros.
inline constexpr std::uint32_t flow_label_bits = 0xf'ffff;
inline constexpr std::uint16_t vlan_id_bits = 0x0fff;

/// The two lowest bits of the traffic class.
namespace ecn {
inline constexpr std::uint8_t bits = 3, capable = 2, congested = 3;
}

/// Where a switch has cut a packet down to its headers.
enum class Trim : std::uint8_t { none, on_the_way, at_last_hop };

/// Room after the BTH, in which each switch reports on its queue. An ACK carries the reports back.
enum class Telemetry : std::uint8_t { none, gathering, echoed };
inline constexpr std::size_t telemetry_hops = 5;
inline constexpr std::size_t telemetry_size = 2 + 8 * telemetry_hops;

/// What goes beyond RoCEv2, in bits of the BTH that it reserves. With these values, a packet is plain RoCEv2.
struct Signals {
    static constexpr std::uint8_t attempt_bits = 7;

    std::uint8_t attempt = 0;    ///< Tells the copies of a packet apart. The answer repeats it.
    bool asks_for_echo = false;  ///< The answer is to have this packet's UDP port, and tell of its mark and telemetry.
    bool wants_no_cnp = false;
    bool echoes_mark = false;  ///< BECN: the packet that this answers was marked as congested.
    Telemetry telemetry = Telemetry::none;
    Trim trim = Trim::none;  ///< In a NAK, of the packet that it answers.
};

/// All the headers of a packet. Those that its opcode does not have are ignored.
struct RoceHeaders {
    Mac destination_mac{};
    Mac source_mac{};
    std::optional<std::uint16_t> vlan;  ///< The whole tag, with its priority.
    std::uint8_t traffic_class = 0;
    std::uint8_t ttl = 64;
    std::uint16_t ip_id = 0;
    std::uint32_t flow_label = 0;
    Gid source_ip = gid_of(0);  ///< Decides the IP version.
    Gid destination_ip = gid_of(0);
    std::uint16_t source_port = 0;
    std::uint16_t udp_checksum = 0;

    std::uint8_t opcode = 0;
    bool solicited = false;
    bool migration_request = true;
    bool ack_request = false;
    std::uint16_t pkey = default_pkey;
    std::uint32_t destination_qp = 0;
    Psn psn;
    Signals signals;

    std::uint32_t qkey = 0;
    std::uint32_t source_qp = 0;
    std::uint64_t remote_address = 0;
    std::uint32_t remote_key = 0;
    std::uint32_t message_length = 0;
    std::uint64_t operand = 0;  ///< What an atomic swaps in or adds; in its acknowledgement, what it found.
    std::uint64_t compare = 0;
    std::uint8_t syndrome = 0;
    std::uint32_t msn = 0;
    std::uint32_t immediate = 0;  ///< Or the key to invalidate.
    // With selective repeat.
    std::uint32_t receive_number = 0;  ///< How many receives the QP's earlier messages take.
    std::uint32_t offset = 0;          ///< Of the payload in its message.
    std::uint32_t expected_psn = 0;    ///< In an answer: the first that the responder has not executed.

    [[nodiscard]] const OpcodeInfo& info() const { return *opcodes_by_code[opcode]; }
    [[nodiscard]] bool is_marked() const { return (traffic_class & ecn::bits) == ecn::congested; }
    /// 0 without a tag.
    [[nodiscard]] std::uint16_t vlan_id() const { return vlan.value_or(0) & vlan_id_bits; }
};

struct RocePacket {
    RoceHeaders headers;
    ByteView ip_header;
    ByteView payload;
    ByteView telemetry;
};

std::uint32_t frame_size(const RoceHeaders& headers, std::uint32_t payload_size);

/// Writes the headers and the padding into a frame of `frame_size` bytes, and returns where the payload belongs.
ByteSpan encode(const RoceHeaders& headers, std::uint32_t payload_size, ByteSpan frame);

/// Adds the ICRC to an encoded frame whose payload is in place.
void seal(ByteSpan frame);

enum class Verdict : std::uint8_t { valid, not_roce, malformed, bad_icrc, trimmed };

/// Takes any bytes. `packet` is filled in when the verdict is `valid` or `bad_icrc`, and up to its BTH when it is
/// `trimmed`.
Verdict decode(ByteView frame, RocePacket& packet, bool checks_icrc = true);

/// The QP that a frame to the RoCE port names, with no other check.
std::optional<std::uint32_t> destination_qp_of(ByteView frame);

/// One line on any frame, as in a trace.
std::string describe(ByteView frame);

/// The UDP source port of a connection: from its flow label or, without one, from its two QP numbers.
std::uint16_t source_port_for(std::uint32_t flow_label, std::uint32_t local_qp, std::uint32_t remote_qp);

}  // namespace rnicsim::wire
