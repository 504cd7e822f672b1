// Ethernet, IP and UDP headers, and PFC pause frames. Frames here never include the FCS.
#pragma once

#include <array>
#include <optional>

#include "sim/base/bytes.h"
#include "sim/base/endian.h"
#include "sim/base/units.h"

namespace rnicsim::wire {

using Mac = std::array<std::uint8_t, 6>;

inline constexpr std::uint32_t min_frame = 60;
inline constexpr std::uint32_t max_frame = 9216;
inline constexpr std::uint32_t fcs_size = 4;
inline constexpr std::uint32_t preamble_and_gap = 20;
inline constexpr std::size_t priorities = 8;

/// What a frame takes of the line, with padding, FCS, preamble and gap.
constexpr Bytes line_size(std::uint32_t frame) {
    return Bytes{std::max(frame, min_frame) + fcs_size + preamble_and_gap};
}

/// The top three bits of the DSCP choose the priority.
constexpr std::uint8_t priority_of_class(std::uint8_t traffic_class) { return traffic_class >> 5U; }
constexpr std::uint8_t class_of_priority(std::uint8_t priority) { return static_cast<std::uint8_t>(priority << 5U); }

inline constexpr unsigned vlan_priority_shift = 13;
constexpr std::uint16_t vlan_tag(std::uint16_t id, std::uint8_t priority) {
    return static_cast<std::uint16_t>(priority << vlan_priority_shift | id);
}

namespace ether_type {
inline constexpr std::uint16_t ipv4 = 0x0800;
inline constexpr std::uint16_t vlan = 0x8100;
inline constexpr std::uint16_t ipv6 = 0x86dd;
inline constexpr std::uint16_t mac_control = 0x8808;
inline constexpr std::uint16_t service_vlan = 0x88a8;
inline constexpr std::uint16_t experimental = 0x88b5;
inline constexpr std::uint16_t old_service_vlan = 0x9100;
}  // namespace ether_type

/// Whether a `VlanTag` follows a type field with this value.
constexpr bool announces_tag(std::uint16_t type) {
    return type == ether_type::vlan || type == ether_type::service_vlan || type == ether_type::old_service_vlan;
}

inline constexpr std::uint8_t protocol_udp = 17;

struct EthernetHeader {
    Mac destination;
    Mac source;
    Be16 type;
};

inline std::uint16_t ether_type_of(ByteView frame) { return load<Be16>(frame, offsetof(EthernetHeader, type)); }

/// Follows a type field that announces it.
struct VlanTag {
    Be16 control;
    Be16 type;
};

struct Ipv4Header {
    std::uint8_t version_and_length;
    std::uint8_t traffic_class;
    Be16 length;
    Be16 id;
    Be16 fragment;
    std::uint8_t ttl;
    std::uint8_t protocol;
    Be16 checksum;
    Be32 source;
    Be32 destination;

    static constexpr std::uint8_t without_options = 0x45;
    static constexpr std::uint16_t dont_fragment = 0x4000;
    static constexpr std::uint16_t fragment_bits = 0x3fff;
};

struct Ipv6Header {
    Be32 version_class_and_label;
    Be16 payload_length;
    std::uint8_t next_header;
    std::uint8_t hop_limit;
    std::array<std::uint8_t, 16> source;
    std::array<std::uint8_t, 16> destination;
};

struct UdpHeader {
    Be16 source;
    Be16 destination;
    Be16 length;
    Be16 checksum;
};

/// The Internet checksum of bytes whose checksum field is zero. With the right one in place, it is zero.
[[gnu::always_inline]] inline std::uint16_t checksum_of(ByteView bytes) {
    std::uint64_t sum = 0;
#pragma GCC unroll 5
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(Be32)) {
        sum += load<Be32>(bytes, offset);
    }
    // Folding the carries back in is taking the remainder, except that a sum of ones stays so.
    return static_cast<std::uint16_t>(~(sum == 0 ? 0 : 1 + (sum - 1) % 0xffffU));
}

/// From the VLAN tag if there is one, else from the DSCP.
std::uint8_t priority_of(ByteView frame);

struct Pause {
    std::uint8_t enabled = 0;                        ///< A bit for each priority that the frame speaks of.
    std::array<std::uint16_t, priorities> quanta{};  ///< Zero resumes.

    static constexpr Bytes quantum{64};
    static constexpr std::uint16_t longest = 0xffff;
};

/// `frame` must have `min_frame` bytes.
void encode_pause(const Pause& pause, const Mac& source, ByteSpan frame);
std::optional<Pause> decode_pause(ByteView frame);

}  // namespace rnicsim::wire
