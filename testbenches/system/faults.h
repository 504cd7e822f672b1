#pragma once

#include <list>
#include <map>

#include "models/fabric/fault.h"
#include "sim/kernel/wake_queue.h"

namespace rnicsim {

class System;

/// The faults of a system. None acts before the hosts have booted. A firmware fault takes the place of what
/// `Host::inject_firmware_failures` was given.
class Faults : NonMovable {
public:
    explicit Faults(System& system) : system_{system} {}

    /// At any time. `start` and `duration` count from now, or from `start_clocks`. Throws BadInput.
    const fabric::Fault& add(fabric::FaultParams params);
    /// A fault that is switched off matches nothing, and its link returns.
    void set_enabled(const fabric::Fault& fault, bool enabled);
    /// Removes all, which ends the references to them. Frames that they hold back still arrive.
    void clear();
    [[nodiscard]] std::vector<const fabric::Fault*> all() const;

    /// Called once the hosts have booted. It starts the clocks.
    void begin();
    /// Keeps the faults that have a `start` or a `duration` waiting, as while connections are set up.
    void hold_clocks() { set_origins(never); }
    void start_clocks();

private:
    struct Installed {
        Installed(Faults& owner, fabric::FaultParams params);

        fabric::Fault fault;
        std::vector<std::size_t> cables;
        std::vector<std::size_t> hosts;
        bool link_is_down = false;
        Alarm alarm;
    };

    void set_origins(Time origin);
    void install(Installed& entry);
    void update_link(Installed& entry);
    bool fails(std::size_t host, abi::Opcode command);

    System& system_;
    std::list<Installed> installed_;
    std::map<std::pair<fabric::Fault::Aim, std::vector<std::size_t>>, fabric::FaultGroup> groups_;
    std::size_t added_ = 0;
    bool begun_ = false;
};

}  // namespace rnicsim
