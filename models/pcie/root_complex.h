// Where a host meets PCIe: MMIO and configuration accesses of its cores go down, and DMA and interrupts come up.
#pragma once

#include "models/host/cpu.h"
#include "models/host/iommu.h"
#include "models/host/memory.h"
#include "models/pcie/params.h"
#include "models/pcie/ports.h"
#include "sim/kernel/module.h"

namespace rnicsim::pcie {

class RootComplex final : public sc_core::sc_module, public Upstream, public platform::PciBus {
public:
    sc_core::sc_port<Downstream> function{"function"};

    RootComplex(const sc_core::sc_module_name& name, Scope& scope, const PcieParams& params, host::Cpu& cpu,
                host::Memory& memory, host::MemoryController& controller);

    host::Service accept_writes(const host::Burst& tlps, bool relaxed) override {
        if (iommu_.has_cost() && tlps.address != host::Cpu::interrupt_address) {
            iommu_.translate_writes(tlps, memory_.start_of_page(tlps.address));
        }
        return controller_.write(tlps, relaxed);
    }
    void deliver_writes(const host::Burst& tlps, ByteView bytes) override;
    host::Service accept_reads(const host::Burst& requests, bool relaxed) override {
        if (iommu_.has_cost()) {
            iommu_.translate_reads(requests, memory_.start_of_page(requests.address));
        }
        return controller_.read(requests, relaxed);
    }
    void serve_read(BusAddress address, ByteSpan bytes, std::size_t requests, host::KnownStart* start) override {
        memory_.device_read(address, bytes, requests, start);
    }
    [[nodiscard]] Time writes_done() const override { return controller_.writes_done(); }
    void allow_mmio_from(Time time) override;

    [[nodiscard]] Slot slot() const override { return slot_; }
    std::uint32_t config_read(std::uint32_t offset) override;
    void config_write(std::uint32_t offset, std::uint32_t value) override;
    void read(BusAddress address, ByteSpan bytes) override;
    void write(BusAddress address, ByteView bytes) override;
    void write_combined(BusAddress address, ByteView bytes) override;
    void fence() override;

private:
    void submit(CpuRequest request);
    std::uint32_t await(CpuRequest request);
    /// Pays for so many stores, and waits until the function has credits.
    void begin_write(std::uint64_t stores);

    Scope& scope_;
    Slot slot_;
    host::Cpu& cpu_;
    host::Memory& memory_;
    host::MemoryController& controller_;
    host::Iommu iommu_;
    Time mmio_allowed_from_{};
    WaitList stalled_;
    std::vector<CpuRequest> combining_;  ///< For each core, the write that it is putting together.
};

}  // namespace rnicsim::pcie
