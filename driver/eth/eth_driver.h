// The Ethernet driver, beside the verbs driver on the same core driver. It takes every frame that no verbs rule has
// trapped, whatever its address, and spreads them by RSS. Not modelled: sending, checksum offload, the IP stack.
#pragma once

#include "driver/eth/receive_queue.h"

namespace rnicsim::driver {

class EthDriver : NonMovable {
public:
    /// Brings the interface up, which takes simulated time. Throws std::system_error if firmware refuses.
    /// `on_interrupt` is for measurement, and is called in the handler of each of its interrupts.
    EthDriver(
        CoreDriver& core, EthParams params, std::uint32_t cores, FrameHandler deliver,
        std::function<void()> on_interrupt = [] {});

    [[nodiscard]] std::vector<std::uint32_t> work_queues() const;
    /// Rewrites the indirection table, with a weight for each queue or none for round-robin. Returns an errno.
    int set_weights(const std::vector<std::uint32_t>& weights);

private:
    [[nodiscard]] std::vector<std::uint32_t> table_for(const std::vector<std::uint32_t>& weights) const;
    void add_rules();
    void add_rule(std::uint8_t ip_version, std::uint8_t protocol, std::uint8_t fields, std::uint16_t priority);

    CoreDriver& core_;
    const EthParams params_;
    const FrameHandler deliver_;
    RingOwner rings_;
    std::uint32_t pd_;
    std::vector<std::unique_ptr<EthQueue>> queues_;
    std::uint32_t table_ = 0;
};

}  // namespace rnicsim::driver
