#include "models/nic/cache/caches.h"

#include "models/nic/context/block_socket.h"
#include "models/platform/nic_control.h"

namespace rnicsim::nic {
namespace {

/// As in mlx5's interface.
constexpr std::uint32_t key_bytes = 64;
constexpr std::uint32_t cq_context_bytes = 64;

std::uint32_t qp_slots(const Chip& chip) {
    const Bytes room = chip.params.qp_context_size * chip.params.qp_cache_entries;
    return static_cast<std::uint32_t>(std::max<std::int64_t>(room.count() / chip.recovery.context_size.count(), 1));
}

}  // namespace

Caches::Caches(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      levels_{
          make_level(Kind::qp_context, "qp_cache", "a QP context", qp_slots(chip), to_u32(chip.recovery.context_size)),
          make_level(Kind::translation, "translation_cache", "a page's address", chip.params.translation_cache_entries,
                     Keys::pages_per_line * platform::translation_bytes),
          make_level(Kind::key, "key_cache", "a memory key", chip.params.key_cache_entries, key_bytes),
          make_level(Kind::cq_context, "cq_cache", "a CQ context", chip.params.cq_cache_entries, cq_context_bytes)},
      reader_{dma, chip.ranks[WakeOrder::cache_fetch], chip.delays.lookup,
              [this](Ticket /*ticket*/, ByteView /*bytes*/, Time /*service*/) { on_fetched(); }} {
    for (const auto& [resource, usage] : {std::pair{"nic.qp_cache", &level_of(Kind::qp_context).fetching},
                                          {"nic.translation_cache", &level_of(Kind::translation).fetching},
                                          {"nic.key_cache", &level_of(Kind::key).fetching},
                                          {"nic.cq_cache", &level_of(Kind::cq_context).fetching},
                                          {"nic.send_wqe_cache", &fetching_sends_},
                                          {"nic.receive_wqe_cache", &fetching_receives_}}) {
        chip.scope.gauges.add(resource, "fetches", *usage, chip.params.cache_fetches);
    }
    chip.scope.counters.derive("cache_miss_ns", "Time for which a miss of any of the NIC's caches was being served",
                               [this] { return Resource::whole_ns(busy_); });
}

Caches::Level Caches::make_level(Kind kind, const std::string& place, const std::string& line, std::uint32_t slots,
                                 std::uint32_t line_bytes) {
    Level level{kind, std::nullopt, line_bytes,
                counter(place + "_hits", "Lookups of " + line + " that was on the chip, or on its way"),
                counter(place + "_misses", "Lookups of " + line + " that had to be read from host memory")};
    if (slots > 0) {
        level.cache.emplace(
            slots, plugged_in(chip_, chip_.params.cache_replacement.make<CacheReplacement>(context_for(chip_, place))));
    }
    return level;
}

Ticket Caches::look_up(const Extents& extents) {
    Ticket last = 0;
    for (const Extent& extent : extents) {
        if (extent.key != nullptr) {
            last = std::max(last, look_up(level_of(Kind::key), *extent.key));
        }
        if (extent.translation != nullptr) {
            last = std::max(last, look_up(level_of(Kind::translation), *extent.translation));
        }
    }
    return last;
}

std::optional<BusAddress> Caches::insert(Level& level, CacheLine& line) {
    std::uint32_t pd = 0;
    if (level.kind != Kind::cq_context) {
        pd = level.kind == Kind::qp_context ? chip_.qps[line.owner].context().pd.value() : chip_.keys.pd_of(line.owner);
    }
    return level.cache->insert(line, {level.kind, line.owner, pd});
}

Ticket Caches::miss(Level& level, CacheLine& line) {
    ++level.misses;
    const auto evicted = insert(level, line);
    Extents reads;
    // These transfers carry no state, so those of a context that has outgrown its slot all use that one.
    for_each_piece(0, level.line_bytes, platform::context_slot_bytes,
                   [&](std::uint64_t /*at*/, std::uint64_t /*done*/, std::uint32_t piece) {
                       // Only contexts change on the chip, so only they are written back.
                       if (evicted && (level.kind == Kind::qp_context || level.kind == Kind::cq_context)) {
                           static constexpr std::array<std::uint8_t, platform::context_slot_bytes> context{};
                           dma->write(*evicted, ByteView{context}.first(piece), {pcie::Purpose::context});
                       }
                       reads.push_back({line.home, piece});
                   });
    return line.fetch = fetch(reads, pcie::Purpose::context, level.fetching);
}

Ticket Caches::read_again(const Extents& wqes, pcie::Purpose purpose) {
    return fetch(wqes, purpose, purpose == pcie::Purpose::send_wqe ? fetching_sends_ : fetching_receives_);
}

Ticket Caches::fetch(const Extents& from, pcie::Purpose purpose, Usage& usage) {
    busy_since_ = fetches_.empty() ? now() : busy_since_;
    fetches_.push({from, purpose, &usage, {}});
    start_fetches();
    return ended_ + fetches_.size();
}

void Caches::start_fetches() {
    while (started_ - ended_ < std::min<std::size_t>(fetches_.size(), chip_.params.cache_fetches)) {
        const Fetch& next = fetches_[started_++ - ended_];
        next.usage->step(now(), 1);
        reader_.read(started_, next.from, next.purpose);
    }
}

void Caches::on_fetched() {
    const Fetch ended = fetches_.pop();
    ++ended_;
    ended.usage->step(now(), -1);
    busy_ += now() - std::exchange(busy_since_, now());
    start_fetches();
    for (const auto& action : ended.waiting) {
        action();
    }
}

void Caches::then(Ticket ticket, std::function<void()> action) {
    fetches_[ticket - ended_ - 1].waiting.push_back(std::move(action));
}

void Caches::add(QueuePair& qp, BusAddress home) {
    qp.line.edit() = {.home = home, .owner = qp.number};
    add(Kind::qp_context, {&qp.line.edit(), 1});
}

void Caches::add(Kind kind, std::span<CacheLine> lines) {
    Level& level = level_of(kind);
    for (CacheLine& line : lines) {
        if (level.cache && level.cache->has_room()) {
            insert(level, line);
        }
    }
}

void Caches::drop(Kind kind, std::span<CacheLine> lines) {
    Level& level = level_of(kind);
    for (CacheLine& line : lines) {
        if (level.cache) {
            level.cache->drop(line);
        }
    }
}

}  // namespace rnicsim::nic
