// Congestion control between connected QPs. It answers packets that a switch has marked with a CNP, measures round
// trips, and holds each QP to the rate and the window that its `RateControl` sets.
#pragma once

#include "models/nic/context/block_socket.h"
#include "models/nic/context/nic_module.h"
#include "models/nic/ports/qp_ports.h"
#include "models/nic/ports/send_ports.h"

namespace rnicsim::nic {

class Congestion final : public NicModule, public CongestionGate, public CongestionFeedback, public QpListener {
public:
    Port<SendPath> send{"send"};

    Congestion(const sc_core::sc_module_name& module_name, Chip& chip);
    ~Congestion() override;

    bool permits(QueuePair& qp) override;
    Time charge(QueuePair& qp, std::uint32_t frame_size) override;
    bool window_is_open(QueuePair& qp) override;
    void on_departure(QueuePair& qp, std::uint64_t end_psn) override;

    void on_marked_packet(QueuePair& qp) override;
    void on_notification(QueuePair& qp) override;
    bool on_request(QueuePair& qp, const Throttle::InFlight& packet, bool asks_anyway) override;
    void on_acknowledged(QueuePair& qp, std::uint64_t end_psn, const Echo& echo) override;
    void on_answer(QueuePair& qp, Acknowledgement ack, const Echo& echo) override;
    void on_lost(QueuePair& qp, const LostPacket& packet, bool is_first) override;
    void on_go_back(QueuePair& qp, std::optional<Loss> loss) override;

    void on_reset(QueuePair& qp) override { qp.congestion.edit() = {}; }
    void on_modify(QueuePair& qp, abi::QpState before) override;

private:
    static Throttle& throttle_of(QueuePair& qp) { return *qp.congestion.edit().throttle; }
    void open(QueuePair& qp);
    [[nodiscard]] BitRate rate_of(Throttle& throttle) const;
    [[nodiscard]] Bytes window_of(const Throttle& throttle) const;
    [[nodiscard]] Time release_time(Throttle& throttle) const;

    BlockSocket<CongestionControl> control_;
    Counter marked_;
    Counter sent_;
    Counter handled_;
    Counter ignored_;
    Counter throttled_;
};

}  // namespace rnicsim::nic
