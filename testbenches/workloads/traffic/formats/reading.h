// What reading a file needs from its scenario, and what comes of it.
#pragma once

#include <functional>

#include "testbenches/workloads/support/lines.h"
#include "testbenches/workloads/traffic/schedule.h"

namespace rnicsim::traffic {

enum class Format : std::uint8_t { cdf, hpcc, conweave, htsim, goal };

struct ReadingOptions {
    std::vector<unsigned> hosts;  ///< The host of each number in a matrix, or of each rank.
    std::function<std::optional<unsigned>(std::uint64_t)> host_of_node;  ///< For flow lists.
    std::optional<Time> start_unit;                                      ///< For matrices.
    std::optional<Time> origin;  ///< The time in the file at which traffic starts.
};

/// Traffic that has been read, and can be played any number of times.
struct Source {
    Format format = Format::cdf;
    std::function<std::unique_ptr<Schedule>()> play;
    Time origin{};
    bool has_dependencies = false;
};

/// A start in a file as a time since `origin`.
Time since_origin(const Lines& lines, Time start, Time origin);
/// The host of a number in a matrix, or of a rank, of which the file has declared `count`.
unsigned host_of_number(const Lines& lines, std::string_view word, std::uint64_t count, const ReadingOptions& options);

/// Tells the format by the first line, and reads it. `open` gives the text from its beginning. A flow list is read
/// as it is played, so its schedule may throw too.
Source read_source(const std::function<Lines()>& open, const ReadingOptions& options);

}  // namespace rnicsim::traffic
