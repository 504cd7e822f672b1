#pragma once

#include <optional>

#include <boost/range/irange.hpp>

#include "models/nic/context/wqe.h"
#include "models/wire/opcode.h"
#include "models/wire/psn.h"
#include "sim/base/fifo.h"
#include "sim/base/pool.h"

namespace rnicsim::nic {

/// The WQEs of a send queue from parsing to completion, and their PSNs: which are acknowledged, and which goes next.
class SendWindow {
public:
    void start_at(wire::Psn psn) { unacknowledged_ = next_ = sent_end_ = awaited_end_ = assigned_ = psn.value(); }

    /// After a flush, goes on beyond the PSNs of all that was flushed.
    void skip_flushed() { unacknowledged_ = next_ = sent_end_ = awaited_end_ = assigned_; }

    void add(Pool<Wqe>::Handle wqe, std::uint32_t mtu) {
        wqe->first_psn = assigned_;
        wqe->receive_number = receives_;
        receives_ += wqe->takes_receive() ? 1U : 0U;
        wqe->wqe_psn = wqes_.empty() || wqes_.back()->is_last_part ? assigned_ : wqes_.back()->wqe_psn;
        wqe->end_psn = assigned_ += wqe->changes_key() ? 0 : wire::packets_for(wqe->length, mtu);
        wqes_.push(std::move(wqe));
    }

    [[nodiscard]] const Wqe* oldest() const { return wqes_.empty() ? nullptr : wqes_.front().get(); }
    Wqe* oldest() { return wqes_.empty() ? nullptr : wqes_.front().get(); }
    /// The WQE that `next` belongs to.
    [[nodiscard]] const Wqe* current() const { return sent_wqes_ < wqes_.size() ? wqes_[sent_wqes_].get() : nullptr; }
    Wqe* current() { return sent_wqes_ < wqes_.size() ? wqes_[sent_wqes_].get() : nullptr; }
    /// The PSN must be outstanding.
    Wqe& holder_of(std::uint64_t psn) {
        const auto indices = boost::irange(wqes_.size());
        const auto ends_before = [&](std::size_t index) { return wqes_[index]->end_psn <= psn; };
        return *wqes_[*std::partition_point(indices.begin(), indices.end(), ends_before)];
    }

    [[nodiscard]] std::uint64_t next() const { return next_; }
    [[nodiscard]] std::uint64_t unacknowledged() const { return unacknowledged_; }
    [[nodiscard]] bool is_resending() const { return next_ < sent_end_; }
    [[nodiscard]] bool has_started(const Wqe& wqe) const { return wqe.wqe_psn < sent_end_; }
    [[nodiscard]] std::uint32_t fetches_outstanding() const { return fetches_; }
    /// Whether a packet that asked for an answer has had none.
    [[nodiscard]] bool awaits_answer() const { return unacknowledged_ < awaited_end_; }

    /// The PSN that a response names, if it is outstanding.
    [[nodiscard]] std::optional<std::uint64_t> outstanding(wire::Psn psn) const {
        const std::uint64_t unwrapped = unacknowledged_ + psn.since(wire::Psn{unacknowledged_});
        return unwrapped < sent_end_ ? std::optional{unwrapped} : std::nullopt;
    }

    /// A packet of the current WQE has used the PSNs up to `end`.
    void sent(std::uint64_t end, bool asks_for_answer) {
        next_ = end;
        sent_end_ = std::max(sent_end_, end);
        awaited_end_ = asks_for_answer ? end : awaited_end_;
        if (const Wqe& wqe = *current(); end == wqe.end_psn) {
            fetches_ += wqe.fetches() ? 1U : 0U;
            ++sent_wqes_;
        }
    }

    /// `end` lies in the oldest WQE, or just after it.
    void acknowledge(std::uint64_t end) {
        unacknowledged_ = end;
        next_ = std::max(next_, end);
    }

    Pool<Wqe>::Handle retire() {
        if (sent_wqes_ > 0) {
            fetches_ -= oldest()->fetches() ? 1U : 0U;
            --sent_wqes_;
        }
        return wqes_.pop();
    }

    void go_back() {
        next_ = awaited_end_ = unacknowledged_;
        sent_wqes_ = 0;
        fetches_ = 0;
    }

private:
    Fifo<Pool<Wqe>::Handle> wqes_;
    std::size_t sent_wqes_ = 0;
    std::uint32_t fetches_ = 0;
    std::uint32_t receives_ = 0;
    std::uint64_t unacknowledged_ = 0;
    std::uint64_t next_ = 0;
    std::uint64_t sent_end_ = 0;
    std::uint64_t awaited_end_ = 0;
    std::uint64_t assigned_ = 0;
};

}  // namespace rnicsim::nic
