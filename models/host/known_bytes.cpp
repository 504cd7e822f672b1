#include "models/host/known_bytes.h"

#include <boost/unordered_map.hpp>

#include "sim/base/random.h"

namespace rnicsim::host {

const std::array<std::uint8_t, pattern_period + page_size> known_pattern = []() noexcept {
    Random random{0, "payload"};
    std::array<std::uint8_t, pattern_period + page_size> made{};
    for (std::size_t i = 0; i < made.size(); ++i) {
        made[i] = i < pattern_period ? static_cast<std::uint8_t>(1 + random.below(255)) : made[i - pattern_period];
    }
    return made;
}();

std::optional<ByteView> find_known(ByteView page) {
    static const auto by_first_word = [] {
        boost::unordered_map<std::uint64_t, const std::uint8_t*> places{pattern_period};
        places.emplace(0, known_zeros.data());
        for (std::size_t offset = 0; offset < pattern_period; ++offset) {
            places.emplace(load<std::uint64_t>(known_pattern, offset), &known_pattern[offset]);
        }
        return places;
    }();
    const auto found = by_first_word.find(load<std::uint64_t>(page));
    if (found == by_first_word.end() || std::memcmp(page.data(), found->second, page_size) != 0) {
        return std::nullopt;
    }
    return ByteView{found->second, page_size};
}

}  // namespace rnicsim::host
