#pragma once

#include "driver/verbs/ring_owner.h"
#include "firmware/firmware.h"
#include "testbenches/system/host.h"
#include "tests/fuzz/guarded_pages.h"

namespace rnicsim::fuzz {

/// A second copy of the firmware, which takes over a host's NIC and reads its commands from a plain array. Their way
/// over PCIe, and the interrupt for each answer, cost far more than the commands, and no input changes them.
/// It hands out the same numbers as the first, so the host's own driver is of no more use.
class DirectFirmware final : platform::EmbeddedCore {
public:
    explicit DirectFirmware(Host& host);

    /// Once all objects but the doorbell page are gone: starts again, so that each input gets the same numbers.
    void restart();
    /// As the driver's, but any error is EINVAL.
    driver::Result<std::uint32_t> execute(driver::Operation operation, std::uint32_t object, ByteView body = {},
                                          ByteSpan reply = {});
    [[nodiscard]] std::size_t object_count() const { return firmware_->object_count(); }

    /// Memory for rings and regions, and a doorbell page.
    [[nodiscard]] const GuardedPages& pages() const { return pages_; }
    [[nodiscard]] BusAddress bus_address(std::uint64_t offset = 0) const { return pinned_pages_.bus_address(offset); }
    [[nodiscard]] const driver::RingOwner& rings() const { return owner_; }
    static constexpr std::uint32_t uar = abi::uar::first;

private:
    // The slot is at address 0, and then come the blocks of the mailboxes.
    static constexpr std::uint32_t input_blocks = 3;
    static constexpr BusAddress input_mailbox = abi::mailbox_alignment;
    static constexpr BusAddress output_mailbox = input_mailbox * (1 + input_blocks);

    void spend(Cycles cycles) override;
    void report_ready() override {}
    std::uint32_t next_command() override;
    [[nodiscard]] BusAddress command_queue() const override { return 0; }
    void dma_read(BusAddress address, ByteSpan bytes) override { copy_bytes(at(address), bytes); }
    void dma_write(BusAddress address, ByteView bytes) override { copy_bytes(bytes, at(address)); }
    void command_done(std::uint32_t slot, bool succeeded) override;

    ByteSpan at(BusAddress address) { return ByteSpan{memory_}.subspan(address); }

    Host& host_;
    Kernel& kernel_ = host_.scope().kernel;
    platform::NicTables& tables_;
    BlockSite site_ = host_.scope().site("firmware");
    driver::RingOwner owner_;
    GuardedPages pages_{owner_.memory};
    driver::PinnedRange pinned_pages_{pages_};
    driver::Allocation gift_{owner_.memory, 32 * page_size};
    driver::PinnedRange pinned_gift_{gift_};
    ByteVector gift_list_;
    ByteVector memory_ = ByteVector(output_mailbox + sizeof(abi::MailboxBlock));
    std::optional<firmware::Firmware> firmware_;
    Thread* server_ = nullptr;
    Thread* caller_ = nullptr;  ///< While a command waits for its answer.
};

}  // namespace rnicsim::fuzz
