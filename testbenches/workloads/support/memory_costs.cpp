#include "testbenches/workloads/support/memory_costs.h"

#include <algorithm>
#include <cmath>

#include "models/abi/memory.h"

namespace rnicsim::cost {
namespace {

constexpr double page = page_size;

double pages_of(double bytes) { return std::ceil(bytes / page); }

}  // namespace

double written(double bytes) { return bytes + 16 * pages_of(bytes); }

double registered(double bytes) { return pages_of(bytes) * 52; }

double registering(double bytes) { return pages_of(bytes) * 48; }

double completion_queue(double entries) {
    const auto layout =
        driver::CqLayout::of(std::clamp<std::int64_t>(std::llround(entries), 1, driver::max_cq_entries));
    const auto size = static_cast<double>(layout.value_or(driver::CqLayout{}).size());
    return written(size) + registered(size);
}

double queue_pair(const ibv_qp_cap& capacities, double sends, double receives, bool datagrams) {
    constexpr double contexts = 2300;
    constexpr double send_slot = 16;
    constexpr double receive_slot = 8;
    constexpr double prefetched_receive = 56;
    constexpr double most_prefetched = 64;
    const driver::QpLayout layout = driver::QpLayout::of(capacities, datagrams).value_or(driver::QpLayout{});
    const auto size = static_cast<double>(layout.size());
    const double send_bytes = std::min<double>(sends, layout.send_blocks) * abi::block_size;
    const double receive_bytes = std::min<double>(receives, layout.receive_wqes) * layout.receive_stride;
    // The doorbell record is at the end, and a page is kept up to the last byte that is written. Some QPs may never
    // send.
    const double rings =
        std::min(1.0, sends + receives) * std::min(size, send_bytes + receive_bytes + std::fmod(size, page));
    return contexts + send_slot * layout.send_blocks + receive_slot * layout.receive_wqes + registered(size) +
           prefetched_receive * std::min(receives, most_prefetched) + written(rings);
}

double largest_of(const SizeMix& sizes, double messages) {
    constexpr std::size_t samples = 4096;
    if (sizes.smallest() == sizes.largest()) {
        return sizes.mean();
    }
    Random random{0, "sizes"};
    std::vector<Bytes> drawn(samples);
    std::ranges::generate(drawn, [&] { return sizes.draw(random); });
    std::ranges::sort(drawn);
    // The chance that no message is larger than the first so many samples.
    const auto within = [&](std::size_t count) { return std::pow(static_cast<double>(count) / samples, messages); };
    double mean = 0;
    for (auto size = drawn.begin(); size != drawn.end();) {
        const auto larger = std::upper_bound(size, drawn.end(), *size);
        mean += static_cast<double>(size->count()) * (within(static_cast<std::size_t>(larger - drawn.begin())) -
                                                      within(static_cast<std::size_t>(size - drawn.begin())));
        size = larger;
    }
    return mean;
}

double on_a_cable(const fabric::LinkParams& link) {
    return to_ns(link.latency) * static_cast<double>(link.rate.count()) / 8e9;
}

}  // namespace rnicsim::cost
