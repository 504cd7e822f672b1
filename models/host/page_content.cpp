#include "models/host/page_content.h"

#include "sim/base/units.h"

namespace rnicsim::host {

void PageContent::read_across(std::uint32_t offset, ByteSpan into) const {
    std::copy_n(start_of(background_) + offset, into.size(), into.data());
    const std::uint32_t first = std::max<std::uint32_t>(offset, first_);
    const std::uint32_t end = std::min<std::uint32_t>(offset + length_of(into), end_);
    if (first < end) {
        copy_bytes(held_at(first, end - first), into.subspan(first - offset));
    }
}

bool PageContent::holds(std::uint32_t offset, ByteView expected) const {
    if (const ByteView held = held_at(offset, expected.size()); !held.empty()) {
        const bool is_same_run = held.data() == expected.data() || (views_pattern(held) && views_pattern(expected) &&
                                                                    phase_of(held, 0) == phase_of(expected, 0));
        return is_same_run || std::memcmp(held.data(), expected.data(), held.size()) == 0;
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
    if (!views_pattern(bytes) && !views_zeros(bytes)) {
        return false;
    }
    const Phase phase = views_zeros(bytes) ? zeros : static_cast<Phase>(phase_of(bytes, offset));
    const std::uint32_t end = offset + length_of(bytes);
    if (first_ == end_ || (offset <= first_ && end >= end_)) {
        own_.reset();
        stretch_ = phase;
        set_stretch(offset, phase == background_ ? offset : end);
    } else if (!own_ && phase == stretch_ && offset <= end_ && end >= first_) {
        set_stretch(std::min<std::uint32_t>(first_, offset), std::max<std::uint32_t>(end_, end));
    } else {
        return !own_ && phase == background_ && uncover(offset, end);
    }
    if (end_ - first_ == page_size) {
        background_ = phase;
        set_stretch(0, 0);
    }
    return true;
}

bool PageContent::uncover(std::uint32_t first, std::uint32_t end) {
    if (first <= first_) {
        set_stretch(std::max<std::uint32_t>(first_, end), end_);
    } else if (end >= end_) {
        set_stretch(first_, std::min<std::uint32_t>(end_, first));
    } else {
        return false;
    }
    return true;
}

void PageContent::write_own(std::uint32_t offset, ByteView bytes) {
    constexpr std::uint32_t least_room = 64;
    const std::uint32_t end = offset + length_of(bytes);
    if (!own_ || end > end_) {
        if (holds(offset, bytes)) {
            return;  // as when a driver clears what is clear
        }
        // Half as much again each time, so that a ring that fills its page is copied a few times only.
        const std::uint32_t needed = std::max(end, end_ + (own_ ? end_ / 2U : 0U));
        const auto room = std::min<std::uint32_t>(round_up(needed, least_room), page_size);
        auto larger = std::make_unique_for_overwrite<std::uint8_t[]>(room);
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
