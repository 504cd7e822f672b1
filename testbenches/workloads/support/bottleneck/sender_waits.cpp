#include "testbenches/workloads/support/bottleneck/sender_waits.h"

#include "testbenches/workloads/readings.h"

namespace rnicsim {

void divide_waits(SenderEvidence& sender, const JourneyStats::StageSums& sums, RequestShape shape) {
    const auto sum_of = [&](Stage stage) { return sums.at(static_cast<std::size_t>(stage)); };
    WideInt total = -sum_of(Stage::recovery).total;  // the flow's own limits have that time
    for (const JourneyStats::StageSum& each : sums) {
        total += each.total;
    }
    const auto waiting_in = [&](std::initializer_list<Stage> stages) {
        WideInt waited = 0;
        for (const Stage stage : stages) {
            waited += sum_of(stage).total - sum_of(stage).service;
        }
        return Readings::share_of(static_cast<double>(waited), static_cast<double>(total));
    };
    const bool reads = !sender.sends_payload;
    sender.for_thread = waiting_in({Stage::driver, Stage::poll});
    sender.with_payload = waiting_in({Stage::doorbell, Stage::send_queue, Stage::wqe_fetch, Stage::pacing,
                                      Stage::scheduler, Stage::lookup, Stage::payload_dma, Stage::send_pipeline,
                                      Stage::earlier_packets, Stage::remote_receive, reads ? Stage::ack : Stage::wire});
    // An unsignalled request waits there for later ones, and not for any resource.
    sender.without_payload =
        waiting_in({reads ? Stage::wire : Stage::ack}) + (shape.signals_each ? waiting_in({Stage::cqe_write}) : 0);
    sender.for_misses = waiting_in({Stage::lookup});
    // A QP's turn is worth a packet of the MTU, so with short messages more of them use it better.
    sender.for_turn = waiting_in({Stage::send_queue, Stage::pacing, Stage::earlier_packets}) +
                      (shape.is_short ? 0 : waiting_in({Stage::scheduler}));
    sender.in_queue = waiting_in({Stage::send_queue});
    sender.on_bus = waiting_in({Stage::doorbell, Stage::wqe_fetch, Stage::payload_dma});
    sender.at_port = waiting_in({Stage::send_pipeline});
    sender.beyond_port = waiting_in({Stage::wire, Stage::remote_receive});
}

}  // namespace rnicsim
