#include <nlohmann/json.hpp>
#include <set>

#include "frontends/cli/commands.h"
#include "frontends/cli/compare/stored_run.h"
#include "frontends/cli/output_folder.h"
#include "frontends/report/report.h"
#include "frontends/report/text_table.h"
#include "frontends/scenario/document.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {
namespace {

struct Change {
    std::string key;
    Json before;
    Json after;
};

/// A host that has no value of its own has that of all hosts, and a status that did not occur counts 0.
Json value_in(const std::map<std::string, Json>& values, const std::string& key) {
    if (const auto found = values.find(values.contains(key) ? key : shared_key_of(key)); found != values.end()) {
        return found->second;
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

/// The figures of a run that failed or lost messages mean something else, so that comes before them.
void print_run(std::string_view label, const StoredRun& run) {
    constexpr std::size_t most_lines = 10;
    std::vector<std::string> lines;
    std::ranges::transform(run.summary.failures, std::back_inserter(lines),
                           [](const std::string& failure) { return "failed: " + failure; });
    std::ranges::copy(run.summary.news.losses, std::back_inserter(lines));
    std::ranges::copy(run.summary.news.notes, std::back_inserter(lines));
    fmt::print("{}: {}\n", label, printable(run.name));
    for (std::size_t index = 0; index < std::min(lines.size(), most_lines); ++index) {
        fmt::print("  {}\n", printable(lines[index]));
    }
    if (lines.size() > most_lines) {
        fmt::print("  and {} more, which the report of --out lists\n", lines.size() - most_lines);
    }
}

Json shown_as(std::string_view label, const StoredRun& run) {
    Json shown = shown_in_report(run.results, run.summary, label);
    shown["folder"] = run.name;
    shown["origin"] = data_of_page(run.folder / "report.html").value("origin", Json{});
    return shown;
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
        for (const std::string& violation : condition.violations(first.numbers, second.numbers)) {
            failures.push_back(printable(violation));
        }
    }

    std::map<std::string_view, std::vector<Change>> sections;
    sections["settings"] = changes_between(first.settings, second.settings);
    for (Change& change : changes_between(first.fields, second.fields)) {
        sections[section_of(change.key)].push_back(std::move(change));
    }
    Json page{{"kind", "comparison"},
              {"runs", {shown_as("A", first), shown_as("B", second)}},
              {"conditions", options.conditions},
              {"failures", failures}};
    print_run("A", first);
    print_run("B", second);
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
        fmt::print("\nreport.html written to {}\n", printable(options.out.string()));
    }
    return conclude(failures);
}

}  // namespace rnicsim::cli
