#include "sim/kernel/wake_queue.h"

#include <algorithm>

namespace rnicsim {

Alarm::Alarm(WakeRank rank, std::function<void()> action, Kind kind)
    : queue_{rank.queue}, action_{std::move(action)}, kind_{kind}, rank_{queue_.enrol(*this, rank.value)} {}

Alarm::~Alarm() {
    cancel();
    queue_.free_seats_.push_back(WakeQueue::seat_of(rank_));
}

std::uint64_t WakeQueue::enrol(Alarm& alarm, std::uint64_t rank) {
    if (free_seats_.empty()) {
        free_seats_.push_back(alarms_.size());
        alarms_.emplace_back();
        soon_.add_seat();
        timers_.add_seat();
    }
    const std::size_t seat = free_seats_.back();
    free_seats_.pop_back();
    alarms_[seat] = &alarm;
    return rank << seat_bits | seat;
}

void Alarm::move_to(Time time) {
    cancel();
    due_ = later_of(time, queue_.now_);
    is_on_shortlist_ = kind_ != Kind::timer && !queue_.shortlist_.is_full();
    if (is_on_shortlist_) {
        queue_.shortlist_.add({due_, rank_});
    } else {
        queue_.heaps_due_ = std::min(queue_.heaps_due_, due_);
        queue_.heap_of(*this).add({due_, rank_});
    }
}

void Alarm::retry_in_vain_at(Time time) {
    move_to(time);
    vain_epoch_ = queue_.epoch_;
    ++queue_.in_vain_;
}

void Alarm::leave_queue() {
    queue_.mark_unset(*this);
    is_on_shortlist_ ? queue_.shortlist_.remove(rank_) : queue_.heap_of(*this).remove(rank_);
}

Alarm* WakeQueue::next_of_all() {
    soon_.close_gap();
    timers_.close_gap();
    if (shortlist_.size() + soon_.size() + timers_.size() == in_vain_) {
        return nullptr;
    }
    Entry first = soon_.size() > 0 ? soon_.front() : Entry{never, 0};
    first = timers_.size() > 0 && !first.before(timers_.front()) ? timers_.front() : first;
    heaps_due_ = first.due;
    return alarms_[(shortlist_.size() > 0 && !first.before(shortlist_.front()) ? shortlist_.front() : first).seat()];
}

void WakeQueue::Shortlist::remove(std::uint64_t rank) {
    Entry carried = entries_[size_];
    for (std::size_t place = --size_; carried.rank != rank; --place) {
        std::swap(carried, entries_[place]);
    }
}

inline void WakeQueue::Heap::put(std::size_t place, Entry entry) {
    places_[entry.seat()] = static_cast<std::uint32_t>(place);
    entries_[place] = entry;
}

inline std::size_t WakeQueue::Heap::rise(std::size_t hole, Entry entry) {
    for (; hole > 0 && entry.before(entries_[(hole - 1) / 2]); hole = (hole - 1) / 2) {
        put(hole, entries_[(hole - 1) / 2]);
    }
    return hole;
}

inline std::size_t WakeQueue::Heap::sink(std::size_t hole, Entry entry) {
    const std::size_t size = entries_.size();
    for (std::size_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
        child += entries_[std::min(child + 1, size - 1)].before(entries_[child]) ? 1U : 0U;
        if (!entries_[child].before(entry)) {
            break;
        }
        put(hole, entries_[child]);
    }
    return hole;
}

inline void WakeQueue::Heap::add(Entry entry) {
    if (has_gap_) {
        has_gap_ = false;
        put(sink(0, entry), entry);
    } else {
        entries_.emplace_back();
        put(rise(entries_.size() - 1, entry), entry);
    }
}

inline void WakeQueue::Heap::remove(std::uint64_t rank) {
    close_gap();
    if (const std::size_t place = places_[seat_of(rank)]; place == 0) {
        remove_front();
    } else {
        refill(place);
    }
}

void WakeQueue::Heap::refill(std::size_t hole) {
    const Entry last = entries_.back();
    entries_.pop_back();
    if (hole < entries_.size()) {
        put(sink(rise(hole, last), last), last);
    }
}

}  // namespace rnicsim
