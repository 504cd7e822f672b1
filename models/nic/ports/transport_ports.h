// The interfaces among the blocks that execute requests.
#pragma once

#include "models/nic/ports/receive_ports.h"

namespace rnicsim::nic {

/// What came of a request packet that was in sequence.
enum class Outcome : std::uint8_t {
    done,
    waits,  ///< For host memory. The packet is offered again.
    no_receive,
    invalid_request,
    access_error,
    receive_too_short,  ///< This and the next two have completed the receive with an error.
    receive_denied,     ///< An access error of a WRITE with immediate.
    receive_faulty,
};

inline Sge remote_range(const wire::RoceHeaders& headers) {
    return {headers.remote_address, headers.info().is_atomic() ? abi::atomic_bytes : headers.message_length,
            headers.remote_key};
}

class MessagePlacer : public virtual sc_core::sc_interface {
public:
    /// Takes a packet of a SEND or a WRITE. It is next in the QP's order.
    virtual Outcome place(QueuePair& qp, const Incoming& request, Placed& placed) = 0;
    /// The same for one that has come early, and says itself where it belongs. A failure has no effect.
    virtual Outcome place_early(QueuePair& qp, const Incoming& request, std::uint32_t receives_before,
                                Placed& placed) = 0;
    /// Such a packet's turn has come, which may complete its message.
    virtual Outcome pass(QueuePair& qp, const wire::RoceHeaders& headers, std::uint32_t size) = 0;
    /// Gives up the message that has arrived in part. Its receive WQE is left to the next.
    virtual void abandon(QueuePair& qp) = 0;
};

class AtomicExecutor : public virtual sc_core::sc_interface {
public:
    /// When it is done, `original` is what was in memory.
    virtual Outcome execute(QueuePair& qp, const wire::RoceHeaders& request, std::uint64_t& original) = 0;
};

class ResponseSink : public virtual sc_core::sc_interface {
public:
    /// Sends an ACK or a NAK that leaves the QP working.
    virtual void acknowledge(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, Time ready) = 0;
    /// The same for one packet, with what that asks to have echoed.
    virtual void answer(QueuePair& qp, const wire::RocePacket& request, std::uint8_t syndrome, Time ready) = 0;
    virtual void respond(QueuePair& qp, const Response& response) = 0;
    /// Sends a fatal NAK after the responses that are due, and then raises `event` and puts the QP in error.
    virtual void give_up(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, std::optional<abi::EventType> event) = 0;
    /// The requester has gone back to `psn`, so it no longer wants the responses from there on.
    virtual void drop_from(QueuePair& qp, wire::Psn psn) = 0;
};

}  // namespace rnicsim::nic
