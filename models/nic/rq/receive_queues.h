// The RQ engine: reads receive WQEs ahead of the packets that will need them. Posting a receive rings no doorbell,
// so the engine reads the doorbell record together with the slots that may have been filled since. The chip keeps
// only the latest WQEs of all queues together.
#pragma once

#include "models/nic/context/dma_reader.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/receive_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/ports/table_ports.h"
#include "sim/base/random.h"

namespace rnicsim::nic {

class ReceiveQueues final : public NicModule, public ReceiveWqeSupply, public SharedQueueLimit, public QpListener {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<WqeParsing> parser{"parser"};
    Port<CacheLookup> caches{"caches"};
    Port<ReceivePath> receive{"receive"};
    Port<CompletionSink> completions{"completions"};
    Port<FrameCoalescing> coalescer{"coalescer"};
    Port<EventSink> events{"events"};

    ReceiveQueues(const sc_core::sc_module_name& module_name, Chip& chip);

    Supply claim(QueuePair& qp, Time arrived) override;
    abi::Syndrome locate(QueuePair& qp, std::uint64_t offset, std::uint32_t length, Extents& out) override;
    Supply claim_early(QueuePair& qp, std::uint32_t before, Time arrived) override;
    bool locate_early(QueuePair& qp, std::uint32_t before, std::uint64_t offset, std::uint32_t length,
                      Extents& out) override;
    std::uint16_t release(QueuePair& qp) override;
    void look_again(QueuePair& qp) override;
    void arm_limit(QueuePair& queue, std::uint32_t limit) override { queue.rq.edit().limit = limit; }

    void on_reset(QueuePair& qp) override {
        held_ -= qp.rq->ready.size();
        qp.rq.edit() = {};
    }
    void on_modify(QueuePair& qp, abi::QpState before) override;
    void on_error(QueuePair& qp) override;

private:
    struct Fetch {
        Ref<QueuePair> qp;
        const QueuePair* waker = nullptr;  ///< The same, whose packets are resumed even after a reset.
        bool with_record = false;
        Time issued{};
    };

    void fetch(QueuePair& qp);
    /// Claims one more WQE for the QP.
    Supply claim_next(QueuePair& qp, Time arrived);
    abi::Syndrome translate(const QueuePair& qp, const ReceiveWqe& wqe, std::uint64_t offset, std::uint32_t length,
                            Extents& out) const;
    bool has_left(const ReceiveWqe& wqe);
    /// Reads the next few WQEs again, which have left the chip.
    void recall(QueuePair& qp);
    void on_fetched(QueuePair& qp, const Fetch& fetch, ByteView bytes);
    void fail(QueuePair& qp, std::uint16_t wqe_index, abi::Syndrome syndrome);
    void flush(QueuePair& qp);

    DmaReader<Fetch> reader_;
    std::uint64_t arrivals_ = 0;  ///< WQEs that have come to the chip.
    std::uint64_t held_ = 0;      ///< Those that no message has taken yet.
    Random evictions_{chip_.scope.seed, chip_.scope.name + ".receive_wqes"};
    Counter fetches_;
    Counter misses_;
    Counter out_of_buffer_;
};

}  // namespace rnicsim::nic
