#pragma once

#include "models/abi/cqe.h"
#include "models/abi/wqe.h"
#include "models/nic/context/extents.h"
#include "sim/measure/journey.h"

namespace rnicsim::nic {

/// Where on the chip a send WQE was put. Another may have taken the slot since.
struct WqeSlot {
    std::uint32_t index = 0;
    std::uint64_t serial = 0;
};

/// A send WQE as the NIC understands it. A WQE with a user's opcode is several of these, one for each operation.
struct Wqe {
    std::uint64_t index = 0;  ///< Of its first block, since the QP's reset.
    std::uint32_t blocks = 0;
    abi::WqeOpcode opcode{};
    std::uint8_t flags = 0;
    std::uint32_t immediate = 0;
    Address remote_address = 0;
    std::uint32_t remote_key = 0;
    abi::AtomicSegment atomic{};
    abi::DatagramSegment datagram{};
    std::uint8_t priority = 0;  ///< Of a datagram.
    abi::KeySegment key{};
    bool has_run = false;  ///< A key changes once, however often the queue goes back over its WQE.
    std::uint32_t length = 0;
    SgeList sges;
    ByteVector inline_data;                     ///< Also holds the pages to map, or an answer for the CQE.
    abi::Syndrome error = abi::Syndrome::none;  ///< Reported when all the WQEs before it have completed.

    std::uint64_t first_psn = 0;  ///< PSNs do not wrap here.
    std::uint64_t end_psn = 0;
    std::uint64_t wqe_psn = 0;         ///< The `first_psn` of the first operation of its WQE.
    std::uint32_t receive_number = 0;  ///< How many receives the operations before it take.
    bool is_last_part = true;          ///< Only the last operation of a WQE completes it.
    bool is_first_timed = true;        ///< For measurement: the first operation of its WQE that has the tag.
    bool is_custom = false;
    Tag tag;
    WqeSlot slot;  ///< Only in the last operation.

    [[nodiscard]] bool fetches() const { return abi::fetches(opcode); }
    [[nodiscard]] bool takes_receive() const { return !fetches() && !changes_key() && opcode != abi::WqeOpcode::write; }
    [[nodiscard]] bool changes_key() const { return opcode == abi::WqeOpcode::change_key; }
    [[nodiscard]] std::uint64_t end_index() const { return index + blocks; }
};

/// Where a WQE is expected.
struct WqePlace {
    std::uint32_t qp;
    std::uint64_t index;
    std::uint64_t blocks_posted;  ///< From `index` on.
    abi::QpType type = abi::QpType::rc;
};

inline Sge sge_of(const abi::DataSegment& segment) {
    return {segment.address, segment.length == 0 ? abi::max_message : segment.length.value(), segment.key};
}

}  // namespace rnicsim::nic
