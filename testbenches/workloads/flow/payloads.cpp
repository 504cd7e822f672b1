#include "testbenches/workloads/flow/payloads.h"

namespace rnicsim {
namespace {

constexpr std::uint64_t cache_line = 64;

/// Both ends must be able to tell where any message goes, so that is a function and no draw.
std::uint64_t scrambled(std::uint64_t number) {
    constexpr std::uint64_t golden = 0x9e37'79b9'7f4a'7c15;
    for (int round = 0; round < 3; ++round) {
        number = (number ^ number >> 32U) * golden;
    }
    return number ^ number >> 32U;
}

std::uint64_t in_flight_per_qp(const FlowParams& flow) {
    if (flow.op == FlowParams::Op::write_imm) {
        return flow.at_once(flow.depth + flow.rx_depth);  // the receiver checks it, and may lag the sender's completion
    }
    return flow.at_once(flow.uses_receives() ? flow.rx_depth : flow.depth);
}

/// What the messages between two threads may take. Atomics return different values, so they cannot share.
std::uint64_t budget_of(const FlowParams& flow) {
    if (flow.is_atomic()) {
        return UINT64_MAX;
    }
    const std::uint64_t own =
        static_cast<std::uint64_t>(flow.buffer.count()) / flow.threads / flow.pattern.most_peers();
    if (!flow.region || flow.fetches()) {
        return own;
    }
    // WRITEs fall on a region at random only if it holds many copies of their slots.
    constexpr std::uint64_t least_copies = 64;
    const std::uint64_t share = static_cast<std::uint64_t>(flow.region->count()) / flow.threads;
    return std::min(own, std::max(share / least_copies / page_size, std::uint64_t{1}) * page_size);
}

}  // namespace

Payloads::Payloads(Bytes largest, bool varied, std::uint64_t slots_per_qp, std::uint32_t qps, std::uint64_t most_bytes,
                   std::uint64_t salt)
    : salt_{salt},
      stride_{round_up(std::max<std::uint64_t>(1, to_u32(largest)), cache_line)},
      shift_{varied ? std::min(stride_, page_size) : 0},
      slots_per_qp_{slots_per_qp},
      slots_{std::clamp<std::uint64_t>(most_bytes / stride_, 1, qps * slots_per_qp_)},
      shared_{slots_ < qps * slots_per_qp_} {}

// An unreliable message may be dropped, after which the receiver cannot tell which one it has.
Payloads::Payloads(const FlowParams& flow, std::uint32_t qps, std::uint64_t salt)
    : Payloads{flow.largest_receive(), flow.is_reliable(), in_flight_per_qp(flow), qps, budget_of(flow), salt} {
    is_read_ = flow.op == FlowParams::Op::read;
    far_period_ = static_cast<std::uint64_t>((is_read_ ? source_size() : target_size()).count());
    if (flow.region) {
        far_period_ = round_up(far_period_, page_size);
        copies_ =
            std::max<std::uint64_t>(static_cast<std::uint64_t>(flow.region->count()) / flow.threads / far_period_, 1);
    }
}

Payloads Payloads::of_responses(const FlowParams& flow, std::uint32_t qps, std::uint64_t salt) {
    return {flow.response.value_or(0_B), true, flow.at_once(flow.depth), qps, budget_of(flow), salt};
}

Payloads Payloads::salted(std::uint64_t more) const {
    Payloads other = *this;
    other.salt_ += more;
    return other;
}

std::uint64_t Payloads::word_of(std::uint32_t qp) { return qp * cache_line; }

Payloads::Place Payloads::place_of(std::uint32_t qp, std::uint64_t message) const {
    // In a region, successive WRITEs must not be neighbours. A prime above any number of slots shuffles them.
    const std::uint64_t shuffle = copies_ > 1 && !is_read_ ? 2'654'435'761 : 1;
    const std::uint64_t slot = (qp * slots_per_qp_ + message % slots_per_qp_) % slots_ * shuffle % slots_;
    const std::uint64_t lap = shared_ ? 0 : message / slots_per_qp_;
    const std::uint64_t source = (slot + lap) % variants * shift_;
    const std::uint64_t copy =
        copies_ > 1 ? scrambled(scrambled(salt_ << 32U | qp) + message) % copies_ * far_period_ : 0;
    return {source, slot * stride_ + (is_read_ ? 0 : copy), source + copy};
}

ByteView Payloads::source_bytes(std::uint64_t offset, std::uint32_t length) const {
    return host::pattern_at(offset + salt_, length);
}

void Payloads::fill_source(platform::AddressSpace& memory, Address source) const {
    for_each_piece(
        source, static_cast<std::uint64_t>(source_size().count()), page_size,
        [&](Address at, std::uint64_t done, std::uint32_t length) { memory.write(at, source_bytes(done, length)); });
}

bool Payloads::has_landed(host::AddressSpace& memory, Address target, Place place, std::uint32_t length,
                          bool ahead) const {
    bool same = true;
    for_each_piece(target + place.target, length, page_size, [&](Address at, std::uint64_t done, std::uint32_t piece) {
        same = same && memory.holds(at, source_bytes(place.source + done, piece), ahead);
    });
    return same;
}

std::uint32_t Payloads::landed_prefix(host::AddressSpace& memory, Address target, Place place,
                                      std::uint32_t length) const {
    std::uint64_t same = 0;
    std::array<std::uint8_t, page_size> found{};
    for_each_piece(target + place.target, length, page_size, [&](Address at, std::uint64_t done, std::uint32_t piece) {
        if (same == done) {
            memory.read(at, ByteSpan{found}.first(piece));
            const ByteView wanted = source_bytes(place.source + done, piece);
            same += static_cast<std::uint64_t>(std::mismatch(wanted.begin(), wanted.end(), found.begin()).first -
                                               wanted.begin());
        }
    });
    return static_cast<std::uint32_t>(same);
}

bool Payloads::is_blank(host::AddressSpace& memory, Address first, std::uint32_t length) {
    bool blank = true;
    for_each_piece(first, length, page_size, [&](Address at, std::uint64_t /*done*/, std::uint32_t piece) {
        blank = blank && memory.holds(at, host::blank_bytes(piece), false);
    });
    return blank;
}

void Payloads::wipe(host::AddressSpace& memory, Address slot, std::uint32_t length) const {
    for_each_piece(slot, shared_ ? 0 : length, page_size, [&](Address at, std::uint64_t /*done*/, std::uint32_t piece) {
        memory.write(at, host::blank_bytes(piece));
    });
}

}  // namespace rnicsim
