#pragma once

#include <deque>

#include "models/fabric/forwarding.h"
#include "sim/kernel/timed_queue.h"
#include "testbenches/system/host.h"
#include "testbenches/system/wiring.h"

namespace rnicsim {

namespace fabric {
class Cable;
class Switch;
}  // namespace fabric

/// The cables and switches between the hosts.
class Network : NonMovable {
public:
    Network(const Host::Surroundings& surroundings, const std::vector<std::unique_ptr<Host>>& hosts);
    ~Network();

    [[nodiscard]] const Wiring& wiring() const { return wiring_; }
    fabric::Cable& cable(std::size_t index) { return *cables_.at(index); }
    /// The name and the counters of each switch.
    [[nodiscard]] const std::deque<Scope>& switches() const { return switch_scopes_; }
    /// Frames that `link.loss` has taken, on all cables.
    [[nodiscard]] std::uint64_t lost_frames() const;
    fabric::Transmitter& far_end_of(std::size_t host) { return *far_ends_.at(host); }
    /// Whether cables that are up lead from one host to the other.
    [[nodiscard]] bool joins(std::size_t one, std::size_t other) const;
    /// The links of a way by which switches would take a frame, once they know of all that is down. See `Wiring`.
    [[nodiscard]] std::vector<std::size_t> way_between(std::size_t one, std::size_t other) const;
    /// Takes a cable down or brings it up, as its faults now say.
    void update_link(std::size_t cable);
    /// Tells the switches of another address of a host, whose frames they would otherwise flood.
    void add_address(const wire::Mac& address, std::size_t host) { directory_.add(address, host); }

    /// Waits until a frame of `size` that has just started on a wire, and all before it, have arrived or been lost.
    void await_crossing(std::uint32_t size);

private:
    struct BarePort;
    struct Plugged {
        fabric::FrameSink& incoming;
        fabric::Transmitter& port;
    };

    void connect(std::size_t link, const std::vector<std::unique_ptr<Host>>& hosts);
    Plugged plug(std::size_t cable, const std::vector<std::unique_ptr<Host>>& hosts);
    void await_cables(Time crossing);
    void await_switches();

    Host::Surroundings surroundings_;
    const Wiring& wiring_;
    fabric::Routes true_routes_;
    fabric::Routes known_routes_;  ///< Those of the switches, which are `fabric.reroute_delay` behind.
    TimedQueue<std::pair<std::size_t, bool>> link_news_;
    fabric::Directory directory_;
    std::deque<Scope> switch_scopes_;
    std::vector<std::unique_ptr<fabric::Switch>> switches_;
    std::vector<std::unique_ptr<fabric::Cable>> cables_;
    std::unique_ptr<BarePort> bare_port_;
    std::vector<fabric::Transmitter*> far_ends_;
};

}  // namespace rnicsim
