// The card: its PCIe function, the NIC and its Ethernet port.
#pragma once

#include "models/fabric/port.h"
#include "models/nic/nic.h"
#include "models/pcie/function.h"

namespace rnicsim::card {

class Card final : public sc_core::sc_module {
public:
    struct Params {
        const pcie::PcieParams& pcie;
        const nic::NicParams& nic;
        const fabric::LinkParams& link;
        wire::Mac mac{};
        Frequency firmware_clock;
        nic::NetworkFacts network;
    };

    Card(const sc_core::sc_module_name& name, Scope& scope, const Params& params, fabric::FramePool& frames);

    /// Plugs the card into a slot. The NIC's DMA goes to `dma`, which is `function` or something in front of it.
    void plug_into(pcie::Upstream& slot, pcie::Dma& dma);

    pcie::Function function;
    nic::Nic nic;
    fabric::Port port;
};

}  // namespace rnicsim::card
