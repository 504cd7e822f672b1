#include "frontends/preload/link.h"

namespace rnicsim::preload {
namespace {

Nanoseconds real_clock(clockid_t clock) {
    timespec time{};
    kernel(SYS_clock_gettime, clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool has_stored_charge() { return slot().next_charged_stretch == slot().stretch; }

}  // namespace

Nanoseconds real_time() { return real_clock(CLOCK_MONOTONIC); }

Nanoseconds real_cpu_time() { return real_clock(CLOCK_THREAD_CPUTIME_ID); }

void Computation::begin() {
    *this = {};
    charging_ = board().charging;
    meter_ = Meter{board().free_stretch};
    resume();
}

void Computation::stop() {
    if (charging_ == Charging::free) {
        return;
    }
    // The ways out of the last trap and into this one were timed too. With cold caches they take several times as long.
    const int ways = (has_left_trap_ ? 1 : 0) + (self().trap != nullptr ? 1 : 0);
    const Nanoseconds for_traps = ways * board().cost_of_a_trap / 2;
    const Nanoseconds now = real_cpu_time();
    const Nanoseconds timed = now - resumed_at_;
    stretch_.length += std::max<Nanoseconds>(timed - for_traps, 0);
    stretch_.overhead += std::min(timed, for_traps);
    const bool is_cold =
        self().trap != nullptr && now - stretch_.length - std::exchange(last_trap_at_, now) > time_to_cool;
    stretch_.doubt = std::max(stretch_.doubt, 3 * for_traps + (is_cold ? cost_of_cold_caches : 0));
    stretch_.ends_in_cold_trap = is_cold;
}

void Computation::resume() {
    if (charging_ != Charging::free) {
        has_left_trap_ = self().trap != nullptr;
        resumed_at_ = real_cpu_time();
    }
}

bool Computation::is_near_watchdog() const {
    constexpr Nanoseconds lateness = 30'000;
    const Nanoseconds now = real_time();
    return std::ranges::any_of(board().watchdogs_due,
                               [&](Nanoseconds due) { return due <= now && due >= now - stretch_.length - lateness; });
}

void Computation::settle(Event event, const Site& site) {
    if (charging_ == Charging::free) {
        return;
    }
    const bool is_quick = meter_.is_free(stretch_.length);
    quick_looks_ = is_quick && event == Event::clock && site == last_look_ ? quick_looks_ + 1 : 0;
    looks_to_overlook_ = quick_looks_ >= 64 ? std::min(quick_looks_ / 2, 255U) : 0;
    last_look_ = site;

    if (!is_quick && is_near_watchdog()) {
        stretch_.doubt = std::max(stretch_.doubt, cost_of_an_interrupt);
    }
    if (std::uint32_t& cold = slot().cold_stretches; cold > 0) {
        --cold;
        stretch_.doubt += cost_of_cold_caches;
    }
    if (board().has_charged) {
        meter_.stop_doubting();
    }
    // Once a part has been charged, the rest is no more in doubt.
    const Nanoseconds rest = installments_ + spun_ > 0 ? std::exchange(stretch_.length, 0) : 0;
    const Nanoseconds due = meter_.settle(std::exchange(stretch_, {}), event, site) + rest;
    installments_ = 0;
    has_replayed_spin_ = false;
    if (charging_ == Charging::measured && due + spun_ > 0) {
        board().has_charged = true;
        ask(Op::compute, due, std::exchange(spun_, 0));
    }
    if (event != Event::ordinary && event != Event::control) {
        while (has_stored_charge()) {
            ask(Op::compute);
        }
        ++slot().stretch;
    }
}

bool Computation::overlooks(const Site& site) {
    if (charging_ == Charging::free) {
        return true;
    }
    if (looks_to_overlook_ == 0 || site != last_look_ || has_stored_charge()) {
        return false;
    }
    --looks_to_overlook_;
    stretch_.doubt += cost_of_a_look;
    ++slot().stretch;
    return true;
}

bool Computation::is_installment_due() const {
    return stretch_.length >= slot().installment && stretch_.sightings >= 2;
}

void Computation::pay_installment() {
    const Nanoseconds length = std::exchange(stretch_.length, 0);
    installments_ += length;
    ask(Op::compute, length, std::exchange(spun_, 0), installments_);
}

void Computation::wait_in_bounded_spin(std::span<const Word> words) {
    if (has_stored_charge()) {
        has_replayed_spin_ = true;
        ask(Op::compute);
    }
    if (charging_ == Charging::free || has_replayed_spin_) {
        return;
    }
    // In a replay, a loop that has no charge is known to end by a change. If it ends by its count, its time is charged.
    const Nanoseconds length = std::exchange(stretch_.length, 0);
    const auto longest = static_cast<Picoseconds>(static_cast<double>(length * 1000) * board().computation_scale);
    const Picoseconds deadline = charging_ == Charging::measured ? slot().now + longest : forever;
    spun_ = wait_for_change(words, deadline, spun_ > 0) == ETIMEDOUT ? spun_ + length : 0;
}

}  // namespace rnicsim::preload
