#include "models/fabric/transceiver.h"

#include <utility>

namespace rnicsim::fabric {

Transceiver::Transceiver(Scope& scope, const LinkParams& params, const wire::Mac& address, FramePool& frames,
                         Time pipeline)
    : scope_{scope},
      params_{params},
      address_{address},
      frames_{frames},
      pipeline_{pipeline},
      queues_{params.ets_weights},
      alarm_{scope.queue(), [this] { transmit_next(); }},
      arriving_{scope.queue(), [this](FramePtr& frame) { receive(std::move(frame)); }},
      tx_packets_{scope.counters.declare("tx_packets_phy", "Frames sent, pause frames included")},
      tx_bytes_{scope.counters.declare("tx_bytes_phy", "Bytes of all frames sent, with FCS")},
      rx_packets_{scope.counters.declare("rx_packets_phy", "Frames received, pause frames included")},
      rx_bytes_{scope.counters.declare("rx_bytes_phy", "Bytes of all frames received, with FCS")},
      tx_pauses_{
          scope.counters.declare("tx_pause_ctrl_phy", "PFC frames sent, both those that pause and those that resume")},
      rx_pauses_{scope.counters.declare("rx_pause_ctrl_phy",
                                        "PFC frames received, both those that pause and those that resume")},
      link_downs_{scope.counters.declare("link_down_events_phy", "Times that a link went down")} {}

void Transceiver::name_gauges(const std::string& wire, const std::string& pause) {
    scope_.gauges.add(wire, "", wire_);
    for (std::size_t priority = 0; priority < wire::priorities; ++priority) {
        scope_.gauges.add(
            {pause, Gauges::priority(priority), Gauge::Kind::state, &pause_signals_.at(priority),
             [this, priority](Time /*now*/) { return static_cast<double>(time_paused_at(priority).count()); }});
    }
}

void Transceiver::send(PriorityQueues::Entry entry) {
    queues_.push(std::move(entry));
    schedule();
}

void Transceiver::send_now(PriorityQueues::Entry entry) {
    queues_.push(std::move(entry));
    if (wire_.free_at() <= scope_.now()) {
        alarm_.cancel();
        transmit_next();
    } else {
        schedule();
    }
}

void Transceiver::hold_off(std::uint8_t priorities) {
    priorities &= params_.lossless();
    if (priorities != holding_) {
        held_ = time_holding();
        holding_since_ = scope_.now();
        holding_ = priorities;
        pause_due_ = std::min(pause_due_, scope_.now() + 1_ps);
        schedule();
    }
}

void Transceiver::set_link(bool up) {
    up_ = up;
    if (!up) {
        // Both ends forget that they were paused.
        ++link_downs_;
        for (std::size_t priority = 0; priority < wire::priorities; ++priority) {
            pause_until(priority, scope_.now());
        }
    } else if (holding_ != 0) {
        pause_due_ = scope_.now() + 1_ps;
    }
    schedule();
}

Time Transceiver::time_paused_at(std::size_t priority) const {
    return paused_.at(priority) - std::max(Time{}, queues_.paused_until(priority) - scope_.now());
}

Time Transceiver::time_paused() const {
    Time paused{};
    for (std::size_t priority = 0; priority < wire::priorities; ++priority) {
        paused += time_paused_at(priority);
    }
    return paused;
}

Time Transceiver::time_holding() const { return held_ + (scope_.now() - holding_since_) * std::popcount(holding_); }

void Transceiver::schedule() { alarm_.wake_by(std::max(wire_.free_at(), std::min(pause_due_, queues_.next_ready()))); }

void Transceiver::transmit_next() {
    if (pause_due_ <= scope_.now()) {
        transmit_pause();
    } else if (PriorityQueues::Entry entry = queues_.pop(scope_.now()); entry.frame) {
        launch(entry);
    }
    schedule();
}

void Transceiver::transmit_pause() {
    wire::Pause pause{static_cast<std::uint8_t>(holding_ | announced_), {}};
    for (std::size_t priority = 0; priority < wire::priorities; ++priority) {
        pause.quanta.at(priority) = (unsigned{holding_} >> priority & 1U) != 0 ? wire::Pause::longest : 0;
    }
    announced_ = holding_;
    // Renewed well before it runs out.
    pause_due_ =
        holding_ == 0 ? never : scope_.now() + wire::Pause::quantum * (wire::Pause::longest / 2) / params_.rate;
    FramePtr frame = make_frame(frames_, wire::min_frame);
    wire::encode_pause(pause, address_, frame->bytes());
    ++tx_pauses_;
    transmit(std::move(frame), scope_.now());
}

void Transceiver::transmit(FramePtr frame, Time ready) {
    const Time duration = wire::line_size(frame->size()) / params_.rate;
    ++tx_packets_;
    tx_bytes_ += frame->size() + wire::fcs_size;
    frame->service += duration;
    emit(std::move(frame), wire_.book_from(ready, scope_.now(), duration));
}

void Transceiver::receive(FramePtr frame) {
    ++rx_packets_;
    rx_bytes_ += frame->size() + wire::fcs_size;
    frame->service += pipeline_;
    observe(*frame);
    if (const auto pause = wire::decode_pause(frame->headers())) {
        obey(*pause);
    } else {
        deliver(std::move(frame));
    }
}

void Transceiver::obey(const wire::Pause& pause) {
    ++rx_pauses_;
    for (std::size_t priority = 0; priority < wire::priorities; ++priority) {
        if ((unsigned{pause.enabled} >> priority & unsigned{params_.lossless()} >> priority & 1U) != 0) {
            pause_until(priority, scope_.now() + wire::Pause::quantum * pause.quanta.at(priority) / params_.rate);
        }
    }
    schedule();
}

void Transceiver::pause_until(std::size_t priority, Time end) {
    const Time old_end = std::max(std::exchange(queues_.paused_until(priority), end), scope_.now());
    paused_.at(priority) += end - old_end;
    pause_signals_.at(priority).step(old_end, 1);
    pause_signals_.at(priority).step(end, -1);
}

}  // namespace rnicsim::fabric
