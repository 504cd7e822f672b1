#include "sim/base/printable.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace rnicsim {
namespace {

/// How many bytes the first character of UTF-8 text has. A byte that begins no whole character stands alone.
std::size_t first_character_size(std::string_view text) {
    const auto leading_ones = [](char byte) { return std::countl_one(static_cast<unsigned char>(byte)); };
    const auto size = static_cast<std::size_t>(leading_ones(text.front()));
    const bool whole =
        size >= 2 && size <= std::min<std::size_t>(4, text.size()) &&
        std::ranges::all_of(text.substr(1, size - 1), [&](char byte) { return leading_ones(byte) == 1; });
    return whole ? size : 1;
}

}  // namespace

std::string printable(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
        const std::string_view character = text.substr(0, first_character_size(text));
        text.remove_prefix(character.size());
        // In UTF-8, a C1 control is the byte 0xC2 and then its code.
        const auto code = static_cast<unsigned char>(character.back());
        const bool is_control =
            (character.size() == 1 || character.front() == '\xc2') && (code < 0x20 || (code >= 0x7f && code < 0xa0));
        shown += is_control ? fmt::format("\\u{:04X}", code) : character;
    }
    return shown;
}

}  // namespace rnicsim
