// The one queue through which every block and software thread wakes. SystemC's own order for events at one instant
// changes when an unrelated event is added; here it is fixed: by time, then by the alarms' ranks.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "sim/base/non_movable.h"
#include "sim/base/units.h"

namespace rnicsim {

class WakeQueue;

/// Of the alarms that are due at one instant, that of the lowest rank rings first.
struct WakeRank {
    /// After all the ranks that have been given out so far.
    WakeRank(WakeQueue& owner);
    WakeRank(WakeQueue& owner, std::uint64_t reserved) : queue{owner}, value{reserved} {}

    WakeQueue& queue;
    std::uint64_t value;
};

/// A block's place in the wake-up queue. It is in the queue at most once, so nothing cancelled piles up.
class Alarm : NonMovable {
public:
    enum class Kind : std::uint8_t {
        block,   ///< Hardware that wakes soon and often.
        timer,   ///< One of many timeouts that rarely expire. Kept apart so that they do not slow the others.
        thread,  ///< Software, before which SystemC's clock catches up to within the quantum.
    };

    Alarm(WakeRank rank, std::function<void()> action, Kind kind = Kind::block);
    ~Alarm();

    /// Rings no later than `time`.
    void wake_by(Time time) {
        if (time < due_) {
            move_to(time);
        }
    }
    /// Rings at `time` to retry something that cannot succeed unless software acts first. When only such alarms are
    /// left, the run is deadlocked.
    void retry_in_vain_at(Time time);
    void cancel() {
        if (due_ != never) {
            leave_queue();
        }
    }

    [[nodiscard]] Time due() const { return due_; }
    [[nodiscard]] Kind kind() const { return kind_; }

private:
    friend class WakeQueue;
    void move_to(Time time);
    void leave_queue();

    WakeQueue& queue_;
    std::function<void()> action_;
    Kind kind_;
    bool is_on_shortlist_ = false;
    std::uint64_t rank_;
    Time due_ = never;
    std::uint64_t vain_epoch_ = 0;
};

class WakeQueue : NonMovable {
public:
    [[nodiscard]] Time now() const { return now_; }
    [[nodiscard]] std::uint64_t events() const { return events_; }
    /// Changes whenever software runs.
    [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

    /// Returns the first of `count` successive ranks.
    std::uint64_t reserve_ranks(std::uint64_t count) { return (ranks_ += count) - count; }

    /// The alarm that rings next, or null when nothing that is left can make progress.
    [[nodiscard]] Alarm* next() {
        if (shortlist_.front().due < heaps_due_ && in_vain_ == 0) [[likely]] {
            return alarms_[shortlist_.front().seat()];
        }
        return next_of_all();
    }
    /// Advances time to `alarm`, which must be `next()`, and runs its action.
    void ring(Alarm& alarm) {
        now_ = alarm.due_;
        ++events_;
        alarm.is_on_shortlist_ ? shortlist_.remove_front() : heap_of(alarm).remove_front();
        mark_unset(alarm);
        if (alarm.kind_ == Alarm::Kind::thread) {
            ++epoch_;
            in_vain_ = 0;
        }
        alarm.action_();
    }

private:
    friend class Alarm;

    /// Below its rank, an alarm's key has its seat in the tables here, which a later alarm may inherit.
    static constexpr unsigned seat_bits = 28;
    static std::size_t seat_of(std::uint64_t rank) { return rank & ((1U << seat_bits) - 1); }
    std::uint64_t enrol(Alarm& alarm, std::uint64_t rank);

    struct Entry {
        Time due;
        std::uint64_t rank;

        [[nodiscard]] std::size_t seat() const { return seat_of(rank); }
        [[nodiscard]] bool before(Entry other) const {
            return due.count() < other.due.count() + (rank < other.rank ? 1 : 0);  // with no branch to mispredict
        }
    };
    /// A few entries in order. A small system seldom has more alarms set, and for so few this is quicker than a heap.
    class Shortlist {
    public:
        [[nodiscard]] bool is_full() const { return size_ + 1 == entries_.size(); }
        [[nodiscard]] std::size_t size() const { return size_; }
        /// It is due `never` if there is none.
        [[nodiscard]] const Entry& front() const { return entries_[size_]; }
        void add(Entry entry) {
            std::size_t place = ++size_;
            for (; entries_[place - 1].before(entry); --place) {
                entries_[place] = entries_[place - 1];
            }
            entries_[place] = entry;
        }
        void remove_front() { --size_; }
        void remove(std::uint64_t rank);

    private:
        std::size_t size_ = 0;
        std::array<Entry, 24> entries_{{{never, 0}}};  ///< The latest first, behind one that stops each search.
    };
    /// The front is given up lazily: an alarm that has rung mostly sets another, which then takes its place.
    class Heap {
    public:
        void add(Entry entry);
        void remove(std::uint64_t rank);
        void add_seat() { places_.emplace_back(); }
        /// The calls below need this first.
        void close_gap() {
            if (has_gap_) {
                has_gap_ = false;
                refill(0);
            }
        }
        void remove_front() { has_gap_ = true; }
        [[nodiscard]] std::size_t size() const { return entries_.size(); }
        [[nodiscard]] const Entry& front() const { return entries_.front(); }

    private:
        void refill(std::size_t hole);
        std::size_t rise(std::size_t hole, Entry entry);
        std::size_t sink(std::size_t hole, Entry entry);
        void put(std::size_t place, Entry entry);

        std::vector<Entry> entries_;
        std::vector<std::uint32_t> places_;  ///< By seat. Kept here so that sifting touches no alarm.
        bool has_gap_ = false;
    };

    Alarm* next_of_all();
    Heap& heap_of(const Alarm& alarm) { return alarm.kind_ == Alarm::Kind::timer ? timers_ : soon_; }
    void mark_unset(Alarm& alarm) {
        alarm.due_ = never;
        if (alarm.vain_epoch_ == epoch_) [[unlikely]] {
            alarm.vain_epoch_ = 0;
            --in_vain_;
        }
    }

    Shortlist shortlist_;
    Time heaps_due_ = never;  ///< Nothing in the heaps is due earlier.
    Heap soon_;               ///< What the shortlist has no room for.
    Heap timers_;
    Time now_{};
    std::uint64_t events_ = 0;
    std::vector<Alarm*> alarms_;  ///< By seat.
    std::vector<std::size_t> free_seats_;
    std::uint64_t ranks_ = 0;
    std::uint64_t epoch_ = 1;
    std::size_t in_vain_ = 0;
};

inline WakeRank::WakeRank(WakeQueue& owner) : WakeRank{owner, owner.reserve_ranks(1)} {}

/// A rank for each value of an enumeration that ends with `count`, so that the order of ties is written down in one
/// place, and does not depend on the order in which the alarms are made.
template <class Order>
class WakeRanks {
public:
    explicit WakeRanks(WakeQueue& queue)
        : queue_{queue}, first_{queue.reserve_ranks(static_cast<std::uint64_t>(Order::count))} {}

    WakeRank operator[](Order order) const { return {queue_, first_ + static_cast<std::uint64_t>(order)}; }

private:
    WakeQueue& queue_;
    std::uint64_t first_;
};

}  // namespace rnicsim
