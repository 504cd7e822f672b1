// The simulated addresses of one process, or of the kernel. Pages that are neighbours here are not neighbours on the
// bus, and an unmapped page follows each allocation, so that software and hardware must both translate properly.
#pragma once

#include <map>
#include <vector>

#include "models/host/cpu.h"
#include "models/host/memory.h"

namespace rnicsim::host {

class AddressSpace final : public platform::AddressSpace {
public:
    AddressSpace(Scope& scope, Memory& memory, const Cpu& cpu) : scope_{scope}, memory_{memory}, cpu_{cpu} {}

    Address allocate(std::uint64_t size) override { return allocate_on_pages(size, page_size); }
    /// Huge pages lie in a row on the bus, and only as much of the last is there as was asked for.
    Address allocate_on_pages(std::uint64_t size, std::uint64_t size_of_pages) override;
    /// Has a range repeat its first `period` bytes, which are whole pages. Only those take real memory.
    void mirror(Address address, std::uint64_t period, std::uint64_t size);
    [[nodiscard]] unsigned page_order(Address address) const override {
        return memory_.page_order_at(page_of(address));
    }
    Cycles wait_for_line(Address address) override {
        return memory_.has_cache() && memory_.misses(translate(address)) ? cpu_.params().miss : Cycles{};
    }
    void release(Address address, std::uint64_t size) override;
    void read(Address address, ByteSpan bytes) override;
    void write(Address address, ByteView bytes) override;
    std::optional<PageList> pin(Address address, std::uint64_t size) override;
    void unpin(const PageList& pages) override;
    void spin_on(Address address, std::uint32_t size, std::string_view what, Time deadline) override;

    /// See `Memory::holds`. The bytes lie in one page.
    bool holds(Address address, ByteView expected, bool ahead) {
        return memory_.holds(translate(address), expected, ahead);
    }

private:
    static constexpr Address base = 0x7f00'0000'0000;
    static constexpr BusAddress unmapped = 0;

    [[nodiscard]] BusAddress page_of(Address address) const;
    [[nodiscard]] BusAddress translate(Address address) const;

    Scope& scope_;
    Memory& memory_;
    const Cpu& cpu_;
    std::vector<BusAddress> page_table_;
    std::multimap<std::uint64_t, std::uint64_t> holes_;  ///< Released ranges: pages, to first page.
};

}  // namespace rnicsim::host
