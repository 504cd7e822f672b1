#pragma once

#include <deque>

#include "testbenches/workloads/support/station.h"
#include "testbenches/workloads/traffic/provision.h"

namespace rnicsim::traffic {

/// Shares a host's room for chunks in one direction among the lanes that have some in flight.
class RoomInUse {
public:
    explicit RoomInUse(Provision::Room room) : room_{room} {}

    /// The argument of each is what the lane has in flight without this chunk.
    [[nodiscard]] bool admits(std::size_t in_flight) const {
        return in_flight == 0 || (shared_ < room_.shared && in_flight <= fair_share());
    }
    void take(std::size_t in_flight) { ++(in_flight == 0 ? lanes_ : shared_); }
    void give_back(std::size_t in_flight) { --(in_flight == 0 ? lanes_ : shared_); }

private:
    /// Unless the room is at its limit, it is enough for every lane's window.
    [[nodiscard]] std::size_t fair_share() const { return room_.is_scarce ? room_.shared / lanes_ : SIZE_MAX; }

    Provision::Room room_;
    std::uint32_t lanes_ = 0;
    std::uint32_t shared_ = 0;
};

/// One host of a `[[traffic]]`.
struct Terminal : NonMovable {
    Terminal(Host& host, const ConnectionParams& params, const Provision& provision, const Provision::AtHost& needs)
        : station{host, params, Bytes{provision.offset_of_slot(needs.receiving.chunks())}, needs.completions()},
          sending{needs.sending},
          receiving{needs.receiving},
          last_places(needs.receiving.chunks()) {
        for (std::uint32_t slot = 0; slot < needs.receiving.chunks(); ++slot) {
            free_slots.push_front(slot);
        }
    }

    Station station;
    RoomInUse sending;
    RoomInUse receiving;
    /// The last to be freed is the next to be used, so that only as many take memory as are needed at once.
    std::deque<std::uint32_t> free_slots;
    std::vector<std::uint8_t> last_places;  ///< By slot: where in its sender's buffer the last chunk came from.
    std::vector<std::uint32_t> lanes;       ///< By QP, for those that send.
    Fifo<std::uint32_t> ready;              ///< Lanes that may have a chunk to post.
    Thread* thread = nullptr;
    std::uint64_t chunks = 0;  ///< Sent or received.
};

}  // namespace rnicsim::traffic
