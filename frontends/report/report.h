// report.html: one file with the data, the scripts beside this header that draw it, and Chart.js.
#pragma once

#include "frontends/report/run_options.h"
#include "frontends/report/stored.h"

namespace rnicsim {
class Workloads;
}

namespace rnicsim::cli {

struct ProgramEnd;
struct Summary;

/// `data` has a `kind`, for which a script has put a function into `pages`.
std::string report_page(Json data);
/// The data of such a page, or an empty object if the file is none.
Json data_of_page(const std::filesystem::path& file);

/// One run, as the scripts take it.
Json shown_in_report(const Json& results, const Summary& summary, std::string_view label);

/// The page of a run. The workloads have finer distributions than its results.
std::string report_of_run(const RunOptions& options, const std::string& config, const Summary& summary,
                          const Json& results, const Workloads& workloads);

/// The page of a run that did not end, and so has no results. `why` is what the terminal is told.
std::string report_of_stuck_run(const RunOptions& options, const std::string& config, std::string_view why,
                                const std::vector<ProgramEnd>& programs);

/// What comes before and after the data. The build makes these from page.html.
std::string_view page_before_data();
std::string_view page_after_data();

}  // namespace rnicsim::cli
