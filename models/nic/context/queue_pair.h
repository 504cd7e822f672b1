// The context of a QP: what firmware has programmed, and a part for each block, which that block alone writes. It is
// one allocation, so that a packet touches few cache lines of the simulating machine even among 10,000 QPs.
#pragma once

#include "models/nic/context/keys.h"
#include "models/nic/context/owned.h"
#include "models/nic/context/receive_state.h"
#include "models/nic/context/send_state.h"
#include "models/nic/context/table.h"
#include "models/nic/qp_tally.h"

namespace rnicsim::nic {

class AtomicUnit;
class Caches;
class Coalescer;
class Congestion;
class Pacing;
class PacketDispatcher;
class Placement;
class QpManager;
class ReceiveEngine;
class ReceiveQueues;
class Requester;
class Responder;
class ResponseQueue;
class SendEngine;
class UnreliableReceiver;
class WqeFetcher;

/// The order of a QP's timers when both are due at the same instant.
enum class QpTimer : std::uint8_t { transport, pacing, count };

class QueuePair : public TableEntry {
public:
    explicit QueuePair(WakeQueue& queue) : ranks{queue} {}

    [[nodiscard]] const abi::QpContext& context() const { return context_; }
    [[nodiscard]] const abi::QpAttributes& attributes() const { return context_.attributes; }
    [[nodiscard]] abi::QpState state() const { return state_; }
    [[nodiscard]] const PageList& pages() const { return pages_; }
    /// Whose receive queue it takes its WQEs from: its own, or a shared one.
    [[nodiscard]] QueuePair& rq_owner() const { return *rq_owner_; }
    /// What all its packets have in common.
    [[nodiscard]] const wire::RoceHeaders& headers() const { return headers_; }
    /// That of its packets on the wire, or `loopback_priority`.
    [[nodiscard]] std::uint8_t priority() const { return priority_; }
    [[nodiscard]] QpInfo info() const {
        return {number, context_.uar, context_.pd, priority_, context_.type, Bytes{mtu()}, switches_};
    }

    [[nodiscard]] bool is_rc() const { return context_.type == abi::QpType::rc; }
    /// Whether it is RC under a recovery that has bitmaps.
    [[nodiscard]] bool is_selective() const { return is_selective_; }
    [[nodiscard]] bool is_ud() const { return context_.type == abi::QpType::ud; }
    [[nodiscard]] wire::Transport transport() const {
        if (is_rc()) {
            return is_selective_ ? wire::Transport::selective : wire::Transport::rc;
        }
        return is_ud() ? wire::Transport::ud : wire::Transport::uc;
    }
    /// A datagram or a raw frame is never cut up.
    [[nodiscard]] std::uint32_t mtu() const {
        return abi::is_connected(context_.type) ? 1U << attributes().log_mtu : UINT32_MAX;
    }
    [[nodiscard]] std::uint32_t send_blocks() const { return 1U << context_.log_send_blocks; }
    [[nodiscard]] bool receives() const { return state_ >= abi::QpState::rtr && state_ != abi::QpState::error; }
    [[nodiscard]] bool sends() const { return state_ == abi::QpState::rts || state_ == abi::QpState::sq_drain; }
    /// Whether the peer may do that on this QP.
    [[nodiscard]] bool grants(std::uint32_t access) const { return (attributes().access & access) != 0; }
    [[nodiscard]] Keys::Use use(std::uint32_t access = abi::access::local_read) const {
        return {context_.pd, number, access};
    }

private:
    friend class QpManager;

    abi::QpContext context_{};
    abi::QpState state_ = abi::QpState::reset;
    std::uint8_t priority_ = 0;
    bool is_selective_ = false;
    std::uint16_t switches_ = 0;
    PageList pages_;
    QueuePair* rq_owner_ = this;
    wire::RoceHeaders headers_;

public:
    Owned<CacheLine, Caches> line;
    Owned<ArbitrationState, SendEngine> arbitration;
    Owned<SendRing, WqeFetcher> sq;
    Owned<RequesterState, Requester> requester;
    Owned<std::optional<Alarm>, Requester> transport_timer;
    Rare<PacingState, Pacing> pacing;
    Owned<CongestionState, Congestion> congestion;
    Owned<ResponseQueueState, ResponseQueue> responses;
    Owned<ResponderState, Responder> responder;
    Owned<MessageState, Placement> message;
    Rare<AtomicState, AtomicUnit> atomic;
    Owned<std::uint32_t, ReceiveEngine> lane;  ///< Where its packets are parked, or 0.
    Owned<wire::Psn, UnreliableReceiver> uc_expected;
    Owned<bool, PacketDispatcher> has_had_request;
    Owned<ReceiveRing, ReceiveQueues> rq;
    Rare<FrameBatch, Coalescer> open_cqe;

    /// Measurement, which any block adds to and no model decides by.
    QpTally tally;
    PayloadObserver* observer = nullptr;
    const WakeRanks<QpTimer> ranks;
};

}  // namespace rnicsim::nic
