// Where each message comes from and lands, and what it must contain.
//
// Messages are cut from one source buffer that never changes, at a few different offsets. Each that can be in flight
// has a slot of its own to land in, and differs from the one that landed there before, so a byte that is lost, late
// or misplaced shows. If that would take more than the flow's `buffer`, messages share slots and carry the same bytes.
// A `region` is the far end's buffer, repeated: each message takes a random copy, and all copies show the same bytes.
#pragma once

#include "models/host/address_space.h"
#include "testbenches/workloads/flow/flow_params.h"

namespace rnicsim {

class Payloads {
public:
    struct Place {
        std::uint64_t source;
        std::uint64_t target;
        std::uint64_t far_source = 0;  ///< For a READ: `source`, in the copy that it takes.
    };

    /// So many messages in a row have different bytes.
    static constexpr std::uint64_t variants = 4;

    /// `salt` sets this stream's bytes apart from those of others.
    Payloads(const FlowParams& flow, std::uint32_t qps, std::uint64_t salt);

    static Payloads of_responses(const FlowParams& flow, std::uint32_t qps, std::uint64_t salt);
    /// The same places, with other bytes.
    [[nodiscard]] Payloads salted(std::uint64_t more) const;

    [[nodiscard]] Bytes source_size() const { return Bytes{stride_ + (variants - 1) * shift_}; }
    [[nodiscard]] Bytes target_size() const { return Bytes{slots_ * stride_}; }
    /// Of the far end's buffer: the source of READs, or else the target. With a region, it repeats after the period.
    [[nodiscard]] std::uint64_t far_size() const { return copies_ * far_period_; }
    [[nodiscard]] std::uint64_t far_period() const { return far_period_; }
    /// Whether messages that are in flight together may land in one place.
    [[nodiscard]] bool shares_places() const { return shared_; }
    /// The offsets of a QP's message in the two buffers.
    [[nodiscard]] Place place_of(std::uint32_t qp, std::uint64_t message) const;

    void fill_source(platform::AddressSpace& memory, Address source) const;
    /// Whether a message has landed in the buffer at `target`. With `ahead`, writes that have yet to commit count.
    bool has_landed(host::AddressSpace& memory, Address target, Place place, std::uint32_t length, bool ahead) const;

    /// How many of a message's first bytes have landed.
    [[nodiscard]] std::uint32_t landed_prefix(host::AddressSpace& memory, Address target, Place place,
                                              std::uint32_t length) const;
    static bool is_blank(host::AddressSpace& memory, Address first, std::uint32_t length);
    /// Clears a slot that has been checked, so that the same bytes must land again. Not one that messages share.
    void wipe(host::AddressSpace& memory, Address slot, std::uint32_t length) const;

    /// The offset of the word that a QP's atomics act on, and its value after so many of them.
    static std::uint64_t word_of(std::uint32_t qp);
    [[nodiscard]] std::uint64_t word_after(std::uint64_t atomics) const { return salt_ + 1 + atomics * word_step; }
    static constexpr std::uint64_t word_step = 0x0123'4567'89ab'cdef;

private:
    Payloads(Bytes largest, bool varied, std::uint64_t slots_per_qp, std::uint32_t qps, std::uint64_t most_bytes,
             std::uint64_t salt);

    /// The source's bytes at `offset`, up to a page of them.
    [[nodiscard]] ByteView source_bytes(std::uint64_t offset, std::uint32_t length) const;

    std::uint64_t salt_;
    std::uint64_t stride_;
    std::uint64_t shift_;
    std::uint64_t slots_per_qp_;
    std::uint64_t slots_;
    bool shared_;
    bool is_read_ = false;
    std::uint64_t far_period_ = 0;
    std::uint64_t copies_ = 1;
};

}  // namespace rnicsim
