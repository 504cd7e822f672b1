#include "models/nic/rq/receive_queues.h"

#include "models/abi/registers.h"

namespace rnicsim::nic {
namespace {

std::uint32_t entries_of(const QueuePair& qp) { return 1U << qp.context().log_receive_wqes; }
std::uint64_t stride_of(const QueuePair& qp) { return std::uint64_t{1} << qp.context().log_receive_stride; }
std::uint16_t unfetched(const ReceiveRing& rq) { return static_cast<std::uint16_t>(rq.posted - rq.fetched); }

bool is_below_limit(const ReceiveRing& rq) { return rq.ready.size() + unfetched(rq) < rq.limit; }

void add_wqe_extents(const QueuePair& qp, std::uint16_t first, std::uint64_t count, bool relaxed, Extents& out) {
    const std::uint64_t stride = stride_of(qp);
    add_ring_extents(qp.pages(), qp.context().receive_offset, entries_of(qp) * stride, first * stride, count * stride,
                     relaxed, out);
}

ReceiveWqe parse(ByteView bytes, std::uint16_t index, abi::QpType type) {
    ReceiveWqe wqe{{}, index};
    if (type == abi::QpType::shared_queue) {
        wqe.index = load<abi::SharedSegment>(bytes).tag;
        bytes = bytes.subspan(sizeof(abi::SharedSegment));
    }
    for (std::size_t at = 0; at < bytes.size(); at += abi::segment_size) {
        const auto segment = load<abi::DataSegment>(bytes, at);
        if (segment.length == 0 && segment.key == abi::end_of_list_key) {
            break;
        }
        wqe.sges.push_back(sge_of(segment));
    }
    return wqe;
}

}  // namespace

ReceiveQueues::ReceiveQueues(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      reader_{dma, chip.ranks[WakeOrder::receive_wqes_read], chip.delays.wqe,
              [this](const Fetch& fetch, ByteView bytes, Time /*service*/) {
                  if (QueuePair* qp = fetch.qp.get()) {
                      on_fetched(*qp, fetch, bytes);
                  }
                  receive->resume_queue(*fetch.waker);
              }},
      fetches_{counter("receive_wqe_fetches", "Reads of receive WQEs from host memory")},
      misses_{counter("receive_wqe_cache_misses",
                      "Reads of receive WQEs that had left the chip before their messages came")},
      out_of_buffer_{counter("out_of_buffer", "Packets that found no receive posted")} {}

Supply ReceiveQueues::claim(QueuePair& qp, Time arrived) {
    const Supply supply = qp.rq->claimed ? Supply::ready : claim_next(qp, arrived);
    out_of_buffer_ += supply == Supply::none ? 1 : 0;
    return supply;
}

Supply ReceiveQueues::claim_early(QueuePair& qp, std::uint32_t before, Time arrived) {
    Supply supply = Supply::ready;
    while (supply == Supply::ready && (!qp.rq->claimed || qp.rq->claimed_early.size() < before)) {
        supply = claim_next(qp, arrived);
    }
    return supply;
}

Supply ReceiveQueues::claim_next(QueuePair& qp, Time arrived) {
    QueuePair& owner = qp.rq_owner();
    ReceiveRing& rq = owner.rq.edit();
    if (rq.ready.empty()) {
        if (rq.empty_at >= arrived && unfetched(rq) == 0) {
            return Supply::none;
        }
        fetch(owner);
        return Supply::unknown;
    }
    if (rq.ready.front().parsed > now()) {
        receive->offer_again_at(rq.ready.front().parsed);
        return Supply::unknown;
    }
    if (has_left(rq.ready.front())) {
        recall(owner);
    }
    if (!has_ended(caches, rq.recalled)) {
        receive->blame(ReceivePath::Stall::evicted_wqe);
        return Supply::unknown;
    }
    if (qp.rq->claimed) {
        qp.rq.edit().claimed_early.push(rq.ready.pop());
    } else {
        qp.rq.edit().claimed = rq.ready.pop();
    }
    --held_;
    if (is_below_limit(rq)) {
        rq.seems_below_limit = true;  // unless more have been posted since the last look
        look_again(owner);
    } else if (2 * rq.ready.size() <= std::min(chip_.params.receive_prefetch, entries_of(owner))) {
        fetch(owner);
    }
    return Supply::ready;
}

inline abi::Syndrome ReceiveQueues::translate(const QueuePair& qp, const ReceiveWqe& wqe, std::uint64_t offset,
                                              std::uint32_t length, Extents& out) const {
    if (offset + length > std::min<std::uint64_t>(total_length(wqe.sges), abi::max_message)) {
        return abi::Syndrome::local_length;
    }
    const bool is_allowed =
        chip_.keys.translate(qp.rq_owner().use(abi::access::local_write), wqe.sges, offset, length, out);
    return is_allowed ? abi::Syndrome::none : abi::Syndrome::local_protection;
}

abi::Syndrome ReceiveQueues::locate(QueuePair& qp, std::uint64_t offset, std::uint32_t length, Extents& out) {
    const abi::Syndrome error = translate(qp, *qp.rq->claimed, offset, length, out);
    if (error != abi::Syndrome::none) {
        fail(qp, release(qp), error);
    }
    return error;
}

bool ReceiveQueues::locate_early(QueuePair& qp, std::uint32_t before, std::uint64_t offset, std::uint32_t length,
                                 Extents& out) {
    const ReceiveWqe& wqe = before == 0 ? *qp.rq->claimed : qp.rq->claimed_early[before - 1];
    return translate(qp, wqe, offset, length, out) == abi::Syndrome::none;
}

std::uint16_t ReceiveQueues::release(QueuePair& qp) {
    ReceiveRing& rq = qp.rq.edit();
    const std::uint16_t index = rq.claimed->index;
    rq.claimed.reset();
    if (!rq.claimed_early.empty()) [[unlikely]] {
        rq.claimed = rq.claimed_early.pop();
    }
    return index;
}

void ReceiveQueues::fail(QueuePair& qp, std::uint16_t wqe_index, abi::Syndrome syndrome) {
    coalescer->interrupt(qp);
    completions->fail_receive(qp, wqe_index, syndrome);
}

void ReceiveQueues::on_modify(QueuePair& qp, abi::QpState before) {
    if (has_just_connected(qp, before)) {
        look_again(qp.rq_owner());
    }
}

void ReceiveQueues::look_again(QueuePair& qp) {
    qp.rq.edit().look_again = true;
    fetch(qp);
}

void ReceiveQueues::fetch(QueuePair& qp) {
    ReceiveRing& rq = qp.rq.edit();
    const std::uint64_t wanted = std::min(chip_.params.receive_prefetch, entries_of(qp)) - rq.ready.size();
    if (rq.fetching || wanted == 0) {
        return;
    }
    const bool with_record = std::exchange(rq.look_again, false) || unfetched(rq) < wanted;
    Extents extents;
    if (with_record) {
        // Read first, so that the WQEs that it announces are whole when they are read.
        extents.push_back({qp.context().record, sizeof(Be32), false});
    }
    add_wqe_extents(qp, rq.fetched, wanted, qp.context().relaxed_rings != 0 && !with_record, extents);
    ++fetches_;
    rq.fetching = true;
    reader_.read({Ref{qp}, &qp, with_record, now()}, extents, pcie::Purpose::receive_wqe);
}

/// The chip keeps the latest that it has read. Of the others, the share that does not fit has left.
bool ReceiveQueues::has_left(const ReceiveWqe& wqe) {
    const std::uint32_t room = chip_.params.receive_wqe_cache_entries;
    return room != 0 && held_ > room && wqe.serial + room <= arrivals_ && evictions_.below(held_) >= room;
}

void ReceiveQueues::recall(QueuePair& qp) {
    constexpr std::size_t at_once = 4;
    ReceiveRing& rq = qp.rq.edit();
    const std::size_t count = std::min(rq.ready.size(), at_once);
    for (std::size_t i = 1; i < count; ++i) {
        rq.ready[i].serial = ++arrivals_;
    }
    rq.ready.front().serial = UINT64_MAX / 2;  // it stays for the message that waits for it
    const auto first = static_cast<std::uint16_t>(rq.fetched - rq.ready.size());
    Extents extents;
    add_wqe_extents(qp, first, count, qp.context().relaxed_rings != 0, extents);
    ++misses_;
    rq.recalled = caches->read_again(extents, pcie::Purpose::receive_wqe);
    caches->then(rq.recalled, [this, &qp] { receive->resume_queue(qp); });
}

void ReceiveQueues::on_fetched(QueuePair& qp, const Fetch& fetch_note, ByteView bytes) {
    ReceiveRing& rq = qp.rq.edit();
    rq.fetching = false;
    if (fetch_note.with_record) {
        const auto posted = static_cast<std::uint16_t>(load<Be32>(bytes));
        const bool believable = static_cast<std::uint16_t>(posted - rq.fetched) <= entries_of(qp);
        rq.posted = believable ? posted : rq.posted;
        rq.empty_at = fetch_note.issued;
        bytes = bytes.subspan(sizeof(Be32));
    }
    for (; !bytes.empty() && unfetched(rq) > 0; bytes = bytes.subspan(stride_of(qp))) {
        ReceiveWqe& wqe = rq.ready.push(parse(bytes.first(stride_of(qp)), rq.fetched++, qp.context().type));
        wqe.parsed = parser->occupy().ready;
        wqe.serial = ++arrivals_;
        ++held_;
    }
    if (qp.state() == abi::QpState::error) {
        flush(qp);
    }
    if (rq.look_again) {
        fetch(qp);
    } else if (std::exchange(rq.seems_below_limit, false) && is_below_limit(rq)) {
        rq.limit = 0;
        events->raise(abi::EventType::shared_queue_limit, qp.number);
    }
}

void ReceiveQueues::on_error(QueuePair& qp) {
    if (&qp.rq_owner() != &qp) {
        flush(qp);
        completions->raise_after_completions(qp, abi::EventType::last_wqe_reached);
        return;
    }
    // The flag commits before the record is read. So either this read sees a new receive, or its poster sees the flag.
    dma->write(qp.context().record + offsetof(abi::QpRecord, in_error), view_of(Be32{1}), {pcie::Purpose::record});
    flush(qp);
    look_again(qp);
}

void ReceiveQueues::flush(QueuePair& qp) {
    ReceiveRing& rq = qp.rq.edit();
    while (rq.claimed) {
        fail(qp, release(qp), abi::Syndrome::flushed);
    }
    held_ -= rq.ready.size();
    while (!rq.ready.empty()) {
        fail(qp, rq.ready.pop().index, abi::Syndrome::flushed);
    }
    while (unfetched(rq) > 0 && !rq.fetching) {
        fail(qp, rq.fetched++, abi::Syndrome::flushed);
    }
}

}  // namespace rnicsim::nic
