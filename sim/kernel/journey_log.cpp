#include "sim/kernel/journey_log.h"

#include <algorithm>

namespace rnicsim {
namespace {

/// A ring holds at most half of the 16-bit index space.
bool before(std::uint16_t index, std::uint16_t end) { return static_cast<std::int16_t>(index - end) < 0; }

}  // namespace

std::array<StageTime, stage_count> Journey::stages() const {
    std::array<StageTime, stage_count> times{};
    // A resent packet stamps early stages again, possibly after a later one has ended for good.
    std::array<Time, stage_count> ends{};
    Time limit = polled();
#pragma GCC unroll 16
    for (std::size_t i = stage_count; i-- > 0;) {
        ends[i] = std::min(milestones[i].at, limit);
        limit = ends[i] < posted ? limit : ends[i];
    }
    Time start = posted;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < stage_count; ++i) {
        const Time total = later_of(ends[i], start) - start;
        times[i] = {total, std::min(milestones[i].service, total)};
        start += total;
    }
    return times;
}

JourneyLog::Queue* JourneyLog::find(std::uint32_t queue) {
    if (last_.second == nullptr || last_.first != queue) {
        const auto found = queues_.find(queue);
        last_ = {queue, found == queues_.end() ? nullptr : &found->second};
    }
    return last_.second;
}

void JourneyLog::observe(std::uint32_t queue, Observer observer) { queues_[queue].observer = std::move(observer); }

Tag JourneyLog::posted(std::uint32_t queue, std::uint16_t wqe_index, Time at) {
    Queue* log = find(queue);
    if (log == nullptr) {
        if (!recorder_ || queue == receive_side(queue)) {
            return {};
        }
        log = &queues_[queue];
    }
    Journey& journey = *log->journeys.push(pool_.take());
    journey = {.posted = at, .wqe_index = wqe_index, .serial = journey.serial + 1};
    return Tag{journey};
}

void JourneyLog::woke(std::uint32_t queue, Time at, Time service) {
    Queue* log = find(queue);
    for (std::size_t i = 0; log != nullptr && i < log->journeys.size(); ++i) {
        Journey& journey = *log->journeys[i];
        if (const Time written = journey[Stage::cqe_write].at; written > journey.posted && written <= at) {
            journey[Stage::interrupt] = {at, service};
        }
    }
}

void JourneyLog::passed(std::uint32_t queue, Stage stage, std::uint16_t end_index, Time at, Time service) {
    if (Queue* log = find(queue)) {
        std::size_t& next = log->reached.at(static_cast<std::size_t>(stage));
        for (; next < log->journeys.size() && before(log->journeys[next]->wqe_index, end_index); ++next) {
            (*log->journeys[next])[stage] = {at, service};
        }
    }
}

Tag JourneyLog::claim(std::uint32_t queue, std::uint16_t wqe_index) {
    Queue* log = find(queue);
    if (log == nullptr) {
        return {};
    }
    std::size_t& next = log->reached.back();
    const bool found = next < log->journeys.size() && log->journeys[next]->wqe_index == wqe_index;
    return found ? Tag{*log->journeys[next++]} : Tag{};
}

void JourneyLog::polled(std::uint32_t queue, std::uint16_t wqe_index, bool succeeded, Time at, Time service) {
    Queue* log = find(queue);
    if (log == nullptr) {
        return;
    }
    std::size_t count = 0;
    while (count < log->journeys.size() && log->journeys[count]->wqe_index != wqe_index) {
        ++count;
    }
    if (count++ == log->journeys.size()) {
        return;
    }
    const Journey::Milestone written = (*log->journeys[count - 1])[Stage::cqe_write];
    for (std::size_t& reached : log->reached) {
        reached -= std::min(reached, count);
    }
    while (count-- > 0) {
        const auto journey = log->journeys.pop();
        (*journey)[Stage::cqe_write] = written;
        (*journey)[Stage::poll] = {at, service};
        journey->succeeded = succeeded || count > 0;  // a request that fails always has a CQE of its own
        if (recorder_) {
            recorder_(queue, *journey);
        }
        if (log->observer) {
            log->observer(*journey);
        }
    }
}

void JourneyLog::forget(std::uint32_t queue, bool destroyed) {
    if (destroyed) {
        queues_.erase(queue);
        last_ = {};
    } else if (Queue* log = find(queue)) {
        log->journeys.clear();
        log->reached = {};
    }
}

}  // namespace rnicsim
