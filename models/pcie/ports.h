// The interfaces at which root complex, function and device meet. A call books time that may lie ahead, and says
// when its effect comes about; the callee acts on it no earlier.
#pragma once

#include <sysc/communication/sc_interface.h>

#include <array>
#include <functional>

#include "models/host/known_bytes.h"
#include "models/host/memory_controller.h"
#include "models/pcie/tlp.h"
#include "sim/base/bytes.h"

namespace rnicsim::pcie {

/// A TLP from a core.
struct CpuRequest {
    enum class Kind : std::uint8_t { write, read, config_write, config_read };
    /// Takes the word that was read, and when its completion reaches the core.
    using Completion = std::function<void(std::uint32_t, Time)>;
    static constexpr std::uint32_t max_length = 64;

    Kind kind = Kind::write;
    BusAddress address = 0;
    std::uint32_t length = 0;
    std::array<std::uint8_t, max_length> data{};
    const Completion* complete = nullptr;  ///< For all but a plain write.
    Time detour{};                         ///< Each way, from the core to the root complex and back.
};

/// The function, as the root complex sees it.
class Downstream : public virtual sc_core::sc_interface {
public:
    virtual void submit(const CpuRequest& request) = 0;
};

/// The root complex, as the function sees it. It accepts TLPs in the order of their arrival.
class Upstream : public virtual sc_core::sc_interface {
public:
    /// Changes the times from those of arrival to those of commit.
    virtual host::Service accept_writes(const host::Burst& tlps, bool relaxed) = 0;
    /// Hands over the bytes of the writes that were accepted last.
    virtual void deliver_writes(const host::Burst& tlps, ByteView bytes) = 0;
    /// Changes the times from those of arrival to when each read has its data. None looks before `writes_done`.
    virtual host::Service accept_reads(const host::Burst& requests, bool relaxed) = 0;
    /// Copies the bytes of accepted reads that follow each other in one page, and are being served now.
    virtual void serve_read(BusAddress address, ByteSpan bytes, std::size_t requests, host::KnownStart* start) = 0;
    /// When all the writes accepted so far will have committed.
    [[nodiscard]] virtual Time writes_done() const = 0;
    /// The function has credits for MMIO writes from `time` on, which is `never` while it withholds them.
    virtual void allow_mmio_from(Time time) = 0;
};

struct Attributes {
    Purpose purpose = Purpose::payload;
    bool relaxed = false;               ///< Takes effect only if the function's enable bit is set.
    host::KnownStart* start = nullptr;  ///< Of the buffer of a read, if its bytes may come by reference.
};

struct WriteTimes {
    Time sent{};       ///< When the last TLP has left the device.
    Time committed{};  ///< For measurement only: a device cannot know it.
    Time sending{};    ///< The service within `sent`.
    Time service{};    ///< The service within `committed`.
};

struct ReadTimes {
    Time arrives{};
    Time service{};
};
using ReadDone = std::function<void(ReadTimes)>;

/// The function, as the device behind it sees it.
class Dma : public virtual sc_core::sc_interface {
public:
    virtual WriteTimes write(BusAddress address, ByteView bytes, Attributes attributes) = 0;
    /// Reads finish in order. `done` is called once the bytes are in `into` and their arrival has a time; it may be
    /// null for all but the last read of a group.
    virtual void read(BusAddress address, ByteSpan into, Attributes attributes, const ReadDone* done) = 0;
    virtual void interrupt(std::uint32_t vector) = 0;
    /// While this is on, cores that write to the BAR stall. Writes that are on their way still come.
    virtual void hold_off_writes(bool on) = 0;
};

/// The device's registers, as the function sees them.
class Bar : public virtual sc_core::sc_interface {
public:
    /// `service` is what the TLP's way here would have taken alone.
    virtual void bar_write(std::uint32_t offset, ByteView bytes, Time service) = 0;
    virtual void bar_read(std::uint32_t offset, ByteSpan bytes) = 0;
};

}  // namespace rnicsim::pcie
