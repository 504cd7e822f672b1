#include "frontends/cli/trace/verdict.h"

#include <fmt/core.h>

#include "frontends/cli/trace/behaviour.h"
#include "frontends/cli/trace/exact.h"
#include "frontends/scenario/scenario.h"

namespace rnicsim::cli {
namespace {

using TrafficSpans = std::array<TrafficSpan, 2>;

TrafficSpans traffic_spans_of(const TraceCheck& check) {
    const Time start = check.heading_of_run.traffic_start;
    const Time stored = check.heading_of_reference ? check.heading_of_reference->traffic_start : never;
    const bool times_control_verbs = std::ranges::any_of(check.scenario.workloads, [](const auto& kind) {
        return kind->size() > 0 && kind->facts.control_verbs_are_traffic;
    });
    const auto end_in = [&](const std::filesystem::path& trace) {
        return times_control_verbs ? never : traffic_end_in(trace);
    };
    return {{{stored != never ? stored : traffic_start_in(check.reference, check.run, start), end_in(check.reference)},
             {start, end_in(check.run)}}};
}

/// Ends at the first two events that differ, which need not be the earliest.
QueueComparison compare_to_the_letter(const TraceCheck& check, const TrafficSpans& spans) {
    std::array readers{TraceReader{check.reference, check.only}, TraceReader{check.run, check.only}};
    QueueMatcher matcher{check.reference.string(), spans, check.tolerance};
    // In step by lines rather than by time, so that a shift of all times leaves nothing to hold.
    for (bool more = true; std::exchange(more, false) && !matcher.so_far().difference;) {
        for (const TraceSide side : {TraceSide::reference, TraceSide::run}) {
            if (auto event = TracedEvent::next_of(readers.at(static_cast<std::size_t>(side)))) {
                matcher.add(to_the_letter(std::move(*event)), side);
                more = true;
            }
        }
    }
    return matcher.so_far().difference ? matcher.so_far() : matcher.finish();
}

struct BehaviourComparison {
    BehaviourComparison(const TraceCheck& check, const TrafficSpans& spans) {
        const bool has_programs = !check.scenario.programs.empty();
        const BehaviourRules rules{
            check.only, has_programs ? 0 : control_verbs_until(check.run, check.heading_of_run.traffic_start),
            has_programs};
        std::array readers{BehaviourReader{check.reference, rules}, BehaviourReader{check.run, rules}};
        QueueMatcher matcher{check.reference.string(), spans, check.tolerance};
        for (bool more = true; std::exchange(more, false);) {
            for (const TraceSide side : {TraceSide::reference, TraceSide::run}) {
                if (auto event = readers.at(static_cast<std::size_t>(side)).next()) {
                    matcher.add(std::move(*event), side);
                    more = true;
                }
            }
        }
        const auto& [reference, run] = readers;
        queues = matcher.finish({reference.last_sent(), run.last_sent()});
        has_other_errors = reference.errors() != run.errors();
        for (std::size_t index = 0; index < race_names.size(); ++index) {
            add_race(static_cast<Race>(index), reference, run);
        }
    }

    void add_race(Race race, const BehaviourReader& reference, const BehaviourReader& run) {
        const std::size_t before = reference.count_of(race);
        const std::size_t after = run.count_of(race);
        if (before != after) {
            races.push_back(fmt::format("{} {} for {}", after, race_names.at(static_cast<std::size_t>(race)), before));
            has_other_races |= before == 0 || after == 0;
        }
    }

    QueueComparison queues;
    bool has_other_errors = false;
    std::vector<std::string> races;  ///< The counts that differ.
    bool has_other_races = false;    ///< Only one of the two has pauses, for example.
};

/// Whether it matters to the events in which order things happen: a loss strikes whichever frame is next.
bool depends_on_order(const Scenario& scenario) {
    return scenario.system.link.loss > 0 ||
           std::ranges::any_of(
               scenario.system.faults,
               [](const fabric::FaultParams& fault) { return fault.hits_frames() && fault.probability < 1; }) ||
           std::ranges::any_of(scenario.workloads, [](const auto& kind) { return kind->depends_on_order(); });
}

/// Timing can decide what is done, as when a buffer overflows or a flow runs for a `duration`. The settings can show
/// that it was timing. The events can only show that it may have been.
bool follows_from_timing(const TraceCheck& check, const HeadingChanges& changes, const BehaviourComparison& found) {
    if (changes.beyond_timing() || found.has_other_errors ||
        (found.queues.differs_in_set_up && check.scenario.programs.empty())) {
        return false;
    }
    const bool runs_for_a_time =
        std::ranges::any_of(check.scenario.workloads, [](const auto& kind) { return kind->runs_for_a_time(); });
    return changes.in_timing() ||
           (runs_for_a_time && found.queues.has_any_time_changed && !found.queues.differs_in_values) ||
           (depends_on_order(check.scenario) && found.queues.has_moved_before_difference);
}

std::string moves_in(const QueueComparison& found, const TraceCheck& check) {
    if (found.moved != 0) {
        return fmt::format("{} events have moved, by up to {:.3f} ns{}", found.moved, to_ns(found.furthest),
                           check.tolerance ? " from the start of traffic" : "");
    }
    if (!check.tolerance || !found.has_any_time_changed) {
        return "only events of one instant have changed places";
    }
    return check.heading_of_run.traffic_start == never ? "there is no traffic, so no time was compared"
                                                       : "only set-up or tear-down has moved";
}

}  // namespace

TraceVerdict judge(const TraceCheck& check, const HeadingChanges& changes) {
    using enum TraceVerdict::Kind;
    const auto first = first_difference(check.reference, check.run, check.only);
    if (!first) {
        return {};
    }
    const std::string exactly = check.tolerance ? "" : *first;
    const TrafficSpans traffic = traffic_spans_of(check);
    const TrafficSpans timed = check.tolerance ? traffic : TrafficSpans{};
    QueueComparison found = compare_to_the_letter(check, timed);
    std::string races;
    if (const std::optional<std::string> letter = found.difference) {
        const BehaviourComparison done{check, traffic};
        if (done.queues.difference) {
            const std::string events = *done.queues.difference + exactly;
            return follows_from_timing(check, changes, done)
                       ? TraceVerdict{timing, "timing changed, and with it what was sent or received", events}
                       : TraceVerdict{behaviour, "behaviour changed", events};
        }
        // A race can be blamed only if something has moved, and if no setting explains the difference.
        if (changes.beyond_timing() || !(done.queues.has_any_time_changed || changes.in_timing())) {
            return {behaviour, "behaviour changed", *letter + exactly};
        }
        races = done.races.empty() ? "" : "; there are " + joined(done.races);
        found = check.tolerance ? done.queues : BehaviourComparison{check, timed}.queues;
        if (done.has_other_races) {
            return {timing, fmt::format("timing changed, and behaviour did not: {}{}", moves_in(found, check), races),
                    *letter + exactly};
        }
    }
    if (check.tolerance && found.furthest <= *check.tolerance) {
        return {matches, fmt::format("within the tolerance: {}{}", moves_in(found, check), races)};
    }
    return {timing, fmt::format("timing changed, and behaviour did not: {}{}", moves_in(found, check), races),
            exactly + found.first_beyond_tolerance + found.furthest_event};
}

}  // namespace rnicsim::cli
