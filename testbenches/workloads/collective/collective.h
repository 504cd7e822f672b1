#pragma once

#include "testbenches/workloads/collective/critical_path.h"
#include "testbenches/workloads/collective/rank.h"
#include "testbenches/workloads/workload.h"

namespace rnicsim::collective {

/// A `[[collective]]`: a thread on each host of a group.
class Collective final : public Workload {
public:
    Collective(System& system, const CollectiveParams& params) : group_{system, params} {}

    void set_up() override;
    void start() override;

    [[nodiscard]] Progress progress(Time elapsed) const override;
    [[nodiscard]] Json results() const override;
    [[nodiscard]] Distributions distributions() const override { return {{"latency_ns", &group_.times}}; }
    [[nodiscard]] std::vector<std::string> failures(const std::vector<Expectation>& expectations) const override;
    [[nodiscard]] std::map<unsigned, std::uint64_t> messages_by_host() const override;

private:
    [[nodiscard]] std::uint64_t failed() const;

    Group group_;
    std::deque<Rank> ranks_;
    PathJudge judge_{group_};
    std::optional<Verdict> verdict_;
};

}  // namespace rnicsim::collective
