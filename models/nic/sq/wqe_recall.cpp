// What the fetcher does about send WQEs that have had to leave the chip.
#include "models/nic/sq/wqe_fetcher.h"

namespace rnicsim::nic {

Ticket WqeFetcher::read_again(const QueuePair& qp, std::uint64_t first, std::uint64_t blocks) {
    ++misses_;
    return caches->read_again(extents_of(qp, first, blocks), pcie::Purpose::send_wqe);
}

void WqeFetcher::recall_to_send(QueuePair& qp, const Wqe& wqe) {
    SendRing& sq = qp.sq.edit();
    if (!wqe.is_last_part || wqe.index < sq.recalled || slots_.holds(wqe.slot)) {
        return;
    }
    // Those behind it have mostly left too. It reads as many as a turn of the scheduler has time for.
    constexpr std::uint64_t turn_bytes = 4096;
    constexpr std::uint64_t headers = 64;
    const std::uint64_t wanted = std::max<std::uint64_t>(turn_bytes / (headers + (wqe.fetches() ? 0 : wqe.length)), 1);
    sq.recalled = std::clamp(sq.arrived, wqe.end_index(), wqe.index + wanted * wqe.blocks);
    sq.for_sending = read_again(qp, wqe.index, sq.recalled - wqe.index);
}

void WqeFetcher::recall_to_resend(QueuePair& qp, const Wqe& wqe) {
    if (wqe.is_last_part && !slots_.holds(wqe.slot)) {
        qp.sq.edit().for_sending = read_again(qp, wqe.index, wqe.blocks);
    }
}

void WqeFetcher::retire(QueuePair& qp, const Wqe& wqe, bool is_needed) {
    if (!slots_.release(wqe.slot) && is_needed) {
        qp.sq.edit().for_completing = read_again(qp, wqe.index, wqe.blocks);
    }
}

}  // namespace rnicsim::nic
