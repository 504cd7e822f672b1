#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include "sim/base/histogram.h"
#include "sim/base/non_movable.h"
#include "testbenches/workloads/support/expectation.h"
#include "testbenches/workloads/support/json.h"

namespace rnicsim {

/// One table of a scenario while it runs, and what it has measured. Its `WorkloadKind` creates it.
class Workload : NonMovable {
public:
    struct Progress {
        std::uint64_t messages = 0;
        std::optional<double> share_done;  ///< From 0 to 1, or nothing if the workload cannot tell.
    };
    /// Distributions, each with the name of its field in the workload's results.
    using Distributions = std::vector<std::pair<std::string, const Histogram*>>;
    /// Gives the stream of a file in the output folder. Workloads that name the same file share it.
    using FileOpener = std::function<std::ostream&(const std::string& name)>;

    virtual ~Workload() = default;

    /// Opens the files that it writes as it runs. It is called before the run, if that has an output folder.
    virtual void write_files(const FileOpener& /*open*/) {}
    /// Creates and connects what the traffic needs, on the calling thread. Simulated time passes meanwhile.
    virtual void set_up() {}
    /// For the progress line: from 0 to 1, or nothing if the workload cannot tell.
    [[nodiscard]] virtual std::optional<double> share_set_up() const { return std::nullopt; }
    /// Starts the workload's threads, without letting time pass. All workloads are set up by then.
    virtual void start() = 0;

    /// For the progress line on a terminal, `elapsed` after the start.
    [[nodiscard]] virtual Progress progress(Time elapsed) const = 0;
    /// The workload's object in results.json. It is also asked for before the run, to learn the keys that `[expect]`
    /// may name, so it must have its fields even when nothing is measured.
    [[nodiscard]] virtual Json results() const = 0;
    /// Those of its distributions that the run's page draws as curves.
    [[nodiscard]] virtual Distributions distributions() const { return {}; }
    /// A line for each thing that fails the run: wrong data, or errors that no expectation allows for.
    [[nodiscard]] virtual std::vector<std::string> failures(const std::vector<Expectation>& /*expectations*/) const {
        return {};
    }

    /// The messages that each host has sent or received so far, by which its PCIe bytes are divided.
    [[nodiscard]] virtual std::map<unsigned, std::uint64_t> messages_by_host() const { return {}; }
    /// Whether the workload calls `on_warm` when its warmup ends and `on_end` when its last request completes. If any
    /// workloads do, utilisation is measured from the first `on_warm` to the last `on_end`, and not over the whole run.
    [[nodiscard]] virtual bool has_window() const { return false; }

    std::function<void()> on_warm = [] {};
    std::function<void()> on_end = [] {};
};

}  // namespace rnicsim
