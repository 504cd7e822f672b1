#include "frontends/exec/diagnosis/program_limits.h"

#include "testbenches/workloads/readings.h"
#include "testbenches/workloads/support/bottleneck/what_if.h"

namespace rnicsim::exec {
namespace {

/// What is saturated whenever the program sends would look slack over a window in which it also waits. So it is judged
/// over this share of the window, and a relief saves only of that.
Bottleneck judge_while_active(const Evidence& evidence, double active) {
    Evidence dense = evidence;
    for (Suspect& each : dense.suspects) {
        const double factor = 1 + each.own_share * (1 / active - 1);
        each.utilisation = std::min(1.0, each.utilisation * factor);
        each.pressure = std::min(1.0, each.pressure * factor);
    }
    for (const OwnLimit& limit : own_limits) {
        dense.own.*limit.share = std::min(1.0, evidence.own.*limit.share / active);
    }
    dense.in_flight /= active;

    Bottleneck found = rank_limits(dense).front();
    const auto named = std::ranges::find_if(dense.suspects, [&](const Suspect& each) {
        return each.name == found.name && each.utilisation == found.utilisation;
    });
    found.utilisation = named != dense.suspects.end()
                            ? evidence.suspects.at(static_cast<std::size_t>(named - dense.suspects.begin())).utilisation
                            : found.utilisation * active;
    for (const OwnLimit& limit : own_limits) {
        found.utilisation = found.name == evidence.name_of(limit.share) ? evidence.own.*limit.share : found.utilisation;
    }
    found.gain = evidence.died_of != nullptr ? found.gain : gain_of_saving(active * found.gain / (1 + found.gain));
    return found;
}

}  // namespace

ProgramLimits ProgramLimits::of(std::span<const PosterStats> threads, Time at_nic, Time span) {
    std::uint64_t posts = 0;
    double locked_ns = 0;
    double lived_ns = 0;
    for (const PosterStats& thread : threads) {
        posts += thread.posts;
        locked_ns += to_ns(thread.locks);
        lived_ns += to_ns(thread.length);
    }
    // A lock may keep a thread from posting at all, so every thread counts for as long as it has anything to post.
    ProgramLimits limits{.locks = Readings::share_of(locked_ns, std::max(lived_ns, to_ns(span)))};
    for (const PosterStats& thread : threads) {
        // Others may wait for the slowest thread, unless it has next to no part in the traffic.
        if (4 * thread.posts * threads.size() >= posts) {
            limits.computation = std::max(limits.computation, Readings::share_of(thread.computation, span));
            limits.registration = std::max(limits.registration, Readings::share_of(thread.registration, span));
        }
    }
    limits.waiting =
        std::max(0.0, 1 - Readings::share_of(at_nic, span) - limits.computation - limits.registration - limits.locks);
    return limits;
}

Bottleneck judge_program(const Evidence& evidence, const ProgramLimits& limits) {
    // Cores are left out, since the program's computation is what keeps them busy.
    double busiest = std::max(
        {evidence.own.congestion_control, evidence.own.recovery_window, evidence.own.rnr, evidence.own.retries});
    for (const Suspect& each : evidence.suspects) {
        busiest = each.carries_payload && kind_of(each.name) != "cpu" ? std::max(busiest, each.pressure) : busiest;
    }
    Bottleneck best = judge_while_active(evidence, std::max(1 - limits.waiting, 1e-9));
    for (const auto& [name, share] : program_limits) {
        // Some waiting is part of any exchange, as that for the answer to a datagram.
        const double saved = limits.*share / (share == &ProgramLimits::waiting ? 2 : 1);
        if (const double gain = std::min(gain_of_saving(saved), headroom(busiest)); gain > std::max(best.gain, 0.0)) {
            best = {evidence.prefix + std::string{name}, limits.*share, gain};
        }
    }
    return best;
}

}  // namespace rnicsim::exec
