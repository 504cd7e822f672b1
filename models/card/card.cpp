#include "models/card/card.h"

namespace rnicsim::card {

Card::Card(const sc_core::sc_module_name& name, Scope& scope, const Params& params, fabric::FramePool& frames)
    : sc_module{name},
      function{"function", scope, params.pcie, params.nic.device_id},
      nic{"nic", scope, params.nic, {params.mac, params.link.rate, params.firmware_clock, params.network}, frames},
      port{"port", scope, params.link, params.mac, frames} {
    function.device(nic);
    nic.port(port);
    port.client(nic);
}

void Card::plug_into(pcie::Upstream& slot, pcie::Dma& dma) {
    function.host(slot);
    nic.dma(dma);
}

}  // namespace rnicsim::card
