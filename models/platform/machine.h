// What drivers run on. Calls that take time are made from a software thread, and act on the calling one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "models/abi/commands.h"
#include "models/abi/memory.h"
#include "sim/base/bytes.h"
#include "sim/base/non_movable.h"
#include "sim/base/units.h"

namespace rnicsim::platform {

class Interface : NonMovable {
public:
    virtual ~Interface() = default;
};

/// Threads asleep on a condition, which they test again when they wake.
class WaitQueue : public Interface {
public:
    /// `what` completes "waits for ..." if the run gets stuck.
    virtual void wait(std::string_view what, Time deadline) = 0;
    virtual void wake_all() = 0;
    /// Wakes the thread that has waited longest, and returns whether there was one.
    virtual bool wake_one() = 0;
};

/// For std::scoped_lock. A thread that waits for it spins.
class SpinLock : public Interface {
public:
    virtual void lock() = 0;
    virtual void unlock() = 0;
};

/// What a function writes, and where, to raise an interrupt.
struct InterruptMessage {
    BusAddress address = 0;
    std::uint32_t data = 0;
};

class Cpu : public Interface {
public:
    [[nodiscard]] virtual Time now() const = 0;
    [[nodiscard]] virtual unsigned cores() const = 0;
    virtual void spend(Cycles cycles) = 0;
    virtual void sleep(Time duration) = 0;
    virtual std::unique_ptr<WaitQueue> make_wait_queue() = 0;
    virtual std::unique_ptr<SpinLock> make_doorbell_lock() = 0;
    /// Starts a kernel thread that may run for ever. Core numbers wrap around.
    virtual void start_daemon(std::string_view name, unsigned core, std::function<void()> body) = 0;
    /// Returns a call that makes `handler` run on `core` as soon as that is free, with no cost of waking.
    virtual std::function<void()> make_soft_interrupt(unsigned core, std::function<void()> handler) = 0;
    /// Returns a call that sets when `handler` is next woken on `core`, which may be `never`. Only waking has a cost.
    virtual std::function<void(Time)> make_timer(unsigned core, std::function<void()> handler) = 0;
    /// `handler` runs on `core` after each such message, or once for several that arrive while it waits to run.
    virtual InterruptMessage request_interrupt(unsigned core, std::function<void()> handler) = 0;
};

class AddressSpace : public Interface {
public:
    /// Whole pages of zeros. They take no real memory until they are written.
    virtual Address allocate(std::uint64_t size) = 0;
    /// The same on pages of that size, where the address space has them.
    virtual Address allocate_on_pages(std::uint64_t size, std::uint64_t /*size_of_pages*/) { return allocate(size); }
    virtual void release(Address address, std::uint64_t size) = 0;
    /// An access outside what is allocated throws std::out_of_range.
    virtual void read(Address address, ByteSpan bytes) = 0;
    virtual void write(Address address, ByteView bytes) = 0;
    /// Gives the device access to the pages of a range, which then outlive `release`. Nothing if one is not mapped.
    virtual std::optional<PageList> pin(Address address, std::uint64_t size) = 0;
    virtual void unpin(const PageList& pages) = 0;
    /// Spins until the deadline, or until the first look after the device has written to the range, which lies in
    /// one page. The looks that would find nothing are skipped rather than simulated.
    virtual void spin_on(Address address, std::uint32_t size, std::string_view what, Time deadline) = 0;

    /// The page at this address has 4 KiB times two to this power.
    [[nodiscard]] virtual unsigned page_order(Address /*address*/) const { return 0; }
    /// What a core waits for a line that the device has written, beyond the cost of one in its cache.
    virtual Cycles wait_for_line(Address /*address*/) { return {}; }

    template <Layout T>
    T load(Address address) {
        T object{};
        read(address, span_of(object));
        return object;
    }
    template <Layout T>
    void store(Address address, const T& object) {
        write(address, view_of(object));
    }
};

/// The one function below the host's root port.
class PciBus : public Interface {
public:
    /// The settings that the platform's firmware wants for the slot.
    struct Slot {
        BusAddress window = 0;
        Bytes max_payload;
        Bytes max_read_request;
        bool relaxed_ordering = false;
        bool write_combining = false;
        bool ten_bit_tags = false;
    };

    [[nodiscard]] virtual Slot slot() const = 0;
    virtual std::uint32_t config_read(std::uint32_t offset) = 0;
    virtual void config_write(std::uint32_t offset, std::uint32_t value) = 0;
    /// Uncached accesses: one TLP each, of four bytes for a read and at most eight for a write.
    virtual void read(BusAddress address, ByteSpan bytes) = 0;
    virtual void write(BusAddress address, ByteView bytes) = 0;
    /// Stores through the core's write-combining buffer. A line leaves when it is full, displaced or fenced.
    virtual void write_combined(BusAddress address, ByteView bytes) = 0;
    virtual void fence() = 0;
};

/// Where software reports what it does, for traces and stage timing. Nothing here takes time or changes a result.
class Probe : public Interface {
public:
    /// The start of a call, and how much the thread had computed by then.
    struct Mark {
        Time at{};
        Time computed{};
    };

    [[nodiscard]] virtual bool tracing() const = 0;
    virtual void verb(std::string_view text) = 0;
    virtual Mark mark() = 0;
    virtual void posted(std::uint32_t qp, std::uint16_t wqe_index, Mark call) = 0;
    virtual void rang(std::uint32_t qp, std::uint16_t end_index, Mark call) = 0;
    /// An interrupt has started the polling of a receive queue.
    virtual void woke(std::uint32_t queue) = 0;
    virtual void polled(std::uint32_t qp, std::uint16_t wqe_index, bool succeeded, Mark call) = 0;
    /// The frame in a receive WQE has been passed on.
    virtual void delivered(std::uint32_t queue, std::uint16_t wqe_index, Mark call) = 0;
    virtual void forget(std::uint32_t qp, bool destroyed) = 0;
};

/// The host's IP address, and what lies beyond its port. Asking takes no time and sends no frame.
struct Network {
    std::uint32_t address = 0;
    std::function<std::optional<abi::MacAddress>(std::uint32_t)> resolve;  ///< Who has an IPv4 address, if anybody.
    /// Whether a request to resolve an address would now reach this port, and be answered.
    std::function<bool(const abi::MacAddress&)> answers = [](const abi::MacAddress& /*port*/) { return true; };
    std::uint32_t netmask = 0xffff'0000;
};

struct Machine {
    Cpu& cpu;
    AddressSpace& kernel_memory;
    PciBus& bus;
    Probe& probe;
    Network network;
};

}  // namespace rnicsim::platform
