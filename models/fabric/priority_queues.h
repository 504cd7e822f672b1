#pragma once

#include <array>
#include <bit>

#include "models/fabric/frame.h"
#include "models/fabric/weighted_turns.h"
#include "sim/base/fifo.h"

namespace rnicsim::fabric {

class PortClient;

/// Within a priority, acknowledgements go ahead of data.
enum class Urgency : std::uint8_t { data, acknowledgement };

/// The frames that wait for a port. The highest priority that is not paused goes first, unless they have weights.
class PriorityQueues {
public:
    struct Entry {
        FramePtr frame;
        Time ready{};
        std::uint8_t priority = 0;
        Urgency urgency = Urgency::data;
        PortClient* sender = nullptr;  ///< Who is told that it has left, if not the port's own client.
        std::uint32_t ingress = 0;     ///< In a switch, the port that it came in by.
    };

    explicit PriorityQueues(const EtsWeights& weights) : turns_{weights} {}

    void push(Entry&& entry) {
        const unsigned index = 2U * entry.priority + static_cast<unsigned>(entry.urgency);
        queues_.at(index).push_slot() = std::move(entry);
        occupied_ |= 1U << index;
    }

    /// The entry has no frame if none may go at `now`.
    Entry pop(Time now) {
        if (turns_.has_weights()) [[unlikely]] {
            return pop_by_weight(now);
        }
        for (unsigned left = occupied_; left != 0; left -= std::bit_floor(left)) {
            if (const unsigned index = highest_bit(left); may_go_at(index) <= now) {
                return pop_from(index);
            }
        }
        return {};
    }

    /// The data frame of a priority that came last, or null.
    [[nodiscard]] const Entry* last(std::uint8_t priority) const {
        const Fifo<Entry>& queue = queues_.at(std::size_t{2} * priority);
        return queue.empty() ? nullptr : &queue[queue.size() - 1];
    }
    Entry take_last(std::uint8_t priority) {
        const unsigned index = 2U * priority;
        occupied_ &= queues_.at(index).size() == 1 ? ~(1U << index) : ~0U;
        return queues_[index].pop_back();
    }

    /// When a frame may go next, or `never`.
    [[nodiscard]] Time next_ready() const {
        Time next = never;
        for (unsigned left = occupied_; left != 0; left -= std::bit_floor(left)) {
            next = std::min(next, may_go_at(highest_bit(left)));
        }
        return next;
    }

    /// Since when the frame that has waited longest has been ready, or `never`.
    [[nodiscard]] Time oldest() const {
        Time oldest = never;
        for (unsigned left = occupied_; left != 0; left -= std::bit_floor(left)) {
            oldest = std::min(oldest, queues_[highest_bit(left)].front().ready);
        }
        return oldest;
    }

    Time& paused_until(std::size_t priority) { return paused_until_.at(priority); }
    [[nodiscard]] Time paused_until(std::size_t priority) const { return paused_until_.at(priority); }

private:
    [[nodiscard]] Time may_go_at(unsigned index) const {
        return std::max(queues_[index].front().ready, paused_until_[index / 2]);
    }

    Entry pop_from(unsigned index) {
        occupied_ &= queues_[index].size() == 1 ? ~(1U << index) : ~0U;
        return queues_[index].pop();
    }

    Entry pop_by_weight(Time now) {
        unsigned ready_queues = 0;
        unsigned ready_priorities = 0;
        for (unsigned left = occupied_; left != 0; left -= std::bit_floor(left)) {
            if (const unsigned index = highest_bit(left); may_go_at(index) <= now) {
                ready_queues |= 1U << index;
                ready_priorities |= 1U << index / 2;
            }
        }
        if (ready_queues == 0) {
            return {};
        }
        const unsigned priority = turns_.choose(ready_priorities);
        Entry entry = pop_from(highest_bit(ready_queues & 3U << 2 * priority));
        turns_.charge(priority, wire::line_size(entry.frame->size()));
        return entry;
    }

    std::array<Fifo<Entry>, 2 * wire::priorities> queues_;
    std::array<Time, wire::priorities> paused_until_{};
    unsigned occupied_ = 0;
    WeightedTurns turns_;
};

}  // namespace rnicsim::fabric
