#include "frontends/cli/trace/changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "frontends/cli/compare/condition.h"
#include "frontends/scenario/document.h"

namespace rnicsim::cli {
namespace {

/// A host that has no value of its own has that of all hosts.
const std::string* setting_in(const std::map<std::string, std::string>& settings, const std::string& key) {
    const auto found = settings.find(settings.contains(key) ? key : shared_key_of(key));
    return found != settings.end() ? &found->second : nullptr;
}

/// KIND.NAME for a key of a table such as a flow, and else nothing.
std::string table_of_key(const std::string& key) {
    return is_table_kind(key.substr(0, key.find('.'))) ? key.substr(0, key.rfind('.')) : "";
}

/// docs/traces.md lists these.
bool is_about_timing(const std::string& key) {
    constexpr std::array sections{"cpu.", "memory.", "pcie.", "firmware.", "exec.", "nic.dcqcn_", "nic.pacing_"};
    static const std::vector<std::string> endings = list_items(
        "cycles, clock, latency, .rate, _rate, .offered, .delay, .pause, _period, _prefetch, cnp_interval, "
        "cache_entries, cache_fetches, cache_replacement, qp_context_size, send_buffer, doorbell_buffer, "
        "coalescing_timeout, moderation_count, blueflame, budget, datapath_width, lockstep");
    return key != "pcie.relaxed_ordering" &&
           (std::ranges::any_of(sections, [&](std::string_view start) { return key.starts_with(start); }) ||
            std::ranges::any_of(endings, [&](std::string_view end) { return key.ends_with(end); }));
}

std::string short_table(TextRow heading, std::vector<TextRow> rows, std::size_t most) {
    const std::string more = rows.size() > most ? fmt::format("  and {} more\n", rows.size() - most) : "";
    rows.resize(std::min(rows.size(), most));
    for (TextRow& row : rows) {
        row.front().insert(0, "  ");
    }
    rows.insert(rows.begin(), std::move(heading));
    return text_table(rows, "  ") + (more.empty() ? "" : "  " + more);
}

}  // namespace

HeadingChanges::HeadingChanges(const std::optional<TraceHeading>& reference, const TraceHeading& run)
    : known_{reference && !reference->settings.empty()} {
    if (reference && known_) {
        compare_settings(*reference, run);
        compare_results(*reference, run);
    }
}

void HeadingChanges::compare_settings(const TraceHeading& reference, const TraceHeading& run) {
    const TextByKey before{reference.settings.begin(), reference.settings.end()};
    const TextByKey after{run.settings.begin(), run.settings.end()};
    std::set<std::string> seen;
    for (const TraceHeading* side : {&run, &reference}) {
        for (const auto& [key, value] : side->settings) {
            if (seen.insert(key).second) {
                compare_setting(key, before, after);
            }
        }
    }
}

void HeadingChanges::compare_setting(const std::string& key, const TextByKey& before, const TextByKey& after) {
    const std::string* old_value = setting_in(before, key);
    const std::string* new_value = setting_in(after, key);
    const std::string table = table_of_key(key);
    if (const bool had = before.contains(table + ".name"); had != after.contains(table + ".name")) {
        if (key == table + ".name") {
            settings_.push_back({table, had ? "present" : "absent", had ? "absent" : "present"});
            beyond_timing_ = true;
        }
    } else if (old_value == nullptr) {
        newer_settings_.push_back(fmt::format("{} = {}", key, *new_value));
    } else if (new_value != nullptr && *old_value != *new_value) {
        settings_.push_back({key, *old_value, *new_value});
        // A profile acts only through the other keys, and the time limit only on a run that does not end.
        const bool acts = key != "profile" && key != "time_limit";
        (is_about_timing(shared_key_of(key)) ? in_timing_ : beyond_timing_) |= acts;
    }
}

void HeadingChanges::compare_results(const TraceHeading& reference, const TraceHeading& run) {
    const std::map<std::string, double> after{run.results.begin(), run.results.end()};
    std::multimap<double, TextRow, std::greater<>> by_change;  // to within a tenth of a percent, or else in their order
    for (const auto& [key, before] : reference.results) {
        const auto found = after.find(key);
        if (found == after.end()) {
            by_change.emplace(HUGE_VAL, TextRow{key, rounded(before), "-", ""});
            continue;
        }
        const double now = found->second;
        in_results_ |= now != before;
        by_change.emplace(
            now == before ? -1 : std::floor(1000 * std::abs(now - before) / std::max(now, before)),
            TextRow{key, rounded(before), rounded(now), now == before ? "0%" : relative_change(before, now)});
    }
    for (auto& [change, row] : by_change) {
        results_.push_back(std::move(row));
    }
}

std::string HeadingChanges::text() const {
    if (!known_) {
        return "  the reference holds no settings or results to compare with; `rnicsim trace update` adds them\n";
    }
    std::string text = settings_.empty()
                           ? "  no setting differs from those of the reference\n"
                           : short_table({"settings that differ", "reference", "this run"}, settings_, SIZE_MAX);
    if (!newer_settings_.empty()) {
        text += text_table({{"settings that are newer than the reference: " + joined(newer_settings_)}}, "  ");
    }
    return text + (results_.empty() ? "" : short_table({"results", "reference", "this run", "change"}, results_, 24));
}

}  // namespace rnicsim::cli
