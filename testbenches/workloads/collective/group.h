#pragma once

#include <deque>

#include "sim/base/histogram.h"
#include "testbenches/system/system.h"
#include "testbenches/workloads/collective/collective_params.h"
#include "testbenches/workloads/collective/trail.h"
#include "testbenches/workloads/collective/work_area.h"

namespace rnicsim::collective {

/// A rank's buffer: the slots that chunks land in, and then as many that they are sent from.
struct Staging {
    /// With two, the leave to send a chunk has arrived before that chunk is ready.
    static constexpr std::uint32_t slots_of_a_strand = 2;

    Staging(const CollectiveParams& params, const Plan& plan)
        : slots{slots_of_a_strand * plan.strands()},
          slot_size{round_up<std::uint64_t>(to_u32(plan.largest_message()), page_size)},
          queue_depth{2 * slots_of_a_strand * divide_up(plan.strands(), params.qps_for(plan))} {}

    [[nodiscard]] std::uint64_t landing(std::uint32_t slot) const { return slot * slot_size; }
    [[nodiscard]] std::uint64_t source(std::uint32_t slot) const { return (slots + slot) * slot_size; }
    [[nodiscard]] Bytes size() const { return Bytes{source(slots)}; }

    std::uint32_t slots;
    std::uint64_t slot_size;
    std::uint32_t queue_depth;  ///< Of each queue of a QP, for the chunks and the leaves of its strands.
};

/// What the ranks of a collective have in common: its plan, its measurements, and the end of all if one fails.
class Group : NonMovable {
public:
    Group(System& machines, CollectiveParams table);

    void begin();
    /// A rank has its result of an operation, at the end of this chain.
    void on_finished(std::uint64_t operation, const Trail& trail);
    /// Ends every rank's thread, since none can finish without the others.
    void fail(ibv_wc_status status);
    /// What travels beside the leave to use a rank's slot, and then beside the chunk.
    Trail& tag(unsigned rank, std::uint32_t slot) { return tags_[std::size_t{rank} * staging.slots + slot]; }

    System& system;
    const CollectiveParams params;
    const Plan plan;
    const Staging staging;
    const Inputs inputs;
    std::vector<Thread*> threads;

    Histogram times;  ///< Of the operations that all ranks have finished.
    Trail critical_path;
    Time began{};
    std::optional<ibv_wc_status> error;
    std::uint64_t wrong_chunks = 0;
    std::vector<std::uint64_t> chunks;  ///< Sent or received, by rank.

private:
    std::vector<Trail> tags_;
    std::deque<unsigned> finishers_;  ///< Of each operation that some ranks have finished.
};

}  // namespace rnicsim::collective
