// The sending half of every transport: cuts WQEs into packets and completes them in order. On RC it takes ACKs and
// responses, and sends again what `nic.recovery` says.
#pragma once

#include "models/nic/context/nic_module.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/receive_ports.h"
#include "models/nic/ports/send_ports.h"

namespace rnicsim::nic {

class Requester final : public NicModule, public RequestQueue, public RequestSource, public QpSink, public QpListener {
public:
    Port<WqeSupply> fetcher{"fetcher"};
    Port<SendPath> send{"send"};
    Port<ReceivePath> receive{"receive"};
    Port<CongestionFeedback> congestion{"congestion"};
    Port<CompletionSink> completions{"completions"};
    Port<QpControl> qps{"qps"};

    Requester(const sc_core::sc_module_name& module_name, Chip& chip);

    void accept(QueuePair& qp, Pool<Wqe>::Handle wqe) override { window_of(qp).add(std::move(wqe), qp.mtu()); }
    void settle(QueuePair& qp) override;
    [[nodiscard]] bool can_send(const QueuePair& qp) const override;
    bool next_packet(QueuePair& qp, Outgoing& packet) override;
    void on_left(QueuePair& qp, std::uint64_t end_psn) override;
    bool on_packet(QueuePair& qp, const Incoming& response) override;

    void on_create(QueuePair& qp) override;
    void on_reset(QueuePair& qp) override;
    void on_modify(QueuePair& qp, abi::QpState before) override;
    void on_error(QueuePair& qp) override;

    /// What a QP with unfinished requests waits for; empty if it has none.
    static std::string waits_for(const QueuePair& qp);

private:
    static SendWindow& window_of(QueuePair& qp) { return qp.requester.edit().window; }
    static Alarm& timer_of(QueuePair& qp) { return *qp.transport_timer.edit(); }
    static SelectiveState& selective_of(QueuePair& qp) { return *qp.requester.edit().selective; }

    void start(QueuePair& qp);
    /// For the packet of `wqe` that takes the PSNs from `psn` to `end`.
    [[nodiscard]] wire::RoceHeaders headers_for(const QueuePair& qp, const Wqe& wqe, std::uint64_t psn,
                                                std::uint64_t end) const;
    /// Adds what goes beyond plain RoCEv2.
    void add_signals(QueuePair& qp, const Wqe& wqe, wire::RoceHeaders& headers);
    bool make_packet(QueuePair& qp, Wqe& wqe, std::uint64_t psn, Outgoing& packet);
    bool gather_list(const QueuePair& qp, const Wqe& wqe, std::uint32_t offset, std::uint32_t length,
                     Extents& out) const;
    void change_key(QueuePair& qp, Wqe& wqe);
    void complete_oldest(QueuePair& qp, abi::Syndrome syndrome);
    /// Completes the key changes that have run and are next in order.
    void complete_key_changes(QueuePair& qp);
    void report_errors(QueuePair& qp);

    // Responses and recovery.
    bool on_data(QueuePair& qp, const Incoming& response, std::uint64_t psn);
    /// False if the response must wait, or has given its WQE an error.
    bool place_data(QueuePair& qp, Wqe& wqe, const Incoming& response, std::uint64_t psn, Placed& placed);
    /// Whether the answer to a READ or an atomic goes into its CQE.
    [[nodiscard]] bool scatters(const QueuePair& qp, const Wqe& wqe) const;
    void on_nak(QueuePair& qp, const wire::RoceHeaders& nak);
    void on_rnr_nak(QueuePair& qp, std::uint64_t psn, Time delay);
    void on_trim(QueuePair& qp);
    void tell_paths(QueuePair& qp, std::uint16_t path, PathNews news) const;
    /// Empties `repair_`, for the recovery to fill.
    Repair& fresh_repair();
    /// Goes back if the recovery wants to.
    void repair(QueuePair& qp, Loss loss);
    /// Any response acknowledges the PSNs before `end`. False if that would skip a READ or an atomic whose reply is
    /// missing.
    bool acknowledge(QueuePair& qp, std::uint64_t end, const Incoming& answer, bool is_ack);
    void advance(QueuePair& qp, std::uint64_t end);
    /// For measurement: a recovery ends once all that had been sent is sent again or acknowledged.
    void note_progress(QueuePair& qp) const;
    /// If none is left, gives the oldest WQE its error and returns false.
    static bool use_retry(QueuePair& qp);
    void retry(QueuePair& qp, Loss loss);
    void go_back(QueuePair& qp, std::optional<Loss> loss);

    // The timer.
    [[nodiscard]] Time ack_wait(const QueuePair& qp) const;
    /// Winds the adaptive timer down, now that an answer has come.
    void relax_timer(QueuePair& qp) const;
    void restart_timer(QueuePair& qp);
    void on_timeout(QueuePair& qp);
    void on_timer(QueuePair& qp);

    // With bitmaps.
    [[nodiscard]] bool has_room(const QueuePair& qp) const;
    void note_sent(QueuePair& qp, const Wqe& wqe, std::uint16_t path, wire::RoceHeaders& headers);
    /// For a packet that has been made. `asked_for` is the payload of its response.
    void finish_selective_packet(QueuePair& qp, std::uint64_t psn, std::uint32_t asked_for, Outgoing& packet) const;
    /// These two return false if the frame must wait.
    bool on_answer(QueuePair& qp, const Incoming& answer);
    bool take_data(QueuePair& qp, const Incoming& response, std::uint64_t psn, Time& placed_at);
    /// These two are given the packet only if the answer is to its latest copy.
    void note_news(QueuePair& qp, const Incoming& answer, const std::optional<Arrival>& arrival);
    void on_bad_news(QueuePair& qp, const Incoming& answer, std::uint64_t psn, const std::optional<Arrival>& latest);
    void note_alive(QueuePair& qp) const;
    /// Has the packets of `repair_` sent again.
    void make_due(QueuePair& qp, Loss loss);
    void retire_answered(QueuePair& qp, const Incoming& answer, Time placed);
    /// What the recovery asks for, and what the QP makes of that by backing off.
    [[nodiscard]] Time recovery_timeout(const QueuePair& qp) const;
    [[nodiscard]] Time selective_wait(const QueuePair& qp) const;
    /// When the timer, which has just rung, rings again for a wait that began at `since`.
    [[nodiscard]] Time selective_deadline(const QueuePair& qp, Time since) const;
    /// False if the peer's silence has used up the retries.
    bool outlasts_silence(QueuePair& qp) const;
    void on_selective_timeout(QueuePair& qp);
    void repair_overdue(QueuePair& qp, Time waited);

    Repair repair_;

    Counter resent_packets_;
    Counter resent_bytes_;
    Counter timeouts_;
    Counter early_resends_;
    Counter sequence_naks_;
    Counter implied_naks_;
    Counter rnr_naks_;
    Counter early_responses_;
};

}  // namespace rnicsim::nic
