#include "frontends/scenario/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/printable.h"
#include "testbenches/workloads/kind.h"

namespace rnicsim {
namespace {

/// `flow.NAME.KEY`, or the same for another kind of table, where a table's name may also be its position.
bool override_table(Document& document, const Setting& setting) {
    const std::size_t first_dot = setting.key.find('.');
    const std::string kind = setting.key.substr(0, first_dot);
    if (!is_table_kind(kind)) {
        return false;
    }
    const std::size_t second_dot = first_dot == std::string::npos ? first_dot : setting.key.find('.', first_dot + 1);
    std::vector<std::string> names;
    for (TableSettings& table : document.tables) {
        if (table.kind != kind) {
            continue;
        }
        const Setting* name = last_of(table.settings, kind + ".name");
        names.push_back(name != nullptr ? name->value : std::to_string(names.size()));
        if (second_dot != std::string::npos &&
            names.back() == setting.key.substr(first_dot + 1, second_dot - first_dot - 1)) {
            table.settings.push_back(setting);
            table.settings.back().key = kind + setting.key.substr(second_dot);
            return true;
        }
    }
    throw BadInput{
        printable(fmt::format("--set: {} is not of the form {}.NAME.KEY with the name of a {}; the scenario has: {}",
                              setting.key, kind, kind, names.empty() ? "none" : joined(names)))};
}

}  // namespace

const std::vector<std::string>& table_kinds() {
    static const std::vector<std::string> all = [] {
        std::vector<std::string> names;
        for (const auto& kind : workload_kinds()) {
            names.push_back(kind->facts.table);
        }
        names.insert(names.end(), {"program", "fault"});
        return names;
    }();
    return all;
}

std::string in_brackets(const std::vector<std::string>& kinds) { return "[[" + joined(kinds, "]], [[") + "]]"; }

bool is_table_kind(std::string_view key) { return std::ranges::count(table_kinds(), key) > 0; }

std::string shared_key_of(const std::string& key) {
    return key.starts_with(host_prefix) ? key.substr(key.find('.', host_prefix.size()) + 1) : key;
}

std::size_t end_of_key(std::string_view assignment) {
    const std::size_t dot = assignment.find('.');
    std::size_t name = dot != std::string_view::npos && is_table_kind(assignment.substr(0, dot)) ? dot + 1 : 0;
    std::vector<std::string> named_results{"expect.programs.", "expect.faults."};
    for (const auto& kind : workload_kinds()) {
        named_results.push_back("expect." + kind->facts.results + '.');
    }
    for (const std::string& results : named_results) {
        name = assignment.starts_with(results) ? results.size() : name;
    }
    const std::size_t after_name = name == 0 ? 0 : assignment.find('=', assignment.find('.', name));
    return name == 0 || after_name == std::string_view::npos ? assignment.find('=') : after_name;
}

void add_override(Document& document, std::string_view assignment) {
    const std::size_t equals = end_of_key(assignment);
    if (equals == std::string_view::npos) {
        throw BadInput{fmt::format("--set: {} is not of the form KEY=VALUE", assignment)};
    }
    Setting setting{std::string{trimmed(assignment.substr(0, equals))},
                    std::string{unquoted(assignment.substr(equals + 1))}, "--set"};
    if (constexpr std::string_view expect = "expect."; setting.key.starts_with(expect)) {
        setting.key.erase(0, expect.size());
        std::erase_if(document.expectations, [&](const Setting& old) { return old.key == setting.key; });
        document.expectations.push_back(setting);
    } else if (!override_table(document, setting)) {
        document.general.push_back(setting);
    }
}

}  // namespace rnicsim
