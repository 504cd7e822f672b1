#include "models/wire/classify.h"

#include <netinet/in.h>

#include <bit>

namespace rnicsim::wire {
namespace {

/// These return what follows the IP headers; nothing for a fragment.
ByteView classify_ipv4(ByteView packet, abi::FlowKey& flow) {
    const auto header = load<Ipv4Header>(packet);
    const std::size_t size = std::size_t{4} * (header.version_and_length & 0x0fU);
    if (header.version_and_length >> 4U != 4 || size < sizeof header || size > packet.size()) {
        return {};
    }
    flow.ip_version = 4;
    flow.protocol = header.protocol;
    flow.traffic_class = header.traffic_class;
    flow.ttl = header.ttl;
    store(flow.source_ip, 0, header.source);
    store(flow.destination_ip, 0, header.destination);
    return (header.fragment & Ipv4Header::fragment_bits) != 0 ? ByteView{} : packet.subspan(size);
}

ByteView classify_ipv6(ByteView packet, abi::FlowKey& flow) {
    const auto header = load<Ipv6Header>(packet);
    if (packet.size() < sizeof header || header.version_class_and_label >> 28U != 6) {
        return {};
    }
    flow.ip_version = 6;
    flow.protocol = header.next_header;
    flow.traffic_class = static_cast<std::uint8_t>(header.version_class_and_label >> 20U);
    flow.ttl = header.hop_limit;
    flow.source_ip = header.source;
    flow.destination_ip = header.destination;
    constexpr std::size_t unit = 8;
    ByteView rest = packet.subspan(sizeof header);
    while (rest.size() >= unit && (flow.protocol == IPPROTO_HOPOPTS || flow.protocol == IPPROTO_ROUTING ||
                                   flow.protocol == IPPROTO_DSTOPTS || flow.protocol == IPPROTO_FRAGMENT)) {
        const std::size_t size = flow.protocol == IPPROTO_FRAGMENT ? rest.size() : unit * (1 + rest[1]);
        flow.protocol = rest[0];
        rest = rest.subspan(std::min(size, rest.size()));
    }
    return rest;
}

/// The fields that a frame could give.
unsigned fields_of(const abi::FlowKey& flow) {
    if (flow.ip_version == 0) {
        return 0;
    }
    const unsigned tcp = flow.protocol == IPPROTO_TCP ? abi::hash_field::tcp : 0U;
    const unsigned udp = flow.protocol == IPPROTO_UDP ? abi::hash_field::udp : 0U;
    return (flow.ip_version == 4 ? abi::hash_field::ipv4 : abi::hash_field::ipv6) | tcp | udp;
}

}  // namespace

abi::FlowKey classify(ByteView frame) {
    const auto ethernet = load<EthernetHeader>(frame);
    abi::FlowKey flow{ethernet.destination, ethernet.source, ethernet.type};
    std::size_t at = sizeof ethernet;
    for (; announces_tag(flow.ether_type); at += sizeof(VlanTag)) {
        const auto tag = load<VlanTag>(frame, at);
        flow.vlan = flow.tagged != 0 ? flow.vlan : tag.control;
        flow.tagged = 1;
        flow.ether_type = tag.type;
    }
    const ByteView packet = frame.subspan(std::min(at, frame.size()));
    ByteView transport;
    if (flow.ether_type == ether_type::ipv4) {
        transport = classify_ipv4(packet, flow);
    } else if (flow.ether_type == ether_type::ipv6) {
        transport = classify_ipv6(packet, flow);
    }
    if ((flow.protocol == IPPROTO_TCP || flow.protocol == IPPROTO_UDP) && transport.size() >= 2 * sizeof(Be16)) {
        flow.has_ports = 1;
        flow.source_port = load<UdpHeader>(transport).source;  // TCP has its ports in the same place
        flow.destination_port = load<UdpHeader>(transport).destination;
    }
    return flow;
}

std::uint32_t toeplitz(const abi::HashKey& key, ByteView input) {
    std::uint32_t hash = 0;
    for (std::size_t at = 0; at < input.size(); ++at) {
        const std::uint64_t window = load<Be64>(key, at);
        for (unsigned bits = input[at]; bits != 0; bits &= bits - 1) {
            // The byte's top bit, number 7, takes the top 32 bits of the window.
            hash ^= static_cast<std::uint32_t>(window >> (25 + std::countr_zero(bits)));
        }
    }
    return hash;
}

HashInput hash_input_of(const abi::FlowKey& flow, std::uint8_t fields) {
    namespace field = abi::hash_field;
    if ((fields & ~fields_of(flow)) != 0) {
        return {};
    }
    const auto used = static_cast<std::uint8_t>(flow.has_ports != 0 ? fields : fields & (field::ipv4 | field::ipv6));
    HashInput input{.fields = used};
    const auto add = [&](unsigned wanted, ByteView bytes) {
        if ((used & wanted) != 0) {
            copy_bytes(bytes, ByteSpan{input.bytes}.subspan(input.size));
            input.size += bytes.size();
        }
    };
    const std::size_t address_size = flow.ip_version == 4 ? 4 : 16;
    add(field::source_ipv4 | field::source_ipv6, ByteView{flow.source_ip}.first(address_size));
    add(field::destination_ipv4 | field::destination_ipv6, ByteView{flow.destination_ip}.first(address_size));
    add(field::source_tcp | field::source_udp, view_of(flow.source_port));
    add(field::destination_tcp | field::destination_udp, view_of(flow.destination_port));
    return input;
}

}  // namespace rnicsim::wire
