#pragma once

namespace rnicsim {

/// The address space that each software thread takes for its stack.
inline constexpr int stack_bytes = 512 * 1024;

}  // namespace rnicsim
