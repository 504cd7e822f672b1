// Writes CQEs, always strictly ordered and so behind their data, and raises the events of armed CQs. It learns how far
// software has polled by reading the CQ's doorbell record once half the ring seems full.
#pragma once

#include "models/nic/blocks/moderation.h"
#include "models/nic/context/block_socket.h"
#include "models/nic/context/dma_reader.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/table_ports.h"

namespace rnicsim::nic {

class CompletionEngine final : public NicModule, public CompletionSink, public CqDoorbell, public CqTable {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<CacheLookup> caches{"caches"};
    Port<EventSink> events{"events"};
    Port<QpControl> qps{"qps"};

    CompletionEngine(const sc_core::sc_module_name& module_name, Chip& chip);

    void add_cq(std::uint32_t number, const abi::CqContext& context, PageList pages) override;
    CacheLine& line_of_cq(std::uint32_t number) override { return cqs_[number].line; }
    void change_cq(std::uint32_t number, const abi::CqContext& context) override { cqs_[number].context = context; }
    bool resize_cq(std::uint32_t number, const abi::CqContext& context, PageList pages,
                   std::uint32_t consumed) override;
    void remove_cq(std::uint32_t number) override;
    bool arm(std::uint32_t uar, const abi::ArmCq& doorbell, Time arrived) override;

    void complete_send(QueuePair& qp, const Wqe& wqe, abi::Syndrome syndrome) override;
    void complete_receive(QueuePair& qp, std::uint16_t wqe_index, abi::CqeOpcode opcode, std::uint32_t length,
                          const wire::RoceHeaders& headers, ByteView payload) override;
    void complete_frames(QueuePair& qp, const FrameBatch& batch) override;
    void fail_receive(QueuePair& qp, std::uint16_t wqe_index, abi::Syndrome syndrome) override;
    void raise_after_completions(QueuePair& qp, abi::EventType event) override;
    [[nodiscard]] Time caught_up_at() const override { return caught_up_at_; }

private:
    enum class Armed : std::uint8_t { no, any, solicited };

    struct Pending {
        Ref<QueuePair> qp;
        std::uint32_t cq = 0;
        abi::Cqe cqe{};
        std::optional<abi::EventType> event;  ///< Instead of the CQE.
        bool solicited = false;
        std::array<Tag, abi::max_coalesced> tags;
        Time due{};
        Ticket ticket = 0;  ///< For the CQ's context, and the WQE.
    };
    struct CqState {
        std::uint32_t produced = 0;
        std::uint32_t consumed = 0;       ///< As far as the NIC knows.
        std::uint32_t solicited_end = 0;  ///< `produced` after the last solicited or failed completion.
        std::uint32_t announced_end = 0;  ///< `produced` at the last event.
        std::uint32_t unannounced = 0;    ///< Completions for which moderation holds back the event.
        std::uint32_t sequence = 0;       ///< Events raised. An arm doorbell must have seen them all.
        Armed armed = Armed::no;
        bool awaits_wake = false;  ///< Moderation has not said when the event is due.
        bool reading_record = false;
        bool overrun = false;
        Time record_read_at = Time::min();
        Time written_at = Time::min();
        std::vector<Pending> run;  ///< Those that wait to be compressed together.
        Time run_ends{};
    };
    struct Cq : TableEntry, CqState {
        explicit Cq(CompletionEngine& engine);
        [[nodiscard]] std::uint32_t entries() const { return 1U << context.log_entries; }
        [[nodiscard]] std::uint32_t unpolled() const { return produced - consumed; }
        [[nodiscard]] PendingEvent pending_event() const;
        void consumed_up_to(std::uint32_t index);

        abi::CqContext context{};
        PageList pages;
        CacheLine line;
        Alarm event_timer;
    };

    struct RecordRead {
        Ref<Cq> cq;
        Time issued{};
    };

    Pending& enqueue(QueuePair& qp, abi::CqeOpcode opcode, std::uint16_t wqe_index, abi::Syndrome syndrome);
    void write_due();
    void trace_cqe(const Cq& cq, const abi::Cqe& cqe) const;
    /// False if the CQE must wait for the doorbell record.
    bool write(Pending& pending);
    void write_plain(Cq& cq, Pending& pending);
    /// Writes the entry that lies `ahead` of the next one.
    pcie::WriteTimes write_entry(const Cq& cq, std::uint32_t ahead, ByteView bytes);
    /// Moves the CQ on, past completions that have been written.
    void note_written(Cq& cq, std::span<const Pending> written, const pcie::WriteTimes& times);
    /// In compression.cpp. False if the completion is not of a kind that can be compressed.
    bool join_run(Cq& cq, const Pending& pending);
    void close_run(Cq& cq);
    void lose(Cq& cq, QueuePair& qp);
    void read_record(Cq& cq);
    void announce(Cq& cq, std::uint32_t completions);
    void on_wake(std::uint32_t number);
    void raise_event(Cq& cq);

    Table<Cq> cqs_;
    Fifo<Pending> pending_;
    Pipeline writer_;
    Time caught_up_at_{};
    Alarm alarm_;
    Ticket awaited_ = 0;
    TimedQueue<Ref<Cq>> run_deadlines_;
    DmaReader<RecordRead> records_;
    BlockSocket<Moderation> moderation_;
    Counter send_cqes_;
    Counter receive_cqes_;
    Counter send_errors_;
    Counter receive_errors_;
    Counter overruns_;
    Counter events_;
    Counter compressed_;
    Counter runs_;
    Counter with_payload_;
};

}  // namespace rnicsim::nic
