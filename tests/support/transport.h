// What the tests of the transports share.
#pragma once

#include "models/wire/roce.h"
#include "tests/support/bench.h"

namespace rnicsim::test {

using FaultKind = fabric::FaultParams::Kind;
using Events = std::vector<ibv_event_type>;

inline constexpr unsigned with_atomics = all_access | IBV_ACCESS_REMOTE_ATOMIC;

/// The asynchronous events that have come, or that come within 100 us of each other.
inline Events events_of(System& system, verbs::Context& context) {
    Events events;
    while (const auto event = context.get_async_event(system.now() + 100us)) {
        events.push_back(event->type);
    }
    return events;
}

inline std::vector<ibv_wc> drain(verbs::Cq& cq) {
    std::vector<ibv_wc> all;
    for (ibv_wc completion{}; cq.poll({&completion, 1}) == 1;) {
        all.push_back(completion);
    }
    return all;
}

/// How long a request takes, which must succeed.
inline Time time_to(Bench& bench, Side& side, const ibv_send_wr& request) {
    const Time start = bench.now();
    REQUIRE(side.perform(request) == IBV_WC_SUCCESS);
    return bench.now() - start;
}

inline int move_to(verbs::Qp& qp, ibv_qp_state state) { return qp.modify({.qp_state = state}, IBV_QP_STATE); }

/// Keeps the headers of the RoCE packets at a host's port.
inline void note_packets(Host& host, std::vector<wire::RoceHeaders>& packets) {
    host.tap_port([&packets](Time /*at*/, ByteView frame) {
        if (wire::RocePacket packet; wire::decode(frame, packet) == wire::Verdict::valid) {
            packets.push_back(packet.headers);
        }
    });
}

/// The two words at the same offset here and at `peer`.
inline ibv_send_wr atomic(Side& side, ibv_wr_opcode opcode, const Side& peer, std::uint64_t compare_add,
                          std::uint64_t swap = 0, std::uint64_t offset = 0) {
    ibv_send_wr request = side.request(opcode, peer, sizeof compare_add, offset);
    request.wr.atomic = {peer.mr.address() + offset, compare_add, swap, peer.mr.rkey()};
    return request;
}

inline std::uint64_t word_of(const Side& side, std::uint64_t offset = 0) {
    return load<std::uint64_t>(side.buffer.read(offset, sizeof offset));
}

/// A side whose UD QP is ready to send.
struct DatagramSide : Side {
    static constexpr std::uint32_t qkey = 0x1111'2222;
    static constexpr std::uint32_t grh = 40;

    explicit DatagramSide(Host& host) : Side{host, {.type = IBV_QPT_UD}} {
        initialise_ud(qp, qkey);
        activate_ud(qp);
    }

    ibv_send_wr datagram(const verbs::Ah& to, std::uint32_t remote_qp, std::uint32_t length,
                         std::uint32_t remote_qkey = qkey) {
        ibv_send_wr made = request(IBV_WR_SEND, *this, length);
        made.wr.ud = {to.get(), remote_qp, remote_qkey};
        return made;
    }
};

}  // namespace rnicsim::test
