#include "testbenches/workloads/collective/algorithms.h"

#include <array>
#include <bit>

namespace rnicsim::collective {
namespace {

constexpr Parts whole_slice{0, 1};

/// A balanced binary tree whose nodes are 1 to `size` from left to right, so that the odd ones are leaves. 0 is none.
struct InOrderTree {
    unsigned size;

    static unsigned height_bit(unsigned node) { return 1U << static_cast<unsigned>(std::countr_zero(node)); }

    [[nodiscard]] unsigned top() const { return std::bit_floor(size); }
    [[nodiscard]] unsigned parent(unsigned node) const {
        if (node == top()) {
            return 0;
        }
        const unsigned bit = height_bit(node);
        const unsigned above = (node & 2 * bit) != 0 ? node - bit : node + bit;
        return above <= size ? above : parent(above);
    }
    [[nodiscard]] std::array<unsigned, 2> children(unsigned node) const {
        const unsigned left = height_bit(node) / 2;
        unsigned right = left;
        while (node + right > size) {
            right /= 2;
        }
        return {left > 0 ? node - left : 0, right > 0 ? node + right : 0};
    }
};

}  // namespace

Step ring_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index) {
    const unsigned ranks = shape.ranks;
    const bool only_copies = shape.op == Op::all_gather;
    const Parts part{(rank + 2 * ranks - index - (only_copies ? 0 : 1)) % ranks, 1};
    Step step{.base = part.first};
    if (index > 0) {
        step.receive = {(rank + ranks - 1) % ranks, part};
    }
    if (only_copies ? index == 0 : index < ranks) {
        step.own = part;
    }
    if (only_copies || index >= ranks - 1) {
        step.result = part;
    }
    if (index < (shape.op == Op::all_reduce ? 2 : 1) * (ranks - 1)) {
        step.send = {(rank + 1) % ranks, part};
    }
    return step;
}

Step chain_step(const Plan::Shape& shape, unsigned rank) {
    Step step{.result = whole_slice};
    if (rank == shape.root) {
        step.own = whole_slice;
    } else {
        step.receive = {(rank + shape.ranks - 1) % shape.ranks, whole_slice};
    }
    if (const unsigned next = (rank + 1) % shape.ranks; next != shape.root) {
        step.send = {next, whole_slice};
    }
    return step;
}

Step shift_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index) {
    const unsigned distance = index / 2 + 1;
    if (index % 2 == 0) {
        const unsigned to = (rank + distance) % shape.ranks;
        return {.base = to, .own = {to, 1}, .send = Message{to, {to, 1}}};
    }
    return {.base = rank,
            .receive = Message{(rank + shape.ranks - distance) % shape.ranks, {rank, 1}},
            .result = {rank, 1}};
}

Step tree_step(const Plan::Shape& shape, unsigned rank, unsigned tree, std::uint32_t index) {
    // The root of a broadcast stands above both trees, so that it sends each slice only once.
    const bool sums = shape.op == Op::all_reduce;
    const InOrderTree nodes{sums ? shape.ranks : shape.ranks - 1};
    const unsigned first = sums ? 0 : shape.root + 1;
    const auto with = [&](unsigned node) -> std::optional<Message> {
        const unsigned place = (node - 1 + nodes.size - tree) % nodes.size;
        return node != 0 ? std::optional{Message{(first + place) % shape.ranks, whole_slice}} : std::nullopt;
    };
    if (!sums && rank == shape.root) {
        return index == 0 ? Step{.own = whole_slice, .result = whole_slice, .send = with(nodes.top())} : Step{};
    }
    const unsigned node = ((rank + shape.ranks - first) % shape.ranks + tree) % nodes.size + 1;
    const auto [left, right] = nodes.children(node);
    const auto parent = !sums && node == nodes.top() ? Message{shape.root, whole_slice} : with(nodes.parent(node));
    switch (sums || index >= 3 ? index : tree_steps) {
        case 0: return {.own = whole_slice};
        case 1: return {.receive = with(left), .adds = true};
        case 2: return {.receive = with(right), .adds = true, .send = parent};
        case 3: return {.receive = parent, .result = whole_slice, .send = with(left)};
        case 4: return {.send = with(right)};
        default: return {};
    }
}

Step halving_doubling_step(const Plan::Shape& shape, unsigned rank, std::uint32_t index) {
    const auto levels = static_cast<std::uint32_t>(std::countr_zero(shape.ranks));
    const auto block_of = [](unsigned member, unsigned width) { return Parts{member & ~(width - 1), width}; };
    const std::uint32_t at = shape.op == Op::all_gather ? levels + index : index;
    Step step;
    if (index == 0) {
        step.own = block_of(rank, shape.op == Op::all_gather ? 1 : shape.ranks);
    } else if (at <= levels) {
        const unsigned width = shape.ranks >> at;
        step.receive = {rank ^ width, block_of(rank, width)};
        step.adds = true;
    } else {
        const unsigned width = 1U << (at - levels - 1);
        step.result = block_of(rank ^ width, width);
        step.receive = {rank ^ width, step.result};
    }
    if (at == levels) {
        step.result = block_of(rank, 1);
    }
    if (at < levels) {
        const unsigned width = shape.ranks >> (at + 1);
        step.send = {rank ^ width, block_of(rank ^ width, width)};
    } else if (at < 2 * levels && shape.op != Op::reduce_scatter) {
        const unsigned width = 1U << (at - levels);
        step.send = {rank ^ width, block_of(rank, width)};
    }
    return step;
}

}  // namespace rnicsim::collective
