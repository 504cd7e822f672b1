#include "models/nic/completion/coalescer.h"

namespace rnicsim::nic {
namespace {

OpenCqe open_cqe_of(const QueuePair& qp) {
    const FrameBatch& open = *qp.open_cqe;
    return {qp.number, static_cast<std::uint32_t>(open.count), Bytes{open.frames.at(open.count - 1).length},
            open.opened};
}

}  // namespace

Coalescer::Coalescer(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      alarm_{chip.ranks[WakeOrder::coalescing_deadline], [this] { on_deadline(); }},
      policy_{chip, chip.params.coalescing_policy, "coalescing_policy",
              [this](std::uint32_t number) {
                  if (QueuePair* qp = chip_.qps.find(number); qp != nullptr && qp->open_cqe->count > 0) {
                      ask_policy(*qp);
                  }
              }},
      cqes_{counter("rx_coalesced_cqes", "Receive CQEs that report more than one frame")},
      frames_{counter("rx_coalesced_packets", "Frames reported by a CQE that they share with others")},
      closed_by_timeout_{counter("rx_coalescing_timeouts", "Open CQEs that were closed by their deadline")},
      closed_early_{counter("rx_coalescing_mismatches", "Open CQEs closed by a completion that could not join them")} {}

void Coalescer::add(QueuePair& qp, const FrameKind& kind, std::uint16_t wqe_index, const ReceivedFrame& frame) {
    FrameBatch& open = qp.open_cqe.edit();
    if (!enabled_ || kind != open.kind) {
        interrupt(qp);
    }
    if (open.count == 0) {
        open.kind = kind;
        open.first_wqe = wqe_index;
        open.opened = now();
    }
    open.frames.at(open.count++) = frame;
    if (!enabled_ || open.count == chip_.params.coalescing_count) {
        close(qp);
    } else {
        ask_policy(qp);
    }
}

void Coalescer::ask_policy(QueuePair& qp) {
    FrameBatch& open = qp.open_cqe.edit();
    const Time deadline = policy_->deadline(open_cqe_of(qp), now());
    policy_.note_debt(open.awaits_wake, deadline == never);
    if (deadline <= now()) {
        close(qp);
    } else if (std::exchange(open.deadline, deadline) != deadline && deadline != never) {
        deadlines_.push({deadline, sequence_++, Ref{qp}});
        alarm_.wake_by(deadline);
    }
}

void Coalescer::on_deadline() {
    for (; !deadlines_.empty() && deadlines_.top().due <= now(); deadlines_.pop()) {
        if (QueuePair* qp = deadlines_.top().queue.get(); qp != nullptr && qp->open_cqe->deadline <= now()) {
            ++closed_by_timeout_;
            close(*qp);
        }
    }
    if (!deadlines_.empty()) {
        alarm_.wake_by(deadlines_.top().due);
    }
}

void Coalescer::interrupt(QueuePair& qp) {
    if (qp.open_cqe->count > 0) {
        ++closed_early_;
        close(qp);
    }
}

void Coalescer::on_reset(QueuePair& qp) {
    if (qp.open_cqe->count > 0) {
        policy_->on_closed(open_cqe_of(qp), now());
        policy_.note_debt(qp.open_cqe.edit().awaits_wake, false);
    }
    qp.open_cqe.clear();
}

void Coalescer::close(QueuePair& qp) {
    FrameBatch& open = qp.open_cqe.edit();
    for (const ReceivedFrame& frame : std::span{open.frames}.first(open.count)) {
        if (Journey* journey = frame.tag.get()) {
            journey->wait(Stage::coalescing, now());
        }
    }
    if (open.count > 1) {
        ++cqes_;
        frames_ += open.count;
    }
    // The policy hears the end of each CQE that it was asked about, even if coalescing has been turned off since.
    if (enabled_ || open.awaits_wake || open.deadline != never) {
        policy_->on_closed(open_cqe_of(qp), now());
    }
    policy_.note_debt(open.awaits_wake, false);
    completions->complete_frames(qp, open);
    open.count = 0;
    open.deadline = never;
}

}  // namespace rnicsim::nic
