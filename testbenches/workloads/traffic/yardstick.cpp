#include "testbenches/workloads/traffic/yardstick.h"

#include "testbenches/workloads/support/in_a_child.h"
#include "testbenches/workloads/traffic/carrier.h"

namespace rnicsim::traffic {
namespace {

/// Gives the next flow once the one before it has ended and the system has come to rest.
class OneAtATime final : public Schedule {
public:
    explicit OneAtATime(const std::vector<Transfer>& flows) : flows_{flows} {}

    [[nodiscard]] Time next_due() const override { return next_ < flows_.size() ? due_ : never; }
    std::optional<Transfer> take(Time now) override {
        if (next_due() > now) {
            return std::nullopt;
        }
        Transfer flow = flows_[next_++];
        flow.start = std::exchange(due_, never);
        return flow;
    }
    void on_sent(const Transfer& /*flow*/, Time now) override { due_ = now + 20us; }

private:
    const std::vector<Transfer>& flows_;
    std::size_t next_ = 0;
    Time due_{};
};

/// Sizes below `most` between which the time of a flow is close to a straight line.
std::set<Bytes> ladder_of_sizes(Bytes most, Bytes window) {
    std::set<Bytes> sizes{1_B};  // an empty flow reads no memory
    for (std::int64_t octave = 32; Bytes{octave} < most; octave *= 2) {
        // Among a few packets it matters how full the last one is.
        const std::int64_t rungs = octave >= 256 && Bytes{octave} < 64_KiB ? 8 : 1;
        for (std::int64_t rung = 0; rung < rungs; ++rung) {
            sizes.insert(Bytes{octave + octave * rung / rungs});
        }
    }
    // The byte after a small window waits for a round trip.
    for (Bytes size = window; size < 1_MiB && size <= window * 32; size += window) {
        sizes.insert({size, size + 1_B});
    }
    return sizes;
}

/// The sizes to measure, for flows from `smallest` to `largest`.
std::set<Bytes> sizes_between(Bytes smallest, Bytes largest, const Forecast& forecast, Bytes window) {
    // Beyond a few windows each further byte takes as long as the one before it.
    const Bytes most = std::max(32_MiB, window * 4);
    std::set<Bytes> sizes = forecast.sizes;
    if (sizes.size() > Forecast::most_sizes) {
        sizes = ladder_of_sizes(most, window);
        sizes.insert({smallest, largest});
    }
    std::erase_if(sizes, [&](Bytes size) { return size < smallest || size > std::min(largest, most); });
    if (largest > most) {
        sizes.insert({Bytes{most.count() / 2}, most});
    }
    return sizes;
}

SystemConfig without_trouble(SystemConfig config) {
    config.link.loss = 0;
    config.faults.clear();
    if (config.topology.graph) {
        fabric::TopologyFile graph = *config.topology.graph;
        for (fabric::TopologyFile::Link& link : graph.links) {
            link.loss = 0;
        }
        config.topology.graph = std::make_shared<fabric::TopologyFile>(std::move(graph));
    }
    return config;
}

/// Picoseconds for each flow, or 0 for one that fails.
std::vector<std::int64_t> time_alone(SystemConfig config, const std::vector<Transfer>& flows,
                                     const ConnectionParams& connections, Bytes window) {
    // On a new QP a flow meets nothing that another has left of congestion control, but all should fit in the cache.
    const auto qps = static_cast<std::uint32_t>(std::max<std::uint64_t>(1, 1024 / (flows.back().id + 1)));
    const Source source{.play = [&] { return std::make_unique<OneAtATime>(flows); }};
    const Forecast forecast{source, {.rates = std::vector(config.hosts.size(), config.link.rate), .qps = qps}};
    const Provision provision{forecast, window};
    std::vector<std::int64_t> times(flows.size());
    System system{std::move(config)};
    Carrier carrier{system, "a lone flow", connections, provision};
    system.kernel().set_quantum(1ms);
    const auto send_all = [&] {
        carrier.set_up();
        auto schedule = source.play();
        Schedule& lone = *schedule;
        carrier.start(std::move(schedule), [&](const Delivery& ended) {
            if (ended.status == IBV_WC_SUCCESS) {
                times[ended.flow.key] = ended.completion.count();
            } else {
                lone.on_sent(ended.flow, ended.flow.start + ended.completion);
            }
        });
    };
    try {
        system.run(send_all);
    } catch (const Stuck&) {
        return times;  // the real run will get stuck too, and say why
    }
    return times;
}

/// For each host, the first that has the same settings.
std::vector<std::size_t> likenesses_of(std::vector<HostConfig> hosts) {
    std::map<std::string, std::size_t> firsts;
    std::vector<std::size_t> likenesses;
    for (HostConfig& host : hosts) {
        const Schema schema = schema_of(host);
        std::string values;
        for (const Parameter& parameter : schema.parameters()) {
            values += parameter.get() + '\n';
        }
        likenesses.push_back(firsts.try_emplace(values, likenesses.size()).first->second);
    }
    return likenesses;
}

}  // namespace

Yardstick::Yardstick(const SystemConfig& system, const Forecast& forecast, const ConnectionParams& connections,
                     Bytes window) {
    classify(system, forecast);
    std::vector<Transfer> flows;
    for (std::size_t index = 0; index < classes_.size(); ++index) {
        const Class& each = classes_[index];
        for (const Bytes size : sizes_between(each.smallest, each.largest, forecast, window)) {
            flows.push_back({.key = flows.size(),
                             .id = index,
                             .from = each.example.from,
                             .to = each.example.to,
                             .size = size,
                             .priority = each.example.priority,
                             .tells_receiver = each.tells_receiver});
        }
    }
    if (flows.empty()) {
        return;
    }
    const auto times = in_a_child("timing lone flows", flows.size(),
                                  [&] { return time_alone(without_trouble(system), flows, connections, window); });
    for (const Transfer& flow : flows) {
        classes_[flow.id].times[flow.size] = Time{times[flow.key]};
    }
}

void Yardstick::classify(const SystemConfig& system, const Forecast& forecast) {
    using Way = std::vector<std::pair<BitRate, Time>>;
    const Wiring wiring{system};
    const std::vector<std::size_t> likenesses = likenesses_of(system.hosts);
    std::map<std::tuple<std::size_t, std::size_t, std::uint8_t, bool, Way>, std::size_t> known;
    for (const auto& [route, demand] : forecast.routes) {
        Way way;
        for (const std::size_t link : wiring.way_between(route.from, route.to)) {
            way.emplace_back(wiring.links[link].params.rate, wiring.links[link].params.latency);
        }
        for (const bool tells : {false, true}) {
            if (demand.told == (tells ? 0 : demand.flows)) {
                continue;
            }
            const auto [found, is_new] = known.try_emplace(
                {likenesses[route.from], likenesses[route.to], route.priority, tells, way}, classes_.size());
            Class& own = is_new ? classes_.emplace_back(Class{route, tells}) : classes_[found->second];
            own.smallest = std::min(own.smallest, demand.smallest);
            own.largest = std::max(own.largest, demand.largest);
            class_of_[{route, tells}] = found->second;
        }
    }
}

std::optional<Time> Yardstick::alone(const Transfer& flow) const {
    const std::map<Bytes, Time>& times = classes_[class_of_.at({Route::of(flow), flow.tells_receiver})].times;
    auto above = times.lower_bound(flow.size);
    above = above == times.end() ? std::prev(above) : above;
    const auto below = above->first == flow.size || above == times.begin() ? above : std::prev(above);
    if (above->second == Time{} || below->second == Time{}) {
        return std::nullopt;
    }
    const WideInt rise = WideInt{(above->second - below->second).count()} * (flow.size - below->first).count();
    return below->second +
           Time{above == below ? 0 : static_cast<std::int64_t>(rise / (above->first - below->first).count())};
}

}  // namespace rnicsim::traffic
