#include "sim/base/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <sstream>

namespace rnicsim {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& letter : lower) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return lower;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const std::size_t first = text.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view unquoted(std::string_view text) {
    text = trimmed(text);
    const bool quoted = text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
    return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
    std::string text;
    for (const std::string& item : items) {
        text.append(&item == items.data() ? "" : separator).append(item);
    }
    return text;
}

std::vector<std::string> list_items(std::string_view text) {
    std::string bare{text};
    std::erase_if(bare, [](char letter) { return std::string_view{"[]{}\"'"}.find(letter) != std::string_view::npos; });
    std::vector<std::string> items;
    std::istringstream stream{bare};
    for (std::string item; std::getline(stream, item, ',');) {
        items.emplace_back(trimmed(item));
    }
    return items;
}

std::string canonical_name(std::string_view text) {
    std::string name = lower_case(trimmed(text));
    std::replace(name.begin(), name.end(), '-', '_');
    std::replace(name.begin(), name.end(), ' ', '_');
    return name;
}

std::string nearest(std::string_view text, const std::vector<std::string>& candidates) {
    const std::string wanted = lower_case(text.substr(0, 200));
    // The right name in the wrong table is a likelier slip than a wholly other name in the right one.
    const auto score = [&](const std::string& candidate) {
        const std::string lower = lower_case(candidate);
        const std::size_t whole = edit_distance(wanted, lower);
        return std::pair{std::min(whole, edit_distance(last_part(wanted), last_part(lower)) + 2), whole};
    };
    return *std::min_element(candidates.begin(), candidates.end(),
                             [&](const std::string& a, const std::string& b) { return score(a) < score(b); });
}

}  // namespace rnicsim
