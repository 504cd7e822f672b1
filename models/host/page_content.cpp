#include "models/host/page_content.h"

#include "sim/base/units.h"

namespace rnicsim::host {

void PageContent::read_across(std::uint32_t offset, ByteSpan into) const {
    std::fill(into.begin(), into.end(), 0);
    const std::uint32_t first = std::max<std::uint32_t>(offset, first_);
    const std::uint32_t end = std::min<std::uint32_t>(offset + length_of(into), end_);
    if (first < end) {
        copy_bytes(held_at(first, end - first), into.subspan(first - offset));
    }
}

bool PageContent::holds(std::uint32_t offset, ByteView expected) const {
    if (const ByteView held = held_at(offset, expected.size()); !held.empty()) {
        const bool is_same_run = !own_ && views_pattern(expected) && phase_of(expected, offset) == phase_;
        return is_same_run || std::memcmp(held.data(), expected.data(), held.size()) == 0;
    }
    if (views_zeros(expected) && (offset >= end_ || offset + expected.size() <= first_)) {
        return true;
    }
    ByteVector found(expected.size());
    read_across(offset, found);
    return std::ranges::equal(found, expected);
}

void PageContent::set_stretch(std::uint32_t first, std::uint32_t end) {
    first_ = static_cast<std::uint16_t>(first < end ? first : 0);
    end_ = static_cast<std::uint16_t>(first < end ? end : 0);
}

bool PageContent::refer(std::uint32_t offset, ByteView bytes) {
    const std::uint32_t end = offset + length_of(bytes);
    const bool is_zeros = views_zeros(bytes);
    if (!is_zeros && !views_pattern(bytes)) {
        return false;
    }
    if (first_ == end_ || (offset <= first_ && end >= end_)) {
        own_.reset();
        phase_ = static_cast<std::uint16_t>(is_zeros ? 0 : phase_of(bytes, offset));
        set_stretch(offset, is_zeros ? offset : end);
        return true;
    }
    if (own_) {
        return false;
    }
    if (!is_zeros) {
        const bool joins = phase_of(bytes, offset) == phase_ && offset <= end_ && end >= first_;
        if (joins) {
            set_stretch(std::min<std::uint32_t>(first_, offset), std::max<std::uint32_t>(end_, end));
        }
        return joins;
    }
    if (offset <= first_) {
        set_stretch(std::max<std::uint32_t>(first_, end), end_);
    } else if (end >= end_) {
        set_stretch(first_, std::min<std::uint32_t>(end_, offset));
    } else {
        return false;
    }
    return true;
}

void PageContent::write_own(std::uint32_t offset, ByteView bytes) {
    constexpr std::uint32_t least_room = 64;
    const std::uint32_t end = offset + length_of(bytes);
    if (!own_ || end > end_) {
        // Half as much again each time, so that a ring that fills its page is copied a few times only.
        const std::uint32_t needed = std::max({end, std::uint32_t{end_} + (own_ ? end_ / 2U : 0U)});
        const auto room = std::min<std::uint32_t>(round_up(needed, least_room), page_size);
        auto larger = std::make_unique_for_overwrite<std::uint8_t[]>(room);  // NOLINT(*-avoid-c-arrays)
        read_across(0, {larger.get(), room});
        own_ = std::move(larger);
        set_stretch(0, room);
    }
    copy_bytes(bytes, {own_.get() + offset, bytes.size()});
    // A page that is filled piece by piece is mostly whole once its end is written.
    if (const auto known = end == page_size ? find_known({own_.get(), page_size}) : std::nullopt) {
        refer(0, *known);
    }
}

}  // namespace rnicsim::host
