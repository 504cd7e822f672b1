#include "driver/uverbs/cm_abi.h"

#include "driver/uverbs/qp_fields.h"

namespace rnicsim::driver::uverbs {
namespace {

/// What the parameters of a connection and of a datagram service both have.
template <class Offer, class Kernel>
void pair_common(Offer& offer, Kernel& kernel) {
    pair(offer.qp, kernel.qp_num);
    pair(offer.qkey, kernel.qkey);
    if constexpr (std::is_const_v<Offer>) {
        kernel.private_data_len =
            static_cast<std::uint8_t>(std::min<std::size_t>(offer.private_data.size(), UINT8_MAX));
        copy_bytes(offer.private_data, kernel.private_data);
    } else {
        offer.private_data.assign(kernel.private_data, kernel.private_data + kernel.private_data_len);
    }
}

template <class Offer, class Kernel>
void pair_offer(Offer& offer, Kernel& kernel) {
    pair_common(offer, kernel);
    pair(offer.responder_resources, kernel.responder_resources);
    pair(offer.initiator_depth, kernel.initiator_depth);
    pair(offer.retry_count, kernel.retry_count);
    pair(offer.rnr_retry, kernel.rnr_retry_count);
    pair(offer.flow_control, kernel.flow_control);
    pair(offer.srq, kernel.srq);
}

template <class Event, class Kernel>
void pair_event(Event& event, Kernel& kernel, bool datagrams) {
    pair(event.type, kernel.event);
    pair(event.status, kernel.status);
    pair(event.offer.vendor_id, kernel.ece.vendor_id);
    pair(event.offer.vendor_options, kernel.ece.attr_mod);
    if (!datagrams) {
        pair_offer(event.offer, kernel.param.conn);
        return;
    }
    pair_common(event.offer, kernel.param.ud);
    if constexpr (std::is_const_v<Event>) {
        convert(event.path, kernel.param.ud.ah_attr);
    } else {
        convert(kernel.param.ud.ah_attr, event.path);
    }
}

template <class Change, class Kernel>
void pair_change(Change& change, Kernel& kernel) {
    pair(change.mask, kernel.qp_attr_mask);
    pair_qp_fields(change.attributes, kernel);
}

}  // namespace

std::optional<cm::Endpoint> endpoint_in(ByteView address) {
    const auto family = load<sa_family_t>(address);
    const std::uint16_t port = load<Be16>(address, offsetof(sockaddr_in, sin_port));
    if (family == AF_INET && address.size() >= sizeof(sockaddr_in)) {
        return cm::Endpoint{wire::gid_of(load<Be32>(address, offsetof(sockaddr_in, sin_addr))), port};
    }
    if (family == AF_INET6 && address.size() >= sizeof(sockaddr_in6)) {
        return cm::Endpoint{load<wire::Gid>(address, offsetof(sockaddr_in6, sin6_addr)), port};
    }
    return std::nullopt;
}

std::uint16_t store_endpoint(const cm::Endpoint& endpoint, ByteSpan address) {
    const bool is_ipv4 = wire::is_ipv4(endpoint.address);
    store(address, 0, static_cast<sa_family_t>(is_ipv4 ? AF_INET : AF_INET6));
    store(address, offsetof(sockaddr_in, sin_port), Be16{endpoint.port});
    if (is_ipv4) {
        store(address, offsetof(sockaddr_in, sin_addr), Be32{wire::ipv4_of(endpoint.address)});
        return sizeof(sockaddr_in);
    }
    store(address, offsetof(sockaddr_in6, sin6_addr), endpoint.address);
    return sizeof(sockaddr_in6);
}

void convert(const cm::Offer& from, ucm::rdma_ucm_conn_param& to) {
    pair_offer(from, to);
    to.valid = 1;
}

void convert(const ucm::rdma_ucm_conn_param& from, cm::Offer& to) { pair_offer(to, from); }

ucm::rdma_ucm_event_resp event_response(const cm::Event& event, bool datagrams) {
    ucm::rdma_ucm_event_resp response{};
    std::ranges::fill(span_of(response.param), 0);  // the braces clear only the first member of a union
    pair_event(event, response, datagrams);
    return response;
}

cm::Event event_in(const ucm::rdma_ucm_event_resp& response, bool datagrams) {
    cm::Event event;
    pair_event(event, response, datagrams);
    return event;
}

void convert(const cm::QpChange& from, ib_uverbs_qp_attr& to) {
    pair_change(from, to);
    convert(from.attributes.ah_attr, to.ah_attr);
}

void convert(const ib_uverbs_qp_attr& from, cm::QpChange& to) {
    pair_change(to, from);
    convert(from.ah_attr, to.attributes.ah_attr);
}

const char* name_of(rdma_cm_event_type type) {
    static constexpr std::array names{"ADDR_RESOLVED",   "ADDR_ERROR",       "ROUTE_RESOLVED", "ROUTE_ERROR",
                                      "CONNECT_REQUEST", "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
                                      "REJECTED",        "ESTABLISHED",      "DISCONNECTED",   "DEVICE_REMOVAL",
                                      "MULTICAST_JOIN",  "MULTICAST_ERROR",  "ADDR_CHANGE",    "TIMEWAIT_EXIT"};
    return names.at(type);
}

}  // namespace rnicsim::driver::uverbs
