#include "testbenches/workloads/collective/rank.h"

namespace rnicsim::collective {
namespace {

/// In immediate data, and in the tag of a WRITE. The bits below it are a slot.
constexpr std::uint32_t leave_mark = 1U << 30U;

}  // namespace

Rank::Rank(Group& group, unsigned index)
    : group_{group},
      plan_{group.plan},
      index_{index},
      peers_{plan_.peers(index)},
      qps_{group.params.qps_for(plan_)},
      station_{group.system.host(host_of(index)), group.params.connections, group.staging.size(),
               2 * peers_.size() * qps_ * group.staging.queue_depth} {
    for (std::uint32_t strand = 0; strand < plan_.strands(); ++strand) {
        const Cursor first{.slice = strand};
        strands_.push_back({.index = strand, .area{plan_, group.inputs, index}, .next = first, .next_to_allow = first});
    }
    for (std::uint32_t slot = group.staging.slots; slot-- > 0;) {
        free_sources_.push_back(slot);
    }
}

void Rank::connect(std::deque<Rank>& ranks) {
    // In this order each rank gets its QPs in the order of its peers.
    for (Rank& rank : ranks) {
        const Station::Depths depths{rank.group_.staging.queue_depth, rank.group_.staging.queue_depth};
        for (const unsigned peer : rank.peers_) {
            for (std::uint32_t qp = 0; peer > rank.index_ && qp < rank.qps_; ++qp) {
                Station::connect({&rank.station_, &ranks[peer].station_}, {depths, depths},
                                 rank.group_.params.connections.options());
            }
        }
        for (Strand& strand : rank.strands_) {
            for (std::uint32_t slot = 0; slot < Staging::slots_of_a_strand; ++slot) {
                if (const auto leave = rank.allow_next(strand)) {
                    ranks[leave->peer].strands_[strand.index].leaves.push_back({rank.index_, leave->slot});
                }
            }
        }
    }
}

std::uint32_t Rank::qp_to(unsigned peer, const Strand& strand) const {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(peers_, peer) - peers_.begin()) * qps_ +
           strand.index % qps_;
}

void Rank::move_on(const Strand& strand, Cursor& cursor) const {
    if (++cursor.step == plan_.steps()) {
        cursor = cursor.slice + strands_.size() < plan_.slices()
                     ? Cursor{cursor.operation, cursor.slice + strands_.size()}
                     : Cursor{cursor.operation + 1, strand.index};
    }
}

std::optional<Rank::Leave> Rank::allow_next(Strand& strand) {
    Cursor& cursor = strand.next_to_allow;
    // A strand that receives nothing in its first operation never does.
    while (cursor.operation < (strand.allowed > 0 ? group_.params.count : 1)) {
        const Step step = plan_.step(index_, cursor.slice, cursor.step);
        move_on(strand, cursor);
        if (step.receive) {
            const auto turn = static_cast<std::uint32_t>(strand.allowed++ % Staging::slots_of_a_strand);
            return Leave{step.receive->peer, strand.index * Staging::slots_of_a_strand + turn};
        }
    }
    return std::nullopt;
}

void Rank::run() {
    computed_.until = now();
    for (; operation_ < group_.params.count; ++operation_) {
        begin_operation();
        while (strands_at_work_ > 0 && !group_.error) {
            poll_or_wait();
        }
        if (group_.error) {
            return;
        }
        for (const Strand& strand : strands_) {
            computed_.wait_for(strand.trail);
        }
        computed_.extend(Leg::software, host_of(index_), host_of(index_), now());
        group_.on_finished(operation_, computed_);
    }
    while (station_.outstanding() > 0 && !group_.error) {
        poll_or_wait();
    }
}

double Rank::operations_done() const {
    const Cursor& at = strands_.front().next;
    const double slices = static_cast<double>(at.slice) + 1.0 * plan_.strands() * at.step / plan_.steps();
    return static_cast<double>(at.operation) + std::min(1.0, slices / static_cast<double>(plan_.slices()));
}

void Rank::begin_operation() {
    const CollectiveParams& params = group_.params;
    spend(Leg::compute, params.compute, computed_);
    spend(Leg::straggler, params.straggler == host_of(index_) ? params.straggler_delay : Time{}, computed_);
    strands_at_work_ = strands_.size();
    for (Strand& strand : strands_) {
        strand.trail = computed_;
        advance(strand);
    }
}

void Rank::spend(Leg leg, Time duration, Trail& trail) {
    if (duration > Time{}) {
        const unsigned host = host_of(index_);
        trail.wait_for(computed_);
        trail.extend(Leg::software, host, host, now());
        station_.host().cpu().spend(duration);
        trail.extend(leg, host, host, now());
        computed_ = trail;
        is_behind_ = true;
    }
}

void Rank::advance(Strand& strand) {
    while (strand.next.operation == operation_ && operation_ < group_.params.count) {
        const Step step = plan_.step(index_, strand.next.slice, strand.next.step);
        strand.has_worked = strand.has_worked || work(strand, step);
        if (!strand.has_worked || (step.send && !send(strand, step))) {
            return;
        }
        strand.has_worked = false;
        move_on(strand, strand.next);
        strands_at_work_ -= strand.next.operation - operation_;
    }
}

bool Rank::work(Strand& strand, const Step& step) {
    const auto turn = static_cast<std::uint32_t>(strand.received % Staging::slots_of_a_strand);
    std::optional<Arrival>& arrival = strand.arrivals.at(turn);
    if (step.receive && !arrival) {
        return false;
    }
    bool is_whole = true;
    const WorkArea::Outcome outcome = strand.area.work(step, operation_, strand.next.slice, [&](ByteSpan bytes) {
        station_.load(group_.staging.landing(strand.index * Staging::slots_of_a_strand + turn), bytes);
        is_whole = arrival->length == bytes.size();
        strand.trail.wait_for(arrival->trail);
    });
    group_.wrong_chunks += outcome.is_right && is_whole ? 0 : 1;
    if (const auto rate = group_.params.reduce_rate) {
        spend(Leg::reduce, outcome.added / *rate, strand.trail);
    }
    if (!step.receive) {
        return true;
    }
    arrival.reset();
    ++strand.received;
    ++group_.chunks[index_];
    if (const auto leave = allow_next(strand)) {
        strand.trail.extend(Leg::software, host_of(index_), host_of(index_), now());
        group_.tag(index_, leave->slot) = strand.trail;
        station_.write(qp_to(leave->peer, strand), {.tag = leave_mark, .immediate = leave_mark | leave->slot});
    }
    return true;
}

bool Rank::send(Strand& strand, const Step& step) {
    const unsigned peer = step.send->peer;
    const auto leave = std::ranges::find(strand.leaves, peer, &Leave::peer);
    if (leave == strand.leaves.end()) {
        return false;
    }
    if (free_sources_.empty()) {
        if (!std::exchange(strand.lacks_source, true)) {
            without_source_.push(strand.index);
        }
        return false;
    }
    const std::uint32_t source = free_sources_.back();
    const std::uint32_t target = leave->slot;
    free_sources_.pop_back();
    strand.trail.wait_for(leave->trail);
    strand.leaves.erase(leave);
    strand.trail.extend(Leg::software, host_of(index_), host_of(index_), now());
    group_.tag(peer, target) = strand.trail;

    const ByteView bytes = strand.area.outgoing(step, strand.next.slice);
    station_.store(group_.staging.source(source), bytes);
    station_.write(qp_to(peer, strand),
                   {source, group_.staging.source(source), group_.staging.landing(target), length_of(bytes), target});
    ++group_.chunks[index_];
    return true;
}

void Rank::poll_or_wait() {
    const auto completions = station_.poll();
    const bool was_behind = std::exchange(is_behind_, false);
    for (const Station::Completion& completion : completions) {
        on_completion(completion, was_behind || is_behind_);
    }
    is_behind_ |= was_behind && completions.size() == Station::poll_batch;
    if (completions.empty() && !group_.error) {
        station_.wait();
    }
    station_.refill();
}

void Rank::on_completion(const Station::Completion& completion, bool has_waited) {
    if (completion.status != IBV_WC_SUCCESS) {
        group_.fail(completion.status);
        return;
    }
    const unsigned peer = peers_[completion.qp / qps_];
    const std::uint32_t slot = completion.tag & ~leave_mark;
    const bool is_leave = slot != completion.tag;
    // What has waited in the CQ while the thread computed was held up by that, and not on its way.
    const auto arrived = [&](Trail trail, Leg leg, unsigned from, unsigned to) {
        if (has_waited) {
            return computed_;
        }
        trail.extend(leg, host_of(from), host_of(to), now());
        return trail;
    };
    if (completion.is_receive) {
        Strand& strand = strands_.at(slot / Staging::slots_of_a_strand);
        if (is_leave) {
            strand.leaves.push_back({peer, slot, arrived(group_.tag(peer, slot), Leg::room, index_, peer)});
        } else {
            strand.arrivals.at(slot % Staging::slots_of_a_strand) = {
                completion.length, arrived(group_.tag(index_, slot), Leg::transfer, peer, index_)};
        }
        advance(strand);
    } else if (!is_leave) {
        free_sources_.push_back(slot);
        if (!without_source_.empty()) {
            Strand& strand = strands_[without_source_.pop()];
            strand.lacks_source = false;
            strand.trail.wait_for(arrived(strand.trail, Leg::room, index_, peer));
            advance(strand);
        }
    }
}

}  // namespace rnicsim::collective
