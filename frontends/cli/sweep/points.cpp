#include "frontends/cli/sweep/points.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/own_files.h"

namespace rnicsim::cli {
namespace {

/// How a point's process tells the sweep that its files could not be written.
constexpr ExitStatus point_not_written{64};

/// Adds the two files that the point's own process cannot write, since it may be killed.
void complete_point(const std::filesystem::path& folder, const std::string& record, const std::string& output) {
    OutputFile record_file{folder / "point.json"};
    OutputFile output_file{folder / "output.txt"};
    record_file.stream() << record;
    output_file.stream() << output;
    const FolderLock lock{folder};
    const FolderLock::Turn turn{lock};
    const bool has_record = looks_like_own(record_file.path()) || is_cut_short(record_file.path());
    check_replaceable(record_file.path(), has_record);
    check_replaceable(output_file.path(),
                      is_plain_file(output_file.path()) && (has_record || exists(folder / "build.json")));
    publish_together({&record_file, &output_file});
}

}  // namespace

ExitStatus run_point(const RunOptions& options) {
    try {
        return run(options);
    } catch (const CannotWrite& error) {
        fmt::print(stderr, "{}", error.what());
        return point_not_written;
    }
}

PointRecord store_point(const std::filesystem::path& folder, const std::vector<std::string>& settings,
                        const Ending& ending) {
    if (ending.status == point_not_written) {
        throw CannotWrite{ending.errors.substr(ending.errors.rfind('\n') + 1)};
    }
    PointRecord record = PointRecord::of(ending);
    complete_point(folder, record.text(settings), ending.out + ending.errors);
    return record;
}

void copy_point(const std::filesystem::path& from, const std::filesystem::path& to) {
    OutputFolder copy{to, OutputFolder::Content::point};
    const Json build = Json::parse(text_in(from / "build.json"), nullptr, false);
    if (build.is_object()) {  // a point that was refused or killed has no files of a run
        for (const auto& entry : std::filesystem::directory_iterator{from}) {
            const std::string name = entry.path().filename();
            if (name == "config.toml" || name == "results.json" || is_name_of_recording(name) ||
                (name != "build.json" && members_of(build, "files").contains(name))) {
                std::ifstream original{entry.path(), std::ios::binary};
                if (!copy_stream(original, copy.open(name).stream())) {
                    throw BadInput{entry.path().string() + ": cannot be read"};
                }
            }
        }
        copy.publish(build);
    }
    complete_point(to, text_in(from / "point.json"), text_in(from / "output.txt"));
}

}  // namespace rnicsim::cli
