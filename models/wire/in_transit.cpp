#include "models/wire/in_transit.h"

#include <bit>

#include "models/wire/roce_layout.h"

namespace rnicsim::wire {
namespace {

// A report has, from its top bit: the port (8 bits), the time (22), the busy time (22) and the queue (12).
constexpr unsigned report_time_bits = 22;
constexpr unsigned report_queue_bits = 12;
constexpr unsigned queue_digit_bits = 8;

/// Nanoseconds as a floating-point number, with the exponent in the top four bits.
std::uint64_t queue_code(Time queue) {
    constexpr std::uint64_t longest = 0xffU << 15U;
    const std::uint64_t ns = std::min(static_cast<std::uint64_t>(queue / 1ns), longest);
    const unsigned shift = std::max(static_cast<unsigned>(std::bit_width(ns)), queue_digit_bits) - queue_digit_bits;
    return std::uint64_t{shift} << queue_digit_bits | ns >> shift;
}

std::size_t place_of_report(std::size_t hop) { return sizeof(Be16) + hop * sizeof(Be64); }

/// Null unless the frame is to the RoCE port, and has a known opcode.
const OpcodeInfo* opcode_in(ByteView frame, const Outline& outline) {
    return outline.is_to_roce_port(frame) && outline.end_of_bth() <= frame.size()
               ? opcodes_by_code[load<Common>(frame, outline.udp).bth.opcode]
               : nullptr;
}

}  // namespace

ByteSpan telemetry_in(ByteSpan frame, Telemetry kind) {
    const Outline outline = Outline::of(frame);
    const bool has_it = load<Common>(frame, outline.udp).bth.telemetry() == kind && outline.is_to_roce_port(frame) &&
                        outline.end_of_bth() + telemetry_size <= frame.size();
    return has_it ? frame.subspan(outline.end_of_bth(), telemetry_size) : ByteSpan{};
}

void add_report(ByteSpan telemetry, const HopReport& report) {
    const auto wrapped = [](Time time) { return static_cast<std::uint64_t>(time % HopReport::wrap / 1ns); };
    std::uint64_t bits = report.port;
    bits = bits << report_time_bits | wrapped(report.at);
    bits = bits << report_time_bits | wrapped(report.busy);
    bits = bits << report_queue_bits | queue_code(report.queue);
    const std::size_t hop = std::min<std::size_t>(load<Be16>(telemetry), telemetry_hops - 1);
    store(telemetry, place_of_report(hop), Be64{bits});
    store(telemetry, 0, Be16{static_cast<std::uint16_t>(hop + 1)});
}

HopReports reports_in(ByteView telemetry) {
    HopReports reports(std::min<std::size_t>(load<Be16>(telemetry), telemetry_hops));
    for (std::size_t hop = 0; hop < reports.size(); ++hop) {
        std::uint64_t bits = load<Be64>(telemetry, place_of_report(hop));
        const auto take = [&bits](unsigned count) {
            return static_cast<std::int64_t>(std::exchange(bits, bits >> count) % (std::uint64_t{1} << count));
        };
        const std::int64_t digits = take(queue_digit_bits);
        reports[hop].queue = 1ns * (digits << take(report_queue_bits - queue_digit_bits));
        reports[hop].busy = 1ns * take(report_time_bits);
        reports[hop].at = 1ns * take(report_time_bits);
        reports[hop].port = static_cast<std::uint8_t>(bits);
    }
    return reports;
}

bool can_trim(ByteView frame) {
    const OpcodeInfo* info = opcode_in(frame, Outline::of(frame));
    return info != nullptr && info->is_reliable() && info->operation != Operation::acknowledge;
}

std::uint32_t trim(ByteSpan frame, Trim where) {
    const Outline outline = Outline::of(frame);
    auto common = load<Common>(frame, outline.udp);
    common.bth.congestion |= static_cast<std::uint8_t>(static_cast<unsigned>(where) << Bth::trim_shift);
    store(frame, outline.udp, common);
    if (outline.is_ipv4()) {
        auto ip = load<Ipv4Header>(frame, outline.ip);
        ip.length = sizeof ip + sizeof common;
        ip.checksum = 0;
        ip.checksum = checksum_of(view_of(ip));
        store(frame, outline.ip, ip);
    } else {
        store(frame, outline.ip + offsetof(Ipv6Header, payload_length), Be16{sizeof common});
    }
    const std::size_t size = std::min(std::max<std::size_t>(outline.end_of_bth(), min_frame), frame.size());
    std::ranges::fill(frame.first(size).subspan(outline.end_of_bth()), 0);
    return static_cast<std::uint32_t>(size);
}

bool may_go_ahead(ByteView frame) {
    const Outline outline = Outline::of(frame);
    const OpcodeInfo* info = opcode_in(frame, outline);
    if (info == nullptr) {
        return false;
    }
    return info->operation == Operation::acknowledge ? info->is_selective()
                                                     : load<Common>(frame, outline.udp).bth.trim() != Trim::none;
}

}  // namespace rnicsim::wire
