// Fakes of what both directions use: host memory, the wire, the caches, QP control and completions.
#pragma once

#include "models/fabric/port_interfaces.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "sim/kernel/timed_queue.h"
#include "tests/support/fakes/fake.h"

namespace rnicsim::nic::fake {

/// Host memory in which a read takes 500 ns, and a write has left after 10 ns.
struct HostMemory : Fake, pcie::Dma {
    using Fake::Fake;

    pcie::WriteTimes write(BusAddress address, ByteView bytes, pcie::Attributes attributes) override {
        note("write", name_of(attributes.purpose), hex(address), bytes.size());
        copy_bytes(bytes, ByteSpan{memory}.subspan(address));
        return {now() + 10ns, now() + 100ns, 10ns, 100ns};
    }
    void read(BusAddress address, ByteSpan into, pcie::Attributes attributes, const pcie::ReadDone* done) override {
        note("read", name_of(attributes.purpose), hex(address), into.size());
        copy_bytes(ByteView{memory}.subspan(address), into);
        if (done != nullptr) {
            reads.push(now() + 499ns, done);
        }
    }
    /// As on the real bus, the reader learns when its bytes arrive just before they do.
    void end_read(const pcie::ReadDone& done) const { done({now() + 1ns, 500ns}); }
    void interrupt(std::uint32_t vector) override { note("interrupt", vector); }
    void hold_off_writes(bool on) override { note("hold_off_writes", on); }

    ByteVector memory = ByteVector(0x10000);
    TimedQueue<const pcie::ReadDone*> reads{chip().scope.queue(),
                                            [this](const pcie::ReadDone* done) { end_read(*done); }};
};

struct Wire : Fake, fabric::Transmitter {
    using Fake::Fake;

    void send(fabric::PriorityQueues::Entry entry) override {
        note("send", entry.frame->size(), "at", entry.ready / 1ns);
        frames.push_back(std::move(entry.frame));
    }
    void hold_off(std::uint8_t priorities) override { paused = priorities; }
    [[nodiscard]] bool link_is_up() const override { return true; }

    std::vector<fabric::FramePtr> frames;
    std::uint8_t paused = 0;
};

/// Lookups of QPs miss while `ticket` is ahead of `ended`.
struct CacheSide : Fake, CacheLookup {
    using Fake::Fake;

    Ticket look_up(QueuePair& /*qp*/) override { return ticket; }
    Ticket look_up(const Extents& /*extents*/) override { return 0; }
    Ticket look_up_cq(CacheLine& /*context*/) override { return 0; }
    Ticket read_again(const Extents& wqes, pcie::Purpose purpose) override {
        note("read_again", pcie::name_of(purpose), total_length(wqes));
        return ticket;
    }
    [[nodiscard]] Ticket last_ended() const override { return ended; }
    void then(Ticket /*ticket*/, std::function<void()> action) override { waiting.push_back(std::move(action)); }
    void end_fetch() {
        ended = ticket;
        for (const auto& action : std::exchange(waiting, {})) {
            action();
        }
    }

    Ticket ticket = 0;
    Ticket ended = 0;
    std::vector<std::function<void()>> waiting;
};

struct Lifecycle : Fake, QpControl {
    using Fake::Fake;

    void fail(QueuePair& qp) override { note("fail", qp.number); }
    void fail_send_queue(QueuePair& qp) override { note("fail_send_queue", qp.number); }
    void set_priority(QueuePair& qp, std::uint8_t priority) override { note("set_priority", qp.number, priority); }
};

/// All that reports to software.
struct Reporter : Fake, CompletionSink, FrameCoalescing, EventSink, CqDoorbell, EqDoorbell {
    using Fake::Fake;

    void complete_send(QueuePair& /*qp*/, const Wqe& wqe, abi::Syndrome syndrome) override {
        note("complete_send", wqe.index, hex(syndrome));
    }
    void complete_receive(QueuePair& /*qp*/, std::uint16_t wqe_index, abi::CqeOpcode /*opcode*/, std::uint32_t length,
                          const wire::RoceHeaders& /*headers*/, ByteView /*payload*/) override {
        note("complete_receive", wqe_index, length);
    }
    void complete_frames(QueuePair& qp, const FrameBatch& batch) override {
        note("complete_frames", qp.number, "from", batch.first_wqe, "count", batch.count);
    }
    void fail_receive(QueuePair& /*qp*/, std::uint16_t wqe_index, abi::Syndrome syndrome) override {
        note("fail_receive", wqe_index, hex(syndrome));
    }
    void raise_after_completions(QueuePair& qp, abi::EventType event) override { raise(event, qp.number); }
    [[nodiscard]] Time caught_up_at() const override { return caught_up; }
    void add(QueuePair& qp, const FrameKind& /*kind*/, std::uint16_t wqe_index, const ReceivedFrame& frame) override {
        note("coalesce", qp.number, wqe_index, frame.length, hex(frame.hash));
    }
    void interrupt(QueuePair& /*qp*/) override {}
    void raise_completion(std::uint32_t eq, std::uint32_t cq) override { note("raise_completion", eq, cq); }
    void raise(abi::EventType type, std::uint32_t object) override { note("raise", hex(type), object); }
    bool arm(std::uint32_t uar, const abi::ArmCq& doorbell, Time arrived) override {
        note("arm", uar, doorbell.cq.value(), "arrived", arrived / 1ns);
        return true;
    }
    bool on_doorbell(std::uint32_t uar, const abi::EqDoorbell& doorbell, bool arms) override {
        note(arms ? "arm_eq" : "update_eq", uar, doorbell.eq);
        return true;
    }

    Time caught_up{};
};

}  // namespace rnicsim::nic::fake
