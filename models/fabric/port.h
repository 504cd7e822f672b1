#pragma once

#include <functional>

#include "models/fabric/transceiver.h"
#include "sim/kernel/module.h"

namespace rnicsim::fabric {

/// The port of a NIC, where frames are timed, traced and captured.
class Port final : public sc_core::sc_module, public Transceiver {
public:
    /// Sees each frame as it starts to leave, or when it has arrived.
    using Tap = std::function<void(Time, ByteView)>;

    sc_core::sc_port<FrameSink> cable{"cable"};
    sc_core::sc_port<PortClient> client{"client"};

    Port(const sc_core::sc_module_name& name, Scope& scope, const LinkParams& params, const wire::Mac& address,
         FramePool& frames);

    void set_tap(Tap tap) { tap_ = std::move(tap); }
    void set_link(bool up) override;

private:
    void launch(PriorityQueues::Entry& entry) override;
    void emit(FramePtr frame, Time last_bit) override;
    void observe(const Frame& frame) override { record("rx", frame); }
    void deliver(FramePtr frame) override { client->on_frame(std::move(frame)); }
    void record(std::string_view direction, const Frame& frame);

    Tap tap_;
};

}  // namespace rnicsim::fabric
