// The connection matrices of htsim: flows that start at a time, or when a trigger fires.
#pragma once

#include <map>

#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

struct Matrix {
    /// Triggers go by their ids, and 0 is none.
    struct Connection {
        Transfer flow;
        std::uint64_t line = 0;
        std::uint64_t trigger = 0;
        std::uint64_t on_sent = 0;
        std::uint64_t on_received = 0;
    };
    struct Trigger {
        enum class Kind : std::uint8_t { oneshot, multishot, barrier };

        Kind kind = Kind::oneshot;
        std::uint64_t count = 1;           ///< The activation that starts all its flows, unless it is a multishot.
        std::vector<std::size_t> waiting;  ///< Its connections, in the order of the file.
    };

    std::string file;
    std::vector<Connection> connections;
    std::map<std::uint64_t, Trigger> triggers;
};

/// Whether a word in lower case is one of those that a matrix begins with.
bool is_matrix_heading(std::string_view word);
Matrix read_matrix(Lines lines, const ReadingOptions& options);
Source source_of(Matrix matrix, const ReadingOptions& options);

}  // namespace rnicsim::traffic
