#pragma once

#include <cstddef>

namespace rnicsim {

/// Asks the simulating machine for all of an object at once, which costs one wait for memory instead of many.
template <class T>
void prefetch(const T& object) {
    constexpr std::size_t line = 64;
#pragma GCC unroll 32
    for (std::size_t offset = 0; offset < sizeof object; offset += line) {
        __builtin_prefetch(reinterpret_cast<const std::byte*>(&object) + offset);
    }
}

}  // namespace rnicsim
