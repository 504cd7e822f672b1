// Checks the packets of SENDs and WRITEs and puts them in host memory, for RC and UC alike.
#pragma once

#include "models/nic/context/nic_module.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/transport_ports.h"

namespace rnicsim::nic {

class Placement final : public NicModule, public MessagePlacer, public QpListener {
public:
    Port<ReceivePath> receive{"receive"};
    Port<ReceiveWqeSupply> receive_wqes{"receive_wqes"};
    Port<CompletionSink> completions{"completions"};

    Placement(const sc_core::sc_module_name& module_name, Chip& chip);

    Outcome place(QueuePair& qp, const Incoming& request, Placed& placed) override;
    Outcome place_early(QueuePair& qp, const Incoming& request, std::uint32_t receives_before, Placed& placed) override;
    Outcome pass(QueuePair& qp, const wire::RoceHeaders& headers, std::uint32_t size) override;
    void abandon(QueuePair& qp) override { qp.message.edit().operation.reset(); }
    void on_reset(QueuePair& qp) override { qp.message.edit() = {}; }

private:
    /// `range` is what is left of a WRITE, with this packet.
    [[nodiscard]] Outcome check(const QueuePair& qp, const wire::OpcodeInfo& info, std::size_t size,
                                const Sge& range) const;
    Outcome find_target(QueuePair& qp, const Incoming& request, Extents& extents);
    /// Fails the receive that a WRITE with immediate would have taken, if one is posted.
    Outcome deny_receive(QueuePair& qp, const Incoming& request);
    /// Whether the packet is a whole SEND that goes into the CQE of the receive which it has claimed.
    [[nodiscard]] bool scatters(const QueuePair& qp, const wire::RocePacket& packet) const;
    /// Counts a packet towards its message, and completes that with its last. The CQE gets `carried`.
    void advance(QueuePair& qp, const wire::RoceHeaders& headers, std::uint32_t size, ByteView carried);

    Counter write_requests_;
};

}  // namespace rnicsim::nic
