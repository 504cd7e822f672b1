// How much a flow has moved, and at what rate.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/measure/passage.h"
#include "testbenches/workloads/support/rate.h"

namespace rnicsim {

/// What one sender of a flow, or all together, moved after the warmup.
struct Throughput {
    Time began = never;  ///< The first post, or the end of the warmup.
    Time ended{};        ///< The last completion or response, or the end of the last packet if that is later.
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    Amount sent;       ///< Of UC, UD and raw flows only.
    Amount at_port;    ///< The receiver's.
    Amount in_memory;  ///< The receiver's.
    Time computed{};   ///< By the sending threads.
    /// The bytes of `at_port` and `in_memory` that passed in `FlowStats::together`.
    double together_at_port = 0;
    double together_in_memory = 0;

    [[nodiscard]] Time span() const { return ended > began ? ended - began : Time{}; }

    /// The receive buffer lies between the port and memory. As it fills or empties, one of them may pass more than the
    /// other's link can carry, so the lesser counts.
    [[nodiscard]] Amount arrived() const {
        return {std::min(at_port.messages, in_memory.messages), std::min(at_port.bytes, in_memory.bytes)};
    }

    [[nodiscard]] Amount arrived_together() const { return {.bytes = std::min(together_at_port, together_in_memory)}; }

    Throughput& operator+=(const Throughput& other) {
        began = std::min(began, other.began);
        ended = std::max(ended, other.ended);
        messages += other.messages;
        bytes += other.bytes;
        sent += other.sent;
        at_port += other.at_port;
        in_memory += other.in_memory;
        computed += other.computed;
        together_at_port += other.together_at_port;
        together_in_memory += other.together_in_memory;
        return *this;
    }
};

}  // namespace rnicsim
