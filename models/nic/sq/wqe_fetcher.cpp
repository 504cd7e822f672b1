#include "models/nic/sq/wqe_fetcher.h"

#include "models/nic/sq/wqe_decoder.h"

namespace rnicsim::nic {
namespace {

/// The first block that the send engine has not finished with.
std::uint64_t first_unsent(const QueuePair& qp) {
    const Wqe* current = qp.requester->window.current();
    return current != nullptr ? std::min(current->index, qp.sq->parsed) : qp.sq->parsed;
}

}  // namespace

QueuePair* WqeFetcher::Fetch::owner() const {
    QueuePair* live = qp.get();
    return live != nullptr && live->sq->rewinds == rewinds ? live : nullptr;
}

WqeFetcher::WqeFetcher(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      reader_{dma, chip.ranks[WakeOrder::send_wqes_read], chip.delays.wqe,
              [this](const Fetch& fetch, ByteView bytes, Time service) { on_read(fetch, bytes, service); }},
      pushes_{chip.ranks[WakeOrder::send_wqe_pushed],
              [this](const Push& push) {
                  if (QueuePair* qp = push.fetch.owner()) {
                      parse(*qp, push.fetch, *push.bytes, chip_.delays.wqe);
                  }
              }},
      unit_wqe_{time_of(chip.params.unit_wqe)},
      unit_gather_{time_of(chip.params.unit_gather)},
      slots_{chip.params.send_wqe_cache_entries, Random{chip.scope.seed, chip.scope.name + ".send_wqe_cache"}},
      misses_{counter("send_wqe_cache_misses",
                      "Reads of send WQEs that had had to leave the chip before they were done with")},
      fetches_{counter("send_wqe_fetches", "Reads of send WQEs from host memory")},
      pushed_{counter("blueflame_wqes", "Send WQEs that were taken from a BlueFlame write, and so were not read")},
      ignored_{count_ignored_doorbells(chip)} {
    for (std::uint32_t unit = 0; unit < chip.params.processing_units; ++unit) {
        chip.scope.gauges.add("nic.processing_unit", "unit" + std::to_string(unit), units_.emplace_back(*this).work);
    }
}

WqeFetcher::Unit::Unit(WqeFetcher& fetcher)
    : done{fetcher.chip_.ranks[WakeOrder::send_wqe_parsed],
           [&fetcher](const Parsed& parsed) { fetcher.on_parsed(parsed); }} {}

inline WqeFetcher::Unit& WqeFetcher::unit_of(QueuePair& qp) {
    std::optional<std::uint8_t>& unit = qp.sq.edit().unit;
    if (!unit) {
        unit = next_unit_++ % units_.size();
    }
    return units_[*unit];
}

inline Time WqeFetcher::book_unit(Unit& unit, const WqeParsing::Operations& operations, Time parsed_at) const {
    Time work = operations.empty() ? unit_wqe_ : Time{};
    for (const Pool<Wqe>::Handle& operation : operations) {
        work += unit_wqe_ + unit_gather_ * (operation->fetches() ? 0 : std::ssize(operation->sges));
    }
    return work == Time{} ? parsed_at : unit.work.book(parsed_at, work) - work;
}

void WqeFetcher::on_doorbell(QueuePair& qp, const PushedWqe& wqe, bool is_whole) {
    SendRing& sq = qp.sq.edit();
    const auto control = load<abi::ControlSegment>(wqe);
    const std::uint32_t blocks = abi::blocks_for(control.segments);
    const std::uint64_t posted = sq.posted + static_cast<std::uint16_t>(control.index + blocks - sq.posted);
    if (qp.state() < abi::QpState::rts || posted == sq.posted || posted - qp.requester->retired > qp.send_blocks()) {
        ++ignored_;
        return;
    }
    if (qp.pacing->is_limited() && qp.requester->window.current() == nullptr && sq.recorded == sq.posted &&
        sq.in_parser == 0) {
        pacing->resume(qp);
    }
    sq.posted = posted;
    chip_.scope.journeys.decoded(qp.number, static_cast<std::uint16_t>(posted), {now(), chip_.delays.doorbell},
                                 qp.tally.recovering.read(now()));
    if (is_whole && !sq.fetching && sq.requested + blocks == posted && blocks <= room(qp)) {
        ++pushed_;
        sq.requested = posted;
        auto bytes = pushed_bytes_.take();
        bytes->assign(wqe.begin(), wqe.begin() + std::size_t{blocks} * abi::block_size);
        pushes_.push(now() + chip_.delays.wqe, {fetch_for(qp), std::move(bytes)});
    }
    refill(qp);
}

WqeFetcher::Fetch WqeFetcher::fetch_for(QueuePair& qp) const {
    return {Ref{qp}, qp.sq->rewinds, now(), qp.tally.recovering.read(now()), qp.sq->requested < qp.sq->posted};
}

std::uint64_t WqeFetcher::room(const QueuePair& qp) const {
    return chip_.params.wqe_prefetch - (qp.sq->requested - first_unsent(qp));
}

Extents WqeFetcher::extents_of(const QueuePair& qp, std::uint64_t first, std::uint64_t blocks) {
    Extents extents;
    add_ring_extents(qp.pages(), 0, std::uint64_t{qp.send_blocks()} * abi::block_size, first * abi::block_size,
                     blocks * abi::block_size, qp.context().relaxed_rings != 0, extents);
    return extents;
}

void WqeFetcher::refill(QueuePair& qp) {
    SendRing& sq = qp.sq.edit();
    if (sq.fetching || sq.requested == sq.posted) {
        return;
    }
    const std::uint64_t blocks = std::min(sq.posted - sq.requested, room(qp));
    // A long queue is read in halves of the window rather than block by block.
    const bool worthwhile =
        sq.requested + blocks == sq.posted || 2 * blocks >= chip_.params.wqe_prefetch || first_unsent(qp) == sq.arrived;
    if (blocks > 0 && worthwhile) {
        const Extents extents = extents_of(qp, sq.requested, blocks);
        ++fetches_;
        sq.requested += blocks;
        sq.fetching = true;
        reader_.read(fetch_for(qp), extents, pcie::Purpose::send_wqe);
    }
}

void WqeFetcher::rewind(QueuePair& qp) {
    SendRing& sq = qp.sq.edit();
    ++sq.rewinds;
    sq.requested = sq.arrived = sq.parsed = qp.requester->retired;
    sq.fetching = false;
    sq.partial.clear();
    refill(qp);
}

void WqeFetcher::on_read(const Fetch& fetch, ByteView bytes, Time service) {
    if (QueuePair* qp = fetch.owner()) {
        qp->sq.edit().fetching = false;
        qp->tally.fetching += fetch.is_behind ? now() - fetch.asked : Time{};
        parse(*qp, fetch, bytes, service);
    }
}

void WqeFetcher::parse(QueuePair& qp, const Fetch& fetch, ByteView bytes, Time service) {
    SendRing& sq = qp.sq.edit();
    ByteVector joined = std::exchange(sq.partial, {});
    if (!joined.empty()) {
        append_bytes(joined, bytes);
        bytes = joined;
    }
    while (!bytes.empty()) {
        const WqePlace place{qp.number, sq.arrived, sq.posted - sq.arrived, qp.context().type};
        const std::uint32_t blocks = blocks_of_wqe(bytes, place);
        const std::size_t size = std::size_t{blocks} * abi::block_size;
        if (size > bytes.size()) {
            break;
        }
        Parsed parsed{fetch, operations_.take(), sq.arrived + blocks, service};
        parsed.operations->clear();
        // A WQE that is read again after a rewind keeps its record, and with that its PSNs.
        const bool is_new = sq.arrived >= sq.recorded;
        const Timing timing =
            is_new ? parser->parse_send(qp, bytes.first(size), place, *parsed.operations) : parser->occupy();
        sq.recorded = is_new ? parsed.end_index : sq.recorded;
        sq.arrived = parsed.end_index;
        parsed.service += timing.ready - timing.start;
        if (chip_.params.send_wqe_cache_entries != 0 && !parsed.operations->empty()) {
            parsed.operations->back()->slot = slots_.take();
        }
        Unit& unit = unit_of(qp);
        const Time ready = book_unit(unit, *parsed.operations, timing.ready);
        if (ready == now() && sq.in_parser == 0) {
            admit(qp, parsed);
        } else {
            ++sq.in_parser;
            unit.done.push(ready, std::move(parsed));
        }
        bytes = bytes.subspan(size);
    }
    sq.partial.assign(bytes.begin(), bytes.end());
    requester->settle(qp);
}

void WqeFetcher::on_parsed(const Parsed& parsed) {
    if (QueuePair* qp = parsed.fetch.qp.get()) {
        --qp->sq.edit().in_parser;
        admit(*qp, parsed);
        requester->settle(*qp);
    }
}

inline void WqeFetcher::admit(QueuePair& qp, const Parsed& parsed) {
    if (!parsed.operations->empty()) {
        tag(qp, parsed);
    }
    for (Pool<Wqe>::Handle& operation : *parsed.operations) {
        requester->accept(qp, std::move(operation));
    }
    if (parsed.fetch.rewinds == qp.sq->rewinds) {
        qp.sq.edit().parsed = parsed.end_index;
    }
}

inline void WqeFetcher::tag(QueuePair& qp, const Parsed& parsed) {
    const WqeParsing::Operations& operations = *parsed.operations;
    const Tag claimed = chip_.scope.journeys.claim(qp.number, static_cast<std::uint16_t>(operations.front()->index));
    // Stages follow one chain of packets. The reply to a READ or an atomic would be a second, so a WQE of several
    // operations is timed from after the last of those that does not end it; until then it counts as queued.
    std::size_t first_timed = operations.size() - 1;
    while (first_timed > 0 && !operations[first_timed - 1]->fetches()) {
        --first_timed;
    }
    std::uint32_t length = 0;
    for (std::size_t i = 0; i < operations.size(); ++i) {
        operations[i]->tag = i >= first_timed ? claimed : Tag{};
        operations[i]->is_first_timed = i == first_timed;
        length += operations[i]->length;
    }
    if (Journey* journey = claimed.get()) {
        journey->length = length;
        journey->fetched(parsed.fetch.asked, parsed.fetch.qp_recovery, {now(), parsed.service},
                         qp.tally.recovering.read(now()));
    }
}

}  // namespace rnicsim::nic
