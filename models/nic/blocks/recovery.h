// `nic.recovery`: decides which packets of an RC QP are sent again, and when.
#pragma once

#include <vector>

#include "models/nic/blocks/block_context.h"
#include "sim/base/fifo.h"

namespace rnicsim::nic {

/// One PSN: a packet of a SEND or a WRITE, an atomic, or the request for one packet of a READ.
struct SentPacket {
    enum class State : std::uint8_t {
        on_its_way,
        delivered,  ///< The responder has this READ or atomic, and owes the data.
        answered,
        due,  ///< It waits for its turn to be sent again.
    };

    Time left = never;  ///< When its latest copy started on the wire, or `never` if that is still in the NIC.
    Time first_left = never;
    std::uint32_t payload = 0;  ///< Of a READ or an atomic, that of its response.
    std::uint32_t resends = 0;
    std::uint16_t path = 0;  ///< What `nic.multipath` chose for the latest copy.
    State state = State::on_its_way;
    bool fetches = false;

    /// Only such a packet can be sent again.
    [[nodiscard]] bool is_awaited() const { return state <= State::delivered && left != never; }
};

/// The packets of a QP from the oldest that has not completed. PSNs do not wrap here. Without a bitmap it is empty.
struct Flight {
    [[nodiscard]] std::uint64_t end() const { return oldest + packets.size(); }
    [[nodiscard]] const SentPacket& operator[](std::uint64_t psn) const { return packets[psn - oldest]; }

    std::uint32_t qp = 0;
    std::uint32_t unanswered = 0;
    std::uint64_t oldest = 0;
    Fifo<SentPacket> packets;
};

/// The responder has a packet.
struct Arrival {
    std::uint64_t psn = 0;
    SentPacket packet;
    bool has_data = false;  ///< It is the response to a READ or an atomic. Those leave in the order of their PSNs.
};

/// What a recovery wants done.
struct Repair {
    bool goes_back = false;           ///< Send all again that is not known to have arrived.
    std::vector<std::uint64_t> psns;  ///< Or only these, which takes a bitmap.
};

/// A NIC has one, for all its RC QPs. The NIC itself keeps the bitmaps, places and acknowledges packets, waits after
/// RNR NAKs, and counts retries.
class Recovery : public NicBlock {
public:
    static constexpr std::uint32_t largest_bitmap = 1U << 16U;

    static Registry& registry();

    /// How many PSNs may be in flight, and so be placed out of order. With 0, packets are plain RoCEv2, the responder
    /// drops all after a gap, the timer is `nic.ack_timer`, and only `on_nak` and `on_timeout` are called.
    /// This and the next two are asked once.
    [[nodiscard]] virtual std::uint32_t bitmap() const { return 0; }
    /// No new packet starts while the flight has this much payload, answered or not. It is more than zero.
    [[nodiscard]] virtual Bytes cap() const { return Bytes{INT64_MAX}; }
    /// What it adds to `nic.qp_context_size`.
    [[nodiscard]] virtual Bytes context_size() const { return {}; }

    /// A switch has trimmed this packet, or the responder has had to drop it. Without a bitmap, `psn` is the oldest.
    virtual void on_nak(const Flight& flight, std::uint64_t psn, Repair& repair) = 0;
    virtual void on_timeout(const Flight& flight, Time now, Repair& repair) = 0;
    /// Not for an answer to any but the latest copy of a packet.
    virtual void on_arrival(const Flight& /*flight*/, const Arrival& /*arrival*/, Repair& /*repair*/) {}
    /// For how long the QP waits for news. It is more than zero. The NIC waits longer if that has proved too short.
    [[nodiscard]] virtual Time timeout(const Flight& /*flight*/) const { return 1ms; }
    /// The QP has been reset or destroyed.
    virtual void forget(std::uint32_t /*qp*/) {}
};

}  // namespace rnicsim::nic
