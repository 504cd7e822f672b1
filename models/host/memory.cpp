#include "models/host/memory.h"

namespace rnicsim::host {

Memory::Memory(Scope& scope)
    : scope_{scope},
      faults_{scope.counters.declare("iommu_faults", "TLPs refused because their page was not pinned for the device")},
      reordered_{scope.counters.declare(
          "reordered_writes", "DMA write TLPs that became visible in memory before a write that was issued earlier")},
      misses_{scope.counters.declare("ddio_poll_misses",
                                     "CQEs and frames that had left the last-level cache when the driver read them")} {}

bool Memory::misses(BusAddress address) {
    const bool is_gone = !cache_->holds(address);
    misses_ += is_gone ? 1 : 0;
    return is_gone;
}

BusAddress Memory::allocate_huge(std::uint64_t pages, std::uint8_t order) {
    const std::size_t first = pages_.size();
    pages_.resize(first + pages);
    for (Page& page : std::span{pages_}.subspan(first)) {
        page.mapped = true;
        page.order = order;
    }
    return huge_starts_.emplace_back(base + first * page_size);
}

BusAddress Memory::start_of_page(BusAddress address) const {
    const unsigned order = page_order_at(address);
    const BusAddress origin = order == 0 ? 0 : std::ranges::upper_bound(huge_starts_, address)[-1];
    return address - (address - origin) % (page_size << order);
}

unsigned Memory::page_order_at(BusAddress address) const {
    const std::uint64_t index = index_of(address);
    return index < pages_.size() ? pages_[index].order : 0U;
}

void Memory::mirror(BusAddress page, BusAddress original) {
    originals_.resize(pages_.size());
    originals_[index_of(page)] = static_cast<std::uint32_t>(index_of(original));
    page_at(page).is_mirror = true;
}

BusAddress Memory::allocate_page() {
    if (free_pages_.empty()) {
        free_pages_.push_back(base + pages_.size() * page_size);
        pages_.emplace_back();
    }
    const BusAddress page = free_pages_.back();
    free_pages_.pop_back();
    page_at(page).mapped = true;
    return page;
}

BusAddress Memory::borrow_page(Lender& lender, Address address) {
    const BusAddress page = allocate_page();
    page_at(page).borrowed = true;
    loans_[page] = {&lender, address};
    return page;
}

bool Memory::recall_page(BusAddress page, std::optional<Address> new_address, const std::shared_ptr<bool>& was_used) {
    commit_due_writes();
    Page& entry = page_at(page);
    const bool is_pinned = entry.pins > 0;
    if (is_pinned) {
        entry.is_recalled = true;
        recalls_.emplace(page, was_used);
    }
    Loan& loan = loans_.at(page);
    if (new_address) {
        loan.address = *new_address;
        return is_pinned;
    }
    if (is_pinned) {
        std::array<std::uint8_t, page_size> bytes{};
        loan.lender->read_pinned(loan.address, bytes);
        entry.content.write(0, bytes);
    }
    entry.borrowed = false;
    loans_.erase(page);
    release_page(page);
    return is_pinned;
}

bool Memory::is_borrowed(BusAddress address) const {
    const std::uint64_t index = index_of(address);
    return index < pages_.size() && pages_[index].borrowed;
}

void Memory::release_page(BusAddress page) {
    page_at(page).mapped = false;
    free_if_unused(page);
}

void Memory::pin(BusAddress page) {
    commit_due_writes();
    ++page_at(page).pins;
}

void Memory::unpin(BusAddress page) {
    commit_due_writes();
    --page_at(page).pins;
    free_if_unused(page);
}

void Memory::free_if_unused(BusAddress page) {
    if (Page& entry = page_at(page); !entry.mapped && entry.pins == 0) {
        if (entry.is_recalled) {
            recalls_.erase(page);
        }
        entry = {};
        free_pages_.push_back(page);
    }
}

void Memory::read(BusAddress address, ByteSpan bytes) {
    commit_due_writes();
    if (const Page& page = page_at(original_of(address)); !page.borrowed) {
        page.content.read(offset_of(address), bytes);
    } else {
        std::fill(bytes.begin(), bytes.end(), 0);
        const Loan& loan = loans_.at(address - address % page_size);
        loan.lender->read_pinned(loan.address + address % page_size, bytes);
    }
}

void Memory::write(BusAddress address, ByteView bytes) {
    commit_due_writes();
    store(address, bytes);
}

bool Memory::holds(BusAddress address, ByteView expected, bool ahead) {
    commit_due_writes();
    if (const Page& page = page_at(original_of(address));
        !page.borrowed && page.content.holds(offset_of(address), expected)) {
        return true;
    }
    ByteVector found(expected.size());
    const ByteSpan bytes{found};
    read(address, bytes);
    pending_.for_each([&](const DeviceWrite& write, ByteView written) {
        if (ahead && write.overlaps(address, address + bytes.size())) {
            const BusAddress first = std::max(address, write.address);
            copy_bytes(written.subspan(first - write.address), bytes.subspan(first - address));
        }
    });
    return std::equal(found.begin(), found.end(), expected.begin());
}

void Memory::device_read(BusAddress address, ByteSpan bytes, std::size_t requests, KnownStart* start) {
    if (!device_may_touch(address, requests)) {
        std::fill(bytes.begin(), bytes.end(), 0xff);
        return;
    }
    commit_due_writes();
    if (start == nullptr ||
        !start->extend(page_at(original_of(address)).content.pattern_in(offset_of(address), bytes.size()), bytes)) {
        read(address, bytes);
    }
}

void Memory::device_write(const Burst& tlps, ByteView bytes) {
    commit_until(pending_.between_runs(scope_.now()));  // nobody is looking, so the rest can wait
    if (pending_.are_in_order(tlps)) {
        pending_.add(tlps, bytes);
    } else {
        for (std::size_t tlp = 0; tlp < tlps.count(); ++tlp) {
            if (!pending_.are_in_order(tlps.part(tlp, 1))) {
                report_reordering(tlps.write(tlp));
            }
            pending_.add(tlps.part(tlp, 1), bytes.subspan(tlp * tlps.length, tlps.length));
        }
    }
    for (const Watcher* watcher : watchers_) {
        for (std::size_t tlp = 0; tlp < tlps.count(); ++tlp) {
            (*watcher)(tlps.write(tlp));
        }
    }
    for (const Spinner* spinner : spinners_near(tlps.address)) {
        const bool is_near = tlps.address < spinner->end && spinner->first < tlps.end();
        for (std::size_t tlp = 0; is_near && tlp < tlps.count(); ++tlp) {
            if (tlps.write(tlp).overlaps(spinner->first, spinner->end)) {
                spinner->thread->wake_by(spinner->first_look_from(tlps.times[tlp]));
            }
        }
    }
}

void Memory::report_reordering(const DeviceWrite& write) {
    ++reordered_;
    if (checker_) {
        pending_.for_each([&](const DeviceWrite& earlier, ByteView /*bytes*/) {
            if (earlier.commit > write.commit) {
                checker_(write, earlier);
            }
        });
    }
}

void Memory::spin(const Spinner& spinner, std::string_view what, Time deadline) {
    commit_due_writes();
    pending_.for_each([&](const DeviceWrite& write, ByteView /*bytes*/) {
        if (write.overlaps(spinner.first, spinner.end)) {
            deadline = std::min(deadline, spinner.first_look_from(write.commit));
        }
    });
    spinners_near(spinner.first).push_back(&spinner);
    spinner.thread->block(what, deadline);
    std::erase(spinners_near(spinner.first), &spinner);
}

void Memory::watch(const Watcher& watcher, const std::function<void()>& wait) {
    commit_due_writes();
    pending_.for_each([&](const DeviceWrite& write, ByteView /*bytes*/) { watcher(write); });
    watchers_.push_back(&watcher);
    wait();
    std::erase(watchers_, &watcher);
}

bool Memory::device_may_touch(BusAddress address, std::size_t tlps) {
    if (address >= base && index_of(address) < pages_.size() && page_at(address).pins > 0) {
        if (page_at(address).is_recalled) [[unlikely]] {
            const auto [first, end] = recalls_.equal_range(address - address % page_size);
            std::for_each(first, end, [](const auto& recall) { *recall.second = true; });
        }
        return true;
    }
    faults_ += tlps;
    return false;
}

void Memory::store(BusAddress address, ByteView bytes) {
    Page& page = page_at(original_of(address));
    if (page.borrowed) {
        const Loan& loan = loans_.at(address - address % page_size);
        loan.lender->write_pinned(loan.address + address % page_size, bytes);
    } else {
        page.content.write(offset_of(address), bytes);
    }
}

void Memory::commit_until(Time time) {
    pending_.commit_until(time, [this](const Burst& tlps, ByteView bytes) {
        if (device_may_touch(tlps.address, tlps.count())) {
            store(tlps.address, bytes);
        }
    });
}

}  // namespace rnicsim::host
