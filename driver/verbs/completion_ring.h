// ibv_poll_cq and ibv_req_notify_cq, on the ring itself.
#pragma once

#include "driver/core/memory.h"
#include "driver/verbs/layout.h"
#include "driver/verbs/ring_owner.h"

namespace rnicsim::driver {

/// What a CQE says of a received frame beyond `ibv_wc`.
struct FrameInfo {
    std::uint32_t hash = 0;
    std::uint8_t hash_fields = 0;  ///< The `ibv_rx_hash_fields` that went into the hash.
    std::optional<std::uint16_t> vlan;

    friend bool operator==(const FrameInfo&, const FrameInfo&) = default;
};

class CompletionRing : NonMovable {
public:
    /// Allocates the ring and marks its entries invalid. It has a number once the device knows of it.
    CompletionRing(RingOwner& owner, const CqLayout& layout);
    void set_number(std::uint32_t number);

    [[nodiscard]] std::uint32_t number() const { return number_; }
    [[nodiscard]] Address address() const { return memory_->address(); }
    [[nodiscard]] const CqLayout& layout() const { return layout_; }

    /// Returns how many completions it has written. A coalesced CQE gives one for each frame, over several calls if
    /// need be. `frames` and `timestamps` are empty or as long as `completions`.
    int poll(std::span<ibv_wc> completions, std::span<FrameInfo> frames = {}, std::span<std::uint64_t> timestamps = {});
    /// A look that takes no time.
    [[nodiscard]] bool has_completions() const { return valid_entry(consumed_).has_value(); }
    /// Spins until there is something to poll, or until the deadline.
    void wait(Time deadline);
    void arm(bool solicited_only);
    /// Each event that software takes moves on the sequence number that the next `arm` needs.
    void on_event() { ++arm_sequence_; }
    /// `switch_over` gets the address of a new ring, has the device go on there, and returns an errno. If that is 0,
    /// what is left here follows. Other threads' calls wait until it has ended.
    int resize(const CqLayout& layout, const std::function<int(Address)>& switch_over);

    /// Removes the completions of a queue that has been reset or destroyed, which frees their room. As in mlx5, it goes
    /// through all that have not been polled, whichever queue they are of. It takes no simulated time.
    void purge(std::uint32_t queue);

private:
    [[nodiscard]] Address entry(std::uint32_t index) const {
        return address() + (index & (layout_.entries - 1)) * sizeof(abi::Cqe);
    }
    [[nodiscard]] std::optional<abi::Cqe> valid_entry(std::uint32_t index) const;

    /// The same, but a compressed run that starts there is first written out in full.
    std::optional<abi::Cqe> plain_entry(std::uint32_t index);
    void expand(std::uint32_t index, const abi::Cqe& title);
    /// Writes an entry, with the owner bit of its place.
    void put(std::uint32_t index, abi::Cqe cqe) const;
    void publish_consumed() const;
    void await_resize(Time deadline = never);
    /// The next completion in `cqe`, as a CQE of its own. Moves on to the next entry after the last.
    abi::Cqe take(const abi::Cqe& cqe);
    /// False if the CQE's queue is gone.
    bool translate(const abi::Cqe& cqe, ibv_wc& completion);

    RingOwner& owner_;
    CqLayout layout_;
    std::unique_ptr<Allocation> memory_;
    std::uint32_t number_ = 0;
    std::uint32_t consumed_ = 0;
    std::size_t slot_ = 0;  ///< How many frames of the next CQE have been taken.
    /// The entries that `expand` has written last, and that are therefore in the core's cache.
    struct {
        std::uint32_t first = 0;
        std::uint32_t count = 0;
    } run_;
    std::uint32_t arm_sequence_ = 0;
    std::string awaited_;
    bool resizing_ = false;
    std::unique_ptr<platform::WaitQueue> resized_;  ///< Made by the first resize.
};

}  // namespace rnicsim::driver
