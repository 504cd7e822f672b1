#include "models/nic/doorbells/doorbells.h"

#include "models/nic/cache/caches.h"
#include "models/nic/completion/completion_engine.h"
#include "models/nic/completion/event_queues.h"
#include "models/nic/receive/receive_queues.h"

namespace rnicsim::nic {
namespace {

bool is_send_register(std::uint32_t offset) {
    return offset % page_size - abi::uar::blueflame < std::uint64_t{2} * abi::uar::blueflame_half;
}

std::uint32_t page_of(std::uint32_t offset) { return offset / std::uint32_t{page_size}; }

}  // namespace

Counter Doorbells::count_ignored(Device& nic) {
    return nic.counter("doorbells_ignored", "Doorbells that were out of date, or for no such object or state");
}

Doorbells::Doorbells(Device& nic)
    : nic_{nic},
      decoding_{nic.scope.queue(),
                [this](const Pool<Doorbell>::Handle& doorbell) { ignored_ += execute(*doorbell) ? 0 : 1; }},
      send_doorbells_{nic.counter("doorbells", "Send doorbells, with or without BlueFlame")},
      blueflame_doorbells_{nic.counter("blueflame_doorbells", "Send doorbells that carried a whole WQE")},
      arm_doorbells_{nic.counter("cq_arm_doorbells", "Doorbells that asked for a completion event")},
      ignored_{count_ignored(nic)} {}

void Doorbells::write(std::uint32_t offset, ByteView bytes, Time service) {
    if (is_send_register(offset)) {
        write_send_register(offset, bytes, service);
        return;
    }
    Doorbell doorbell{offset, length_of(bytes)};
    copy_bytes(bytes, doorbell.bytes);
    start_decoding(doorbell);
}

void Doorbells::write_send_register(std::uint32_t offset, ByteView bytes, Time service) {
    const std::uint32_t within = offset % abi::uar::blueflame_half;
    Doorbell& half = halves_[offset - within];
    if (within != 0 && within != half.length) {
        ++ignored_;
        return;
    }
    copy_bytes(bytes, ByteSpan{half.bytes}.subspan(within));
    half.offset = offset - within;
    half.length = within + length_of(bytes);

    const auto control = load<abi::ControlSegment>(half.bytes);
    const std::uint32_t blocks = abi::blocks_for(control.segments);
    const bool plain = half.length == abi::doorbell_size;
    if (!plain && half.length < blocks * abi::block_size) {
        return;
    }
    nic_.qps.prefetch(control.qp);
    ++send_doorbells_;
    blueflame_doorbells_ += plain ? 0 : 1;
    nic_.scope.trace(TraceKind::doorbell, "{} qp={:#x} index={} blocks={}", plain ? "send" : "blueflame",
                     control.qp.value(), control.index.value(), blocks);
    nic_.scope.journeys.passed(control.qp, Stage::doorbell, static_cast<std::uint16_t>(control.index + blocks),
                               nic_.now(), service);
    start_decoding(half);
    half.length = 0;
}

void Doorbells::start_decoding(const Doorbell& doorbell) {
    auto copy = doorbells_.take();
    copy->offset = doorbell.offset;
    copy->length = doorbell.length;
    copy->bytes = doorbell.bytes;
    decoding_.push(nic_.now() + nic_.delays.doorbell, std::move(copy));
}

bool Doorbells::execute(const Doorbell& doorbell) {
    const std::uint32_t page = page_of(doorbell.offset);
    const auto place = static_cast<std::uint32_t>(doorbell.offset % page_size);
    if (is_send_register(place)) {
        QueuePair* qp = qp_on_page(load<abi::ControlSegment>(doorbell.bytes).qp, doorbell.offset);
        if (qp != nullptr) {
            ring(*qp, doorbell);
        }
        return qp != nullptr;
    }
    if (place == abi::uar::arm_cq) {
        const auto arm = load<abi::ArmCq>(doorbell.bytes);
        ++arm_doorbells_;
        nic_.scope.trace(TraceKind::doorbell, "arm_cq cq={:#x} arm={:#x}", arm.cq.value(), arm.arm.value());
        return nic_.completions->arm(page, arm);
    }
    if (place == abi::uar::arm_eq || place == abi::uar::update_eq) {
        const auto update = load<abi::EqDoorbell>(doorbell.bytes);
        const bool arms = place == abi::uar::arm_eq;
        nic_.scope.trace(TraceKind::doorbell, "{} eq={:#x} consumer={}", arms ? "arm_eq" : "update_eq", update.eq,
                         update.consumer.value());
        return nic_.events->on_doorbell(page, update, arms);
    }
    if (QueuePair* qp = qp_on_page(load<Be32>(doorbell.bytes), doorbell.offset);
        place == abi::uar::flush_receives && qp != nullptr && qp->state == abi::QpState::error) {
        nic_.scope.trace(TraceKind::doorbell, "flush_receives qp={:#x}", qp->number);
        nic_.receive_queues->look_again(*qp);
        return true;
    }
    return false;
}

void Doorbells::ring(QueuePair& qp, const Doorbell& doorbell) {
    const bool whole = doorbell.length > abi::doorbell_size;
    const Ticket ticket = nic_.caches->look_up(qp);
    if (nic_.caches->has_ended(ticket)) {
        nic_.fetcher->on_doorbell(qp, doorbell.bytes, whole);
        return;
    }
    if (++waiting_ == nic_.params.doorbell_buffer) {
        nic_.dma->hold_off_writes(true);
    }
    nic_.caches->then(ticket, [this, waiting = Ref{qp}, bytes = doorbell.bytes, whole] {
        if (waiting_-- == nic_.params.doorbell_buffer) {
            nic_.dma->hold_off_writes(false);
        }
        if (QueuePair* live = waiting.get()) {
            nic_.fetcher->on_doorbell(*live, bytes, whole);
        }
    });
}

QueuePair* Doorbells::qp_on_page(std::uint32_t number, std::uint32_t offset) const {
    QueuePair* qp = nic_.qps.find(number);
    return qp != nullptr && qp->context.uar == page_of(offset) ? qp : nullptr;
}

}  // namespace rnicsim::nic
