// Feeds any bytes to the NIC's parsers: as WQEs, doorbells, received frames and firmware commands.
#pragma once

#include "models/platform/nic_control.h"
#include "testbenches/system/frame_injector.h"
#include "tests/fuzz/input.h"

namespace rnicsim::fuzz {

class BareSide;
class DirectFirmware;

/// Three hosts: queues between host0 and host1, and commands for host2. `overrides` are of the form KEY=VALUE.
SystemConfig configuration(const std::vector<std::string>& overrides = {});

/// Its calls are made from a software thread.
class Target : NonMovable {
public:
    explicit Target(System& system);
    ~Target();

    /// Throws std::logic_error if the device has touched memory that it was not given, has kept an object, or no
    /// longer serves another process.
    void feed(ByteView bytes);

private:
    struct Parts;

    System& system_;
    std::unique_ptr<Parts> parts_;
};

void fuzz_queues(System& system, std::span<BareSide, 2> sides, std::span<FrameInjector, 2> injectors, Input& input);
void fuzz_commands(DirectFirmware& firmware, Input& input);

/// What only firmware is meant to reach.
platform::NicTables& tables_of(const Host& host);

inline void ensure(bool holds, const char* what) {
    if (!holds) {
        throw std::logic_error{what};
    }
}

}  // namespace rnicsim::fuzz
