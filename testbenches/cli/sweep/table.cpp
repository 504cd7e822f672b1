#include "testbenches/cli/sweep/table.h"

#include <fmt/core.h>

#include <list>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "testbenches/cli/commands.h"
#include "testbenches/cli/output_file.h"
#include "testbenches/cli/report/report.h"
#include "testbenches/cli/results.h"
#include "testbenches/cli/stored.h"
#include "testbenches/cli/text_table.h"
#include "testbenches/system/system.h"

namespace rnicsim::cli {
namespace {

constexpr std::size_t most_rows_printed = 64;
constexpr std::size_t most_failures_printed = 10;
constexpr std::size_t most_cells_in_report = 1'000'000;
constexpr std::size_t most_queues_in_report = 256;

struct StoredPoint {
    explicit StoredPoint(const std::filesystem::path& folder) {
        if (interrupted()) {
            throw Interrupted{};
        }
        if (const auto found = PointRecord::read(folder)) {
            record = *found;
            if (std::filesystem::exists(folder / "results.json")) {
                const Json results = read_stored(folder / "results.json", results_format_version);
                fields = fields_of(results);
                std::erase_if(fields, [](const auto& field) { return is_of_a_later_host(field.first); });
                queues = results.value("queues", Json{});
            }
        }
    }

    /// Null where it has no such field.
    [[nodiscard]] std::vector<Json> cells(const std::vector<std::string>& columns) const {
        std::unordered_map<std::string_view, const Json*> by_key;
        for (const auto& [key, value] : fields) {
            by_key[key] = &value;
        }
        std::vector<Json> row;
        for (const std::string& column : columns) {
            const auto found = by_key.find(column);
            const Json absent = is_status_count(column) && !fields.empty() ? Json(0) : Json{};
            row.push_back(found != by_key.end() ? *found->second : absent);
        }
        return row;
    }

    PointRecord record{"missing", "has not run"};
    std::vector<std::pair<std::string, Json>> fields;
    Json queues;
};

/// The fields of all points. One that only some have goes after the field that it follows there.
std::vector<std::string> columns_of(const SweepPlan& plan, const std::filesystem::path& folder) {
    std::list<std::string> columns;
    std::unordered_map<std::string, std::list<std::string>::iterator> known;
    for (std::size_t point = 0; point < plan.size(); ++point) {
        auto next = columns.begin();
        for (const auto& [key, value] : StoredPoint{folder / plan.folder_of(point)}.fields) {
            const auto [entry, is_new] = known.try_emplace(key);
            if (is_new) {
                entry->second = columns.insert(next, key);
            }
            next = std::next(entry->second);
        }
    }
    return {columns.begin(), columns.end()};
}

std::vector<std::string> headlines_of(std::vector<std::string> columns, bool with_median) {
    const std::array endings{".goodput_gbps",
                             ".rate_mpps",
                             ".connections_per_s",
                             ".iops",
                             ".bottleneck",
                             ".latency_ns.p99",
                             with_median ? ".latency_ns.p50" : ".latency_ns.p99"};
    std::erase_if(columns, [&](const std::string& column) {
        return column.find(".senders.") != std::string::npos ||
               std::ranges::none_of(endings, [&](std::string_view ending) { return column.ends_with(ending); });
    });
    return columns;
}

/// Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_cell(const Json& value) {
    if (!value.is_string()) {
        return value.is_null() ? "" : value.dump();
    }
    std::string text = value;
    if (const std::string_view bare = trimmed(text); bare.find_first_of("=+-@") == 0 && !Json::accept(bare)) {
        text.insert(0, "'");
    }
    if (text.find_first_of("\",;\t\r\n") == std::string::npos) {
        return text;
    }
    std::string quoted = "\"";
    for (const char letter : text) {
        quoted.append(letter == '"' ? 2 : 1, letter);
    }
    return quoted + '"';
}

template <class... Parts>
void write_csv_row(std::ostream& out, const Parts&... parts) {
    const char* separator = "";
    const auto write = [&](const auto& cells) {
        for (const auto& cell : cells) {
            out << std::exchange(separator, ",") << csv_cell(Json(cell));
        }
    };
    (write(parts), ...);
    out << '\n';
}

/// The headline figures of a few points.
class PrintedTable {
public:
    PrintedTable(const std::vector<std::string>& keys, const std::vector<std::string>& all)
        : columns_{headlines_of(all, false)}, rows_{keys} {
        constexpr std::size_t most_columns = 8;
        columns_.resize(std::min(columns_.size(), most_columns));
        rows_.front().emplace_back("status");
        std::string_view last;
        for (const std::string_view column : columns_) {
            // Whose result it is stands only over the first of its columns.
            const std::size_t start = column.starts_with("programs.") ? 0 : column.find('.') + 1;
            const std::size_t end = column.ends_with(".p99") ? column.rfind(".latency_ns") : column.rfind('.');
            const std::string_view subject = column.substr(0, end);
            rows_.front().emplace_back(column.substr(std::exchange(last, subject) == subject ? end + 1 : start));
        }
    }

    void add(TextRow row, const StoredPoint& point) {
        if (rows_.size() > most_rows_printed) {
            ++left_out_;
            return;
        }
        row.push_back(point.record.status);
        for (const Json& cell : point.cells(columns_)) {
            row.push_back(cell.is_number() ? rounded(cell) : (cell.is_null() ? "-" : cell.get<std::string>()));
        }
        rows_.push_back(std::move(row));
    }

    [[nodiscard]] std::string text() const {
        return text_table(rows_) + (left_out_ == 0 ? "" : fmt::format("and {} more\n", left_out_));
    }

private:
    std::vector<std::string> columns_;
    std::vector<TextRow> rows_;
    std::size_t left_out_ = 0;
};

}  // namespace

ExitStatus tabulate(const SweepPlan& plan, const std::filesystem::path& folder) {
    const std::vector<std::string> columns = columns_of(plan, folder);
    const std::vector<std::string> charted =
        columns.size() * plan.size() <= most_cells_in_report ? columns : headlines_of(columns, true);
    Json page{{"kind", "sweep"}, {"scenario", plan.scenario}, {"columns", charted}};
    std::vector<std::string> keys;
    for (const Axis& axis : plan.axes) {
        keys.push_back(axis.key);
        page["axes"].push_back({{"key", axis.key}, {"values", axis.values}});
    }

    OutputFolder out = plan.open(folder);
    OutputFile& csv = out.open("sweep.csv");
    write_csv_row(csv.stream(), keys, TextRow{"status", "folder", "message"}, columns);
    PrintedTable printed{keys, columns};
    std::vector<std::string> failures;
    std::map<std::string, std::size_t> statuses;
    for (std::size_t index = 0; index < plan.size(); ++index) {
        const std::string place = plan.folder_of(index).string();
        const StoredPoint point{folder / place};
        const TextRow about{point.record.status, place, point.record.message};
        write_csv_row(csv.stream(), plan.values_of(index), about, point.cells(columns));
        printed.add(plan.values_of(index), point);
        page["points"].push_back(Json::array({plan.values_of(index), about, point.cells(charted),
                                              plan.size() <= most_queues_in_report ? point.queues : Json{}}));
        ++statuses[point.record.status];
        if (point.record.status != "ok" && failures.size() < most_failures_printed) {
            std::string_view reason = point.record.message;
            for (const std::string_view prefix : {"FAILED ", "rnicsim: "}) {
                reason.remove_prefix(reason.starts_with(prefix) ? prefix.size() : 0);
            }
            failures.push_back(
                fmt::format("{}: {}", joined(plan.settings_of(index), " "), reason.substr(0, reason.find('\n'))));
        }
    }
    out.write("report.html", report_page(page));
    plan.publish(out);

    std::vector<std::string> counts;
    counts.reserve(statuses.size());
    for (const auto& [status, count] : statuses) {
        counts.push_back(fmt::format("{} {}", count, status));
    }
    fmt::print("{}\npoints: {}\nsweep.csv and report.html written to {}\n", printed.text(), joined(counts),
               folder.string());
    const ExitStatus status = conclude(failures);
    return statuses["bad_input"] == plan.size() ? ExitStatus::bad_input : status;
}

}  // namespace rnicsim::cli
