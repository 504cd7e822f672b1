// Takes frames from the receive buffers in order, hands each to the block that deals with it, and writes its payload
// to host memory. It starts on a frame only when the payload of the one before has left and the completion engine has
// caught up, so a slow bus fills the buffer and pauses the sender. A RoCE packet that must wait is parked, with those
// of its QP that follow. Any other frame that must wait holds up all behind it.
#pragma once

#include <deque>

#include "models/fabric/port_interfaces.h"
#include "models/nic/context/nic_module.h"
#include "models/nic/ports/completion_ports.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/receive_ports.h"
#include "models/nic/ports/send_ports.h"
#include "models/nic/rq/receive_buffer.h"
#include "sim/kernel/timed_queue.h"
#include "sim/kernel/wait_gauge.h"
#include "sim/measure/pipeline.h"

namespace rnicsim::nic {

class ReceiveEngine final : public NicModule, public ReceivePath, public Loopback {
public:
    Port<pcie::Dma> dma{"dma"};
    Port<fabric::Transmitter> port{"port"};
    Port<CacheLookup> caches{"caches"};
    Port<RoceSink> roce{"roce"};
    Port<EthernetSink> ethernet{"ethernet"};
    Port<FrameSteering> steering{"steering"};
    Port<CompletionSink> completions{"completions"};
    Port<SendBuffer> send_buffer{"send_buffer"};

    ReceiveEngine(const sc_core::sc_module_name& module_name, Chip& chip);

    /// The last bit of a frame has come from the wire.
    void on_frame(fabric::FramePtr frame);
    /// When the oldest frame that is still to be dealt with arrived, or `never`.
    [[nodiscard]] Time oldest_arrival() const;

    void loop_back(fabric::FramePtr frame, Time ready, fabric::Urgency urgency) override;
    void loop_back_copy(const fabric::Frame& frame, Time ready) override;

    void resume() override { wake(*main_); }
    void resume_queue(const QueuePair& queue) override;
    void offer_again_at(Time time) override { not_before_ = time; }
    void blame(Stall cause) override { in_hand_->stall = cause; }
    [[nodiscard]] std::uint64_t frame_serial() const override { return in_hand_->frames.front().serial; }
    bool has_context(QueuePair& qp) override;
    bool has_translations(const Extents& extents) override;
    void next_destination() override {
        in_hand_->lookups.context.reset();
        in_hand_->lookups.translations.reset();
    }
    pcie::WriteTimes place(const Extents& extents, ByteView payload) override;
    void note_executed(const Incoming& request, Milestone done) const override;
    void note_landed(const QueuePair& qp, Piece piece, const pcie::WriteTimes& times) const override;
    [[nodiscard]] Time latency() const override { return latency_in_hand_; }

private:
    enum class Origin : std::uint8_t { wire, loopback_data, loopback_acknowledgement };
    struct Waiting {
        fabric::FramePtr frame;
        Time arrived{};
        Time due{};      ///< When it is through the datapath and the pipeline.
        Time latency{};  ///< What that takes with nothing in its way.
        Origin origin = Origin::wire;
        std::uint8_t priority = 0;
        Ticket context = 0;  ///< A QP's context is asked for on arrival, so that the misses of several frames overlap.
        std::uint64_t serial = 0;
        QueuePair* qp = nullptr;  ///< Null unless it can be parked.
    };
    /// What has been asked of the caches for the first frame of a lane.
    struct Lookups {
        std::optional<Ticket> context;
        std::optional<Ticket> translations;
        Ticket awaited = 0;
    };
    /// Frames that are dealt with in order: those from the port, or the parked ones of a QP.
    struct Lane {
        Fifo<Waiting> frames;
        Lookups lookups;
        bool is_stalled = false;
        Stall stall = Stall::receive_wqe;
        bool holds_up_others = false;  ///< For measurement.
    };

    void start_of_simulation() override { steers_ahead_ = steering->works_ahead(); }
    [[nodiscard]] bool is_for_this_port(ByteView frame) const;
    void enqueue(fabric::FramePtr frame, Origin origin, std::uint8_t priority = 0);
    /// Removes the first frame of the inlet whose turn it is, and passes the turn on.
    Waiting take_from_main();
    void pass_turn();
    void schedule(Time earliest);
    void process_next();
    /// Null if no frame's turn has come.
    Lane* next_lane();
    void finish_frame(Lane& lane);
    void stall(Lane& lane);
    /// Returns the lane that the first frame from the port is in afterwards.
    Lane& park();
    void wake(Lane& lane);
    void measure_stall(Lane& lane, bool holds_up_others);
    /// These return false if the frame must wait.
    bool dispatch(const Waiting& waiting);
    bool await(Ticket ticket, Stall cause);
    WaitGauge& gauge_of(Stall cause) { return stalls_.at(static_cast<std::size_t>(cause)); }
    void release(const Waiting& waiting);

    const Time latency_;
    Time latency_in_hand_;
    bool steers_ahead_ = false;
    ReceiveBuffer buffer_;
    Pipeline datapath_;
    /// The frames from the port wait by priority. Those that are not RoCE keep their order, with priority 0.
    std::array<Lane, wire::priorities> inlets_;
    unsigned filled_inlets_ = 0;
    fabric::WeightedTurns turns_;
    Lane* main_ = inlets_.data();  ///< The inlet whose turn it is.
    std::deque<Lane> parked_;      ///< A QP's `lane` counts these from 1.
    std::vector<std::uint32_t> free_lanes_;
    Fifo<Lane*> resumed_;
    Lane* in_hand_ = main_;
    Resource engine_;
    Time bus_free_at_{};
    Time not_before_{};

    std::array<WaitGauge, static_cast<std::size_t>(Stall::count)> stalls_;
    Depth depth_;
    std::uint64_t arrivals_ = 0;
    Alarm alarm_;
    TimedQueue<fabric::FramePtr> looped_data_;
    TimedQueue<fabric::FramePtr> looped_acknowledgements_;
    TimedQueue<fabric::FramePtr> looped_copies_;
    Counter discards_;
    Counter oversize_;
    Counter peak_;
    Counter bad_icrc_;
    Counter malformed_;
    Counter trimmed_;
    Counter parkings_;
};

}  // namespace rnicsim::nic
