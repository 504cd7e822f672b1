// A random list of RC requests, and a plain model of what each does to memory.
#pragma once

#include <infiniband/verbs.h>

#include "sim/base/bytes.h"
#include "sim/base/random.h"

namespace rnicsim::test {

/// Each request has its own slot of the client's memory, and each receive one of the server's. WRITEs and READs meet in
/// a common area after those, and atomics in a few words of it.
namespace area {
inline constexpr std::size_t most_requests = 24;
inline constexpr std::size_t slot = 10'000;
inline constexpr std::size_t common = most_requests * slot;
inline constexpr std::size_t size = common + 2 * slot;
}  // namespace area

enum class Mistake : std::uint8_t { none, local_key, remote_key, short_receive, misaligned };

struct Request {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    unsigned flags = 0;
    std::uint32_t length = 0;
    std::size_t local = 0;
    std::size_t remote = 0;
    std::uint64_t compare_add = 0;
    std::uint64_t swap = 0;
    Mistake mistake = Mistake::none;

    [[nodiscard]] bool sends() const { return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM; }
    [[nodiscard]] bool takes_receive() const { return sends() || opcode == IBV_WR_RDMA_WRITE_WITH_IMM; }
    [[nodiscard]] bool is_atomic() const {
        return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    }
    [[nodiscard]] bool fetches() const { return opcode == IBV_WR_RDMA_READ || is_atomic(); }
    /// What it ends with, if nothing else goes wrong.
    [[nodiscard]] ibv_wc_status status() const;
};

struct Memories {
    void apply(const Request& request);

    ByteVector client;
    ByteVector server;
};

/// At most one request has a mistake. Each has a fence if it needs one, of which a NIC that `places_early` needs more.
std::vector<Request> plan_requests(Random& random, Memories memories, bool places_early);

}  // namespace rnicsim::test
