// What the blocks of one NIC really share: parameters, pools, and the tables that any of them looks things up in. A
// block reaches no other block through it; that takes a port.
#pragma once

#include "models/fabric/frame.h"
#include "models/nic/blocks/block_context.h"
#include "models/nic/blocks/recovery.h"
#include "models/nic/context/addresses.h"
#include "models/nic/context/device_memory.h"
#include "models/nic/context/keys.h"
#include "models/nic/context/queue_pair.h"
#include "models/nic/params.h"
#include "sim/measure/scope.h"

namespace rnicsim::nic {

/// The order in which the NIC's blocks act when several are due at the same instant. The timers of QPs and CQs follow
/// those of all blocks, in the order in which they were made.
enum class WakeOrder : std::uint8_t {
    doorbell_decoded,
    send_wqes_read,
    send_wqe_pushed,
    send_wqe_parsed,
    send_choice,
    send_lookup,
    receive_wqes_read,
    receive_turn,
    loopback_data,
    loopback_acknowledgement,
    loopback_copy,
    atomic_read,
    atomic_lock,
    coalescing_deadline,
    cqe_write,
    compression_deadline,
    cq_record_read,
    cache_fetch,
    count,
};

/// The cycle counts that are used for each packet, as times.
struct Delays {
    explicit Delays(const NicParams& params);

    Time hop;  ///< One cycle: the least that passing work to another block takes.
    Time doorbell;
    Time wqe;
    Time lookup;
    Time send_packet;
    Time send_pipeline;
    Time receive_packet;
    Time receive_pipeline;
    Time ack;
    Time cqe;
    Time device_memory;
};

struct Chip;

/// The recovery that has been chosen, with the answers that it gives only once.
struct ChosenRecovery {
    explicit ChosenRecovery(Chip& chip);

    BlockHandle<Recovery> block;
    std::uint32_t bitmap;
    Bytes cap;
    Bytes context_size;  ///< Of a QP, with what the recovery adds.
};

struct Chip : NonMovable {
    Chip(Scope& host, NicParams parameters, const wire::Mac& address, BitRate rate, fabric::FramePool& pool,
         NetworkFacts facts = {});

    [[nodiscard]] Time now() const { return scope.now(); }
    /// The timer that stamps CQEs, which runs at `abi::timer_khz`.
    [[nodiscard]] std::uint64_t timer() const { return static_cast<std::uint64_t>(now() / 1ns); }
    /// The QP that a packet names, or null.
    [[nodiscard]] QueuePair* addressee(std::uint32_t number) const {
        return qps.find(number == wire::general_services_qp ? general_services : number);
    }
    /// The whole cycles that a frame takes through a datapath of `nic.datapath_width`, which must not be zero.
    [[nodiscard]] Time datapath_time(std::uint32_t frame_size) const {
        return Cycles{divide_up(frame_size, params.datapath_width)} / params.clock;
    }

    Scope& scope;
    const NicParams params;
    const Delays delays;
    const wire::Mac mac;
    const BitRate port_rate;
    const NetworkFacts network;
    const WakeRanks<WakeOrder> ranks;
    fabric::FramePool& frames;

    Pool<Wqe> wqes;
    Pool<EarlyPacket> early_packets;
    const ChosenRecovery recovery{*this};
    const BlockHandle<Multipath> multipath;  ///< It outlives the QPs, whose choosers may use it.
    OrderingChecker ordering_checker;
    Keys keys;
    DeviceMemory memory{params.device_memory};
    Addresses addresses{mac};
    Table<QueuePair> qps;
    std::uint32_t general_services = 0;  ///< The QP that is number 1 on the wire.
};

/// Counters that several blocks add to.
Counter count_ignored_doorbells(Chip& chip);
Counter count_unclaimed_frames(Chip& chip);
Counter count_early_packets(Chip& chip);

}  // namespace rnicsim::nic
