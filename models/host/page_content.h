// The bytes of one page of memory, in as little room as they need.
#pragma once

#include <memory>

#include "models/host/known_bytes.h"

namespace rnicsim::host {

/// A page is a background with one stretch laid over it. Each is zeros or a run of the known pattern, which takes no
/// room, so a message can land on an earlier one piece by piece. Any other content makes the stretch the page's own
/// bytes, from its start to beyond the last that was written. No access goes past the end of the page.
class PageContent {
public:
    void read(std::uint32_t offset, ByteSpan into) const {
        if (const ByteView held = held_at(offset, into.size()); !held.empty()) {
            std::memcpy(into.data(), held.data(), into.size());
        } else {
            read_across(offset, into);
        }
    }

    void write(std::uint32_t offset, ByteView bytes) {
        if (own_ && offset + bytes.size() <= end_ && offset + bytes.size() < page_size) {
            std::memcpy(own_.get() + offset, bytes.data(), bytes.size());
        } else if (!bytes.empty() && !refer(offset, bytes)) {
            write_own(offset, bytes);
        }
    }

    [[nodiscard]] bool holds(std::uint32_t offset, ByteView expected) const;

    /// The range as a view of the known pattern. It is empty if the page has it in another way.
    [[nodiscard]] ByteView pattern_in(std::uint32_t offset, std::size_t length) const {
        const ByteView held = held_at(offset, length);
        return views_pattern(held) ? held : ByteView{};
    }

private:
    /// Where the page's start would be in the pattern, or `zeros`.
    using Phase = std::uint16_t;
    static constexpr Phase zeros = UINT16_MAX;

    static const std::uint8_t* start_of(Phase phase) {
        return phase == zeros ? known_zeros.data() : &known_pattern[phase];
    }
    /// Empty if the range crosses an end of the stretch.
    [[nodiscard]] ByteView held_at(std::uint32_t offset, std::size_t length) const {
        if (offset >= first_ && offset + length <= end_) {
            return {(own_ ? own_.get() : start_of(stretch_)) + offset, length};
        }
        return offset >= end_ || offset + length <= first_ ? ByteView{start_of(background_) + offset, length}
                                                           : ByteView{};
    }
    void read_across(std::uint32_t offset, ByteSpan into) const;
    /// Returns whether the page needs no bytes of its own after this write, and if so makes it.
    bool refer(std::uint32_t offset, ByteView bytes);
    /// The same for a write of the background's bytes.
    bool uncover(std::uint32_t first, std::uint32_t end);
    void write_own(std::uint32_t offset, ByteView bytes);
    void set_stretch(std::uint32_t first, std::uint32_t end);

    std::unique_ptr<std::uint8_t[]> own_;
    std::uint16_t first_ = 0;
    std::uint16_t end_ = 0;
    Phase stretch_ = zeros;
    Phase background_ = zeros;
};

}  // namespace rnicsim::host
