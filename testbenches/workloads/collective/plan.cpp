#include "testbenches/workloads/collective/plan.h"

#include <algorithm>
#include <bit>

#include "testbenches/workloads/collective/algorithms.h"

namespace rnicsim::collective {
namespace {

/// The bounds of the chunk that the plan chooses itself.
constexpr Bytes usual_chunk = 64_KiB;
constexpr Bytes least_useful_chunk = 16_KiB;

bool divides_among_ranks(Op op) { return op != Op::all_reduce && op != Op::broadcast; }

/// Where piece `index` of `pieces` equal ones begins.
std::uint64_t boundary(std::uint64_t total, std::uint64_t index, std::uint64_t pieces) {
    return static_cast<std::uint64_t>(WideInt{total} * index / pieces);
}

}  // namespace

bool Plan::can_do(Algorithm algorithm, Op op) {
    switch (algorithm) {
        case Algorithm::tree: return !divides_among_ranks(op);
        case Algorithm::halving_doubling: return op != Op::all_to_all && op != Op::broadcast;
        default: return true;
    }
}

Bytes Plan::least_size(Op op, unsigned ranks) { return Bytes{sizeof(Element) * (divides_among_ranks(op) ? ranks : 1)}; }

Plan::Plan(const Shape& asked)
    : shape{asked},
      parts_{shape.algorithm == Algorithm::tree || shape.op == Op::broadcast ? 1 : shape.ranks},
      parts_in_message_{shape.algorithm == Algorithm::halving_doubling ? shape.ranks / 2 : 1},
      unit_{divides_among_ranks(shape.op) ? shape.ranks : 1},
      units_{static_cast<std::uint64_t>(shape.size.count()) / sizeof(Element) / unit_},
      slices_{slices_for(shape.chunk.value_or(usual_chunk))} {
    if (!shape.chunk) {
        // Smaller chunks give every strand as much to do, so that one's latency hides behind the others' bytes.
        slices_ = std::min(round_up<std::uint64_t>(slices_, shape.depth), slices_for(least_useful_chunk));
    }
}

std::uint64_t Plan::slices_for(Bytes chunk) const {
    const std::uint64_t elements = static_cast<std::uint64_t>(chunk.count()) / sizeof(Element);
    return divide_up(units_, std::max<std::uint64_t>(1, elements * parts_ / parts_in_message_ / unit_));
}

double Plan::bus_factor() const {
    const double others = (shape.ranks - 1.0) / shape.ranks;
    if (shape.op == Op::broadcast) {
        return 1;
    }
    return shape.op == Op::all_reduce ? 2 * others : others;
}

std::uint32_t Plan::strands() const {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(shape.depth, slices_));
}

std::uint32_t Plan::steps() const {
    if (shape.algorithm == Algorithm::tree) {
        return tree_steps;
    }
    if (shape.op == Op::broadcast) {
        return 1;
    }
    if (shape.op == Op::all_to_all) {
        return 2 * (shape.ranks - 1);
    }
    const std::uint32_t each_way =
        shape.algorithm == Algorithm::ring ? shape.ranks - 1 : static_cast<unsigned>(std::countr_zero(shape.ranks));
    return (shape.op == Op::all_reduce ? 2 : 1) * each_way + 1;
}

Bytes Plan::largest_message() const {
    return Bytes{divide_up(divide_up(units_, slices_) * unit_ * parts_in_message_, parts_) * sizeof(Element)};
}

std::uint64_t Plan::work_elements() const {
    return static_cast<std::uint64_t>(largest_message().count()) / sizeof(Element) *
           (shape.algorithm == Algorithm::halving_doubling ? 2 : 1);
}

Step Plan::full_step(unsigned rank, std::uint64_t slice, std::uint32_t index) const {
    if (shape.algorithm == Algorithm::tree) {
        return tree_step(shape, rank, slice % 2, index);
    }
    if (shape.algorithm == Algorithm::halving_doubling) {
        return halving_doubling_step(shape, rank, index);
    }
    if (shape.op == Op::broadcast) {
        return chain_step(shape, rank);
    }
    return shape.op == Op::all_to_all ? shift_step(shape, rank, index) : ring_step(shape, rank, index);
}

Step Plan::step(unsigned rank, std::uint64_t slice, std::uint32_t index) const {
    Step step = full_step(rank, slice, index);
    for (std::optional<Message>* message : {&step.receive, &step.send}) {
        if (*message && span(slice, (*message)->parts).count == 0) {
            message->reset();
        }
    }
    return step;
}

Span Plan::span(std::uint64_t slice, Parts parts) const {
    const std::uint64_t first = boundary(units_, slice, slices_) * unit_;
    const std::uint64_t length = boundary(units_, slice + 1, slices_) * unit_ - first;
    const std::uint64_t offset = length * parts.first / parts_;
    return {first + offset, length * (parts.first + parts.count) / parts_ - offset};
}

std::optional<unsigned> Plan::origin(const Step& step, std::uint32_t part) const {
    switch (shape.op) {
        case Op::all_gather: return part;
        case Op::all_to_all: return step.receive.value().peer;
        case Op::broadcast: return shape.root;
        default: return std::nullopt;
    }
}

std::vector<unsigned> Plan::peers(unsigned rank) const {
    std::vector<unsigned> all;
    // Only the trees differ between slices, and they take turns.
    for (std::uint64_t slice = 0; slice < std::min<std::uint64_t>(slices_, 2); ++slice) {
        for (std::uint32_t index = 0; index < steps(); ++index) {
            const Step step = full_step(rank, slice, index);
            for (const std::optional<Message>& message : {step.receive, step.send}) {
                if (message) {
                    all.push_back(message->peer);
                }
            }
        }
    }
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
}

}  // namespace rnicsim::collective
