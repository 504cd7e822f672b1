#pragma once

#include "driver/verbs/receive_ring.h"
#include "models/platform/nic_control.h"
#include "tests/fuzz/guarded_side.h"

namespace rnicsim::fuzz {

/// A process like `GuardedSide`, whose objects are written straight into the NIC's tables for each input. To ask the
/// driver and firmware for them would take several times as long as the input itself.
class BareSide : NonMovable {
public:
    // Firmware does not get as far as these numbers, and one damaged byte turns each into the bystander's.
    static constexpr std::uint32_t qp = 0x1f0;
    static constexpr std::uint32_t cq = 0xf0;
    static constexpr std::uint32_t region = 0xf000;
    static constexpr std::uint32_t window = 0xf101;

    static constexpr std::uint32_t qkey = 7;
    static constexpr std::uint32_t mtu = 256;

    /// A connected QP leads to that of the same number on `peer`.
    BareSide(Host& host, Host& peer);

    /// The QP is then in RTS. If it is raw, `takes_frames` steers all frames to it.
    void create(abi::QpType type, bool takes_frames);
    void destroy();
    /// From now on, DMA to its memory is a fault.
    void unpin() { pins_.reset(); }

    [[nodiscard]] const GuardedPages& pages() const { return pages_; }
    [[nodiscard]] const abi::Path& path() const { return path_; }
    [[nodiscard]] const driver::QpLayout& layout() const { return layout_; }
    /// Laid out as `layout` says.
    [[nodiscard]] const driver::Allocation& rings() const { return rings_; }

    void post_receive(ibv_recv_wr& request) { receives_.post(&request, nullptr); }
    void ring(std::uint32_t offset, ByteView bytes) const { ring_doorbell(owner_, offset, bytes); }

private:
    static constexpr std::uint32_t pd = 0xf0;
    static constexpr std::uint32_t uar = 0xf0;
    static constexpr std::uint32_t rule = 0xf0;
    static constexpr driver::CqLayout cq_layout{16};

    struct Pins {
        explicit Pins(const BareSide& side) : pages{side.pages_}, rings{side.rings_}, cqes{side.cqes_} {}

        driver::PinnedRange pages;
        driver::PinnedRange rings;
        driver::PinnedRange cqes;
    };

    [[nodiscard]] BusAddress home(std::uint64_t slot) const {
        return pinned_homes_.bus_address(slot * platform::context_slot_bytes);
    }
    void create_qp(abi::QpType type, const Pins& pins);

    platform::NicTables& tables_;
    driver::CoreDriver& core_;
    driver::RingOwner owner_;
    abi::Path path_;
    std::uint32_t eq_ = core_.completion_eq(0);
    driver::QpLayout layout_ = *driver::QpLayout::of(GuardedSide::cap, true);
    GuardedPages pages_{owner_.memory};
    driver::Allocation rings_{owner_.memory, round_up(layout_.size(), page_size)};
    driver::Allocation cqes_{owner_.memory, cq_layout.size()};
    driver::Allocation homes_{owner_.memory, page_size};
    driver::PinnedRange pinned_homes_{homes_};
    driver::ReceiveRing receives_{owner_, qp, rings_.address(), layout_};
    ByteVector zeros_ = ByteVector(rings_.size());
    std::optional<Pins> pins_;
    bool has_rule_ = false;
};

}  // namespace rnicsim::fuzz
