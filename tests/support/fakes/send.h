// Fakes of the blocks between a doorbell and the wire.
#pragma once

#include "models/nic/ports/send_ports.h"
#include "tests/support/fakes/fake.h"

namespace rnicsim::nic::fake {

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

}  // namespace rnicsim::nic::fake
