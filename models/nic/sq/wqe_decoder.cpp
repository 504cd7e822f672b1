#include "models/nic/sq/wqe_decoder.h"

#include "models/abi/steering.h"
#include "models/wire/roce.h"

namespace rnicsim::nic {
namespace {

/// A WQE names its own place, so a slot that the driver has not yet written for this lap is noticed.
inline bool belongs(const abi::ControlSegment& control, const WqePlace& place) {
    return control.qp == place.qp && control.index == static_cast<std::uint16_t>(place.index) && control.segments > 0 &&
           control.segments <= abi::max_segments && abi::blocks_for(control.segments) <= place.blocks_posted;
}

/// A length of zero means 2 GiB, so an empty segment is written as one with no inline bytes.
inline void add_segment(const abi::DataSegment& segment, Wqe& wqe) {
    if (segment.length != abi::inline_flag) {
        wqe.sges.push_back(sge_of(segment));
    }
}

abi::Syndrome parse_data(ByteView data, Wqe& wqe) {
    if (const std::uint32_t word = load<Be32>(data); word > abi::inline_flag) {
        wqe.length = word - abi::inline_flag;
        if (wqe.fetches() || sizeof word + wqe.length > data.size()) {
            return abi::Syndrome::local_qp_operation;
        }
        const ByteView bytes = data.subspan(sizeof word, wqe.length);
        wqe.inline_data.assign(bytes.begin(), bytes.end());
        return abi::Syndrome::none;
    }
    for (std::size_t at = 0; at < data.size(); at += abi::segment_size) {
        add_segment(load<abi::DataSegment>(data, at), wqe);
    }
    const std::uint64_t length = total_length(wqe.sges);
    wqe.length = static_cast<std::uint32_t>(length);
    return length > abi::max_message ? abi::Syndrome::local_length : abi::Syndrome::none;
}

/// Reads the segments between the control segment and the data. False if they are missing or make no sense.
bool parse_header(ByteView& rest, abi::QpType type, Wqe& wqe) {
    const auto take = [&rest](auto& segment) {
        const bool is_whole = rest.size() >= sizeof segment;
        copy_bytes(rest, span_of(segment));
        rest = rest.subspan(is_whole ? sizeof segment : rest.size());
        return is_whole;
    };
    if (type == abi::QpType::raw) {
        abi::EthernetSegment ethernet{};
        return take(ethernet) && ethernet.offloads == 0 && ethernet.inline_headers == 0;
    }
    if (type == abi::QpType::ud) {
        return take(wqe.datagram) && wqe.datagram.path.source() < abi::address_entries;
    }
    if (wqe.changes_key()) {
        return take(wqe.key) && wqe.key.change <= abi::KeyChange::map;
    }
    abi::RemoteSegment remote{};
    const bool is_whole = !abi::has_remote_address(wqe.opcode) || take(remote);
    wqe.remote_address = remote.address;
    wqe.remote_key = remote.key;
    return is_whole && (!abi::is_atomic(wqe.opcode) || take(wqe.atomic));
}

bool length_suits(const Wqe& wqe, abi::QpType type) {
    if (type == abi::QpType::raw) {
        return wqe.length >= sizeof(wire::EthernetHeader) && wqe.length <= abi::max_frame;
    }
    return type == abi::QpType::ud ? wqe.length <= wire::max_mtu
                                   : !abi::is_atomic(wqe.opcode) || wqe.length == abi::atomic_bytes;
}

ByteView segments_after(const abi::ControlSegment& control, ByteView wqe) {
    return wqe.first(std::size_t{control.segments} * abi::segment_size).subspan(sizeof control);
}

/// Makes a record from the pool as new, with what the control segment says.
inline abi::ControlSegment begin_wqe(ByteView bytes, const WqePlace& place, Wqe& wqe) {
    const auto control = load<abi::ControlSegment>(bytes);
    wqe.index = place.index;
    wqe.blocks = blocks_of_wqe(bytes, place);
    wqe.opcode = control.opcode;
    wqe.flags = control.flags;
    wqe.immediate = control.immediate;
    wqe.has_run = false;
    wqe.is_last_part = true;
    wqe.length = 0;
    wqe.sges.clear();
    wqe.inline_data.clear();
    wqe.error = abi::Syndrome::none;
    return control;
}

}  // namespace

std::uint32_t blocks_of_wqe(ByteView bytes, const WqePlace& place) {
    const auto control = load<abi::ControlSegment>(bytes);
    return belongs(control, place) ? abi::blocks_for(control.segments) : 1;
}

std::optional<CustomWqe> as_custom_wqe(ByteView bytes, const WqePlace& place) {
    const auto control = load<abi::ControlSegment>(bytes);
    if (static_cast<std::uint8_t>(control.opcode) < abi::first_custom_wqe_opcode || !belongs(control, place) ||
        !abi::is_connected(place.type)) {
        return std::nullopt;
    }
    return CustomWqe{place.qp, control.immediate, segments_after(control, bytes)};
}

void take_operation(ByteView bytes, const WqePlace& place, const Operation& operation, Wqe& wqe) {
    begin_wqe(bytes, place, wqe);
    wqe.opcode = operation.opcode;
    wqe.immediate = operation.immediate;
    wqe.remote_address = operation.remote.address;
    wqe.remote_key = operation.remote.key;
    wqe.atomic = operation.atomic;
    wqe.inline_data = operation.inline_data;
    for (const abi::DataSegment& segment : operation.data) {
        add_segment(segment, wqe);
    }
    const std::uint64_t length = total_length(wqe.sges) + wqe.inline_data.size();
    wqe.length = static_cast<std::uint32_t>(length);
    if (!abi::allows(place.type, wqe.opcode)) {
        wqe.error = abi::Syndrome::local_qp_operation;
    } else if (length > abi::max_message || !length_suits(wqe, place.type)) {
        wqe.error = abi::Syndrome::local_length;
    }
}

void parse_wqe(ByteView bytes, const WqePlace& place, Wqe& wqe) {
    const abi::ControlSegment control = begin_wqe(bytes, place, wqe);
    wqe.error = abi::Syndrome::local_qp_operation;
    if (!belongs(control, place) || !abi::allows(place.type, control.opcode)) {
        return;
    }
    ByteView rest = segments_after(control, bytes);
    if (!parse_header(rest, place.type, wqe)) {
        return;
    }
    if (wqe.changes_key()) {
        wqe.inline_data.assign(rest.begin(), rest.end());
        wqe.error = abi::Syndrome::none;
        return;
    }
    wqe.error = parse_data(rest, wqe);
    if (wqe.error == abi::Syndrome::none && !length_suits(wqe, place.type)) {
        wqe.error = abi::Syndrome::local_length;
    }
}

}  // namespace rnicsim::nic
