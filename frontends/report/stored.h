// Reads back what a run or a sweep has stored.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "testbenches/workloads/support/json.h"

namespace rnicsim {
class WorkloadKind;
}

namespace rnicsim::cli {

/// Throws BadInput unless the file is JSON with this `format_version`.
Json read_stored(const std::filesystem::path& file, int format_version);

/// Each number and text of the results by its dotted key, in the order of results.json. Times of which none was
/// measured are left out, since they would pass for fast.
std::vector<std::pair<std::string, Json>> fields_of(const Json& results);

/// A status that did not occur has no field, and counts as 0.
bool is_status_count(std::string_view key);
/// Whether the key is of one group in a workload's results by size.
bool is_of_one_size(std::string_view key);
/// The host in the name of a resource, as in `host3.wire` and `switch0.to_host3`.
std::optional<unsigned> host_of_resource(std::string_view name);
/// The host of a field that each host has: a counter, PCIe bytes, a utilisation, or its share of a flow.
std::optional<unsigned> host_of_field(std::string_view key);

/// The results of each workload of this kind, by its name.
const Json& workloads_in(const Json& results, const WorkloadKind& kind);

/// With a replacement character for each byte that is not UTF-8.
std::string valid_utf8(const std::string& text);

}  // namespace rnicsim::cli
