// Opcodes and what follows from them, acknowledgement syndromes, and the timer encodings.
#pragma once

#include <array>
#include <stdexcept>
#include <string_view>

#include "sim/base/units.h"

namespace rnicsim::wire {

/// The top three bits of an opcode. `selective` is RC with selective repeat, in the manufacturers' range.
enum class Transport : std::uint8_t { rc = 0x00, uc = 0x20, ud = 0x60, congestion = 0x80, selective = 0xc0 };

enum class Operation : std::uint8_t {
    send,
    write,
    read_request,
    compare_swap,
    fetch_add,
    notify_congestion,
    read_response,
    acknowledge,
    atomic_acknowledge,
};

/// What the word before the payload of a message's last packet is, if there is one.
enum class Extra : std::uint8_t { none, immediate, key_to_invalidate };

struct OpcodeInfo {
    std::uint8_t code;
    std::string_view name;
    Operation operation;
    bool first = true;
    bool last = true;
    Extra extra = Extra::none;

    [[nodiscard]] constexpr Transport transport() const { return static_cast<Transport>(code & 0xe0U); }
    [[nodiscard]] constexpr bool is_selective() const { return transport() == Transport::selective; }
    [[nodiscard]] constexpr bool is_reliable() const { return transport() == Transport::rc || is_selective(); }
    [[nodiscard]] constexpr bool is_fetch() const { return operation == Operation::read_request || is_atomic(); }
    /// A WRITE with immediate takes its receive WQE only at its last packet.
    [[nodiscard]] constexpr bool needs_receive() const {
        return operation == Operation::send || extra == Extra::immediate;
    }
    [[nodiscard]] constexpr bool is_response() const { return operation >= Operation::read_response; }
    [[nodiscard]] constexpr bool is_atomic() const {
        return operation == Operation::compare_swap || operation == Operation::fetch_add;
    }
    [[nodiscard]] constexpr bool has_reth() const {
        return operation == Operation::read_request || (operation == Operation::write && (first || is_selective()));
    }
    [[nodiscard]] constexpr bool has_aeth() const { return is_response() && (first || last); }
};

inline constexpr auto opcodes = std::to_array<OpcodeInfo>({
    {0x00, "send_first", Operation::send, true, false},
    {0x01, "send_middle", Operation::send, false, false},
    {0x02, "send_last", Operation::send, false, true},
    {0x03, "send_last_imm", Operation::send, false, true, Extra::immediate},
    {0x04, "send_only", Operation::send},
    {0x05, "send_only_imm", Operation::send, true, true, Extra::immediate},
    {0x06, "write_first", Operation::write, true, false},
    {0x07, "write_middle", Operation::write, false, false},
    {0x08, "write_last", Operation::write, false, true},
    {0x09, "write_last_imm", Operation::write, false, true, Extra::immediate},
    {0x0a, "write_only", Operation::write},
    {0x0b, "write_only_imm", Operation::write, true, true, Extra::immediate},
    {0x0c, "read_request", Operation::read_request},
    {0x0d, "read_response_first", Operation::read_response, true, false},
    {0x0e, "read_response_middle", Operation::read_response, false, false},
    {0x0f, "read_response_last", Operation::read_response, false, true},
    {0x10, "read_response_only", Operation::read_response},
    {0x11, "acknowledge", Operation::acknowledge},
    {0x12, "atomic_acknowledge", Operation::atomic_acknowledge},
    {0x13, "compare_swap", Operation::compare_swap},
    {0x14, "fetch_add", Operation::fetch_add},
    {0x16, "send_last_invalidate", Operation::send, false, true, Extra::key_to_invalidate},
    {0x17, "send_only_invalidate", Operation::send, true, true, Extra::key_to_invalidate},
    {0x20, "uc_send_first", Operation::send, true, false},
    {0x21, "uc_send_middle", Operation::send, false, false},
    {0x22, "uc_send_last", Operation::send, false, true},
    {0x23, "uc_send_last_imm", Operation::send, false, true, Extra::immediate},
    {0x24, "uc_send_only", Operation::send},
    {0x25, "uc_send_only_imm", Operation::send, true, true, Extra::immediate},
    {0x26, "uc_write_first", Operation::write, true, false},
    {0x27, "uc_write_middle", Operation::write, false, false},
    {0x28, "uc_write_last", Operation::write, false, true},
    {0x29, "uc_write_last_imm", Operation::write, false, true, Extra::immediate},
    {0x2a, "uc_write_only", Operation::write},
    {0x2b, "uc_write_only_imm", Operation::write, true, true, Extra::immediate},
    {0x64, "ud_send", Operation::send},
    {0x65, "ud_send_imm", Operation::send, true, true, Extra::immediate},
    {0x81, "cnp", Operation::notify_congestion},
    {0xc0, "sr_send_first", Operation::send, true, false},
    {0xc1, "sr_send_middle", Operation::send, false, false},
    {0xc2, "sr_send_last", Operation::send, false, true},
    {0xc3, "sr_send_last_imm", Operation::send, false, true, Extra::immediate},
    {0xc4, "sr_send_only", Operation::send},
    {0xc5, "sr_send_only_imm", Operation::send, true, true, Extra::immediate},
    {0xc6, "sr_write_first", Operation::write, true, false},
    {0xc7, "sr_write_middle", Operation::write, false, false},
    {0xc8, "sr_write_last", Operation::write, false, true},
    {0xc9, "sr_write_last_imm", Operation::write, false, true, Extra::immediate},
    {0xca, "sr_write_only", Operation::write},
    {0xcb, "sr_write_only_imm", Operation::write, true, true, Extra::immediate},
    {0xcc, "sr_read_request_only", Operation::read_request},
    {0xd0, "sr_read_response", Operation::read_response},
    {0xd1, "sr_acknowledge", Operation::acknowledge},
    {0xd2, "sr_atomic_acknowledge", Operation::atomic_acknowledge},
    {0xd3, "sr_compare_swap", Operation::compare_swap},
    {0xd4, "sr_fetch_add", Operation::fetch_add},
    {0xd6, "sr_send_last_invalidate", Operation::send, false, true, Extra::key_to_invalidate},
    {0xd7, "sr_send_only_invalidate", Operation::send, true, true, Extra::key_to_invalidate},
    {0xd8, "sr_read_request_first", Operation::read_request, true, false},
    {0xd9, "sr_read_request_middle", Operation::read_request, false, false},
    {0xda, "sr_read_request_last", Operation::read_request, false, true},
});

/// Null for a code that is not in `opcodes`.
inline constexpr auto opcodes_by_code = [] {
    std::array<const OpcodeInfo*, 256> table{};
    for (const OpcodeInfo& info : opcodes) {
        table.at(info.code) = &info;
    }
    return table;
}();

/// The opcode of a packet in a message. Only the last packet carries the message's `extra`.
constexpr std::uint8_t opcode_for(Operation operation, bool first = true, bool last = true, Extra extra = Extra::none,
                                  Transport transport = Transport::rc) {
    for (const OpcodeInfo& info : opcodes) {
        if (info.operation == operation && info.first == first && info.last == last &&
            info.extra == (last ? extra : Extra::none) && info.transport() == transport) {
            return info.code;
        }
    }
    throw std::logic_error{"this transport has no such packet"};
}

/// How many packets, and so PSNs, a message takes.
constexpr std::uint32_t packets_for(std::uint32_t length, std::uint32_t mtu) {
    return length == 0 ? 1 : divide_up(length, mtu);
}

namespace syndrome {
inline constexpr std::uint8_t ack = 0x00;
inline constexpr std::uint8_t rnr = 0x20;  ///< With the timer code in the low five bits.
inline constexpr std::uint8_t kind_mask = 0xe0;
inline constexpr std::uint8_t sequence_error = 0x60;
inline constexpr std::uint8_t invalid_request = 0x61;
inline constexpr std::uint8_t access_error = 0x62;
inline constexpr std::uint8_t operation_error = 0x63;
}  // namespace syndrome

/// Code 0 is the longest, as if it were 32. From 2 on, the codes alternate between 2 and 3 times a power of two.
constexpr Time rnr_delay(std::uint8_t code) {
    const unsigned step = code == 0 ? 32 : code;
    return step == 1 ? 10us : 10us * ((2 + step % 2) << (step / 2 - 1));
}

/// Code 0 means never.
constexpr Time ack_timeout(std::uint8_t code) { return code == 0 ? never : Time{4096ns} * (std::int64_t{1} << code); }

}  // namespace rnicsim::wire
