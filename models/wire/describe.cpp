// Frames as the lines of a trace show them.
#include <fmt/format.h>

#include "models/wire/cm.h"
#include "models/wire/crc.h"
#include "models/wire/roce.h"

namespace rnicsim::wire {
namespace {

std::string describe_extensions(const RoceHeaders& headers) {
    const OpcodeInfo& info = headers.info();
    std::string text;
    if (info.transport() == Transport::ud) {
        text += fmt::format(" qkey={:#x} from={:#x}", headers.qkey, headers.source_qp);
    }
    if (info.has_reth() || info.is_atomic()) {
        text += fmt::format(" address={:#x} rkey={:#x}", headers.remote_address, headers.remote_key);
        text += info.has_reth() ? fmt::format(" length={}", headers.message_length)
                                : fmt::format(" operand={:#x} compare={:#x}", headers.operand, headers.compare);
    }
    if (info.has_aeth()) {
        text += fmt::format(" syndrome={:#x} msn={}", headers.syndrome, headers.msn);
    }
    if (info.is_selective() && info.has_aeth()) {
        text += fmt::format(" expected={}", headers.expected_psn);
    } else if (info.is_selective() && info.needs_receive()) {
        text += fmt::format(" receive={} offset={}", headers.receive_number, headers.offset);
    }
    if (info.operation == Operation::atomic_acknowledge) {
        text += fmt::format(" original={:#x}", headers.operand);
    }
    if (info.extra != Extra::none) {
        text += fmt::format(" {}={:#x}", info.extra == Extra::immediate ? "imm" : "invalidate", headers.immediate);
    }
    return text;
}

std::string describe_management(const RocePacket& packet) {
    const auto message =
        packet.headers.destination_qp == general_services_qp ? decode_cm(packet.payload) : std::nullopt;
    return message ? ' ' + describe(*message) : "";
}

}  // namespace

std::string describe(ByteView frame) {
    RocePacket packet;
    const Verdict verdict = decode(frame, packet);
    if (verdict == Verdict::trimmed) {
        return fmt::format("trimmed qp={:#x} psn={}", packet.headers.destination_qp, packet.headers.psn.value());
    }
    if (verdict == Verdict::valid) {
        const RoceHeaders& headers = packet.headers;
        return fmt::format("{} qp={:#x} psn={} bytes={}{}{} ackreq={:d} icrc={:08x}", headers.info().name,
                           headers.destination_qp, headers.psn.value(), packet.payload.size(),
                           describe_extensions(headers) + describe_management(packet),
                           headers.is_marked() ? " ecn=ce" : "", headers.ack_request,
                           load<boost::endian::little_uint32_t>(frame.last(sizeof(std::uint32_t))).value());
    }
    if (const auto pause = decode_pause(frame)) {
        return fmt::format("pause priorities={:#x} quanta={}", pause->enabled,
                           *std::max_element(pause->quanta.begin(), pause->quanta.end()));
    }
    return fmt::format("ethernet type={:#06x} bytes={} crc={:08x}", ether_type_of(frame), frame.size(), crc_of(frame));
}

}  // namespace rnicsim::wire
