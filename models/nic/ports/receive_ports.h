// The interfaces on the way from the port to host memory.
#pragma once

#include "models/abi/cqe.h"
#include "models/fabric/priority_queues.h"
#include "models/nic/context/queue_pair.h"
#include "models/wire/classify.h"

namespace rnicsim::nic {

/// A valid RoCE packet whose turn has come.
struct Incoming {
    wire::RocePacket packet;
    Time arrived{};
    Tag tag;
    const Passage* passage = nullptr;
    Time service{};           ///< From its first bit on the wire to its last bit here.
    bool is_trimmed = false;  ///< It then has no more than its BTH.
};

/// For measurement: a payload that has been placed for `qp` is next in its order.
inline void report_landing(const QueuePair& qp, Piece piece, const Passage& passage, Time arrived,
                           const pcie::WriteTimes& times) {
    if (qp.observer != nullptr) {
        qp.observer->on_landed({piece,
                                passage,
                                {arrived - passage.on_wire.length(), arrived},
                                {times.sent - times.sending, times.sent},
                                times.committed});
    }
}

inline void report_landing(const QueuePair& qp, const EarlyPacket& early, bool is_first, bool is_last) {
    report_landing(qp, {early.size, is_first, is_last}, early.passage, early.arrived.at, early.placed.times);
}

inline void keep(EarlyPacket& slot, const Incoming& packet, Placed placed) {
    const wire::RoceHeaders& headers = packet.packet.headers;
    const bool is_atomic = headers.info().operation == wire::Operation::atomic_acknowledge;
    slot = {headers,           is_atomic ? abi::atomic_bytes : length_of(packet.packet.payload),
            std::move(placed), {packet.arrived, packet.service},
            packet.tag,        *packet.passage};
}

/// The receive engine, as the blocks that deal with the frame in hand see it. Such a block may refuse the frame until
/// something has happened, and is then offered it again.
class ReceivePath : public virtual sc_core::sc_interface {
public:
    /// What the frame in hand may have to wait for.
    enum class Stall : std::uint8_t { receive_wqe, evicted_wqe, context, translation, atomic, steering, count };

    /// What the frame in hand was waiting for may have come.
    virtual void resume() = 0;
    /// The same, also for the parked packets of a QP, or of all that share a receive queue.
    virtual void resume_queue(const QueuePair& queue) = 0;
    /// For a block that is about to refuse the frame, and knows when to have it offered again.
    virtual void offer_again_at(Time time) = 0;
    /// Says why the frame in hand must wait, unless that is for a receive WQE. For measurement only.
    virtual void blame(Stall stall) = 0;
    /// The place of the frame in hand in the order of arrival, from 1.
    [[nodiscard]] virtual std::uint64_t frame_serial() const = 0;

    /// These look in the caches once for each destination of the frame in hand. If false, the frame must wait.
    virtual bool has_context(QueuePair& qp) = 0;
    virtual bool has_translations(const Extents& extents) = 0;
    virtual void next_destination() = 0;
    /// Writes payload of the frame in hand to memory.
    virtual pcie::WriteTimes place(const Extents& extents, ByteView payload) = 0;

    /// For measurement: the frame in hand is the request that was next in order, and is dealt with at `done`.
    virtual void note_executed(const Incoming& request, Milestone done) const = 0;
    /// For measurement: the payload of the frame in hand has been placed for `qp`.
    virtual void note_landed(const QueuePair& qp, Piece piece, const pcie::WriteTimes& times) const = 0;
    /// From the last bit of the frame in hand to its turn, if nothing is in its way.
    [[nodiscard]] virtual Time latency() const = 0;
};

/// The way from this NIC's send engine to its own receive engine.
class Loopback : public virtual sc_core::sc_interface {
public:
    /// Data stays in the send buffer until the receive engine is done with it, so none is lost.
    virtual void loop_back(fabric::FramePtr frame, Time ready, fabric::Urgency urgency) = 0;
    /// A copy of a frame that also goes to the port. It takes room in the receive buffer, and may be dropped there.
    virtual void loop_back_copy(const fabric::Frame& frame, Time ready) = 0;
};

// Each `on_...` below returns false if the frame must wait.

class RoceSink : public virtual sc_core::sc_interface {
public:
    virtual bool on_packet(const Incoming& packet) = 0;
};

class QpSink : public virtual sc_core::sc_interface {
public:
    virtual bool on_packet(QueuePair& qp, const Incoming& packet) = 0;
};

class UnreliableSink : public QpSink {
public:
    virtual bool on_multicast(const Incoming& datagram) = 0;
};

/// Takes the frames that are not RoCE packets for this port.
class EthernetSink : public virtual sc_core::sc_interface {
public:
    virtual bool on_frame(ByteView frame, Time arrived) = 0;
};

/// The queues that get one Ethernet frame.
struct Route {
    struct Destination {
        std::uint32_t queue = 0;
        wire::Hash hash;
    };

    abi::FlowKey flow{};
    /// Those of the rules that match, best rule first, up to the first that traps. Each queue appears once.
    boost::container::small_vector<Destination, 2> destinations;
    Time ready{};    ///< When the RSS unit has finished with the frame, or zero if it took no time.
    Time service{};  ///< The RSS unit's latency.
};

class FrameSteering : public virtual sc_core::sc_interface {
public:
    /// Whether the RSS unit takes time. It then starts on frames as they arrive, so that it works on several at once.
    [[nodiscard]] virtual bool works_ahead() const = 0;
    virtual void start(std::uint64_t serial, ByteView frame) = 0;
    /// The route of the frame in hand, which lasts until the next call. Null if the RSS unit has still to answer; the
    /// receive engine is resumed when it has.
    virtual const Route* route(std::uint64_t serial, ByteView frame) = 0;
};

class ReceiveWqeSupply : public virtual sc_core::sc_interface {
public:
    enum class Supply : std::uint8_t {
        ready,
        unknown,  ///< The WQE is being read or parsed, and the frame will be offered again.
        none,
    };

    /// Gives the QP a WQE for the message that is arriving, unless it has one. `none` means that none had been posted
    /// when the packet `arrived`, and is counted.
    virtual Supply claim(QueuePair& qp, Time arrived) = 0;
    /// Adds the extents for `length` bytes from `offset` in the claimed WQE, or completes that with the error returned.
    virtual abi::Syndrome locate(QueuePair& qp, std::uint64_t offset, std::uint32_t length, Extents& out) = 0;
    /// The same two for a message that follows `before` others which take receives. Nothing is counted or completed.
    virtual Supply claim_early(QueuePair& qp, std::uint32_t before, Time arrived) = 0;
    virtual bool locate_early(QueuePair& qp, std::uint32_t before, std::uint64_t offset, std::uint32_t length,
                              Extents& out) = 0;
    /// Gives up the claimed WQE for its completion, and returns its index.
    virtual std::uint16_t release(QueuePair& qp) = 0;
    /// Reads the doorbell record, and the WQEs that it announces.
    virtual void look_again(QueuePair& qp) = 0;
};
using Supply = ReceiveWqeSupply::Supply;

}  // namespace rnicsim::nic
