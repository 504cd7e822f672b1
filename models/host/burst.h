#pragma once

#include <span>

#include "models/abi/memory.h"
#include "sim/base/units.h"

namespace rnicsim::host {

/// One write TLP.
struct DeviceWrite {
    BusAddress address = 0;
    std::uint32_t length = 0;
    Time commit{};

    [[nodiscard]] bool overlaps(BusAddress first, BusAddress end) const {
        return address < end && first < address + length;
    }
};

/// TLPs of one length that follow each other in a page. Each has its own time, but what they have in common is
/// worked out once.
struct Burst {
    static constexpr std::size_t most_tlps = page_size / 128;

    BusAddress address = 0;
    std::uint32_t length = 0;
    std::span<Time> times;

    [[nodiscard]] std::size_t count() const { return times.size(); }
    [[nodiscard]] BusAddress address_of(std::size_t tlp) const { return address + tlp * length; }
    [[nodiscard]] BusAddress end() const { return address_of(count()); }
    [[nodiscard]] Burst part(std::size_t first, std::size_t tlps) const {
        return {address_of(first), length, times.subspan(first, tlps)};
    }
    /// For writes whose times are their commits.
    [[nodiscard]] DeviceWrite write(std::size_t tlp) const { return {address_of(tlp), length, times[tlp]}; }
};

}  // namespace rnicsim::host
