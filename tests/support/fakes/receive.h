// Fakes of the blocks between the wire and host memory.
#pragma once

#include "models/nic/ports/receive_ports.h"
#include "models/nic/ports/transport_ports.h"
#include "tests/support/fakes/fake.h"

namespace rnicsim::nic::fake {

/// The receive engine, with a latency of 90 ns. Payload has left 10 ns after it is placed.
struct Receiver : Fake, ReceivePath, Loopback {
    using Fake::Fake;

    void resume() override { note("resume"); }
    void resume_queue(const QueuePair& /*queue*/) override { note("resume"); }
    void offer_again_at(Time time) override { note("offer_again_at", time / 1ns); }
    void blame(Stall /*stall*/) override {}
    [[nodiscard]] std::uint64_t frame_serial() const override { return serial; }
    bool has_context(QueuePair& /*qp*/) override { return true; }
    bool has_translations(const Extents& /*extents*/) override { return translates; }
    void next_destination() override {}
    pcie::WriteTimes place(const Extents& extents, ByteView payload) override {
        note("place", hex(extents.front().address), payload.size());
        placed.assign(payload.begin(), payload.end());
        return {now() + 10ns};
    }
    void note_executed(const Incoming& /*request*/, Milestone /*done*/) const override {}
    void note_landed(const QueuePair& /*qp*/, Piece /*piece*/, const pcie::WriteTimes& /*times*/) const override {}
    [[nodiscard]] Time latency() const override { return 90ns; }
    void loop_back(fabric::FramePtr frame, Time /*ready*/, fabric::Urgency /*urgency*/) override {
        note("loop_back", frame->size());
    }
    void loop_back_copy(const fabric::Frame& frame, Time /*ready*/) override { note("loop_back_copy", frame.size()); }

    std::uint64_t serial = 1;
    bool translates = true;
    ByteVector placed;
};

/// Any block that takes frames or packets. `name` tells several apart.
struct Sink : Fake, RoceSink, UnreliableSink, EthernetSink {
    Sink(Log& log, std::string_view own_name) : Fake{log}, name{own_name} {}

    bool on_packet(const Incoming& packet) override { return take(packet.packet.headers.psn.value()); }
    bool on_packet(QueuePair& /*qp*/, const Incoming& packet) override { return on_packet(packet); }
    bool on_multicast(const Incoming& datagram) override { return on_packet(datagram); }
    bool on_frame(ByteView frame, Time /*arrived*/) override { return take(frame.size()); }
    [[nodiscard]] bool take(std::size_t psn_or_size) const {
        note(name, psn_or_size);
        return accepts;
    }

    std::string_view name;
    bool accepts = true;
};

struct Router : Fake, FrameSteering {
    using Fake::Fake;

    [[nodiscard]] bool works_ahead() const override { return true; }
    void start(std::uint64_t serial, ByteView /*frame*/) override { note("start_steering", serial); }
    const Route* route(std::uint64_t /*serial*/, ByteView /*frame*/) override { return answer ? &*answer : nullptr; }

    std::optional<Route> answer;
};

/// Each receive WQE has `room` bytes at 0x9000.
struct ReceiveWqes : Fake, ReceiveWqeSupply {
    using Fake::Fake;

    Supply claim(QueuePair& /*qp*/, Time /*arrived*/) override { return supply; }
    abi::Syndrome locate(QueuePair& /*qp*/, std::uint64_t offset, std::uint32_t length, Extents& out) override {
        out.push_back({0x9000 + offset, length});
        return offset + length <= room ? abi::Syndrome::none : abi::Syndrome::local_length;
    }
    Supply claim_early(QueuePair& /*qp*/, std::uint32_t /*before*/, Time /*arrived*/) override { return supply; }
    bool locate_early(QueuePair& qp, std::uint32_t /*before*/, std::uint64_t offset, std::uint32_t length,
                      Extents& out) override {
        return locate(qp, offset, length, out) == abi::Syndrome::none;
    }
    std::uint16_t release(QueuePair& /*qp*/) override { return released++; }
    void look_again(QueuePair& qp) override { note("look_again", qp.number); }

    Supply supply = Supply::ready;
    std::uint32_t room = 2048;
    std::uint16_t released = 0;
};

/// The blocks behind the responder.
struct Executor : Fake, MessagePlacer, AtomicExecutor, ResponseSink {
    using Fake::Fake;

    Outcome place(QueuePair& /*qp*/, const Incoming& request, Placed& placed) override {
        note("execute", request.packet.headers.psn.value());
        placed.times.sent = now() + 10ns;
        return outcome;
    }
    Outcome place_early(QueuePair& qp, const Incoming& request, std::uint32_t /*receives_before*/,
                        Placed& placed) override {
        return place(qp, request, placed);
    }
    Outcome pass(QueuePair& /*qp*/, const wire::RoceHeaders& headers, std::uint32_t /*size*/) override {
        note("pass", headers.psn.value());
        return outcome;
    }
    void abandon(QueuePair& qp) override { note("abandon", qp.number); }
    Outcome execute(QueuePair& /*qp*/, const wire::RoceHeaders& request, std::uint64_t& original) override {
        note("execute_atomic", request.psn.value());
        original = word++;
        return outcome;
    }
    void acknowledge(QueuePair& /*qp*/, wire::Psn psn, std::uint8_t syndrome, Time ready) override {
        note("acknowledge", psn.value(), hex(syndrome), "at", ready / 1ns);
    }
    void answer(QueuePair& qp, const wire::RocePacket& request, std::uint8_t syndrome, Time ready) override {
        acknowledge(qp, request.headers.psn, syndrome, ready);
    }
    void respond(QueuePair& /*qp*/, const Response& response) override {
        note("respond", response.psn.value(), response.original);
    }
    void give_up(QueuePair& /*qp*/, wire::Psn psn, std::uint8_t syndrome,
                 std::optional<abi::EventType> /*event*/) override {
        note("give_up", psn.value(), hex(syndrome));
    }
    void drop_from(QueuePair& /*qp*/, wire::Psn psn) override { note("drop_from", psn.value()); }

    Outcome outcome = Outcome::done;
    std::uint64_t word = 41;
};

}  // namespace rnicsim::nic::fake
