// The arithmetic of a collective, and the check of its results. Plain logic.
#pragma once

#include <functional>

#include "sim/base/bytes.h"
#include "testbenches/workloads/collective/plan.h"

namespace rnicsim::collective {

/// Every rank's input, of which nothing is stored: an element is its rank's factor times a number that stands for its
/// place and its operation. The sum over the ranks then has the same form, and a piece that is stale, misplaced,
/// missing or added twice changes it.
class Inputs {
public:
    Inputs(std::uint64_t seed, unsigned ranks);

    /// For nothing, that of the sum.
    [[nodiscard]] Element factor(std::optional<unsigned> rank) const { return rank ? factors_[*rank] : sum_; }
    static Element place(std::uint64_t operation, std::uint64_t element) {
        return static_cast<Element>((operation + 1) * 0x9e37'79b9U + element);
    }

private:
    std::vector<Element> factors_;
    Element sum_ = 0;
};

/// What one strand of a rank holds of its slice.
class WorkArea {
public:
    /// Fills its argument with the message that has come.
    using Reader = std::function<void(ByteSpan)>;
    struct Outcome {
        bool is_right = true;  ///< Whether the step's result is, if it has one.
        Bytes added;
    };

    WorkArea(const Plan& plan, const Inputs& inputs, unsigned rank);

    /// Does all of a step but its send.
    Outcome work(const Step& step, std::uint64_t operation, std::uint64_t slice, const Reader& read);
    /// What the step sends, after `work`.
    ByteView outgoing(const Step& step, std::uint64_t slice);

private:
    std::span<Element> held(const Step& step, std::uint64_t slice, Parts parts);
    bool is_right(const Step& step, std::uint64_t operation, std::uint64_t slice);

    const Plan& plan_;
    const Inputs& inputs_;
    unsigned rank_;
    std::vector<Element> elements_;
};

}  // namespace rnicsim::collective
