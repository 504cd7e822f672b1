// What the blocks on the way in keep for each QP.
#pragma once

#include <optional>

#include "models/nic/context/early_packets.h"
#include "models/nic/context/extents.h"
#include "models/nic/context/frame_batch.h"
#include "models/wire/roce.h"
#include "sim/base/fifo.h"

namespace rnicsim::nic {

struct ReceiveWqe {
    SgeList sges;
    std::uint16_t index = 0;   ///< In a shared queue, its tag.
    Time parsed{};             ///< When the parser has finished with it.
    std::uint64_t serial = 0;  ///< Among all that have come to the chip, where it stays until enough others have.
};

/// How far the receive ring has been read, in WQEs.
struct ReceiveRing {
    std::uint16_t posted = 0;  ///< As the doorbell record last said.
    std::uint16_t fetched = 0;
    bool fetching = false;
    bool look_again = false;
    Time empty_at = Time::min();  ///< A read of the doorbell record that began at this time found no more WQEs.
    Fifo<ReceiveWqe> ready;
    Ticket recalled = 0;                ///< The last read of some of those that had left the chip.
    std::optional<ReceiveWqe> claimed;  ///< By the message that is arriving. It may be from a shared queue.
    Fifo<ReceiveWqe> claimed_early;     ///< By the messages after it, up to the last of which a packet has come.

    std::uint32_t limit = 0;  ///< Of a shared queue, while its limit event is armed.
    bool seems_below_limit = false;
};

/// The reply to a READ or an atomic, or an acknowledgement that must not overtake such a reply.
struct Response {
    wire::Psn psn;
    std::uint32_t msn = 0;
    std::uint8_t syndrome = wire::syndrome::ack;
    wire::Operation kind = wire::Operation::acknowledge;
    /// Whether it counts against max_dest_rd_atomic. Replies to duplicates do not, as the requester may have moved on.
    bool counted = false;
    bool started = false;
    bool is_spare = false;          ///< It answers a duplicate under selective repeat, and so may be needless.
    std::uint16_t source_port = 0;  ///< That of the request, if it asks for an echo.
    wire::Signals signals;
    Sge remaining;
    std::uint64_t original = 0;  ///< What an atomic found in memory.
    Time ready{};  ///< An acknowledgement must not leave before the payload that it covers has left for memory.
    Tag tag;
    std::uint32_t attempt = 0;  ///< See `Passage`.

    [[nodiscard]] bool is_acknowledgement() const { return kind == wire::Operation::acknowledge; }
};

struct ResponseQueueState {
    Fifo<Response> waiting;
    std::uint32_t fetches = 0;  ///< How many of the waiting responses are counted.
    bool failing = false;       ///< A fatal NAK is among them.
    std::optional<abi::EventType> failure_event;
};

/// What the responder remembers of a READ or an atomic, so that it can answer a duplicate.
struct AnsweredFetch {
    wire::Psn psn;
    std::uint32_t psns = 0;
    std::optional<std::uint64_t> original;  ///< What an atomic found in memory.
};

struct ResponderState {
    wire::Psn expected;
    std::uint32_t msn = 0;
    bool nak_sent = false;
    Fifo<AnsweredFetch> history;

    /// With go-back-N, the first packet that has been trimmed. Its header has passed those before it in the queue.
    std::optional<wire::Psn> trimmed;
    std::uint8_t trimmed_attempt = 0;

    // With bitmaps.
    std::uint32_t receives = 0;  ///< That its messages have completed.
    EarlyPackets early;
    Time placed_by{};                   ///< When all payload so far will have left for host memory.
    std::uint64_t catching_up_for = 0;  ///< The frame that has filled a gap, while an atomic behind the gap waits.
};

/// The atomic that a QP is executing.
struct AtomicState {
    std::uint64_t frame = 0;   ///< The serial number of its packet, or 0 if there is none.
    std::uint64_t number = 0;  ///< Tells its read from that of one which was given up.
    std::uint32_t slot = 0;
    Sge word;
    std::optional<std::uint64_t> found;
    std::uint32_t next_qp = 0;  ///< That waits for the same lock.
};

/// The SEND or WRITE of which some packets have arrived.
struct MessageState {
    std::optional<wire::Operation> operation;
    std::uint32_t received = 0;
    Sge target;  ///< What is left of a WRITE's range.
};

}  // namespace rnicsim::nic
