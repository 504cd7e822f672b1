// The content of results.json, which docs/results.md describes.
#pragma once

#include <map>

#include "testbenches/workloads/workloads.h"

namespace rnicsim::cli {

inline constexpr int results_format_version = 1;

Json results_of(System& system, const Workloads& workloads);

/// Tables leave a flow's `close_call` out: it has no figure of the run itself, and other fields from run to run.
bool is_close_call(const std::string& key, const Json& json);
/// Every number in the results by its dotted key. A stage goes by its name, and a status that did not occur is 0.
std::map<std::string, double> numbers_in(const Json& results);

std::string to_text(const Json& json);

}  // namespace rnicsim::cli
