// Times the stretches for which a thread runs the program's own code, and has the simulator charge them.
#pragma once

#include <span>

#include "frontends/preload/loops/meter.h"

namespace rnicsim::preload {

/// The real machine's.
Nanoseconds real_time();
Nanoseconds real_cpu_time();

class Computation {
public:
    /// For a thread that has just got its slot.
    void begin();

    /// The library's own time lies between these two.
    void stop();
    void resume();

    /// Ends the stretch, and charges what is due.
    void settle(Event event, const Site& site);
    /// Whether a look at a clock may go untimed. Timing costs more than a whole lap of a loop around a clock.
    bool overlooks(const Site& site);

    /// The stretch holds a lap whose time has passed already.
    void excuse_lap() { stretch_.doubt += cost_of_a_vain_lap; }
    /// The watchdog has fired.
    void disturb() {
        stretch_.doubt = std::max(stretch_.doubt, cost_of_an_interrupt);
        looks_to_overlook_ = 0;
    }
    /// The watchdog has found the thread still at it.
    void sight() { ++stretch_.sightings; }
    /// Others have to catch up with a long stretch, since it may be waiting for them.
    [[nodiscard]] bool is_installment_due() const;
    void pay_installment();
    /// The rest of the stretch was spinning.
    void cut_to(Nanoseconds length) { stretch_.length = std::min(stretch_.length, length); }
    /// For a loop that spins, but only so long: waits for a change of its words, at most for as long as it has run.
    void wait_in_bounded_spin(std::span<const Word> words);

    [[nodiscard]] Nanoseconds length() const { return stretch_.length; }

private:
    // At most, in a virtual machine.
    static constexpr Nanoseconds cost_of_an_interrupt = 40'000;
    static constexpr Nanoseconds cost_of_cold_caches = 20'000;
    static constexpr Nanoseconds cost_of_a_vain_lap = 1'500;
    static constexpr Nanoseconds cost_of_a_look = 100;
    /// After this much of its thread's time without a trap, the kernel's code for one has left the caches.
    static constexpr Nanoseconds time_to_cool = 40'000;

    [[nodiscard]] bool is_near_watchdog() const;

    Charging charging_ = Charging::free;
    Meter meter_;
    Stretch stretch_;
    Nanoseconds resumed_at_ = 0;
    bool has_left_trap_ = false;
    Nanoseconds last_trap_at_ = 0;  ///< By the thread's CPU clock.

    Nanoseconds installments_ = 0;  ///< What has been charged of this stretch.
    Nanoseconds spun_ = 0;          ///< What has passed in a bounded spin that has not seen its words change.
    bool has_replayed_spin_ = false;
    Site last_look_;
    unsigned quick_looks_ = 0;
    unsigned looks_to_overlook_ = 0;
};

}  // namespace rnicsim::preload
