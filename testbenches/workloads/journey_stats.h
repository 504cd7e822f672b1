#pragma once

#include <array>
#include <map>

#include "sim/base/histogram.h"
#include "sim/kernel/journey.h"

namespace rnicsim {

/// The latencies of some journeys, and the sums of their stages.
struct JourneyStats {
    /// Picoseconds.
    struct StageSum {
        WideInt total = 0;
        WideInt service = 0;
    };

    Histogram latency;
    std::map<unsigned, std::array<StageSum, stage_count>> stages;  ///< By host, since their clocks may differ.

    /// Picoseconds, over all hosts.
    [[nodiscard]] WideInt total_of(Stage stage) const {
        WideInt total = 0;
        for (const auto& [host, sums] : stages) {
            total += sums.at(static_cast<std::size_t>(stage)).total;
        }
        return total;
    }

    [[nodiscard]] WideInt total_service() const {
        WideInt total = 0;
        for (const auto& [host, sums] : stages) {
            for (const StageSum& sum : sums) {
                total += sum.service;
            }
        }
        return total;
    }

    void add(const Journey& journey, unsigned host) {
        latency.add(journey.latency());
        const auto& times = journey.stages();
        auto& sums = stages[host];
        for (std::size_t i = 0; i < stage_count; ++i) {
            sums[i].total += times[i].total.count();
            sums[i].service += times[i].service.count();
        }
    }
};

}  // namespace rnicsim
