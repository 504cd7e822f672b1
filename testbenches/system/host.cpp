#include "testbenches/system/host.h"

#include <deque>

#include "driver/uverbs/cm_file.h"
#include "driver/uverbs/device_node.h"
#include "firmware/firmware.h"
#include "models/card/card.h"
#include "models/host/probe.h"
#include "testbenches/system/network_facts.h"

#include "models/pcie/root_complex.h"

namespace rnicsim {
namespace {

constexpr std::uint32_t first_address = 0x7f01'0001;  // 127.1.0.1

platform::Network network_of(std::size_t index, std::size_t hosts, const std::function<bool(std::size_t)>& reaches) {
    return {address_of_host(index),
            [hosts](std::uint32_t address) {
                const std::uint32_t host = address - first_address;
                return host < hosts ? std::optional{mac_of_host(host)} : std::nullopt;
            },
            [hosts, &reaches](const abi::MacAddress& port) {
                const std::uint32_t host = load<Be32>(port, 2) - first_address;
                return host < hosts && port == mac_of_host(host) && reaches(host);
            }};
}

}  // namespace

std::uint32_t address_of_host(std::size_t index) { return first_address + static_cast<std::uint32_t>(index); }

abi::MacAddress mac_of_host(std::size_t index) {
    abi::MacAddress mac{0x02, 0x00};  // locally administered
    store(mac, 2, Be32{address_of_host(index)});
    return mac;
}

struct Host::Hardware : sc_core::sc_module {
    Hardware(const sc_core::sc_module_name& module_name, Scope& scope, const HostConfig& config,
             const Surroundings& surroundings, std::size_t index, const std::function<bool(std::size_t)>& reaches)
        : sc_module{module_name},
          memory{scope},
          controller{config.memory, scope.seed, scope.counters, scope.gauges},
          cpu{scope, config.cpu},
          probe{scope, (config.cpu.interrupt + config.driver.event) / config.cpu.clock},
          root{"root_complex", scope, config.pcie, cpu, memory, controller},
          card{"card",
               scope,
               {config.pcie, config.nic, surroundings.config.link_of(index), mac_of_host(index), config.firmware.clock,
                network_facts(surroundings.config, surroundings.wiring, index)},
               surroundings.frames},
          firmware{config.firmware, card.nic.core(), card.nic.tables(), scope.site("firmware")},
          doorbell_policy{config.driver.doorbell_policy.make<driver::DoorbellPolicy>(
              {scope.site("doorbell_policy"), &config.driver})},
          machine{cpu, spaces.emplace_back(scope, memory, cpu), root, probe,
                  network_of(index, surroundings.config.hosts.size(), reaches)} {
        doorbell_policy.require_software();
        root.function(card.function);
        card.plug_into(root, card.function);
        scope.kernel.spawn(scope.name + ": firmware", Thread::Role::daemon, [this] { firmware.run(); });
    }

    host::Memory memory;
    host::MemoryController controller;
    host::Cpu cpu;
    host::Probe probe;
    std::deque<host::AddressSpace> spaces;  ///< The kernel's is the first.
    std::deque<host::BorrowedSpace> borrowed_spaces;
    pcie::RootComplex root;
    card::Card card;
    firmware::Firmware firmware;
    BlockHandle<driver::DoorbellPolicy> doorbell_policy;
    platform::Machine machine;
};

struct Host::Drivers {
    Drivers(const Hardware& hardware, const HostConfig& config, Scope& scope)
        : core{hardware.machine, config.driver, hardware.doorbell_policy},
          cm{verbs, config.cm, scope.counters, {scope.seed, scope.name + " cm"}} {}

    driver::CoreDriver core;
    driver::VerbsDriver verbs{core};
    driver::uverbs::DeviceNode node{verbs};
    driver::cm::Manager cm;
    driver::uverbs::CmNode cm_node{cm};
};

Host::Host(const Surroundings& surroundings, std::size_t index)
    : index_{static_cast<unsigned>(index)},
      config_{surroundings.config.hosts.at(index)},
      scope_{surroundings.kernel, surroundings.trace, host_name(index), surroundings.config.seed},
      hardware_{std::make_unique<Hardware>(scope_.name.c_str(), scope_, config_, surroundings, index, reaches_)} {
    const driver::cm::CmCounters declared_before_boot{scope_.counters};
}

Host::~Host() = default;

fabric::FrameSink& Host::plug(fabric::FrameSink& outgoing) {
    hardware_->card.port.cable(outgoing);
    return hardware_->card.port;
}

fabric::Transmitter& Host::port() { return hardware_->card.port; }

void Host::boot() { drivers_ = std::make_unique<Drivers>(*hardware_, config_, scope_); }

Host::Drivers& Host::booted() {
    if (!drivers_) {
        throw std::logic_error{name() + " has not booted yet: open its device inside System::run"};
    }
    return *drivers_;
}

host::AddressSpace& Host::new_address_space() {
    return hardware_->spaces.emplace_back(scope_, hardware_->memory, hardware_->cpu);
}

host::BorrowedSpace& Host::borrow_address_space(std::unique_ptr<host::Lender> lender) {
    return hardware_->borrowed_spaces.emplace_back(new_address_space(), hardware_->memory, std::move(lender));
}

host::Memory& Host::memory() { return hardware_->memory; }

host::Cpu& Host::cpu() { return hardware_->cpu; }

verbs::Process Host::process(platform::AddressSpace& memory) { return {memory, booted().node}; }

Thread& Host::spawn(std::string_view name, std::function<void()> body, Thread::Role role) {
    return hardware_->cpu.start(name, role, std::move(body));
}

driver::uverbs::CmNode& Host::rdma_cm() {
    booted().cm.start();
    return booted().cm_node;
}

driver::VerbsDriver& Host::kernel_verbs() { return booted().verbs; }

void Host::meet(std::size_t peer) { kernel_verbs().port().neighbours().learn(mac_of_host(peer)); }

void Host::finish_destroys() { booted().node.drain(); }

void Host::inject_firmware_failures(std::function<bool(abi::Opcode)> fails) {
    hardware_->firmware.inject_failures(std::move(fails));
}

void Host::check_ordering(host::Memory::ReorderingChecker checker) {
    hardware_->card.nic.check_ordering(checker);
    hardware_->memory.check_ordering(std::move(checker));
}

bool Host::has_dealt_with(Time time) const { return hardware_->card.nic.has_dealt_with(time); }

void Host::tap_port(std::function<void(Time, ByteView)> tap) { hardware_->card.port.set_tap(std::move(tap)); }

std::string Host::config_space_dump() const { return hardware_->card.function.config().dump(); }

std::size_t Host::firmware_objects() const { return hardware_->firmware.object_count(); }

nic::QpTally Host::tally_of(std::uint32_t qp) const { return hardware_->card.nic.tally_of(qp); }

void Host::observe_payload(std::uint32_t qp, nic::PayloadObserver& observer) {
    hardware_->card.nic.observe_payload(qp, observer);
}

std::vector<std::string> Host::waiting_qps() const { return hardware_->card.nic.waiting_qps(); }

}  // namespace rnicsim
