// What an RC responder sends, in PSN order: ACKs, NAKs, READ responses and the results of atomics. An ACK goes
// straight to the port unless it would overtake another response, which with selective repeat it may. The rest wait
// for the send scheduler.
#pragma once

#include "models/nic/context/nic_module.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/ports/transport_ports.h"

namespace rnicsim::nic {

class ResponseQueue final : public NicModule, public ResponseSink, public PacketSource, public QpListener {
public:
    Port<SendPath> send{"send"};
    Port<EventSink> events{"events"};
    Port<QpControl> qps{"qps"};

    ResponseQueue(const sc_core::sc_module_name& module_name, Chip& chip) : NicModule{module_name, chip} {}

    void acknowledge(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, Time ready) override;
    void answer(QueuePair& qp, const wire::RocePacket& request, std::uint8_t syndrome, Time ready) override;
    void respond(QueuePair& qp, const Response& response) override;
    void give_up(QueuePair& qp, wire::Psn psn, std::uint8_t syndrome, std::optional<abi::EventType> event) override;
    void drop_from(QueuePair& qp, wire::Psn psn) override;
    bool next_packet(QueuePair& qp, Outgoing& packet) override;

    void on_reset(QueuePair& qp) override { qp.responses.edit() = {}; }
    void on_error(QueuePair& qp) override { qp.responses.edit().waiting.clear(); }

private:
    void send_or_queue(QueuePair& qp, const Response& response, ByteView telemetry);
    void fail(QueuePair& qp);
};

}  // namespace rnicsim::nic
