#include "models/host/known_bytes.h"

#include <boost/unordered_map.hpp>
#include <cstring>

#include "sim/base/random.h"

namespace rnicsim::host {
namespace {

/// A period, and then a page more of the same.
const ByteVector& whole_pattern() {
    static const ByteVector bytes = [] {
        Random random{0, "payload"};
        ByteVector made(pattern_period + page_size);
        for (std::size_t i = 0; i < made.size(); ++i) {
            made[i] = i < pattern_period ? static_cast<std::uint8_t>(1 + random.below(255)) : made[i - pattern_period];
        }
        return made;
    }();
    return bytes;
}

}  // namespace

ByteView pattern_at(std::uint64_t offset, std::uint32_t length) {
    return ByteView{whole_pattern()}.subspan(offset % pattern_period, length);
}

std::optional<std::uint16_t> find_in_pattern(ByteView page) {
    static const auto by_first_word = [] {
        boost::unordered_map<std::uint64_t, std::uint16_t> offsets{pattern_period};
        for (std::uint16_t offset = 0; offset < pattern_period; ++offset) {
            offsets.emplace(load<std::uint64_t>(whole_pattern(), offset), offset);
        }
        return offsets;
    }();
    const auto found = by_first_word.find(load<std::uint64_t>(page));
    if (found == by_first_word.end() ||
        std::memcmp(page.data(), whole_pattern().data() + found->second, page_size) != 0) {
        return std::nullopt;
    }
    return found->second;
}

ByteView blank_bytes(std::uint32_t length) {
    static constexpr std::array<std::uint8_t, page_size> zeros{};
    return ByteView{zeros}.first(length);
}

}  // namespace rnicsim::host
