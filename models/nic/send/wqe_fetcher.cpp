#include "models/nic/send/wqe_fetcher.h"

#include "models/nic/doorbells/doorbells.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {
namespace {

/// The first block that the send engine has not finished with.
std::uint64_t first_unsent(const QueuePair& qp) {
    const Wqe* current = qp.requester.window.current();
    return current != nullptr ? std::min(current->index, qp.sq.parsed) : qp.sq.parsed;
}

}  // namespace

QueuePair* WqeFetcher::Fetch::owner() const {
    QueuePair* live = qp.get();
    return live != nullptr && live->sq.rewinds == rewinds ? live : nullptr;
}

WqeFetcher::WqeFetcher(Device& nic)
    : nic_{nic},
      reader_{nic, nic.delays.wqe,
              [this](const Fetch& fetch, ByteView bytes, Time service) {
                  if (QueuePair* qp = fetch.owner()) {
                      qp->sq.fetching = false;
                      qp->tally.fetching += fetch.is_behind ? nic_.now() - fetch.asked : Time{};
                      parse(*qp, fetch, bytes, service);
                  }
              }},
      pushes_{nic.scope.queue(),
              [this](const Push& push) {
                  if (QueuePair* qp = push.fetch.owner()) {
                      parse(*qp, push.fetch, *push.bytes, nic_.delays.wqe);
                  }
              }},
      fetches_{nic.counter("send_wqe_fetches", "Reads of send WQEs from host memory")},
      pushed_{nic.counter("blueflame_wqes", "Send WQEs that were taken from a BlueFlame write, and so not read")},
      ignored_{Doorbells::count_ignored(nic)} {}

void WqeFetcher::on_doorbell(QueuePair& qp, const Pushed& wqe, bool whole) {
    SendRing& sq = qp.sq;
    const auto control = load<abi::ControlSegment>(wqe);
    const std::uint32_t blocks = abi::blocks_for(control.segments);
    const std::uint64_t posted = sq.posted + static_cast<std::uint16_t>(control.index + blocks - sq.posted);
    if (qp.state < abi::QpState::rts || posted == sq.posted || posted - sq.retired > qp.send_blocks()) {
        ++ignored_;
        return;
    }
    if (qp.pacer.limits() && qp.requester.window.current() == nullptr && sq.recorded == sq.posted) {
        qp.pacer.resume(nic_.now());
    }
    sq.posted = posted;
    nic_.scope.journeys.decoded(qp.number, static_cast<std::uint16_t>(posted), {nic_.now(), nic_.delays.doorbell},
                                qp.tally.recovering.read(nic_.now()));
    if (whole && !sq.fetching && sq.requested + blocks == posted && blocks <= room(qp)) {
        ++pushed_;
        sq.requested = posted;
        auto bytes = pushed_bytes_.take();
        bytes->assign(wqe.begin(), wqe.begin() + std::size_t{blocks} * abi::block_size);
        pushes_.push(nic_.now() + nic_.delays.wqe, {fetch_for(qp), std::move(bytes)});
    }
    refill(qp);
}

WqeFetcher::Fetch WqeFetcher::fetch_for(QueuePair& qp) const {
    return {Ref{qp}, qp.sq.rewinds, nic_.now(), qp.tally.recovering.read(nic_.now()), qp.sq.requested < qp.sq.posted};
}

std::uint64_t WqeFetcher::room(const QueuePair& qp) const {
    return nic_.params.wqe_prefetch - (qp.sq.requested - first_unsent(qp));
}

void WqeFetcher::refill(QueuePair& qp) {
    SendRing& sq = qp.sq;
    if (sq.fetching || sq.requested == sq.posted) {
        return;
    }
    const std::uint64_t blocks = std::min(sq.posted - sq.requested, room(qp));
    // A long queue is read in halves of the window rather than block by block.
    const bool worthwhile =
        sq.requested + blocks == sq.posted || 2 * blocks >= nic_.params.wqe_prefetch || first_unsent(qp) == sq.parsed;
    if (blocks > 0 && worthwhile) {
        Extents extents;
        add_ring_extents(qp.pages, 0, std::uint64_t{qp.send_blocks()} * abi::block_size, sq.requested * abi::block_size,
                         blocks * abi::block_size, qp.context.relaxed_rings != 0, extents);
        ++fetches_;
        sq.requested += blocks;
        sq.fetching = true;
        reader_.read(fetch_for(qp), extents, pcie::Purpose::send_wqe);
    }
}

void WqeFetcher::rewind(QueuePair& qp) {
    SendRing& sq = qp.sq;
    ++sq.rewinds;
    sq.requested = sq.parsed = sq.retired;
    sq.fetching = false;
    sq.partial.clear();
    refill(qp);
}

void WqeFetcher::parse(QueuePair& qp, const Fetch& fetch, ByteView bytes, Time service) {
    SendRing& sq = qp.sq;
    ByteVector joined = std::exchange(sq.partial, {});
    if (!joined.empty()) {
        append_bytes(joined, bytes);
        bytes = joined;
    }
    while (!bytes.empty()) {
        const WqePlace place{qp.number, sq.parsed, sq.posted - sq.parsed, qp.context.type};
        const std::size_t size = std::size_t{blocks_of_wqe(bytes, place)} * abi::block_size;
        if (size > bytes.size()) {
            break;
        }
        // A WQE that is read again after a rewind keeps its record, and with it its PSNs.
        if (sq.parsed >= sq.recorded) {
            auto wqe = nic_.wqes.take();
            parse_wqe(bytes.first(size), place, *wqe);
            const bool is_datagram = qp.is_ud() && wqe->error == abi::Syndrome::none;
            wqe->lane = is_datagram ? nic_.addresses.lane_for(wqe->datagram.path) : qp.lane;
            wqe->tag = nic_.scope.journeys.claim(qp.number, static_cast<std::uint16_t>(wqe->index));
            if (Journey* journey = wqe->tag.get()) {
                journey->length = wqe->length;
                journey->fetched(fetch.asked, fetch.qp_recovery, {nic_.now(), service},
                                 qp.tally.recovering.read(nic_.now()));
            }
            sq.recorded = wqe->end_index();
            qp.requester.window.add(std::move(wqe), qp.mtu());
        }
        sq.parsed += size / abi::block_size;
        bytes = bytes.subspan(size);
    }
    sq.partial.assign(bytes.begin(), bytes.end());
    nic_.requester->settle(qp);
}

}  // namespace rnicsim::nic
