// Executes atomics as a read and a write, in the host's byte order. In between, each holds the lock of its word's slot
// in a table, so they are atomic among the QPs of this NIC, but not against the host's cores. A QP has one at a time.
#pragma once

#include "models/nic/context/dma_reader.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/transport_ports.h"
#include "sim/kernel/wait_gauge.h"

namespace rnicsim::nic {

class AtomicUnit final : public NicModule, public AtomicExecutor, public QpListener {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<ReceivePath> receive{"receive"};

    AtomicUnit(const sc_core::sc_module_name& module_name, Chip& chip);

    Outcome execute(QueuePair& qp, const wire::RoceHeaders& request, std::uint64_t& original) override;
    void on_reset(QueuePair& qp) override { give_up(qp); }
    void on_modify(QueuePair& qp, abi::QpState /*before*/) override { give_up(qp); }
    void on_error(QueuePair& qp) override { give_up(qp); }

private:
    /// A lock, with the numbers of the QP that holds it and of the last that waits for it.
    struct Slot {
        std::uint32_t first = 0;
        std::uint32_t last = 0;
        Time free_at{};
    };
    struct Turn {
        QueuePair* qp = nullptr;
        std::uint64_t number = 0;

        [[nodiscard]] bool is_current() const { return qp->atomic->number == number; }
    };

    void join_queue(QueuePair& qp, const Sge& word, BusAddress address);
    void take_lock(QueuePair& qp);
    void read(const Turn& turn);
    void on_found(const Turn& turn, std::uint64_t value);
    void leave_queue(QueuePair& qp);
    /// If its packet is still wanted, it starts again.
    void give_up(QueuePair& qp);

    std::vector<Slot> slots_;  ///< Made for the first atomic.
    std::uint64_t begun_ = 0;
    TimedQueue<Turn> locking_;
    DmaReader<Turn> reader_;
    TimedQueue<std::pair<Turn, std::uint64_t>> on_chip_;
    WaitGauge contended_;
    Counter executed_;
    Counter collisions_;
};

}  // namespace rnicsim::nic
