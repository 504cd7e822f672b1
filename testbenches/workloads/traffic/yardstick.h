// How long a flow takes alone. It is measured: a process of its own simulates the same system without loss or faults,
// and sends flows of some sizes one at a time, once for each kind of route.
#pragma once

#include "testbenches/workloads/support/connection_params.h"
#include "testbenches/workloads/traffic/forecast.h"

namespace rnicsim::traffic {

class Yardstick {
public:
    /// No System may exist yet in this process.
    Yardstick(const SystemConfig& system, const Forecast& forecast, const ConnectionParams& connections, Bytes window);

    /// On a straight line through the two nearest sizes. Nothing if such a flow fails even when it is alone.
    [[nodiscard]] std::optional<Time> alone(const Transfer& flow) const;

private:
    /// Routes whose hosts and links have the same settings.
    struct Class {
        Route example;
        bool tells_receiver = false;
        Bytes smallest = largest_flow;
        Bytes largest;
        std::map<Bytes, Time> times;
    };

    void classify(const SystemConfig& system, const Forecast& forecast);

    std::vector<Class> classes_;
    std::map<std::pair<Route, bool>, std::size_t> class_of_;
};

}  // namespace rnicsim::traffic
