#pragma once

#include <optional>
#include <utility>

#include "models/abi/memory.h"
#include "models/nic/cache/replacement.h"

namespace rnicsim::nic {

/// The number of a fetch from host memory. Fetches end in the order of their numbers, and 0 has always ended.
using Ticket = std::uint64_t;

/// Something whose home is in host memory, and that a cache may hold.
struct CacheLine {
    BusAddress home = 0;
    Ticket fetch = 0;        ///< The one that brought it, or is bringing it.
    std::uint32_t slot = 0;  ///< Where it was put last. Another line may have taken that since.
};

/// Which lines are on the chip: any line may take any slot. A line must be dropped before it moves or ends.
class Cache {
public:
    Cache(std::uint32_t slots, std::unique_ptr<Replacement> policy) : slots_{slots}, policy_{std::move(policy)} {}

    [[nodiscard]] bool has_room() const { return !free_.empty() || lines_.size() < slots_; }
    [[nodiscard]] bool holds(const CacheLine& line) const {
        return line.slot < lines_.size() && lines_[line.slot].line == &line;
    }
    void use(const CacheLine& line) { policy_->used(line.slot); }

    /// Returns the home of the line that had to go, if any.
    std::optional<BusAddress> insert(CacheLine& line) {
        if (!free_.empty()) {
            line.slot = free_.back();
            free_.pop_back();
        } else if (lines_.size() < slots_) {
            line.slot = static_cast<std::uint32_t>(lines_.size());
            lines_.emplace_back();
        } else {
            line.slot = policy_->victim(slots_);
        }
        const Slot evicted = std::exchange(lines_[line.slot], {&line, line.home});
        use(line);
        return evicted.line != nullptr ? std::optional{evicted.home} : std::nullopt;
    }

    void drop(const CacheLine& line) {
        if (holds(line)) {
            lines_[line.slot] = {};
            free_.push_back(line.slot);
        }
    }

private:
    /// It has all that an eviction needs, since the victim is what the simulating machine's own caches lack too.
    struct Slot {
        const CacheLine* line = nullptr;
        BusAddress home = 0;
    };

    std::uint32_t slots_;
    std::unique_ptr<Replacement> policy_;
    std::vector<Slot> lines_;
    std::vector<std::uint32_t> free_;
};

}  // namespace rnicsim::nic
