#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

namespace rnicsim {

/// A queue that costs nothing while unused and stops allocating once it has reached its working size.
/// (std::deque allocates when empty and as it moves, which idle QPs and the packet path cannot afford.)
template <class T>
class Fifo {
public:
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] std::size_t size() const { return size_; }

    T& operator[](std::size_t index) { return slots_[(head_ + index) & mask_]; }
    const T& operator[](std::size_t index) const { return slots_[(head_ + index) & mask_]; }
    T& front() { return slots_[head_]; }
    [[nodiscard]] const T& front() const { return slots_[head_]; }
    T& back() { return (*this)[size_ - 1]; }

    T& push(T value) { return push_slot() = std::move(value); }

    /// Adds an item for the caller to assign, which spares a copy on the hottest paths.
    T& push_slot() {
        if (size_ == capacity()) [[unlikely]] {
            grow();
        }
        return (*this)[size_++];
    }

    /// Adds `make(0)` to `make(count - 1)`.
    template <class Make>
    void push_each(std::size_t count, Make make) {
        while (size_ + count > capacity()) {
            grow();
        }
        T* const slots = slots_.get();
        const std::size_t tail = head_ + size_;
        const std::size_t mask = mask_;
        for (std::size_t i = 0; i < count; ++i) {
            slots[(tail + i) & mask] = make(i);
        }
        size_ += static_cast<std::uint32_t>(count);
    }

    T pop() {
        T value = std::move(slots_[head_]);
        drop();
        return value;
    }
    /// Removes the front without moving it out, so what it owns stays until its slot is used again.
    void drop(std::size_t count = 1) {
        head_ = (head_ + static_cast<std::uint32_t>(count)) & mask_;
        size_ -= static_cast<std::uint32_t>(count);
    }

    T pop_back() { return std::move((*this)[--size_]); }

    void clear() {
        while (!empty()) {
            pop();
        }
    }

private:
    /// Not a vector, which would double the size of each of the queues that a QP has.
    using Slots = T[];

    [[nodiscard]] std::uint32_t capacity() const { return mask_ + 1; }
    [[gnu::noinline]] void grow() {
        const std::uint32_t room = std::max(1U, 2 * capacity());
        auto larger = std::make_unique<Slots>(room);
        for (std::size_t i = 0; i < size_; ++i) {
            larger[i] = std::move((*this)[i]);
        }
        slots_ = std::move(larger);
        head_ = 0;
        mask_ = room - 1;
    }

    std::unique_ptr<Slots> slots_;
    std::uint32_t head_ = 0;
    std::uint32_t size_ = 0;
    std::uint32_t mask_ = UINT32_MAX;  ///< One less than the capacity.
};

}  // namespace rnicsim
