// What congestion control keeps of the packets in flight: their bytes for the window, and their times for round trips.
#include "models/nic/congestion/congestion.h"

namespace rnicsim::nic {

Bytes Congestion::window_of(const Throttle& throttle) const {
    const Bytes window = throttle.control->window();
    if (window <= Bytes{}) [[unlikely]] {
        control_.blame(fmt::format("gave a window of {} bytes, with which the QP would never send", window.count()));
    }
    return window;
}

bool Congestion::window_is_open(QueuePair& qp) {
    Throttle& throttle = throttle_of(qp);
    // A window can shrink while no ACK has been asked for. One more packet must then go, to ask for one.
    const SelectiveState* selective = qp.requester->selective.get();
    const Bytes in_flight = selective != nullptr ? selective->board.in_flight() : throttle.in_flight;
    if (in_flight >= window_of(throttle) && qp.requester->window.awaits_answer() &&
        (selective == nullptr || !(selective->may_probe || selective->board.holds_up_fetches()))) {
        throttle.window_closed = std::min(throttle.window_closed, now());
        return false;
    }
    if (const Time closed = std::exchange(throttle.window_closed, never); closed != never) {
        qp.tally.throttled += now() - closed;
        throttle.window_opened = now();
    }
    return true;
}

bool Congestion::on_request(QueuePair& qp, const Throttle::InFlight& packet, bool asks_anyway) {
    Throttle& throttle = throttle_of(qp);
    const Bytes window = window_of(throttle);
    throttle.packets.push(packet);
    throttle.in_flight += packet.payload;
    throttle.since_ack_request += packet.payload;
    const bool asks = asks_anyway || throttle.in_flight >= window || throttle.since_ack_request * 2 >= window;
    throttle.since_ack_request = asks ? Bytes{} : throttle.since_ack_request;
    return asks;
}

void Congestion::on_departure(QueuePair& qp, std::uint64_t end_psn) {
    Throttle& throttle = throttle_of(qp);
    if (throttle.departed < throttle.packets.size() && throttle.packets[throttle.departed].end_psn == end_psn) {
        throttle.packets[throttle.departed++].departed = now();
    }
}

void Congestion::on_acknowledged(QueuePair& qp, std::uint64_t end_psn, const Echo& echo) {
    Throttle& throttle = throttle_of(qp);
    Acknowledgement ack;
    bool is_news = false;
    while (!throttle.packets.empty() && throttle.packets.front().end_psn <= end_psn) {
        const Throttle::InFlight packet = throttle.packets.pop();
        throttle.departed -= throttle.departed > 0 ? 1 : 0;
        ack.bytes += packet.payload;
        if (packet.end_psn == end_psn && packet.is_timed && packet.departed <= echo.arrived && echo.arrived != never) {
            ack.round_trip = echo.arrived - packet.departed;
        }
        is_news = true;
    }
    if (is_news) {
        ack.in_flight = throttle.in_flight -= ack.bytes;
        on_answer(qp, ack, echo);
    }
}

void Congestion::on_answer(QueuePair& qp, Acknowledgement ack, const Echo& echo) {
    ack.is_marked = echo.is_marked && qp.congestion->needs != RateControl::Needs::some_acks;
    if (!echo.telemetry.empty()) {
        ack.hops = wire::reports_in(echo.telemetry);
    }
    throttle_of(qp).control->on_ack(now(), ack);
}

void Congestion::on_lost(QueuePair& qp, const LostPacket& packet, bool is_first) {
    RateControl& control = *throttle_of(qp).control;
    if (is_first) {
        control.on_loss(now(), packet.cause);
    }
    control.on_packet_lost(now(), packet);
}

void Congestion::on_go_back(QueuePair& qp, std::optional<Loss> loss) {
    Throttle& throttle = throttle_of(qp);
    const Bytes first = throttle.packets.empty() ? Bytes{} : throttle.packets.front().payload;
    throttle.packets.clear();
    throttle.departed = 0;
    throttle.in_flight = throttle.since_ack_request = {};
    throttle.window_closed = never;
    if (loss) {
        on_lost(qp, {*loss, first, {}}, true);
    }
}

}  // namespace rnicsim::nic
