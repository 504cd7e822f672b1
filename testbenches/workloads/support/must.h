#pragma once

#include <string>
#include <system_error>

namespace rnicsim {

/// Throws std::system_error unless a verb has returned 0.
inline void must(int error, const std::string& who, const char* verb) {
    if (error != 0) {
        throw std::system_error{error, std::generic_category(), who + ": " + verb};
    }
}

}  // namespace rnicsim
