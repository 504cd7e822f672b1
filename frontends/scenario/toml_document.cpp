// The only file that reads TOML.
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "frontends/scenario/document.h"
#include "sim/base/printable.h"

namespace rnicsim {
namespace {

constexpr std::size_t max_file_bytes = 4U << 20U;
constexpr std::size_t max_file_bytes_with_charges = 1U << 30U;

using Entry = std::pair<std::string, const toml::node*>;

/// toml++ keeps keys sorted, but the first mistake in the file is the one to report.
std::vector<Entry> in_file_order(const toml::table& table) {
    std::vector<Entry> entries;
    for (const auto& [key, node] : table) {
        entries.emplace_back(key.str(), &node);
    }
    std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
        return a.second->source().begin < b.second->source().begin;
    });
    return entries;
}

/// A value as it could be typed after `--set`.
std::string text_of(const toml::node& node) {
    std::vector<std::string> items;
    if (const auto* array = node.as_array()) {
        for (const toml::node& item : *array) {
            items.push_back(text_of(item));
        }
        return '[' + joined(items) + ']';
    }
    if (const auto* table = node.as_table()) {
        for (const auto& [key, item] : in_file_order(*table)) {
            items.push_back(key + " = " + text_of(*item));
        }
        return '{' + joined(items) + '}';
    }
    if (const auto* text = node.as_string()) {
        return text->get();
    }
    if (const auto* number = node.as_integer()) {
        return to_text(number->get());
    }
    if (const auto* number = node.as_floating_point()) {
        return to_text(number->get());
    }
    std::ostringstream other;
    other << toml::toml_formatter{node};
    return other.str();
}

class Flattener {
public:
    Flattener(const std::string& name, const std::filesystem::path& folder) : name_{name}, folder_{folder} {}

    Document flatten(const toml::table& root) {
        for (const auto& [key, node] : in_file_order(root)) {
            const auto* array = node->as_array();
            if (key == "expect" && node->is_table()) {
                add_expectations("", *node->as_table());
            } else if (array != nullptr && array->is_array_of_tables()) {
                for (const toml::node& table : *array) {
                    add_table(key, *table.as_table());
                }
            } else if (is_table_kind(key) && node->is_table()) {
                add_table(key, *node->as_table());
            } else {
                add_general(key, *node);
            }
        }
        return std::move(document_);
    }

private:
    [[nodiscard]] Setting setting(const std::string& key, const toml::node& node) const {
        return {key, text_of(node), origin_of(node), folder_};
    }
    [[nodiscard]] std::string origin_of(const toml::node& node) const {
        return fmt::format("{}:{}", name_, node.source().begin.line);
    }

    void add_general(const std::string& key, const toml::node& node) {
        if (const auto* table = node.as_table()) {
            for (const auto& [part, inner] : in_file_order(*table)) {
                add_general(fmt::format("{}.{}", key, part), *inner);
            }
        } else {
            document_.general.push_back(setting(key, node));
        }
    }

    void add_table(const std::string& kind, const toml::table& table) {
        TableSettings added{kind, origin_of(table), {}};
        for (const auto& [key, node] : in_file_order(table)) {
            added.settings.push_back(setting(fmt::format("{}.{}", kind, key), *node));
        }
        document_.tables.push_back(std::move(added));
    }

    /// A result's key may be quoted whole or written as a dotted key, which TOML turns into nested tables.
    void add_expectations(const std::string& prefix, const toml::table& table) {
        for (const auto& [key, node] : in_file_order(table)) {
            const auto* inner = node->as_table();
            if (inner != nullptr && !inner->is_inline() && !is_bounds(prefix + key, *inner)) {
                add_expectations(prefix + key + '.', *inner);
            } else {
                document_.expectations.push_back(setting(prefix + key, *node));
            }
        }
    }

    /// The `min` and `max` of a distribution are results, not bounds.
    static bool is_bounds(std::string_view key, const toml::table& table) {
        constexpr std::array distributions{".latency_ns",    ".delivery_ns",   ".post_delay_ns",
                                           ".round_trip_ns", ".completion_ns", ".slowdown"};
        const bool distribution =
            std::ranges::any_of(distributions, [&](std::string_view ending) { return key.ends_with(ending); });
        return !distribution && (table["min"].is_number() || table["max"].is_number());
    }

    const std::string& name_;
    const std::filesystem::path& folder_;
    Document document_;
};

std::string line_of(std::string_view text, std::size_t number) {
    std::istringstream lines{std::string{text}};
    std::string line;
    while (number-- > 0 && std::getline(lines, line)) {
    }
    std::erase_if(line, [](char letter) { return letter >= 0 && letter < ' '; });
    return std::string{trimmed(line).substr(0, 120)};
}

}  // namespace

Document parse_document(std::string_view text, const std::string& name, const std::filesystem::path& folder) {
    try {
        return Flattener{name, folder}.flatten(toml::parse(text));
    } catch (const toml::parse_error& error) {
        throw BadInput{fmt::format(
            "{}:{}: {}\n    {}\n  (a scenario is TOML in UTF-8, where names and values with a unit go in \"quotes\")",
            name, error.source().begin.line, error.description(), line_of(text, error.source().begin.line))};
    }
}

Document read_document(const std::filesystem::path& file) {
    std::ifstream stream{file, std::ios::binary};
    std::string text;
    const auto read_up_to = [&](std::size_t most) {
        for (std::array<char, 1U << 16U> more{}; stream && text.size() <= most;) {
            stream.read(more.data(), more.size());
            text.append(more.data(), static_cast<std::size_t>(stream.gcount()));
        }
    };
    read_up_to(max_file_bytes);
    if (!stream.is_open() || stream.bad()) {
        throw BadInput{fmt::format("{}: cannot be read: {}", file.string(), std::generic_category().message(errno))};
    }
    // A run's own config.toml grows with the computation that it has stored. It is told by its text, since the limit
    // is there to spare the parser.
    const bool has_charges = text.find("\ncomputation = \"stored\"") != std::string::npos;
    const std::size_t most = has_charges ? max_file_bytes_with_charges : max_file_bytes;
    read_up_to(most);
    if (text.size() > most) {
        throw BadInput{
            fmt::format("{}: is larger than the limit of {} MiB for a scenario file", file.string(), most >> 20U)};
    }
    return parse_document(text, file.string(), file.parent_path());
}

}  // namespace rnicsim
