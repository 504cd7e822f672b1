#include "models/nic/transport/unreliable_receiver.h"

namespace rnicsim::nic {

UnreliableReceiver::UnreliableReceiver(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      dropped_{counter("uc_dropped_packets",
                       "UC packets dropped after a gap, or because they lacked access rights or a posted receive")},
      wrong_qkey_{counter("qkey_violations", "UD packets dropped for a wrong Q_Key")},
      unclaimed_{count_unclaimed_frames(chip)} {}

void UnreliableReceiver::on_modify(QueuePair& qp, abi::QpState before) {
    if (has_just_connected(qp, before)) {
        qp.uc_expected.edit() = wire::Psn{qp.attributes().receive_psn.value()};
    }
}

bool UnreliableReceiver::on_packet(QueuePair& qp, const Incoming& packet) {
    return qp.is_ud() ? on_datagram(qp, packet) : on_connected(qp, packet);
}

bool UnreliableReceiver::on_connected(QueuePair& qp, const Incoming& request) {
    wire::Psn& expected = qp.uc_expected.edit();
    const wire::RoceHeaders& headers = request.packet.headers;
    // A broken message is given up, and leaves its receive to the next.
    if (headers.info().first || headers.psn != expected) {
        placement->abandon(qp);
    }
    Placed placed;
    const Outcome outcome = placement->place(qp, request, placed);
    if (outcome == Outcome::waits) {
        return false;
    }
    expected = headers.psn + 1;
    qp.tally.unreliable_received += outcome == Outcome::done && headers.info().last ? 1 : 0;
    if (outcome >= Outcome::receive_too_short) {
        qps->fail(qp);
    } else if (outcome != Outcome::done) {
        ++dropped_;
        placement->abandon(qp);
    }
    return true;
}

bool UnreliableReceiver::on_datagram(QueuePair& qp, const Incoming& datagram) {
    const auto& [headers, ip_header, payload, telemetry] = datagram.packet;
    if (headers.qkey != qp.attributes().qkey) {
        ++wrong_qkey_;
        return true;
    }
    if (const Supply supply = receive_wqes->claim(qp, datagram.arrived); supply != Supply::ready) {
        return supply == Supply::none;
    }
    Extents header_extents;
    Extents extents;
    abi::Syndrome error = receive_wqes->locate(qp, abi::grh_bytes, length_of(payload), extents);
    if (error == abi::Syndrome::none) {
        error = receive_wqes->locate(qp, abi::grh_bytes - ip_header.size(), length_of(ip_header), header_extents);
    }
    if (error != abi::Syndrome::none) {
        // Anyone may send a datagram, so one that is too long must not end the QP.
        if (error != abi::Syndrome::local_length) {
            qps->fail(qp);
        }
        return true;
    }
    if (!receive->has_translations(payload.empty() ? header_extents : extents)) {
        return false;
    }
    const pcie::WriteTimes header_times = receive->place(header_extents, ip_header);
    pcie::WriteTimes times = receive->place(extents, payload);
    times = payload.empty() ? header_times : times;
    receive->note_landed(qp, {length_of(payload), true, true}, times);
    ++qp.tally.unreliable_received;
    const bool immediate = headers.info().extra == wire::Extra::immediate;
    completions->complete_receive(qp, receive_wqes->release(qp),
                                  immediate ? abi::CqeOpcode::send_imm : abi::CqeOpcode::send,
                                  abi::grh_bytes + length_of(payload), headers, {});
    return true;
}

bool UnreliableReceiver::on_multicast(const Incoming& datagram) {
    if (const std::uint64_t frame = receive->frame_serial(); std::exchange(frame_, frame) != frame) {
        for (const std::uint32_t member : chip_.addresses.members_of(datagram.packet.headers.destination_ip)) {
            members_.push(member);
        }
        unclaimed_ += members_.empty() ? 1 : 0;
    }
    for (; !members_.empty(); members_.pop(), receive->next_destination()) {
        QueuePair* qp = chip_.qps.find(members_.front());
        if (qp != nullptr && qp->receives() && !(receive->has_context(*qp) && on_datagram(*qp, datagram))) {
            return false;
        }
    }
    return true;
}

}  // namespace rnicsim::nic
