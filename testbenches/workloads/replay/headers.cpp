#include "testbenches/workloads/replay/headers.h"

#include <netinet/in.h>

#include <bit>
#include <boost/range/adaptor/reversed.hpp>

namespace rnicsim::capture {
namespace {

constexpr std::uint16_t bridged_ethernet = 0x6558;
constexpr std::uint16_t gre_has_checksum = 0x8000;

/// A header that another has announced by its Ethernet type.
struct Announced {
    std::uint16_t type = 0;
    std::size_t at = 0;
};

std::uint8_t byte_at(ByteView frame, std::size_t at) { return load<std::uint8_t>(frame, at); }

Announced past_link_headers(ByteView frame, Announced next) {
    constexpr std::uint16_t mpls = 0x8847;
    while (next.at < frame.size()) {
        if (next.type == bridged_ethernet) {
            next = {load<wire::EthernetHeader>(frame, next.at).type, next.at + sizeof(wire::EthernetHeader)};
        } else if (wire::announces_tag(next.type)) {
            next = {load<wire::VlanTag>(frame, next.at).type, next.at + sizeof(wire::VlanTag)};
        } else if (next.type == mpls) {
            const bool is_last = (byte_at(frame, next.at + 2) & 1U) != 0;
            next.at += sizeof(Be32);
            const bool is_ipv6 = byte_at(frame, next.at) >> 4U == 6;
            const std::uint16_t ip = is_ipv6 ? wire::ether_type::ipv6 : wire::ether_type::ipv4;
            next.type = is_last ? ip : mpls;
        } else {
            break;
        }
    }
    return next;
}

std::optional<IpLayer> ipv4_at(ByteView frame, std::size_t at) {
    const auto header = load<wire::Ipv4Header>(frame, at);
    const std::size_t size = std::size_t{4} * (header.version_and_length & 0x0fU);
    if (header.version_and_length >> 4U != 4 || size < sizeof header ||
        (header.fragment & wire::Ipv4Header::fragment_bits) != 0) {
        return std::nullopt;
    }
    return IpLayer{.protocol = header.protocol,
                   .start = at,
                   .destination = at + offsetof(wire::Ipv4Header, destination),
                   .transport = at + size,
                   .end = header.length == 0 ? frame.size() : at + header.length};
}

std::optional<IpLayer> ipv6_at(ByteView frame, std::size_t at) {
    constexpr std::size_t unit = 8;
    constexpr std::uint8_t segment_routing = 4;
    const auto header = load<wire::Ipv6Header>(frame, at);
    IpLayer layer{.is_ipv6 = true,
                  .protocol = header.next_header,
                  .start = at,
                  .destination = at + offsetof(wire::Ipv6Header, destination),
                  .transport = at + sizeof header,
                  .end = header.payload_length == 0 ? frame.size() : at + sizeof header + header.payload_length};
    while (layer.transport < frame.size() && (layer.protocol == IPPROTO_HOPOPTS || layer.protocol == IPPROTO_ROUTING ||
                                              layer.protocol == IPPROTO_DSTOPTS)) {
        const std::size_t next = layer.transport + unit * (1 + byte_at(frame, layer.transport + 1));
        const bool has_hops_left = layer.protocol == IPPROTO_ROUTING && byte_at(frame, layer.transport + 3) > 0;
        if (has_hops_left && next >= layer.transport + unit + layer.address_size()) {
            const bool lists_backwards = byte_at(frame, layer.transport + 2) == segment_routing;
            layer.destination = lists_backwards ? layer.transport + unit : next - layer.address_size();
        }
        layer.protocol = byte_at(frame, layer.transport);
        layer.transport = next;
    }
    return header.version_class_and_label >> 28U == 6 ? std::optional{layer} : std::nullopt;
}

/// What a layer carries if it is a tunnel.
Announced tunnelled_by(ByteView frame, const IpLayer& layer) {
    constexpr std::uint16_t vxlan = 4789;
    constexpr std::uint16_t linux_vxlan = 8472;
    constexpr std::uint16_t geneve = 6081;
    constexpr std::size_t tunnel_header = 8;
    const std::size_t at = layer.transport;
    if (layer.protocol == IPPROTO_IPIP || layer.protocol == IPPROTO_IPV6) {
        return {layer.protocol == IPPROTO_IPIP ? wire::ether_type::ipv4 : wire::ether_type::ipv6, at};
    }
    if (constexpr unsigned has_key = 0x2000; layer.protocol == IPPROTO_GRE) {
        const unsigned flags = load<Be16>(frame, at);
        const std::size_t size = sizeof(Be32) * (1 + static_cast<std::size_t>(std::popcount(flags)));
        return (flags & ~(gre_has_checksum | has_key)) == 0 ? Announced{load<Be16>(frame, at + 2), at + size}
                                                            : Announced{};
    }
    const std::uint16_t port = layer.protocol == IPPROTO_UDP ? load<wire::UdpHeader>(frame, at).destination.value() : 0;
    const std::size_t body = at + sizeof(wire::UdpHeader);
    if (port == geneve) {
        return {load<Be16>(frame, body + 2), body + tunnel_header + sizeof(Be32) * (byte_at(frame, body) & 0x3fU)};
    }
    return port == vxlan || port == linux_vxlan ? Announced{bridged_ethernet, body + tunnel_header} : Announced{};
}

std::optional<IpLayer> layer_at(ByteView frame, Announced announced) {
    const auto [type, at] = past_link_headers(frame, announced);
    if (type != wire::ether_type::ipv4 && type != wire::ether_type::ipv6) {
        return std::nullopt;
    }
    std::optional<IpLayer> layer = type == wire::ether_type::ipv4 ? ipv4_at(frame, at) : ipv6_at(frame, at);
    if (!layer) {
        return std::nullopt;
    }
    layer->end = std::min(layer->end, frame.size());
    layer->payload = layer->transport + (layer->protocol == IPPROTO_UDP ? sizeof(wire::UdpHeader) : 0);
    if (layer->protocol == IPPROTO_TCP) {
        // A snap length may have cut off the field that gives the header's size.
        layer->payload +=
            std::max(tcp::options, sizeof(Be32) * (byte_at(frame, layer->transport + tcp::data_offset) >> 4U));
    }
    return layer->payload <= layer->end ? layer : std::nullopt;
}

void set_transport_checksum(ByteSpan frame, const IpLayer& layer, std::size_t field) {
    const ByteView segment = frame.subspan(layer.transport);
    const auto sum_of = [](ByteView bytes) { return static_cast<std::uint16_t>(~wire::checksum_of(bytes)); };
    const std::array<Be16, 4> pseudo_header{sum_of(frame.subspan(layer.source(), layer.address_size())),
                                            sum_of(frame.subspan(layer.destination, layer.address_size())),
                                            layer.protocol, static_cast<std::uint16_t>(segment.size())};
    store(frame, layer.transport + field, Be16{sum_of(view_of(pseudo_header))});
    const std::uint16_t checksum = wire::checksum_of(segment);
    const bool would_mean_none = checksum == 0 && layer.protocol == IPPROTO_UDP;
    store(frame, layer.transport + field, Be16{would_mean_none ? std::uint16_t{UINT16_MAX} : checksum});
}

void set_plain_checksum(ByteSpan header, std::size_t field) {
    store(header, field, Be16{0});
    store(header, field, Be16{wire::checksum_of(header)});
}

}  // namespace

IpLayers layers_of(ByteView frame) {
    IpLayers layers;
    for (auto layer = layer_at(frame, {bridged_ethernet, 0}); layer && layers.size() < IpLayers::capacity();
         layer = layer_at(frame, tunnelled_by(frame, *layer))) {
        layers.push_back(*layer);
    }
    if (!layers.empty() && layers.back().protocol != IPPROTO_TCP && layers.back().protocol != IPPROTO_UDP) {
        layers.clear();
    }
    return layers;
}

void seal_ip(ByteSpan frame, const IpLayer& layer) {
    const std::size_t counted = frame.size() - layer.start - (layer.is_ipv6 ? sizeof(wire::Ipv6Header) : 0);
    store(frame, layer.length_field(), Be16{static_cast<std::uint16_t>(counted)});
    if (!layer.is_ipv6) {
        set_plain_checksum(frame.subspan(layer.start, layer.transport - layer.start),
                           offsetof(wire::Ipv4Header, checksum));
    }
}

void seal(ByteSpan frame, const IpLayers& layers) {
    for (const IpLayer& layer : boost::adaptors::reverse(layers)) {
        const ByteSpan transport = frame.subspan(layer.transport);
        if (layer.protocol == IPPROTO_TCP) {
            const std::size_t words = (layer.payload - layer.transport) / sizeof(Be32);
            transport[tcp::data_offset] = static_cast<std::uint8_t>(words << 4U | (transport[tcp::data_offset] & 0xfU));
            set_transport_checksum(frame, layer, tcp::checksum);
        } else if (layer.protocol == IPPROTO_UDP) {
            store(transport, offsetof(wire::UdpHeader, length), Be16{static_cast<std::uint16_t>(transport.size())});
            if (load<wire::UdpHeader>(transport).checksum != 0) {
                set_transport_checksum(frame, layer, offsetof(wire::UdpHeader, checksum));
            }
        } else if (layer.protocol == IPPROTO_GRE && (load<Be16>(transport) & gre_has_checksum) != 0) {
            set_plain_checksum(transport, sizeof(Be32));
        }
        seal_ip(frame, layer);
    }
}

}  // namespace rnicsim::capture
