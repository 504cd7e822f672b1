// The interfaces on the way from a doorbell to the port.
#pragma once

#include "models/abi/registers.h"
#include "models/fabric/priority_queues.h"
#include "models/nic/context/queue_pair.h"
#include "sim/kernel/timing.h"

namespace rnicsim::nic {

/// What a send doorbell carries: the start of the last WQE that was posted, or with BlueFlame all of it.
using PushedWqe = std::array<std::uint8_t, abi::uar::blueflame_half>;

class WqeSupply : public virtual sc_core::sc_interface {
public:
    virtual void on_doorbell(QueuePair& qp, const PushedWqe& wqe, bool is_whole) = 0;
    /// Reads on in the send ring, if there is something to read and room for it.
    virtual void refill(QueuePair& qp) = 0;
    /// Forgets what was read ahead, and starts again at the oldest WQE that has not completed.
    virtual void rewind(QueuePair& qp) = 0;
    /// These read a WQE again if it has left the chip, and put the ticket in `SendRing`. They are called only if the
    /// chip's room is limited.
    virtual void recall_to_send(QueuePair& qp, const Wqe& wqe) = 0;
    virtual void recall_to_resend(QueuePair& qp, const Wqe& wqe) = 0;
    virtual void retire(QueuePair& qp, const Wqe& wqe, bool is_needed) = 0;
};

class WqeParsing : public virtual sc_core::sc_interface {
public:
    using Operations = std::vector<Pool<Wqe>::Handle>;

    /// Adds the operations of a send WQE to `out`: one, unless it has a user's opcode.
    virtual Timing parse_send(const QueuePair& qp, ByteView bytes, const WqePlace& place, Operations& out) = 0;
    /// Only takes the parser's time: for a receive WQE, or a send WQE that is read a second time.
    virtual Timing occupy() = 0;
};

class RequestQueue : public virtual sc_core::sc_interface {
public:
    /// Appends an operation to those that the QP has to send.
    virtual void accept(QueuePair& qp, Pool<Wqe>::Handle wqe) = 0;
    /// Does what has become possible: reports a faulty WQE whose turn has come, flushes, fetches and sends.
    virtual void settle(QueuePair& qp) = 0;
};

/// A packet that has been chosen. Its headers are written; its payload is still in host memory, unless it was inline.
struct Outgoing {
    fabric::FramePtr frame;
    ByteSpan payload;
    host::KnownStart known;  ///< Of the payload.
    Extents extents;
    Ticket ticket = 0;  ///< For its context and translations.
    bool is_response = false;
    bool loops_a_copy = false;  ///< It goes to the port, and to this NIC as well.
    std::uint64_t end_psn = 0;
    std::uint32_t pulled = 0;  ///< The data that it asks for, if its rate is to pay for that.

    Ref<QueuePair> qp;
    std::uint8_t priority = 0;
    Time not_before{};
    Time gathered = never;
    Piece piece;               ///< This and the next are for measurement.
    bool is_original = false;  ///< Rather than sent again.
};

/// Makes the packets that the send engine takes from a QP.
class PacketSource : public virtual sc_core::sc_interface {
public:
    /// The QP must have one to send. False if its WQE turns out to need no packet, or to be faulty.
    virtual bool next_packet(QueuePair& qp, Outgoing& packet) = 0;
};

class RequestSource : public PacketSource {
public:
    [[nodiscard]] virtual bool can_send(const QueuePair& qp) const = 0;
    /// A packet has started on the wire. That completes the WQEs of UC, UD and raw QPs, which get no answer. Of RC
    /// packets, only those of selective repeat are reported.
    virtual void on_left(QueuePair& qp, std::uint64_t end_psn) = 0;
};

class SendArbiter : public virtual sc_core::sc_interface {
public:
    /// The QP may have something new to send.
    virtual void notice(QueuePair& qp) = 0;
};

class SendPath : public SendArbiter {
public:
    /// Gives `packet` a frame with these headers.
    virtual void begin_packet(Outgoing& packet, wire::RoceHeaders headers, std::uint32_t payload_size) = 0;
    /// Gives `packet` a frame that is all payload, padded to Ethernet's minimum.
    virtual void begin_raw_frame(Outgoing& packet, std::uint32_t size) = 0;
    /// Whether every response that the scheduler has taken from the QP has left the NIC.
    [[nodiscard]] virtual bool responses_have_left(const QueuePair& qp) const = 0;
    /// Sends an acknowledgement or a congestion notification past the scheduler, ahead of its priority's data.
    virtual void send_at_once(const wire::RoceHeaders& headers, ByteView telemetry, std::uint8_t priority,
                              Time ready) = 0;
};

class SendBuffer : public virtual sc_core::sc_interface {
public:
    /// A data packet has started on the wire, or has been taken by this NIC's receive engine.
    virtual void on_sent(std::uint8_t priority, std::uint32_t size) = 0;
};

/// The rate limits. It is called only for QPs that have one.
class PacingGate : public virtual sc_core::sc_interface {
public:
    struct Charged {
        Time allowed{};  ///< From when the limit would have let the packet start.
        Timing timing;
    };

    /// The QP has work again, after having had none.
    virtual void resume(QueuePair& qp) = 0;
    /// Whether the QP may send a request now. If not, the send engine is told when it may.
    virtual bool permits(QueuePair& qp) = 0;
    virtual Charged charge(QueuePair& qp, std::uint32_t frame_size) = 0;
};

/// Congestion control, as the send engine sees it. It is called only for QPs that have a throttle.
class CongestionGate : public virtual sc_core::sc_interface {
public:
    /// Whether the QP's rate lets it send now. If not, the send engine is told when it does.
    virtual bool permits(QueuePair& qp) = 0;
    /// Returns the time from which the packet was allowed to start.
    virtual Time charge(QueuePair& qp, std::uint32_t frame_size) = 0;
    /// These two are called only for a QP that `follows_acks`.
    virtual bool window_is_open(QueuePair& qp) = 0;
    virtual void on_departure(QueuePair& qp, std::uint64_t end_psn) = 0;
};

/// What an answer tells of the way that a packet has gone.
struct Echo {
    Time arrived = never;  ///< `never` if it gives no round trip.
    bool is_marked = false;
    ByteView telemetry;
};

/// What the transport tells congestion control.
class CongestionFeedback : public virtual sc_core::sc_interface {
public:
    /// A packet has arrived that a switch has marked as congested.
    virtual void on_marked_packet(QueuePair& qp) = 0;
    virtual void on_notification(QueuePair& qp) = 0;

    /// The rest are called only for a QP that `follows_acks`. This returns whether the packet must ask for an ACK.
    virtual bool on_request(QueuePair& qp, const Throttle::InFlight& packet, bool asks_anyway) = 0;
    virtual void on_acknowledged(QueuePair& qp, std::uint64_t end_psn, const Echo& echo) = 0;
    /// All that is in flight will be sent again: after a loss, or else after an RNR NAK.
    virtual void on_go_back(QueuePair& qp, std::optional<Loss> loss) = 0;
    /// With bitmaps, the requester itself knows what is in flight, and calls these two instead of the three above.
    virtual void on_answer(QueuePair& qp, Acknowledgement ack, const Echo& echo) = 0;
    virtual void on_lost(QueuePair& qp, const LostPacket& packet, bool is_first) = 0;
};

}  // namespace rnicsim::nic
