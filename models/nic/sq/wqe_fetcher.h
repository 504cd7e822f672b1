// The front of the SQ engine: reads send WQEs from host memory, a window ahead of the one being sent, or takes them
// as BlueFlame pushes them. A QP has one read in flight at a time. Each WQE then passes the parser and its QP's
// processing unit.
#pragma once

#include <deque>

#include "models/nic/context/dma_reader.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/sq/wqe_slots.h"

namespace rnicsim::nic {

class WqeFetcher final : public NicModule, public WqeSupply, public QpListener {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<WqeParsing> parser{"parser"};
    Port<RequestQueue> requester{"requester"};
    Port<PacingGate> pacing{"pacing"};
    Port<CacheLookup> caches{"caches"};

    WqeFetcher(const sc_core::sc_module_name& module_name, Chip& chip);

    void on_doorbell(QueuePair& qp, const PushedWqe& wqe, bool is_whole) override;
    void refill(QueuePair& qp) override;
    void rewind(QueuePair& qp) override;
    void recall_to_send(QueuePair& qp, const Wqe& wqe) override;
    void recall_to_resend(QueuePair& qp, const Wqe& wqe) override;
    void retire(QueuePair& qp, const Wqe& wqe, bool is_needed) override;
    void on_reset(QueuePair& qp) override { qp.sq.edit() = {}; }

private:
    struct Fetch {
        Ref<QueuePair> qp;
        std::uint32_t rewinds = 0;
        Time asked{};            ///< This and the rest are for measurement.
        Time qp_recovery{};      ///< What `QpTally::recovering` read then.
        bool is_behind = false;  ///< Whether it had to leave WQEs for later.

        /// Null if the QP has been reset or has rewound since.
        [[nodiscard]] QueuePair* owner() const;
    };
    struct Push {
        Fetch fetch;
        Pool<ByteVector>::Handle bytes;
    };
    struct Parsed {
        Fetch fetch;
        Pool<WqeParsing::Operations>::Handle operations;  ///< None if the WQE was read before a rewind too.
        std::uint64_t end_index = 0;
        Time service{};
    };

    struct Unit {
        explicit Unit(WqeFetcher& fetcher);

        Resource work;
        TimedQueue<Parsed> done;
    };

    static Extents extents_of(const QueuePair& qp, std::uint64_t first, std::uint64_t blocks);
    Ticket read_again(const QueuePair& qp, std::uint64_t first, std::uint64_t blocks);
    Unit& unit_of(QueuePair& qp);
    /// Returns when the unit takes the WQE, which is offered to it at `parsed_at`.
    Time book_unit(Unit& unit, const WqeParsing::Operations& operations, Time parsed_at) const;
    [[nodiscard]] std::uint64_t room(const QueuePair& qp) const;
    [[nodiscard]] Fetch fetch_for(QueuePair& qp) const;
    void on_read(const Fetch& fetch, ByteView bytes, Time service);
    void parse(QueuePair& qp, const Fetch& fetch, ByteView bytes, Time service);
    void on_parsed(const Parsed& parsed);
    void admit(QueuePair& qp, const Parsed& parsed);
    void tag(QueuePair& qp, const Parsed& parsed);

    DmaReader<Fetch> reader_;
    Pool<ByteVector> pushed_bytes_;
    TimedQueue<Push> pushes_;
    Pool<WqeParsing::Operations> operations_;
    std::deque<Unit> units_;
    std::uint32_t next_unit_ = 0;
    Time unit_wqe_;
    Time unit_gather_;
    WqeSlots slots_;
    Counter misses_;
    Counter fetches_;
    Counter pushed_;
    Counter ignored_;
};

}  // namespace rnicsim::nic
