#include "testbenches/workloads/support/bottleneck/close_call.h"

#include "testbenches/workloads/support/bottleneck/suspects.h"

namespace rnicsim {
namespace {

/// Its relief then also changes what other traffic takes, which one run does not show.
bool is_contested(const Suspect& suspect) {
    return suspect.rank <= Suspect::Rank::stall && suspect.pressure > busy_enough_to_tie && suspect.own_share < 0.75;
}

bool is_close(const std::vector<Bottleneck>& ranked, const Evidence& evidence) {
    constexpr double clear_gain = 0.2;
    constexpr double clear_lead = 4;
    return ranked[0].gain < clear_gain || ranked[0].gain <= clear_lead * ranked[1].gain ||
           std::ranges::any_of(evidence.suspects, is_contested);
}

/// These may gain in ways that the estimates miss. Buffers and windows come last, since anything full fills them too.
std::vector<Bottleneck> busy_limits(const Evidence& evidence) {
    std::vector<Suspect> all = evidence.suspects;
    for (const OwnLimit& limit : own_limits) {
        all.push_back({evidence.name_of(limit.share), Suspect::Rank::fetch_depth, evidence.own.*limit.share});
    }
    std::ranges::stable_sort(all, std::greater{}, [](const Suspect& each) {
        return std::pair{each.rank <= Suspect::Rank::stall, each.utilisation};
    });
    std::vector<Bottleneck> busy;
    for (const Suspect& each : all) {
        if (each.utilisation > busy_enough_to_tie) {
            busy.push_back({each.name, each.utilisation});
        }
    }
    return busy;
}

}  // namespace

std::vector<Bottleneck> contenders_among(const std::vector<Bottleneck>& ranked, const Evidence& evidence) {
    if (ranked.size() < 2 || !is_close(ranked, evidence)) {
        return {};
    }
    constexpr double any_gain = 0.01;
    std::vector<Bottleneck> likely{ranked.front()};
    std::copy_if(ranked.begin() + 1, ranked.end(), std::back_inserter(likely),
                 [](const Bottleneck& each) { return each.gain >= any_gain; });

    if (evidence.is_open_loop) {
        likely.push_back({evidence.name_of(&OwnLimits::offered), evidence.own.offered});
    }
    std::ranges::move(busy_limits(evidence), std::back_inserter(likely));

    // One name for each relief, such as the busiest of all senders' links.
    const SuspectIndex index{evidence};
    std::set<std::string> names;
    std::set<std::size_t> reliefs;
    std::vector<Bottleneck> contenders;
    for (const Bottleneck& each : likely) {
        const auto suspect = std::ranges::find(evidence.suspects, each.name, &Suspect::name);
        if (names.insert(each.name).second &&
            (suspect == evidence.suspects.end() || reliefs.insert(index.relief_of(*suspect)).second)) {
            contenders.push_back(each);
        }
    }
    return contenders.size() > 1 ? contenders : std::vector<Bottleneck>{};
}

}  // namespace rnicsim
