#include "models/nic/receive/frame_receiver.h"

#include "models/nic/completion/coalescer.h"
#include "models/nic/completion/event_queues.h"
#include "models/nic/receive/receive_engine.h"
#include "models/nic/receive/receive_queues.h"

namespace rnicsim::nic {

Counter FrameReceiver::count_unclaimed(Device& nic) {
    return nic.counter("rx_steer_missed_packets", "Frames dropped because no queue that is ready takes them");
}

FrameReceiver::FrameReceiver(Device& nic)
    : nic_{nic},
      delivered_{nic.counter("rx_steered_packets", "Frames written to a raw packet QP or a work queue")},
      hashed_{nic.counter("rx_rss_packets", "Those whose queue was chosen by their hash")},
      unclaimed_{count_unclaimed(nic)} {}

bool FrameReceiver::on_frame(ByteView frame, Time arrived) {
    if (remaining_.empty()) {
        steer(frame);
    }
    for (; !remaining_.empty(); remaining_.pop(), nic_.receive->next_destination()) {
        if (!deliver(remaining_.front(), frame, arrived)) {
            return false;
        }
    }
    return true;
}

void FrameReceiver::steer(ByteView frame) {
    flow_ = wire::classify(frame);
    steered_at_ = nic_.now();
    for (const Steering::Destination& destination : nic_.steering->route(flow_)) {
        nic_.scope.trace(TraceKind::packet, "steer qp={:#x} hash={:08x} fields={:#x}", destination.queue,
                         destination.hash.value, destination.hash.fields);
        remaining_.push(destination);
    }
    unclaimed_ += remaining_.empty() ? 1 : 0;
}

bool FrameReceiver::deliver(const Steering::Destination& destination, ByteView frame, Time arrived) {
    QueuePair* qp = nic_.qps.find(destination.queue);
    if (qp == nullptr || !qp->receives()) {
        ++unclaimed_;
        return true;
    }
    if (!nic_.receive->has_context(*qp)) {
        return false;
    }
    if (const Supply supply = nic_.receive_queues->claim(*qp, arrived); supply != Supply::ready) {
        return supply == Supply::none;
    }
    Extents extents;
    if (nic_.receive_queues->locate(*qp, 0, length_of(frame), extents) != abi::Syndrome::none) {
        nic_.fail(*qp);
        if (qp->context.type == abi::QpType::work_queue) {
            nic_.events->raise(abi::EventType::queue_fatal, qp->number);
        }
        return true;
    }
    if (!nic_.receive->has_translations(extents)) {
        return false;
    }
    const std::uint16_t index = qp->rq.release();
    ++delivered_;
    hashed_ += destination.hash.fields != 0 ? 1 : 0;
    const pcie::WriteTimes times = nic_.receive->place(extents, frame);
    const Tag tag = nic_.scope.journeys.posted(JourneyLog::receive_side(qp->number), index, arrived);
    if (Journey* journey = tag.get()) {
        journey->length = length_of(frame);
        journey->stamp(Stage::steering, {steered_at_, nic_.receive->latency()});
        journey->stamp(Stage::placement, {times.sent, times.sending});
    }
    nic_.receive->note_landed(*qp, {length_of(frame), true, true}, times);
    const FrameKind kind{destination.hash.fields, abi::header_types_of(flow_.tagged != 0, flow_.ip_version),
                         flow_.vlan};
    nic_.coalescer->add(*qp, kind, index, {static_cast<std::uint16_t>(frame.size()), destination.hash.value, tag});
    return true;
}

}  // namespace rnicsim::nic
