#include "driver/uverbs/flow_specs.h"

#include <netinet/in.h>

#include "driver/core/steering.h"

namespace rnicsim::driver::uverbs {
namespace {

/// The filters of verbs are laid out as the kernel's are, or as their start; only the headers differ.
template <class KernelSpec, class UserSpec>
void append_spec(ByteVector& specs, ByteView bytes, std::uint32_t type) {
    const auto user = load<UserSpec>(bytes);
    KernelSpec spec{};
    spec.type = type;
    spec.size = sizeof spec;
    copy_bytes(view_of(user.val), span_of(spec.val));
    copy_bytes(view_of(user.mask), span_of(spec.mask));
    if constexpr (std::is_same_v<KernelSpec, ib_uverbs_flow_spec_ipv6>) {
        spec.val.reserved = spec.mask.reserved = 0;  // padding on the user's side
    }
    append(specs, spec);
}

/// These take a value or a mask, whose numbers are in network order already. False if it uses what is not modelled.
bool take(const ib_uverbs_flow_eth_filter& filter, abi::FlowKey& key) {
    copy_bytes(filter.dst_mac, key.destination_mac);
    copy_bytes(filter.src_mac, key.source_mac);
    key.ether_type = ntohs(filter.ether_type);
    key.vlan = ntohs(filter.vlan_tag);
    return true;
}

bool take(const ib_uverbs_flow_ipv4_filter& filter, abi::FlowKey& key) {
    store(key.source_ip, 0, filter.src_ip);
    store(key.destination_ip, 0, filter.dst_ip);
    key.protocol |= filter.proto;
    key.traffic_class = filter.tos;
    key.ttl = filter.ttl;
    return filter.flags == 0;
}

bool take(const ib_uverbs_flow_ipv6_filter& filter, abi::FlowKey& key) {
    copy_bytes(filter.src_ip, key.source_ip);
    copy_bytes(filter.dst_ip, key.destination_ip);
    key.protocol |= filter.next_hdr;
    key.traffic_class = filter.traffic_class;
    key.ttl = filter.hop_limit;
    return filter.flow_label == 0;
}

bool take(const ib_uverbs_flow_tcp_udp_filter& filter, abi::FlowKey& key) {
    key.source_port = ntohs(filter.src_port);
    key.destination_port = ntohs(filter.dst_port);
    return true;
}

template <class Spec>
int take_spec(ByteView bytes, abi::RuleContext& rule) {
    const auto spec = load<Spec>(bytes);
    if (bytes.size() != sizeof spec) {
        return EINVAL;
    }
    take(spec.val, rule.value);
    return take(spec.mask, rule.mask) ? 0 : EOPNOTSUPP;
}

int add_spec(ByteView bytes, abi::RuleContext& rule) {
    switch (const std::uint32_t type = load<ib_uverbs_flow_spec_hdr>(bytes).type) {
        case IBV_FLOW_SPEC_ETH: return take_spec<ib_uverbs_flow_spec_eth>(bytes, rule);
        case IBV_FLOW_SPEC_IPV4: require_ip_version(rule, 4); return take_spec<ib_uverbs_flow_spec_ipv4>(bytes, rule);
        case IBV_FLOW_SPEC_IPV6: require_ip_version(rule, 6); return take_spec<ib_uverbs_flow_spec_ipv6>(bytes, rule);
        case IBV_FLOW_SPEC_TCP:
        case IBV_FLOW_SPEC_UDP:
            require_ports(rule, type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP);
            return take_spec<ib_uverbs_flow_spec_tcp_udp>(bytes, rule);
        default: return EOPNOTSUPP;
    }
}

int add_specs(ByteView specs, unsigned count, abi::RuleContext& rule) {
    for (; count > 0; --count) {
        const std::size_t size = load<ib_uverbs_flow_spec_hdr>(specs).size;
        if (size < sizeof(ib_uverbs_flow_spec_hdr) || size > specs.size()) {
            return EINVAL;
        }
        if (const int error = add_spec(specs.first(size), rule)) {
            return error;
        }
        specs = specs.subspan(size);
    }
    rule.value.tagged = rule.mask.tagged = rule.mask.vlan != 0 ? 1 : 0;
    return specs.empty() ? 0 : EINVAL;
}

}  // namespace

Result<ByteVector> flow_request(std::uint32_t qp, const ibv_flow_attr* attributes) {
    ByteVector specs;
    const auto* next = reinterpret_cast<const std::uint8_t*>(attributes + 1);
    for (unsigned i = 0; i < attributes->num_of_specs; ++i) {
        const auto header = load<decltype(ibv_flow_spec::hdr)>({next, sizeof ibv_flow_spec::hdr});
        const ByteView bytes{next, header.size};
        switch (header.type) {
            case IBV_FLOW_SPEC_ETH:
                append_spec<ib_uverbs_flow_spec_eth, ibv_flow_spec_eth>(specs, bytes, header.type);
                break;
            case IBV_FLOW_SPEC_IPV4:
                append_spec<ib_uverbs_flow_spec_ipv4, ibv_flow_spec_ipv4>(specs, bytes, header.type);
                break;
            case IBV_FLOW_SPEC_IPV4_EXT:
                append_spec<ib_uverbs_flow_spec_ipv4, ibv_flow_spec_ipv4_ext>(specs, bytes, IBV_FLOW_SPEC_IPV4);
                break;
            case IBV_FLOW_SPEC_IPV6:
                append_spec<ib_uverbs_flow_spec_ipv6, ibv_flow_spec_ipv6>(specs, bytes, header.type);
                break;
            case IBV_FLOW_SPEC_TCP:
            case IBV_FLOW_SPEC_UDP:
                append_spec<ib_uverbs_flow_spec_tcp_udp, ibv_flow_spec_tcp_udp>(specs, bytes, header.type);
                break;
            default: return {EOPNOTSUPP};
        }
        next += header.size;
    }
    ib_uverbs_create_flow request{};
    request.comp_mask = attributes->comp_mask;
    request.qp_handle = qp;
    request.flow_attr.type = attributes->type;
    request.flow_attr.size = static_cast<std::uint16_t>(specs.size());
    request.flow_attr.priority = attributes->priority;
    request.flow_attr.num_of_specs = attributes->num_of_specs;
    request.flow_attr.port = attributes->port;
    request.flow_attr.flags = attributes->flags;
    Result<ByteVector> whole;
    append(whole.value, request);
    append_bytes(whole.value, specs);
    return whole;
}

Result<abi::RuleContext> rule_of(ByteView request) {
    const auto header = load<ib_uverbs_create_flow>(request);
    const ib_uverbs_flow_attr& attributes = header.flow_attr;
    const bool is_normal = attributes.type == IBV_FLOW_ATTR_NORMAL;
    const bool dont_trap = (attributes.flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP) != 0;
    if (header.comp_mask != 0 || attributes.port != the_port || attributes.type > IBV_FLOW_ATTR_SNIFFER ||
        (dont_trap && !is_normal) || sizeof header + attributes.size > request.size()) {
        return {EINVAL};
    }
    if (attributes.type == IBV_FLOW_ATTR_SNIFFER ||
        (attributes.flags & ~unsigned{IBV_FLOW_ATTR_FLAGS_DONT_TRAP}) != 0) {
        return {EOPNOTSUPP};
    }
    abi::RuleContext rule{};
    rule.target = header.qp_handle;
    rule.priority = attributes.priority;
    rule.dont_trap = dont_trap ? 1 : 0;
    const int error = add_specs(request.subspan(sizeof header, attributes.size), attributes.num_of_specs, rule);
    if (attributes.type == IBV_FLOW_ATTR_MC_DEFAULT) {
        rule.level = abi::RuleLevel::user_multicast_default;
        rule.value.destination_mac[0] |= 1U;
        rule.mask.destination_mac[0] |= 1U;
    } else {
        rule.level = is_normal ? abi::RuleLevel::user : abi::RuleLevel::user_default;
    }
    return {error, rule};
}

}  // namespace rnicsim::driver::uverbs
