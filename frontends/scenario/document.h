// A scenario as the user wrote it, before any value is checked.
#pragma once

#include <memory>

#include "testbenches/workloads/support/settings.h"

namespace rnicsim {

/// The names of a scenario's arrays of tables: each kind of workload, then programs and faults.
const std::vector<std::string>& table_kinds();
bool is_table_kind(std::string_view key);
/// As in "[[program]], [[fault]]".
std::string in_brackets(const std::vector<std::string>& kinds);

/// The origin of the `hosts` that a command line's programs bring with them.
inline constexpr const char* from_commands = "the commands";

/// What begins a key of a single host: `host.NAME.KEY`.
inline constexpr std::string_view host_prefix = "host.";
/// The key that all hosts share, for one of a single host. Any other key stays as it is.
std::string shared_key_of(const std::string& key);

struct NamedFiles;

struct Document {
    Settings general;
    std::vector<TableSettings> tables;
    Settings expectations;  ///< Keys are those of results; values, a number or `{ min = A, max = B }`.
    /// If it has these, its copies share them, and each profile or topology that they name is read only once.
    std::shared_ptr<NamedFiles> files;
};

/// These throw BadInput.
Document read_document(const std::filesystem::path& file);
Document parse_document(std::string_view text, const std::string& name, const std::filesystem::path& folder = {});
/// Where the '=' after the key of `KEY=VALUE` is, or `npos`. The name of a table may hold one too.
std::size_t end_of_key(std::string_view assignment);
/// Adds what `--set` was given, so that it overrides what the document says.
void add_override(Document& document, std::string_view assignment);

}  // namespace rnicsim
