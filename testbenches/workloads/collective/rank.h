// One host of a collective. As in NCCL, a receiver gives a sender leave to write into a slot of its staging buffer,
// and learns of the chunk from its immediate data. A leave is an empty WRITE with immediate data.
#pragma once

#include "testbenches/workloads/collective/group.h"
#include "testbenches/workloads/support/station.h"

namespace rnicsim::collective {

class Rank : NonMovable {
public:
    /// Creates its verbs objects, on the calling thread.
    Rank(Group& group, unsigned index);

    /// Connects the peers, which exchange the first leaves with their addresses.
    static void connect(std::deque<Rank>& ranks);
    /// Does all the operations, unless the group fails.
    void run();
    /// With the share that it has done of the one in progress.
    [[nodiscard]] double operations_done() const;

private:
    struct Cursor {
        std::uint64_t operation = 0;
        std::uint64_t slice = 0;
        std::uint32_t step = 0;
    };
    struct Leave {
        unsigned peer = 0;
        std::uint32_t slot = 0;
        Trail trail;
    };
    struct Arrival {
        std::uint32_t length = 0;
        Trail trail;
    };
    struct Strand {
        std::uint32_t index = 0;
        WorkArea area;
        Cursor next;              ///< Its step.
        bool has_worked = false;  ///< Whether only the send of that step is left.
        bool lacks_source = false;
        Cursor next_to_allow;  ///< Where the search for the next receive without a leave goes on.
        std::uint64_t allowed = 0;
        std::uint64_t received = 0;
        std::array<std::optional<Arrival>, Staging::slots_of_a_strand> arrivals;
        std::vector<Leave> leaves;  ///< In the order of their coming.
        Trail trail;
    };

    void move_on(const Strand& strand, Cursor& cursor) const;
    /// The peer of the strand's next receive that has no leave yet, and the slot for it.
    std::optional<Leave> allow_next(Strand& strand);
    void begin_operation();
    void advance(Strand& strand);
    bool work(Strand& strand, const Step& step);
    bool send(Strand& strand, const Step& step);
    void poll_or_wait();
    void on_completion(const Station::Completion& completion, bool has_waited);
    void spend(Leg leg, Time duration, Trail& trail);

    [[nodiscard]] std::uint32_t qp_to(unsigned peer, const Strand& strand) const;
    [[nodiscard]] unsigned host_of(unsigned rank) const { return group_.params.hosts[rank]; }
    [[nodiscard]] Time now() const { return group_.system.now(); }

    Group& group_;
    const Plan& plan_;
    unsigned index_;
    std::vector<unsigned> peers_;  ///< In the order of their QPs.
    std::uint32_t qps_;            ///< To each.
    Station station_;
    std::vector<Strand> strands_;
    std::vector<std::uint32_t> free_sources_;
    Fifo<std::uint32_t> without_source_;  ///< Strands that wait for one.
    std::uint64_t operation_ = 0;
    std::size_t strands_at_work_ = 0;
    Trail computed_;          ///< The chain of the thread's last computation, or of its last operation.
    bool is_behind_ = false;  ///< Whether it has computed since it last emptied its CQ.
};

}  // namespace rnicsim::collective
