// What selective repeat keeps of the packets that have come before their turn. On a chip that is two bits for each,
// and a slot for each READ and atomic; the rest here is for measurement and the ordering checker.
#pragma once

#include "models/host/burst.h"
#include "models/nic/context/extents.h"
#include "models/wire/roce.h"
#include "sim/base/fifo.h"
#include "sim/base/pool.h"
#include "sim/measure/journey.h"

namespace rnicsim::nic {

/// Told of a write that commits before one which comes earlier in its QP's order, and of that earlier one.
using OrderingChecker = std::function<void(const host::DeviceWrite& later, const host::DeviceWrite& earlier)>;

/// A payload that is on its way to host memory.
struct Placed {
    Extents extents;
    pcie::WriteTimes times;
};

struct EarlyPacket {
    wire::RoceHeaders headers;
    std::uint32_t size = 0;
    Placed placed;
    Milestone arrived;
    Tag tag;
    Passage passage;
};

/// By their distance from the PSN whose turn it is.
class EarlyPackets {
public:
    [[nodiscard]] bool empty() const { return slots_.empty(); }
    [[nodiscard]] EarlyPacket* at(std::size_t distance) const {
        return distance < slots_.size() ? slots_[distance].get() : nullptr;
    }

    EarlyPacket& add(std::size_t distance, Pool<EarlyPacket>& pool) {
        while (slots_.size() <= distance) {
            slots_.push({});
        }
        slots_[distance] = pool.take();
        return *slots_[distance];
    }

    /// The next PSN's turn has come.
    void step() {
        if (!slots_.empty()) {
            slots_.pop();
        }
    }

    /// Tells of the packets that have been placed before the one at `distance`, although they follow it.
    void report_passers(std::size_t distance, const Placed& passed, const OrderingChecker& checker) const {
        for (std::size_t later = distance + 1; checker && later < slots_.size(); ++later) {
            if (const EarlyPacket* passer = at(later)) {
                report(passer->placed, passed, checker);
            }
        }
    }

private:
    static void report(const Placed& later, const Placed& earlier, const OrderingChecker& checker) {
        for (const Extent& first : later.extents) {
            for (const Extent& second : earlier.extents) {
                checker({first.address, first.length, later.times.committed},
                        {second.address, second.length, earlier.times.committed});
            }
        }
    }

    Fifo<Pool<EarlyPacket>::Handle> slots_;
};

}  // namespace rnicsim::nic
