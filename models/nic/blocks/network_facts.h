#pragma once

#include <functional>

#include "models/fabric/weighted_turns.h"

namespace rnicsim::nic {

/// What an operator would tell a NIC of its network, and what rnicsim works out from the configuration.
struct NetworkFacts {
    /// On the longest path with no queues: from the start of a full packet on the wire until its ACK is back.
    Time round_trip = 2us;
    /// From an ACK's arrival until the full packet that it lets go is on the wire. A window must cover this too.
    Time send_latency = 1us;
    bool trims = false;
    bool keeps_order = true;       ///< Whether packets with the same UDP ports take the same path.
    std::uint8_t lossless = 0xff;  ///< A bit for each priority.
    fabric::EtsWeights ets_weights{};
    std::function<unsigned(const wire::Mac&)> switches_to = [](const wire::Mac& /*peer*/) { return 0U; };
};

}  // namespace rnicsim::nic
