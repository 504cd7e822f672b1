#include "frontends/cli/own_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "frontends/cli/digest.h"
#include "frontends/cli/output_file.h"
#include "frontends/cli/trace/reader.h"
#include "frontends/report/report.h"
#include "frontends/report/results.h"
#include "frontends/scenario/recordings.h"
#include "sim/base/bytes.h"
#include "sim/measure/trace.h"

namespace rnicsim::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t head_length = 4096;
constexpr std::string_view seal_start = "<!-- rnicsim comparison ";

bool has_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// With these keys, and laid out to the byte as rnicsim does it.
bool is_own_json(const fs::path& file, std::initializer_list<const char*> keys) {
    const std::string text = text_in(file);
    const Json json = Json::parse(text, nullptr, false);
    return std::ranges::all_of(keys, [&](const char* key) { return json.contains(key); }) && to_text(json) == text;
}

bool is_own_report(const fs::path& file) {
    const std::string page = text_in(file);
    if (const std::size_t seal = page.rfind(seal_start); seal != std::string::npos) {
        return sealed(page.substr(0, seal)) == page;
    }
    return has_text(page, R"(<script id="data" type="application/json">{"kind":")") && page.ends_with("</html>\n");
}

/// Users keep and edit this file, so its look is not enough. A run's report holds a copy, and build.json is younger.
bool is_own_config(const fs::path& file) {
    const std::string text = text_in(file);
    if (!text.starts_with("profile = \"") || !has_text(text, "\n[record]\nsnap_length = ")) {
        return false;
    }
    if (const fs::path report = file.parent_path() / "report.html"; is_own_report(report)) {
        if (const Json data = data_of_page(report); data.contains("config")) {
            return data.at("config") == text;
        }
    }
    const fs::path build = file.parent_path() / "build.json";
    return looks_like_own(build) && last_write_time(file) <= last_write_time(build);
}

/// Its times are in nanoseconds since power-on, where those of a real capture count from 1970.
bool is_own_capture(std::string_view head) {
    constexpr std::size_t header_length = 24;
    constexpr std::uint32_t longest_run = 50 * 24 * 3600;
    const ByteView bytes{reinterpret_cast<const std::uint8_t*>(head.data()), head.size()};
    return head.size() >= header_length && load<std::uint32_t>(bytes) == 0xa1b23c4d &&
           (head.size() == header_length ||
            (head.size() >= header_length + 4 && load<std::uint32_t>(bytes, header_length) <= longest_run));
}

/// A program may print anything, but each has both files.
bool is_own_program_output(fs::path file) {
    return has_text(text_in(file.parent_path() / "config.toml"),
                    fmt::format("\nhost = \"{}\"\ncommand = ", file.stem().string())) &&
           is_plain_file(file.replace_extension(".stdout")) && is_plain_file(file.replace_extension(".stderr"));
}

bool is_own_recording(const fs::path& file, std::string_view head) {
    const fs::path name = file.filename();
    const fs::path kind = file.extension();
    if (kind == record::pcap.file) {
        return is_own_capture(head);
    }
    if (kind == ".stdout" || kind == ".stderr") {
        return is_own_program_output(file);
    }
    if (kind == record::reorderings.file) {
        return head.empty() || (head.starts_with("address=0x") && has_text(head, " passes address=0x"));
    }
    return (name == record::trace.file && is_trace(file)) ||
           (name == record::vcd.file && head.starts_with("$version rnicsim $end")) ||
           (name == record::timeline.file && head.starts_with(R"({"displayTimeUnit":"ns","traceEvents":[)")) ||
           (kind == record::lspci.file && head.starts_with("01:00.0 Ethernet controller: rnicsim"));
}

}  // namespace

bool is_plain_file(const fs::path& file) {
    std::error_code ignored;
    return is_regular_file(symlink_status(file, ignored));
}

bool is_empty_file(const fs::path& file) { return is_plain_file(file) && fs::is_empty(file); }

std::string text_in(const fs::path& file, std::size_t most) {
    std::error_code error;
    const std::size_t size = is_plain_file(file) ? file_size(file, error) : 0;
    std::string text(error ? 0 : std::min(size, most), '\0');
    if (!text.empty()) {
        std::ifstream stream{file, std::ios::binary};
        text.resize(static_cast<std::size_t>(stream.read(text.data(), std::ssize(text)).gcount()));
    }
    return text;
}

bool is_name_of_recording(const std::string& name) {
    constexpr std::string_view host = "host";
    const std::size_t end = name.find_first_not_of("0123456789", host.size());
    const std::string ending =
        name.starts_with(host) && end != std::string::npos && end > host.size() ? name.substr(end) : "";
    return ending == ".stdout" || ending == ".stderr" ||
           std::ranges::any_of(record::all, [&](const RecordingKind& kind) {
               return (kind.is_per_host() ? ending : name) == kind.file;
           });
}

bool looks_like_own(const fs::path& file) {
    const std::string name = file.filename().string();
    if (!is_plain_file(file)) {
        return false;
    }
    if (is_name_of_recording(name)) {
        return is_own_recording(file, text_in(file, head_length));
    }
    if (name == "sweep.csv") {
        return has_text(text_in(file, head_length), ",status,folder,message") &&
               looks_like_own(file.parent_path() / "sweep.json");
    }
    return (name == "config.toml" && is_own_config(file)) || (name == "report.html" && is_own_report(file)) ||
           (name == "build.json" && is_own_json(file, {"version", "commit", "kernel_events"})) ||
           (name == "results.json" && is_own_json(file, {"format_version", "flows", "hosts", "fabric"})) ||
           (name == "point.json" && is_own_json(file, {"format_version", "settings", "status"})) ||
           (name == "sweep.json" && is_own_json(file, {"format_version", "scenario", "inputs", "axes"})) ||
           (name == "sweep.sbatch" && text_in(file).starts_with("#!/bin/sh\n#SBATCH --job-name=rnicsim-sweep\n"));
}

bool is_cut_short(const fs::path& file) {
    return is_empty_file(file) || (text_in(file, 1) == "{" && !Json::accept(text_in(file)));
}

bool is_trace(const fs::path& file) {
    return has_text(text_in(file, head_length), trace_magic) &&
           TraceReader{file}.format().starts_with(fmt::format("{} ", trace_magic));
}

bool is_diff_of_traces(const fs::path& file) {
    const std::string head = text_in(file, 2 * head_length);
    const std::string_view names = std::string_view{head}.substr(0, head.find("\n@@ "));
    // It is empty if the run got stuck where the reference ends.
    return (names.starts_with("--- ") && has_text(names, "\n+++ ") && has_text(names, ".trace.new")) ||
           (is_empty_file(file) && is_trace(fs::path{file}.replace_extension(".new")));
}

bool is_junit_of_traces(const fs::path& file) {
    return is_empty_file(file) ||  // as from mktemp
           has_text(text_in(file, head_length), "<testsuites>\n  <testsuite name=\"rnicsim trace check\"");
}

std::string sealed(std::string page) {
    page += fmt::format("{}{} -->\n", seal_start, digest_of_text(page));
    return page;
}

bool is_report_of_comparison(const fs::path& file) {
    const std::string page = text_in(file);
    return has_text(page, seal_start) || has_text(page, R"(>{"kind":"comparison")");
}

void check_replaceable(const fs::path& file, bool is_own) {
    std::error_code ignored;  // writing the file reports it
    const fs::file_status status = symlink_status(file, ignored);
    if (is_own || !exists(status)) {
        return;
    }
    throw CannotWrite{fmt::format(
        "{}: {}, and would be lost; move it, or write elsewhere", file.string(),
        is_symlink(status) ? "is a symbolic link" : "was not written by rnicsim or has been changed since")};
}

}  // namespace rnicsim::cli
