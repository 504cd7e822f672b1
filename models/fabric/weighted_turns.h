#pragma once

#include <bit>

#include "models/wire/ethernet.h"

namespace rnicsim::fabric {

/// The number of the highest bit that is set. There must be one.
constexpr unsigned highest_bit(unsigned bits) { return static_cast<unsigned>(std::bit_width(bits)) - 1; }

/// For each priority. Those with 0 are strict: they go before the others, the highest first.
using EtsWeights = std::array<std::uint8_t, wire::priorities>;

/// Shares something among the priorities by their weights, with start-time fair queueing. A priority that has nothing
/// to send saves nothing up.
class WeightedTurns {
public:
    explicit WeightedTurns(const EtsWeights& weights) : weights_{weights} {
        for (unsigned priority = 0; priority < weights.size(); ++priority) {
            weighted_ |= weights[priority] != 0 ? 1U << priority : 0U;
        }
    }

    [[nodiscard]] bool has_weights() const { return weighted_ != 0; }

    /// `ready` has a bit for each priority that could go, and at least one.
    [[nodiscard]] unsigned choose(unsigned ready) const {
        if (const unsigned strict = ready & ~weighted_; strict != 0) {
            return highest_bit(strict);
        }
        unsigned best = highest_bit(ready);
        for (; ready != 0; ready -= std::bit_floor(ready)) {
            best = start_of(highest_bit(ready)) < start_of(best) ? highest_bit(ready) : best;
        }
        return best;
    }

    void charge(unsigned priority, Bytes size) {
        constexpr std::int64_t precision = 4096;
        if (weights_[priority] != 0) {
            now_ = start_of(priority);
            finish_[priority] = now_ + size.count() * precision / weights_[priority];
        }
    }

private:
    [[nodiscard]] std::int64_t start_of(unsigned priority) const { return std::max(finish_[priority], now_); }

    EtsWeights weights_;
    unsigned weighted_ = 0;
    std::int64_t now_ = 0;  ///< Virtual time, in which each priority's bytes count less by its weight.
    std::array<std::int64_t, wire::priorities> finish_{};
};

}  // namespace rnicsim::fabric
