// Traffic from text, for tests of its readers and schedules.
#pragma once

#include <sstream>

#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

inline constexpr unsigned hosts_in_tests = 8;

inline Lines lines_of(const std::string& text) { return {"f", std::make_unique<std::istringstream>(text)}; }

inline Source source_in(const std::string& text, std::optional<Time> start_unit = 1us) {
    const auto host_of_node = [](std::uint64_t node) {
        return node < hosts_in_tests ? std::optional{static_cast<unsigned>(node)} : std::nullopt;
    };
    return read_source([text] { return lines_of(text); }, {{0, 1, 2, 3, 4, 5, 6, 7}, host_of_node, start_unit});
}

}  // namespace rnicsim::traffic
