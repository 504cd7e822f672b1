#include "tests/fuzz/target.h"

#include <sysc/kernel/sc_simcontext.h>

#include "frontends/scenario/scenario.h"
#include "models/nic/nic.h"
#include "tests/fuzz/bare_side.h"
#include "tests/fuzz/direct_firmware.h"

namespace rnicsim::fuzz {

SystemConfig configuration(const std::vector<std::string>& overrides) {
    // Caches, bitmaps and timers are so small that one input can run through them.
    std::vector<std::string> all{"profile=frozen",
                                 "hosts=3",
                                 "nic.qp_cache_entries=2",
                                 "nic.translation_cache_entries=2",
                                 "nic.congestion_control=dcqcn",
                                 "nic.pace_all_transports=true",
                                 "nic.selective_bitmap=16",
                                 "nic.selective_rto_low=20us",
                                 "nic.selective_rto_high=30us"};
    all.insert(all.end(), overrides.begin(), overrides.end());
    return configure(all);
}

platform::NicTables& tables_of(const Host& host) {
    auto* found = dynamic_cast<nic::Nic*>(sc_core::sc_find_object((host.name() + ".card.nic").c_str()));
    if (found == nullptr) {
        throw std::logic_error{host.name() + " has no module card.nic"};
    }
    return found->tables();
}

struct Target::Parts {
    explicit Parts(System& system)
        : client{system.host(0)},
          server{system.host(1)},
          sides{BareSide{system.host(0), system.host(1)}, BareSide{system.host(1), system.host(0)}},
          injectors{FrameInjector{system, 0}, FrameInjector{system, 1}},
          firmware{system.host(2)} {}

    // The bystanders.
    GuardedSide client;
    GuardedSide server;

    std::array<BareSide, 2> sides;
    std::array<FrameInjector, 2> injectors;
    DirectFirmware firmware;
};

Target::Target(System& system) : system_{system}, parts_{std::make_unique<Parts>(system)} {
    system.kernel().set_quantum(1s);
    connect_rc(parts_->client.qp, parts_->server.qp);
}

Target::~Target() = default;

void Target::feed(ByteView bytes) {
    auto& [client, server, sides, injectors, firmware] = *parts_;
    if (Input input{bytes}; input.below(4) == 0) {
        fuzz_commands(firmware, input);
    } else {
        fuzz_queues(system_, sides, injectors, input);
    }

    ibv_sge sge = client.region.sge(0, 8);
    ibv_send_wr read{.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED};
    read.wr.rdma = {server.region.address(), server.region.rkey()};
    ensure(client.qp.post_send(&read) == 0 && client.cq.next().status == IBV_WC_SUCCESS, "a bystander's READ failed");
    ensure(client.pages.is_untouched() && server.pages.is_untouched(), "a bystander's memory has changed");
    ensure(system_.host(0).counter("iommu_faults") + system_.host(1).counter("iommu_faults") == 0,
           "DMA went to a page that is not the device's");
}

}  // namespace rnicsim::fuzz
