// What switches do to RoCE packets on their way: they report on their queues in them, and trim those that do not fit.
#pragma once

#include <boost/container/static_vector.hpp>

#include "models/wire/roce.h"

namespace rnicsim::wire {

/// What a switch tells of the port that a packet leaves by. It is HPCC's record, but with times for bytes, which
/// spares it a code for the rate and so suits any link.
struct HopReport {
    static constexpr Time wrap = 1ns * (1 << 22);

    std::uint8_t port = 0;  ///< A hash of the switch and its port.
    Time at{};              ///< This and the next are whole nanoseconds, modulo `wrap`.
    Time busy{};            ///< For how long the port has been sending.
    Time queue{};           ///< What the frames behind the packet will take. It has eight significant bits.
};

using HopReports = boost::container::static_vector<HopReport, telemetry_hops>;

/// The telemetry of an encoded frame, or nothing if it has none of that kind.
ByteSpan telemetry_in(ByteSpan frame, Telemetry kind);
/// Once all places are taken, the report replaces the last, since it is the last hop that an incast fills.
void add_report(ByteSpan telemetry, const HopReport& report);
HopReports reports_in(ByteView telemetry);

/// Whether it is a packet of RC that asks or carries something, so that its loss is worth telling.
bool can_trim(ByteView frame);
/// Cuts such a packet off after its BTH, and returns its new size. The UDP length stays, and the ICRC is gone.
std::uint32_t trim(ByteSpan frame, Trim where);
/// Whether it has been trimmed, or is an ACK of selective repeat. Neither minds passing the data of its QP.
bool may_go_ahead(ByteView frame);

}  // namespace rnicsim::wire
