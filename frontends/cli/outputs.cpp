#include "frontends/cli/outputs.h"

#include <sys/resource.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "frontends/cli/own_files.h"
#include "frontends/cli/trace/heading.h"
#include "frontends/scenario/recordings.h"

namespace rnicsim::cli {
namespace {

/// A config.toml of an earlier release lacks the newer keys, so it is not enough to compare the text.
bool says_the_same(const std::filesystem::path& file, const std::string& config) {
    try {
        return text_in(file) == config || to_toml(make_scenario(read_document(file))) == config;
    } catch (const BadInput&) {
        return false;
    }
}

std::string describe(const host::DeviceWrite& write) {
    return fmt::format("address={:#x} bytes={} commit={:.3f}", write.address, write.length, to_ns(write.commit));
}

/// Not `ru_maxrss`, which is at least the size of the process that started this one.
std::uint64_t peak_memory_kib() {
    std::ifstream status{"/proc/self/status"};
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    std::uint64_t kib = 0;
    status >> kib;
    return kib;
}

}  // namespace

Outputs::Outputs(std::filesystem::path folder, const RunOptions& options, const Scenario& scenario, System& system,
                 const Workloads& workloads, exec::Programs& programs)
    : folder_{std::move(folder),
              options.report ? OutputFolder::Content::run : OutputFolder::Content::point,
              {"results.json", "report.html"}},
      scenario_{scenario},
      programs_{programs},
      system_{system} {
    protect_inputs(options.file);
    const auto wanted = [&](const RecordingKind& kind) { return kind.is_among(options.recordings); };
    config_ = folder_.open_unless_it_has("config.toml", to_toml(scenario));
    for (exec::Program& program : programs.all()) {
        record_output_of(program);
    }
    for (const Workloads::Entry& entry : workloads.all()) {
        entry.workload->write_files([this](const std::string& name) -> std::ostream& { return open(name); });
    }
    if (wanted(record::trace)) {
        system.record_trace(open(record::trace.file));
    }
    if (wanted(record::timeline) || wanted(record::vcd)) {
        recording_.emplace(system, scenario.record_start, scenario.record_duration,
                           wanted(record::timeline) ? &open(record::timeline.file) : nullptr,
                           wanted(record::vcd) ? &open(record::vcd.file) : nullptr);
        for (exec::Program& program : programs.all()) {
            recording_->follow(program);
        }
    }
    for (std::size_t index = 0; index < scenario.hosts; ++index) {
        Host& host = system.host(index);
        if (wanted(record::pcap)) {
            captures_.push_back(
                std::make_unique<PcapWriter>(claim(record::pcap.file_of(host.name())), scenario.snap_length));
            host.tap_port(
                [capture = captures_.back().get()](Time time, ByteView frame) { capture->write(time, frame); });
        }
        if (wanted(record::reorderings)) {
            host.check_ordering([&out = open(record::reorderings.file_of(host.name()))](
                                    const host::DeviceWrite& later, const host::DeviceWrite& earlier) {
                out << describe(later) << " passes " << describe(earlier) << '\n';
            });
        }
        if (wanted(record::lspci)) {
            open(record::lspci.file_of(host.name()));
        }
    }
}

/// What rnicsim has written may be replaced or removed, but not by a run that needs it.
void Outputs::protect_inputs(const std::filesystem::path& scenario_file) const {
    const auto is_at = [this](const std::filesystem::path& input, const std::string& name) {
        std::error_code ignored;
        return std::filesystem::equivalent(input, folder_.path() / name, ignored);
    };
    const auto refuse = [](const std::string& input) {
        throw CannotWrite{input + ": is an input of this run, and would be overwritten; choose another --out"};
    };
    if (is_at(scenario_file, "config.toml") && !says_the_same(scenario_file, to_toml(scenario_))) {
        refuse(scenario_file);
    }
    std::vector<std::string> inputs{scenario_.system.topology.file};
    for (const auto& kind : scenario_.workloads) {
        std::ranges::copy(kind->input_files(), std::back_inserter(inputs));
    }
    for (const std::string& file : inputs) {
        const std::string name = std::filesystem::path{file}.filename();
        if (is_at(file, name) && folder_.is_own(name)) {
            refuse(file);
        }
    }
}

OutputFile& Outputs::claim(const std::string& name) {
    OutputFile*& file = files_[name];
    if (file == nullptr) {
        file = &folder_.open(name);
    }
    return *file;
}

std::ostream& Outputs::open(const std::string& name) { return claim(name).stream(); }

void Outputs::record_output_of(exec::Program& program) {
    const std::string host = host_name(program.params.host);
    program.listeners.emplace_back([&output = open(host + ".stdout"), &errors = open(host + ".stderr")](
                                       exec::Stream stream, std::string_view text) {
        (stream == exec::Stream::output ? output : errors) << text;
    });
}

void Outputs::publish(const Json* results, std::string_view report) {
    const StoredCharges charges = charges_of(programs_);
    if (config_ != nullptr) {
        config_->stream() << to_toml(charges.empty() ? scenario_ : with_charges(scenario_, charges));
    }
    for (std::size_t index = 0; index < system_.config().hosts.size(); ++index) {
        if (const auto dump = files_.find(record::lspci.file_of(host_name(index))); dump != files_.end()) {
            dump->second->stream() << system_.host(index).config_space_dump();
        }
    }
    if (recording_ && !recording_->finish()) {
        fmt::print(stderr,
                   "rnicsim: the run ended before its traffic had lasted for record.start, so timelines and waveforms "
                   "are empty\n");
    }
    for (const auto& capture : captures_) {
        capture->finish();
    }
    if (const auto trace = files_.find(record::trace.file); trace != files_.end()) {
        trace->second->replace_first_line(
            TraceHeading::of(scenario_, charges, results, system_.traffic_start()).text());
    }
    if (!report.empty()) {
        open("report.html") << report;
    }
    if (results != nullptr) {
        open("results.json") << to_text(*results);  // last, since it says that the run is complete
    }
    folder_.publish(build_facts());
}

std::vector<std::string> Outputs::leftovers() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator{folder_.path()}) {
        if (const std::string name = entry.path().filename(); is_name_of_recording(name) && !files_.contains(name)) {
            names.push_back(name);
        }
    }
    std::ranges::sort(names);
    return names;
}

Json Outputs::build_facts() const {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const auto seconds = [](timeval time) {
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    };
    return {{"version", version()},
            {"commit", commit()},
            {"wall_time_s", std::chrono::duration<double>{std::chrono::steady_clock::now() - began_}.count()},
            {"cpu_time_s", seconds(usage.ru_utime) + seconds(usage.ru_stime)},
            {"peak_memory_kib", peak_memory_kib()},
            {"kernel_events", system_.kernel().queue().events()}};
}

}  // namespace rnicsim::cli
