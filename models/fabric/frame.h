#pragma once

#include <sysc/communication/sc_interface.h>

#include <utility>

#include "sim/base/bytes.h"
#include "sim/base/pool.h"
#include "sim/measure/journey.h"

namespace rnicsim::fabric {

/// An Ethernet frame without its FCS, and the measurement that travels beside it.
class Frame {
public:
    ByteSpan bytes() { return {storage_.data(), size_}; }
    [[nodiscard]] ByteView bytes() const { return {storage_.data(), size_}; }
    [[nodiscard]] std::uint32_t size() const { return size_; }

    /// Makes a frame from the pool as new, except that its bytes are whatever they were.
    void reset(std::uint32_t size) {
        if (storage_.size() < size) {
            storage_.resize(size);
        }
        size_ = size;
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
    ByteVector storage_;
    std::uint32_t size_ = 0;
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
