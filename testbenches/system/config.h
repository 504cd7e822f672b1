// Everything that decides how the simulated machines behave.
#pragma once

#include <vector>

#include "driver/cm/params.h"
#include "driver/core/params.h"
#include "driver/eth/params.h"
#include "firmware/params.h"
#include "models/fabric/fault_params.h"
#include "models/fabric/params.h"
#include "models/host/params.h"
#include "models/nic/params.h"
#include "models/pcie/params.h"

namespace rnicsim {

struct HostConfig {
    host::CpuParams cpu;
    host::MemoryParams memory;
    pcie::PcieParams pcie;
    nic::NicParams nic;
    firmware::FirmwareParams firmware;
    driver::DriverParams driver;
    driver::EthParams eth;
    driver::cm::CmParams cm;

    void describe(Schema& s) {
        s.section("cpu", cpu);
        s.section("memory", memory);
        s.section("pcie", pcie);
        s.section("nic", nic);
        s.section("firmware", firmware);
        s.section("driver", driver);
        s.section("eth", eth);
        s.section("cm", cm);
        s.rule({"eth.queues", "cpu.cores"}, [this] {
            return eth.queues_for(cpu.cores) <= cpu.cores
                       ? ""
                       : "each queue needs a core: eth.queues may be at most cpu.cores";
        });
        s.rule({"eth.rss_weights", "eth.queues", "cpu.cores"}, [this] {
            const std::uint32_t queues = eth.queues_for(cpu.cores);
            return eth.rss_weights.empty() || eth.rss_weights.size() == queues
                       ? ""
                       : "rss_weights needs a weight for each of the " + std::to_string(queues) + " queues";
        });
    }
};

struct SystemConfig {
    std::uint64_t seed = 1;
    bool lockstep = false;
    fabric::LinkParams link;
    fabric::TopologyParams topology;
    fabric::SwitchParams switches;
    std::vector<HostConfig> hosts = std::vector<HostConfig>(2);
    std::vector<fabric::FaultParams> faults;

    [[nodiscard]] bool has_switches() const {
        if (topology.graph) {
            return !topology.graph->switches.empty();
        }
        return hosts.size() > 2 || topology.kind != fabric::TopologyParams::Kind::by_hosts;
    }
    struct Problem {
        std::string key;
        std::string text;
    };
    /// What no rule of one section can see.
    [[nodiscard]] std::optional<Problem> problem() const;
    /// Of a host's own cable. That is `link`, unless there is a topology file.
    [[nodiscard]] fabric::LinkParams link_of(std::size_t host) const;
    [[nodiscard]] fabric::LinkParams link_in_file(std::size_t index) const;
    /// Node ids are those of the topology file. Without one, they are the hosts' numbers.
    [[nodiscard]] std::optional<unsigned> host_of_node(std::uint64_t id) const;
    [[nodiscard]] std::uint64_t node_of_host(unsigned host) const {
        return topology.graph ? topology.graph->hosts.at(host) : host;
    }
};

inline constexpr unsigned max_hosts = 1024;

inline std::string host_name(std::size_t index) { return "host" + std::to_string(index); }

}  // namespace rnicsim
