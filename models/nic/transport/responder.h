// The responder half of RC: executes each request once, in PSN order, and decides on its response. An ACK
// leaves once the payload has left for host memory: as on hardware, the NIC does not learn when a write commits.
#pragma once

#include "models/nic/context/nic_module.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/transport_ports.h"

namespace rnicsim::nic {

class Responder final : public NicModule, public QpSink, public QpListener {
public:
    Port<ReceivePath> receive{"receive"};
    Port<MessagePlacer> placement{"placement"};
    Port<AtomicExecutor> atomics{"atomics"};
    Port<ResponseSink> responses{"responses"};

    Responder(const sc_core::sc_module_name& module_name, Chip& chip);

    bool on_packet(QueuePair& qp, const Incoming& request) override;
    void on_reset(QueuePair& qp) override { qp.responder.edit() = {}; }
    void on_modify(QueuePair& qp, abi::QpState before) override;

private:
    Outcome execute_write(QueuePair& qp, const Incoming& request);
    /// A READ or an atomic.
    Outcome execute_fetch(QueuePair& qp, const Incoming& request);
    void refuse(QueuePair& qp, wire::Psn psn, Outcome outcome);
    void on_gap(QueuePair& qp);
    void on_duplicate(QueuePair& qp, const Incoming& request);
    void respond(QueuePair& qp, const Incoming& request, const AnsweredFetch& fetch, bool repeated);
    /// Checks a READ or an atomic, and executes the latter.
    Outcome admit_fetch(QueuePair& qp, const wire::RoceHeaders& request, std::optional<std::uint64_t>& original);
    static void remember(QueuePair& qp, const AnsweredFetch& fetch);
    /// The remembered request that a duplicate repeats, whole or from its middle.
    static const AnsweredFetch* original_of(const QueuePair& qp, const wire::RoceHeaders& duplicate);
    void on_trimmed(QueuePair& qp, const wire::RocePacket& header);
    /// Asks for the next packet if it is known to have been trimmed.
    void check_trimmed(QueuePair& qp, std::uint8_t attempt);

    // With bitmaps. A pull is an atomic, or the request for one packet of a READ. Those that return a `bool` return
    // false if the frame in hand must wait.
    bool on_selective(QueuePair& qp, const Incoming& request);
    Outcome execute_in_turn(QueuePair& qp, const Incoming& request);
    Outcome execute_pull(QueuePair& qp, const wire::RoceHeaders& request, Tag tag);
    void respond_to_pull(QueuePair& qp, const wire::RoceHeaders& request, std::optional<std::uint64_t> original,
                         Tag tag, bool repeated);
    bool settle_refusal(QueuePair& qp, const wire::RocePacket& request, Outcome outcome);
    static void step(QueuePair& qp, const wire::OpcodeInfo& info);
    void on_repeated(QueuePair& qp, const Incoming& request);
    bool on_early(QueuePair& qp, const Incoming& request, std::uint32_t distance);
    /// Goes through the packets that had come before the one that has filled the gap.
    bool catch_up(QueuePair& qp, const Incoming& filler);
    void note_reached(const EarlyPacket& early, const Incoming& filler) const;

    Counter read_requests_;
    Counter duplicates_;
    Counter out_of_sequence_;
    Counter early_;
    Counter early_ends_;
};

}  // namespace rnicsim::nic
