#include "testbenches/workloads/traffic/provision.h"

#include <algorithm>
#include <bit>

#include "models/abi/memory.h"

namespace rnicsim::traffic {

Provision::Provision(const Forecast& forecast, Bytes window_size)
    : chunk{std::clamp(std::bit_floor(to_u32(window_size) / 4), to_u32(4_KiB), to_u32(64_KiB))},
      window{to_u32(window_size) / chunk} {
    for (const auto& [route, demand] : forecast.routes) {
        const auto back = route.from != route.to ? forecast.routes.find(route.back()) : forecast.routes.end();
        const bool is_two_way = back != forecast.routes.end();
        if (is_two_way && route.from > route.to) {
            continue;
        }
        Bundle& bundle = bundles.emplace_back(Bundle{route, std::max(demand.qps, is_two_way ? back->second.qps : 0)});
        hosts[route.from].qps += bundle.connections;
        hosts[route.to].qps += bundle.connections;
        add_direction(bundle, 0, demand);
        if (is_two_way) {
            add_direction(bundle, 1, back->second);
        }
    }
}

void Provision::add_direction(Bundle& bundle, std::size_t end, const Forecast::Demand& demand) {
    // This much keeps a host's link busy however its flows share it.
    const std::uint32_t most_shared = std::max(2 * window, to_u32(32_MiB) / chunk);
    const Route route = end == 0 ? bundle.route : bundle.route.back();
    const auto depth =
        static_cast<std::uint32_t>(std::min<double>(window, demand.bytes / chunk + static_cast<double>(demand.flows)));
    bundle.sends.at(end) = depth;
    bundle.receives.at(1 - end) =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(demand.told, std::uint64_t{2} * window));
    hosts[route.to].receives += std::uint64_t{bundle.connections} * bundle.receives.at(1 - end);
    for (Room* room : {&hosts[route.from].sending, &hosts[route.to].receiving}) {
        room->lanes += bundle.connections;
        room->shared += bundle.connections * (depth - 1);
        room->is_scarce |= room->shared > most_shared;
        room->shared = std::min(room->shared, most_shared);
    }
}

std::uint64_t Provision::source_size() const { return chunk + std::uint64_t{source_places} * page_size; }

}  // namespace rnicsim::traffic
