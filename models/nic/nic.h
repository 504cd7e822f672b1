// The NIC between its PCIe function and its Ethernet port. nic.cpp holds its blocks and binds their ports.
#pragma once

#include <memory>

#include "models/fabric/port_interfaces.h"
#include "models/host/burst.h"
#include "models/nic/blocks/network_facts.h"
#include "models/nic/params.h"
#include "models/nic/qp_tally.h"
#include "models/pcie/ports.h"
#include "models/platform/nic_control.h"
#include "sim/kernel/module.h"
#include "sim/measure/scope.h"

namespace rnicsim::nic {

class Nic final : public sc_core::sc_module, public pcie::Bar, public fabric::PortClient {
public:
    /// What the board around the chip decides.
    struct Board {
        wire::Mac mac{};
        BitRate port_rate;
        Frequency firmware_clock;
        NetworkFacts network;
    };

    sc_core::sc_port<pcie::Dma> dma{"dma"};
    sc_core::sc_port<fabric::Transmitter> port{"port"};

    Nic(const sc_core::sc_module_name& name, Scope& scope, const NicParams& params, const Board& board,
        fabric::FramePool& frames);
    ~Nic() override;

    platform::EmbeddedCore& core();
    platform::NicTables& tables();
    /// A line for each QP with unfinished requests, saying what it waits for.
    [[nodiscard]] std::vector<std::string> waiting_qps() const;
    /// The QP must exist.
    [[nodiscard]] QpTally tally_of(std::uint32_t qp) const;

    /// The QP must exist, and the observer last for as long as packets may come.
    void observe_payload(std::uint32_t qp, PayloadObserver& observer);
    /// Tells of each payload that is placed before one which comes earlier in its QP's order, and of that earlier one.
    void check_ordering(std::function<void(const host::DeviceWrite& later, const host::DeviceWrite& earlier)> checker);
    /// Whether every frame that had arrived by `time` has been written to memory or dropped.
    [[nodiscard]] bool has_dealt_with(Time time) const;

    void bar_write(std::uint32_t offset, ByteView bytes, Time service) override;
    void bar_read(std::uint32_t offset, ByteSpan bytes) override;
    void on_sent(std::uint8_t priority, std::uint32_t size) override;
    void on_frame(fabric::FramePtr frame) override;
    void on_link(bool up) override;

private:
    struct Blocks;

    std::unique_ptr<Blocks> blocks_;
};

}  // namespace rnicsim::nic
