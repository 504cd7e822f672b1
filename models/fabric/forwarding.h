// What a switch reads and writes in a frame, and whose address it has.
#pragma once

#include <unordered_map>

#include "models/fabric/params.h"
#include "models/wire/ethernet.h"

namespace rnicsim::fabric {

/// What counts against an MTU: all after the Ethernet header and its tags.
Bytes packet_size(ByteView frame);

/// The probability that a packet is marked, with this much queued behind it.
double marking_probability(const SwitchParams& params, Bytes queued);
/// Sets Congestion Experienced in an ECN-capable IP packet. False if the frame is left as it was.
bool mark_congestion(ByteSpan frame);

/// Of the 5-tuple, or of the MAC addresses if the frame is not IP. Each salt gives unrelated values.
std::uint64_t flow_hash(ByteView frame, std::uint64_t salt);

/// Which host has a MAC address. All switches know this from the start, and learn nothing.
class Directory {
public:
    void add(const wire::Mac& address, std::size_t host) { hosts_[key_of(address)] = static_cast<std::uint32_t>(host); }
    /// Nothing for a group address or an unknown one.
    [[nodiscard]] std::optional<std::uint32_t> host_of(const wire::Mac& address) const {
        const auto found = hosts_.find(key_of(address));
        return found == hosts_.end() ? std::nullopt : std::optional{found->second};
    }

private:
    static std::uint64_t key_of(const wire::Mac& address) { return load<std::uint64_t>(address); }

    std::unordered_map<std::uint64_t, std::uint32_t> hosts_;
};

}  // namespace rnicsim::fabric
