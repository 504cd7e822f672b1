#include "testbenches/workloads/collective/critical_path.h"

#include <cmath>

#include "testbenches/workloads/support/bottleneck/suspects.h"

namespace rnicsim::collective {

void PathJudge::begin() {
    for (const Scope* node : group_.system.nodes()) {
        nodes_.emplace_back(*node, [](const Gauge& /*gauge*/) { return true; }).begin();
    }
    for (const unsigned host : group_.params.hosts) {
        loads_[host] = FlowPath::Load::at_port_of(group_.system.host(host));
    }
}

Verdict PathJudge::conclude() {
    const Trail& path = group_.critical_path;
    const Trail::Place& place = path.longest();
    const Time span = group_.system.now() - group_.began;
    const Time late = path.time_of(Leg::straggler);
    const Time in_operations = span - path.time_of(Leg::compute);
    // Bytes need their time on the wire in any case, so a straggler is held against what they take beyond that.
    const double bus_bytes = group_.plan.bus_factor() * static_cast<double>(group_.plan.size().count());
    const Time on_the_wire = Bytes{std::llround(bus_bytes)} / group_.system.config().link_of(place.from).rate *
                             static_cast<std::int64_t>(group_.times.count());
    if (late > Time{} && late >= std::min(place.least, in_operations - late - on_the_wire)) {
        return {host_name(group_.params.straggler.value()), "straggler", Readings::share_of(late, in_operations)};
    }
    if (place.from == place.to) {
        return {host_name(place.from), host_name(place.from) + ".cpu", Readings::share_of(place.least, in_operations)};
    }
    return judge_way(place.from, place.to, span, Readings::share_of(in_operations - late, span));
}

Verdict PathJudge::judge_way(unsigned from, unsigned to, Time span, double busy_share) {
    constexpr double nearly_full = 0.8;
    constexpr double least_that_limits = 0.5;
    for (Readings& node : nodes_) {
        node.end();
    }
    for (auto& [host, load] : loads_) {
        load = FlowPath::Load::at_port_of(group_.system.host(host)).since(load);
    }
    FlowPath way{group_.system};
    way.add_route(from, to, {.priority = wire::priority_of_class(group_.params.connections.options().traffic_class)});
    way.take(std::move(nodes_), span, loads_, loads_);
    Suspects suspects;
    for (const Suspect& suspect : way.suspects()) {
        if (suspect.carries_payload) {
            suspects.push_back(&suspect);
        }
    }
    // The resources rest while the hosts compute.
    const Suspect* cause = cause_among(suspects);
    const double fullness = cause != nullptr ? Readings::share_of(cause->pressure, busy_share) : 0;
    const Host& sender = group_.system.host(from);
    const std::uint64_t resent = sender.counter("retransmitted_packets");
    // Packets that are sent again can fill a wire as well as timeouts can empty it.
    if (resent > (fullness < nearly_full ? 0 : sender.counter("tx_packets_phy") / 10)) {
        return {sender.name(), "retries"};
    }
    if (fullness < nearly_full && sender.counter("rp_throttled_packets") > 0) {
        return {sender.name(), "congestion_control"};
    }
    if (cause == nullptr || fullness < least_that_limits) {
        return {host_name(from), "latency"};
    }
    return {host_name(cause->host.value_or(from)), cause->name, Readings::share_of(cause->utilisation, busy_share)};
}

}  // namespace rnicsim::collective
