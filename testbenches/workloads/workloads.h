#pragma once

#include <map>
#include "testbenches/workloads/kind.h"
#include "testbenches/workloads/support/ethernet_sink.h"
#include "testbenches/workloads/support/nic_budget.h"
#include "testbenches/workloads/workload.h"

namespace rnicsim {

/// All the traffic of a scenario. It is set up first, and then starts at one instant.
class Workloads : NonMovable {
public:
    struct Entry {
        const WorkloadKind* kind;
        std::string name;
        std::unique_ptr<Workload> workload;
    };

    /// `tables` must outlive this.
    Workloads(System& system, const WorkloadTables& tables);

    void set_up();
    void start();

    // For `WorkloadKind::create`.

    System& system() { return system_; }
    /// The host's Ethernet driver, which is loaded once for all the workloads that ask for it.
    EthernetSink& ethernet_driver(unsigned host) { return sinks_.try_emplace(host, system_, host).first->second; }
    /// Reserves consecutive rdma_cm ports to listen on, and returns the first.
    std::uint16_t take_ports(std::uint32_t count) {
        return std::exchange(next_port_, static_cast<std::uint16_t>(next_port_ + count));
    }

    /// The time in which all the workloads that narrow it are measured, for rates that add up.
    Interval& together() { return together_; }

    [[nodiscard]] const std::vector<Entry>& all() const { return entries_; }
    /// The workloads of one class, for code that is about that kind alone.
    template <class Derived>
    [[nodiscard]] std::vector<const Derived*> of() const {
        std::vector<const Derived*> found;
        for (const Entry& entry : entries_) {
            if (const auto* workload = dynamic_cast<const Derived*>(entry.workload.get())) {
                found.push_back(workload);
            }
        }
        return found;
    }
    /// By host.
    [[nodiscard]] const std::map<unsigned, EthernetSink>& ethernet_drivers() const { return sinks_; }

private:
    System& system_;
    std::map<unsigned, EthernetSink> sinks_;
    std::uint16_t next_port_ = first_listening_port;
    Interval together_{{}, never};
    std::vector<Entry> entries_;
};

}  // namespace rnicsim
