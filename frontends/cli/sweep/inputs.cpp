#include "frontends/cli/sweep/inputs.h"

#include <unistd.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "frontends/exec/command.h"

namespace rnicsim::cli {

SweepInputs::SweepInputs(const RunOptions& options, const std::vector<Axis>& axes) {
    digest_.add_content_of("/proc/self/exe");
    is_new(options.file);
    add_document(options.file);
    digest_.add(joined(options.recordings));
    for (const std::string& assignment : options.overrides) {
        digest_.add(assignment);
        const std::size_t equals = assignment.find('=');
        add_what_is_named({std::string{trimmed(assignment.substr(0, equals))}, assignment.substr(equals + 1)});
    }
    for (const Axis& axis : axes) {
        for (const std::string& value : axis.values) {
            add_what_is_named({axis.key, value});
        }
    }
}

void SweepInputs::add_document(const std::filesystem::path& file) {
    const auto add_all = [this](const Settings& settings) {
        digest_.add("table");
        for (const Setting& setting : settings) {
            digest_.add(setting.key);
            digest_.add(setting.value);
            add_what_is_named(setting);
        }
    };
    const Document document = read_document(file);
    add_all(document.general);
    for (const TableSettings& table : document.tables) {
        add_all(table.settings);
    }
    add_all(document.expectations);
}

void SweepInputs::add_programs(const std::vector<exec::ProgramParams>& programs) {
    for (const exec::ProgramParams& program : programs) {
        const exec::Command command{program.command, program.directory};
        add_file(command.file);
        // The program that matters may stand behind a wrapper such as `timeout`, or in a line for a shell.
        std::vector<std::string> words;
        boost::split(words, program.command, boost::is_any_of(" \t\n;&|()'\""));
        words.insert(words.end(), command.arguments.begin(), command.arguments.end());
        for (const std::string& word : words) {
            const std::filesystem::path file = command.directory / word;
            if (word.ends_with(".py") || word.ends_with(".sh") || access(file.c_str(), X_OK) == 0) {
                add_file(file);
            }
        }
    }
}

void SweepInputs::add_what_is_named(const Setting& setting) {
    const std::filesystem::path file = setting.folder / unquoted(setting.value);
    if (setting.key.ends_with(".file") || setting.key.ends_with(".cdf")) {
        add_file(file);
    } else if (std::error_code ignored; setting.key == "profile" && is_regular_file(file, ignored) && is_new(file)) {
        add_document(file);
    }
}

void SweepInputs::add_file(const std::filesystem::path& file) {
    if (std::error_code ignored; is_regular_file(file, ignored) && is_new(file)) {
        digest_.add_content_of(file);
    }
}

bool SweepInputs::is_new(const std::filesystem::path& file) {
    std::error_code ignored;  // whoever reads the file reports it
    return written_.emplace(std::filesystem::weakly_canonical(file, ignored), last_write_time(file, ignored)).second;
}

void SweepInputs::check_unchanged() const {
    for (const auto& [file, time] : written_) {
        if (std::error_code ignored; last_write_time(file, ignored) != time) {
            throw BadInput{file.string() + ": has changed while the sweep ran; give the same command again"};
        }
    }
}

}  // namespace rnicsim::cli
