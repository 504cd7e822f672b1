// The QPs and buffers that carry the flows of a forecast. Plain logic.
#pragma once

#include <array>

#include "testbenches/workloads/traffic/forecast.h"

namespace rnicsim::traffic {

struct Provision {
    /// A chunk is sent from one of this many places, a page apart, so that it differs from the one before it.
    static constexpr std::uint32_t source_places = 16;

    /// Some RC connections between two hosts. Each can carry a flow in each direction at once.
    struct Bundle {
        Route route;  ///< From end 0 to end 1.
        std::uint32_t connections = 0;
        std::array<std::uint32_t, 2> sends{};  ///< The depths of the queues at each end.
        std::array<std::uint32_t, 2> receives{};
    };
    /// The chunks that one host can have in flight in one direction. Each lane is sure of one, so none ever waits for
    /// another's, and they share the rest.
    struct Room {
        std::uint32_t lanes = 0;
        std::uint32_t shared = 0;
        bool is_scarce = false;  ///< Whether that is less than their windows.

        [[nodiscard]] std::uint32_t chunks() const { return lanes + shared; }
    };
    struct AtHost {
        Room sending;
        Room receiving;
        std::uint64_t qps = 0;
        std::uint64_t receives = 0;

        [[nodiscard]] std::uint64_t completions() const { return sending.chunks() + receives; }
    };

    Provision(const Forecast& forecast, Bytes window_size);

    /// A host's buffer has what it sends, and then a slot for each chunk that it can be sent at once.
    [[nodiscard]] std::uint64_t source_size() const;
    [[nodiscard]] std::uint64_t offset_of_slot(std::uint32_t slot) const {
        return source_size() + std::uint64_t{slot} * chunk;
    }

    std::uint32_t chunk;   ///< The most bytes in one WRITE.
    std::uint32_t window;  ///< The most chunks that a lane has in flight.
    std::vector<Bundle> bundles;
    std::map<unsigned, AtHost> hosts;

private:
    void add_direction(Bundle& bundle, std::size_t end, const Forecast::Demand& demand);
};

}  // namespace rnicsim::traffic
