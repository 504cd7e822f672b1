#include "frontends/cli/sweep/headlines.h"

#include <fmt/core.h>

#include <set>
#include <span>
#include "testbenches/workloads/kind.h"

namespace rnicsim::cli {
namespace {

constexpr std::size_t most_columns_printed = 8;
constexpr std::size_t most_rows_printed = 64;
constexpr std::size_t most_rows_in_report = 2000;
constexpr std::size_t most_cells_in_report = 1'000'000;

/// The endings of the columns that the table shows, in its order: the rates, each kind's own figures, and the rest.
const std::vector<std::string>& headline_figures() {
    static const std::vector<std::string> figures = [] {
        std::vector<std::string> all{".goodput_gbps", ".sent_gbps", ".rate_mpps"};
        for (const auto& kind : workload_kinds()) {
            std::ranges::transform(kind->facts.figures, std::back_inserter(all),
                                   [](const Figure& figure) { return '.' + figure.field; });
        }
        all.insert(all.end(), {".dropped", ".latency_ns.p99", ".delivery_ns.p99", ".round_trip_ns.p99", ".bottleneck"});
        return all;
    }();
    return figures;
}

/// The endings of the further columns that even the page of a very large sweep keeps.
std::vector<std::string> other_charted_figures() {
    std::vector<std::string> all{".messages",          ".frames",         ".sent_mpps", ".latency_ns.p50",
                                 ".round_trip_ns.p50", ".delivery_ns.p50"};
    for (const auto& kind : workload_kinds()) {
        all.push_back('.' + kind->facts.count);
    }
    return all;
}

/// The one of `figures` that the column ends with, or nothing. Those of one sender, or of one size, are none.
std::string_view figure_of(std::string_view column, const std::vector<std::string>& figures = headline_figures()) {
    const auto found = std::ranges::find_if(figures, [&](std::string_view each) { return column.ends_with(each); });
    return found == figures.end() || host_of_field(column) || is_of_one_size(column) ? std::string_view{} : *found;
}

std::string subject_of(std::string_view column) {
    return std::string{column.substr(0, column.size() - figure_of(column).size())};
}

/// A program may have hundreds of QPs, so their figures give way to those of the whole program.
bool is_in_totals(const std::string& column, const std::set<std::string>& columns) {
    const std::size_t qps = column.rfind(".qps.");
    return column.starts_with("programs.") && qps != std::string::npos &&
           columns.contains(column.substr(0, qps) + std::string{figure_of(column)});
}

/// A name says enough without its kind, except for programs, whose names are mostly numbers.
std::string without_kind(const std::string& key) {
    return key.starts_with("programs.") ? key : key.substr(key.find('.') + 1);
}

std::string cell_text(const Json& cell) {
    if (cell.is_number()) {
        return rounded(cell);
    }
    return cell.is_null() ? "-" : cell.get<std::string>();
}

}  // namespace

Headlines::Headlines(const std::vector<std::string>& varied, const std::vector<std::string>& columns) {
    const std::set<std::string> all{columns.begin(), columns.end()};
    std::ranges::copy_if(columns, std::back_inserter(columns_), [&](const std::string& column) {
        return !figure_of(column).empty() && !is_in_totals(column, all);
    });
    TextRow headings = varied;
    headings.emplace_back("status");
    if (columns_.size() <= most_columns_printed) {
        lay_out_wide(std::move(headings));
    } else {
        lay_out_long(std::move(headings));
    }
}

void Headlines::lay_out_wide(TextRow headings) {
    std::string last;
    for (const std::string& column : columns_) {
        // Whose result it is stands only over the first of its columns.
        const std::string subject = subject_of(column);
        headings.push_back(std::exchange(last, subject) == subject ? column.substr(subject.size() + 1)
                                                                   : without_kind(column));
    }
    rows_.push_back(std::move(headings));
}

void Headlines::lay_out_long(TextRow headings) {
    std::vector<std::string_view> figures{headline_figures().begin(), headline_figures().end()};
    std::erase_if(figures, [&](std::string_view figure) {
        return std::ranges::none_of(columns_, [&](const std::string& column) { return column.ends_with(figure); });
    });
    for (const std::string& column : std::exchange(columns_, {})) {
        const std::string subject = subject_of(column);
        if (std::find(subjects_.rbegin(), subjects_.rend(), subject) == subjects_.rend()) {
            subjects_.push_back(subject);
            std::ranges::transform(figures, std::back_inserter(columns_),
                                   [&](std::string_view figure) { return subject + std::string{figure}; });
        }
    }
    headings.emplace_back("of");
    for (const std::string_view figure : figures) {
        headings.emplace_back(figure.substr(1));
    }
    rows_.push_back(std::move(headings));
}

void Headlines::add(TextRow values, const StoredPoint& point) {
    ++points_;
    if (rows_.size() > most_rows_in_report) {
        return;
    }
    values.push_back(point.record.status);
    const std::vector<Json> cells = point.cells(columns_);
    const std::size_t rows = std::max<std::size_t>(subjects_.size(), 1);
    for (std::size_t index = 0; index < rows; ++index) {
        TextRow& row = rows_.emplace_back(values);
        if (!subjects_.empty()) {
            row.push_back(without_kind(subjects_[index]));
        }
        std::ranges::transform(std::span{cells}.subspan(index * cells.size() / rows, cells.size() / rows),
                               std::back_inserter(row), cell_text);
    }
}

std::string Headlines::text() const {
    const std::size_t each = std::max<std::size_t>(subjects_.size(), 1);
    const std::size_t points = std::min(points_, (most_rows_printed + each - 1) / each);
    return text_table({rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(1 + points * each)}) +
           (points == points_ ? "" : fmt::format("and {} more points, which sweep.csv has\n", points_ - points));
}

Json Headlines::for_page() const {
    return {{"rows", rows_}, {"rows_per_point", std::max<std::size_t>(subjects_.size(), 1)}};
}

std::vector<std::string> charted_columns(std::vector<std::string> columns, std::size_t points, std::string& note) {
    const std::vector<std::string> others = other_charted_figures();
    for (const bool with_stages : {true, false}) {
        if (columns.size() * points > most_cells_in_report) {
            std::erase_if(columns, [&](const std::string& column) {
                return figure_of(column).empty() && figure_of(column, others).empty() &&
                       !(with_stages && column.ends_with(".ns"));
            });
            note =
                fmt::format("This page has room only for the main figures{} of so many points. sweep.csv has the rest",
                            with_stages ? " and the stages" : "");
        }
    }
    return columns;
}

}  // namespace rnicsim::cli
