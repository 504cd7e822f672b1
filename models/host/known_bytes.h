// Bytes that the whole simulation knows and that never change. The workloads cut their messages from them. Whoever is
// given a view of them may keep the view in place of a copy: a page of memory, a frame, a write that is under way.
#pragma once

#include <array>
#include <optional>

#include "models/abi/memory.h"
#include "sim/base/bytes.h"

namespace rnicsim::host {

/// Prime, so that no power of two shifts the pattern onto itself.
inline constexpr std::uint32_t pattern_period = 8191;

/// A period in which no byte is zero, and then a page more of the same.
extern const std::array<std::uint8_t, pattern_period + page_size> known_pattern;
inline constexpr std::array<std::uint8_t, page_size> known_zeros{};

/// Up to a page of the endless pattern.
inline ByteView pattern_at(std::uint64_t offset, std::uint32_t length) {
    return ByteView{known_pattern}.subspan(offset % pattern_period, length);
}
/// Up to a page of zeros.
inline ByteView blank_bytes(std::uint32_t length) { return ByteView{known_zeros}.first(length); }

/// These go by where the view points, so that they need not look at the bytes.
inline std::uintptr_t distance_into(ByteView whole, ByteView view) {
    return reinterpret_cast<std::uintptr_t>(view.data()) - reinterpret_cast<std::uintptr_t>(whole.data());
}
inline bool views_pattern(ByteView view) { return distance_into(known_pattern, view) < known_pattern.size(); }
inline bool views_zeros(ByteView view) { return distance_into(known_zeros, view) < known_zeros.size(); }
/// Where in the pattern's period a text begins that has this view at `offset`, which is at most a page.
inline std::uint32_t phase_of(ByteView view, std::uint64_t offset) {
    return static_cast<std::uint32_t>(distance_into(known_pattern, view) + pattern_period - offset) % pattern_period;
}

/// A view of the pattern or of the zeros that equals a whole page, if there is one.
std::optional<ByteView> find_known(ByteView page);

/// The start of a buffer of up to a page that is read piece by piece, for as long as that is one run of the pattern.
/// Those bytes are not copied to the buffer.
struct KnownStart {
    /// Returns whether `piece`, which belongs at `into`, continues the run.
    bool extend(ByteView piece, ByteSpan into) {
        if (piece.empty() || into.data() != next || bytes.size() + piece.size() > page_size) {
            return false;
        }
        const std::uint32_t phase = phase_of(piece, bytes.size());
        if (!bytes.empty() && phase != phase_of(bytes, 0)) {
            return false;
        }
        bytes = pattern_at(phase, length_of(bytes) + length_of(piece));
        next += piece.size();
        return true;
    }

    const std::uint8_t* next = nullptr;  ///< In the buffer.
    ByteView bytes;
};

}  // namespace rnicsim::host
