#pragma once

#include <string>
#include <vector>

#include "sim/base/random.h"
#include "sim/base/schema.h"

namespace rnicsim {

/// Message sizes, each drawn in proportion to its weight.
class SizeMix {
public:
    SizeMix() = default;
    /// Takes one size, or `{ SIZE = WEIGHT, ... }`. Throws BadInput.
    SizeMix(std::string_view text, Range<Bytes> range);

    /// Declares a parameter that holds a mix.
    void describe(Schema& s, std::string_view name, Range<Bytes> range, std::string_view description);

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] bool is_mixed() const { return entries_.size() > 1; }
    [[nodiscard]] Bytes smallest() const { return entries_.front().size; }
    [[nodiscard]] Bytes largest() const { return entries_.back().size; }
    [[nodiscard]] bool includes(Bytes size) const {
        return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.size == size; });
    }
    [[nodiscard]] double mean() const;
    Bytes draw(Random& random) const;

private:
    struct Entry {
        Bytes size;
        double weight;
    };

    [[nodiscard]] std::string toml() const;

    std::vector<Entry> entries_;  ///< By size, so that the order in a file does not matter.
    double total_weight_ = 0;
};

}  // namespace rnicsim
