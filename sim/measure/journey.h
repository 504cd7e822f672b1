// The timing of one work request from its post, or of one frame from its arrival, to the polled completion. It travels
// in a tag beside WQEs and packets, never in their bytes, and no model decides anything by it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/measure/passage.h"

namespace rnicsim {

/// What a request or a received frame spends its time on. docs/results.md says what each stage covers.
enum class Stage : std::uint8_t {
    driver,
    doorbell,
    send_queue,
    wqe_fetch,
    pacing,
    scheduler,
    lookup,
    payload_dma,
    send_pipeline,
    earlier_packets,
    wire,
    remote_receive,
    ack,
    recovery,
    steering,
    placement,
    coalescing,
    cqe_write,
    interrupt,
    poll,
};

inline constexpr auto stage_names = std::to_array<std::string_view>(
    {"driver",      "doorbell",      "send_queue",      "wqe_fetch", "pacing",         "scheduler", "lookup",
     "payload_dma", "send_pipeline", "earlier_packets", "wire",      "remote_receive", "ack",       "recovery",
     "steering",    "placement",     "coalescing",      "cqe_write", "interrupt",      "poll"});
inline constexpr std::size_t stage_count = stage_names.size();

struct StageTime {
    Time total{};
    Time service{};  ///< What the stage would take with nothing in its way. The rest is waiting.
};

/// Each stamp gives the time since the stamp before it to one stage, so the stages add up to the latency. A request
/// follows its first packet to the wire, and its last packet from there on.
class Journey {
public:
    /// One unbroken stay in a stage.
    struct Leg {
        Stage stage{};
        Milestone end;
    };

    /// Makes a journey from the pool as new, and disowns the tags of its last use.
    void begin(Time at, std::uint64_t number, std::uint16_t index, bool keeps_legs);

    /// Ends a step that began with the last stamp. If `end` lies before that stamp, the journey `is_out_of_order`.
    void stamp(Stage stage, Milestone end) {
        const Time taken = end.at - reached_;
        is_out_of_order_ = is_out_of_order_ || taken < Time{};
        // Work that overlaps the step before, such as a poll that began before the CQE came, counts only once.
        end.service = std::min(end.service, taken);
        StageTime& sum = stages_[static_cast<std::size_t>(stage)];
        sum.total += taken;
        sum.service += end.service;
        reached_ = end.at;
        if (keeps_legs_ && taken != Time{}) [[unlikely]] {
            add_leg({stage, end});
        }
    }
    /// Waits for something that happened at `until`. If that was before the last stamp, there was no wait.
    void wait(Stage stage, Time until) {
        if (until > reached_) {
            stamp(stage, {until});
        }
    }

    /// The NIC has decoded the doorbell, which takes `service`, and has had the QP's context since `at`.
    /// `qp_recovery` is, here and below, all the time that the QP has spent recovering so far.
    void decoded(Time at, Time service, Time qp_recovery);
    /// The read that brought the WQE was `asked` for when the QP had recovered for `qp_recovery_then`.
    void fetched(Time asked, Time qp_recovery_then, Milestone parsed, Time qp_recovery);
    /// The first packet of the request, or of the response to a READ or an atomic, has been chosen for the first time.
    /// Nothing of its own QP was in its way from `sendable` on, and its rate `allowed` it.
    void chosen(Time sendable, Time allowed, Time at, Time qp_recovery);
    /// Takes over the times of a packet that the other end has accepted, or that needs no answer and has left.
    void follow(const Passage& packet, bool is_first);
    /// The same for packets that are accepted in any order. It follows those that left after all that it has followed.
    void follow_any(const Passage& packet, Time arrived);
    /// The last packet has `arrived` at the responder, which will have dealt with it at `executed`.
    void reach_responder(const std::string& host, Milestone arrived, Milestone executed);
    /// The request has succeeded, by the `answer` that ends at `end`.
    void acknowledge(const Passage& answer, Milestone end);
    /// A UC, UD or raw request has left, or has been taken by its own NIC, so it has succeeded.
    void leave(Milestone taken);
    /// The NIC has finished with the request, in whatever way. Packets that are still under way no longer count.
    void retire(Time at);
    /// The CQE that reports it, which may be that of a later request, is in memory.
    void complete(Milestone cqe);

    [[nodiscard]] const std::array<StageTime, stage_count>& stages() const { return stages_; }
    [[nodiscard]] const StageTime& operator[](Stage stage) const { return stages_[static_cast<std::size_t>(stage)]; }
    /// Empty unless `begin` was asked to keep them.
    [[nodiscard]] const std::vector<Leg>& legs() const { return legs_; }
    /// The time of the last stamp, which for a journey that has ended is when its completion was polled.
    [[nodiscard]] Time polled() const { return reached_; }
    [[nodiscard]] Time latency() const { return reached_ - posted; }
    /// When the last bit of its last packet so far has left the sender.
    [[nodiscard]] Time left_by() const { return left_by_; }
    /// Of the packets that `follow_any` was given.
    [[nodiscard]] Time latest_arrival() const { return latest_arrival_; }
    /// From the choice of its first packet to its acknowledgement. Empty without one.
    [[nodiscard]] Interval in_flight() const { return in_flight_; }
    [[nodiscard]] Milestone cqe() const { return cqe_; }
    [[nodiscard]] bool is_retired() const { return is_retired_; }
    [[nodiscard]] bool is_out_of_order() const { return is_out_of_order_; }
    [[nodiscard]] std::uint64_t serial() const { return serial_; }

    Time posted{};
    std::uint64_t request = 0;               ///< How many journeys began on its queue before it.
    const std::string* responder = nullptr;  ///< The name of the host that an RC request has reached.
    std::uint32_t length = 0;
    std::uint16_t wqe_index = 0;
    bool succeeded = false;
    bool has_fetched = false;  ///< Whether its answer has brought data, as that of a READ or an atomic does.

private:
    void queue(Time until, Time qp_recovery);
    void follow_first(const Passage& packet);
    void follow_next(const Passage& packet);
    void end_execution();
    void add_leg(const Leg& leg);

    std::uint64_t serial_ = 0;
    Time reached_{};
    Time qp_recovery_{};  ///< At `reached_`, while the request is in its send queue.
    Time left_by_{};
    Time latest_arrival_{};
    Milestone executed_;  ///< Not stamped yet, since it lies ahead and the request may fail before then.
    Milestone cqe_;
    Interval in_flight_;
    std::uint32_t attempt_ = 0;
    Passage::Kind followed_ = Passage::Kind::other;
    bool has_started_ = false;
    bool is_retired_ = false;
    bool is_out_of_order_ = false;
    bool keeps_legs_ = false;
    std::array<StageTime, stage_count> stages_{};
    std::vector<Leg> legs_;
};

/// Refers to a journey for as long as that lasts.
class Tag {
public:
    Tag() = default;
    explicit Tag(Journey& journey) : journey_{&journey}, serial_{journey.serial()} {}

    /// Null if the tag is empty, or its journey has ended.
    [[nodiscard]] Journey* get() const {
        return journey_ != nullptr && journey_->serial() == serial_ ? journey_ : nullptr;
    }

private:
    Journey* journey_ = nullptr;
    std::uint64_t serial_ = 0;
};

}  // namespace rnicsim
