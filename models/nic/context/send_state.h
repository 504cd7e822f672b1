// What the blocks on the way out keep for each QP.
#pragma once

#include "models/nic/blocks/congestion_control.h"
#include "models/nic/blocks/multipath.h"
#include "models/nic/context/early_packets.h"
#include "models/nic/context/scoreboard.h"
#include "models/nic/context/send_window.h"
#include "sim/kernel/wake_queue.h"

namespace rnicsim::nic {

/// How far the send ring has been read, in blocks since the QP's reset.
struct SendRing {
    std::uint64_t posted = 0;     ///< As doorbells have announced.
    std::uint64_t requested = 0;  ///< From host memory.
    std::uint64_t arrived = 0;    ///< In whole WQEs, which have gone to the parser.
    std::uint64_t parsed = 0;     ///< What may be sent.
    std::uint64_t recorded = 0;   ///< The furthest that `arrived` has been. It is ahead of that after a rewind.
    std::uint32_t rewinds = 0;    ///< Disowns the fetches from before a rewind.
    std::uint32_t in_parser = 0;  ///< WQEs that wait for the parser or the processing unit.
    bool fetching = false;
    std::optional<std::uint8_t> unit;  ///< The processing unit, once it has one.
    std::uint64_t recalled = 0;        ///< Up to here, WQEs that had left the chip have been read again to be sent.
    Ticket for_sending = 0;            ///< The last such read.
    Ticket for_completing = 0;         ///< The last read of a WQE whose request has been answered.
    ByteVector partial;                ///< The start of a WQE whose end is still to come.
};

/// What a requester has under a recovery with bitmaps.
struct SelectiveState {
    Scoreboard board;
    EarlyPackets responses;        ///< From the oldest PSN of the board.
    Time silent_since{};           ///< The last news of the peer, or the last retry that was counted.
    Time slowest{};                ///< A recent round trip that outlasted the timer.
    std::uint32_t silences = 0;    ///< Timeouts since the last news.
    std::uint64_t losses_end = 0;  ///< A loss below this is one that congestion control has already heard of.
    bool may_probe = false;        ///< After a timeout, one packet goes whatever the window is.
};

struct RequesterState {
    SendWindow window;
    std::unique_ptr<SelectiveState> selective;
    std::unique_ptr<PathChooser> paths;
    bool is_plain = true;      ///< Whether its packets use nothing that RoCEv2 reserves.
    std::uint8_t attempt = 0;  ///< Counts the times that it has gone back, so that news of older trims can be told.
    std::uint64_t trimmed_response = UINT64_MAX;  ///< With go-back-N, the first PSN whose READ response was trimmed.
    std::uint64_t retired = 0;                    ///< Blocks of the send ring whose WQEs have completed.
    Time deadline = never;                        ///< Of the ACK timeout, or the end of an RNR wait.
    std::uint8_t retries_used = 0;
    std::uint8_t doublings = 0;  ///< Of the adaptive timer.
    std::uint8_t rnr_retries_used = 0;
    std::uint8_t futile_rnr_naks = 0;  ///< With endless retries, those in a row since software last ran.
    bool rnr_wait = false;
    bool draining = false;
    bool recovering = false;      ///< It has gone back, and seen no progress since.
    std::uint64_t rnr_epoch = 0;  ///< See `WakeQueue::epoch`: when the last RNR wait ended.
};

struct ArbitrationState {
    static constexpr std::uint8_t nowhere = 0xff;

    /// The priority in whose scheduler the QP is. It stays there through a reset, since a scheduler cannot forget.
    std::uint8_t scheduled_in = nowhere;
    bool responder_first = false;     ///< Requests and responses take turns.
    std::uint32_t gathering = 0;      ///< Responses between the scheduler and the port.
    std::uint64_t last_response = 0;  ///< The place of the last response in its priority's order of departure.
};

struct PacingState {
    [[nodiscard]] bool is_limited() const { return rate != BitRate{}; }
    /// When its present wait ends, if that is known.
    [[nodiscard]] Time release() const { return timer ? timer->due() : never; }

    BitRate rate;
    bool awaits_wake = false;    ///< The rate limiter has not said when it will release the QP.
    Time held_or_woken{};        ///< For measurement: when that wait began, or else when the last such wait ended.
    std::optional<Alarm> timer;  ///< Once it has had a limit.
};

/// What a QP has once congestion control has taken it on.
struct Throttle {
    /// A request packet that has not been acknowledged.
    struct InFlight {
        std::uint64_t end_psn = 0;
        Bytes payload;
        bool is_timed = false;  ///< Whether its ACK gives a round-trip time.
        Time departed = never;
    };

    Throttle(std::unique_ptr<RateControl> policy, WakeQueue& queue, std::function<void()> on_release)
        : control{std::move(policy)}, timer{queue, std::move(on_release), Alarm::Kind::timer} {}

    std::unique_ptr<RateControl> control;
    Alarm timer;
    Time last_start{};
    Bytes last_size;

    Fifo<InFlight> packets;
    std::size_t departed = 0;  ///< How many of `packets` have left the port.
    Bytes in_flight;
    Bytes since_ack_request;
    Time window_closed = never;  ///< This and the next are for measurement.
    Time window_opened{};
};

struct CongestionState {
    std::unique_ptr<Throttle> throttle;
    bool follows_acks = false;  ///< Whether its control has a window, and hears of ACKs and losses.
    RateControl::Needs needs = RateControl::Needs::some_acks;
    Time next_notification{};  ///< The earliest time for the next CNP that this QP sends.
};

}  // namespace rnicsim::nic
