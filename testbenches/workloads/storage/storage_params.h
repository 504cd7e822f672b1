#pragma once

#include "testbenches/workloads/common_params.h"
#include "testbenches/workloads/size_mix.h"

namespace rnicsim {

struct StorageParams {
    enum class Invalidate : std::uint8_t { remote, local };

    std::string name;
    unsigned from = 0;
    unsigned to = 1;
    SizeMix size;
    std::uint64_t count = 1;
    double reads = 1;
    std::uint32_t queues = 1;
    std::uint32_t depth = 32;
    bool relaxed_ordering = false;
    Invalidate invalidate = Invalidate::remote;
    Time device_latency{};
    Cycles command = 1500_cycles;
    std::optional<std::uint8_t> ack_timeout;
    Time timeout = 30s;

    /// The commands that each queue has room for. Room that no command can ever take is left out if it is vast.
    [[nodiscard]] std::uint32_t slots() const {
        const bool is_vast = size.largest() * depth * queues > 16_GiB;
        return is_vast ? static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, divide_up(count, queues))) : depth;
    }

    void describe(Schema& s) {
        describe_name(s, name, "The storage workload's name in results and in --set. Required");
        describe_host(s, "from", from, "The host of the initiator, which issues the storage commands");
        describe_host(s, "to", to, "The host of the target, which serves the storage commands");
        size.describe(
            s, "size", {1_B, 256_KiB},
            "Bytes that each storage command reads or writes, or a weighted mix of sizes to draw from. Required");
        s.field("count", count, {1, 1'000'000'000'000},
                "Number of storage commands, spread evenly over the queues. Required");
        s.field("reads", reads, {0.0, 1.0},
                "The fraction of storage commands that read from the target. The others write to it");
        s.field("queues", queues, {1, 1024},
                "Number of queues between initiator and target. Each is one connection, with a kernel thread and a CQ "
                "at each end");
        s.field("depth", depth, {1, 1024}, "The most storage commands that each queue has outstanding");
        s.flag("relaxed_ordering", relaxed_ordering,
               "Whether initiator and target ask for PCIe relaxed ordering on their buffers and rings");
        s.choice("invalidate", invalidate, {"remote", "local"},
                 "Who invalidates a command's memory key: the target's response, as a SEND with invalidate (remote), "
                 "or the initiator once the response has arrived (local)");
        s.field("device_latency", device_latency, {0_ps, 1h}, "Time that the target's disk takes for each command");
        s.field("command_cycles", command, any_cycles,
                "CPU cycles that the initiator and the target each spend on a command, in addition to the verbs that "
                "they call");
        s.field("ack_timeout", ack_timeout, {1, 31},
                "Exponent N of each QP's ACK timeout, which is 4.096 us * 2^N. If not given, rdma_cm's default of 18, "
                "which is 1.07 s");
        s.field("timeout", timeout, any_duration,
                "Time without any completion after which the initiator gives up a queue, whose remaining commands then "
                "count as failed");
    }
};

}  // namespace rnicsim
