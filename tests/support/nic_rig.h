// Tests one module of the NIC alone. A test makes the module on the rig's chip, binds its ports to the rig's fakes, and
// then calls it from a thread. The clock is 1 GHz, so a cycle is a nanosecond of the log.
#pragma once

#include "models/nic/control/qp_manager.h"
#include "tests/support/catch.h"
#include "tests/support/fakes/common.h"
#include "tests/support/fakes/receive.h"
#include "tests/support/fakes/send.h"

namespace rnicsim::nic::fake {

/// For a test that stands in for the block that owns this part of a QP.
template <class State, class Owner>
State& as_owner(Owned<State, Owner>& part) {
    return const_cast<State&>(*part);
}

template <class State, class Owner>
State& as_owner(Rare<State, Owner>& part) {
    static_assert(sizeof(Rare<State, Owner>) == sizeof(std::unique_ptr<State>));
    auto& state = reinterpret_cast<std::unique_ptr<State>&>(part);  // its only member
    state = state ? std::move(state) : std::make_unique<State>();
    return *state;
}

class Rig : NonMovable {
public:
    /// Where each QP and each ring is in host memory.
    static constexpr BusAddress send_ring = 0x0000;
    static constexpr BusAddress receive_ring = 0x1000;
    static constexpr BusAddress record = 0x2000;
    static constexpr BusAddress event_ring = 0x3000;
    /// A region of four pages with all rights, whose addresses are those of the bus.
    static constexpr Address region = 0x8000;
    static constexpr std::uint32_t key = 0x200;
    static constexpr std::uint32_t uar = abi::uar::first;
    static constexpr std::uint32_t pd = 3;
    static constexpr std::uint32_t first_psn = 100;

    explicit Rig(const std::function<void(NicParams&)>& adjust = [](NicParams& /*params*/) {})
        : chip{scope, adjusted(adjust), {2, 0, 0, 0, 0, 1}, 100_Gbps, frames} {
        qps.listeners(nobody_);
        chip.keys.add(key, {region, 4 * page_size, pd, abi::access::local_write | abi::access::remote},
                      {0x8000, 0x9000, 0xa000, 0xb000}, {0x7000});
    }

    void run(std::function<void()> body) {
        kernel.spawn("test", Thread::Role::program, std::move(body));
        const Kernel::Outcome outcome = kernel.run();
        REQUIRE(outcome == Kernel::Outcome::finished);
    }
    /// Lets time pass, and returns the calls that the fakes have had since the last look.
    Calls until(Time time) {
        kernel.current().sleep_until(time);
        return calls();
    }
    Calls calls() { return std::exchange(log.calls, {}); }
    [[nodiscard]] std::uint64_t counter(std::string_view name) const { return scope.counters.value(name); }

    /// A QP in RTS with `attributes`, 64 send blocks, 8 receive WQEs of one segment, and CQ 5. Clears the log.
    QueuePair& ready_qp(std::uint32_t number, abi::QpType type = abi::QpType::rc) {
        QueuePair& qp = qps.add_qp(number,
                                   {.record = record,
                                    .pd = pd,
                                    .uar = uar,
                                    .send_cq = 5,
                                    .receive_cq = 5,
                                    .receive_offset = receive_ring,
                                    .log_send_blocks = 6,
                                    .log_receive_wqes = 3,
                                    .log_receive_stride = 4,
                                    .type = type},
                                   {send_ring, receive_ring});
        activate(qp);
        return qp;
    }
    void activate(QueuePair& qp) {
        for (const abi::QpState state : {abi::QpState::init, abi::QpState::rtr, abi::QpState::rts}) {
            move(qp, state);
        }
        log.calls.clear();
    }
    void move(QueuePair& qp, abi::QpState state) { qps.change_qp(qp, state, attributes); }

    /// A packet from the peer of `qp`, whose payload is the first `size` bytes of `payload`.
    Incoming packet(const QueuePair& qp, std::string_view opcode, std::uint32_t psn, std::size_t size = 0) {
        Incoming made{.packet = {qp.headers()}, .arrived = chip.now(), .passage = &passage_};
        wire::RoceHeaders& headers = made.packet.headers;
        std::swap(headers.source_ip, headers.destination_ip);
        const auto has_name = [&](const wire::OpcodeInfo& info) { return info.name == opcode; };
        headers.opcode = std::find_if(wire::opcodes.begin(), wire::opcodes.end(), has_name)->code;
        headers.destination_qp = qp.number;
        headers.psn = wire::Psn{psn};
        made.packet.payload = ByteView{payload}.first(size);
        return made;
    }

    Kernel kernel;
    TraceWriter trace;
    Scope scope{kernel, trace, "host0", 1};
    fabric::FramePool frames;
    Chip chip;
    QpManager qps{"qp_manager", chip};
    abi::QpAttributes attributes{.path = {.destination = wire::gid_of(0x7f00'0002)},
                                 .access = abi::access::remote,
                                 .send_psn = first_psn,
                                 .receive_psn = first_psn,
                                 .log_mtu = 10,
                                 .max_rd_atomic = 2,
                                 .max_dest_rd_atomic = 2,
                                 .min_rnr_timer = 1,
                                 .timeout = 1,  // 8192 ns
                                 .retry_count = 1,
                                 .rnr_retry = 1};
    ByteVector payload = ByteVector(4096, 0xab);

    Log log{chip};
    HostMemory dma{log};
    Wire port{log};
    CacheSide caches{log};
    Lifecycle lifecycle{log};
    Fetcher fetcher{log};
    Parser parser{log};
    Requests requests{log};
    Sender send{log};
    Limiter pacing{log};
    Throttler congestion{log};
    Receiver receive{log};
    Router steering{log};
    ReceiveWqes receive_wqes{log};
    Executor executor{log};
    Reporter reporter{log};

private:
    /// A block takes no time, and a timeout is what the QP says, until a test asks for otherwise.
    static NicParams adjusted(const std::function<void(NicParams&)>& adjust) {
        NicParams params;
        params.doorbell_interval = params.wqe_interval = params.cqe_interval = params.unit_wqe =
            params.unit_gather = {};
        params.rss_latency = params.rss_interval = params.pacing = params.pacing_interval = {};
        params.datapath_width = 0;
        params.ack_timer = NicParams::AckTimer::exact;
        adjust(params);
        return params;
    }

    QpListener nobody_;
    Passage passage_;
};

}  // namespace rnicsim::nic::fake
