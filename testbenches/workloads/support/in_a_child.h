#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace rnicsim {

/// Does `work` in a copy of this process, and returns its `count` numbers. SystemC elaborates once, so a simulation
/// before the real one needs that. Throws std::runtime_error, with `what` in its message, if the work fails.
std::vector<std::int64_t> in_a_child(std::string_view what, std::size_t count,
                                     const std::function<std::vector<std::int64_t>()>& work);

}  // namespace rnicsim
