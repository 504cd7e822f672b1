#pragma once

#include "sim/base/bytes.h"

namespace rnicsim::wire {

/// Ethernet's CRC-32 of `bytes`, and of `more` after them.
std::uint32_t crc_of(ByteView bytes, ByteView more = {});

}  // namespace rnicsim::wire
