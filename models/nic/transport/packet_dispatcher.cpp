#include "models/nic/transport/packet_dispatcher.h"

namespace rnicsim::nic {
namespace {

bool is_from_peer(const QueuePair& qp, const wire::RoceHeaders& headers) {
    const wire::Transport transport = headers.info().transport();
    return abi::is_connected(qp.context().type) &&
           (transport == qp.transport() || transport == wire::Transport::congestion) &&
           same_bytes(headers.destination_ip, qp.headers().source_ip) &&
           same_bytes(headers.source_ip, qp.headers().destination_ip) && headers.vlan_id() == qp.headers().vlan_id();
}

}  // namespace

bool PacketDispatcher::on_packet(const Incoming& packet) {
    const wire::RoceHeaders& headers = packet.packet.headers;
    QueuePair* qp = chip_.addressee(headers.destination_qp);
    const bool is_ready = qp != nullptr && qp->receives();
    if (headers.pkey == wire::default_pkey) {
        if (is_ready && is_from_peer(*qp, headers)) {
            return on_connected(*qp, packet);
        }
        if (headers.info().transport() == wire::Transport::ud && packet.packet.payload.size() <= wire::max_mtu &&
            chip_.addresses.accepts(headers)) {
            if (headers.destination_qp == wire::multicast_qp) {
                return unreliable->on_multicast(packet);
            }
            if (is_ready && qp->is_ud()) {
                return unreliable->on_packet(*qp, packet);
            }
        }
    }
    ++unclaimed_;
    return true;
}

inline bool PacketDispatcher::on_connected(QueuePair& qp, const Incoming& packet) {
    const wire::RoceHeaders& headers = packet.packet.headers;
    const wire::OpcodeInfo& info = headers.info();
    if (info.operation == wire::Operation::notify_congestion) {
        congestion->on_notification(qp);
        return true;
    }
    bool done = true;
    if (info.is_response()) {
        done = requester->on_packet(qp, packet);
    } else {
        if (!std::exchange(qp.has_had_request.edit(), true) && qp.state() == abi::QpState::rtr) {
            events->raise(abi::EventType::communication_established, qp.number);
        }
        done = qp.is_rc() ? responder->on_packet(qp, packet) : unreliable->on_packet(qp, packet);
    }
    qp.tally.arrived_bytes += done ? packet.packet.payload.size() : 0;
    if (done && headers.is_marked() && !headers.signals.wants_no_cnp &&
        info.operation != wire::Operation::acknowledge) {
        congestion->on_marked_packet(qp);
    }
    return done;
}

}  // namespace rnicsim::nic
