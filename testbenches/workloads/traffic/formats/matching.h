#pragma once

#include <array>
#include <set>
#include <tuple>

#include "testbenches/workloads/traffic/formats/goal.h"

namespace rnicsim::traffic {

/// Pairs sends with receives as MPI does: by source and tag, and of several that fit, the one that came first.
class Matching {
public:
    explicit Matching(const Goal& goal) : goal_{goal} {}

    /// Each returns the operation that it matches, or else keeps this one for later.
    std::optional<std::uint32_t> add_send(std::uint32_t send) {
        auto first = receives_.end();
        for (const Envelope& envelope : envelopes_of(send)) {
            const auto found = earliest(receives_, envelope);
            if (found != receives_.end() && (first == receives_.end() || found->order < first->order)) {
                first = found;
            }
        }
        if (first != receives_.end()) {
            return receives_.extract(first).value().operation;
        }
        ++order_;
        for (const Envelope& envelope : envelopes_of(send)) {
            sends_.insert({envelope, order_, send});
        }
        return std::nullopt;
    }

    std::optional<std::uint32_t> add_receive(std::uint32_t receive) {
        const Goal::Operation& operation = goal_.operations[receive];
        const Envelope wanted{operation.host, operation.peer, operation.tag};
        const auto found = earliest(sends_, wanted);
        if (found == sends_.end()) {
            receives_.insert({wanted, ++order_, receive});
            return std::nullopt;
        }
        const Entry send = *found;
        for (const Envelope& envelope : envelopes_of(send.operation)) {
            sends_.erase({envelope, send.order, send.operation});
        }
        return send.operation;
    }

private:
    /// Receiver, sender and tag.
    using Envelope = std::tuple<std::int64_t, std::int64_t, std::int64_t>;
    struct Entry {
        Envelope envelope;
        std::uint64_t order = 0;
        std::uint32_t operation = 0;

        bool operator<(const Entry& other) const {
            return std::tie(envelope, order) < std::tie(other.envelope, other.order);
        }
    };

    /// Those of all the receives that a send would fit.
    [[nodiscard]] std::array<Envelope, 4> envelopes_of(std::uint32_t send) const {
        const Goal::Operation& each = goal_.operations[send];
        return {Envelope{each.peer, each.host, each.tag}, Envelope{each.peer, each.host, Goal::any},
                Envelope{each.peer, Goal::any, each.tag}, Envelope{each.peer, Goal::any, Goal::any}};
    }
    static std::set<Entry>::iterator earliest(std::set<Entry>& entries, const Envelope& envelope) {
        const auto found = entries.lower_bound({envelope});
        return found != entries.end() && found->envelope == envelope ? found : entries.end();
    }

    const Goal& goal_;
    std::set<Entry> sends_;
    std::set<Entry> receives_;
    std::uint64_t order_ = 0;
};

}  // namespace rnicsim::traffic
