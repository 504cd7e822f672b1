#include "models/wire/crc.h"

#include <isa-l/crc.h>

namespace rnicsim::wire {

#ifdef __x86_64__
namespace {
[[gnu::target("avx")]] void clear_upper_halves() { __builtin_ia32_vzeroupper(); }
}  // namespace
#endif

std::uint32_t crc_of(ByteView bytes, ByteView more) {
    const std::uint32_t crc = crc32_gzip_refl(crc32_gzip_refl(0, bytes.data(), bytes.size()), more.data(), more.size());
#ifdef __x86_64__
    // ISA-L leaves the vector registers to its caller. Unless they are cleared, Intel's processors stall at the next
    // SSE instruction for longer than the CRC of a full packet takes.
    if (__builtin_cpu_supports("avx")) {
        clear_upper_halves();
    }
#endif
    return crc;
}

}  // namespace rnicsim::wire
