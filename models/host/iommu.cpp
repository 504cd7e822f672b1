#include "models/host/iommu.h"

namespace rnicsim::host {

Iommu::Iommu(const MemoryParams& params, Counters& counters, Gauges& gauges)
    : entries_{params.iotlb_entries},
      walk_{params.page_walk_latency},
      walkers_free_at_(params.page_walkers),
      hits_{counters.declare("iotlb_hits", "Lookups of a page that the IOMMU held, or was looking for")},
      misses_{counters.declare("iotlb_misses", "Lookups of a page for which the IOMMU had to walk its tables")} {
    gauges.add("memory.iommu", "", walking_, params.page_walkers);
}

void Iommu::translate(const Burst& tlps, BusAddress page, Time& passed) {
    passed = std::max(passed, look_up(page, tlps.times.front()));
    for (Time& time : tlps.times) {
        time = std::max(time, passed);
    }
}

Time Iommu::look_up(std::uint64_t page, Time asked) {
    if (const auto found = by_page_.find(page); found != by_page_.end()) {
        ++hits_;
        latest_first_.splice(latest_first_.begin(), latest_first_, found->second);
        return found->second->known_from;
    }
    ++misses_;
    if (latest_first_.size() == entries_) {
        by_page_.erase(latest_first_.back().page);
        latest_first_.pop_back();
    }
    // All walks take as long, so the next walker in turn is the first to be free.
    Time& free_at = walkers_free_at_[next_walker_++ % walkers_free_at_.size()];
    const Time start = std::max(asked, free_at);
    free_at = start + walk_;
    walking_.hold(start, free_at);
    latest_first_.push_front({page, free_at});
    by_page_[page] = latest_first_.begin();
    return free_at;
}

}  // namespace rnicsim::host
