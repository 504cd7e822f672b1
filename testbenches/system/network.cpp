#include "testbenches/system/network.h"

#include "models/fabric/cable.h"
#include "models/fabric/port.h"
#include "models/fabric/switch.h"

namespace rnicsim {

/// What the cable of a lone host leads to. It discards what it gets.
struct Network::BarePort final : fabric::PortClient {
    explicit BarePort(const Host::Surroundings& around)
        : scope{around.kernel, around.trace, "outside", around.config.seed},
          port{"outside", scope, around.config.link, outside_mac, around.frames} {
        port.client(*this);
    }
    void on_sent(std::uint8_t /*priority*/, std::uint32_t /*size*/) override {}
    void on_frame(fabric::FramePtr /*frame*/) override {}

    Scope scope;
    fabric::Port port;
};

Network::Network(const Host::Surroundings& surroundings, const std::vector<std::unique_ptr<Host>>& hosts)
    : surroundings_{surroundings},
      wiring_{surroundings.wiring},
      true_routes_{wiring_.routes},
      known_routes_{wiring_.routes},
      link_news_{surroundings.kernel.queue(),
                 [this](const std::pair<std::size_t, bool>& news) { known_routes_.set_link(news.first, news.second); }},
      far_ends_(hosts.size()) {
    const SystemConfig& config = surroundings.config;
    for (std::size_t host = 0; host < hosts.size(); ++host) {
        directory_.add(mac_of_host(host), host);
        hosts[host]->set_reach([this, host](std::size_t peer) { return joins(host, peer); });
    }
    const fabric::Switch::Fabric shared{config.switches, config.link.lossless(), directory_, known_routes_,
                                        surroundings.frames};
    for (const std::string& name : wiring_.switches) {
        Scope& scope = switch_scopes_.emplace_back(surroundings.kernel, surroundings.trace, name, config.seed);
        switches_.push_back(std::make_unique<fabric::Switch>(name.c_str(), scope, shared,
                                                             static_cast<std::uint32_t>(switches_.size())));
    }
    for (std::size_t link = 0; link < wiring_.links.size(); ++link) {
        connect(link, hosts);
    }
}

Network::~Network() = default;

void Network::connect(std::size_t link, const std::vector<std::unique_ptr<Host>>& hosts) {
    const std::array both{2 * link, 2 * link + 1};
    for (const std::size_t cable : both) {
        const Wiring::End& from = wiring_.start_of(cable);
        const std::string name = "cable_from_" + from.name +
                                 (from.kind == Wiring::End::Kind::in_switch ? '_' + wiring_.port_name(cable) : "");
        cables_.push_back(std::make_unique<fabric::Cable>(name.c_str(), surroundings_.kernel.queue(),
                                                          wiring_.links[link].params, surroundings_.config.seed,
                                                          surroundings_.frames));
    }
    for (const std::size_t cable : both) {
        const Plugged plugged = plug(cable, hosts);
        cables_[cable ^ 1U]->far_end(plugged.incoming);
        if (const Wiring::End& other = wiring_.start_of(cable ^ 1U); other.kind == Wiring::End::Kind::host) {
            far_ends_[other.index] = &plugged.port;
        }
    }
}

Network::Plugged Network::plug(std::size_t cable, const std::vector<std::unique_ptr<Host>>& hosts) {
    const Wiring::End& end = wiring_.start_of(cable);
    fabric::Cable& outgoing = *cables_[cable];
    if (end.kind == Wiring::End::Kind::host) {
        return {hosts[end.index]->plug(outgoing), hosts[end.index]->port()};
    }
    if (end.kind == Wiring::End::Kind::in_switch) {
        fabric::Transceiver& port =
            switches_[end.index]->plug(outgoing, wiring_.links[cable / 2].params, wiring_.port_name(cable));
        return {port, port};
    }
    bare_port_ = std::make_unique<BarePort>(surroundings_);
    bare_port_->port.cable(outgoing);
    return {bare_port_->port, bare_port_->port};
}

bool Network::joins(std::size_t one, std::size_t other) const {
    return one == other || true_routes_.is_whole() || !way_between(one, other).empty();
}

std::vector<std::size_t> Network::way_between(std::size_t one, std::size_t other) const {
    std::vector<std::size_t> way = wiring_.way_between(one, other, true_routes_);
    if (!surroundings_.config.topology.reroute && way.size() > wiring_.switches_between(one, other) + 1) {
        way.clear();
    }
    return way;
}

void Network::update_link(std::size_t cable) {
    cables_[cable]->update_link();
    const fabric::TopologyParams& topology = surroundings_.config.topology;
    const std::size_t link = cable / 2;
    if (true_routes_.set_link(link, cables_[cable]->is_up()) && topology.reroute && link >= wiring_.hosts) {
        link_news_.push(surroundings_.kernel.now() + topology.reroute_delay, {link, cables_[cable]->is_up()});
    }
}

std::uint64_t Network::lost_frames() const {
    std::uint64_t lost = 0;
    for (const auto& each : cables_) {
        lost += each->lost();
    }
    return lost;
}

void Network::await_crossing(std::uint32_t size) {
    const auto longest_among = [&](std::size_t links) {
        Time longest{};
        for (const Wiring::Link& link : std::span{wiring_.links}.first(std::min(links, wiring_.links.size()))) {
            longest = std::max(longest, wire::line_size(size) / link.params.rate + link.params.latency);
        }
        return longest;
    };
    await_cables(longest_among(wiring_.hosts));
    const Time slowest = longest_among(wiring_.links.size());
    const std::size_t hops = known_routes_.is_whole() ? wiring_.switches_on_path : wiring_.switches.size();
    for (std::size_t hop = 0; hop < hops; ++hop) {
        await_switches();
        await_cables(slowest);
    }
}

void Network::await_cables(Time crossing) {
    Kernel& kernel = surroundings_.kernel;
    kernel.current().sleep_until(kernel.now() + crossing + 1_ps);
    // Twice, since a frame that others have overtaken may then have to queue behind them.
    for (int pass = 0; pass < 2; ++pass) {
        Time late{};
        for (const auto& each : cables_) {
            late = std::max(late, each->late_until());
        }
        kernel.current().sleep_until(late + 1_ps);
    }
}

void Network::await_switches() {
    Kernel& kernel = surroundings_.kernel;
    const Time queued = kernel.now() + surroundings_.config.switches.latency;
    kernel.current().sleep_until(queued);
    for (const auto& each : switches_) {
        for (Time pause = 100ns; each->oldest_waiting() <= queued; pause += pause / 4) {
            kernel.current().sleep_until(kernel.now() + pause);
        }
    }
}

}  // namespace rnicsim
