#include "testbenches/workloads/support/bottleneck/suspects.h"

#include <tuple>

namespace rnicsim {
namespace {

/// Pauses, the send buffer and the QP's windows stand at their limit whenever anything behind them is nearly saturated.
double fullness_of(const Suspect& suspect) {
    // A short stall may overlap with the work that it is counted with. Only a buffer that fills shows that it adds up.
    if (!is_own_doing(suspect) && !suspect.is_overrun) {
        return suspect.utilisation;
    }
    return (suspect.rank >= Suspect::Rank::pause ? 0.83 : 1) * suspect.pressure;
}

bool holds_up_threads(const Suspect& suspect) {
    return kind_of(suspect.name) == "cpu" || kind_of(suspect.name) == "driver.doorbell_lock";
}

/// Whether a host reads WQEs and payload through it.
bool is_on_bus(const Suspect& suspect) {
    const std::string_view kind = kind_of(suspect.name);
    return suspect.sends && suspect.rank < Suspect::Rank::pause && kind != "wire" && kind != "nic.datapath" &&
           kind != "nic.send_engine";
}

/// A switch's port that other traffic keeps busy.
bool is_shared_port(const Suspect& suspect) {
    return suspect.own_share < 0.75 && !suspect.name.starts_with("host") && !is_own_limit(suspect.name);
}

void keep_busier(const Suspect*& busiest, const Suspect& other) {
    busiest = busiest == nullptr || other.utilisation > busiest->utilisation ? &other : busiest;
}

}  // namespace

const Suspect* cause_among(const Suspects& suspects) {
    double highest = 0;
    double backlog = 0;
    for (const Suspect* each : suspects) {
        highest = std::max(highest, fullness_of(*each));
        backlog = std::max(backlog, each->rank == Suspect::Rank::send_buffer ? each->pressure : 0);
    }
    const auto likelihood = [&](const Suspect& each) {
        // A server that idles while the send buffer is full is starved, if any window is about as full as it is.
        const bool is_starved = each.rank == Suspect::Rank::server && each.pressure < 0.97 * backlog;
        // The flow's share of an uplink is only known from above.
        const double own_share = kind_of(each.name) == "uplink" ? 0 : each.own_share;
        // If it idles much, the buffer itself is too small.
        const Suspect::Rank if_starved =
            each.pressure < 0.92 * backlog ? Suspect::Rank::fetch_depth : Suspect::Rank::stall;
        // A receiver whose buffer has filled up is slower than all that feeds it, however busy that is.
        return std::tuple{is_own_doing(each), each.is_overrun, -static_cast<int>(is_starved ? if_starved : each.rank),
                          each.utilisation + own_share / 25};
    };
    const Suspect* found = nullptr;
    for (const Suspect* each : suspects) {
        // A server that holds others up has no idle time to speak of, while a window has slack as it is refilled.
        const bool is_full = fullness_of(*each) >= (each->serves() ? 0.96 : 0.9) * highest;
        if (is_full && (found == nullptr || likelihood(*each) > likelihood(*found))) {
            found = each;
        }
    }
    return found;
}

const Suspect* cause_where_waiting(const Suspects& suspects, const SenderEvidence& sender) {
    constexpr double telling = 0.1;
    const double longest = std::max(sender.on_bus, sender.beyond_port);
    // The stages of a READ do not tell where its payload waits.
    if (!sender.sends_payload || longest < std::max(telling, sender.at_port)) {
        return nullptr;
    }
    return cause_among(those_of(suspects, [&](const Suspect& each) {
        const bool is_near = each.host == sender.host;
        return sender.on_bus >= sender.beyond_port ? is_near && is_on_bus(each) : !is_near && each.receives;
    }));
}

SuspectIndex::SuspectIndex(const Evidence& evidence) : seen_{evidence} {
    for (const SenderEvidence& sender : evidence.senders) {
        posting_.insert(sender.host);
        peers_.insert(sender.peers.begin(), sender.peers.end());
    }
    // Without ACKs, a receiver can slow a sender only by a pause. Its misses overlap, so a cache there may look full
    // and still keep up, and the queue that others make at a port only delays.
    const bool feels_receivers =
        evidence.is_reliable || evidence.overruns || std::ranges::any_of(evidence.suspects, [](const Suspect& each) {
            return each.rank == Suspect::Rank::pause && each.utilisation > 0;
        });
    std::map<std::tuple<std::string_view, bool, bool>, std::size_t> numbers;
    Suspects with_payload;
    for (const Suspect& each : evidence.suspects) {
        const std::string_view kind = kind_of(each.name);
        const bool is_of_host = each.host && kind != "wire" && kind != "pause";
        const std::tuple relief{kind == "pcie.down" ? "pcie.up" : kind, is_of_host && posting_.contains(*each.host),
                                is_of_host && peers_.contains(*each.host)};
        reliefs_.push_back(numbers.try_emplace(relief, numbers.size()).first->second);
        const bool is_far_cache = is_cache(each) && each.host && !posting_.contains(*each.host);
        if (!feels_receivers && (is_far_cache || is_shared_port(each))) {
            continue;
        }
        // Where messages are lost for lack of room, no sender's resource can help.
        if (each.pressure > 0 && (each.receives || !evidence.overruns)) {
            by_host_[each.host].push_back(&each);
            if (each.carries_payload && !holds_up_threads(each)) {
                with_payload.push_back(&each);
            }
        }
    }
    cause_ = cause_among(with_payload);
}

SenderPath SuspectIndex::path_of(const SenderEvidence& sender) const {
    std::set<std::optional<unsigned>> hosts{sender.peers.begin(), sender.peers.end()};
    hosts.insert(sender.host);
    std::vector<std::optional<unsigned>> places{hosts.begin(), hosts.end()};
    places.emplace_back();  // the uplinks, and the flow's own limits
    SenderPath path;
    for (const auto& place : places) {
        const auto found = by_host_.find(place);
        if (found == by_host_.end()) {
            continue;
        }
        for (const Suspect* each : found->second) {
            if (holds_up_threads(*each)) {
                add_core(*each, sender, path);
            } else if (carries_payload_of(*each, sender)) {
                path.with_payload.push_back(each);
            } else if (each->rank <= Suspect::Rank::pause && !seen_.overruns) {
                path.without_payload.push_back(each);
            }
        }
    }
    return path;
}

void SuspectIndex::add_core(const Suspect& core, const SenderEvidence& sender, SenderPath& path) const {
    const bool is_peers = core.receives && core.host && sender.peers.contains(*core.host);
    if (core.sends && core.host == sender.host && !seen_.overruns) {
        keep_busier(path.core, core);
    } else if (is_peers && seen_.at_server) {
        keep_busier(path.server_core, core);
    } else if (is_peers && (seen_.overruns || seen_.own.rnr > 0)) {
        path.with_payload.push_back(&core);  // a receiver's core holds nothing up until the receives run out
    }
}

bool SuspectIndex::carries_payload_of(const Suspect& suspect, const SenderEvidence& sender) const {
    // Only at a host with both roles may the flow's payload be another sender's. A wait in memory or for a cache holds
    // up both directions.
    if (!suspect.host || !posting_.contains(*suspect.host) || !peers_.contains(*suspect.host) ||
        suspect.rank == Suspect::Rank::ordering || is_cache(suspect)) {
        return suspect.carries_payload;
    }
    const bool is_near = suspect.host == sender.host;
    const bool is_far = sender.peers.contains(*suspect.host);
    const bool is_on_way_there = (is_near && suspect.sends) || (is_far && suspect.receives);
    const bool is_on_way_back = (is_far && suspect.sends) || (is_near && suspect.receives);
    return suspect.carries_payload &&
           ((sender.sends_payload && is_on_way_there) || (sender.receives_payload && is_on_way_back));
}

}  // namespace rnicsim
