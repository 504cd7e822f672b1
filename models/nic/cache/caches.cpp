#include "models/nic/cache/caches.h"

#include "models/platform/nic_control.h"

namespace rnicsim::nic {
namespace {

Cache make_cache(const Device& nic, std::uint32_t slots, const std::string& name) {
    return {slots, make_replacement(nic.params.cache_replacement, {nic.scope.seed, nic.scope.name + "." + name})};
}

}  // namespace

Caches::Caches(Device& nic)
    : nic_{nic},
      contexts_{make_cache(nic, nic.params.qp_cache_entries, "qp_cache"), to_u32(nic.params.qp_context_size), true,
                nic.counter("qp_cache_hits", "Lookups of a QP context that was on the chip, or on its way"),
                nic.counter("qp_cache_misses", "Lookups that had to read it from host memory")},
      translations_{
          make_cache(nic, nic.params.translation_cache_entries, "translation_cache"),
          Keys::pages_per_line * platform::translation_bytes, false,
          nic.counter("translation_cache_hits", "Lookups of a page's address that was on the chip, or on its way"),
          nic.counter("translation_cache_misses", "Lookups that had to read it from host memory")},
      reader_{nic, nic.delays.lookup,
              [this](Ticket /*ticket*/, ByteView /*bytes*/, Time /*service*/) { on_fetched(); }} {
    nic.scope.gauges.add("nic.qp_cache", "fetches", contexts_.fetching, nic.params.cache_fetches);
    nic.scope.gauges.add("nic.translation_cache", "fetches", translations_.fetching, nic.params.cache_fetches);
    nic.scope.counters.derive("cache_miss_ns", "Time for which a cache miss was being served",
                              [this] { return Resource::whole_ns(busy_); });
}

Ticket Caches::look_up(const Extents& extents) {
    Ticket last = 0;
    for (const Extent& extent : extents) {
        if (extent.translation != nullptr) {
            last = std::max(last, look_up(translations_, *extent.translation));
        }
    }
    return last;
}

Ticket Caches::miss(Level& level, CacheLine& line) {
    ++level.misses;
    if (const auto evicted = level.cache.insert(line); evicted && level.writes_back) {
        static constexpr std::array<std::uint8_t, platform::context_slot_bytes> context{};
        nic_.dma->write(*evicted, ByteView{context}.first(level.line_bytes), {pcie::Purpose::context});
    }
    busy_since_ = fetches_.empty() ? nic_.now() : busy_since_;
    fetches_.push({{line.home, level.line_bytes}, &level, {}});
    start_fetches();
    return line.fetch = ended_ + fetches_.size();
}

void Caches::start_fetches() {
    while (started_ - ended_ < std::min<std::size_t>(fetches_.size(), nic_.params.cache_fetches)) {
        const Fetch& fetch = fetches_[started_++ - ended_];
        fetch.level->fetching.step(nic_.now(), 1);
        reader_.read(started_, {fetch.from}, pcie::Purpose::context);
    }
}

void Caches::on_fetched() {
    const Fetch fetch = fetches_.pop();
    ++ended_;
    fetch.level->fetching.step(nic_.now(), -1);
    busy_ += nic_.now() - std::exchange(busy_since_, nic_.now());
    start_fetches();
    for (const auto& action : fetch.waiting) {
        action();
    }
}

void Caches::then(Ticket ticket, std::function<void()> action) {
    fetches_[ticket - ended_ - 1].waiting.push_back(std::move(action));
}

void Caches::add(QueuePair& qp) {
    if (contexts_.cache.has_room()) {
        contexts_.cache.insert(qp.line);
    }
}

void Caches::add(std::span<CacheLine> translations) {
    for (CacheLine& line : translations) {
        if (translations_.cache.has_room()) {
            translations_.cache.insert(line);
        }
    }
}

void Caches::drop(std::span<CacheLine> translations) {
    for (CacheLine& line : translations) {
        translations_.cache.drop(line);
    }
}

}  // namespace rnicsim::nic
