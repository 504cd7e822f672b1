#pragma once

#include "driver/core/memory.h"

namespace rnicsim::fuzz {

/// Memory for a region that leaves out both ends of its pages, where the IOMMU would not notice a stray write.
class GuardedPages : public driver::Allocation {
public:
    static constexpr std::uint32_t guard = 100;
    static constexpr std::uint32_t length = 3 * page_size - std::uint64_t{2} * guard;

    explicit GuardedPages(platform::AddressSpace& memory) : Allocation{memory, sizeof(Content)} { fill(); }

    [[nodiscard]] Address start() const { return address() + guard; }
    void fill() const { space().write(address(), pattern()); }
    [[nodiscard]] bool guards_hold() const { return holds<guard>(0) && holds<guard>(guard + length); }
    [[nodiscard]] bool is_untouched() const { return holds<sizeof(Content)>(0); }

private:
    using Content = std::array<std::uint8_t, length + 2 * guard>;

    /// Guards hold a byte that no region starts with, so that copying one region into another would show too.
    static ByteView pattern() {
        static const Content bytes = [] {
            Content made{};
            made.fill(0xa5);
            std::fill_n(made.begin() + guard, length, 0x11);
            return made;
        }();
        return bytes;
    }

    template <std::size_t Size>
    [[nodiscard]] bool holds(std::size_t offset) const {
        std::array<std::uint8_t, Size> found{};
        space().read(address() + offset, found);
        return std::memcmp(found.data(), pattern().subspan(offset).data(), Size) == 0;
    }
};

}  // namespace rnicsim::fuzz
