// What the NIC gives each of its replaceable blocks.
#pragma once

#include <functional>

#include "models/abi/commands.h"
#include "models/nic/blocks/network_facts.h"
#include "sim/base/register_block.h"
#include "sim/kernel/timing.h"

namespace rnicsim::nic {

struct Chip;
struct NicParams;

/// What a block may know of a QP.
struct QpInfo {
    std::uint32_t number = 0;
    /// Tells the processes of a host apart. It is the number of the doorbell page, which each open device has to
    /// itself.
    std::uint32_t process = 0;
    std::uint32_t pd = 0;
    std::uint8_t priority = 0;  ///< From RTR on: 0 to 7 on the wire, or 8 if its packets stay inside the NIC.
    abi::QpType type{};
    Bytes mtu;  ///< This and the next are those of a connected QP's path, from RTR on.
    unsigned switches = 0;
};

struct BlockContext : BlockSite {
    /// The simulated time. In a block that is a SystemC module, it always equals `sc_time_stamp()`.
    [[nodiscard]] Time now() const;
    /// The QP must be one that the NIC has named to this block.
    [[nodiscard]] QpInfo qp(std::uint32_t number) const;
    [[nodiscard]] const NicParams& nic() const;
    [[nodiscard]] const NetworkFacts& network() const;

    Frequency clock;
    BitRate port_rate;
    /// Has the NIC ask the block again about this QP, queue or CQ. The interfaces that can answer `never` need it.
    std::function<void(std::uint32_t number)> wake;
    const Chip* chip = nullptr;
};

/// The base of the NIC's replaceable blocks.
class NicBlock : public Block {
public:
    using Context = BlockContext;
};

}  // namespace rnicsim::nic
