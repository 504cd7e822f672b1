#include "models/nic/context/chip.h"

#include "models/nic/context/block_socket.h"

namespace rnicsim::nic {

Delays::Delays(const NicParams& params)
    : hop{1_cycles / params.clock},
      doorbell{params.doorbell / params.clock},
      wqe{params.wqe / params.clock},
      lookup{params.lookup / params.clock},
      send_packet{params.send_packet / params.clock},
      send_pipeline{params.send_pipeline / params.clock},
      receive_packet{params.receive_packet / params.clock},
      receive_pipeline{params.receive_pipeline / params.clock},
      ack{params.ack / params.clock},
      cqe{params.cqe / params.clock},
      device_memory{params.device_memory_access / params.clock} {}

ChosenRecovery::ChosenRecovery(Chip& chip)
    : block{plugged_in(chip, chip.params.recovery.make<Recovery>(context_for(chip, "recovery")))},
      bitmap{block->bitmap()},
      cap{block->cap()},
      context_size{chip.params.qp_context_size + block->context_size()} {
    if (bitmap > Recovery::largest_bitmap || cap <= 0_B || context_size < chip.params.qp_context_size ||
        context_size > 1_MiB) {
        block.blame(fmt::format(
            "asks for a bitmap of {}, a cap of {} and a context of {}; allowed: up to {}, above 0, and up to 1MiB",
            bitmap, to_text(cap), to_text(context_size), Recovery::largest_bitmap));
    }
}

Chip::Chip(Scope& host, NicParams parameters, const wire::Mac& address, BitRate rate, fabric::FramePool& pool,
           NetworkFacts facts)
    : scope{host},
      params{std::move(parameters)},
      delays{params},
      mac{address},
      port_rate{rate},
      network{std::move(facts)},
      ranks{host.queue()},
      frames{pool},
      multipath{plugged_in(*this, params.multipath.make<Multipath>(context_for(*this, "multipath")))} {}

Counter count_ignored_doorbells(Chip& chip) {
    return chip.scope.counters.declare(
        "doorbells_ignored", "Doorbells that were out of date, or named an object that is missing or in another state");
}

Counter count_early_packets(Chip& chip) {
    return chip.scope.counters.declare(
        "early_packets", "Packets that selective repeat took while an earlier one of their QP was missing");
}

Counter count_unclaimed_frames(Chip& chip) {
    return chip.scope.counters.declare("rx_steer_missed_packets",
                                       "Frames dropped because no queue that is ready to receive takes them");
}

}  // namespace rnicsim::nic
