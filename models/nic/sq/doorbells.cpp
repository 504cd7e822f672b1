#include "models/nic/sq/doorbells.h"

namespace rnicsim::nic {
namespace {

bool is_send_register(std::uint32_t offset) {
    return offset % page_size - abi::uar::blueflame < std::uint64_t{2} * abi::uar::blueflame_half;
}

std::uint32_t page_of(std::uint32_t offset) { return offset / std::uint32_t{page_size}; }

}  // namespace

Doorbells::Doorbells(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      decoder_{chip.scope,
               {"nic.doorbell", "", "doorbell_decoder", "the doorbell decoder"},
               chip.delays.doorbell,
               time_of(chip.params.doorbell_interval)},
      decoding_{chip.ranks[WakeOrder::doorbell_decoded],
                [this](const Pool<Doorbell>::Handle& doorbell) { on_decoded(*doorbell); }},
      send_doorbells_{counter("doorbells", "Send doorbells, with or without BlueFlame")},
      blueflame_doorbells_{counter("blueflame_doorbells", "Send doorbells that carried a whole WQE")},
      arm_doorbells_{counter("cq_arm_doorbells", "Doorbells that asked for a completion event")},
      ignored_{count_ignored_doorbells(chip)} {}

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
    chip_.qps.prefetch(control.qp);
    QueuePair* qp = qp_on_page(control.qp, offset);
    half.qp = qp != nullptr ? Ref{*qp} : Ref<QueuePair>{};
    ++send_doorbells_;
    blueflame_doorbells_ += plain ? 0 : 1;
    chip_.scope.trace(TraceKind::doorbell, "{} qp={:#x} index={} blocks={}", plain ? "send" : "blueflame",
                      control.qp.value(), control.index.value(), blocks);
    chip_.scope.journeys.passed(control.qp, Stage::doorbell, static_cast<std::uint16_t>(control.index + blocks),
                                start_decoding(half), service);
    half.length = 0;
}

Time Doorbells::start_decoding(const Doorbell& doorbell) {
    const Timing timing = decoder_.pass(now());
    auto copy = doorbells_.take();
    copy->offset = doorbell.offset;
    copy->length = doorbell.length;
    copy->bytes = doorbell.bytes;
    copy->arrived = now();
    copy->qp = doorbell.qp;
    copy->is_buffered = timing.start > now();
    if (copy->is_buffered) {
        enter_buffer();
    }
    decoding_.push(timing.ready, std::move(copy));
    return timing.start;
}

void Doorbells::on_decoded(const Doorbell& doorbell) {
    if (doorbell.is_buffered) {
        leave_buffer();
    }
    ignored_ += execute(doorbell) ? 0 : 1;
}

bool Doorbells::execute(const Doorbell& doorbell) {
    const std::uint32_t page = page_of(doorbell.offset);
    const auto place = static_cast<std::uint32_t>(doorbell.offset % page_size);
    if (is_send_register(place)) {
        QueuePair* qp = doorbell.qp.get();
        if (qp != nullptr) {
            ring(*qp, doorbell);
        }
        return qp != nullptr;
    }
    if (place == abi::uar::arm_cq) {
        const auto arm = load<abi::ArmCq>(doorbell.bytes);
        ++arm_doorbells_;
        chip_.scope.trace(TraceKind::doorbell, "arm_cq cq={:#x} arm={:#x}", arm.cq.value(), arm.arm.value());
        return cqs->arm(page, arm, doorbell.arrived);
    }
    if (place == abi::uar::arm_eq || place == abi::uar::update_eq) {
        const auto update = load<abi::EqDoorbell>(doorbell.bytes);
        const bool arms = place == abi::uar::arm_eq;
        chip_.scope.trace(TraceKind::doorbell, "{} eq={:#x} consumer={}", arms ? "arm_eq" : "update_eq", update.eq,
                          update.consumer.value());
        return eqs->on_doorbell(page, update, arms);
    }
    if (QueuePair* qp = qp_on_page(load<Be32>(doorbell.bytes), doorbell.offset);
        place == abi::uar::flush_receives && qp != nullptr && qp->state() == abi::QpState::error) {
        chip_.scope.trace(TraceKind::doorbell, "flush_receives qp={:#x}", qp->number);
        receive_wqes->look_again(*qp);
        return true;
    }
    return false;
}

void Doorbells::ring(QueuePair& qp, const Doorbell& doorbell) {
    const bool is_whole = doorbell.length > abi::doorbell_size;
    const Ticket ticket = caches->look_up(qp);
    if (has_ended(caches, ticket)) {
        send_wqes->on_doorbell(qp, doorbell.bytes, is_whole);
        return;
    }
    enter_buffer();
    caches->then(ticket, [this, waiting = Ref{qp}, bytes = doorbell.bytes, is_whole] {
        leave_buffer();
        if (QueuePair* live = waiting.get()) {
            send_wqes->on_doorbell(*live, bytes, is_whole);
        }
    });
}

void Doorbells::enter_buffer() {
    if (++buffered_ == chip_.params.doorbell_buffer) {
        dma->hold_off_writes(true);
    }
}

void Doorbells::leave_buffer() {
    if (buffered_-- == chip_.params.doorbell_buffer) {
        dma->hold_off_writes(false);
    }
}

QueuePair* Doorbells::qp_on_page(std::uint32_t number, std::uint32_t offset) const {
    QueuePair* qp = chip_.qps.find(number);
    return qp != nullptr && qp->context().uar == page_of(offset) ? qp : nullptr;
}

}  // namespace rnicsim::nic
