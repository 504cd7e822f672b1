// The packet-pacing table, and the rate limiter that holds QPs to it. A QP that must wait is in no scheduler, so it
// costs others nothing. QPs that share an entry share its setting, not its bandwidth.
#pragma once

#include "models/nic/blocks/rate_limiter.h"
#include "models/nic/context/block_socket.h"
#include "models/nic/context/nic_module.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/ports/table_ports.h"

namespace rnicsim::nic {

class Pacing final : public NicModule, public PacingGate, public RateTable, public QpListener {
public:
    Port<SendArbiter> send{"send"};

    Pacing(const sc_core::sc_module_name& module_name, Chip& chip);

    void set_entry(std::uint16_t index, const abi::RateLimit& limit) override { table_.at(index) = limit; }
    void resume(QueuePair& qp) override { limiter_->resume(qp.number, now()); }
    bool permits(QueuePair& qp) override;
    Charged charge(QueuePair& qp, std::uint32_t frame_size) override;

    void on_reset(QueuePair& qp) override;
    void on_modify(QueuePair& qp, abi::QpState before) override;
    void on_error(QueuePair& qp) override { end_wait(qp); }

private:
    void remove_limit(QueuePair& qp);
    void end_wait(QueuePair& qp);
    /// Ends a wait for `wake`, if the QP is in one.
    void note_release(QueuePair& qp);
    void on_wake(std::uint32_t number);

    std::vector<abi::RateLimit> table_;
    BlockSocket<RateLimiter> limiter_;
    Pipeline pipeline_;
    TracedValue in_flight_;
    Counter paced_packets_;
    Counter waits_;
};

}  // namespace rnicsim::nic
