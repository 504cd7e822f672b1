// A store-and-forward Ethernet switch with a shared buffer, priorities, PFC, ECN marking, telemetry and trimming. A
// frame takes one event if its output is idle, and two if it has to wait. Not modelled: cut-through, address learning,
// VLAN membership, multicast groups, a PFC watchdog.
#pragma once

#include <memory>

#include "models/fabric/forwarding.h"
#include "models/fabric/routes.h"
#include "models/fabric/routing_policy.h"
#include "models/fabric/shared_buffer.h"
#include "models/fabric/transceiver.h"
#include "sim/base/random.h"
#include "sim/kernel/module.h"

namespace rnicsim::fabric {

class Switch final : public sc_core::sc_module {
public:
    /// What all switches of a network have in common.
    struct Fabric {
        const SwitchParams& params;
        std::uint8_t lossless;  ///< A bit for each priority.
        const Directory& directory;
        const Routes& routes;
        FramePool& frames;
    };

    /// `index` is its number in the routes.
    Switch(const sc_core::sc_module_name& name, Scope& scope, const Fabric& fabric, std::uint32_t index);
    ~Switch() override;

    /// Adds its next port, which sends into `outgoing`, and has that name in gauges.
    Transceiver& plug(FrameSink& outgoing, const LinkParams& link, const std::string& port_name);
    /// When the frame that has waited longest was queued, or `never`.
    [[nodiscard]] Time oldest_waiting() const;

private:
    class SwitchPort;
    class Ways;

    void forward(std::uint32_t input, FramePtr frame);
    void note(std::string_view what, std::uint32_t port, const Frame& frame) const;
    void flood(std::uint32_t input, const Frame& frame);
    std::uint32_t choose(std::span<const std::uint32_t> ports, const Frame& frame);
    void enqueue(std::uint32_t input, std::uint32_t output, FramePtr frame);
    /// False if there is no room, and the entry is then as it was.
    bool admit(std::uint32_t output, PriorityQueues::Entry& entry);
    void release(std::uint32_t output, const PriorityQueues::Entry& entry);
    /// For a frame that finds its queue full. It, or the last in the queue, is cut down to its headers.
    void trim_one(std::uint32_t output, PriorityQueues::Entry entry);
    void trim(std::uint32_t output, PriorityQueues::Entry entry);
    void drop(std::uint32_t output, const Frame& frame);
    void dequeue(std::uint32_t output, const PriorityQueues::Entry& entry);

    sc_core::sc_port<FrameSink, 0> cables_{"cables"};
    Scope& scope_;
    const SwitchParams& params_;
    std::uint32_t index_;
    const Directory& directory_;
    const Routes& routes_;
    FramePool& frames_;
    SharedBuffer buffer_;
    Random marking_;
    Random trimming_;
    std::uint64_t salt_;
    BlockHandle<RoutingPolicy> routing_;
    std::vector<std::unique_ptr<SwitchPort>> ports_;
    Counter buffer_drops_;
    Counter oversize_drops_;
    Counter filtered_;
    Counter flooded_;
    Counter unroutable_;
    Counter marked_;
    Counter trimmed_;
    Counter buffer_peak_;
    Counter queue_peak_;
};

}  // namespace rnicsim::fabric
