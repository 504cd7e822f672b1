// `nic.congestion_control`: sets the rate and the window of each connected QP.
#pragma once

#include <optional>

#include "models/nic/blocks/block_context.h"
#include "models/wire/in_transit.h"

namespace rnicsim::nic {

/// The peer has acknowledged request packets of an RC QP.
struct Acknowledgement {
    Bytes bytes;      ///< Their payload.
    Bytes in_flight;  ///< The payload that is still unacknowledged.
    /// From the start of the last of them on the wire until the ACK's last bit was here. With go-back-N there is none
    /// for a packet that was sent twice, nor for a READ.
    std::optional<Time> round_trip;
    /// Whether a switch marked that packet. It is told only to a control that `needs` each ACK.
    bool is_marked = false;
    wire::HopReports hops;  ///< For a control that needs telemetry, in the order of the path.
};

/// A packet that was trimmed, or that later ones have passed, counts as `nak`.
enum class Loss : std::uint8_t { nak, timeout };

struct LostPacket {
    Loss cause{};
    Bytes payload;
    Bytes in_flight;  ///< Without it.
};

template <class Control>
class ControlForEachQp;

/// The congestion control of one QP. Time never goes back from one call to the next.
class RateControl : public NicBlock {
public:
    template <class Control>
    using MadeAs = ControlForEachQp<Control>;
    /// A control that sets this to true is made only at its QP's first CNP, hears of no ACK or loss, and has no window.
    /// QPs that meet no congestion then cost nothing. Any other is made when its QP is connected.
    static constexpr bool needs_only_notifications = false;
    static constexpr Bytes no_window{INT64_MAX};

    /// Beyond `some_acks`, each packet asks for an ACK that tells of its ECN mark, and the peer sends no CNP for it.
    enum class Needs : std::uint8_t { some_acks, each_ack, telemetry };

    static Registry& registry();

    [[nodiscard]] virtual Needs needs() const { return Needs::some_acks; }

    /// Comes before any other call.
    virtual void on_start(const QpInfo& /*qp*/, Time /*now*/) {}
    /// A congestion notification (CNP) has arrived.
    virtual void on_notification(Time /*now*/) {}
    /// A request or a response starts. `size` is what it takes of the wire.
    virtual void on_sent(Time /*now*/, Bytes /*size*/) {}
    virtual void on_ack(Time /*now*/, const Acknowledgement& /*ack*/) {}
    /// The QP goes back to its oldest unacknowledged packet. With selective repeat: a timeout, or the first loss among
    /// the packets that were sent since the last call.
    virtual void on_loss(Time /*now*/, Loss /*loss*/) {}
    /// For each packet that is known to be lost. Go-back-N knows only of the first.
    virtual void on_packet_lost(Time /*now*/, const LostPacket& /*packet*/) {}

    /// More than zero. Packets are spaced for this rate while it is below the port's.
    virtual BitRate rate(Time now) = 0;
    /// When the rate may next rise with no other event, which is after the `now` that `rate` was last asked for.
    [[nodiscard]] virtual Time next_increase() const { return never; }
    /// More than zero. An RC QP starts no request packet while it has this much payload in flight. The NIC asks for
    /// an ACK at least once in each half of the window.
    [[nodiscard]] virtual Bytes window() const { return no_window; }
};

/// The congestion control of one NIC. Registering a `RateControl` supplies it. Implement it only for state that the
/// QPs share, or for a SystemC module, which calls `wake` with a QP's number when it has raised its rate or window.
class CongestionControl : public NicBlock {
public:
    static Registry& registry() { return RateControl::registry(); }

    /// The control for a QP, or null to leave the QP alone.
    virtual std::unique_ptr<RateControl> open(const QpInfo& qp) = 0;
    /// See `RateControl::needs_only_notifications`.
    [[nodiscard]] virtual bool opens_at_first_notification() const { return false; }
};

template <class Control>
class ControlForEachQp final : public CongestionControl {
public:
    static_assert(!is_systemc_module<Control>, "QPs come and go, but modules cannot: implement CongestionControl");
    using Params = typename ParamsOf<Control>::type;
    using Counters = typename CountersOf<Control>::type;

    ControlForEachQp(const BlockContext& context, const Params& params, const Counters& counters)
        : context_{context}, params_{params}, counters_{counters} {}

    std::unique_ptr<RateControl> open(const QpInfo& /*qp*/) override {
        return construct_block<Control>(context_, params_, counters_);
    }
    [[nodiscard]] bool opens_at_first_notification() const override { return Control::needs_only_notifications; }

private:
    const BlockContext& context_;
    const Params& params_;
    const Counters& counters_;
};

}  // namespace rnicsim::nic
