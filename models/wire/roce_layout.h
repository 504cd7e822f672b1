// Where things are in a RoCE frame. It is for the codecs of this folder.
#pragma once

#include "models/wire/roce.h"

namespace rnicsim::wire {

struct Bth {
    std::uint8_t opcode;
    std::uint8_t flags;  // solicited, migration request, two bits of pad count, four of version
    Be16 pkey;
    std::uint8_t congestion;  ///< The ICRC does not cover it.
    Be24 destination_qp;
    std::uint8_t ack_request;
    Be24 psn;

    // In `congestion`. All but BECN are reserved in RoCEv2.
    static constexpr unsigned becn_bit = 0x40;
    static constexpr unsigned trim_shift = 4;
    // In `ack_request`, whose lower seven bits are reserved in RoCEv2.
    static constexpr unsigned telemetry_shift = 5;
    static constexpr unsigned echo_bit = 0x10;
    static constexpr unsigned no_cnp_bit = 0x08;

    [[nodiscard]] Trim trim() const { return static_cast<Trim>(congestion >> trim_shift & 3U); }
    [[nodiscard]] Telemetry telemetry() const { return static_cast<Telemetry>(ack_request >> telemetry_shift & 3U); }
};

/// What every packet has after its IP header.
struct Common {
    UdpHeader udp;
    Bth bth;
};

/// Where a frame's headers are.
struct Outline {
    explicit Outline(bool tagged, bool ipv4)
        : ip{sizeof(EthernetHeader) + (tagged ? sizeof(VlanTag) : 0)},
          udp{ip + (ipv4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header))},
          type{ipv4 ? ether_type::ipv4 : ether_type::ipv6} {}

    static Outline of(ByteView frame) {
        const bool tagged = ether_type_of(frame) == ether_type::vlan;
        const std::uint16_t type = load<Be16>(frame, offsetof(EthernetHeader, type) + (tagged ? sizeof(VlanTag) : 0));
        Outline outline{tagged, type == ether_type::ipv4};
        outline.type = type;
        return outline;
    }

    [[nodiscard]] bool is_ipv4() const { return type == ether_type::ipv4; }
    [[nodiscard]] std::size_t end_of_bth() const { return udp + sizeof(Common); }
    [[nodiscard]] bool is_to_roce_port(ByteView frame) const {
        return (is_ipv4() || type == ether_type::ipv6) &&
               load<Be16>(frame, udp + offsetof(UdpHeader, destination)) == roce_port;
    }

    std::size_t ip;
    std::size_t udp;
    std::uint16_t type;
};

}  // namespace rnicsim::wire
