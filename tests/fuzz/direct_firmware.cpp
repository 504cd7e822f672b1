#include "tests/fuzz/direct_firmware.h"

#include "driver/verbs/verbs_driver.h"
#include "tests/fuzz/target.h"

namespace rnicsim::fuzz {

DirectFirmware::DirectFirmware(Host& host)
    : host_{host},
      tables_{tables_of(host)},
      owner_{host.kernel_verbs().core(), host.new_address_space(),
             host.kernel_verbs().core().function().doorbell_page(uar)} {
    for (const BusAddress page : pinned_gift_.pages()) {
        append(gift_list_, Be64{page});
    }
    for (std::uint32_t block = 0; block < input_blocks; ++block) {
        const BusAddress address = input_mailbox * (1 + block);
        store(memory_, address, abi::MailboxBlock{.next = address + abi::mailbox_alignment, .number = block});
    }
    server_ = &host.spawn(
        "direct firmware", [this] { firmware_->run(); }, Thread::Role::daemon);
    restart();
}

void DirectFirmware::restart() {
    // Its thread waits in `next_command` with nothing but its address, which stays the same.
    platform::EmbeddedCore& core = *this;
    firmware_.emplace(host_.config().firmware, core, tables_, site_);
    driver::required(execute(abi::Opcode::give_pages, 0, gift_list_), "give_pages");
    driver::required(execute(abi::Opcode::create_uar, 0), "create_uar");
    pages_.fill();
}

driver::Result<std::uint32_t> DirectFirmware::execute(driver::Operation operation, std::uint32_t object, ByteView body,
                                                      ByteSpan reply) {
    const abi::CommandHeader header{static_cast<std::uint16_t>(operation.opcode), operation.version, object};
    abi::CommandSlot slot{.type = abi::command_slot_type,
                          .input_length = length_of(view_of(header)) + length_of(body),
                          .input_mailbox = input_mailbox,
                          .output_mailbox = output_mailbox,
                          .output_length = length_of(view_of(abi::ReplyHeader{})) + length_of(reply),
                          .delivery_and_owner = 1};
    // Both headers leave this much of the slot.
    constexpr std::size_t in_slot = abi::command_inline_bytes - sizeof header;
    static_assert(sizeof header == sizeof(abi::ReplyHeader));
    copy_bytes(body, ByteSpan{slot.input}.subspan(store(slot.input, 0, header)));
    for (std::size_t done = in_slot, block = 1; done < body.size(); done += abi::mailbox_data_bytes, ++block) {
        copy_bytes(body.subspan(done), at(input_mailbox * block).first(abi::mailbox_data_bytes));
    }
    store(memory_, 0, slot);

    caller_ = &kernel_.current();
    server_->wake_by(kernel_.now());
    caller_->block("firmware to answer a command");

    slot = load<abi::CommandSlot>(memory_);
    ensure(slot.delivery() == abi::Delivery::ok, "a command has not been delivered");
    copy_bytes(ByteView{slot.output}.last(in_slot), reply);
    copy_bytes(at(output_mailbox), reply.subspan(std::min(in_slot, reply.size())));
    const auto answer = load<abi::ReplyHeader>(slot.output);
    return {answer.status == abi::Status::ok ? 0 : EINVAL, answer.object};
}

void DirectFirmware::spend(Cycles cycles) {
    server_->sleep_until(kernel_.now() + cycles / host_.config().firmware.clock);
}

std::uint32_t DirectFirmware::next_command() {
    while (caller_ == nullptr) {
        server_->block("a command");
    }
    return 0;
}

void DirectFirmware::command_done(std::uint32_t /*slot*/, bool /*succeeded*/) {
    std::exchange(caller_, nullptr)->wake_by(kernel_.now());
}

}  // namespace rnicsim::fuzz
