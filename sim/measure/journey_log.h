#pragma once

#include <functional>
#include <unordered_map>

#include "sim/base/counters.h"
#include "sim/base/fifo.h"
#include "sim/base/pool.h"
#include "sim/measure/journey.h"

namespace rnicsim {

/// The journeys under way on one host's queues. The driver and the NIC both know a request by its queue and its
/// WQE index, which is how a tag gets from one to the other without passing through memory.
class JourneyLog {
public:
    using Observer = std::function<void(const Journey&)>;
    using Recorder = std::function<void(std::uint32_t queue, const Journey&)>;

    explicit JourneyLog(Counters& counters);

    /// The name under which the frames that a queue receives are kept apart from the requests that it sends.
    static constexpr std::uint32_t receive_side(std::uint32_t queue) { return queue | 1U << 31U; }

    /// Times the requests of `queue` from now on, and reports each when its completion has been polled.
    void observe(std::uint32_t queue, Observer observer);
    /// The same for the requests of all queues, and the frames of those that are observed.
    void record_to(Recorder recorder) { recorder_ = std::move(recorder); }

    /// Begins a journey: of a request that was posted, or of a frame that has arrived for this WQE.
    Tag posted(std::uint32_t queue, std::uint16_t wqe_index, Time at);
    /// Ends the interrupt stage of the frames whose CQE is in memory.
    void woke(std::uint32_t queue, Time at, Time service);
    /// Ends `stage`, which is the driver or the doorbell, for the requests before `end_index` that are still in it.
    void passed(std::uint32_t queue, Stage stage, std::uint16_t end_index, Time at, Time service);
    /// The same for `Journey::decoded`.
    void decoded(std::uint32_t queue, std::uint16_t end_index, Milestone end, Time qp_recovery);
    /// The tag of the next request that the NIC takes from `queue`.
    Tag claim(std::uint32_t queue, std::uint16_t wqe_index);
    /// Ends the journey of `wqe_index`, and those of the unsignalled requests before it.
    void polled(std::uint32_t queue, std::uint16_t wqe_index, bool succeeded, Time at, Time service);
    /// How many journeys of an observed queue have begun and not ended.
    [[nodiscard]] std::size_t under_way(std::uint32_t queue) const { return queues_.at(queue).journeys.size(); }
    /// The last stamp of a queue's newest journey: `never` while the NIC is at work on that, and zero if it has none.
    [[nodiscard]] Time busy_until(std::uint32_t queue);
    /// Drops the journeys of a queue that was reset, and its observer too if it was destroyed.
    void forget(std::uint32_t queue, bool destroyed);

private:
    /// What a request passes on its way into the NIC, in this order.
    enum class Gate : std::uint8_t { driver, doorbell, decoded, claimed };

    struct Queue {
        std::size_t& past(Gate gate) { return reached.at(static_cast<std::size_t>(gate)); }

        Observer observer;
        Fifo<Pool<Journey>::Handle> journeys;
        std::uint64_t begun = 0;
        std::array<std::size_t, 4> reached{};  ///< How many of `journeys` have passed each gate.
    };

    Queue* find(std::uint32_t queue);
    /// Visits the journeys before `end_index` that have not yet passed `gate`.
    template <class Visit>
    void pass(std::uint32_t queue, Gate gate, std::uint16_t end_index, Visit visit);

    Counter out_of_order_;
    Recorder recorder_;
    Pool<Journey> pool_;
    std::unordered_map<std::uint32_t, Queue> queues_;
    std::pair<std::uint32_t, Queue*> last_;  ///< One request asks for its queue six times.
};

}  // namespace rnicsim
