// The resources of hosts and switches that a flow depends on, or the QPs of a real program.
#pragma once

#include <map>
#include <set>

#include "testbenches/system/system.h"
#include "testbenches/workloads/readings.h"
#include "testbenches/workloads/support/bottleneck/bottleneck.h"

namespace rnicsim {

class FlowPath {
public:
    struct Frames {
        double count = 0;
        double bytes = 0;

        /// About those of so many messages, with so much payload in all.
        static Frames of(double messages, double payload, double mtu);

        Frames& operator+=(Frames more) {
            count += more.count;
            bytes += more.bytes;
            return *this;
        }
    };
    /// About what the flow has moved at one host.
    struct Load {
        Frames sent;
        Frames received;

        /// All that the host's port has carried so far.
        static Load at_port_of(const Host& host);
        [[nodiscard]] Load since(const Load& before) const;
    };
    using Loads = std::map<unsigned, Load>;

    /// What goes between a sender and a receiver.
    struct Cargo {
        bool sends_payload = true;
        bool receives_payload = false;
        bool is_reliable = true;
        bool is_atomic = false;
        std::uint8_t priority = 0;
    };

    explicit FlowPath(System& system) : system_{system} {}

    /// Without a receiver, the route ends with the sender's wire.
    void add_route(unsigned sender, std::optional<unsigned> receiver, const Cargo& cargo);
    void add_core(unsigned host, unsigned core, bool receives);

    /// Between these two, the resources are measured.
    void begin();
    void end(Time span, const Loads& loads);
    /// In their place, where the routes are known only afterwards. Takes the readings of all hosts and then all
    /// switches, and what each host's port has carried in that time.
    void take(std::vector<Readings> nodes, Time span, const Loads& loads, const Loads& traffic);
    [[nodiscard]] const std::vector<Suspect>& suspects() const { return suspects_; }

    /// Frames that its receivers or any switch have dropped so far for lack of room.
    [[nodiscard]] double overflows() const;

private:
    void add_direction(unsigned from, std::optional<unsigned> to, bool with_payload, const std::string& priority);
    void choose(const std::string& gauge, bool with_payload);

    void weigh(Time span, const Loads& loads, const Loads& traffic);
    [[nodiscard]] Suspect suspect_of(const Readings& node, const Readings::Reading& reading) const;
    void add_host(unsigned host, const Readings& node, Load load, Load traffic);
    [[nodiscard]] double share_of_port(const Readings& node, const Readings::Reading& port, Time span,
                                       const Loads& loads) const;
    [[nodiscard]] bool depends_on(const Scope& node, const Gauge& gauge, bool is_host) const;

    System& system_;
    bool has_atomics_ = false;
    std::set<unsigned> hosts_;
    std::set<unsigned> payload_senders_;
    std::set<unsigned> payload_receivers_;
    /// Of the gauges of cores, ports and send buffers, by their full names, and whether they carry its payload.
    std::map<std::string, bool> chosen_;
    std::map<std::string, BitRate> port_rates_;  ///< Of the switches on its way.
    std::set<std::string> sending_cores_;
    std::set<std::string> receiving_cores_;
    std::vector<Readings> nodes_;  ///< The hosts in their order, then the switches.
    Loads traffic_before_;
    std::vector<Suspect> suspects_;
};

}  // namespace rnicsim
