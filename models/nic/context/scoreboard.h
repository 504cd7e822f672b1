// A requester's account of its packets under selective repeat.
#pragma once

#include "models/nic/blocks/recovery.h"

namespace rnicsim::nic {

class Scoreboard {
public:
    using State = SentPacket::State;

    Scoreboard(std::uint32_t qp, std::uint64_t first_psn)
        : flight_{.qp = qp, .oldest = first_psn}, executed_{first_psn} {}

    [[nodiscard]] const Flight& flight() const { return flight_; }
    [[nodiscard]] bool holds(std::uint64_t psn) const { return psn >= flight_.oldest && psn < flight_.end(); }
    /// The payload of the whole flight, and of the part that may still be in the network.
    [[nodiscard]] Bytes span() const { return span_; }
    [[nodiscard]] Bytes in_flight() const { return in_flight_; }
    [[nodiscard]] bool has_due() const { return due_ > 0; }
    [[nodiscard]] bool are_all_due() const { return due_ > 0 && due_ == flight_.unanswered; }

    /// Whether a packet is due that need not wait for its turn.
    [[nodiscard]] bool may_resend() const { return has_due() && (refused_ == none || first_due() < refused_); }
    /// Whether the responder holds READs or atomics, which count as in flight, behind a packet that is due.
    [[nodiscard]] bool holds_up_fetches() const {
        return last_held_ > executed_ && holds(executed_) && flight_[executed_].state == State::due;
    }

    /// There must be one.
    [[nodiscard]] std::uint64_t first_due() const {
        std::uint64_t psn = flight_.oldest;
        while (flight_[psn].state != State::due) {
            ++psn;
        }
        return psn;
    }

    /// When the packet that has been awaited longest left, or `never`.
    [[nodiscard]] Time awaited_since() const {
        Time since = never;
        for (std::uint64_t psn = flight_.oldest; psn < flight_.end(); ++psn) {
            since = std::min(since, flight_[psn].is_awaited() ? flight_[psn].left : never);
        }
        return since;
    }

    /// A new packet, which has the next PSN, or one that is due.
    const SentPacket& send(std::uint64_t psn, std::uint32_t payload, bool fetches, std::uint16_t path) {
        if (psn == flight_.end()) {
            flight_.packets.push({.payload = payload, .fetches = fetches});
            ++flight_.unanswered;
            span_ += Bytes{payload};
        } else {
            --due_;
            ++at(psn).resends;
        }
        in_flight_ += Bytes{payload};
        SentPacket& packet = at(psn);
        packet.state = State::on_its_way;
        packet.left = never;
        packet.path = path;
        return packet;
    }

    void note_left(std::uint64_t psn, Time now) {
        if (holds(psn)) {
            at(psn).left = now;
            at(psn).first_left = std::min(flight_[psn].first_left, now);
        }
    }

    /// Returns whether the packet was awaited, and so is now due.
    bool lose(std::uint64_t psn) {
        if (!holds(psn) || !flight_[psn].is_awaited()) {
            return false;
        }
        at(psn).state = State::due;
        in_flight_ -= Bytes{flight_[psn].payload};
        ++due_;
        return true;
    }

    /// The responder can take this packet only in its turn. Until then, nothing after it is sent.
    void refuse(std::uint64_t psn) {
        if (lose(psn) && psn > executed_) {
            refused_ = std::min(refused_, psn);
        }
    }
    void release_refused() { refused_ = none; }

    /// What the answers since the last call have told.
    struct News {
        bool is_any = false;
        Bytes answered;
    };
    News take_news() { return std::exchange(news_, {}); }

    /// The responder has this request.
    void deliver(std::uint64_t psn) {
        if (SentPacket& packet = at(psn); !packet.fetches) {
            answer(psn);
        } else if (packet.state == State::on_its_way) {
            packet.state = State::delivered;
            last_held_ = std::max(last_held_, psn);
            news_.is_any = true;
        }
    }

    void answer(std::uint64_t psn) {
        const State before = std::exchange(at(psn).state, State::answered);
        if (before != State::answered) {
            const Bytes payload{flight_[psn].payload};
            due_ -= before == State::due ? 1 : 0;
            in_flight_ -= before == State::due ? Bytes{} : payload;
            --flight_.unanswered;
            news_ = {true, news_.answered + payload};
        }
    }

    /// The responder has executed all before `end`.
    void execute_until(std::uint64_t end) {
        for (executed_ = std::max(executed_, flight_.oldest); executed_ < end; ++executed_) {
            deliver(executed_);
        }
        refused_ = executed_ >= refused_ ? none : refused_;
    }

    /// A packet that has been placed out of order can still fail in its turn, so to be answered is not enough.
    [[nodiscard]] bool oldest_is_complete() const {
        return !flight_.packets.empty() && flight_.packets.front().state == State::answered &&
               flight_.oldest < executed_;
    }
    void retire_oldest() {
        span_ -= Bytes{flight_.packets.pop().payload};
        ++flight_.oldest;
    }

private:
    static constexpr std::uint64_t none = UINT64_MAX;

    SentPacket& at(std::uint64_t psn) { return flight_.packets[psn - flight_.oldest]; }

    Flight flight_;
    std::uint64_t executed_;
    std::uint64_t refused_ = none;  ///< The first that waits for its turn.
    std::uint64_t last_held_ = 0;
    std::uint32_t due_ = 0;
    Bytes span_;
    Bytes in_flight_;
    News news_;
};

}  // namespace rnicsim::nic
