#include "testbenches/workloads/flow/pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/base/random.h"
#include "testbenches/system/config.h"
#include "testbenches/workloads/common_params.h"

namespace rnicsim {

void Pattern::describe(Schema& s) {
    s.choice("pattern", kind, {"direct", "incast", "all_to_all", "permutation"},
             "Who sends to whom: every sender to one receiver (direct, incast), to all receivers (all_to_all), or to a "
             "random receiver of its own (permutation). Only with direct may a host send to itself");
    describe_hosts(s, "from", from,
                   "The hosts that post the flow's requests. If not given: host0 for the direct pattern, and all hosts "
                   "for the others");
    describe_hosts(s, "to", to,
                   "The hosts that the flow's requests go to. If not given: host1 for the direct pattern, host0 for "
                   "incast, and the sending hosts for all_to_all and permutation");
    s.require(
        {"pattern", "to"}, [this] { return to.size() == 1 || kind > Kind::incast; },
        R"(several receivers need pattern = "all_to_all" or "permutation")");
    s.require(
        {"pattern", "from", "to"},
        [this] { return kind == Kind::direct || (!from.empty() && (to.size() > 1 || !overlap_)); },
        "in this pattern no host sends to itself, so a sender needs another host to receive");
    s.require(
        {"pattern", "from", "to"}, [this] { return kind != Kind::permutation || to.size() >= from.size(); },
        "a permutation needs a receiver for each sender");
}

void Pattern::complete(std::size_t hosts, bool from_given, bool to_given) {
    std::vector<unsigned> all(hosts);
    std::iota(all.begin(), all.end(), 0);
    if (from.empty() || (!from_given && kind != Kind::direct)) {
        from = all;
    }
    if (to.empty()) {
        to = all;
    } else if (!to_given && kind != Kind::direct) {
        to = kind == Kind::incast ? std::vector{0U} : from;
    }
    if (kind == Kind::incast) {
        std::erase(from, to.front());
    }
    overlap_ = std::find_first_of(from.begin(), from.end(), to.begin(), to.end()) != from.end();
}

std::size_t Pattern::least_fan_out() const {
    return kind == Kind::all_to_all ? std::max<std::size_t>(1, to.size() - (overlap_ ? 1 : 0)) : 1;
}

/// Shuffles until no sender is left with itself, which takes three tries on average.
std::vector<unsigned> Pattern::shuffled_receivers(std::uint64_t seed, std::string_view name) const {
    Random random{seed, fmt::format("flow \"{}\": permutation", name)};
    std::vector<unsigned> order = to;
    do {
        for (std::size_t left = order.size(); left > 1; --left) {
            std::swap(order[left - 1], order[random.below(left)]);
        }
    } while (!std::equal(from.begin(), from.end(), order.begin(), std::not_equal_to{}));
    return order;
}

std::map<unsigned, std::vector<unsigned>> Pattern::receivers(std::uint64_t seed, std::string_view name) const {
    const std::vector<unsigned> order = kind == Kind::permutation ? shuffled_receivers(seed, name) : to;
    std::map<unsigned, std::vector<unsigned>> receivers;
    for (std::size_t i = 0; i < from.size(); ++i) {
        std::vector<unsigned>& own = receivers[from[i]];
        if (kind == Kind::all_to_all) {
            // Each starts with another receiver, or all would begin with an incast.
            own = order;
            std::rotate(own.begin(), own.begin() + static_cast<std::ptrdiff_t>((i + 1) % own.size()), own.end());
            std::erase(own, from[i]);
        } else {
            own = {order[kind == Kind::permutation ? i : 0]};
        }
    }
    return receivers;
}

}  // namespace rnicsim
