#pragma once

#include "testbenches/system/system.h"
#include "testbenches/workloads/journey_stats.h"
#include "testbenches/workloads/readings.h"
#include "testbenches/workloads/support/json.h"

namespace rnicsim {

namespace driver {
class EthDriver;
}

/// A host's Ethernet driver, with a stack above it that counts and times what it gets.
class EthernetSink : NonMovable {
public:
    EthernetSink(System& system, unsigned host);
    ~EthernetSink();

    /// Loads the driver, on the calling thread.
    void set_up();
    void start();
    /// Waits until the driver has passed on every frame that the NIC has written.
    void finish();

    /// A frame has been sent to this driver. Those that do not arrive count as dropped.
    void count_sent() { ++sent_; }

    [[nodiscard]] const JourneyStats& times() const { return times_; }
    /// The object `hosts.NAME.ethernet` of results.json.
    [[nodiscard]] Json results() const;

private:
    /// From the first bit of the first frame to the last one's delivery, so that it holds all their time on the wire.
    [[nodiscard]] Time span() const {
        return first_on_the_wire_ + last_delivery_ - std::min(first_arrival_, last_delivery_);
    }
    /// What all cores have spent since the start.
    void note_thread();
    [[nodiscard]] Time cpu_time() const;
    /// Whether frames on their way to the driver need this resource, and it serves them one at a time.
    [[nodiscard]] bool is_on_the_way(const Gauge& gauge) const;
    /// The resource that was always busy while frames were dropped or held back. Null if there was none.
    [[nodiscard]] const Readings::Reading* bottleneck() const;

    System& system_;
    unsigned host_;
    std::unique_ptr<driver::EthDriver> driver_;
    std::vector<std::pair<Counter, Counter>> queue_counters_;
    JourneyStats times_;
    Readings usage_;
    Time first_delivery_{};
    std::uint64_t sent_ = 0;
    std::uint64_t bytes_ = 0;
    std::vector<const Thread*> threads_;  ///< In which the driver has worked.
    std::uint32_t latest_size_ = 0;       ///< The driver passes a frame up, and then ends its journey.
    Time first_arrival_ = never;          ///< Of a frame's last bit.
    Time first_on_the_wire_{};
    Time last_delivery_{};
    WaitList finishers_;
};

}  // namespace rnicsim
