// Tells the files that rnicsim has written by their look. That is all there is to go by for a file that stands alone,
// and in a folder whose record lists no files.
#pragma once

#include <filesystem>
#include <string>

namespace rnicsim::cli {

/// For the files of an `--out` folder, by what a file of that name holds. False for any other name.
bool looks_like_own(const std::filesystem::path& file);
/// Whether `--record` or a program's output makes files with such a name.
bool is_name_of_recording(const std::string& name);
/// Empty, or JSON that does not end, as after a loss of power.
bool is_cut_short(const std::filesystem::path& file);

bool is_trace(const std::filesystem::path& file);
bool is_diff_of_traces(const std::filesystem::path& file);
bool is_junit_of_traces(const std::filesystem::path& file);

/// A page that has no record beside it ends with a digest of itself, so that a change to it shows.
std::string sealed(std::string page);
bool is_report_of_comparison(const std::filesystem::path& file);

/// Throws CannotWrite unless nothing is lost by replacing the file: there is none, or it `is_own`.
void check_replaceable(const std::filesystem::path& file, bool is_own);

/// Not a symbolic link, since rnicsim makes none.
bool is_plain_file(const std::filesystem::path& file);
bool is_empty_file(const std::filesystem::path& file);
/// Empty unless it is a plain file.
std::string text_in(const std::filesystem::path& file, std::size_t most = 1U << 28U);

}  // namespace rnicsim::cli
