// What a schedule will ask for, found by playing it without a simulation. Connecting a QP takes the firmware most of
// a millisecond, so all are made before the traffic starts, and as many as the flows will need at once. Plain logic.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

/// Flows with the same route can use the same QPs.
struct Route {
    unsigned from = 0;
    unsigned to = 0;
    std::uint8_t priority = 0;

    static Route of(const Transfer& flow) { return {flow.from, flow.to, flow.priority}; }
    [[nodiscard]] Route back() const { return {to, from, priority}; }
    bool operator<(const Route& other) const {
        return std::tie(from, to, priority) < std::tie(other.from, other.to, other.priority);
    }
};

struct Forecast {
    static constexpr std::uint32_t most_qps = 1024;
    static constexpr std::size_t most_sizes = 32;

    struct Demand {
        std::uint64_t flows = 0;
        std::uint64_t told = 0;  ///< Those that tell their receiver.
        double bytes = 0;
        Bytes smallest = largest_flow;
        Bytes largest;
        std::uint32_t qps = 0;
    };
    struct Options {
        std::vector<BitRate> rates;        ///< By host.
        Time round_trip{};                 ///< The longest, when nothing waits.
        std::vector<Bytes> size_bins;      ///< Rising. Larger flows go in one more.
        std::optional<std::uint32_t> qps;  ///< For each route, in place of the forecast.
    };

    /// Throws BadInput, also if some of the schedule can never run.
    Forecast(const Source& source, const Options& options);

    std::map<Route, Demand> routes;
    std::uint64_t flows = 0;
    double bytes = 0;
    std::set<std::size_t> bins;  ///< Those that have flows.
    std::set<Bytes> sizes;       ///< All that there are, unless it has more than `most_sizes`.
};

/// The index of the first bound that the size does not pass.
std::size_t bin_of(const std::vector<Bytes>& bounds, Bytes size);

}  // namespace rnicsim::traffic
