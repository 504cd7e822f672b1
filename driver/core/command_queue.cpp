#include "driver/core/command_queue.h"

#include <bit>
#include <cerrno>

#include "models/abi/registers.h"

namespace rnicsim::driver {
namespace {

/// The chain of blocks for the part of a message that does not fit in its slot.
class Mailbox {
public:
    Mailbox(platform::AddressSpace& space, ByteView message, std::uint8_t token)
        : blocks_{divide_up(overflow(message).size(), abi::mailbox_data_bytes)},
          memory_{space, blocks_ * abi::mailbox_alignment},
          pinned_{memory_} {
        for (std::size_t i = 0; i < blocks_; ++i) {
            abi::MailboxBlock block{};
            copy_bytes(overflow(message).subspan(i * abi::mailbox_data_bytes), block.data);
            block.next = address_of(i + 1);
            block.number = static_cast<std::uint32_t>(i);
            block.token = token;
            space.store(memory_.address() + i * abi::mailbox_alignment, block);
        }
    }

    [[nodiscard]] BusAddress address_of(std::size_t block) const {
        return block < blocks_ ? pinned_.bus_address(block * abi::mailbox_alignment) : 0;
    }

    void read_into(ByteSpan message) const {
        for (std::size_t i = 0; i < blocks_; ++i) {
            const auto block = memory_.space().load<abi::MailboxBlock>(memory_.address() + i * abi::mailbox_alignment);
            copy_bytes(block.data, message.subspan(abi::command_inline_bytes + i * abi::mailbox_data_bytes));
        }
    }

private:
    static ByteView overflow(ByteView message) {
        return message.subspan(std::min<std::size_t>(message.size(), abi::command_inline_bytes));
    }

    std::size_t blocks_;
    Allocation memory_;
    PinnedRange pinned_;
};

int errno_of(abi::Status status) {
    switch (status) {
        case abi::Status::ok: return 0;
        case abi::Status::bad_opcode:
        case abi::Status::bad_parameter:
        case abi::Status::bad_resource:
        case abi::Status::bad_resource_state:
        case abi::Status::bad_qp_state: return EINVAL;
        case abi::Status::resource_busy: return EBUSY;
        case abi::Status::limit_exceeded: return ENOMEM;
        default: return EIO;
    }
}

}  // namespace

CommandQueue::CommandQueue(const platform::Machine& machine, const DriverParams& params, PciFunction& function)
    : machine_{machine},
      params_{params},
      function_{function},
      slots_{machine.kernel_memory, page_size},
      pinned_{slots_},
      slot_free_{machine.cpu.make_wait_queue()} {
    for (auto& waiters : done_) {
        waiters = machine.cpu.make_wait_queue();
    }
    function_.write_register(abi::reg::command_queue_high, static_cast<std::uint32_t>(pinned_.bus_address() >> 32U));
    function_.write_register(abi::reg::command_queue_low, static_cast<std::uint32_t>(pinned_.bus_address()));
}

std::uint32_t CommandQueue::claim_slot() {
    if (unclaimed_ == 0) {
        slot_free_->wait("a free command slot", never);
    } else {
        --unclaimed_;
    }
    const auto index = static_cast<std::uint32_t>(std::countr_one(busy_));
    busy_ |= 1U << index;
    return index;
}

abi::Delivery CommandQueue::exchange(ByteView input, ByteSpan output) {
    platform::AddressSpace& memory = machine_.kernel_memory;
    machine_.cpu.spend(params_.command);
    const std::uint32_t index = claim_slot();
    const Address address = slots_.address() + index * sizeof(abi::CommandSlot);

    abi::CommandSlot slot{};
    slot.type = abi::command_slot_type;
    slot.token = ++token_;
    const Mailbox input_box{memory, input, slot.token};
    const Mailbox output_box{memory, output, slot.token};
    copy_bytes(input, slot.input);
    slot.input_length = length_of(input);
    slot.input_mailbox = input_box.address_of(0);
    slot.output_length = length_of(output);
    slot.output_mailbox = output_box.address_of(0);
    slot.delivery_and_owner = 1;
    memory.store(address, slot);
    function_.write_register(abi::reg::command_doorbell, 1U << index);

    constexpr std::string_view what = "firmware to answer a command";
    while ((slot = memory.load<abi::CommandSlot>(address)).device_owns()) {
        if (by_event_) {
            done_.at(index)->wait(what, never);
        } else {
            memory.spin_on(address, sizeof slot, what, never);
        }
    }
    copy_bytes(slot.output, output);
    output_box.read_into(output);
    busy_ &= ~(1U << index);
    // A semaphore, as in Linux: the slot is kept for the thread that is woken.
    unclaimed_ += slot_free_->wake_one() ? 0U : 1U;
    return slot.delivery();
}

Result<std::uint32_t> CommandQueue::execute(Operation operation, std::uint32_t object, ByteView body,
                                            const PageList& pages, ByteSpan reply) {
    ByteVector input;
    append(input, abi::CommandHeader{static_cast<std::uint16_t>(operation.opcode), operation.version, object});
    append_bytes(input, body);
    for (const BusAddress page : pages) {
        append(input, Be64{page});
    }
    ByteVector output(sizeof(abi::ReplyHeader) + reply.size());
    for (;;) {
        if (exchange(input, output) != abi::Delivery::ok) {
            return {EIO};
        }
        const auto header = load<abi::ReplyHeader>(output);
        if (header.status != abi::Status::needs_pages) {
            copy_bytes(ByteView{output}.subspan(sizeof header), reply);
            return {errno_of(header.status), header.object};
        }
        if (const int error = give_pages(header.object)) {
            return {error};
        }
    }
}

int CommandQueue::give_pages(std::uint32_t count) {
    auto gift = std::make_unique<Gift>(machine_.kernel_memory, count);
    machine_.cpu.spend(params_.pin_page * count);
    const int error = execute(abi::Opcode::give_pages, 0, {}, gift->pinned.pages()).error;
    if (error == 0) {
        gifts_.push_back(std::move(gift));
    }
    return error;
}

}  // namespace rnicsim::driver
