// The context of a QP: what firmware has programmed, and the state that each engine keeps for it.
#pragma once

#include <optional>

#include "models/abi/commands.h"
#include "models/nic/completion/frame_batch.h"
#include "models/nic/congestion/rate_control.h"
#include "models/nic/pacing/pacer.h"
#include "models/nic/qp_tally.h"
#include "models/nic/send/send_window.h"
#include "models/nic/table.h"
#include "models/nic/translation/keys.h"
#include "models/wire/roce.h"
#include "sim/kernel/wake_queue.h"

namespace rnicsim::nic {

struct Device;

/// How far the send ring has been read, in blocks since the QP's reset.
struct SendRing {
    std::uint64_t posted = 0;     ///< By doorbells.
    std::uint64_t requested = 0;  ///< From host memory.
    std::uint64_t parsed = 0;
    std::uint64_t recorded = 0;  ///< The furthest that `parsed` has been. Ahead of it after a rewind.
    std::uint64_t retired = 0;
    std::uint32_t rewinds = 0;  ///< Disowns the fetches from before a rewind.
    bool fetching = false;
    ByteVector partial;  ///< The start of a WQE whose end is still to come.
};

struct RequesterState {
    SendWindow window;
    Time deadline = never;
    std::uint8_t retries_used = 0;
    std::uint8_t rnr_retries_used = 0;
    bool rnr_wait = false;
    bool draining = false;
    bool recovering = false;          ///< Has gone back, and seen no progress since.
    std::uint64_t attempt_epoch = 0;  ///< See `WakeQueue::epoch`: when the last RNR wait ended.
};

struct ReceiveWqe {
    SgeList sges;
    std::uint16_t index = 0;  ///< In a shared queue, its tag.
};

/// How far the receive ring has been read, in WQEs.
struct ReceiveRing {
    std::uint16_t posted = 0;  ///< As the doorbell record last said.
    std::uint16_t fetched = 0;
    bool fetching = false;
    bool look_again = false;
    Time empty_at = Time::min();  ///< A look at the record that began at this time found no more.
    Fifo<ReceiveWqe> ready;
    std::optional<ReceiveWqe> claimed;  ///< By the message that is arriving. It may be from a shared queue.
    std::uint32_t limit = 0;            ///< Of a shared queue, while it is armed.
    bool seems_below_limit = false;
    FrameBatch open;  ///< The frames that wait to share a CQE.

    /// Gives up the claimed WQE for its completion, and returns its index.
    std::uint16_t release() {
        const std::uint16_t index = claimed->index;
        claimed.reset();
        return index;
    }
};

/// The answer to a READ or an atomic, or an acknowledgement that must not overtake one.
struct Response {
    wire::Psn psn;
    std::uint32_t msn = 0;
    std::uint8_t syndrome = wire::syndrome::ack;
    wire::Operation kind = wire::Operation::acknowledge;
    bool counted = false;  ///< Against the depth. The answer to a duplicate may no longer be awaited, so it is not.
    bool started = false;
    Sge remaining;
    std::uint64_t original = 0;
    Time ready{};  ///< An acknowledgement must not leave before the payload that it covers has left for memory.
    Tag tag;
    std::uint32_t attempt = 0;  ///< See `Passage`.

    [[nodiscard]] bool is_acknowledgement() const { return kind == wire::Operation::acknowledge; }
};

/// What is kept of a READ or an atomic, for its duplicates.
struct AnsweredFetch {
    wire::Psn psn;
    std::uint32_t psns = 0;
    std::optional<std::uint64_t> original;  ///< What an atomic found.
};

struct ResponderState {
    wire::Psn expected;
    std::uint32_t msn = 0;
    bool nak_sent = false;
    bool failing = false;  ///< A fatal NAK waits in `responses`.
    std::optional<abi::EventType> failure_event;
    bool established = false;
    Time next_notification{};

    std::optional<wire::Operation> message;  ///< The one of which some packets have arrived.
    std::uint32_t received = 0;
    Sge target;
    Fifo<AnsweredFetch> history;
    Fifo<Response> responses;
    std::uint32_t fetches = 0;        ///< Those among them that are counted.
    std::uint32_t gathering = 0;      ///< Responses between the scheduler and the port.
    std::uint64_t last_response = 0;  ///< The place of the last one in its lane's order of departure.
};

/// What a QP has from its first congestion notification on.
struct Throttle {
    Throttle(std::unique_ptr<RateControl> policy, WakeQueue& queue, std::function<void()> on_release)
        : control{std::move(policy)}, timer{queue, std::move(on_release), Alarm::Kind::timer} {}

    std::unique_ptr<RateControl> control;
    Alarm timer;
    Time last_start{};
    Bytes last_size;
};

struct QueuePair : TableEntry {
    explicit QueuePair(Device& nic);

    [[nodiscard]] const abi::QpAttributes& attributes() const { return context.attributes; }
    [[nodiscard]] bool is_rc() const { return context.type == abi::QpType::rc; }
    [[nodiscard]] bool is_ud() const { return context.type == abi::QpType::ud; }
    [[nodiscard]] wire::Transport transport() const {
        if (is_rc()) {
            return wire::Transport::rc;
        }
        return is_ud() ? wire::Transport::ud : wire::Transport::uc;
    }
    /// A datagram or a raw frame is never cut up.
    [[nodiscard]] std::uint32_t mtu() const {
        return abi::is_connected(context.type) ? 1U << attributes().log_mtu : UINT32_MAX;
    }
    [[nodiscard]] std::uint32_t send_blocks() const { return 1U << context.log_send_blocks; }
    [[nodiscard]] bool receives() const { return state >= abi::QpState::rtr && state != abi::QpState::error; }
    [[nodiscard]] bool sends() const { return state == abi::QpState::rts || state == abi::QpState::sq_drain; }
    /// In SQD, a QP only finishes what it has started.
    [[nodiscard]] bool may_work_on(const Wqe& wqe) const {
        return state == abi::QpState::rts || (state == abi::QpState::sq_drain && requester.window.has_started(wqe));
    }
    /// Whether the peer may do that on this QP.
    [[nodiscard]] bool grants(std::uint32_t access) const { return (attributes().access & access) != 0; }
    [[nodiscard]] Keys::Use use(std::uint32_t access = abi::access::local_read) const {
        return {context.pd, number, access};
    }

    abi::QpContext context{};
    abi::QpState state = abi::QpState::reset;
    PageList pages;
    CacheLine line;
    QueuePair* supplier = this;  ///< Of its receive WQEs: itself, or a shared queue.
    wire::RoceHeaders headers;   ///< What all its packets have in common.
    std::uint8_t lane = 0;       ///< Its priority, or the loopback lane.
    bool scheduled = false;
    bool responder_first = false;

    SendRing sq;
    ReceiveRing rq;
    RequesterState requester;
    ResponderState responder;
    Pacer pacer;
    std::unique_ptr<Throttle> throttle;
    Alarm timer;
    Alarm pacing_timer;
    QpTally tally;
    PayloadObserver* observer = nullptr;
};

}  // namespace rnicsim::nic
