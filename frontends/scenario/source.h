#pragma once

#include "frontends/scenario/scenario.h"

namespace rnicsim {

/// Each is of the form KEY=VALUE, as `--set` takes it.
using Overrides = std::vector<std::string>;

/// What a command was given to run. Its files are read once, so that all runs of the command have the same, even if one
/// is edited meanwhile or is a pipe. All of these throw BadInput.
class ScenarioSource {
public:
    /// With `commands` there is a program for each, and enough hosts for them, and `file` may be empty.
    ScenarioSource(const std::filesystem::path& file, const std::vector<std::string>& commands,
                   const Overrides& overrides);

    [[nodiscard]] ScenarioSource with(const Overrides& changes) const;
    [[nodiscard]] Scenario scenario() const;
    [[nodiscard]] const Document& document() const { return document_; }

private:
    std::filesystem::path file_;
    Document document_;
};

}  // namespace rnicsim
