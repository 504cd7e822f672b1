#include "frontends/scenario/source.h"

#include <fmt/core.h>

#include "frontends/scenario/program_tables.h"
#include "sim/base/printable.h"

namespace rnicsim {

ScenarioSource::ScenarioSource(const std::filesystem::path& file, const std::vector<std::string>& commands,
                               const Overrides& overrides)
    : file_{file}, document_{file.empty() && !commands.empty() ? Document{} : read_document(file)} {
    if (!commands.empty()) {
        const std::size_t hosts = std::max<std::size_t>(commands.size(), file.empty() ? 1 : Scenario{}.hosts);
        document_.general.insert(document_.general.begin(), {"hosts", std::to_string(hosts), from_commands});
        add_commands(document_, commands);
    }
    document_.files = std::make_shared<NamedFiles>();
    *this = with(overrides);
}

ScenarioSource ScenarioSource::with(const Overrides& changes) const {
    ScenarioSource changed = *this;
    for (const std::string& assignment : changes) {
        add_override(changed.document_, assignment);
    }
    return changed;
}

Scenario ScenarioSource::scenario() const {
    Scenario scenario = make_scenario(document_);
    if (!scenario.workloads.has_tables() && scenario.programs.empty()) {
        std::vector<std::string> kinds;
        for (const auto& kind : scenario.workloads) {
            kinds.push_back(kind->facts.table);
        }
        throw BadInput{fmt::format("{}: has no {} or [[program]], so there is nothing to run",
                                   printable(file_.string()), in_brackets(kinds))};
    }
    return scenario;
}

}  // namespace rnicsim
