#include <nlohmann/json.hpp>
#include <set>

#include "testbenches/cli/commands.h"
#include "testbenches/cli/compare/condition.h"
#include "testbenches/cli/output_folder.h"
#include "testbenches/cli/report/report.h"
#include "testbenches/cli/results.h"
#include "testbenches/cli/stored.h"
#include "testbenches/cli/text_table.h"
#include "testbenches/input/settings.h"

namespace rnicsim::cli {
namespace {

using KeyedValues = std::vector<std::pair<std::string, Json>>;

/// By the keys that `--set` takes.
KeyedValues settings_in(const std::filesystem::path& file) {
    const Document document = read_document(file);
    KeyedValues values;
    for (const Setting& setting : document.general) {
        values.emplace_back(setting.key, setting.value);
    }
    std::map<std::string, std::size_t> positions;
    for (const TableSettings& table : document.tables) {
        const Setting* named = last_of(table.settings, table.kind + ".name");
        const std::size_t position = positions[table.kind]++;
        const std::string name = named != nullptr ? named->value : std::to_string(position);
        for (const Setting& setting : table.settings) {
            values.emplace_back(fmt::format("{}.{}{}", table.kind, name, setting.key.substr(table.kind.size())),
                                setting.value);
        }
    }
    return values;
}

struct StoredRun {
    explicit StoredRun(const std::filesystem::path& given) : name{given.string()} {
        const std::filesystem::path folder = given.filename() == "results.json" ? given.parent_path() : given;
        if (!exists(folder / "results.json")) {
            throw BadInput{name + (exists(folder / "sweep.json")
                                       ? ": holds a sweep; compare two of its points, whose folders sweep.csv names"
                                       : ": has no results.json; give the --out folder of a run that has ended")};
        }
        results = read_stored(folder / "results.json", results_format_version);
        settings = settings_in(folder / "config.toml");
        try {
            fields = fields_of(results);
            numbers = numbers_in(results);
        } catch (const Json::exception&) {
            throw BadInput{(folder / "results.json").string() + ": is damaged"};
        }
        std::erase_if(numbers, [](const auto& entry) { return !is_status_count(entry.first); });
        for (const auto& [key, value] : fields) {
            if (value.is_number()) {
                numbers[key] = value;
            }
        }
    }

    std::string name;
    Json results;
    KeyedValues settings;
    KeyedValues fields;
    Numbers numbers;
};

struct Change {
    std::string key;
    Json before;
    Json after;
};

/// A host that has no value of its own has that of all hosts, and a status that did not occur counts 0.
Json value_in(const std::map<std::string, Json>& values, const std::string& key) {
    if (const auto found = values.find(key); found != values.end()) {
        return found->second;
    }
    if (constexpr std::string_view host = "host."; key.starts_with(host)) {
        return value_in(values, key.substr(key.find('.', host.size()) + 1));
    }
    return is_status_count(key) ? Json(0) : Json{};
}

std::vector<Change> changes_between(const KeyedValues& before, const KeyedValues& after) {
    const std::map<std::string, Json> first{before.begin(), before.end()};
    const std::map<std::string, Json> second{after.begin(), after.end()};
    std::vector<Change> changes;
    std::set<std::string> seen;
    for (const KeyedValues* side : {&before, &after}) {
        for (const auto& [key, value] : *side) {
            Change change{key, value_in(first, key), value_in(second, key)};
            if (seen.insert(key).second && change.before != change.after) {
                changes.push_back(std::move(change));
            }
        }
    }
    return changes;
}

/// The heading that a result is shown under; none for what only restates another.
std::string_view section_of(const std::string& key) {
    const std::size_t name_end = key.find('.', key.find('.') + 1);
    const std::string_view rest = std::string_view{key}.substr(std::min(name_end, key.size()));
    if (rest.find(".stages.") != std::string_view::npos) {
        return key.ends_with(".ns") ? "stages" : "";
    }
    if (key.starts_with("utilisation.") || rest.starts_with(".utilisation.")) {
        return "utilisation";
    }
    return rest.starts_with(".counters.") || rest.starts_with(".pcie_bytes_per_message.") ? "counters" : "results";
}

TextRow row_of(const Change& change) {
    const auto text = [](const Json& value) {
        if (value.is_number()) {
            return rounded(value);
        }
        return value.is_null() ? std::string{"-"} : value.get<std::string>();
    };
    const bool numbers = change.before.is_number() && change.after.is_number();
    return {change.key, text(change.before), text(change.after),
            numbers ? relative_change(change.before, change.after) : ""};
}

/// How much a change deserves one of the few lines of a terminal.
double weight_of(const Change& change, std::string_view section) {
    if (!change.before.is_number() || !change.after.is_number()) {
        return HUGE_VAL;
    }
    const double before = change.before;
    const double after = change.after;
    const bool one_unit = section == "stages" || section == "utilisation";
    return std::abs(after - before) / (one_unit ? 1 : std::max(std::abs(before), std::abs(after)));
}

std::string without_hosts(std::string key) {
    constexpr std::string_view host = "host";
    for (std::size_t at = 0; (at = key.find(host, at)) != std::string::npos;) {
        at += host.size();
        key.erase(at, key.find_first_not_of("0123456789", at) - at);
    }
    return key;
}

void print_section(std::string_view heading, const std::vector<Change>& changes, std::size_t most) {
    if (changes.empty()) {
        fmt::print("\n{}: no difference\n", heading);
        return;
    }
    std::vector<const Change*> shown;
    std::ranges::transform(changes, std::back_inserter(shown), [](const Change& change) { return &change; });
    std::ranges::stable_sort(shown, std::greater{}, [&](const Change* each) { return weight_of(*each, heading); });
    std::map<std::string, unsigned> alike;  // many hosts tend to change in the same way
    std::erase_if(shown, [&](const Change* each) { return most != SIZE_MAX && ++alike[without_hosts(each->key)] > 2; });
    shown.resize(std::min(shown.size(), most));
    std::ranges::sort(shown);
    std::vector<TextRow> rows{{std::string{heading}, "A", "B", heading == "settings" ? "" : "change"}};
    for (const Change* change : shown) {
        rows.push_back(row_of(*change));
        rows.back().front().insert(0, "  ");
    }
    fmt::print("\n{}", text_table(rows));
    if (shown.size() < changes.size()) {
        fmt::print("  and {} smaller or similar changes, which the report of --out lists\n",
                   changes.size() - shown.size());
    }
}

}  // namespace

ExitStatus compare(const CompareOptions& options) {
    const std::vector<Condition> conditions{options.conditions.begin(), options.conditions.end()};
    const StoredRun first{options.first};
    const StoredRun second{options.second};
    std::optional<OutputFolder> out;
    if (!options.out.empty()) {
        out.emplace(options.out, OutputFolder::Content::comparison);
    }
    std::vector<std::string> failures;
    for (const Condition& condition : conditions) {
        std::ranges::copy(condition.violations(first.numbers, second.numbers), std::back_inserter(failures));
    }

    std::map<std::string_view, std::vector<Change>> sections;
    sections["settings"] = changes_between(first.settings, second.settings);
    for (Change& change : changes_between(first.fields, second.fields)) {
        sections[section_of(change.key)].push_back(std::move(change));
    }
    Json page{{"kind", "comparison"},
              {"runs", {shown_in_report(first.results, "A"), shown_in_report(second.results, "B")}},
              {"folders", Json::array({first.name, second.name})},
              {"conditions", options.conditions},
              {"failures", failures}};
    fmt::print("A: {}\nB: {}\n", first.name, second.name);
    for (const auto& [heading, most] : {std::pair<const char*, std::size_t>{"settings", SIZE_MAX},
                                        {"results", 60},
                                        {"stages", 24},
                                        {"utilisation", 8},
                                        {"counters", 24}}) {
        print_section(heading, sections[heading], most);
        std::ranges::transform(sections[heading], std::back_inserter(page["changes"][heading] = Json::array()), row_of);
    }
    if (failures.empty() && !conditions.empty()) {
        fmt::print("\nno condition of --fail-if is met\n");
    }
    if (out) {
        out->publish_report(report_page(page));
        fmt::print("\nreport.html written to {}\n", options.out.string());
    }
    return conclude(failures);
}

}  // namespace rnicsim::cli
