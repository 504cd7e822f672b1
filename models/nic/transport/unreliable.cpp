#include "models/nic/transport/unreliable.h"

#include "models/nic/completion/completion_engine.h"
#include "models/nic/receive/frame_receiver.h"
#include "models/nic/receive/receive_engine.h"
#include "models/nic/receive/receive_queues.h"

namespace rnicsim::nic {

Unreliable::Unreliable(Device& nic)
    : nic_{nic},
      dropped_{nic.counter("uc_dropped_packets", "UC packets dropped after a gap, or for want of rights or a receive")},
      wrong_qkey_{nic.counter("qkey_violations", "UD packets dropped for a wrong Q_Key")},
      unclaimed_{FrameReceiver::count_unclaimed(nic)} {}

bool Unreliable::on_connected(QueuePair& qp, const Incoming& request) {
    ResponderState& state = qp.responder;
    const wire::RoceHeaders& headers = request.packet.headers;
    // A broken message is given up, and leaves its receive to the next.
    if (headers.info().first || headers.psn != state.expected) {
        state.message.reset();
    }
    Time sent{};
    const Outcome outcome = nic_.placement->place(qp, request, sent);
    if (outcome == Outcome::waits) {
        return false;
    }
    state.expected = headers.psn + 1;
    qp.tally.unreliable_received += outcome == Outcome::done && headers.info().last ? 1 : 0;
    if (outcome >= Outcome::receive_too_short) {
        nic_.fail(qp);
    } else if (outcome != Outcome::done) {
        ++dropped_;
        state.message.reset();
    }
    return true;
}

bool Unreliable::on_datagram(QueuePair& qp, const Incoming& datagram) {
    const auto& [headers, ip_header, payload] = datagram.packet;
    if (headers.qkey != qp.attributes().qkey) {
        ++wrong_qkey_;
        return true;
    }
    if (const Supply supply = nic_.receive_queues->claim(qp, datagram.arrived); supply != Supply::ready) {
        return supply == Supply::none;
    }
    Extents header_extents;
    Extents extents;
    abi::Syndrome error = nic_.receive_queues->locate(qp, abi::grh_bytes, length_of(payload), extents);
    if (error == abi::Syndrome::none) {
        error =
            nic_.receive_queues->locate(qp, abi::grh_bytes - ip_header.size(), length_of(ip_header), header_extents);
    }
    if (error != abi::Syndrome::none) {
        // Anyone may send a datagram, so one that is too long must not end the QP.
        if (error != abi::Syndrome::local_length) {
            nic_.fail(qp);
        }
        return true;
    }
    if (!nic_.receive->has_translations(payload.empty() ? header_extents : extents)) {
        return false;
    }
    const pcie::WriteTimes header_times = nic_.receive->place(header_extents, ip_header);
    pcie::WriteTimes times = nic_.receive->place(extents, payload);
    times = payload.empty() ? header_times : times;
    nic_.receive->note_landed(qp, {length_of(payload), true, true}, times);
    ++qp.tally.unreliable_received;
    const bool immediate = headers.info().extra == wire::Extra::immediate;
    nic_.completions->complete_receive(qp, immediate ? abi::CqeOpcode::send_imm : abi::CqeOpcode::send,
                                       abi::grh_bytes + length_of(payload), headers);
    return true;
}

bool Unreliable::on_multicast(const Incoming& datagram) {
    if (const std::uint64_t frame = nic_.receive->frame_serial(); std::exchange(frame_, frame) != frame) {
        for (const std::uint32_t member : nic_.addresses.members_of(datagram.packet.headers.destination_ip)) {
            members_.push(member);
        }
        unclaimed_ += members_.empty() ? 1 : 0;
    }
    for (; !members_.empty(); members_.pop(), nic_.receive->next_destination()) {
        QueuePair* qp = nic_.qps.find(members_.front());
        if (qp != nullptr && qp->receives() && !(nic_.receive->has_context(*qp) && on_datagram(*qp, datagram))) {
            return false;
        }
    }
    return true;
}

}  // namespace rnicsim::nic
