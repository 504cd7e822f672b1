#include "frontends/tlm/tlm_nic.h"

#include "firmware/firmware.h"
#include "frontends/scenario/scenario.h"
#include "frontends/tlm/ethernet_adapter.h"
#include "frontends/tlm/pcie_adapter.h"
#include "models/card/card.h"
#include "testbenches/system/host.h"
#include "testbenches/system/network_facts.h"

namespace rnicsim {

struct TlmNic::Board {
    Board(const std::string& name, SystemConfig settings, unsigned index)
        : all{std::move(settings)},
          config{all.hosts.at(index)},
          scope{kernel, trace, name, all.seed},
          card{"card",
               scope,
               {config.pcie, config.nic, all.link_of(index), mac_of_host(index), config.firmware.clock,
                network_facts(all, wiring, index)},
               frames},
          firmware{config.firmware, card.nic.core(), card.nic.tables(), scope.site("firmware")},
          pcie{"pcie", kernel, card.function},
          ethernet{"ethernet", kernel, all.link_of(index), card.port, frames} {
        card.plug_into(pcie, pcie);
        card.port.cable(ethernet);
        kernel.spawn(name + ": firmware", Thread::Role::daemon, [this] { firmware.run(); });
    }

    const SystemConfig all;
    const Wiring wiring{all};
    const HostConfig& config;
    Kernel kernel{Kernel::Mode::embedded};
    TraceWriter trace;
    fabric::FramePool frames;
    Scope scope;
    card::Card card;
    firmware::Firmware firmware;
    PcieAdapter pcie;
    EthernetAdapter ethernet;
};

TlmNic::TlmNic(const sc_core::sc_module_name& name, const std::vector<std::string>& settings, unsigned index)
    : sc_module{name} {
    SystemConfig all = configure(settings);
    if (index >= all.hosts.size()) {
        throw BadInput{fmt::format("{}: there is no host{}; add the setting hosts={}", this->name(), index, index + 1)};
    }
    board_ = std::make_unique<Board>(this->name(), std::move(all), index);
    config.bind(board_->pcie.config);
    bar.bind(board_->pcie.bar);
    board_->pcie.dma.bind(dma);
    board_->ethernet.tx.bind(tx);
    rx.bind(board_->ethernet.rx);
}

TlmNic::~TlmNic() = default;

std::uint64_t TlmNic::counter(std::string_view name) const { return board_->scope.counters.value(name); }

}  // namespace rnicsim
