#include <chrono>

#include "frontends/cli/progress.h"
#include "frontends/cli/sweep/inputs.h"
#include "frontends/cli/sweep/points.h"
#include "frontends/cli/sweep/slurm.h"
#include "frontends/cli/sweep/table.h"
#include "frontends/scenario/source.h"
#include "testbenches/system/system.h"

namespace rnicsim::cli {
namespace {

/// Every Nth point, since neighbours tend to cost the same.
struct Shard {
    std::size_t first = 0;
    std::size_t step = 1;
};

Shard shard_of(std::string_view text) {
    if (text.empty()) {
        return {};
    }
    try {
        const std::size_t slash = std::min(text.find('/'), text.size() - 1);
        const auto count = Schema::read<std::size_t>(text.substr(slash + 1), {1, max_sweep_points});
        return {Schema::read<std::size_t>(text.substr(0, slash), {1, count}) - 1, count};
    } catch (const BadInput&) {
        throw BadInput{fmt::format("--shard: {} is not of the form K/N, with K from 1 to N", text)};
    }
}

SweepPlan plan_of(const SweepOptions& options) {
    SweepPlan plan{.scenario = options.each.file.filename().string()};
    for (const std::string& text : options.axes) {
        const Axis& axis = plan.axes.emplace_back(Axis::parse(text));
        if (axis.is_variable() && joined(options.each.overrides).find(axis.placeholder()) == std::string::npos) {
            throw BadInput{
                fmt::format("--vary: {} changes nothing, since no --set has {}", axis.key, axis.placeholder())};
        }
    }
    if (options.seeds != 0) {
        Axis& seeds = plan.axes.emplace_back(Axis{.key = "seed"});
        for (unsigned seed = 1; seed <= options.seeds; ++seed) {
            seeds.values.push_back(std::to_string(seed));
        }
    }
    if (plan.axes.empty()) {
        throw BadInput{"a sweep needs --vary KEY=V1,V2,... or --seeds N"};
    }
    plan.check();
    return plan;
}

RunOptions run_options_of(const SweepOptions& options, const SweepPlan& plan, std::size_t point) {
    RunOptions each = options.each;
    each.overrides = plan.overrides_of(point, each.overrides);
    each.out /= plan.folder_of(point);
    each.report = false;
    return each;
}

/// One bad point is a result. If all are bad, it is the command that is wrong.
Scenario first_valid_point(const SweepOptions& options, const SweepPlan& plan) {
    std::string first;
    for (std::size_t point = 0; point < plan.size(); ++point) {
        try {
            return ScenarioSource{options.each.file, {}, plan.overrides_of(point, options.each.overrides)}.scenario();
        } catch (const BadInput& error) {
            first = point == 0 ? error.what() : first;
        }
        if (interrupted()) {
            throw Interrupted{};
        }
    }
    for (const Axis& axis : plan.axes) {
        if (constexpr std::string_view set = "--set"; first.starts_with(fmt::format("{}: {}", set, axis.key))) {
            first.replace(0, set.size(), "--vary");
        }
    }
    throw BadInput{first};
}

class Tally {
public:
    void count_earlier(const PointRecord& record) {
        ++earlier_;
        failed_ += record.status == "ok" ? 0 : 1;
    }
    void count(const PointRecord& record) {
        ++ran_;
        failed_ += record.status == "ok" ? 0 : 1;
    }

    [[nodiscard]] std::size_t earlier() const { return earlier_; }
    [[nodiscard]] std::size_t failed() const { return failed_; }
    [[nodiscard]] std::string text(std::size_t to_run) const {
        return fmt::format("{} of {} points done{}", earlier_ + ran_, earlier_ + to_run,
                           failed_ == 0 ? "" : fmt::format(", {} failed", failed_));
    }
    [[nodiscard]] std::string time_left(std::size_t to_run) const {
        return pace_.after(static_cast<double>(ran_) / static_cast<double>(std::max<std::size_t>(to_run, 1)));
    }

private:
    std::size_t earlier_ = 0;
    std::size_t ran_ = 0;
    std::size_t failed_ = 0;
    TimeLeft pace_;
};

/// An earlier table stays, with its sweep.json, until the work that replaces it is done. Where there is none, the plan
/// is stored at once, so that `merge` can show a sweep that was cut short.
void store_plan_if_first(const SweepPlan& plan, OutputFolder& folder) {
    if (!exists(folder.path() / "sweep.csv")) {
        plan.publish(folder);
    }
}

}  // namespace

ExitStatus sweep(const SweepOptions& options) {
    const std::filesystem::path& out = options.each.out;
    if (out.empty()) {
        throw BadInput{"--out: names no folder"};
    }
    const Shard shard = shard_of(options.shard);
    SweepPlan plan = plan_of(options);
    SweepInputs inputs{options.each, plan.axes};
    inputs.add_programs(first_valid_point(options, plan).programs);
    plan.inputs = inputs.digest();
    if (options.slurm_shards != 0) {
        write_batch_script(options, plan);
        return conclude({});
    }
    OutputFolder folder = plan.open(out);
    store_plan_if_first(plan, folder);

    Tally tally;
    std::vector<std::size_t> points;
    for (std::size_t point = shard.first; point < plan.size(); point += shard.step) {
        if (const auto record = PointRecord::read(out / plan.folder_of(point)); record && record->is_final()) {
            tally.count_earlier(*record);
        } else {
            points.push_back(point);
        }
    }
    if (tally.earlier() != 0) {
        fmt::print("resuming: {}\n", tally.text(points.size()));
    }
    const auto work = [&](std::size_t index) {
        inputs.check_unchanged();
        return run_point(run_options_of(options, plan, points[index]));
    };
    const auto ended = [&](std::size_t index, const Ending& ending) {
        tally.count(store_point(out / plan.folder_of(points[index]), plan.settings_of(points[index]), ending));
    };
    try {
        run_in_children({points.size(), options.jobs, work, ended,
                         [&] { return tally.text(points.size()) + tally.time_left(points.size()); }});
    } catch (const Interrupted&) {
        fmt::print("{}; the same command goes on from there\n", tally.text(points.size()));
        throw;
    }
    if (options.shard.empty()) {
        return tabulate(plan, out);
    }
    plan.publish(folder);
    fmt::print("shard {}: {}. After all shards: rnicsim merge {}\n", options.shard, tally.text(points.size()),
               shell_word(out));
    return tally.failed() == 0 ? conclude({}) : conclude({"some points of this shard; the merge lists them"});
}

ExitStatus merge(const MergeOptions& options) {
    const SweepPlan plan = SweepPlan::read(options.folders.front());
    for (const std::filesystem::path& folder : options.folders) {
        if (const SweepPlan other = SweepPlan::read(folder); other.axes != plan.axes || other.inputs != plan.inputs) {
            throw BadInput{fmt::format(
                "{} and {} are not of one sweep: they differ in {}", options.folders.front().string(), folder.string(),
                other.axes != plan.axes
                    ? "--vary or --seeds"
                    : "the scenario, a file that it names, --set, --record or the build of rnicsim")};
        }
    }
    const std::filesystem::path& out = options.out.empty() ? options.folders.front() : options.out;
    OutputFolder target = plan.open(out);
    store_plan_if_first(plan, target);
    for (std::size_t point = 0; point < plan.size() && !interrupted(); ++point) {
        const std::filesystem::path place = plan.folder_of(point);
        auto best = PointRecord::read(out / place);
        for (const std::filesystem::path& folder : options.folders) {
            const auto found = best && best->is_final() ? std::nullopt : PointRecord::read(folder / place);
            if (found && (!best || found->is_final())) {
                copy_point(folder / place, out / place);
                best = found;
            }
        }
    }
    return tabulate(plan, out);
}

}  // namespace rnicsim::cli
