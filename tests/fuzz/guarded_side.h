#pragma once

#include "driver/verbs/ring_owner.h"
#include "testbenches/system/connect.h"
#include "testbenches/system/host.h"
#include "tests/fuzz/guarded_pages.h"

namespace rnicsim::fuzz {

/// Writes to a doorbell page at once.
inline void ring_doorbell(const driver::RingOwner& rings, std::uint32_t offset, ByteView bytes) {
    rings.machine.bus.write_combined(rings.doorbells + offset, bytes);
    rings.machine.bus.fence();
}

/// A process with an RC QP and a guarded region.
struct GuardedSide {
    static constexpr ibv_qp_cap cap{16, 16, 4, 4, 128};

    explicit GuardedSide(Host& host) : context{host.process()} {}

    verbs::Context context;
    verbs::Pd pd{context};
    verbs::Cq cq{context, 15};
    GuardedPages pages{context.memory()};
    verbs::Mr region{pd, pages.start(), GuardedPages::length,
                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                         IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND};
    verbs::Mw window{pd, IBV_MW_TYPE_2};
    verbs::Qp qp{pd, cq, cq, {.cap = cap, .qp_type = IBV_QPT_RC}};
};

}  // namespace rnicsim::fuzz
