#include "models/nic/transport/atomic_unit.h"

namespace rnicsim::nic {

AtomicUnit::AtomicUnit(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      locking_{chip.ranks[WakeOrder::atomic_lock], [this](const Turn& turn) { read(turn); }},
      reader_{
          dma, chip.ranks[WakeOrder::atomic_read], chip.delays.hop,
          [this](const Turn& turn, ByteView bytes, Time /*service*/) { on_found(turn, load<std::uint64_t>(bytes)); }},
      on_chip_{chip.ranks[WakeOrder::atomic_read], [this](const auto& found) { on_found(found.first, found.second); }},
      executed_{counter("rx_atomic_requests", "Atomics executed")},
      collisions_{
          counter("atomic_lock_waits", "Atomics that waited for another QP's on the same slot of the lock table")} {
    chip.scope.gauges.add("nic.atomics", "locks", contended_.usage());
}

Outcome AtomicUnit::execute(QueuePair& qp, const wire::RoceHeaders& request, std::uint64_t& original) {
    const bool is_valid = qp.grants(abi::access::remote_atomic) && request.remote_address % abi::atomic_bytes == 0;
    Extents extents;
    if (!is_valid || !chip_.keys.translate(qp.use(abi::access::remote_atomic), remote_range(request), extents)) {
        leave_queue(qp);
        return is_valid ? Outcome::access_error : Outcome::invalid_request;
    }
    if (!receive->has_translations(extents)) {
        return Outcome::waits;
    }
    if (qp.atomic->frame != receive->frame_serial()) {
        join_queue(qp, remote_range(request), extents.front().address);
    }
    if (!qp.atomic->found) {
        receive->blame(ReceivePath::Stall::atomic);
        return Outcome::waits;
    }
    for (Extent& extent : extents) {
        extent.relaxed = false;
    }
    ++executed_;
    original = *qp.atomic->found;
    if (request.info().operation == wire::Operation::fetch_add) {
        receive->place(extents, view_of(original + request.operand));
    } else if (original == request.compare) {
        receive->place(extents, view_of(request.operand));
    }
    slots_[qp.atomic->slot].free_at = now() + time_of(chip_.params.atomic);
    leave_queue(qp);
    return Outcome::done;
}

void AtomicUnit::join_queue(QueuePair& qp, const Sge& word, BusAddress address) {
    constexpr std::uint64_t golden = 0x9e37'79b9'7f4a'7c15;
    leave_queue(qp);
    slots_.resize(chip_.params.atomic_slots);
    const auto index = static_cast<std::uint32_t>((address / abi::atomic_bytes * golden >> 32U) % slots_.size());
    qp.atomic.edit() = {receive->frame_serial(), ++begun_, index, word};
    Slot& slot = slots_[index];
    if (const std::uint32_t last = std::exchange(slot.last, qp.number); last != 0) {
        chip_.qps[last].atomic.edit().next_qp = qp.number;
        ++collisions_;
        contended_.step(now(), 1);
    } else {
        slot.first = qp.number;
        take_lock(qp);
    }
}

void AtomicUnit::take_lock(QueuePair& qp) {
    const Turn turn{&qp, qp.atomic->number};
    if (const Time free_at = slots_[qp.atomic->slot].free_at; free_at > now()) {
        locking_.push(free_at, turn);
    } else {
        read(turn);
    }
}

void AtomicUnit::read(const Turn& turn) {
    if (!turn.is_current()) {
        return;
    }
    Extents extents;
    if (!chip_.keys.translate(turn.qp->use(abi::access::remote_atomic), turn.qp->atomic->word, extents)) {
        give_up(*turn.qp);  // the key has gone meanwhile
    } else if (chip_.memory.holds(extents.front().address)) {
        std::uint64_t value = 0;
        chip_.memory.read(extents.front().address, span_of(value));
        on_chip_.push(now() + chip_.delays.device_memory, {turn, value});
    } else {
        for (Extent& extent : extents) {
            extent.relaxed = false;  // it must see all that came before
        }
        reader_.read(turn, extents, pcie::Purpose::payload);
    }
}

void AtomicUnit::on_found(const Turn& turn, std::uint64_t value) {
    if (turn.is_current()) {
        turn.qp->atomic.edit().found = value;
        receive->resume_queue(*turn.qp);
    }
}

void AtomicUnit::leave_queue(QueuePair& qp) {
    const AtomicState was = std::exchange(qp.atomic.edit(), {});
    if (was.frame == 0) {
        return;
    }
    Slot& slot = slots_[was.slot];
    std::uint32_t before = 0;
    for (std::uint32_t each = slot.first; each != qp.number; each = chip_.qps[each].atomic->next_qp) {
        before = each;
    }
    (before != 0 ? chip_.qps[before].atomic.edit().next_qp : slot.first) = was.next_qp;
    slot.last = slot.last == qp.number ? before : slot.last;
    if (slot.first != 0) {
        contended_.step(now(), -1);
    }
    if (before == 0 && slot.first != 0) {
        take_lock(chip_.qps[slot.first]);
    }
}

void AtomicUnit::give_up(QueuePair& qp) {
    if (qp.atomic->frame != 0) {
        leave_queue(qp);
        receive->resume_queue(qp);
    }
}

}  // namespace rnicsim::nic
