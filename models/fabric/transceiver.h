// An Ethernet MAC with a queue for each priority and PFC. It chooses a frame only when the wire is free, so a pause
// still holds back all that waits. Not modelled: FEC, link training, plain 802.3x pause.
#pragma once

#include "models/fabric/params.h"
#include "models/fabric/port_interfaces.h"
#include "sim/kernel/timed_queue.h"
#include "sim/measure/scope.h"

namespace rnicsim::fabric {

/// What the ports of NICs and of switches have in common. Those of one scope share their counters.
class Transceiver : public Transmitter, public FrameSink {
public:
    /// A frame is acted on `pipeline` after its last bit has arrived.
    Transceiver(Scope& scope, const LinkParams& params, const wire::Mac& address, FramePool& frames,
                Time pipeline = {});

    void send(PriorityQueues::Entry entry) final;
    /// The same for a frame that is ready, but with no event if the wire is free.
    void send_now(PriorityQueues::Entry entry);
    void hold_off(std::uint8_t priorities) final;
    void carry(FramePtr frame, Time time) final { arriving_.push(time + pipeline_, std::move(frame)); }
    void set_link(bool up) override;
    [[nodiscard]] bool link_is_up() const final { return up_; }

    /// For how long the other end has paused this one, and this one the other. Both are summed over priorities.
    [[nodiscard]] Time time_paused() const;
    [[nodiscard]] Time time_holding() const;
    [[nodiscard]] BitRate rate() const { return params_.rate; }
    [[nodiscard]] bool is_paused(std::uint8_t priority) const { return queues_.paused_until(priority) > scope_.now(); }
    [[nodiscard]] Time oldest_waiting() const { return queues_.oldest(); }

protected:
    /// The frame has been chosen, and must be passed to `transmit`.
    virtual void launch(PriorityQueues::Entry& entry) = 0;
    /// Any frame, as it starts on the wire.
    virtual void emit(FramePtr frame, Time last_bit) = 0;
    /// Any frame that has arrived, and then those that are not pause frames.
    virtual void observe(const Frame& /*frame*/) {}
    virtual void deliver(FramePtr frame) = 0;

    /// Declares the gauges of the wire and of the pauses that it obeys.
    void name_gauges(const std::string& wire, const std::string& pause);
    void transmit(FramePtr frame, Time ready);
    [[nodiscard]] Scope& scope() const { return scope_; }
    [[nodiscard]] const Resource& outgoing_wire() const { return wire_; }
    PriorityQueues& queues() { return queues_; }

private:
    void schedule();
    void transmit_next();
    void transmit_pause();
    void receive(FramePtr frame);
    void obey(const wire::Pause& pause);
    void pause_until(std::size_t priority, Time end);
    [[nodiscard]] Time time_paused_at(std::size_t priority) const;

    Scope& scope_;
    LinkParams params_;
    wire::Mac address_;
    FramePool& frames_;
    Time pipeline_;
    PriorityQueues queues_;
    Resource wire_;
    bool up_ = true;
    std::uint8_t holding_ = 0;    ///< The priorities that should be paused at the other end.
    std::uint8_t announced_ = 0;  ///< Those that the last pause frame paused.
    Time holding_since_{};
    Time held_{};
    Time pause_due_ = never;
    std::array<Time, wire::priorities> paused_{};  ///< With what is still to come.
    std::array<TracedValue, wire::priorities> pause_signals_;
    Alarm alarm_;
    TimedQueue<FramePtr> arriving_;
    Counter tx_packets_;
    Counter tx_bytes_;
    Counter rx_packets_;
    Counter rx_bytes_;
    Counter tx_pauses_;
    Counter rx_pauses_;
    Counter link_downs_;
};

}  // namespace rnicsim::fabric
