#include "sim/measure/journey_log.h"

#include <algorithm>

namespace rnicsim {
namespace {

/// A ring holds at most half of the 16-bit index space.
bool before(std::uint16_t index, std::uint16_t end) { return static_cast<std::int16_t>(index - end) < 0; }

}  // namespace

JourneyLog::JourneyLog(Counters& counters)
    : out_of_order_{counters.declare("stage_stamps_out_of_order",
                                     "Requests and frames whose latency has a stage that ended before it began. Any "
                                     "value above 0 is a bug in the simulator")} {}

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
    journey.begin(at, log->begun++, wqe_index, recorder_ != nullptr);
    return Tag{journey};
}

void JourneyLog::woke(std::uint32_t queue, Time at, Time service) {
    Queue* log = find(queue);
    for (std::size_t i = 0; log != nullptr && i < log->journeys.size(); ++i) {
        Journey& journey = *log->journeys[i];
        if (const Time written = journey.cqe().at; written != Time{} && written <= at) {
            journey.stamp(Stage::interrupt, {at, service});
        }
    }
}

template <class Visit>
void JourneyLog::pass(std::uint32_t queue, Gate gate, std::uint16_t end_index, Visit visit) {
    if (Queue* log = find(queue)) {
        std::size_t& next = log->past(gate);
        for (; next < log->journeys.size() && before(log->journeys[next]->wqe_index, end_index); ++next) {
            visit(*log->journeys[next]);
        }
    }
}

void JourneyLog::passed(std::uint32_t queue, Stage stage, std::uint16_t end_index, Time at, Time service) {
    const Gate gate = stage == Stage::driver ? Gate::driver : Gate::doorbell;
    pass(queue, gate, end_index, [&](Journey& each) { each.stamp(stage, {at, service}); });
}

void JourneyLog::decoded(std::uint32_t queue, std::uint16_t end_index, Milestone end, Time qp_recovery) {
    pass(queue, Gate::decoded, end_index, [&](Journey& each) { each.decoded(end.at, end.service, qp_recovery); });
}

Tag JourneyLog::claim(std::uint32_t queue, std::uint16_t wqe_index) {
    Queue* log = find(queue);
    if (log == nullptr) {
        return {};
    }
    std::size_t& next = log->past(Gate::claimed);
    const bool found = next < log->journeys.size() && log->journeys[next]->wqe_index == wqe_index;
    return found ? Tag{*log->journeys[next++]} : Tag{};
}

void JourneyLog::polled(std::uint32_t queue, std::uint16_t wqe_index, bool succeeded, Time at, Time service) {
    Queue* log = find(queue);
    if (log == nullptr) {
        return;
    }
    std::size_t last = 0;
    while (last < log->journeys.size() && log->journeys[last]->wqe_index != wqe_index) {
        ++last;
    }
    if (last == log->journeys.size()) {
        return;
    }
    const Milestone written = log->journeys[last]->cqe();
    std::size_t count = last + 1;
    for (std::size_t& reached : log->reached) {
        reached -= std::min(reached, count);
    }
    while (count-- > 0) {
        const auto journey = log->journeys.pop();
        if (journey->cqe().at == Time{} && written.at != Time{}) {
            journey->complete(written);
        }
        journey->stamp(Stage::poll, {at, service});
        out_of_order_ += journey->is_out_of_order() ? 1 : 0;
        journey->succeeded = succeeded || count > 0;  // a request that fails always has a CQE of its own
        if (recorder_) {
            recorder_(queue, *journey);
        }
        if (log->observer) {
            log->observer(*journey);
        }
    }
}

Time JourneyLog::busy_until(std::uint32_t queue) {
    Queue* log = find(queue);
    if (log == nullptr || log->journeys.empty()) {
        return {};
    }
    const Journey& newest = *log->journeys.back();
    return newest.is_retired() ? std::max(newest.polled(), newest.left_by()) : never;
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
