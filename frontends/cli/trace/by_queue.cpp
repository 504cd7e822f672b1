#include "frontends/cli/trace/by_queue.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace rnicsim::cli {
namespace {

std::string queue_of(const TracedEvent& event) {
    std::string queue{event.title()};
    if (event.kind() == "dma") {
        constexpr std::size_t digits_in_page = 3;
        const std::string_view address = event.word(5);
        return fmt::format("{} {} {}", queue, event.word(4), address.substr(0, address.size() - digits_in_page));
    }
    if (event.is_control_verb()) {
        return fmt::format("{} control", event.node());
    }
    if (event.kind() == "packet") {
        // QPs of different hosts may have one number, so only the receiver of a RoCE packet can tell its queue.
        if (event.is_roce_packet() && event.what() != "rx" && event.what() != "loop") {
            return without_values(event.without_time(), {"icrc"});
        }
        const std::string_view opcode = event.word(4);
        const bool answers = opcode.ends_with("acknowledge") || opcode.starts_with("read_response");
        queue += answers ? " answer" : "";
        queue += opcode == "cnp" || opcode == "pause" ? opcode : "";
    }
    for (std::string_view rest = event.details(); !rest.empty();) {
        const std::string_view word = take_word(rest);
        for (const char* name : {"qp=", "cq=", "eq=", "queue=", "line=", "port="}) {
            queue += word.starts_with(name) ? word : "";
        }
    }
    return queue;
}

}  // namespace

QueuedEvent to_the_letter(TracedEvent event) {
    return {queue_of(event), std::string{event.without_time()}, std::move(event)};
}

void QueueMatcher::add(QueuedEvent event, TraceSide side) {
    const auto entry = queues_.try_emplace(event.queue).first;
    Queue& queue = entry->second;
    if (queue.differs) {
        return;
    }
    if (queue.ahead.empty() || queue.side == side) {
        queue.side = side;
        queue.ahead.push_back(std::move(event));
        return;
    }
    const QueuedEvent& other = queue.ahead.front();
    queue.differs = !(side == TraceSide::reference ? match(event, other) : match(other, event));
    queue.ahead.pop_front();
    if (queue.differs) {
        queue.ahead.clear();
    } else if (queue.ahead.empty()) {
        queues_.erase(entry);
    }
}

std::set<std::pair<TraceSide, std::string>> QueueMatcher::acks_of_one_side() const {
    std::set<std::pair<TraceSide, std::string>> acks;
    for (const auto& [name, queue] : queues_) {
        for (const QueuedEvent& each : queue.ahead) {
            if (each.need == QueuedEvent::Need::never && !each.acknowledged.empty()) {
                acks.emplace(queue.side, each.acknowledged);
            }
        }
    }
    return acks;
}

QueueComparison QueueMatcher::finish(std::array<Time, 2> last_sent) {
    const auto acks = acks_of_one_side();
    for (const auto& [name, queue] : queues_) {
        moved_if_complete_.erase(name);
        const Time cut = last_sent.at(static_cast<std::size_t>(queue.side));
        // The run ends before a server has replaced its last receive, and the last may be any QP's.
        if (queue.ahead.size() == 1 && queue.ahead.front().need == QueuedEvent::Need::unless_cut_off &&
            queue.ahead.front().event.what() == "post_recv") {
            continue;
        }
        const auto needed = std::ranges::find_if(queue.ahead, [&, side = queue.side](const QueuedEvent& each) {
            return each.need == QueuedEvent::Need::always ||
                   (each.need == QueuedEvent::Need::unless_cut_off && each.event.time < cut &&
                    !acks.contains({side, each.acknowledged}));
        });
        if (needed != queue.ahead.end()) {
            const TracedEvent& alone = needed->event;
            note(alone.time, queue.side,
                 queue.side == TraceSide::reference
                     ? fmt::format("{}:{}: this run lacks the event\n  - {}\n", reference_, alone.number, alone.line)
                     : fmt::format("{}: lacks an event of this run\n  + {}\n", reference_, alone.line));
        }
    }
    result_.has_any_time_changed |= !moved_if_complete_.empty();
    result_.has_moved_before_difference = first_move_ < earliest_;
    return result_;
}

bool QueueMatcher::match(const QueuedEvent& expected, const QueuedEvent& found) {
    const auto both = [&](std::string_view what) {
        return fmt::format("{}:{}: {}\n  - {}\n  + {}\n", reference_, expected.event.number, what, expected.event.line,
                           found.event.line);
    };
    const Time before = expected.event.time;
    const Time after = found.event.time;
    if (expected.value != found.value) {
        result_.differs_in_values = true;
        note(before, TraceSide::reference, both("its queue has another event here"));
        return false;
    }
    if (before != after && expected.need == QueuedEvent::Need::unless_cut_off) {
        moved_if_complete_.insert(expected.queue);  // in a queue that lacks an event, those after it only seem to move
    } else if (before != after) {
        result_.has_any_time_changed = true;
    }
    const TrafficSpan& reference = traffic_.front();
    const TrafficSpan& run = traffic_.back();
    if (before < reference.start || after < run.start || (before > reference.end && after > run.end)) {
        return true;
    }
    const Time distance = std::chrono::abs((after - run.start) - (before - reference.start));
    if (distance != Time{}) {
        ++result_.moved;
        first_move_ = std::min({first_move_, before - reference.start, after - run.start});
    }
    const auto moved = [&](std::string_view what) {
        return both(fmt::format("{}, from {:.3f} to {:.3f} ns{}", what, to_ns(before - reference.start),
                                to_ns(after - run.start), tolerance_ ? " into the traffic" : ""));
    };
    if (distance > result_.furthest) {
        result_.furthest = distance;
        result_.furthest_event = moved("the event that has moved furthest");
    }
    if (tolerance_ && distance > *tolerance_ && expected.event.number < first_line_beyond_) {
        first_line_beyond_ = expected.event.number;
        result_.first_beyond_tolerance = moved("the first event that has moved beyond the tolerance");
    }
    return true;
}

void QueueMatcher::note(Time time, TraceSide side, std::string text) {
    const Time start = traffic_.at(static_cast<std::size_t>(side)).start;
    const Time since_start = time - (start == never ? Time{} : start);
    if (!result_.difference || std::tie(since_start, text) < std::tie(earliest_, *result_.difference)) {
        earliest_ = since_start;
        result_.difference = std::move(text);
        result_.differs_in_set_up = time < start;
    }
}

}  // namespace rnicsim::cli
