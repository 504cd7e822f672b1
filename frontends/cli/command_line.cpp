// The command line of rnicsim.
#include "frontends/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "frontends/cli/commands.h"
#include "frontends/exec/library_file.h"
#include "frontends/scenario/recordings.h"
#include "sim/base/printable.h"
#include "sim/measure/trace.h"

namespace {

using namespace rnicsim::cli;

void add_overrides(CLI::App& command, std::vector<std::string>& overrides) {
    command
        .add_option(
            "--set", overrides,
            "Override a key of the scenario, as in pcie.lanes=8 or flow.bulk.size=4KiB. May be given several times")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
}

void add_recordings(CLI::App& command, std::vector<std::string>& recordings, const std::string& help) {
    std::vector<std::string> names(rnicsim::record::all.size());
    std::ranges::transform(rnicsim::record::all, names.begin(), &rnicsim::RecordingKind::name);
    command.add_option("--record", recordings, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember(names));
}

CLI::App* add_run_options(CLI::App* command, RunOptions& options) {
    add_overrides(*command, options.overrides);
    command
        ->add_option("--out", options.out,
                     "Write results.json, config.toml, report.html and any recordings to this folder")
        ->type_name("DIR");
    add_recordings(
        *command, options.recordings,
        "Recordings to make, separated by commas. They go to the folder of --out, or to rnicsim-out without it");
    return command;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
    CLI::App* command = app.add_subcommand("run", "Simulate a scenario and print a summary of its results");
    command->add_option("FILE", options.file, "The scenario file, in TOML")->required();
    return add_run_options(command, options);
}

CLI::App* add_exec(CLI::App& app, RunOptions& options) {
    CLI::App* command = app.add_subcommand("exec", "Run unmodified verbs programs in simulated time");
    command
        ->add_option(
            "COMMAND", options.commands,
            "Command lines of the programs, each in quotes. The first runs on host0, the second on host1 and so on, "
            "each starting once the one before it waits. End a command with & if it is a server that never exits")
        ->required();
    command
        ->add_option("--scenario", options.file,
                     "A scenario file with settings, faults and other traffic to run the programs with")
        ->type_name("FILE");
    return add_run_options(command, options);
}

void add_jobs(CLI::App& command, unsigned& jobs) {
    command.add_option("--jobs,-j", jobs, "Number of simulations to run in parallel (default: one for each core)")
        ->type_name("N")
        ->check(CLI::Range(1, 4096));
}

CLI::App* add_explain(CLI::App& app, ExplainOptions& options) {
    CLI::App* command = app.add_subcommand(
        "explain",
        "Find what limits each flow and program, by rerunning them with one resource at a time made faster or larger");
    command->add_option("FILE", options.file, "The scenario file, in TOML. Required without --exec");
    command->add_option("--exec", options.commands, "Command lines of programs to run, as `rnicsim exec` takes them")
        ->type_name("COMMAND");
    add_overrides(*command, options.overrides);
    add_jobs(*command, options.jobs);
    command->add_option("--out", options.out, "Write explain.json and report.html to this folder")->type_name("DIR");
    return command;
}

CLI::App* add_sweep(CLI::App& app, SweepOptions& options) {
    CLI::App* command =
        app.add_subcommand("sweep", "Simulate a scenario once for each combination of the values given with --vary");
    command->add_option("FILE", options.each.file, "The scenario file, in TOML")->required();
    command
        ->add_option("--vary", options.axes,
                     "A key to vary and its values, as in pcie.lanes=4,8,16. May be given several times")
        ->type_name("KEY=V1,V2,...")
        ->allow_extra_args(false);
    command->add_option("--seeds", options.seeds, "Run each combination of values N times, with the seeds 1 to N")
        ->type_name("N")
        ->check(CLI::Range(1, 100'000));
    add_overrides(*command, options.each.overrides);
    command
        ->add_option("--out", options.each.out,
                     "Write sweep.csv, report.html and each point's results to this folder. An unfinished sweep in it "
                     "is resumed")
        ->type_name("DIR")
        ->required();
    add_recordings(
        *command, options.each.recordings,
        "Recordings to make for each point of the sweep, separated by commas. They go to the point's folder");
    add_jobs(*command, options.jobs);
    CLI::Option* shard =
        command
            ->add_option("--shard", options.shard,
                         "Split the sweep into N shards and run only the Kth. `rnicsim merge` joins the shards")
            ->type_name("K/N");
    command
        ->add_option("--slurm", options.slurm_shards,
                     "Simulate nothing, and write a script for a Slurm job array that runs the sweep in N shards")
        ->type_name("N")
        ->check(CLI::Range(1, 100'000))
        ->excludes(shard);
    return command;
}

CLI::App* add_merge(CLI::App& app, MergeOptions& options) {
    CLI::App* command =
        app.add_subcommand("merge", "Join the shards of a sweep, and write its sweep.csv and report.html");
    command->add_option("DIR", options.folders, "The --out folders of the sweep's shards")->required();
    command
        ->add_option("--out", options.out, "The folder to gather all points of the sweep in (default: the first DIR)")
        ->type_name("DIR");
    return command;
}

CLI::App* add_compare(CLI::App& app, CompareOptions& options) {
    CLI::App* command = app.add_subcommand("compare", "Show how the settings and results of two runs differ");
    command->add_option("A", options.first, "The --out folder of the run to compare against")->required();
    command->add_option("B", options.second, "The --out folder of the run to compare with A")->required();
    command
        ->add_option("--fail-if", options.conditions,
                     "Exit with status 1 if a result changes from run A to run B in this way, as in "
                     "'flows.*.goodput_gbps<-2%'. May be given several times")
        ->type_name("CONDITION")
        ->allow_extra_args(false);
    command->add_option("--out", options.out, "Write the comparison as report.html to this folder")->type_name("DIR");
    return command;
}

CLI::App* add_trace(CLI::App& app, TraceOptions& options) {
    CLI::App* command =
        app.add_subcommand("trace", "Check scenarios against their reference traces, or rewrite those traces")
            ->require_subcommand(1);
    CLI::App* check =
        command->add_subcommand("check", "Simulate each scenario and compare its trace with its reference trace");
    CLI::App* update =
        command->add_subcommand("update", "Simulate each scenario and store its trace as the new reference trace");
    update->callback([&options] { options.update = true; });
    for (CLI::App* action : {check, update}) {
        action->add_option("FILE", options.files, "Scenario files, or folders that hold scenario files")->required();
        action->add_option("--traces", options.traces, "The folder of the reference traces (default: traces)")
            ->type_name("DIR");
        add_overrides(*action, options.overrides);
        add_jobs(*action, options.jobs);
    }
    check->add_option("--only", options.only, "Compare only these kinds of trace event, separated by commas")
        ->type_name("KINDS")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->transform(
            CLI::IsMember(std::vector<std::string>{rnicsim::trace_kind_names.begin(), rnicsim::trace_kind_names.end()},
                          CLI::ignore_case));
    check
        ->add_option("--tolerance", options.tolerance,
                     "Accept events whose times differ from the reference by up to this much, provided that each "
                     "queue's events keep their order")
        ->type_name("TIME");
    check->add_option("--junit", options.junit, "Write the verdict on each scenario to this file, as JUnit XML")
        ->type_name("FILE");
    check
        ->add_option(
            "--out", options.out,
            "The folder in which a failed check leaves its new trace and a diff (default: beside the reference trace)")
        ->type_name("DIR");
    return command;
}

CLI::App* add_params(CLI::App& app, ParamsOptions& options) {
    CLI::App* command = app.add_subcommand(
        "params", "List every key that a scenario can have, with its default, allowed values and meaning");
    command->add_flag("--counters", options.counters,
                      "List the counters of hosts and switches, and not the scenario's keys");
    command->add_flag("--markdown", options.markdown,
                      "Print the list as Markdown, in the form of the manual's reference pages");
    return command;
}

struct Subcommand {
    const CLI::App* parser;
    std::function<ExitStatus()> carry_out;
};

/// `add` declares the subcommand and its options, and `carry_out` gets their values once they are parsed.
template <class Options>
Subcommand subcommand(CLI::App& app, CLI::App* (*add)(CLI::App&, Options&), ExitStatus (*carry_out)(const Options&)) {
    const auto options = std::make_shared<Options>();
    return {add(app, *options), [options, carry_out] { return carry_out(*options); }};
}

}  // namespace

int rnicsim::command_line(int argc, char* argv[], const char* preload_library) {
    if (preload_library != nullptr) {
        exec::library_file() = preload_library;
    }
    CLI::App app{"Simulates RDMA NICs with their hosts, firmware and drivers.", "rnicsim"};
    app.footer(
        "Exit status: 0 for success; 1 if an expectation, a trace check or a program failed; 2 for bad input; 3 for a "
        "deadlock or the time limit.");
    app.set_version_flag("--version", "rnicsim " + std::string{version()});
    app.require_subcommand(0, 1);
    app.failure_message([](const CLI::App* /*failed*/, const CLI::Error& error) {
        return printable(error.what()) + "\nRun with --help for more information.\n";
    });
    const std::array subcommands{
        subcommand(app, add_run, run),         subcommand(app, add_exec, run),
        subcommand(app, add_explain, explain), subcommand(app, add_trace, trace),
        subcommand(app, add_sweep, sweep),     subcommand(app, add_merge, merge),
        subcommand(app, add_compare, compare), subcommand(app, add_params, params),
    };
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return static_cast<int>(app.exit(error) == 0 ? ExitStatus::held : ExitStatus::bad_input);
    }
    catch_interrupts();
    return static_cast<int>(guarded([&] {
        for (const Subcommand& each : subcommands) {
            if (each.parser->parsed()) {
                return each.carry_out();
            }
        }
        std::cerr << app.help();
        return ExitStatus::bad_input;
    }));
}
