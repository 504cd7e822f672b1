// The algorithms of collectives, played with queues in the place of a network.
#include <bit>
#include <deque>
#include <map>
#include <numeric>

#include "testbenches/workloads/collective/work_area.h"
#include "tests/support/catch.h"

namespace rnicsim::collective {
namespace {

/// Plays one operation, a slice at a time. `meddle` sees each message, with its number, on its way.
struct PaperNetwork {
    using Meddler = std::function<void(std::uint64_t, ByteVector&)>;

    explicit PaperNetwork(const Plan::Shape& shape, Meddler meddler = {})
        : plan{shape}, inputs{1, shape.ranks}, meddle{std::move(meddler)}, sent(shape.ranks), checked(shape.ranks) {
        for (unsigned rank = 0; rank < shape.ranks; ++rank) {
            areas.emplace_back(plan, inputs, rank);
        }
        for (std::uint64_t slice = 0; slice < plan.slices(); ++slice) {
            std::vector<std::uint32_t> next(shape.ranks);
            for (bool has_moved = true; std::exchange(has_moved, false);) {
                for (unsigned rank = 0; rank < shape.ranks; ++rank) {
                    for (; next[rank] < plan.steps() && take_step(rank, slice, next[rank]); ++next[rank]) {
                        has_moved = true;
                    }
                }
            }
            is_stuck |= std::ranges::count(next, plan.steps()) != shape.ranks ||
                        std::ranges::any_of(queues, [](const auto& queue) { return !queue.second.empty(); });
        }
    }

    bool take_step(unsigned rank, std::uint64_t slice, std::uint32_t index) {
        const Step step = plan.step(rank, slice, index);
        if (step.receive && queues[{step.receive->peer, rank}].empty()) {
            return false;
        }
        const auto read = [&](ByteSpan bytes) {
            auto& queue = queues[{step.receive->peer, rank}];
            is_stuck |= queue.front().size() != bytes.size();
            copy_bytes(queue.front(), bytes);
            queue.pop_front();
        };
        wrong += areas[rank].work(step, 0, slice, read).is_right ? 0 : 1;
        checked[rank] += plan.span(slice, step.result).bytes();
        if (step.send) {
            const ByteView bytes = areas[rank].outgoing(step, slice);
            ByteVector& message = queues[{rank, step.send->peer}].emplace_back(bytes.begin(), bytes.end());
            is_stuck |= !std::ranges::binary_search(plan.peers(rank), step.send->peer);
            largest = std::max(largest, Bytes{bytes.size()});
            sent[rank] += std::ssize(bytes);
            if (meddle) {
                meddle(messages, message);
            }
            ++messages;
        }
        return true;
    }

    Plan plan;
    Inputs inputs;
    Meddler meddle;
    std::vector<WorkArea> areas;
    std::map<std::pair<unsigned, unsigned>, std::deque<ByteVector>> queues;
    std::vector<std::int64_t> sent;
    std::vector<std::int64_t> checked;
    Bytes largest;
    std::uint64_t messages = 0;
    std::uint64_t wrong = 0;
    bool is_stuck = false;
};

std::vector<Plan::Shape> shapes_for(const std::vector<unsigned>& rank_counts, Bytes size) {
    std::vector<Plan::Shape> shapes;
    for (const Op op : {Op::all_reduce, Op::all_gather, Op::reduce_scatter, Op::all_to_all, Op::broadcast}) {
        for (const Algorithm algorithm : {Algorithm::ring, Algorithm::tree, Algorithm::halving_doubling}) {
            for (const unsigned ranks : rank_counts) {
                const bool fits = algorithm != Algorithm::halving_doubling || std::has_single_bit(ranks);
                if (Plan::can_do(algorithm, op) && fits && size >= Plan::least_size(op, ranks)) {
                    shapes.push_back({op, algorithm, ranks, ranks / 3, size, 256_B, 4});
                }
            }
        }
    }
    return shapes;
}

TEST_CASE("each algorithm leaves each rank with all of its result, in the least bytes that can", "[collective]") {
    for (const Bytes size : {4_B, 68_B, 5004_B}) {
        for (const Plan::Shape& shape : shapes_for({2, 3, 4, 5, 6, 7, 8, 11, 16}, size)) {
            CAPTURE(shape.op, shape.algorithm, shape.ranks, size.count());
            const PaperNetwork played{shape};
            const std::int64_t whole = played.plan.size().count();
            const std::int64_t share = whole / shape.ranks;
            const std::map<Op, std::pair<std::int64_t, std::int64_t>> result_and_sent{
                {Op::all_reduce, {whole, 2 * whole}},
                {Op::all_gather, {whole, whole}},
                {Op::reduce_scatter, {share, whole}},
                {Op::all_to_all, {whole - share, whole}},
                {Op::broadcast, {whole, whole}}};
            const auto [result, sent_by_each] = result_and_sent.at(shape.op);
            CHECK((!played.is_stuck && played.wrong == 0));
            CHECK(played.checked == std::vector<std::int64_t>(shape.ranks, result));
            CHECK(std::accumulate(played.sent.begin(), played.sent.end(), std::int64_t{0}) ==
                  sent_by_each * (shape.ranks - 1));
            CHECK(played.largest <= std::min(256_B, played.plan.largest_message()));
            CHECK(size - played.plan.size() < Plan::least_size(shape.op, shape.ranks));
        }
    }
}

TEST_CASE("in the two trees no rank sends more than twice the array, or more than once for a broadcast",
          "[collective]") {
    for (const unsigned ranks : {2U, 5U, 8U, 9U, 14U}) {
        for (const Op op : {Op::all_reduce, Op::broadcast}) {
            const PaperNetwork played{{op, Algorithm::tree, ranks, 1, 4_KiB, 256_B, 4}};
            CHECK(Bytes{std::ranges::max(played.sent)} <= (op == Op::all_reduce ? 8_KiB : 4_KiB));
        }
    }
}

TEST_CASE("a changed bit, or bytes that are missing or misplaced, make a result wrong wherever it is", "[collective]") {
    for (const Plan::Shape& shape : shapes_for({3, 4}, 1200_B)) {
        for (std::uint64_t victim = PaperNetwork{shape}.messages; victim-- > 0;) {
            CAPTURE(shape.op, shape.algorithm, shape.ranks, victim);
            const auto wrong_after = [&](const std::function<void(ByteVector&)>& damage) {
                return PaperNetwork{shape,
                                    [&](std::uint64_t number, ByteVector& bytes) {
                                        if (number == victim) {
                                            damage(bytes);
                                        }
                                    }}
                    .wrong;
            };
            CHECK(wrong_after([&](ByteVector& bytes) { bytes[victim * 37 % bytes.size()] ^= 0x80U; }) > 0);
            CHECK(wrong_after([](ByteVector& bytes) { std::fill(bytes.end() - 4, bytes.end(), 0); }) > 0);
            CHECK(wrong_after([](ByteVector& bytes) { std::rotate(bytes.begin(), bytes.begin() + 4, bytes.end()); }) >
                  0);
        }
    }
}

}  // namespace
}  // namespace rnicsim::collective
