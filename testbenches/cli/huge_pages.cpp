#include "testbenches/cli/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace rnicsim {
namespace {

constexpr std::uintptr_t huge_page_size = 2U << 20U;
constexpr int collapse = 25;  // MADV_COLLAPSE of Linux 6.1, which the C library's headers may lack

std::byte* end_of_whole_pages() noexcept {
    auto* const end = static_cast<std::byte*>(sbrk(0));
    return end - reinterpret_cast<std::uintptr_t>(end) % huge_page_size;
}

}  // namespace

std::byte* const HugePages::heap_start = end_of_whole_pages() + huge_page_size;

void HugePages::catch_up() {
    if (std::byte* const end = end_of_whole_pages(); end > done_until_) {
        madvise(done_until_, static_cast<std::size_t>(end - done_until_), collapse);
        done_until_ = end;
    }
}

}  // namespace rnicsim
