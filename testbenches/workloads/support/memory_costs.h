// What the simulator spends on each thing that it models, in bytes. The round numbers are measured; a test compares
// estimates with the peaks of real runs.
#pragma once

#include "driver/verbs/layout.h"
#include "testbenches/system/config.h"
#include "testbenches/workloads/size_mix.h"

namespace rnicsim {

/// How much memory the simulation of a scenario takes. Where the course of the traffic decides, it errs low, since a
/// scenario that fits must not be refused.
struct MemoryEstimate {
    struct Part {
        std::string what;  ///< Completes the sentence "40% is for ...".
        std::string keys;  ///< The settings that make the part smaller.
        double bytes = 0;
        double threads = 0;  ///< Each has a stack besides, most of which is only address space.
    };
    /// What the workloads of one host share, so that only the largest need counts. Each workload raises these.
    struct Shared {
        std::uint32_t interrupt_vectors = 0;  ///< For completions.
        double bytes_on_cable = 0;            ///< In frames that are on the host's cable at one time.
        double receive_buffer_bytes = 0;      ///< Of the Ethernet driver's buffers that frames are written to.
    };

    void use_vectors(const std::vector<unsigned>& on_hosts, std::uint32_t count) {
        for (const unsigned host : on_hosts) {
            hosts[host].interrupt_vectors = std::max(hosts[host].interrupt_vectors, count);
        }
    }

    std::vector<Part> parts;
    std::vector<Shared> hosts;
};

}  // namespace rnicsim

namespace rnicsim::cost {

inline constexpr double machine = 170'000;
inline constexpr double core = 400;
inline constexpr double cable = 11'500;  ///< With the ports at its ends.
inline constexpr double process = 11'000;
inline constexpr double managed_connection = 6500;
inline constexpr double busy_connection = 1200;  ///< For lists that are made with its first message.
inline constexpr double memory_key = 250;
inline constexpr double frame = 150;  ///< Without its bytes.

/// The cost of this much of a host's memory once it has been written to, unless with known bytes.
double written(double bytes);
/// The tables for memory that is registered, whether or not it is ever written to.
double registered(double bytes);
/// The copies of its list of pages while one region is being registered.
double registering(double bytes);
double completion_queue(double entries);
/// A QP to which `sends` and `receives` requests are posted over the whole run.
double queue_pair(const ibv_qp_cap& capacities, double sends, double receives, bool datagrams = false);
/// The expected size of the largest among `messages` messages that are drawn from `sizes`.
double largest_of(const SizeMix& sizes, double messages);
/// The bytes that one cable holds when it is busy.
double on_a_cable(const fabric::LinkParams& link);

}  // namespace rnicsim::cost
