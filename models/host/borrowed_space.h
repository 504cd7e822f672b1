// The addresses of a real process. Its own pages stay where they are, and get a bus address when they are pinned.
// What the driver allocates for it, such as rings, lies in simulated pages above any address that the process can have.
#pragma once

#include <map>

#include "models/host/address_space.h"

namespace rnicsim::host {

class BorrowedSpace final : public platform::AddressSpace {
public:
    BorrowedSpace(host::AddressSpace& simulated, Memory& memory, std::unique_ptr<Lender> lender)
        : simulated_{simulated}, memory_{memory}, lender_{std::move(lender)} {}

    Address allocate(std::uint64_t size) override { return simulated_.allocate(size) + offset; }
    void release(Address address, std::uint64_t size) override { simulated_.release(address - offset, size); }
    void read(Address address, ByteSpan bytes) override;
    void write(Address address, ByteView bytes) override;
    /// Throws ENOMEM past the limit.
    std::optional<PageList> pin(Address address, std::uint64_t size) override;
    void unpin(const PageList& pages) override {
        pinned_pages_ -= pages.size();
        simulated_.unpin(pages);
    }
    /// This and the next work only on what `allocate` gave.
    void spin_on(Address address, std::uint32_t size, std::string_view what, Time deadline) override {
        simulated_.spin_on(address - offset, size, what, deadline);
    }
    Cycles wait_for_line(Address address) override { return simulated_.wait_for_line(address - offset); }

    /// As in Linux, a page counts each time that it is pinned.
    void limit_pinned_pages(std::uint64_t most) { most_pinned_pages_ = most; }
    /// Recalls the pages of a range: see `Memory::recall_page`. Returns whether any is pinned.
    bool lose(Address first, Address end, std::optional<Address> new_first, const std::shared_ptr<bool>& was_used);

    /// Nothing if the page has never been pinned.
    [[nodiscard]] std::optional<BusAddress> bus_address_of(Address address) const;

private:
    static constexpr Address offset = Address{1} << 62U;

    std::optional<PageList> pin_own(Address address, std::uint64_t size);

    host::AddressSpace& simulated_;
    Memory& memory_;
    std::unique_ptr<Lender> lender_;
    std::map<Address, BusAddress> pages_;
    std::uint64_t pinned_pages_ = 0;
    std::uint64_t most_pinned_pages_ = UINT64_MAX;
};

}  // namespace rnicsim::host
