#pragma once

#include "testbenches/workloads/collective/plan.h"
#include "testbenches/workloads/support/connection_params.h"

namespace rnicsim::collective {

inline constexpr std::array op_names{"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast"};
inline constexpr std::array algorithm_names{"ring", "tree", "halving_doubling"};

/// A `[[collective]]` table.
struct CollectiveParams {
    std::string name;
    Op op = Op::all_reduce;
    Bytes size = 1_MiB;
    std::uint64_t count = 1;
    Algorithm algorithm = Algorithm::ring;
    std::vector<unsigned> hosts;  ///< By rank.
    std::optional<unsigned> root;
    std::optional<Bytes> chunk;
    std::optional<std::uint32_t> depth;
    std::uint32_t qps = 1;
    Time compute{};
    std::optional<unsigned> straggler;
    Time straggler_delay{};
    std::optional<BitRate> reduce_rate;
    ConnectionParams connections;

    void describe(Schema& s);

    [[nodiscard]] Plan plan() const;
    /// To each peer. More than there are strands would carry nothing.
    [[nodiscard]] std::uint32_t qps_for(const Plan& plan) const { return std::min(qps, plan.strands()); }

private:
    void describe_rules(Schema& s);
    [[nodiscard]] bool is_in_group(std::optional<unsigned> host) const;
};

}  // namespace rnicsim::collective
