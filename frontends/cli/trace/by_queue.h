// Compares traces queue by queue. Events of different queues may change places, as they do when times move.
#pragma once

#include <array>
#include <list>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "frontends/cli/trace/traffic.h"

namespace rnicsim::cli {

/// An event, as a comparison sees it.
struct QueuedEvent {
    /// When the other trace may lack it.
    enum class Need : std::uint8_t { always, unless_cut_off, never };

    std::string queue;  ///< Within which it must keep its place.
    std::string value;  ///< What must be the same.
    TracedEvent event;
    Need need = Need::always;
    /// The host and QP, for an ACK that arrives and for a send CQE. A trace that lacks such an ACK may lack the CQE.
    std::string acknowledged;
};

/// With all its values. docs/traces.md has the rules for the queues.
QueuedEvent to_the_letter(TracedEvent event);

enum class TraceSide : std::uint8_t { reference, run };

struct QueueComparison {
    /// The earliest event that one trace lacks, or has with other values. If there is one, ignore the times.
    std::optional<std::string> difference;
    bool differs_in_set_up = false;
    bool differs_in_values = false;  ///< Rather than only in how long the queues are.
    bool has_any_time_changed = false;
    bool has_moved_before_difference = false;  ///< Whether an event of the traffic has, so that it can be the cause.

    // These are of the traffic.
    std::size_t moved = 0;
    Time furthest{};
    std::string furthest_event;
    std::string first_beyond_tolerance;
};

/// Holds only the events that one trace has had and the other not yet.
class QueueMatcher {
public:
    QueueMatcher(std::string reference, std::array<TrafficSpan, 2> traffic, std::optional<Time> tolerance)
        : reference_{std::move(reference)}, traffic_{traffic}, tolerance_{tolerance} {}

    void add(QueuedEvent event, TraceSide side);
    [[nodiscard]] const QueueComparison& so_far() const { return result_; }
    /// When each trace's last packet left. What comes after it, the end of the other run may have cut off.
    QueueComparison finish(std::array<Time, 2> last_sent = {never, never});

private:
    struct Queue {
        std::list<QueuedEvent> ahead;
        TraceSide side = TraceSide::reference;
        bool differs = false;
    };

    /// The QPs that have had an ACK on one side only, with that side.
    [[nodiscard]] std::set<std::pair<TraceSide, std::string>> acks_of_one_side() const;
    bool match(const QueuedEvent& expected, const QueuedEvent& found);
    void note(Time time, TraceSide side, std::string text);

    std::string reference_;
    std::array<TrafficSpan, 2> traffic_;
    std::optional<Time> tolerance_;
    std::unordered_map<std::string, Queue> queues_;
    std::unordered_set<std::string> moved_if_complete_;
    QueueComparison result_;
    Time earliest_{};
    Time first_move_ = never;
    std::size_t first_line_beyond_ = SIZE_MAX;
};

}  // namespace rnicsim::cli
