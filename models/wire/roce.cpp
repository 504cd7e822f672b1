#include "models/wire/roce.h"

#include "models/wire/crc.h"
#include "models/wire/roce_layout.h"

namespace rnicsim::wire {
namespace {

using Icrc = boost::endian::little_uint32_t;

constexpr unsigned top_bit = 0x80;
constexpr unsigned migration_bit = 0x40;
constexpr unsigned pad_shift = 4;
constexpr unsigned version_bits = 0x0f;
constexpr std::uint32_t ipv6_version = 6U << 28U;
constexpr unsigned ipv6_class_shift = 20;

/// Calls `field(type on the wire, value)` for each field of the extension headers, in their order.
template <class Headers, class Field>
constexpr void for_each_extension(const OpcodeInfo& info, Headers& headers, Field field) {
    if (info.transport() == Transport::ud) {
        field(Be32{}, headers.qkey);
        field(Be32{}, headers.source_qp);
    }
    if (info.has_reth() || info.is_atomic()) {
        field(Be64{}, headers.remote_address);
        field(Be32{}, headers.remote_key);
    }
    if (info.has_reth()) {
        field(Be32{}, headers.message_length);
    }
    if (info.has_aeth()) {
        field(std::uint8_t{}, headers.syndrome);
        field(Be24{}, headers.msn);
    }
    if (info.is_selective()) [[unlikely]] {
        if (info.has_aeth()) {
            field(Be32{}, headers.expected_psn);
        } else if (info.needs_receive()) {
            field(Be32{}, headers.receive_number);
            field(Be32{}, headers.offset);
        }
    }
    if (info.is_atomic() || info.operation == Operation::atomic_acknowledge) {
        field(Be64{}, headers.operand);
    }
    if (info.is_atomic()) {
        field(Be64{}, headers.compare);
    }
    if (info.extra != Extra::none) {
        field(Be32{}, headers.immediate);
    }
}

std::size_t extension_size(const RoceHeaders& headers) {
    std::size_t size = headers.signals.telemetry != Telemetry::none ? telemetry_size : 0;
    for_each_extension(headers.info(), headers, [&](auto type, auto /*value*/) { size += sizeof type; });
    return size;
}

void mask(Ipv4Header& ip) {
    ip.traffic_class = ip.ttl = 0xff;
    ip.checksum = 0xffff;
}

void mask(Ipv6Header& ip) {
    ip.version_class_and_label |= 0x0fff'ffffU;
    ip.hop_limit = 0xff;
}

/// `packet` runs from the IP header to the end of the padding. Fields that may change on the way count as ones.
template <class IpHeader>
std::uint32_t icrc_of(ByteView packet) {
    struct {
        Be64 absent_lrh;
        IpHeader ip;
        Common common;
    } masked{~std::uint64_t{0}, load<IpHeader>(packet), load<Common>(packet, sizeof(IpHeader))};
    mask(masked.ip);
    masked.common.udp.checksum = 0xffff;
    masked.common.bth.congestion = 0xff;
    const ByteView rest = packet.subspan(sizeof(IpHeader) + sizeof(Common));
    const bool changes = masked.common.bth.telemetry() == Telemetry::gathering;
    return crc_of(view_of(masked), changes ? rest.subspan(telemetry_size) : rest);
}

std::uint32_t icrc_of(ByteView frame, const Outline& outline, std::size_t end) {
    const ByteView packet = frame.subspan(outline.ip, end - outline.ip);
    return outline.is_ipv4() ? icrc_of<Ipv4Header>(packet) : icrc_of<Ipv6Header>(packet);
}

void encode_ip(const RoceHeaders& headers, const Outline& outline, ByteSpan frame) {
    if (outline.is_ipv4()) {
        Ipv4Header ip{Ipv4Header::without_options,
                      headers.traffic_class,
                      static_cast<std::uint16_t>(frame.size() - outline.ip),
                      headers.ip_id,
                      Ipv4Header::dont_fragment,
                      headers.ttl,
                      protocol_udp,
                      0,
                      ipv4_of(headers.source_ip),
                      ipv4_of(headers.destination_ip)};
        ip.checksum = checksum_of(view_of(ip));
        store(frame, outline.ip, ip);
    } else {
        store(frame, outline.ip,
              Ipv6Header{ipv6_version | unsigned{headers.traffic_class} << ipv6_class_shift | headers.flow_label,
                         static_cast<std::uint16_t>(frame.size() - outline.udp), protocol_udp, headers.ttl,
                         headers.source_ip, headers.destination_ip});
    }
}

/// These also give the length of the UDP datagram, as the IP header has it.
Verdict decode_ip(const Ipv4Header& ip, RoceHeaders& headers, std::size_t& length) {
    if (ip.version_and_length != Ipv4Header::without_options || (ip.fragment & Ipv4Header::fragment_bits) != 0 ||
        ip.protocol != protocol_udp) {
        return Verdict::not_roce;
    }
    headers.traffic_class = ip.traffic_class;
    headers.ttl = ip.ttl;
    headers.ip_id = ip.id;
    headers.source_ip = gid_of(ip.source);
    headers.destination_ip = gid_of(ip.destination);
    length = ip.length - sizeof ip;
    return checksum_of(view_of(ip)) == 0 ? Verdict::valid : Verdict::malformed;
}

Verdict decode_ip(const Ipv6Header& ip, RoceHeaders& headers, std::size_t& length) {
    if ((ip.version_class_and_label & 0xf000'0000U) != ipv6_version || ip.next_header != protocol_udp) {
        return Verdict::not_roce;
    }
    headers.traffic_class = static_cast<std::uint8_t>(ip.version_class_and_label >> ipv6_class_shift);
    headers.flow_label = ip.version_class_and_label & flow_label_bits;
    headers.ttl = ip.hop_limit;
    headers.source_ip = ip.source;
    headers.destination_ip = ip.destination;
    length = ip.payload_length;
    return is_ipv4(ip.source) || is_ipv4(ip.destination) ? Verdict::malformed : Verdict::valid;
}

Bth bth_of(const RoceHeaders& headers, std::uint32_t pad) {
    const Signals& signals = headers.signals;
    const bool becn = signals.echoes_mark || headers.info().transport() == Transport::congestion;
    return {
        headers.opcode,
        static_cast<std::uint8_t>((headers.solicited ? top_bit : 0U) |
                                  (headers.migration_request ? migration_bit : 0U) | pad << pad_shift),
        headers.pkey,
        static_cast<std::uint8_t>((becn ? Bth::becn_bit : 0U) | static_cast<unsigned>(signals.trim) << Bth::trim_shift),
        headers.destination_qp,
        static_cast<std::uint8_t>((headers.ack_request ? top_bit : 0U) |
                                  static_cast<unsigned>(signals.telemetry) << Bth::telemetry_shift |
                                  (signals.asks_for_echo ? Bth::echo_bit : 0U) |
                                  (signals.wants_no_cnp ? Bth::no_cnp_bit : 0U) | signals.attempt),
        headers.psn.value()};
}

Signals signals_in(const Bth& bth) {
    return {static_cast<std::uint8_t>(bth.ack_request & Signals::attempt_bits),
            (bth.ack_request & Bth::echo_bit) != 0,
            (bth.ack_request & Bth::no_cnp_bit) != 0,
            (bth.congestion & Bth::becn_bit) != 0,
            bth.telemetry(),
            bth.trim()};
}

}  // namespace

std::uint32_t frame_size(const RoceHeaders& headers, std::uint32_t payload_size) {
    const Outline outline{headers.vlan.has_value(), is_ipv4(headers.source_ip)};
    return static_cast<std::uint32_t>(outline.udp + sizeof(Common) + extension_size(headers) +
                                      round_up(payload_size, 4) + sizeof(Icrc));
}

ByteSpan encode(const RoceHeaders& headers, std::uint32_t payload_size, ByteSpan frame) {
    const Outline outline{headers.vlan.has_value(), is_ipv4(headers.source_ip)};
    store(frame, offsetof(EthernetHeader, destination), headers.destination_mac);
    store(frame, offsetof(EthernetHeader, source), headers.source_mac);
    store(frame, offsetof(EthernetHeader, type), Be16{headers.vlan ? ether_type::vlan : outline.type});
    if (headers.vlan) {
        store(frame, sizeof(EthernetHeader), VlanTag{*headers.vlan, outline.type});
    }
    encode_ip(headers, outline, frame);

    const OpcodeInfo& info = headers.info();
    const std::uint32_t pad = round_up(payload_size, 4) - payload_size;
    const auto length = static_cast<std::uint16_t>(frame.size() - outline.udp);
    std::size_t at =
        store(frame, outline.udp,
              Common{{headers.source_port, roce_port, length, headers.udp_checksum}, bth_of(headers, pad)});
    if (headers.signals.telemetry != Telemetry::none) {
        at = store(frame, at, std::array<std::uint8_t, telemetry_size>{});
    }
    for_each_extension(info, headers, [&](auto on_wire, auto value) {
        on_wire = value;
        at = store(frame, at, on_wire);
    });
    std::fill_n(frame.data() + at + payload_size, pad, 0);
    return frame.subspan(at, payload_size);
}

void seal(ByteSpan frame) {
    const std::size_t end = frame.size() - sizeof(Icrc);
    store(frame, end, Icrc{icrc_of(frame, Outline::of(frame), end)});
}

Verdict decode(ByteView frame, RocePacket& packet, bool checks_icrc) {
    const Outline outline = Outline::of(frame);
    if (!outline.is_to_roce_port(frame)) {
        return Verdict::not_roce;
    }
    // Field by field, since the copy of a whole that has just been put together stalls the processor.
    static const RoceHeaders blank;
    RoceHeaders& headers = packet.headers = blank;
    copy_bytes(frame.first<sizeof(Mac)>(), headers.destination_mac);
    copy_bytes(frame.subspan<sizeof(Mac), sizeof(Mac)>(), headers.source_mac);
    if (outline.ip > sizeof(EthernetHeader)) {
        headers.vlan = load<VlanTag>(frame, sizeof(EthernetHeader)).control;
    }
    const auto [udp, bth] = load<Common>(frame, outline.udp);
    headers.source_port = udp.source;
    headers.udp_checksum = udp.checksum;
    headers.opcode = bth.opcode;
    headers.solicited = (bth.flags & top_bit) != 0;
    headers.migration_request = (bth.flags & migration_bit) != 0;
    headers.ack_request = (bth.ack_request & top_bit) != 0;
    headers.pkey = bth.pkey;
    headers.destination_qp = bth.destination_qp;
    headers.psn = Psn{bth.psn.value()};
    if ((bth.congestion | (bth.ack_request & ~top_bit)) != 0) {
        headers.signals = signals_in(bth);
    }
    std::size_t length = 0;
    const Verdict ip = outline.is_ipv4() ? decode_ip(load<Ipv4Header>(frame, outline.ip), headers, length)
                                         : decode_ip(load<Ipv6Header>(frame, outline.ip), headers, length);
    if (ip != Verdict::valid) {
        return ip;
    }
    if (outline.udp + length > frame.size() || opcodes_by_code[bth.opcode] == nullptr ||
        (bth.flags & version_bits) != 0) {
        return Verdict::malformed;
    }
    if (udp.length != length) {
        const bool is_trimmed = length == sizeof(Common) && bth.trim() != Trim::none && headers.info().is_reliable();
        return is_trimmed ? Verdict::trimmed : Verdict::malformed;
    }

    const std::size_t telemetry = headers.signals.telemetry != Telemetry::none ? telemetry_size : 0;
    std::size_t at = outline.end_of_bth() + telemetry;
    for_each_extension(headers.info(), headers, [&](auto on_wire, auto& value) {
        value = load<decltype(on_wire)>(frame, at);
        at += sizeof on_wire;
    });
    headers.source_qp &= multicast_qp;  // its top byte is reserved
    const std::size_t pad = bth.flags >> pad_shift & 3U;
    if (at + pad + sizeof(Icrc) > outline.udp + length) {
        return Verdict::malformed;
    }
    const std::size_t end = outline.udp + length - sizeof(Icrc);
    packet.ip_header = frame.subspan(outline.ip, outline.udp - outline.ip);
    packet.payload = frame.subspan(at, end - pad - at);
    packet.telemetry = frame.subspan(outline.end_of_bth(), telemetry);
    return !checks_icrc || load<Icrc>(frame, end) == icrc_of(frame, outline, end) ? Verdict::valid : Verdict::bad_icrc;
}

std::optional<std::uint32_t> destination_qp_of(ByteView frame) {
    const Outline outline = Outline::of(frame);
    return outline.is_to_roce_port(frame) ? std::optional{load<Common>(frame, outline.udp).bth.destination_qp.value()}
                                          : std::nullopt;
}

std::uint16_t source_port_for(std::uint32_t flow_label, std::uint32_t local_qp, std::uint32_t remote_qp) {
    std::uint64_t label = flow_label;
    if (label == 0) {
        label = std::uint64_t{local_qp} * remote_qp;
        label ^= label >> 20U;
        label ^= label >> 40U;
    }
    return static_cast<std::uint16_t>(0xc000U | ((label & 0x3fffU) ^ (label >> 14U & 0x3fU)));
}

}  // namespace rnicsim::wire
