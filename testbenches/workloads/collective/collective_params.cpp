#include "testbenches/workloads/collective/collective_params.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "testbenches/workloads/common_params.h"

namespace rnicsim::collective {
namespace {

void describe_optional_host(Schema& s, std::string_view key, std::optional<unsigned>& host,
                            std::string_view description) {
    s.add(
        key, description, "host0, host1, ..., or none", true,
        [&host](std::string_view text) {
            host = canonical_name(text) == "none" ? std::nullopt : std::optional{host_index(text)};
        },
        [&host] { return host ? host_name(*host) : ""; });
}

}  // namespace

void CollectiveParams::describe(Schema& s) {
    constexpr std::uint32_t most_strands = 256;
    describe_name(s, name, "The collective's name in results and in --set. Required");
    s.choice("op", op, {op_names.begin(), op_names.end()}, "The collective operation. Required");
    s.field("size", size, {4_B, 1024_GiB},
            "Bytes of the whole array, as in nccl-tests. In all_gather, reduce_scatter and all_to_all each host has an "
            "equal share of it. Required");
    s.field("count", count, {1, 1'000'000'000}, "How many times the collective operation is done, one after the other");
    s.choice("algorithm", algorithm, {algorithm_names.begin(), algorithm_names.end()},
             "The collective's algorithm. A tree does all_reduce and broadcast, and halving_doubling does all_reduce, "
             "all_gather and reduce_scatter");
    describe_hosts(s, "hosts", hosts,
                   "The hosts of the collective, in the order of their ranks and so of the ring. If not given, all");
    describe_optional_host(s, "root", root, "The host that a broadcast starts from. If not given, that of rank 0");
    s.field("chunk", chunk, {256_B, 64_MiB},
            "The most bytes in one message of the collective. If not given, 64KiB, or down to 16KiB where that keeps "
            "more of collective.depth busy");
    s.field("depth", depth, {1, most_strands},
            "How many slices of the array each host works on at once, each with a chunk in flight. If not given, 8 for "
            "a ring and otherwise 32, rounded up to a multiple of collective.qps");
    s.field("qps", qps, {1, most_strands}, "QPs between each two hosts of the collective that exchange messages");
    s.field("compute", compute, {0_ps, 1h},
            "Time that each host computes before each collective operation. It is not part of the operation's time");
    describe_optional_host(s, "straggler", straggler,
                           "A host that joins each collective operation late, by collective.straggler_delay");
    s.field("straggler_delay", straggler_delay, {0_ps, 1h}, "How much longer collective.straggler computes");
    s.field("reduce_rate", reduce_rate, {1_Mbps, 100'000_Gbps},
            "The rate at which a host's core adds one array to another. If not given, adding takes no time");
    connections.describe(s, "0");
    describe_rules(s);
}

void CollectiveParams::describe_rules(Schema& s) {
    s.require(
        {"hosts"}, [this] { return hosts.size() >= 2; }, "a collective needs at least two hosts");
    s.rule({"algorithm"}, [this] {
        std::vector<std::string> allowed;
        for (std::size_t each = 0; each < algorithm_names.size(); ++each) {
            if (Plan::can_do(static_cast<Algorithm>(each), op)) {
                allowed.emplace_back(algorithm_names.at(each));
            }
        }
        return Plan::can_do(algorithm, op) ? ""
                                           : fmt::format("{} cannot do {}; allowed: {}",
                                                         algorithm_names.at(static_cast<std::size_t>(algorithm)),
                                                         op_names.at(static_cast<std::size_t>(op)), joined(allowed));
    });
    s.rule({"algorithm"}, [this] {
        return algorithm != Algorithm::halving_doubling || std::has_single_bit(hosts.size())
                   ? ""
                   : fmt::format("halving_doubling needs a power of two of hosts, and the collective has {}",
                                 hosts.size());
    });
    s.rule({"size"}, [this] {
        const Bytes least = Plan::least_size(op, static_cast<unsigned>(hosts.size()));
        return size >= least ? "" : "each host needs an element of 4B; allowed: " + to_text(least) + " or more";
    });
    s.require(
        {"root"}, [this] { return is_in_group(root); }, "the root must be one of the collective's hosts");
    s.require(
        {"straggler"}, [this] { return is_in_group(straggler); },
        "the straggler must be one of the collective's hosts");
    s.require(
        {"straggler", "straggler_delay"}, [this] { return straggler || straggler_delay == Time{}; },
        "straggler_delay needs a straggler, such as \"host0\"");
    s.require(
        {"depth", "qps"}, [this] { return qps <= depth.value_or(qps); },
        "each slice in flight uses one QP: qps may be at most depth");
}

bool CollectiveParams::is_in_group(std::optional<unsigned> host) const {
    return !host || std::ranges::count(hosts, *host) > 0;
}

Plan CollectiveParams::plan() const {
    // A slice passes a ring with a hop of latency for each chunk that a host sends, and a tree with several.
    const std::uint32_t usual_depth = algorithm == Algorithm::ring ? 8 : 32;
    const auto root_rank = std::ranges::find(hosts, root.value_or(hosts.front())) - hosts.begin();
    return Plan{{op, algorithm, static_cast<unsigned>(hosts.size()), static_cast<unsigned>(root_rank), size, chunk,
                 depth.value_or(round_up(usual_depth, qps))}};
}

}  // namespace rnicsim::collective
