// The NIC's PCIe function with the link above it: configuration space, BAR 0, MSI-X and DMA.
// It takes TLPs from the host as fast as they come, unless the device holds off writes.
#pragma once

#include "models/abi/registers.h"
#include "models/pcie/dma_engine.h"
#include "sim/kernel/module.h"
#include "sim/kernel/timed_queue.h"

namespace rnicsim::pcie {

class Function final : public sc_core::sc_module, public Downstream, public Dma {
public:
    sc_core::sc_port<Upstream> host{"host"};
    sc_core::sc_port<Bar> device{"device"};

    Function(const sc_core::sc_module_name& name, Scope& scope, const PcieParams& params, std::uint16_t device_id);

    [[nodiscard]] const ConfigSpace& config() const { return config_; }

    void submit(const CpuRequest& request) override;
    WriteTimes write(BusAddress address, ByteView bytes, Attributes attributes) override;
    void read(BusAddress address, ByteSpan into, Attributes attributes, const ReadDone* done) override;
    void interrupt(std::uint32_t vector) override;
    void hold_off_writes(bool on) override { host->allow_mmio_from(on ? never : scope_.now() + latency_); }

private:
    struct Inbound {
        CpuRequest request;
        Time service{};
    };

    void end_of_elaboration() override;
    void execute(const Inbound& inbound);
    void write_bar(std::uint32_t offset, ByteView bytes, Time service);
    std::uint32_t read_bar(std::uint32_t offset);
    void send_pending_interrupts();

    Scope& scope_;
    Time latency_;
    ConfigSpace config_;
    Direction up_;
    Direction down_;
    DmaEngine dma_;
    TimedQueue<Inbound> inbound_;
    std::array<abi::MsixEntry, abi::msix_vectors> msix_table_{};
    std::uint64_t msix_pending_ = 0;
};

}  // namespace rnicsim::pcie
