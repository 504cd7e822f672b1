// What each rank sends, receives and adds in one collective operation. Plain logic.
//
// The array is cut into slices, each of which is a small collective of its own, and a slice into parts. So a rank
// never holds more than a few chunks, however large the array is.
#pragma once

#include <optional>
#include <vector>

#include "sim/base/units.h"

namespace rnicsim::collective {

enum class Op : std::uint8_t { all_reduce, all_gather, reduce_scatter, all_to_all, broadcast };
enum class Algorithm : std::uint8_t { ring, tree, halving_doubling };

/// Elements have the size of a float, and are added as integers so that the order does not matter.
using Element = std::uint32_t;

/// Neighbouring parts of a slice.
struct Parts {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
};

/// Neighbouring elements of the array.
struct Span {
    std::uint64_t first = 0;
    std::uint64_t count = 0;

    [[nodiscard]] std::uint32_t bytes() const { return static_cast<std::uint32_t>(count * sizeof(Element)); }
};

struct Message {
    unsigned peer = 0;
    Parts parts;
};

/// A rank does these in their order, to a work area that begins with the part `base`.
struct Step {
    std::uint32_t base = 0;
    std::optional<Message> receive;
    bool adds = false;  ///< Whether what it receives is added to the work area, or replaces it.
    Parts own;          ///< Of the rank's input: added to what the step has received, or else stored.
    Parts result;       ///< What is final then.
    std::optional<Message> send;
};

class Plan {
public:
    struct Shape {
        Op op = Op::all_reduce;
        Algorithm algorithm = Algorithm::ring;
        unsigned ranks = 2;
        unsigned root = 0;
        Bytes size;
        std::optional<Bytes> chunk;
        std::uint32_t depth = 1;
    };

    /// The algorithm must suit the operation and the number of ranks, and `size` must be at least `least_size`.
    explicit Plan(const Shape& asked);

    static bool can_do(Algorithm algorithm, Op op);
    static Bytes least_size(Op op, unsigned ranks);

    /// The size, rounded down to whole elements, and to as many for each rank where the operation divides it.
    [[nodiscard]] Bytes size() const { return Bytes{units_ * unit_ * sizeof(Element)}; }
    /// What turns size over time into the bus bandwidth of nccl-tests.
    [[nodiscard]] double bus_factor() const;
    [[nodiscard]] std::uint64_t slices() const { return slices_; }
    /// The slices that are under way at once. Strand s does slices s, s + strands, and so on.
    [[nodiscard]] std::uint32_t strands() const;
    /// Of each slice.
    [[nodiscard]] std::uint32_t steps() const;
    /// These two are upper bounds.
    [[nodiscard]] Bytes largest_message() const;
    [[nodiscard]] std::uint64_t work_elements() const;

    /// It has no message that would be empty.
    [[nodiscard]] Step step(unsigned rank, std::uint64_t slice, std::uint32_t index) const;
    [[nodiscard]] Span span(std::uint64_t slice, Parts parts) const;
    /// The rank whose input a part of the step's result must equal, or nothing for the sum of all.
    [[nodiscard]] std::optional<unsigned> origin(const Step& step, std::uint32_t part) const;
    /// Those that a rank may exchange messages with, in rising order.
    [[nodiscard]] std::vector<unsigned> peers(unsigned rank) const;

    const Shape shape;

private:
    [[nodiscard]] Step full_step(unsigned rank, std::uint64_t slice, std::uint32_t index) const;
    [[nodiscard]] std::uint64_t slices_for(Bytes chunk) const;

    std::uint32_t parts_;             ///< Of each slice.
    std::uint32_t parts_in_message_;  ///< At most.
    std::uint64_t unit_;              ///< The elements of a slice are a multiple of this.
    std::uint64_t units_;
    std::uint64_t slices_;
};

}  // namespace rnicsim::collective
