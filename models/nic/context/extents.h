// Ranges of host memory, before and after translation.
#pragma once

#include <boost/container/small_vector.hpp>

#include "models/nic/context/cache_line.h"
#include "models/pcie/ports.h"

namespace rnicsim::nic {

/// A range under a key.
struct Sge {
    Address address = 0;
    std::uint32_t length = 0;
    std::uint32_t key = 0;

    /// At most `size` bytes from the start, and what follows them.
    [[nodiscard]] Sge first(std::uint32_t size) const { return {address, std::min(size, length), key}; }
    [[nodiscard]] Sge after(std::uint32_t size) const { return {address + size, length - size, key}; }
};
using SgeList = boost::container::small_vector<Sge, 1>;

/// A range on the bus, inside one page.
struct Extent {
    BusAddress address = 0;
    std::uint32_t length = 0;
    bool relaxed = false;
    /// These are to be looked up at once: they end with their region.
    CacheLine* translation = nullptr;
    CacheLine* key = nullptr;
};
using Extents = boost::container::small_vector<Extent, 3>;

template <class Ranges>
std::uint64_t total_length(const Ranges& ranges) {
    std::uint64_t total = 0;
    for (const auto& range : ranges) {
        total += range.length;
    }
    return total;
}

/// Adds the extents of `length` bytes from `offset` in a buffer made of `pages`.
inline void add_extents(const PageList& pages, std::uint64_t offset, std::uint64_t length, bool relaxed, Extents& out) {
    for_each_piece(offset, length, page_size, [&](std::uint64_t at, std::uint64_t /*done*/, std::uint32_t piece) {
        out.push_back({locate(pages, at), piece, relaxed});
    });
}

/// The same for a ring of `size` bytes at `base` in the buffer, with `position` counted from the ring's first lap.
inline void add_ring_extents(const PageList& pages, std::uint64_t base, std::uint64_t size, std::uint64_t position,
                             std::uint64_t length, bool relaxed, Extents& out) {
    for_each_piece(position, length, size, [&](std::uint64_t at, std::uint64_t /*done*/, std::uint32_t piece) {
        add_extents(pages, base + (at & (size - 1)), piece, relaxed, out);
    });
}

/// Reads at least one extent into `bytes`, as one group.
inline void read_extents(pcie::Dma& dma, const Extents& extents, ByteSpan bytes, pcie::Purpose purpose,
                         const pcie::ReadDone& done, host::KnownStart* start = nullptr) {
    for (const Extent& extent : extents) {
        dma.read(extent.address, bytes.first(extent.length), {purpose, extent.relaxed, start},
                 &extent == &extents.back() ? &done : nullptr);
        bytes = bytes.subspan(extent.length);
    }
}

}  // namespace rnicsim::nic
