// Sorts a flow's suspects by the sender that they serve, and tells causes from effects.
#pragma once

#include <iterator>
#include <map>

#include "testbenches/workloads/support/bottleneck/evidence.h"

namespace rnicsim {

using Suspects = std::vector<const Suspect*>;

template <class Predicate>
Suspects those_of(const Suspects& all, Predicate is_wanted) {
    Suspects found;
    std::ranges::copy_if(all, std::back_inserter(found), [&](const Suspect* each) { return is_wanted(*each); });
    return found;
}

inline bool is_cache(const Suspect& suspect) { return suspect.name.ends_with("_cache"); }

/// A wait counts with the time of its partner, but is no cause if most of that is the partner's.
inline bool is_own_doing(const Suspect& suspect) { return suspect.utilisation >= 0.35 * suspect.pressure; }

/// The cause among those that are about as full as the fullest. Null if there are none.
const Suspect* cause_among(const Suspects& suspects);

/// The same, among those at the sender's bus or those beyond its port, if its requests wait longest there. Else null.
const Suspect* cause_where_waiting(const Suspects& suspects, const SenderEvidence& sender);

/// What the requests of one sender pass.
struct SenderPath {
    Suspects with_payload;
    Suspects without_payload;
    const Suspect* core = nullptr;         ///< The busiest of its own.
    const Suspect* server_core = nullptr;  ///< The busiest that makes its responses.
};

class SuspectIndex {
public:
    /// The evidence must outlive it.
    explicit SuspectIndex(const Evidence& evidence);

    [[nodiscard]] SenderPath path_of(const SenderEvidence& sender) const;
    /// Suspects of the same number are relieved together, as the PCIe links of all senders are.
    [[nodiscard]] std::size_t relief_of(const Suspect& suspect) const {
        return reliefs_.at(static_cast<std::size_t>(&suspect - seen_.suspects.data()));
    }
    /// Over the paths of all senders, without the cores.
    [[nodiscard]] const Suspect* cause() const { return cause_; }

private:
    void add_core(const Suspect& core, const SenderEvidence& sender, SenderPath& path) const;
    [[nodiscard]] bool carries_payload_of(const Suspect& suspect, const SenderEvidence& sender) const;

    const Evidence& seen_;
    std::set<unsigned> posting_;
    std::set<unsigned> peers_;
    std::map<std::optional<unsigned>, Suspects> by_host_;
    std::vector<std::size_t> reliefs_;
    const Suspect* cause_ = nullptr;
};

}  // namespace rnicsim
