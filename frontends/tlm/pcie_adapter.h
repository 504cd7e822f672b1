// Takes the place of the root complex above the NIC's function, so that the link keeps its timing, credits and tags.
//
// The function wants to know at once when the host will have served a TLP, but a TLM target may wait. So the function
// is given a forecast, from how long the target has lately taken, and the adapter also stands between the NIC and its
// function, to hold back the end of each read until the target has really answered.
#pragma once

#include <deque>

#include "frontends/tlm/transport.h"
#include "models/pcie/function.h"

namespace rnicsim {

class PcieAdapter final : public sc_core::sc_module, public pcie::Upstream, public pcie::Dma {
public:
    SC_HAS_PROCESS(PcieAdapter);

    tlm_utils::simple_target_socket<PcieAdapter> config{"config"};
    tlm_utils::simple_target_socket<PcieAdapter> bar{"bar"};
    tlm_utils::simple_initiator_socket<PcieAdapter> dma{"dma"};

    PcieAdapter(const sc_core::sc_module_name& name, Kernel& kernel, pcie::Function& function);

    host::Service accept_writes(const host::Burst& tlps, bool /*relaxed*/) override {
        return forecast(tlm::TLM_WRITE_COMMAND, tlps);
    }
    void deliver_writes(const host::Burst& tlps, ByteView bytes) override;
    host::Service accept_reads(const host::Burst& requests, bool /*relaxed*/) override {
        return forecast(tlm::TLM_READ_COMMAND, requests);
    }
    void serve_read(BusAddress address, ByteSpan bytes, std::size_t requests, host::KnownStart* start) override;
    [[nodiscard]] Time writes_done() const override { return {}; }  // `await` sees to it

    void allow_mmio_from(Time time) override;

    pcie::WriteTimes write(BusAddress address, ByteView bytes, pcie::Attributes attributes) override {
        return function_.write(address, bytes, attributes);
    }
    void read(BusAddress address, ByteSpan into, pcie::Attributes attributes, const pcie::ReadDone* done) override;
    void interrupt(std::uint32_t vector) override { function_.interrupt(vector); }
    void hold_off_writes(bool on) override { function_.hold_off_writes(on); }

private:
    /// A TLP for the target, in the order of the link.
    struct Transfer {
        tlm::tlm_command command = tlm::TLM_WRITE_COMMAND;
        BusAddress address = 0;
        Time arrival{};
        ByteVector bytes;
    };
    /// Read requests of which the function has the answer's times, and waits for the bytes.
    struct Served {
        ByteSpan into;
        Time at{};
        const pcie::ReadDone* done = nullptr;
        pcie::ReadTimes times;
    };
    struct Fetched {
        ByteVector bytes;
        Time at{};
    };

    host::Service forecast(tlm::tlm_command command, const host::Burst& tlps);
    [[noreturn]] void issue();
    void finish_reads();
    void access_config(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
    void access_bar(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
    [[nodiscard]] BusAddress bar_address() const;
    /// Sends a request that has a completion, and waits for that.
    std::uint32_t await(pcie::CpuRequest request);

    Kernel& kernel_;
    pcie::Function& function_;
    Inbox inbox_;

    std::deque<Transfer> transfers_;
    std::uint64_t accepted_ = 0;
    std::uint64_t issued_ = 0;
    sc_core::sc_event more_;
    sc_core::sc_event progress_;
    Time waited_{};  ///< In the target for each TLP, lately.
    Time expected_free_{};
    Time writes_end_{};
    Time mmio_allowed_from_{};

    std::deque<Served> served_;
    std::deque<Fetched> fetched_;
    std::deque<const pcie::ReadDone*> group_ends_;
    const pcie::ReadDone on_group_end_;
    Time group_late_{};
    Time last_answer_{};
};

}  // namespace rnicsim
