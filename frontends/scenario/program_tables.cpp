#include "frontends/scenario/program_tables.h"

#include <algorithm>

#include "frontends/exec/command.h"
#include "testbenches/system/config.h"
#include "testbenches/workloads/support/table_reader.h"

namespace rnicsim {
namespace {

void resolve_directory(const TableSettings& table, exec::ProgramParams& program) {
    const Setting* given = last_of(table.settings, "program.directory");
    const std::filesystem::path folder =
        (given != nullptr ? *given : table.settings.front()).folder / program.directory;
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
        reject_key(table, "directory", folder.string() + " is not a directory");
    }
    program.directory = std::filesystem::canonical(folder).string();
}

exec::ProgramParams make_program(const TableSettings& table, unsigned position, std::size_t hosts) {
    exec::ProgramParams program{.name = std::to_string(position), .host = position};
    Schema schema;
    schema.section(table.kind, program);
    read_table(table, schema, {"command"}, [] {});
    check_host(table, "host", program.host, hosts);
    if (program.command.ends_with('&') && !program.command.ends_with("\\&")) {
        program.daemon = true;
        program.command = trimmed(program.command.substr(0, program.command.size() - 1));
    }
    resolve_directory(table, program);
    try {
        const exec::Command found{program.command, program.directory};
    } catch (const BadInput& error) {
        reject_key(table, "command", error.what());
    }
    return program;
}

}  // namespace

std::vector<exec::ProgramParams> make_programs(const std::vector<TableSettings>& tables, std::size_t hosts) {
    std::vector<exec::ProgramParams> programs;
    for (const TableSettings& table : tables) {
        if (table.kind != "program") {
            continue;
        }
        const exec::ProgramParams program = make_program(table, static_cast<unsigned>(programs.size()), hosts);
        if (std::any_of(programs.begin(), programs.end(),
                        [&](const auto& other) { return other.name == program.name; })) {
            reject_key(table, "name", "another program is called " + toml_string(program.name));
        }
        programs.push_back(program);
    }
    return programs;
}

void add_commands(Document& document, const std::vector<std::string>& commands) {
    for (std::size_t index = 0; index < commands.size(); ++index) {
        const std::string origin = "the command for " + host_name(index);
        document.tables.push_back(
            {"program",
             origin,
             {{"program.command", commands[index], origin}, {"program.host", host_name(index), origin}}});
    }
}

}  // namespace rnicsim
