#include "frontends/cli/trace/reference.h"

#include <nlohmann/json.hpp>

#include "frontends/cli/folder_lock.h"
#include "frontends/cli/own_files.h"
#include "frontends/cli/scenario_run.h"
#include "frontends/cli/trace/exact.h"
#include "frontends/cli/trace/verdict.h"
#include "frontends/scenario/source.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {
namespace {

namespace fs = std::filesystem;

/// What a check that fails leaves behind: the new trace, and its differences from the reference.
struct TraceEvidence {
    TraceEvidence(const fs::path& folder, const fs::path& scenario)
        : trace{trace_in(folder, scenario, ".new")}, diff{trace_in(folder, scenario, ".diff")} {}

    void keep(const fs::path& reference, OutputFile& recorded) const {
        OutputFile differences{diff};
        write_diff(reference, recorded, differences);
        differences.stage();
        const FolderLock lock{trace.parent_path()};
        const FolderLock::Turn turn{lock};
        check_replaceable(trace, is_trace(trace));
        check_replaceable(diff, is_diff_of_traces(diff));
        publish_together({&recorded, &differences});
    }

    void remove() const {
        if (is_diff_of_traces(diff)) {
            fs::remove(diff);
        }
        if (is_trace(trace)) {
            fs::remove(trace);
        }
    }

    fs::path trace;
    fs::path diff;
};

struct RecordedRun {
    /// With `charges`, those stand for the computation that the scenario would measure.
    RecordedRun(const Scenario& scenario, OutputFile& trace,
                const std::optional<StoredCharges>& charges = std::nullopt) {
        const Scenario played = charges ? with_charges(scenario, *charges) : scenario;
        ScenarioRun simulation{played};
        simulation.system().record_trace(trace.stream());
        Json results;
        try {
            simulation.simulate();
            results = simulation.results();
            failures = simulation.failures(results);
        } catch (const Stuck& error) {
            stuck = error.what();
        }
        trace.close();
        heading = TraceHeading::of(scenario, charges_of(simulation.programs()), stuck ? nullptr : &results,
                                   simulation.system().traffic_start());
        trace.replace_first_line(heading.text());
    }

    TraceHeading heading;
    std::vector<std::string> failures;
    std::optional<std::string> stuck;
};

bool is_up_to_date(const fs::path& reference, const OutputFile& trace, const TraceHeading& heading) {
    try {
        return HeadingChanges{TraceHeading::read(reference), heading}.are_none() &&
               !first_difference(reference, trace.draft());
    } catch (const BadInput&) {
        return false;  // it is damaged
    }
}

}  // namespace

fs::path trace_in(const fs::path& folder, const fs::path& scenario, std::string_view suffix) {
    return folder / fmt::format("{}.trace{}", scenario.stem().string(), suffix);
}

std::optional<Time> tolerance_of(const TraceOptions& options) {
    try {
        return options.tolerance ? std::optional{Schema::read<Time>(*options.tolerance, {0_ps, never})} : std::nullopt;
    } catch (const BadInput& error) {
        throw BadInput{fmt::format("--tolerance: {} {}; allowed: a time, such as 500ns",
                                   toml_string(*options.tolerance), error.what())};
    }
}

ExitStatus update_reference(const TraceOptions& options, const fs::path& file) {
    const Scenario scenario = ScenarioSource{file, {}, options.overrides}.scenario();
    const fs::path reference = trace_in(options.traces, file);
    // `check` reads through a symbolic link, so this writes through it.
    const fs::path target = is_symlink(reference) && exists(reference) ? canonical(reference) : reference;
    OutputFile trace{target};
    RecordedRun run{scenario, trace};
    if (run.stuck) {
        throw Stuck{*run.stuck};
    }
    if (!run.failures.empty()) {
        run.failures.push_back(reference.string() + " is left as it was");
        return conclude(run.failures);
    }
    if (is_up_to_date(target, trace, run.heading)) {
        fmt::print("unchanged {}\n", printable(reference.string()));
    } else {
        trace.stage();
        check_replaceable(target, is_trace(target) || is_empty_file(target));
        trace.publish();
        fmt::print("wrote {}{}\n", printable(reference.string()),
                   scenario.profile == "frozen"
                       ? ""
                       : " (only profile = \"frozen\" keeps its timing from release to release)");
    }
    TraceEvidence{options.traces, file}.remove();
    return conclude({});
}

ExitStatus check_reference(const TraceOptions& options, const fs::path& file) {
    const Scenario scenario = ScenarioSource{file, {}, options.overrides}.scenario();
    const fs::path reference = trace_in(options.traces, file);
    check_is_trace(reference);
    const std::optional<TraceHeading> stored = TraceHeading::read(reference);
    const TraceEvidence evidence{options.out.empty() ? options.traces : options.out, file};
    OutputFile trace{evidence.trace};
    RecordedRun run{scenario, trace, stored ? stored->charges : StoredCharges{}};
    const HeadingChanges changes{stored, run.heading};
    const auto headed = [&](std::string_view summary, std::string_view rest) {
        const std::string text = fmt::format("{}: {}\n{}{}", reference.string(), summary, changes.text(), rest);
        return std::string{trimmed(text)};
    };
    if (run.stuck) {
        evidence.keep(reference, trace);
        throw Stuck{headed("the run did not end", *run.stuck)};
    }
    const TraceVerdict verdict =
        judge({reference, stored, trace.draft(), run.heading, scenario, options.only, tolerance_of(options)}, changes);
    if (verdict.kind == TraceVerdict::Kind::matches) {
        evidence.remove();
        fmt::print("matches {}{}{}\n", printable(reference.string()), verdict.summary.empty() ? "" : " ",
                   verdict.summary);
        if (!run.failures.empty()) {
            run.failures.insert(run.failures.begin(), headed("the events match, but the run has failed", ""));
        }
        return conclude(run.failures);
    }
    evidence.keep(reference, trace);
    run.failures.insert(run.failures.begin(),
                        headed(verdict.summary, fmt::format("{}  new trace: {}\n  diff:      {}", verdict.events,
                                                            evidence.trace.string(), evidence.diff.string())));
    conclude(run.failures);
    return verdict.kind == TraceVerdict::Kind::timing ? timing_changed : behaviour_changed;
}

}  // namespace rnicsim::cli
