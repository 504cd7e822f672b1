#pragma once

#include <sysc/communication/sc_interface.h>

#include <utility>

#include "models/wire/roce.h"
#include "sim/base/pool.h"
#include "sim/measure/journey.h"

namespace rnicsim::fabric {

/// An Ethernet frame without its FCS, and the measurement that travels beside it. Few RoCE frames are ever captured or
/// damaged, so their ICRC, and a payload of known bytes, are put in only when somebody asks for all of the bytes.
class Frame {
public:
    ByteSpan bytes() {
        complete();
        known_payload_ = {};
        return headers();
    }
    [[nodiscard]] ByteView bytes() const {
        complete();
        return headers();
    }
    /// As long as the frame, but only for its headers. Only what the ICRC does not cover may be changed.
    ByteSpan headers() { return {storage_.data(), size_}; }
    [[nodiscard]] ByteView headers() const { return {storage_.data(), size_}; }
    [[nodiscard]] std::uint32_t size() const { return size_; }

    /// For an encoded RoCE frame. `known` never changes, and stands for the start of its payload.
    void seal_when_seen(ByteSpan payload, ByteView known) {
        is_sealed_ = false;
        payload_offset_ = static_cast<std::uint16_t>(payload.data() - storage_.data());
        if (known.size() == payload.size()) {
            known_payload_ = known;
        } else {
            copy_bytes(known, payload);
        }
    }

    /// As `wire::decode` of its bytes.
    wire::Verdict decode(wire::RocePacket& packet) const {
        const wire::Verdict verdict = wire::decode(headers(), packet, is_sealed_);
        packet.payload = known_payload_.empty() ? packet.payload : known_payload_;
        return verdict;
    }

    /// Makes a frame from the pool as new, except that its bytes are whatever they were.
    void reset(std::uint32_t size) {
        if (storage_.size() < size) {
            storage_.resize(size);
        }
        size_ = size;
        is_sealed_ = true;
        known_payload_ = {};
        tag = {};
        passage = {};
        service = {};
    }

    void cut_to(std::uint32_t size) { size_ = size; }

    /// The frame leaves the NIC that made it. A request that needs no answer ends its stages here.
    void leave(Interval on_wire) {
        passage.on_wire = on_wire;
        if (passage.kind == Passage::Kind::unreliable) {
            if (Journey* journey = std::exchange(tag, {}).get()) {
                journey->follow(passage, passage.is_first);
            }
        }
    }

    Tag tag;
    Passage passage;
    Time service{};  ///< Since it began to leave. That of an ACK includes its making.

private:
    void complete() const {
        if (!is_sealed_) {
            is_sealed_ = true;
            const ByteSpan all{storage_.data(), size_};
            copy_bytes(known_payload_, all.subspan(payload_offset_));
            wire::seal(all);
        }
    }

    mutable ByteVector storage_;
    ByteView known_payload_;
    std::uint32_t size_ = 0;
    std::uint16_t payload_offset_ = 0;
    mutable bool is_sealed_ = true;
};

using FramePool = Pool<Frame>;
using FramePtr = FramePool::Handle;

inline FramePtr make_frame(FramePool& pool, std::uint32_t size) {
    FramePtr frame = pool.take();
    frame->reset(size);
    return frame;
}

inline FramePtr copy_of(const Frame& original, FramePool& pool) {
    FramePtr frame = pool.take();
    *frame = original;
    return frame;
}

/// One end of a medium.
class FrameSink : public virtual sc_core::sc_interface {
public:
    /// The frame's last bit gets here at `time`, which is not before that of the frame before it.
    virtual void carry(FramePtr frame, Time time) = 0;
    /// The medium has lost its signal, or has it again.
    virtual void set_link(bool /*up*/) {}
};

}  // namespace rnicsim::fabric
