#include "tests/property/plan.h"

#include <array>

namespace rnicsim::test {
namespace {

Request random_request(Random& random, std::size_t index, const Memories& memories) {
    constexpr std::array opcodes{
        IBV_WR_SEND,      IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,           IBV_WR_RDMA_WRITE_WITH_IMM,
        IBV_WR_RDMA_READ, IBV_WR_RDMA_READ,     IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
    constexpr std::array<std::uint64_t, 4> limits{2, 257, 2100, area::slot};
    Request request{.opcode = opcodes.at(random.below(opcodes.size())), .local = index * area::slot};
    request.length = static_cast<std::uint32_t>(random.chance(0.2) ? 256U << random.below(6)
                                                                   : random.below(limits.at(random.below(4))));
    request.remote = request.sends() ? request.local : area::common + random.below(area::slot);
    if (request.is_atomic()) {
        request.length = sizeof request.swap;
        request.remote = area::common + area::slot + request.length * random.below(3);
        request.compare_add =
            random.chance(0.5) ? load<std::uint64_t>(memories.server, request.remote) : random.below(UINT64_MAX);
        request.swap = random.below(UINT64_MAX);
    }
    request.flags |= random.chance(0.6) ? unsigned{IBV_SEND_SIGNALED} : 0U;
    request.flags |= !request.fetches() && request.length <= 256 && random.chance(0.5) ? unsigned{IBV_SEND_INLINE} : 0U;
    return request;
}

/// A READ may run again, and then sees later changes unless a fence holds them back. A WRITE that is placed early may
/// pass anything.
bool needs_fence(const std::vector<Request>& earlier, const Request& request, bool places_early) {
    for (auto other = earlier.rbegin(); other != earlier.rend() && request.opcode != IBV_WR_RDMA_READ; ++other) {
        const bool may_pass = other->opcode == IBV_WR_RDMA_READ || (places_early && !request.fetches());
        if (may_pass && other->remote < request.remote + request.length &&
            request.remote < other->remote + other->length) {
            return true;
        }
        if ((other->flags & IBV_SEND_FENCE) != 0) {
            break;
        }
    }
    return false;
}

Mistake mistake_for(Random& random, const Request& request) {
    if (request.length == 0) {
        return Mistake::none;
    }
    if ((request.flags & IBV_SEND_INLINE) == 0 && random.chance(0.3)) {
        return Mistake::local_key;
    }
    if (request.sends()) {
        return Mistake::short_receive;
    }
    return request.is_atomic() && random.chance(0.5) ? Mistake::misaligned : Mistake::remote_key;
}

}  // namespace

ibv_wc_status Request::status() const {
    switch (mistake) {
        case Mistake::none: return IBV_WC_SUCCESS;
        case Mistake::local_key: return IBV_WC_LOC_PROT_ERR;
        case Mistake::remote_key: return IBV_WC_REM_ACCESS_ERR;
        default: return IBV_WC_REM_INV_REQ_ERR;
    }
}

void Memories::apply(const Request& request) {
    const ByteSpan here = ByteSpan{client}.subspan(request.local, request.length);
    const ByteSpan there = ByteSpan{server}.subspan(request.remote, request.length);
    if (!request.fetches()) {
        copy_bytes(here, there);
        return;
    }
    copy_bytes(there, here);
    if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        copy_bytes(view_of(load<std::uint64_t>(here) + request.compare_add), there);
    } else if (request.is_atomic() && load<std::uint64_t>(here) == request.compare_add) {
        copy_bytes(view_of(request.swap), there);
    }
}

std::vector<Request> plan_requests(Random& random, Memories memories, bool places_early) {
    std::vector<Request> requests;
    for (std::size_t count = 1 + random.below(area::most_requests); requests.size() < count;) {
        Request request = random_request(random, requests.size(), memories);
        request.flags |=
            needs_fence(requests, request, places_early) || random.chance(0.05) ? unsigned{IBV_SEND_FENCE} : 0U;
        memories.apply(request);
        requests.push_back(request);
    }
    requests.back().flags |= IBV_SEND_SIGNALED;
    if (Request& request = requests.at(random.below(requests.size())); random.chance(0.25)) {
        request.mistake = mistake_for(random, request);
    }
    return requests;
}

}  // namespace rnicsim::test
