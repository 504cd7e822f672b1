// A host's physical memory: sparse, and aware of time. A write from the device cannot be seen before its commit.
// The device is confined to pinned pages.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "models/host/dma_cache.h"
#include "models/host/page_content.h"
#include "models/host/pending_writes.h"
#include "sim/measure/scope.h"

namespace rnicsim::host {

/// Memory that lies outside the simulator, such as that of a real process.
class Lender : NonMovable {
public:
    virtual ~Lender() = default;

    /// These are false unless all of the range is there.
    virtual bool has(Address address, std::uint64_t size) = 0;
    virtual bool read(Address address, ByteSpan bytes) = 0;
    virtual bool write(Address address, ByteView bytes) = 0;
    /// For the device, which no protection of a page stops.
    virtual void read_pinned(Address address, ByteSpan bytes) = 0;
    virtual void write_pinned(Address address, ByteView bytes) = 0;
};

class Memory : NonMovable {
public:
    static constexpr BusAddress base = BusAddress{1} << 32U;
    /// Told of each write that will commit before one that the device issued earlier, and of that earlier one.
    using ReorderingChecker = std::function<void(const DeviceWrite& later, const DeviceWrite& earlier)>;
    using Watcher = std::function<void(const DeviceWrite&)>;

    /// A thread that looks at a range once a period.
    struct Spinner {
        BusAddress first;
        BusAddress end;
        Thread* thread;
        Time origin;
        Time period;

        [[nodiscard]] Time first_look_from(Time time) const {
            return origin + period * ((time - origin + period - 1_ps) / period);
        }
    };

    explicit Memory(Scope& scope);

    void check_ordering(ReorderingChecker checker) { checker_ = std::move(checker); }

    void look_through(const DmaCache& cache) { cache_ = cache.exists() ? &cache : nullptr; }
    [[nodiscard]] bool has_cache() const { return cache_ != nullptr; }
    /// For a core that reads what the device has written: whether the line has left the cache since.
    bool misses(BusAddress address);

    BusAddress allocate_page();
    /// So many pages of 4 KiB in a row, which make up pages that are larger by two to the power `order`.
    BusAddress allocate_huge(std::uint64_t pages, std::uint8_t order);
    [[nodiscard]] unsigned page_order_at(BusAddress address) const;
    /// Where the page of any size begins that holds this address. Huge pages are packed, and so are not aligned.
    [[nodiscard]] BusAddress start_of_page(BusAddress address) const;
    /// From now on a page that has not been written shows the bytes of another, which must outlive it.
    void mirror(BusAddress page, BusAddress original);
    /// A page whose bytes are those at `address` of the lender.
    BusAddress borrow_page(Lender& lender, Address address);
    /// The lender moves a page, or with no `new_address` gives it up, so that it lives on here for as long as it is
    /// pinned. Returns whether it is. If so, the device's next access sets `was_used`.
    bool recall_page(BusAddress page, std::optional<Address> new_address, const std::shared_ptr<bool>& was_used);
    [[nodiscard]] bool is_borrowed(BusAddress address) const;
    void release_page(BusAddress page);
    void pin(BusAddress page);
    void unpin(BusAddress page);

    /// Accesses by a CPU. Each lies in one page.
    void read(BusAddress address, ByteSpan bytes);
    void write(BusAddress address, ByteView bytes);
    /// For checkers: whether memory holds these bytes. With `ahead`, it is enough if it will once the writes now in
    /// flight have committed, which software cannot know.
    bool holds(BusAddress address, ByteView expected, bool ahead);

    /// Accesses by the device. Each lies in one page. A read that the IOMMU refuses gives all ones.
    /// What `start` takes is not copied.
    void device_read(BusAddress address, ByteSpan bytes, std::size_t requests, KnownStart* start = nullptr);
    void device_write(const Burst& tlps, ByteView bytes);

    /// Blocks the spinner's thread until the deadline, or its first look after a commit in its range.
    void spin(const Spinner& spinner, std::string_view what, Time deadline);
    /// Calls `wait`, and tells `watcher` of each write that is under way or begins meanwhile.
    void watch(const Watcher& watcher, const std::function<void()>& wait);
    /// Every access here does this first. Software that runs on borrowed pages needs it before it resumes.
    void commit_due_writes() { commit_until(scope_.now()); }

private:
    struct Page {
        PageContent content;  ///< Unless it is borrowed.
        std::uint32_t pins = 0;
        std::uint8_t order = 0;
        bool mapped : 1 = false;
        bool borrowed : 1 = false;
        bool is_recalled : 1 = false;
        bool is_mirror : 1 = false;
    };
    struct Loan {
        Lender* lender;
        Address address;
    };

    static std::uint64_t index_of(BusAddress address) { return (address - base) / page_size; }
    static std::uint32_t offset_of(BusAddress address) { return static_cast<std::uint32_t>(address % page_size); }
    Page& page_at(BusAddress address) { return pages_[index_of(address)]; }
    /// Where the bytes at this address are kept.
    BusAddress original_of(BusAddress address) {
        return page_at(address).is_mirror ? base + originals_[index_of(address)] * page_size + address % page_size
                                          : address;
    }
    std::vector<const Spinner*>& spinners_near(BusAddress address) {
        return spinners_[address / page_size % spinners_.size()];
    }
    bool device_may_touch(BusAddress address, std::size_t tlps);
    void store(BusAddress address, ByteView bytes);
    void commit_until(Time time);
    void report_reordering(const DeviceWrite& write);
    void free_if_unused(BusAddress page);

    Scope& scope_;
    std::vector<Page> pages_;
    std::deque<BusAddress> free_pages_;     ///< It grows in small steps, by what freed pages have left of the heap.
    std::vector<std::uint32_t> originals_;  ///< By page, up to the last mirror.
    std::vector<BusAddress> huge_starts_;   ///< Of each call of `allocate_huge`.
    const DmaCache* cache_ = nullptr;
    PendingWrites pending_;
    std::unordered_map<BusAddress, Loan> loans_;
    std::unordered_multimap<BusAddress, std::shared_ptr<bool>> recalls_;
    std::array<std::vector<const Spinner*>, 64> spinners_;  ///< By their pages, so that a write looks at few.
    std::vector<const Watcher*> watchers_;
    ReorderingChecker checker_;
    Counter faults_;
    Counter reordered_;
    Counter misses_;
};

}  // namespace rnicsim::host
