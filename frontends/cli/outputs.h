#pragma once

#include <chrono>
#include <map>

#include "frontends/cli/commands.h"
#include "frontends/cli/output_folder.h"
#include "frontends/cli/pcap_writer.h"
#include "frontends/cli/record/recording.h"
#include "frontends/exec/programs.h"
#include "frontends/report/results.h"
#include "frontends/scenario/scenario.h"

namespace rnicsim::cli {

/// All that goes into the output folder. Nothing there changes until the run has ended.
class Outputs : NonMovable {
public:
    /// Throws CannotWrite if the folder cannot be written, or if an input or a file of the user's would be lost.
    Outputs(std::filesystem::path folder, const RunOptions& options, const Scenario& scenario, System& system,
            const Workloads& workloads, exec::Programs& programs);

    /// A run that got stuck has no results, but its recordings help to see why.
    void publish(const Json* results, std::string_view report);
    /// The user's files in the folder that would pass for recordings of this run.
    [[nodiscard]] std::vector<std::string> leftovers() const;

private:
    void protect_inputs(const std::filesystem::path& scenario_file) const;
    OutputFile& claim(const std::string& name);
    std::ostream& open(const std::string& name);
    void record_output_of(exec::Program& program);
    [[nodiscard]] Json build_facts() const;

    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    OutputFolder folder_;
    const Scenario& scenario_;
    const exec::Programs& programs_;
    OutputFile* config_ = nullptr;
    System& system_;
    std::map<std::string, OutputFile*> files_;
    std::vector<std::unique_ptr<PcapWriter>> captures_;
    std::optional<Recording> recording_;
};

}  // namespace rnicsim::cli
