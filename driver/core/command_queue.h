// Sends commands to firmware and waits for them: by polling at first, and by event once there is an event queue.
#pragma once

#include <array>
#include <system_error>

#include "driver/core/memory.h"
#include "driver/core/params.h"
#include "driver/core/pci_function.h"
#include "models/abi/command_queue.h"

namespace rnicsim::driver {

/// An errno, and what there is to return if that is 0.
template <class T>
struct Result {
    int error = 0;
    T value{};
};

/// An opcode, with the version of its body if it has several.
struct Operation {
    Operation(abi::Opcode code, std::uint16_t body_version = 0) : opcode{code}, version{body_version} {}

    abi::Opcode opcode;
    std::uint16_t version;
};

/// For set-up that cannot go on without the result. Throws std::system_error in the name of `step`.
template <class T>
T required(const Result<T>& result, const char* step) {
    if (result.error != 0) {
        throw std::system_error{result.error, std::generic_category(), step};
    }
    return result.value;
}

class CommandQueue : NonMovable {
public:
    CommandQueue(const platform::Machine& machine, const DriverParams& params, PciFunction& function);

    /// Any bytes, as they are. `output` has the length that firmware is told.
    abi::Delivery exchange(ByteView input, ByteSpan output);

    /// Returns the number of what was created. `reply` takes what follows the reply's header. Firmware gets the host
    /// memory that it asks for on the way.
    Result<std::uint32_t> execute(Operation operation, std::uint32_t object, ByteView body = {},
                                  const PageList& pages = {}, ByteSpan reply = {});
    template <Layout Reply>
    Result<Reply> query(abi::Opcode opcode, std::uint32_t object) {
        Result<Reply> result;
        result.error = execute(opcode, object, {}, {}, span_of(result.value)).error;
        return result;
    }

    void use_events() { by_event_ = true; }
    void on_done(std::uint32_t slot) { done_.at(slot)->wake_all(); }

private:
    struct Gift {
        Gift(platform::AddressSpace& space, std::uint32_t pages) : memory{space, pages * page_size} {}

        Allocation memory;
        PinnedRange pinned{memory};
    };

    std::uint32_t claim_slot();
    int give_pages(std::uint32_t count);

    const platform::Machine& machine_;
    const DriverParams& params_;
    PciFunction& function_;
    Allocation slots_;
    PinnedRange pinned_;
    std::vector<std::unique_ptr<Gift>> gifts_;
    std::uint32_t busy_ = 0;
    std::uint32_t unclaimed_ = abi::command_slots;
    std::uint8_t token_ = 0;
    bool by_event_ = false;
    std::unique_ptr<platform::WaitQueue> slot_free_;
    std::array<std::unique_ptr<platform::WaitQueue>, abi::command_slots> done_;
};

}  // namespace rnicsim::driver
