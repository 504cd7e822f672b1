#include "models/wire/ethernet.h"

namespace rnicsim::wire {
namespace {

constexpr Mac pause_address{0x01, 0x80, 0xc2, 0x00, 0x00, 0x01};
constexpr std::uint16_t pfc_opcode = 0x0101;

struct PauseFrame {
    EthernetHeader ethernet;
    Be16 opcode;
    Be16 enabled;
    std::array<Be16, priorities> quanta;
};

}  // namespace

std::uint8_t priority_of(ByteView frame) {
    switch (ether_type_of(frame)) {
        case ether_type::vlan:
            return static_cast<std::uint8_t>(load<VlanTag>(frame, sizeof(EthernetHeader)).control >>
                                             vlan_priority_shift);
        case ether_type::ipv4: return priority_of_class(load<Ipv4Header>(frame, sizeof(EthernetHeader)).traffic_class);
        case ether_type::ipv6:
            return priority_of_class(static_cast<std::uint8_t>(load<Be16>(frame, sizeof(EthernetHeader)) >> 4U));
        default: return 0;
    }
}

void encode_pause(const Pause& pause, const Mac& source, ByteSpan frame) {
    PauseFrame layout{{pause_address, source, ether_type::mac_control}, pfc_opcode, pause.enabled, {}};
    std::copy(pause.quanta.begin(), pause.quanta.end(), layout.quanta.begin());
    std::fill(frame.begin(), frame.end(), 0);
    store(frame, 0, layout);
}

std::optional<Pause> decode_pause(ByteView frame) {
    if (ether_type_of(frame) != ether_type::mac_control) {
        return std::nullopt;
    }
    const auto layout = load<PauseFrame>(frame);
    if (layout.opcode != pfc_opcode) {
        return std::nullopt;
    }
    Pause pause{static_cast<std::uint8_t>(layout.enabled), {}};
    std::copy(layout.quanta.begin(), layout.quanta.end(), pause.quanta.begin());
    return pause;
}

}  // namespace rnicsim::wire
