#include "testbenches/workloads/flow_path.h"

namespace rnicsim {
namespace {

using Reading = Readings::Reading;

Suspect::Rank rank_of(const Gauge& gauge) {
    using Rank = Suspect::Rank;
    if (gauge.kind == Gauge::Kind::work) {
        return Rank::server;
    }
    for (const auto& [ending, rank] :
         {std::pair{"ordering", Rank::ordering}, std::pair{"credits", Rank::credits}, std::pair{"tags", Rank::tags},
          std::pair{"pause", Rank::pause}, std::pair{"send_buffer", Rank::send_buffer}}) {
        if (gauge.resource.ends_with(ending)) {
            return rank;
        }
    }
    return Rank::stall;
}

/// Whether the two gauges share one resource's time, so that it is saturated when they add up to all of it.
bool take_turns(const Gauge& one, const Gauge& other) {
    if (rank_of(one) == Suspect::Rank::pause) {
        return one.resource == (other.resource == "wire" ? "pause" : other.resource + ".pause");
    }
    if (rank_of(one) != Suspect::Rank::stall) {
        return false;
    }
    if (one.part == "fetches" || other.part == "fetches") {
        return one.part == other.part;
    }
    // The receive engine also waits for each payload to leave for memory.
    return rank_of(other) == Suspect::Rank::stall || other.resource == "pcie.up";
}

double pressure_on(const Reading& reading, const Readings& node) {
    constexpr double negligible = 0.03;
    double sum = reading.share;
    for (const Reading& other : node.all()) {
        if (reading.share < negligible) {
            break;
        }
        sum += &other != &reading && take_turns(*reading.gauge, *other.gauge) ? other.share : 0;
    }
    return std::min(sum, 1.0);
}

bool only_sends(const Gauge& gauge) {
    constexpr std::array names{"wire", "pause", "pcie.down", "pcie.tags", "nic.send_engine", "nic.send_buffer"};
    return std::ranges::count(names, gauge.resource) > 0 || gauge.part == "nonposted" || gauge.part == "reads";
}

bool only_receives(const Gauge& gauge) {
    return gauge.resource == "pcie.up" || gauge.resource.starts_with("nic.receive") ||
           gauge.part.starts_with("posted") || gauge.part == "writes";
}

double share_in(double own, double all) { return all > own ? own / all : 1; }

}  // namespace

void FlowPath::add_route(unsigned sender, unsigned receiver) {
    hosts_.insert({sender, receiver});
    if (flow_.op != FlowParams::Op::read) {
        add_direction(sender, receiver);
    }
    if (flow_.fetches() || flow_.response) {
        add_direction(receiver, sender);
    }
}

void FlowPath::add_thread(unsigned host, const Thread& thread, bool receives) {
    const std::string core = host_name(host) + ".cpu." + Gauges::core(thread.home.core);
    chosen_.insert(core);
    if (receives) {
        receiving_cores_.insert(core);
    }
}

void FlowPath::add_direction(unsigned from, unsigned to) {
    const std::string host = host_name(from);
    if (from == to) {
        chosen_.insert(host + ".nic.send_buffer.loopback");
        return;
    }
    const std::string priority = Gauges::priority(flow_.priority());
    chosen_.insert({host + ".nic.send_buffer." + priority, host + ".wire", host + ".pause." + priority});

    const Wiring& wiring = system_.network().wiring();
    if (wiring.switches.empty()) {
        return;
    }
    // The first links are those of the hosts, in their order.
    const std::string& first = wiring.links[from].ends[1].name;
    const std::string& last = wiring.links[to].ends[1].name;
    add_port(last, host_name(to));
    for (const fabric::Position& spine : wiring.switches) {
        if (first != last && spine.up_ports == 0) {
            add_port(first, spine.name);
            add_port(spine.name, last);
        }
    }
}

void FlowPath::add_port(const std::string& node, const std::string& towards) {
    const std::string port = node + ".to_" + towards;
    if (chosen_.insert(port).second) {
        chosen_.insert(port + ".pause." + Gauges::priority(flow_.priority()));
    }
}

bool FlowPath::depends_on(const Scope& node, const Gauge& gauge, bool is_host) const {
    const bool is_common = is_host && gauge.resource != "nic.send_buffer" &&
                           (gauge.resource.starts_with("nic.") || gauge.resource.starts_with("pcie.") ||
                            gauge.resource.starts_with("memory."));
    return is_common || chosen_.contains(node.name + '.' + gauge.name());
}

void FlowPath::begin() {
    const auto add = [this](const Scope& node, bool is_host) {
        nodes_.emplace_back(node, [&](const Gauge& gauge) { return depends_on(node, gauge, is_host); }).begin();
    };
    for (const unsigned host : hosts_) {
        add(system_.host(host).scope(), true);
        traffic_before_[host] = all_traffic_at(host);
    }
    for (const Scope& each : system_.network().switches()) {
        add(each, false);
    }
}

FlowPath::Load FlowPath::all_traffic_at(unsigned host) const {
    Host& machine = system_.host(host);
    return {static_cast<double>(machine.counter("tx_bytes_phy")), static_cast<double>(machine.counter("rx_bytes_phy"))};
}

/// Which uplink ECMP chose is not known, so for an uplink this is the most that it can be.
double FlowPath::share_of_port(const Reading& port, Time span, const Loads& loads) const {
    const SystemConfig& config = system_.config();
    const std::string_view towards = std::string_view{port.gauge->resource}.substr(std::string_view{"to_"}.size());
    double bytes = 0;
    BitRate rate = config.link.rate;
    if (towards.starts_with("host")) {
        bytes = loads.at(host_index(towards)).received;
    } else {
        rate = config.topology.uplink_rate.value_or(rate);
        for (const auto& [host, load] : loads) {
            bytes += load.received;
        }
    }
    return share_in(8e9 * bytes / to_ns(span), port.share * static_cast<double>(rate.count()));
}

void FlowPath::end(Time span, const Loads& loads) {
    auto host = hosts_.begin();
    for (Readings& node : nodes_) {
        node.end(span);
        const bool is_host = host != hosts_.end();
        Load own_share{1, 1};
        if (is_host) {
            const Load now = all_traffic_at(*host);
            const Load& before = traffic_before_.at(*host);
            own_share = {share_in(loads.at(*host).sent, now.sent - before.sent),
                         share_in(loads.at(*host).received, now.received - before.received)};
            ++host;
        }
        for (const Reading& reading : node.all()) {
            const Gauge& gauge = *reading.gauge;
            Suspect suspect{node.name_of(reading), rank_of(gauge), reading.share, pressure_on(reading, node)};
            if (!is_host) {
                suspect.receives = true;
                suspect.own_share = suspect.rank == Suspect::Rank::server ? share_of_port(reading, span, loads) : 1;
            } else if (gauge.resource == "cpu") {
                suspect.receives = receiving_cores_.contains(suspect.name + '.' + gauge.part);
            } else {
                suspect.receives = !only_sends(gauge);
                suspect.own_share = only_sends(gauge)      ? own_share.sent
                                    : only_receives(gauge) ? own_share.received
                                                           : std::max(own_share.sent, own_share.received);
            }
            suspects_.push_back(std::move(suspect));
        }
    }
    nodes_.clear();
}

}  // namespace rnicsim
