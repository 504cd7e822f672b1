// The time that the IOMMU takes: a TLB of the pages used last, and a few walkers for those that it misses. TLPs stay in
// order, so one that waits for a walk holds up those behind it. Not modelled: invalidation, caches of the upper levels.
#pragma once

#include <list>
#include <unordered_map>

#include "models/host/burst.h"
#include "models/host/params.h"
#include "sim/measure/gauges.h"

namespace rnicsim::host {

class Iommu : NonMovable {
public:
    Iommu(const MemoryParams& params, Counters& counters, Gauges& gauges);

    [[nodiscard]] bool has_cost() const { return entries_ > 0; }
    /// These change the times from those of arrival to when each TLP goes on. `page` is where their page begins.
    void translate_writes(const Burst& tlps, BusAddress page) { translate(tlps, page, writes_passed_); }
    void translate_reads(const Burst& tlps, BusAddress page) { translate(tlps, page, reads_passed_); }

private:
    struct Entry {
        std::uint64_t page;
        Time known_from;
    };

    void translate(const Burst& tlps, BusAddress page, Time& passed);
    /// Returns when the page's translation is there.
    Time look_up(std::uint64_t page, Time asked);

    std::uint32_t entries_;
    Time walk_;
    std::list<Entry> latest_first_;
    std::unordered_map<std::uint64_t, std::list<Entry>::iterator> by_page_;
    std::vector<Time> walkers_free_at_;
    std::size_t next_walker_ = 0;
    Time writes_passed_{};
    Time reads_passed_{};
    Usage walking_;
    Counter hits_;
    Counter misses_;
};

}  // namespace rnicsim::host
