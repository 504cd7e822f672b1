#include "testbenches/workloads/support/bottleneck/flow_path.h"

#include "testbenches/workloads/common_params.h"

namespace rnicsim {
namespace {

using Reading = Readings::Reading;

/// What a host's resource does for a flow.
struct GaugeRole {
    enum class Side : std::uint8_t { sends, receives, both };

    std::string_view resource;
    std::string_view part;  ///< Or its beginning.
    Suspect::Rank rank;
    Side side;
    double FlowPath::Frames::*load;  ///< What its time goes with, and so how flows share it.
};

const GaugeRole& role_of(const Gauge& gauge) {
    using enum Suspect::Rank;
    using enum GaugeRole::Side;
    constexpr auto bytes = &FlowPath::Frames::bytes;
    constexpr auto frames = &FlowPath::Frames::count;
    static constexpr auto roles = std::to_array<GaugeRole>({
        {"cpu", "", server, both, frames},
        {"driver.doorbell_lock", "", server, sends, frames},
        {"pcie.down", "", server, sends, bytes},
        {"pcie.up", "", server, receives, bytes},
        {"pcie.credits", "nonposted", credits, sends, bytes},
        {"pcie.credits", "posted", credits, receives, bytes},
        {"pcie.tags", "", tags, sends, bytes},
        {"memory.bandwidth", "", server, both, bytes},
        {"memory.socket_link", "reads", server, sends, bytes},
        {"memory.socket_link", "writes", server, receives, bytes},
        {"memory.iommu", "", server, both, bytes},
        {"memory.ordering", "reads", ordering, sends, bytes},
        {"memory.ordering", "writes", ordering, receives, bytes},
        {"nic.doorbell", "", server, sends, frames},
        {"nic.wqe", "", server, both, frames},
        {"nic.processing_unit", "", server, sends, frames},
        {"nic.cqe", "", server, both, frames},
        {"nic.rss", "", server, receives, frames},
        {"nic.pacing", "", server, sends, frames},
        {"nic.datapath", "send", server, sends, bytes},
        {"nic.datapath", "receive", server, receives, bytes},
        {"nic.send_engine", "", server, sends, frames},
        {"nic.receive_engine", "", server, receives, frames},
        {"nic.qp_cache", "fetches", stall, both, bytes},
        {"nic.qp_cache", "stall", stall, receives, bytes},
        {"nic.translation_cache", "fetches", stall, both, bytes},
        {"nic.translation_cache", "stall", stall, receives, bytes},
        {"nic.key_cache", "", stall, both, frames},
        {"nic.cq_cache", "", stall, both, frames},
        {"nic.send_wqe_cache", "", stall, both, frames},
        {"nic.receive_wqe_cache", "", stall, receives, frames},
        {"nic.receive_wqe_fetch", "", stall, receives, bytes},
        {"nic.atomics", "", stall, receives, frames},
        {"nic.send_buffer", "", send_buffer, sends, bytes},
        {"wire", "", server, sends, bytes},
        {"pause", "", pause, sends, bytes},
    });
    // For the gauges of switches' ports, and any other that has no row.
    static constexpr GaugeRole working{"", "", server, both, frames};
    static constexpr GaugeRole paused{"", "", pause, both, bytes};
    static constexpr GaugeRole waiting{"", "", stall, both, bytes};
    for (const GaugeRole& role : roles) {
        if (gauge.resource == role.resource && gauge.part.starts_with(role.part)) {
            return role;
        }
    }
    if (gauge.kind == Gauge::Kind::work) {
        return working;
    }
    return gauge.resource.ends_with(".pause") ? paused : waiting;
}

Suspect::Rank rank_of(const Gauge& gauge) { return role_of(gauge).rank; }

/// Whether the two gauges share one resource's time, so that it is saturated when they add up to all of it.
bool take_turns(const Gauge& one, const Gauge& other) {
    if (rank_of(one) == Suspect::Rank::pause) {
        return one.resource == (other.resource == "wire" ? "pause" : other.resource + ".pause");
    }
    if (rank_of(one) != Suspect::Rank::stall) {
        return false;
    }
    if (one.part == "fetches" || other.part == "fetches" || one.part == "locks" || other.part == "locks") {
        return one.part == other.part;
    }
    // The receive engine also works on each packet, and waits for its payload to leave for memory.
    return rank_of(other) == Suspect::Rank::stall || other.resource == "nic.receive_engine" ||
           other.resource == "pcie.up";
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

/// The host that a switch's port leads to, if any, from the name of one of its gauges.
std::optional<unsigned> host_behind(std::string_view port) {
    port = port.substr(0, port.find('.')).substr(std::string_view{"to_"}.size());
    return port.starts_with("host") ? std::optional{host_index(port)} : std::nullopt;
}

double share_in(double own, double all) { return all > own ? own / all : 1; }

}  // namespace

FlowPath::Frames FlowPath::Frames::of(double messages, double payload, double mtu) {
    constexpr double headers = 62;
    const double count = std::max(messages, payload / mtu);
    return {count, payload + count * headers};
}

FlowPath::Load FlowPath::Load::at_port_of(const Host& host) {
    const auto read = [&](const char* counter) { return static_cast<double>(host.counter(counter)); };
    return {{read("tx_packets_phy"), read("tx_bytes_phy")}, {read("rx_packets_phy"), read("rx_bytes_phy")}};
}

FlowPath::Load FlowPath::Load::since(const Load& before) const {
    return {{sent.count - before.sent.count, sent.bytes - before.sent.bytes},
            {received.count - before.received.count, received.bytes - before.received.bytes}};
}

void FlowPath::add_route(unsigned sender, std::optional<unsigned> receiver, const Cargo& cargo) {
    const std::string priority = Gauges::priority(cargo.priority);
    has_atomics_ = has_atomics_ || cargo.is_atomic;
    hosts_.insert({sender, receiver.value_or(sender)});
    add_direction(sender, receiver, cargo.sends_payload, priority);
    if (cargo.is_reliable && receiver) {
        add_direction(*receiver, sender, cargo.receives_payload, priority);
    }
}

void FlowPath::choose(const std::string& gauge, bool with_payload) { chosen_[gauge] |= with_payload; }

void FlowPath::add_core(unsigned host, unsigned core, bool receives) {
    const std::string gauge = host_name(host) + ".cpu." + Gauges::core(core);
    choose(gauge, true);
    (receives ? receiving_cores_ : sending_cores_).insert(gauge);
}

void FlowPath::add_direction(unsigned from, std::optional<unsigned> to, bool with_payload,
                             const std::string& priority) {
    const std::string host = host_name(from);
    if (with_payload) {
        payload_senders_.insert(from);
    }
    if (with_payload && to) {
        payload_receivers_.insert(*to);
    }
    if (from == to) {
        choose(host + ".nic.send_buffer.loopback", with_payload);
        return;
    }
    for (const std::string& gauge : {".nic.send_buffer." + priority, std::string{".wire"}, ".pause." + priority}) {
        choose(host + gauge, with_payload);
    }

    const Wiring& wiring = system_.network().wiring();
    if (wiring.switches.empty() || !to) {
        return;
    }
    for (const std::size_t cable : wiring.switch_cables_between(from, *to)) {
        const std::string port = wiring.start_of(cable).name + '.' + wiring.port_name(cable);
        port_rates_[port] = wiring.links[cable / 2].params.rate;
        choose(port, with_payload);
        choose(fmt::format("{}.pause.{}", port, priority), with_payload);
    }
}

bool FlowPath::depends_on(const Scope& node, const Gauge& gauge, bool is_host) const {
    const bool is_common = is_host && gauge.resource != "nic.send_buffer" &&
                           (gauge.resource.starts_with("nic.") || gauge.resource.starts_with("pcie.") ||
                            gauge.resource.starts_with("memory.") || gauge.resource.starts_with("driver."));
    return is_common || chosen_.contains(node.name + '.' + gauge.name());
}

void FlowPath::begin() {
    const auto add = [this](const Scope& node, bool is_host) {
        nodes_.emplace_back(node, [&](const Gauge& gauge) { return depends_on(node, gauge, is_host); }).begin();
    };
    for (const unsigned host : hosts_) {
        add(system_.host(host).scope(), true);
        traffic_before_[host] = Load::at_port_of(system_.host(host));
    }
    for (const Scope& each : system_.network().switches()) {
        add(each, false);
    }
}

double FlowPath::overflows() const {
    std::uint64_t sum = 0;
    for (const unsigned host : payload_receivers_) {
        sum += system_.host(host).counter("out_of_buffer") + system_.host(host).counter("rx_discards_phy");
    }
    for (const Scope& each : system_.network().switches()) {
        sum += each.counters.value("buffer_drops") + each.counters.value("trimmed_packets");
    }
    return static_cast<double>(sum);
}

/// Which uplink ECMP chose is not known, so for an uplink this is the most that it can be.
double FlowPath::share_of_port(const Readings& node, const Reading& port, Time span, const Loads& loads) const {
    double bytes = 0;
    const std::string name = node.full_name_of(port);
    const BitRate rate = port_rates_.at(name.substr(0, name.find(".pause")));
    if (const auto towards = host_behind(port.gauge->resource)) {
        bytes = loads.at(*towards).received.bytes;
    } else {
        for (const auto& [host, load] : loads) {
            bytes += load.received.bytes;
        }
    }
    return share_in(8e9 * bytes / to_ns(span), port.share * static_cast<double>(rate.count()));
}

Suspect FlowPath::suspect_of(const Readings& node, const Reading& reading) const {
    Suspect suspect{node.name_of(reading), rank_of(*reading.gauge), reading.share, pressure_on(reading, node)};
    const auto chosen = chosen_.find(node.full_name_of(reading));
    suspect.carries_payload = chosen == chosen_.end() || chosen->second;
    return suspect;
}

void FlowPath::add_host(unsigned host, const Readings& node, Load load, Load traffic) {
    const bool has_filled_up =
        system_.host(host).counter("rx_discards_phy") + system_.host(host).counter("tx_pause_ctrl_phy") > 0;
    for (const Reading& reading : node.all()) {
        const GaugeRole& role = role_of(*reading.gauge);
        const auto amount = role.load;
        const double of_sent = share_in(load.sent.*amount, traffic.sent.*amount);
        const double of_received = share_in(load.received.*amount, traffic.received.*amount);
        Suspect& suspect = suspects_.emplace_back(suspect_of(node, reading));
        suspect.host = host;
        suspect.sends = role.side != GaugeRole::Side::receives;
        suspect.receives = role.side != GaugeRole::Side::sends;
        suspect.is_overrun = suspect.receives && has_filled_up;
        if (reading.gauge->resource == "cpu") {
            suspect.receives = receiving_cores_.contains(node.full_name_of(reading));
            suspect.sends = sending_cores_.contains(node.full_name_of(reading));
        } else if (reading.gauge->resource == "nic.atomics") {
            suspect.own_share = has_atomics_ ? 1 : 0;
            suspect.carries_payload = payload_receivers_.contains(host);
        } else if (role.side == GaugeRole::Side::both) {
            suspect.own_share = std::max(of_sent, of_received);
        } else {
            suspect.own_share = suspect.sends ? of_sent : of_received;
            suspect.carries_payload &= (suspect.sends ? payload_senders_ : payload_receivers_).contains(host) ||
                                       suspect.own_share > 0.5 ||
                                       suspect.rank == Suspect::Rank::ordering;  // reads do not pass writes
        }
    }
}

void FlowPath::end(Time span, const Loads& loads) {
    Loads traffic;
    for (const auto& [host, before] : traffic_before_) {
        traffic[host] = Load::at_port_of(system_.host(host)).since(before);
    }
    for (Readings& node : nodes_) {
        node.end(span);
    }
    weigh(span, loads, traffic);
}

void FlowPath::take(std::vector<Readings> nodes, Time span, const Loads& loads, const Loads& traffic) {
    for (unsigned index = 0; index < nodes.size(); ++index) {
        const bool is_host = index < system_.config().hosts.size();
        if (!is_host || hosts_.contains(index)) {
            Readings& node = nodes_.emplace_back(std::move(nodes[index]));
            node.keep_only([&](const Gauge& gauge) { return depends_on(node.node(), gauge, is_host); });
        }
    }
    weigh(span, loads, traffic);
}

void FlowPath::weigh(Time span, const Loads& loads, const Loads& traffic) {
    auto host = hosts_.begin();
    for (const Readings& node : nodes_) {
        if (host != hosts_.end()) {
            add_host(*host, node, loads.at(*host), traffic.at(*host));
            ++host;
            continue;
        }
        for (const Reading& reading : node.all()) {
            Suspect& suspect = suspects_.emplace_back(suspect_of(node, reading));
            suspect.receives = true;
            suspect.host = host_behind(reading.gauge->resource);
            suspect.own_share = suspect.rank == Suspect::Rank::server ? share_of_port(node, reading, span, loads) : 1;
        }
    }
    nodes_.clear();
}

}  // namespace rnicsim
