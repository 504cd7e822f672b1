// The bytes of one page of memory, in as little room as they need.
#pragma once

#include <memory>

#include "models/host/known_bytes.h"

namespace rnicsim::host {

/// A page is zeros, but for one stretch. That is a run of the known pattern, which takes no room, or else the page's
/// own bytes from its start to beyond the last that was written. No access goes past the end of the page.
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
        return own_ ? ByteView{} : held_at(offset, length);
    }

    [[nodiscard]] std::uint32_t room_taken() const { return own_ ? end_ : 0U; }

private:
    /// Empty unless all of the range is in the stretch.
    [[nodiscard]] ByteView held_at(std::uint32_t offset, std::size_t length) const {
        if (offset < first_ || offset + length > end_) {
            return {};
        }
        return {(own_ ? own_.get() : &known_pattern[phase_]) + offset, length};
    }
    void read_across(std::uint32_t offset, ByteSpan into) const;
    /// Returns whether the page needs no bytes of its own after this write, and if so makes it.
    bool refer(std::uint32_t offset, ByteView bytes);
    void write_own(std::uint32_t offset, ByteView bytes);
    void set_stretch(std::uint32_t first, std::uint32_t end);

    std::unique_ptr<std::uint8_t[]>
        own_;  // NOLINT(*-avoid-c-arrays): a vector would make each page half as large again
    std::uint16_t first_ = 0;
    std::uint16_t end_ = 0;
    std::uint16_t phase_ = 0;  ///< Where the page's start would be in the pattern.
};

}  // namespace rnicsim::host
