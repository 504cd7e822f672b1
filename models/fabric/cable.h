#pragma once

#include <map>

#include "models/fabric/fault_sieve.h"
#include "models/fabric/frame.h"
#include "models/fabric/params.h"
#include "sim/kernel/module.h"
#include "sim/kernel/wake_queue.h"

namespace rnicsim::fabric {

/// One direction of a cable: a fixed delay, random loss, and the faults that are aimed at it. It takes no event,
/// except to let go of a frame that others were to overtake.
class Cable final : public sc_core::sc_module, public FrameSink {
public:
    sc_core::sc_port<FrameSink> far_end{"far_end"};

    Cable(const sc_core::sc_module_name& module_name, WakeQueue& queue, const LinkParams& params, std::uint64_t seed,
          FramePool& frames);

    void carry(FramePtr frame, Time time) override;

    /// Faults act in the order in which they were attached. One that hits frames comes with the group that it has
    /// joined, all of whose members must be attached.
    void attach(Fault& fault, FaultGroup* group);
    void detach_faults() {
        faults_.clear();
        sieve_ = {};
    }
    /// Call it after `Fault::set_origin` of a fault that is attached.
    void on_window_moved() { sieve_.forget(); }
    /// Takes the link down or brings it up, as its faults now say.
    void update_link();
    [[nodiscard]] bool is_up() const { return up_; }
    /// When the frames that faults have held back so far will all have arrived.
    [[nodiscard]] Time late_until() const { return late_until_; }

    /// Frames that `link.loss` has taken.
    [[nodiscard]] std::uint64_t lost() const { return lost_; }

private:
    /// What the faults that hit a frame do to it, apart from changing its bytes.
    struct Fate {
        bool is_dropped = false;
        unsigned copies = 0;
        Time in_order{};      ///< A delay that holds up the frames behind it.
        Time out_of_order{};  ///< One during which they overtake it.
    };

    void carry_with_faults(FramePtr frame, Time time);
    void count_loss_in_outage();
    Fate apply_faults(Frame& frame);
    void send(FramePtr frame, Time time, const Fate& fate);
    void pass(FramePtr frame, Time time);
    void release_overtaken();

    WakeQueue& queue_;
    LinkParams params_;
    Random random_;
    FramePool& frames_;
    std::vector<Fault*> faults_;
    FaultSieve sieve_;
    bool up_ = true;
    std::uint64_t lost_ = 0;
    Time last_arrival_{};
    Time late_until_{};
    std::multimap<Time, FramePtr> overtaken_;
    Alarm alarm_;
};

}  // namespace rnicsim::fabric
