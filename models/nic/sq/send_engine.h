// The back of the SQ engine. Whenever it is free and has buffer, it lets the scheduler choose a QP and takes one packet
// of it through the rate limiter, context and key lookup, payload DMA and the datapath, to the port or back into this
// NIC.
#pragma once

#include "models/fabric/port_interfaces.h"
#include "models/nic/blocks/send_scheduler.h"
#include "models/nic/context/nic_module.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/receive_ports.h"
#include "models/nic/ports/send_ports.h"
#include "sim/kernel/timed_queue.h"
#include "sim/measure/pipeline.h"

namespace rnicsim::nic {

class SendEngine final : public NicModule, public SendPath, public SendBuffer, public QpListener {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<fabric::Transmitter> port{"port"};
    Port<Loopback> loopback{"loopback"};
    Port<CacheLookup> caches{"caches"};
    Port<RequestSource> requests{"requests"};
    Port<PacketSource> responses{"responses"};
    Port<PacingGate> pacing{"pacing"};
    Port<CongestionGate> congestion{"congestion"};

    SendEngine(const sc_core::sc_module_name& module_name, Chip& chip);

    void notice(QueuePair& qp) override;
    void begin_packet(Outgoing& packet, wire::RoceHeaders headers, std::uint32_t payload_size) override;
    void begin_raw_frame(Outgoing& packet, std::uint32_t size) override;
    [[nodiscard]] bool responses_have_left(const QueuePair& qp) const override;
    void send_at_once(const wire::RoceHeaders& headers, ByteView telemetry, std::uint8_t priority, Time ready) override;
    void on_sent(std::uint8_t priority, std::uint32_t size) override;
    void on_reset(QueuePair& qp) override;
    void on_modify(QueuePair& qp, abi::QpState before) override;

private:
    /// A request packet whose leaving somebody waits for.
    struct Departure {
        std::uint64_t place = 0;  ///< In its priority's order.
        Ref<QueuePair> qp;
        std::uint64_t end_psn = 0;
        Piece piece;
    };

    /// Each priority, and loopback, has its own share of the buffer, so that a pause on one does not stop the others.
    struct PriorityQueue {
        std::optional<BlockHandle<SendScheduler>> scheduler;
        std::size_t waiting_qps = 0;
        Bytes buffered;
        Depth depth;
        Fifo<Pool<Outgoing>::Handle> gathering;
        std::uint64_t handed_over = 0;
        std::uint64_t left = 0;
        Fifo<Departure> departures;
    };

    void charge(PriorityQueue& queue, Bytes size) {
        queue.buffered += size;
        queue.depth.add(now(), size);
    }
    void review(std::uint8_t priority);
    void choose();
    std::uint8_t next_priority();
    QueuePair& ask_scheduler(std::uint8_t priority);
    bool has_request(QueuePair& qp);
    bool has_work(QueuePair& qp);
    /// Returns when the packet's lookup begins, or nothing if there turns out to be no packet.
    std::optional<Time> take_packet(QueuePair& qp, Outgoing& packet);
    /// Starts the passage of a packet that has just been chosen, and that its rate has `allowed` since that time.
    void note_choice(QueuePair& qp, Outgoing& packet, Time allowed);
    void on_looked_up(Pool<Outgoing>::Handle packet);
    void gather(Outgoing& packet);
    /// For a packet with some of its payload in device memory.
    void gather_from_chip(Outgoing& packet);
    void on_gathered(Outgoing& packet, pcie::ReadTimes times);
    void hand_over(Outgoing& packet);
    /// Returns when a frame whose payload is here from `gathered` on is at the port.
    Time through_datapath(fabric::Frame& frame, Time gathered);
    void transmit(fabric::FramePtr frame, std::uint8_t priority, Time ready, fabric::Urgency urgency);
    void on_departure(const Departure& departure, std::uint8_t priority, std::uint32_t size);

    Pool<Outgoing> packets_;
    std::array<PriorityQueue, wire::priorities + 1> queues_;
    unsigned ready_priorities_ = 0;  ///< A bit for each that has a QP waiting and room in its buffer.
    unsigned last_priority_ = 0;
    fabric::WeightedTurns turns_{chip_.network.ets_weights};
    Bytes gathering_;       ///< With ETS, what all priorities together have chosen and not yet read.
    Time bus_clears_at_{};  ///< And when the reads that are under way will no longer hold a new one up.
    std::uint16_t ip_id_ = 0;
    Resource engine_;
    Time stalled_until_{};  ///< The engine holds a paced packet until the rate limiter takes it.
    Pipeline datapath_;
    Alarm alarm_;
    TimedQueue<Pool<Outgoing>::Handle> lookups_;
    Fifo<Outgoing*> reading_;
    pcie::ReadDone payload_read_;
    Counter loopback_packets_;
};

}  // namespace rnicsim::nic
