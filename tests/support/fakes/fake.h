// This folder has a fake for each interface at which the NIC's modules meet. Each notes the calls that it gets in
// one shared log, and answers with what the test has put in its members.
#pragma once

#include <fmt/core.h>

#include "models/nic/context/chip.h"

namespace rnicsim::nic::fake {

/// Lines such as "20 notice 1": the time in nanoseconds, the call, and its arguments. A QP is given by its number.
using Calls = std::vector<std::string>;

struct Log {
    Chip& chip;
    Calls calls;
};

class Fake {
public:
    explicit Fake(Log& log) : log_{log} {}

protected:
    template <class... Arguments>
    void note(std::string_view call, const Arguments&... arguments) const {
        std::string line = fmt::format("{} {}", now() / 1ns, call);
        ((line += fmt::format(" {}", arguments)), ...);
        log_.calls.push_back(line);
    }
    [[nodiscard]] Time now() const { return log_.chip.now(); }
    [[nodiscard]] Chip& chip() const { return log_.chip; }

private:
    Log& log_;
};

/// Any enumerator, as a word of the log.
template <class Enum>
std::string hex(Enum value) {
    return fmt::format("{:#x}", static_cast<unsigned>(value));
}

}  // namespace rnicsim::nic::fake
