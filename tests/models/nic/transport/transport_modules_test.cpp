// The modules of the transport, each alone. QPs have an MTU of 1024 and start at PSN 100.
#include "models/nic/transport/atomic_unit.h"
#include "models/nic/transport/packet_dispatcher.h"
#include "models/nic/transport/placement.h"
#include "models/nic/transport/requester.h"
#include "models/nic/transport/responder.h"
#include "models/nic/transport/response_queue.h"
#include "models/nic/transport/unreliable_receiver.h"
#include "tests/support/nic_rig.h"

namespace rnicsim::nic::fake {
namespace {

struct RequesterRig : Rig {
    RequesterRig() {
        requester.fetcher(fetcher);
        requester.send(send);
        requester.receive(receive);
        requester.congestion(congestion);
        requester.completions(reporter);
        requester.qps(qps);
        qps.listeners(requester);
        send.notes_notices = false;
    }
    /// Adds an operation to the WQE at `index`.
    Wqe& add(QueuePair& qp, std::uint64_t index, abi::WqeOpcode opcode, std::uint32_t length, bool is_last = true) {
        auto handle = chip.wqes.take();
        Wqe& wqe = *handle = {.index = index,
                              .blocks = 1,
                              .opcode = opcode,
                              .flags = abi::wqe_signalled,
                              .length = length,
                              .sges = {{region, length, key}},
                              .is_last_part = is_last};
        requester.accept(qp, std::move(handle));
        as_owner(qp.sq).parsed = index + 1;
        return wqe;
    }
    Calls send_all(QueuePair& qp) {
        while (requester.can_send(qp)) {
            Outgoing outgoing;
            requester.next_packet(qp, outgoing);
        }
        return calls();
    }
    Calls answer(QueuePair& qp, std::uint32_t psn, std::uint8_t syndrome = wire::syndrome::ack) {
        Incoming ack = packet(qp, "acknowledge", psn);
        ack.packet.headers.syndrome = syndrome;
        REQUIRE(requester.on_packet(qp, ack));
        return calls();
    }

    Requester requester{"requester", chip};
};

constexpr abi::WqeOpcode write_opcode = abi::WqeOpcode::write;

Incoming aimed(Incoming request, Address address, std::uint32_t length) {
    request.packet.headers.remote_address = address;
    request.packet.headers.remote_key = Rig::key;
    request.packet.headers.message_length = length;
    return request;
}

}  // namespace

TEST_CASE("the requester cuts a WQE into packets and goes back after a NAK or a timeout until its retries run out") {
    RequesterRig rig;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        rig.add(qp, 0, write_opcode, 2500);
        rig.add(qp, 1, abi::WqeOpcode::send, 8);
        CHECK(rig.send_all(qp) == Calls{"0 write_first 100 1024 -", "0 write_middle 101 1024 -",
                                        "0 write_last 102 452 ack", "0 send_only 103 8 ack"});
        CHECK(rig.answer(qp, 102, wire::syndrome::sequence_error) == Calls{"0 rewind 1"});
        CHECK(rig.send_all(qp) == Calls{"0 write_last 102 452 ack", "0 send_only 103 8 ack"});
        rig.until(1us);
        CHECK(rig.answer(qp, 102) == Calls{"1000 complete_send 0 0x0"});
        CHECK(rig.until(10us) == Calls{"9192 rewind 1"});
        CHECK(rig.send_all(qp) == Calls{"10000 send_only 103 8 ack"});
        CHECK(rig.until(30us) == Calls{"18192 complete_send 1 0x15"});
        CHECK(qp.state() == abi::QpState::error);
    });
}

TEST_CASE("one late RNR NAK is no deadlock but three in a row while no software runs are") {
    RequesterRig rig;
    rig.attributes.rnr_retry = 7;  // for ever
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        rig.add(qp, 0, abi::WqeOpcode::send, 8);
        WakeQueue& queue = rig.kernel.queue();
        Thread& software = rig.kernel.current();
        std::vector<bool> is_deadlocked;
        // The peer is an alarm, since this thread's waking would count as software that may have posted a receive.
        std::optional<Alarm> peer;
        peer.emplace(queue, [&] {
            rig.send_all(qp);
            rig.answer(qp, 100, wire::syndrome::rnr | 1U);  // a wait of 10 us
            is_deadlocked.push_back(queue.next() == nullptr);
            if (is_deadlocked.size() < 4) {
                peer->wake_by(queue.now() + 15us);
            } else {
                software.wake_by(queue.now());
            }
        });
        peer->wake_by(queue.now());
        software.block("four RNR NAKs");
        // The count begins once a whole RNR wait has ended, and so with the second.
        CHECK(is_deadlocked == std::vector<bool>{false, false, false, true});
    });
}

TEST_CASE("a reset ends what is measured of an RNR wait") {
    RequesterRig rig;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        rig.add(qp, 0, abi::WqeOpcode::send, 8);
        rig.send_all(qp);
        rig.answer(qp, 100, wire::syndrome::rnr | 1U);
        rig.until(1us);
        rig.move(qp, abi::QpState::reset);
        CHECK(qp.tally.not_ready.read(50us) == 1us);
        CHECK(qp.tally.recovering.read(50us) == 1us);
    });
}

TEST_CASE("the operations of one WQE keep their fence and go on in SQD and share one completion") {
    RequesterRig rig;
    rig.attributes.drain_event = 1;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        rig.add(qp, 0, abi::WqeOpcode::read, 16, false);
        rig.add(qp, 0, write_opcode, 8).flags |= abi::wqe_fence;
        rig.add(qp, 1, write_opcode, 4);
        CHECK(rig.send_all(qp) == Calls{"0 read_request 100 0 ack"});
        rig.move(qp, abi::QpState::sq_drain);
        REQUIRE(rig.requester.on_packet(qp, rig.packet(qp, "read_response_only", 100, 16)));
        CHECK(rig.send_all(qp) == Calls{"0 place 0x8000 16", "0 write_only 101 8 ack"});
        CHECK(rig.answer(qp, 101) == Calls{"0 complete_send 0 0x0", "0 raise 0x3 1"});
    });
}

TEST_CASE("an operation that fails completes its whole WQE once and the WQEs after it are flushed once each") {
    RequesterRig rig;
    rig.run([&] {
        for (const std::uint32_t failing_psn : {100U, 101U, 102U}) {
            QueuePair& qp = rig.ready_qp(failing_psn);
            for (std::uint64_t part = 0; part < 6; ++part) {
                rig.add(qp, part / 3, write_opcode, 8, part % 3 == 2);
            }
            rig.send_all(qp);
            CHECK(rig.answer(qp, failing_psn, wire::syndrome::access_error) ==
                  Calls{"0 complete_send 0 0x13", "0 complete_send 1 0x5"});
        }
    });
}

TEST_CASE("the dispatcher gives each packet from a QP's peer to its transport and drops a stranger's") {
    Rig rig;
    Sink requester{rig.log, "requester"};
    Sink responder{rig.log, "responder"};
    Sink unreliable{rig.log, "unreliable"};
    PacketDispatcher dispatcher{"dispatcher", rig.chip};
    dispatcher.requester(requester);
    dispatcher.responder(responder);
    dispatcher.unreliable(unreliable);
    dispatcher.congestion(rig.congestion);
    dispatcher.events(rig.reporter);
    rig.run([&] {
        const QueuePair& rc = rig.ready_qp(2);
        const QueuePair& uc = rig.ready_qp(3, abi::QpType::uc);
        Incoming marked = rig.packet(rc, "send_only", 1);
        marked.packet.headers.traffic_class = wire::ecn::congested;
        Incoming stranger = rig.packet(rc, "send_only", 9);
        stranger.packet.headers.source_ip = wire::gid_of(0x7f00'0003);
        for (const Incoming& each : {marked, rig.packet(rc, "acknowledge", 2), rig.packet(uc, "uc_send_only", 3),
                                     rig.packet(rc, "cnp", 0), stranger, rig.packet(uc, "send_only", 9)}) {
            CHECK(dispatcher.on_packet(each));
        }
        CHECK(rig.calls() ==
              Calls{"0 responder 1", "0 on_marked_packet 2", "0 requester 2", "0 unreliable 3", "0 on_notification 2"});
        CHECK(rig.counter("rx_steer_missed_packets") == 2);

        responder.accepts = false;  // a packet that will be offered again must not be counted twice
        CHECK_FALSE(dispatcher.on_packet(marked));
        CHECK(rig.calls() == Calls{"0 responder 1"});
    });
}

TEST_CASE("the responder executes each PSN once and answers a gap once and a repeated atomic from its memory") {
    Rig rig;
    Responder responder{"responder", rig.chip};
    responder.receive(rig.receive);
    responder.placement(rig.executor);
    responder.atomics(rig.executor);
    responder.responses(rig.executor);
    rig.qps.listeners(responder);
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        const auto offer = [&](std::string_view opcode, std::uint32_t psn) {
            Incoming request = rig.packet(qp, opcode, psn);
            request.packet.headers.ack_request = true;
            REQUIRE(responder.on_packet(qp, request));
            return rig.calls();
        };
        CHECK(offer("send_only", 100) == Calls{"0 execute 100", "0 acknowledge 100 0x0 at 10"});
        CHECK(offer("send_only", 102) == Calls{"0 acknowledge 101 0x60 at 0"});
        CHECK(offer("send_only", 103).empty());
        CHECK(offer("fetch_add", 101) == Calls{"0 execute_atomic 101", "0 respond 101 41"});
        CHECK(offer("fetch_add", 101) == Calls{"0 drop_from 101", "0 respond 101 41"});
        CHECK(offer("send_only", 100) == Calls{"0 acknowledge 101 0x0 at 0"});
        rig.executor.outcome = Outcome::no_receive;
        CHECK(offer("send_only", 102) == Calls{"0 execute 102", "0 acknowledge 102 0x21 at 0"});
        rig.executor.outcome = Outcome::access_error;
        CHECK(offer("write_only", 102) == Calls{"0 execute 102", "0 give_up 102 0x62"});
    });
}

TEST_CASE("the response queue sends an ACK at once unless a READ is before it and fails the QP after its NAK") {
    Rig rig;
    ResponseQueue queue{"response_queue", rig.chip};
    queue.send(rig.send);
    queue.events(rig.reporter);
    queue.qps(rig.lifecycle);
    rig.send.notes_notices = false;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        queue.acknowledge(qp, wire::Psn{100}, wire::syndrome::ack, 10ns);
        CHECK(rig.calls() == Calls{"0 acknowledge 100 priority 0 at 30"});

        queue.respond(
            qp, {.psn = wire::Psn{101}, .kind = wire::Operation::read_response, .remaining = {0x8000, 1500, Rig::key}});
        queue.acknowledge(qp, wire::Psn{103}, wire::syndrome::ack, {});
        queue.give_up(qp, wire::Psn{104}, wire::syndrome::access_error, abi::EventType::qp_access_error);
        CHECK(rig.calls().empty());
        while (!qp.responses->waiting.empty()) {
            Outgoing packet;
            REQUIRE(queue.next_packet(qp, packet));
        }
        CHECK(rig.calls() == Calls{"0 read_response_first 101 1024 -", "0 read_response_last 102 476 -",
                                   "0 acknowledge 104 0 -", "0 raise 0x11 1", "0 fail 1"});
        CHECK(rig.send.last.syndrome == wire::syndrome::access_error);
    });
}

TEST_CASE("placement puts each packet after the one before and refuses what is out of order or out of range") {
    Rig rig;
    Placement placement{"placement", rig.chip};
    placement.receive(rig.receive);
    placement.receive_wqes(rig.receive_wqes);
    placement.completions(rig.reporter);
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        const auto place = [&](const Incoming& request) {
            Placed placed;
            return placement.place(qp, request, placed);
        };
        CHECK(place(aimed(rig.packet(qp, "write_first", 0, 1024), 0x8010, 1030)) == Outcome::done);
        CHECK(place(rig.packet(qp, "send_last", 1, 6)) == Outcome::invalid_request);
        CHECK(place(rig.packet(qp, "write_last", 1, 6)) == Outcome::done);
        CHECK(place(rig.packet(qp, "send_first", 2, 1024)) == Outcome::done);
        rig.receive.translates = false;
        CHECK(place(rig.packet(qp, "send_last", 3, 5)) == Outcome::waits);
        rig.receive.translates = true;
        CHECK(place(rig.packet(qp, "send_last", 3, 5)) == Outcome::done);
        CHECK(place(aimed(rig.packet(qp, "write_only", 4, 8), 0xbffc, 8)) == Outcome::access_error);
        rig.receive_wqes.supply = Supply::none;
        CHECK(place(rig.packet(qp, "send_only", 4, 8)) == Outcome::no_receive);
        CHECK(rig.calls() == Calls{"0 place 0x8010 1024", "0 place 0x8410 6", "0 place 0x9000 1024", "0 place 0x9400 5",
                                   "0 complete_receive 0 1029"});
    });
}

TEST_CASE("the atomic unit reads once for each frame and writes the sum or only a swap that matches") {
    Rig rig;
    AtomicUnit unit{"atomic_unit", rig.chip};
    unit.dma(rig.dma);
    unit.receive(rig.receive);
    store(rig.dma.memory, 0x8008, std::uint64_t{40});
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        std::uint64_t original = 0;
        const auto execute = [&](std::string_view opcode, Address address) {
            wire::RoceHeaders request = aimed(rig.packet(qp, opcode, 0), address, 0).packet.headers;
            request.operand = 2;
            return unit.execute(qp, request, original);
        };
        CHECK(execute("fetch_add", 0x8004) == Outcome::invalid_request);
        CHECK(execute("fetch_add", 0x8008) == Outcome::waits);
        CHECK(execute("fetch_add", 0x8008) == Outcome::waits);
        CHECK(rig.until(1us) == Calls{"0 read payload 0x8008 8", "501 resume"});
        CHECK(execute("fetch_add", 0x8008) == Outcome::done);
        CHECK((original == 40 && load<std::uint64_t>(rig.receive.placed) == 42));

        ++rig.receive.serial;
        CHECK(execute("compare_swap", 0x8008) == Outcome::waits);
        rig.until(2us);
        CHECK(execute("compare_swap", 0x8008) == Outcome::done);
        CHECK(rig.calls().empty());
    });
}

TEST_CASE("the unreliable receiver gives up a UC message at a gap and puts a datagram behind its IP header") {
    Rig rig;
    UnreliableReceiver receiver{"unreliable_receiver", rig.chip};
    receiver.receive(rig.receive);
    receiver.placement(rig.executor);
    receiver.receive_wqes(rig.receive_wqes);
    receiver.completions(rig.reporter);
    receiver.qps(rig.lifecycle);
    rig.qps.listeners(receiver);
    rig.run([&] {
        QueuePair& uc = rig.ready_qp(1, abi::QpType::uc);
        QueuePair& ud = rig.ready_qp(2, abi::QpType::ud);
        for (const std::uint32_t psn : {100U, 101U, 103U}) {
            CHECK(receiver.on_packet(uc, rig.packet(uc, "uc_send_middle", psn)));
        }
        CHECK(rig.calls() == Calls{"0 execute 100", "0 execute 101", "0 abandon 1", "0 execute 103"});

        Incoming datagram = rig.packet(ud, "ud_send", 0, 64);
        datagram.packet.ip_header = ByteView{rig.payload}.first(20);
        CHECK(receiver.on_packet(ud, datagram));
        datagram.packet.headers.qkey = 1;
        CHECK(receiver.on_packet(ud, datagram));
        CHECK(rig.calls() == Calls{"0 place 0x9014 20", "0 place 0x9028 64", "0 complete_receive 0 104"});
        CHECK(rig.counter("qkey_violations") == 1);
    });
}

}  // namespace rnicsim::nic::fake
