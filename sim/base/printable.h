#pragma once

#include <string>
#include <string_view>

namespace rnicsim {

/// The text with its control characters (C0, DEL and C1) spelled out as in TOML, such as `\u001B`, so that a terminal
/// shows them and does not obey them. The rest, backslashes too, stays as it is.
std::string printable(std::string_view text);

}  // namespace rnicsim
