// The distributions of flow sizes that HPCC's and ConWeave's generator reads, and flows drawn as it draws them.
#pragma once

#include "sim/base/random.h"
#include "testbenches/workloads/traffic/formats/reading.h"

namespace rnicsim::traffic {

/// Lines of a size and the share of flows that are no larger, with straight lines between them.
class SizeCdf {
public:
    explicit SizeCdf(Lines lines);

    /// At least one byte.
    [[nodiscard]] Bytes draw(Random& random) const;
    [[nodiscard]] double mean() const;

private:
    struct Point {
        double size = 0;
        double share = 0;
    };

    std::vector<Point> points_;
};

struct PoissonLoad {
    struct Sender {
        unsigned host = 0;
        BitRate rate;
    };

    /// The mean time between the flows of a sender, in picoseconds.
    [[nodiscard]] double gap_of(const Sender& sender) const;
    [[nodiscard]] double expected_flows() const;

    SizeCdf sizes;
    double load = 0;
    Time duration{};
    std::vector<Sender> senders;  ///< At least two. Each sends to the others.
    std::uint64_t seed = 0;
    std::string name;  ///< Of its random streams.
};

Source source_of(PoissonLoad load);

}  // namespace rnicsim::traffic
