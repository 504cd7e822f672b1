#pragma once

#include "models/nic/blocks/network_facts.h"
#include "testbenches/system/wiring.h"

namespace rnicsim {

/// What the NIC of a host is told. The wiring must outlive it.
nic::NetworkFacts network_facts(const SystemConfig& config, const Wiring& wiring, std::size_t host);

}  // namespace rnicsim
