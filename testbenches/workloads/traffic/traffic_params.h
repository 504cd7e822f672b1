#pragma once

#include "testbenches/workloads/traffic/provision.h"
#include "testbenches/workloads/traffic/yardstick.h"

namespace rnicsim::traffic {

/// A `[[traffic]]` table.
struct TrafficParams {
    enum class StartUnit : std::uint8_t { none, ps, ns, us };
    enum class FctFormat : std::uint8_t { by_file, hpcc, conweave };

    std::string name;
    std::string file;
    std::string cdf;
    std::optional<double> load;
    std::optional<Time> duration;
    std::vector<unsigned> hosts;
    StartUnit start_unit = StartUnit::none;
    std::optional<Time> origin;
    Time warmup{};
    std::optional<Bytes> window;
    std::optional<std::uint32_t> qps;
    std::vector<Bytes> size_bins{1_KiB, 4_KiB, 16_KiB, 64_KiB, 256_KiB, 1_MiB, 4_MiB, 16_MiB, 64_MiB};
    FctFormat fct_format = FctFormat::by_file;
    ConnectionParams connections;

    /// What its file has led to. The copies of a scenario share it.
    struct Reading {
        Source source;
        Forecast forecast;
        Bytes window;
        Provision provision{forecast, window};
    };
    std::shared_ptr<const Reading> reading;
    std::shared_ptr<const Yardstick> yardstick;  ///< Null until the rehearsal.

    void describe(Schema& s);

private:
    void describe_rules(Schema& s);
};

/// Reads the table's file, whose path it resolves. Throws BadInput about the key that is to blame.
void read_files(TrafficParams& params, const TableSettings& table, const SystemConfig& system);

}  // namespace rnicsim::traffic
