#pragma once

#include <bitset>

#include "models/fabric/fault_params.h"
#include "sim/base/bytes.h"
#include "sim/base/non_movable.h"
#include "sim/base/random.h"

namespace rnicsim::fabric {

/// What faults choose a frame by. It is worked out once for all of them.
struct FrameFacts {
    /// Beyond the opcodes.
    static constexpr std::size_t pause = 256;
    static constexpr std::size_t ethernet = 257;

    explicit FrameFacts(ByteView frame);

    std::size_t kind = ethernet;
    std::uint32_t size = 0;
    std::uint32_t psn = UINT32_MAX;
    std::uint32_t qp = UINT32_MAX;
    bool is_nak = false;
};

class Fault;

/// Faults that are aimed at the same frames on the same cables. One count serves them all until one is about to fire.
class FaultGroup : NonMovable {
public:
    void add(Fault& fault);
    [[nodiscard]] const Fault& first() const { return *members_.front(); }

    /// Whether none of them can fire on the next frame that they match.
    bool spares_next() { return to_spare_ > 0 || look_ahead(); }
    void count_spared() {
        --to_spare_;
        ++spared_;
    }

private:
    friend class Fault;
    bool look_ahead();

    std::vector<Fault*> members_;
    std::uint64_t spared_ = 0;
    std::uint64_t to_spare_ = 0;  ///< At least.
};

/// Decides which frames or commands a fault hits, and counts them. All the cables or hosts that it acts on share it.
class Fault {
public:
    Fault(FaultParams params, std::uint64_t seed);

    [[nodiscard]] const FaultParams& params() const { return params_; }
    /// What it was aimed at, while it was active. For a link that is down, the frames that were lost.
    [[nodiscard]] std::uint64_t matched() const {
        return matched_ + (enabled_ && group_ != nullptr ? group_->spared_ : 0);
    }
    [[nodiscard]] std::uint64_t fired() const { return fired_; }

    /// `start` and `duration` count from `origin`. Until there is one, a fault that has either is not active.
    void set_origin(Time origin);
    void set_enabled(bool enabled);
    [[nodiscard]] bool is_in_window(Time now) const { return now >= begins_ && now < ends_; }
    [[nodiscard]] bool is_active(Time now) const { return enabled_ && is_in_window(now); }
    [[nodiscard]] bool holds_link_down(Time now) const {
        return params_.kind == FaultParams::Kind::link_down && is_active(now);
    }
    /// When its window next opens or closes, or `never`.
    [[nodiscard]] Time next_change(Time now) const;

    /// Faults for which this is equal match the same frames, now and after any `set_origin` of all.
    using Aim = std::tuple<std::string, std::optional<std::uint32_t>, std::optional<std::uint32_t>, std::uint32_t,
                           std::optional<Time>, std::optional<Time>, Time>;
    [[nodiscard]] Aim aim() const {
        return {params_.packet, psn_, qp_, least_size_, params_.start, params_.duration, begins_};
    }
    [[nodiscard]] std::optional<std::uint32_t> psn() const { return psn_; }
    [[nodiscard]] std::optional<std::uint32_t> qp() const { return qp_; }
    [[nodiscard]] bool matches(const FrameFacts& frame) const {
        return psn_.value_or(frame.psn) == frame.psn && qp_.value_or(frame.qp) == frame.qp && kinds_[frame.kind] &&
               frame.size >= least_size_ && (frame.is_nak || !wants_nak_);
    }

    bool hits(Time now, const FrameFacts& frame) { return is_active(now) && matches(frame) && fires(); }
    bool hits(Time now, abi::Opcode command) {
        return is_active(now) && params_.command.value_or(command) == command && fires();
    }
    /// For a link that is down.
    void count_outage() { ++fired_; }
    void count_loss() { ++matched_; }

    /// Flips one bit of a frame that it has hit.
    void corrupt(ByteSpan frame);

private:
    friend class FaultGroup;

    /// Counts a match.
    bool fires();

    FaultGroup* group_ = nullptr;
    Time begins_{};
    Time ends_ = never;
    std::optional<std::uint32_t> psn_;
    std::optional<std::uint32_t> qp_;
    std::uint32_t least_size_ = 0;
    bool enabled_ = true;
    bool wants_nak_ = false;
    std::uint64_t matched_ = 0;     ///< Apart from what its group has counted.
    std::uint64_t next_match_ = 0;  ///< That may fire, or 0 if none will.
    std::bitset<FrameFacts::ethernet + 1> kinds_;

    FaultParams params_;
    Random random_;
    std::uint64_t fired_ = 0;
};

}  // namespace rnicsim::fabric
