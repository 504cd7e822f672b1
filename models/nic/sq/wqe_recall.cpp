// What the fetcher does about send WQEs that have had to leave the chip.
#include "models/nic/sq/wqe_fetcher.h"

namespace rnicsim::nic {

Extents WqeFetcher::extents_of(const QueuePair& qp, std::uint64_t first, std::uint64_t blocks) {
    Extents extents;
    add_ring_extents(qp.pages(), 0, std::uint64_t{qp.send_blocks()} * abi::block_size, first * abi::block_size,
                     blocks * abi::block_size, qp.context().relaxed_rings != 0, extents);
    return extents;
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
    ++misses_;
    sq.for_sending = caches->read_again(extents_of(qp, wqe.index, sq.recalled - wqe.index), pcie::Purpose::send_wqe);
}

void WqeFetcher::recall_to_resend(QueuePair& qp, const Wqe& wqe) {
    if (wqe.is_last_part && !slots_.holds(wqe.slot)) {
        ++misses_;
        qp.sq.edit().for_sending = caches->read_again(extents_of(qp, wqe.index, wqe.blocks), pcie::Purpose::send_wqe);
    }
}

void WqeFetcher::retire(QueuePair& qp, const Wqe& wqe, bool is_needed) {
    if (!slots_.release(wqe.slot) && is_needed) {
        ++misses_;
        qp.sq.edit().for_completing =
            caches->read_again(extents_of(qp, wqe.index, wqe.blocks), pcie::Purpose::send_wqe);
    }
}

}  // namespace rnicsim::nic
