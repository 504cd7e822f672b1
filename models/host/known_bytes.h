// Bytes that the whole simulation knows and that never change. The workloads cut their messages from them. A page of
// memory that is found to hold nothing else refers to them, and takes no room until it is written to again.
#pragma once

#include <optional>

#include "models/abi/memory.h"
#include "sim/base/bytes.h"

namespace rnicsim::host {

/// Prime, so that no power of two shifts the pattern onto itself.
inline constexpr std::uint32_t pattern_period = 8191;

/// Up to a page of an endless pattern, in which no byte is zero.
ByteView pattern_at(std::uint64_t offset, std::uint32_t length);
/// The offset, below the period, from which the pattern has exactly these bytes. They are a whole page.
std::optional<std::uint16_t> find_in_pattern(ByteView page);

/// Up to a page of zeros.
ByteView blank_bytes(std::uint32_t length);

}  // namespace rnicsim::host
