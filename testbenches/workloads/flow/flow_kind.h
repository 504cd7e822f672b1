#pragma once

#include "testbenches/workloads/flow/flow_params.h"
#include "testbenches/workloads/kind.h"

namespace rnicsim {

/// The kind `[[flow]]`. Its members are in flow_kind.cpp, flow_memory.cpp and flow_summary.cpp.
class FlowKind final : public KindOf<FlowParams> {
public:
    FlowKind();

    void read(const TableSettings& given, TableReader& reader) override;
    void use_hosts(const SystemConfig& system, std::vector<HostUse>& hosts) const override;
    [[nodiscard]] UnusedRules unused_rules(std::size_t index, const SystemConfig& system) const override;
    void estimate_memory(const SystemConfig& system, MemoryEstimate& estimate) const override;
    [[nodiscard]] bool runs_for_a_time() const override;
    [[nodiscard]] bool depends_on_order() const override;

    [[nodiscard]] std::unique_ptr<Workload> create(std::size_t index, Workloads& all) const override;

    void summarise(SummarySection& section, const std::string& name, const Json& all) const override;
    [[nodiscard]] std::vector<std::string> losses(const Json& results) const override;
    [[nodiscard]] std::vector<std::string> omitted_zeros() const override;
};

}  // namespace rnicsim
