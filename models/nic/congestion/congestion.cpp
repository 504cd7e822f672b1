#include "models/nic/congestion/congestion.h"

namespace rnicsim::nic {
namespace {

/// For when the rate may have changed since the QP's wait for it was counted.
void end_throttled_wait(QueuePair& qp, Throttle& throttle, Time now) {
    if (throttle.timer.due() != never) {
        qp.tally.throttled -= throttle.timer.due() - now;
        throttle.timer.cancel();
    }
}

}  // namespace

Congestion::Congestion(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      control_{chip, chip.params.congestion_control, "congestion_control",
               [this](std::uint32_t number) {
                   if (QueuePair* qp = chip_.qps.find(number); qp != nullptr && qp->congestion->throttle) {
                       end_throttled_wait(*qp, throttle_of(*qp), now());
                       send->notice(*qp);
                   }
               }},
      marked_{counter("np_ecn_marked_roce_packets", "Data packets that arrived marked as congested")},
      sent_{counter("np_cnp_sent", "Congestion notifications sent")},
      handled_{counter("rp_cnp_handled", "Congestion notifications that went to the congestion control")},
      ignored_{counter("rp_cnp_ignored", "Congestion notifications that arrived with congestion control off")},
      throttled_{counter("rp_throttled_packets", "Packets sent at a rate that congestion control had lowered")} {}

/// The control of a QP may use the block that made it until its own end, and the QPs outlive this module.
Congestion::~Congestion() {
    chip_.qps.for_each([](QueuePair& qp) { qp.congestion.edit().throttle.reset(); });
}

void Congestion::on_modify(QueuePair& qp, abi::QpState before) {
    if (has_just_connected(qp, before) && abi::is_connected(qp.context().type) &&
        !control_->opens_at_first_notification()) {
        open(qp);
        qp.congestion.edit().follows_acks = qp.congestion->throttle && qp.is_rc();
        if (qp.congestion->follows_acks) {
            qp.congestion.edit().needs = throttle_of(qp).control->needs();
        }
    }
}

void Congestion::open(QueuePair& qp) {
    if (std::unique_ptr<RateControl> control = control_->open(qp.info())) {
        control->on_start(qp.info(), now());
        qp.congestion.edit().throttle =
            std::make_unique<Throttle>(std::move(control), chip_.scope.queue(), [this, &qp] { send->notice(qp); });
    }
}

void Congestion::on_marked_packet(QueuePair& qp) {
    ++marked_;
    if (now() < qp.congestion->next_notification) {
        return;
    }
    qp.congestion.edit().next_notification = now() + chip_.params.cnp_interval;
    const std::uint8_t priority = chip_.params.cnp_priority;
    wire::RoceHeaders headers = qp.headers();
    headers.opcode = wire::opcode_for(wire::Operation::notify_congestion, true, true, wire::Extra::none,
                                      wire::Transport::congestion);
    headers.traffic_class = static_cast<std::uint8_t>(wire::class_of_priority(priority) | wire::ecn::capable);
    headers.source_port = 0;
    headers.migration_request = false;
    if (headers.vlan) {
        headers.vlan = wire::vlan_tag(headers.vlan_id(), priority);
    }
    ++sent_;
    send->send_at_once(headers, {}, priority, now() + chip_.delays.ack);
}

void Congestion::on_notification(QueuePair& qp) {
    if (!qp.congestion->throttle && control_->opens_at_first_notification()) {
        open(qp);
    }
    if (!qp.congestion->throttle) {
        ++ignored_;
        return;
    }
    ++handled_;
    Throttle& throttle = throttle_of(qp);
    throttle.control->on_notification(now());
    chip_.scope.trace(TraceKind::packet, "throttle qp={:#x} kbps={}", qp.number, rate_of(throttle).count() / 1000);
}

BitRate Congestion::rate_of(Throttle& throttle) const {
    const BitRate rate = throttle.control->rate(now());
    if (rate <= BitRate{}) [[unlikely]] {
        control_.blame(fmt::format("gave a rate of {} bit/s, at which the QP would never send", rate.count()));
    }
    return rate;
}

Time Congestion::release_time(Throttle& throttle) const {
    const BitRate rate = rate_of(throttle);
    return rate < chip_.port_rate ? throttle.last_start + throttle.last_size / rate : Time{};
}

bool Congestion::permits(QueuePair& qp) {
    Throttle& throttle = throttle_of(qp);
    const Time release = release_time(throttle);
    if (qp.congestion->follows_acks) {
        end_throttled_wait(qp, throttle, now());  // an ACK may have changed the rate
    }
    if (release <= now()) {
        return true;
    }
    const Time again = std::min(release, throttle.control->next_increase());
    if (again <= now()) [[unlikely]] {
        control_.blame("gave a next_increase that is not in the future");
    }
    qp.tally.throttled += throttle.timer.due() == never ? again - now() : Time{};
    throttle.timer.wake_by(again);
    return false;
}

Time Congestion::charge(QueuePair& qp, std::uint32_t frame_size) {
    Throttle& throttle = throttle_of(qp);
    const Time release = release_time(throttle);
    throttled_ += release != Time{} ? 1 : 0;
    throttle.last_start = now();
    throttle.last_size = wire::line_size(frame_size);
    throttle.control->on_sent(now(), throttle.last_size);
    return std::max(release, throttle.window_opened);
}

}  // namespace rnicsim::nic
