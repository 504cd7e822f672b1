#include "models/nic/completion/coalescer.h"

#include "models/nic/completion/completion_engine.h"

namespace rnicsim::nic {

Coalescer::Coalescer(Device& nic)
    : nic_{nic},
      timeouts_{nic.scope.queue(),
                [this](const Ref<QueuePair>& queue) {
                    if (QueuePair* qp = queue.get();
                        qp != nullptr && qp->rq.open.count > 0 && qp->rq.open.deadline <= nic_.now()) {
                        ++closed_by_timeout_;
                        close(*qp);
                    }
                }},
      cqes_{nic.counter("rx_coalesced_cqes", "Receive CQEs that report more than one frame")},
      frames_{nic.counter("rx_coalesced_packets", "The frames that those report")},
      closed_by_timeout_{nic.counter("rx_coalescing_timeouts", "Open CQEs that the timeout closed")},
      closed_early_{
          nic.counter("rx_coalescing_mismatches", "Open CQEs closed by a completion that could not join them")} {}

void Coalescer::add(QueuePair& qp, const FrameKind& kind, std::uint16_t wqe_index, const ReceivedFrame& frame) {
    FrameBatch& open = qp.rq.open;
    if (!enabled_ || kind != open.kind) {
        interrupt(qp);
    }
    if (open.count == 0) {
        open.kind = kind;
        open.first_wqe = wqe_index;
        open.deadline = nic_.now() + nic_.params.coalescing_timeout;
    }
    open.frames.at(open.count++) = frame;
    if (!enabled_ || open.count == nic_.params.coalescing_count) {
        close(qp);
    } else if (open.count == 1) {
        timeouts_.push(open.deadline, Ref{qp});
    }
}

void Coalescer::interrupt(QueuePair& qp) {
    if (qp.rq.open.count > 0) {
        ++closed_early_;
        close(qp);
    }
}

void Coalescer::close(QueuePair& qp) {
    FrameBatch& open = qp.rq.open;
    for (const ReceivedFrame& frame : std::span{open.frames}.first(open.count)) {
        if (Journey* journey = frame.tag.get()) {
            journey->wait(Stage::coalescing, nic_.now());
        }
    }
    if (open.count > 1) {
        ++cqes_;
        frames_ += open.count;
    }
    nic_.completions->complete_frames(qp, open);
    open.count = 0;
}

}  // namespace rnicsim::nic
