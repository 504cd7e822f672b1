// A fake for each interface at which the NIC's modules meet. Each notes the calls that it gets in one shared log, and
// answers with what the test has put in its members.
#pragma once

#include <fmt/core.h>

#include "models/fabric/port_interfaces.h"
#include "models/nic/context/chip.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/ports/table_ports.h"
#include "models/nic/ports/transport_ports.h"
#include "sim/kernel/timed_queue.h"

namespace rnicsim::nic::fake {

/// Lines such as "20 notice 1": the time in nanoseconds, the call, and its arguments. A QP is given by its number.
using Calls = std::vector<std::string>;

struct Log {
    Chip& chip;
    Calls calls;
};

class Fake {
public:
    explicit Fake(Log& log) : log_{log} {}

protected:
    template <class... Arguments>
    void note(std::string_view call, const Arguments&... arguments) const {
        std::string line = fmt::format("{} {}", now() / 1ns, call);
        ((line += fmt::format(" {}", arguments)), ...);
        log_.calls.push_back(line);
    }
    [[nodiscard]] Time now() const { return log_.chip.now(); }
    [[nodiscard]] Chip& chip() const { return log_.chip; }

private:
    Log& log_;
};

/// Any enumerator, as a word of the log.
template <class Enum>
std::string hex(Enum value) {
    return fmt::format("{:#x}", static_cast<unsigned>(value));
}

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

struct Fetcher : Fake, WqeSupply {
    using Fake::Fake;

    void on_doorbell(QueuePair& qp, const PushedWqe& wqe, bool is_whole) override {
        note(is_whole ? "blueflame" : "doorbell", qp.number, load<abi::ControlSegment>(wqe).index.value());
    }
    void refill(QueuePair& /*qp*/) override {}
    void rewind(QueuePair& qp) override { note("rewind", qp.number); }
    void recall_to_send(QueuePair& /*qp*/, const Wqe& /*wqe*/) override {}
    void recall_to_resend(QueuePair& /*qp*/, const Wqe& /*wqe*/) override {}
    void retire(QueuePair& /*qp*/, const Wqe& /*wqe*/, bool /*is_needed*/) override {}
};

/// Takes `each` for a WQE, one after the other, and makes one operation of it.
struct Parser : Fake, WqeParsing {
    using Fake::Fake;

    Timing parse_send(const QueuePair& /*qp*/, ByteView bytes, const WqePlace& place, Operations& out) override {
        note("parse", place.index, bytes.size());
        *out.emplace_back(chip().wqes.take()) = {.index = place.index};
        return occupy();
    }
    Timing occupy() override {
        const Time start = std::max(now(), free_at);
        free_at = start + each;
        return {start, free_at, free_at};
    }

    Time each{};
    Time free_at{};
};

/// The requester. To the send engine, it gives the payloads in `to_send` as raw frames that `engine` begins.
struct Requests : Fake, RequestQueue, RequestSource {
    using Fake::Fake;

    void accept(QueuePair& qp, Pool<Wqe>::Handle wqe) override { note("accept", qp.number, wqe->index); }
    void settle(QueuePair& /*qp*/) override {}
    [[nodiscard]] bool can_send(const QueuePair& qp) const override {
        return to_send.contains(qp.number) && !to_send.at(qp.number).empty();
    }
    bool next_packet(QueuePair& qp, Outgoing& packet) override {
        note("next_packet", qp.number);
        packet.extents.push_back(to_send.at(qp.number).pop());
        packet.end_psn = ++packets;
        engine->begin_raw_frame(packet, packet.extents.front().length);
        return true;
    }
    void on_left(QueuePair& qp, std::uint64_t end_psn) override { note("on_left", qp.number, end_psn); }

    SendPath* engine = nullptr;
    std::map<std::uint32_t, Fifo<Extent>> to_send;
    std::uint64_t packets = 0;
};

struct Sender : Fake, SendPath, SendBuffer {
    using Fake::Fake;

    void notice(QueuePair& qp) override {
        if (notes_notices) {
            note("notice", qp.number);
        }
    }
    void begin_packet(Outgoing& packet, wire::RoceHeaders headers, std::uint32_t payload_size) override {
        note(headers.info().name, headers.psn.value(), payload_size, headers.ack_request ? "ack" : "-");
        last = headers;
        begin_raw_frame(packet, payload_size);
    }
    void begin_raw_frame(Outgoing& packet, std::uint32_t size) override {
        packet.frame = fabric::make_frame(chip().frames, size);
        packet.payload = packet.frame->bytes();
    }
    [[nodiscard]] bool responses_have_left(const QueuePair& /*qp*/) const override { return true; }
    void send_at_once(const wire::RoceHeaders& headers, ByteView /*telemetry*/, std::uint8_t priority,
                      Time ready) override {
        note(headers.info().name, headers.psn.value(), "priority", priority, "at", ready / 1ns);
        last = headers;
    }
    void on_sent(std::uint8_t priority, std::uint32_t size) override { note("on_sent", priority, size); }

    bool notes_notices = true;
    wire::RoceHeaders last;
};

/// Takes `latency` for each packet.
struct Limiter : Fake, PacingGate {
    using Fake::Fake;

    void resume(QueuePair& qp) override { note("resume_pacing", qp.number); }
    bool permits(QueuePair& /*qp*/) override { return is_open; }
    Charged charge(QueuePair& qp, std::uint32_t frame_size) override {
        note("charge", qp.number, frame_size);
        return {{}, {now(), now(), now() + latency}};
    }

    bool is_open = true;
    Time latency{};
};

struct Throttler : Fake, CongestionGate, CongestionFeedback {
    using Fake::Fake;

    bool permits(QueuePair& /*qp*/) override { return true; }
    Time charge(QueuePair& /*qp*/, std::uint32_t /*frame_size*/) override { return {}; }
    bool window_is_open(QueuePair& /*qp*/) override { return true; }
    void on_departure(QueuePair& qp, std::uint64_t end_psn) override { note("on_departure", qp.number, end_psn); }
    void on_marked_packet(QueuePair& qp) override { note("on_marked_packet", qp.number); }
    void on_notification(QueuePair& qp) override { note("on_notification", qp.number); }
    bool on_request(QueuePair& /*qp*/, const Throttle::InFlight& /*packet*/, bool asks_anyway) override {
        return asks_anyway;
    }
    void on_acknowledged(QueuePair& qp, std::uint64_t end_psn, const Echo& /*echo*/) override {
        note("on_acknowledged", qp.number, end_psn);
    }
    void on_answer(QueuePair& qp, Acknowledgement ack, const Echo& /*echo*/) override {
        note("on_answer", qp.number, ack.bytes.count());
    }
    void on_lost(QueuePair& qp, const LostPacket& /*packet*/, bool /*is_first*/) override {
        note("on_lost", qp.number);
    }
    void on_go_back(QueuePair& qp, std::optional<Loss> /*loss*/) override { note("on_go_back", qp.number); }
};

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
