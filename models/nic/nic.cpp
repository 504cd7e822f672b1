#include "models/nic/nic.h"

#include "models/nic/cache/caches.h"
#include "models/nic/completion/coalescer.h"
#include "models/nic/completion/completion_engine.h"
#include "models/nic/completion/event_queues.h"
#include "models/nic/congestion/congestion.h"
#include "models/nic/control/control_core.h"
#include "models/nic/control/qp_manager.h"
#include "models/nic/control/tables.h"
#include "models/nic/pacing/pacing.h"
#include "models/nic/rq/frame_receiver.h"
#include "models/nic/rq/receive_engine.h"
#include "models/nic/rq/receive_queues.h"
#include "models/nic/rss/steering.h"
#include "models/nic/sq/doorbells.h"
#include "models/nic/sq/send_engine.h"
#include "models/nic/sq/wqe_fetcher.h"
#include "models/nic/sq/wqe_parser.h"
#include "models/nic/transport/atomic_unit.h"
#include "models/nic/transport/packet_dispatcher.h"
#include "models/nic/transport/placement.h"
#include "models/nic/transport/requester.h"
#include "models/nic/transport/responder.h"
#include "models/nic/transport/response_queue.h"
#include "models/nic/transport/unreliable_receiver.h"

namespace rnicsim::nic {

namespace {

BusAddress in_device_memory(std::uint32_t offset_in_bar) {
    return abi::device_memory_address + offset_in_bar - abi::device_memory_in_bar;
}

}  // namespace

struct Nic::Blocks {
    Blocks(Scope& scope, const NicParams& params, const Board& board, fabric::FramePool& frames)
        : chip{scope, params, board.mac, board.port_rate, frames, board.network},
          core{"control_core", chip, board.firmware_clock} {}

    void bind_outside(Nic& nic);
    void bind_send_side();
    void bind_transport();
    void bind_receive_side();
    void bind_control();

    Chip chip;
    Doorbells doorbells{"doorbells", chip};
    WqeFetcher fetcher{"wqe_fetcher", chip};
    WqeParser parser{"wqe_parser", chip};
    Pacing pacing{"pacing", chip};
    Congestion congestion{"congestion", chip};
    SendEngine send{"send_engine", chip};

    Requester requester{"requester", chip};
    PacketDispatcher dispatcher{"packet_dispatcher", chip};
    Responder responder{"responder", chip};
    ResponseQueue responses{"response_queue", chip};
    UnreliableReceiver unreliable{"unreliable_receiver", chip};
    Placement placement{"placement", chip};
    AtomicUnit atomics{"atomic_unit", chip};

    ReceiveEngine receive{"receive_engine", chip};
    ReceiveQueues receive_queues{"receive_queues", chip};
    Steering steering{"steering", chip};
    FrameReceiver frame_receiver{"frame_receiver", chip};
    Coalescer coalescer{"coalescer", chip};
    CompletionEngine completions{"completion_engine", chip};
    EventQueues events{"event_queues", chip};

    Caches caches{"caches", chip};
    QpManager qps{"qp_manager", chip};
    Tables tables{"tables", chip};
    ControlCore core;
};

void Nic::Blocks::bind_outside(Nic& nic) {
    for (Port<pcie::Dma>* each : {&doorbells.dma, &fetcher.dma, &send.dma, &atomics.dma, &receive.dma,
                                  &receive_queues.dma, &completions.dma, &events.dma, &caches.dma, &core.dma}) {
        each->bind(nic.dma);
    }
    send.port(nic.port);
    receive.port(nic.port);
    tables.port(nic.port);
}

void Nic::Blocks::bind_send_side() {
    doorbells.caches(caches);
    doorbells.send_wqes(fetcher);
    doorbells.receive_wqes(receive_queues);
    doorbells.cqs(completions);
    doorbells.eqs(events);

    fetcher.parser(parser);
    fetcher.requester(requester);
    fetcher.pacing(pacing);
    fetcher.caches(caches);

    send.loopback(receive);
    send.caches(caches);
    send.requests(requester);
    send.responses(responses);
    send.pacing(pacing);
    send.congestion(congestion);

    pacing.send(send);
    congestion.send(send);
}

void Nic::Blocks::bind_transport() {
    requester.fetcher(fetcher);
    requester.send(send);
    requester.receive(receive);
    requester.congestion(congestion);
    requester.completions(completions);
    requester.qps(qps);

    dispatcher.requester(requester);
    dispatcher.responder(responder);
    dispatcher.unreliable(unreliable);
    dispatcher.congestion(congestion);
    dispatcher.events(events);

    responder.receive(receive);
    responder.placement(placement);
    responder.atomics(atomics);
    responder.responses(responses);

    responses.send(send);
    responses.events(events);
    responses.qps(qps);

    unreliable.receive(receive);
    unreliable.placement(placement);
    unreliable.receive_wqes(receive_queues);
    unreliable.completions(completions);
    unreliable.qps(qps);

    placement.receive(receive);
    placement.receive_wqes(receive_queues);
    placement.completions(completions);

    atomics.receive(receive);
}

void Nic::Blocks::bind_receive_side() {
    receive.caches(caches);
    receive.roce(dispatcher);
    receive.ethernet(frame_receiver);
    receive.steering(steering);
    receive.completions(completions);
    receive.send_buffer(send);

    receive_queues.parser(parser);
    receive_queues.caches(caches);
    receive_queues.receive(receive);
    receive_queues.completions(completions);
    receive_queues.coalescer(coalescer);
    receive_queues.events(events);

    steering.receive(receive);

    frame_receiver.receive(receive);
    frame_receiver.steering(steering);
    frame_receiver.receive_wqes(receive_queues);
    frame_receiver.coalescer(coalescer);
    frame_receiver.events(events);
    frame_receiver.qps(qps);

    coalescer.completions(completions);
    completions.caches(caches);
    completions.events(events);
    completions.qps(qps);
}

void Nic::Blocks::bind_control() {
    core.events(events);

    tables.qps(qps);
    tables.caches(caches);
    tables.cqs(completions);
    tables.eqs(events);
    tables.shared_queues(receive_queues);
    tables.steering(steering);
    tables.coalescing(coalescer);
    tables.rates(pacing);
    tables.wqe_handlers(parser);

    // The requester offers the QP to the send engine, so the blocks that could hold it back come before it. The
    // receive queues come after it, so that a QP in error flushes its sends before its receives.
    for (QpListener* each : std::initializer_list<QpListener*>{
             &fetcher, &parser, &send, &dispatcher, &responder, &responses, &unreliable, &placement, &atomics,
             &coalescer, &congestion, &pacing, &requester, &receive_queues}) {
        qps.listeners(*each);
    }
}

Nic::Nic(const sc_core::sc_module_name& name, Scope& scope, const NicParams& params, const Board& board,
         fabric::FramePool& frames)
    : sc_module{name}, blocks_{std::make_unique<Blocks>(scope, params, board, frames)} {
    blocks_->bind_outside(*this);
    blocks_->bind_send_side();
    blocks_->bind_transport();
    blocks_->bind_receive_side();
    blocks_->bind_control();
}

Nic::~Nic() = default;

platform::EmbeddedCore& Nic::core() { return blocks_->core; }

platform::NicTables& Nic::tables() { return blocks_->tables; }

std::vector<std::string> Nic::waiting_qps() const {
    std::vector<std::string> lines;
    blocks_->chip.qps.for_each([&](const QueuePair& qp) {
        if (const std::string what = Requester::waits_for(qp); !what.empty()) {
            lines.push_back(fmt::format("{}: QP {:#x} waits for {}", blocks_->chip.scope.name, qp.number, what));
        }
    });
    return lines;
}

QpTally Nic::tally_of(std::uint32_t qp) const { return blocks_->chip.qps[qp].tally; }

void Nic::observe_payload(std::uint32_t qp, PayloadObserver& observer) { blocks_->chip.qps[qp].observer = &observer; }

void Nic::check_ordering(OrderingChecker checker) { blocks_->chip.ordering_checker = std::move(checker); }

bool Nic::has_dealt_with(Time time) const { return blocks_->receive.oldest_arrival() > time; }

void Nic::bar_write(std::uint32_t offset, ByteView bytes, Time service) {
    if (offset >= abi::device_memory_in_bar) {
        blocks_->chip.memory.write(in_device_memory(offset), bytes);
    } else if (offset / page_size >= abi::uar::first) {
        blocks_->doorbells.write(offset, bytes, service);
    } else {
        blocks_->core.write_register(offset, load<Be32>(bytes));
    }
}

void Nic::bar_read(std::uint32_t offset, ByteSpan bytes) {
    if (offset >= abi::device_memory_in_bar) {
        blocks_->chip.memory.read(in_device_memory(offset), bytes);
    } else {
        copy_bytes(view_of(Be32{blocks_->core.read_register(offset)}), bytes);
    }
}

void Nic::on_sent(std::uint8_t priority, std::uint32_t size) { blocks_->send.on_sent(priority, size); }

void Nic::on_link(bool up) { blocks_->events.raise(abi::EventType::port_change, up ? 1 : 0); }

void Nic::on_frame(fabric::FramePtr frame) { blocks_->receive.on_frame(std::move(frame)); }

}  // namespace rnicsim::nic
