#pragma once

#include <memory>

#include "driver/uverbs/verbs.h"
#include "models/fabric/port_interfaces.h"
#include "models/host/address_space.h"
#include "models/host/borrowed_space.h"
#include "models/nic/qp_tally.h"
#include "testbenches/system/wiring.h"

namespace rnicsim {

namespace driver {
class VerbsDriver;
namespace uverbs {
class CmNode;
}
}  // namespace driver

/// Hosts have addresses in 127.0.0.0/8, which can never be mistaken for those of a real network.
std::uint32_t address_of_host(std::size_t index);
abi::MacAddress mac_of_host(std::size_t index);
/// The source of frames that come from no host.
inline constexpr abi::MacAddress outside_mac{0x02, 0xff, 0, 0, 0, 1};

/// One machine: CPU and memory, PCIe, the NIC with its firmware and port, and the drivers.
class Host : NonMovable {
public:
    struct Surroundings {
        Kernel& kernel;
        TraceWriter& trace;
        fabric::FramePool& frames;
        const SystemConfig& config;
        const Wiring& wiring;
    };

    Host(const Surroundings& surroundings, std::size_t index);
    ~Host();

    /// Plugs the port into `outgoing`, and returns the end at which frames come in.
    fabric::FrameSink& plug(fabric::FrameSink& outgoing);
    fabric::Transmitter& port();
    /// `reaches` says whether the cables to the host of an index are up.
    void set_reach(std::function<bool(std::size_t)> reaches) { reaches_ = std::move(reaches); }
    /// Probes the device and loads the drivers, on the calling thread.
    void boot();

    [[nodiscard]] const HostConfig& config() const { return config_; }
    [[nodiscard]] unsigned index() const { return index_; }
    [[nodiscard]] const std::string& name() const { return scope_.name; }
    [[nodiscard]] std::uint64_t counter(std::string_view name) const { return scope_.counters.value(name); }
    Scope& scope() { return scope_; }

    /// A new, empty address space.
    host::AddressSpace& new_address_space();
    /// The address space of a real process.
    host::BorrowedSpace& borrow_address_space(std::unique_ptr<host::Lender> lender);
    host::Memory& memory();
    host::Cpu& cpu();
    /// A process in `memory`, or in an address space of its own. The host must have booted.
    verbs::Process process(platform::AddressSpace& memory);
    verbs::Process process() { return process(new_address_space()); }
    /// Starts a software thread on the next core.
    Thread& spawn(std::string_view name, std::function<void()> body, Thread::Role role = Thread::Role::program);

    /// /dev/infiniband/rdma_cm. The first call starts the connection manager, which takes simulated time; until then
    /// the host answers no request.
    driver::uverbs::CmNode& rdma_cm();
    /// What kernel consumers call.
    driver::VerbsDriver& kernel_verbs();
    /// The host has exchanged packets with another out of band, and so has it in its neighbour table.
    void meet(std::size_t peer);
    /// Waits until the kernel has done the destroys that destructors left to it.
    void finish_destroys();

    /// A firmware command for which `fails` returns true ends in an internal error.
    void inject_firmware_failures(std::function<bool(abi::Opcode)> fails);
    /// `checker` is told of each DMA write that will commit before an earlier one.
    void check_ordering(host::Memory::ReorderingChecker checker);
    /// Whether the NIC has written to memory or dropped every frame that had arrived by `time`.
    [[nodiscard]] bool has_dealt_with(Time time) const;
    /// `tap` sees every frame at the port.
    void tap_port(std::function<void(Time, ByteView)> tap);
    /// The function's configuration space, as `lspci -F` reads it.
    [[nodiscard]] std::string config_space_dump() const;
    [[nodiscard]] std::size_t firmware_objects() const;
    [[nodiscard]] std::vector<std::string> waiting_qps() const;
    [[nodiscard]] nic::QpTally tally_of(std::uint32_t qp) const;
    void observe_payload(std::uint32_t qp, nic::PayloadObserver& observer);

private:
    struct Hardware;
    struct Drivers;

    Drivers& booted();

    const unsigned index_;
    const HostConfig config_;
    Scope scope_;
    std::function<bool(std::size_t)> reaches_;
    std::unique_ptr<Hardware> hardware_;
    std::unique_ptr<Drivers> drivers_;
};

}  // namespace rnicsim
