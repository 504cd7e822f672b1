#include "models/fabric/forwarding.h"

#include "models/wire/classify.h"
#include "models/wire/crc.h"

namespace rnicsim::fabric {
namespace {

constexpr unsigned congestion_experienced = 3;

struct Encapsulated {
    std::uint16_t type;
    std::size_t offset;
};

Encapsulated behind_tags(ByteView frame) {
    Encapsulated inner{load<wire::EthernetHeader>(frame).type, sizeof(wire::EthernetHeader)};
    while (wire::announces_tag(inner.type)) {
        inner = {load<wire::VlanTag>(frame, inner.offset).type, inner.offset + sizeof(wire::VlanTag)};
    }
    return inner;
}

bool is_ecn_capable(unsigned traffic_class) {
    const unsigned code = traffic_class & congestion_experienced;
    return code != 0 && code != congestion_experienced;
}

bool mark_ipv4(ByteSpan packet) {
    auto header = load<wire::Ipv4Header>(packet);
    if (!is_ecn_capable(header.traffic_class)) {
        return false;
    }
    // The checksum falls by what the field rises, with the borrow carried round. One that was wrong stays wrong.
    const unsigned rise = congestion_experienced - (header.traffic_class & congestion_experienced);
    const unsigned checksum = header.checksum;
    header.traffic_class |= congestion_experienced;
    header.checksum = static_cast<std::uint16_t>(checksum - rise - (checksum < rise ? 1 : 0));
    store(packet, 0, header);
    return true;
}

bool mark_ipv6(ByteSpan packet) {
    constexpr unsigned class_shift = 20;
    const std::uint32_t word = load<Be32>(packet);
    if (!is_ecn_capable(word >> class_shift)) {
        return false;
    }
    store(packet, 0, Be32{word | congestion_experienced << class_shift});
    return true;
}

}  // namespace

Bytes packet_size(ByteView frame) { return Bytes{frame.size() - std::min(frame.size(), behind_tags(frame).offset)}; }

double marking_probability(const SwitchParams& params, Bytes queued) {
    if (!params.ecn || queued <= params.ecn_kmin) {
        return 0;
    }
    return queued > params.ecn_kmax ? 1
                                    : params.ecn_pmax * static_cast<double>((queued - params.ecn_kmin).count()) /
                                          static_cast<double>((params.ecn_kmax - params.ecn_kmin).count());
}

bool mark_congestion(ByteSpan frame) {
    const auto [type, offset] = behind_tags(frame);
    if (type == wire::ether_type::ipv4 && offset + sizeof(wire::Ipv4Header) <= frame.size()) {
        return mark_ipv4(frame.subspan(offset));
    }
    return type == wire::ether_type::ipv6 && offset + sizeof(wire::Ipv6Header) <= frame.size() &&
           mark_ipv6(frame.subspan(offset));
}

std::uint64_t flow_hash(ByteView frame, std::uint64_t salt) {
    const abi::FlowKey flow = wire::classify(frame);
    std::array<std::uint8_t, 2 * sizeof flow.source_ip + 2 * sizeof flow.source_port + 1> tuple{};
    if (flow.ip_version == 0) {
        store(tuple, 0, load<std::array<wire::Mac, 2>>(frame));
    } else {
        std::size_t at = store(tuple, 0, flow.source_ip);
        at = store(tuple, at, flow.destination_ip);
        at = store(tuple, at, flow.source_port);
        at = store(tuple, at, flow.destination_port);
        store(tuple, at, flow.protocol);
    }
    // A CRC is linear, so a salt alone would keep together the flows that collide. Multiplying parts them.
    std::uint64_t hash = wire::crc_of(tuple) ^ salt;
    for (int round = 0; round < 2; ++round) {
        hash *= 0x9e37'79b9'7f4a'7c15;
        hash ^= hash >> 32U;
    }
    return hash;
}

}  // namespace rnicsim::fabric
