#include "models/nic/completion/completion_engine.h"

namespace rnicsim::nic {

CompletionEngine::Cq::Cq(CompletionEngine& engine)
    : event_timer{engine.chip_.scope.queue(), [this, &engine] { engine.raise_event(*this); }, Alarm::Kind::timer} {}

void CompletionEngine::Cq::consumed_up_to(std::uint32_t index) {
    if (const std::uint32_t step = (index - consumed) & abi::index_mask; step <= unpolled()) {
        consumed += step;
    }
}

CompletionEngine::CompletionEngine(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      writer_{chip.scope,
              {"nic.cqe", "", "cqe_writer", "the CQE writer"},
              chip.delays.cqe,
              time_of(chip.params.cqe_interval)},
      alarm_{chip.ranks[WakeOrder::cqe_write], [this] { write_due(); }},
      run_deadlines_{chip.ranks[WakeOrder::compression_deadline],
                     [this](const Ref<Cq>& ended) {
                         if (Cq* cq = ended.get(); cq != nullptr && cq->run_ends <= now()) {
                             close_run(*cq);
                         }
                     }},
      records_{dma, chip.ranks[WakeOrder::cq_record_read], chip.delays.hop,
               [this](const RecordRead& read, ByteView bytes, Time /*service*/) {
                   if (Cq* cq = read.cq.get()) {
                       cq->consumed_up_to(load<Be32>(bytes));
                       cq->reading_record = false;
                       cq->record_read_at = read.issued;
                   }
                   write_due();
               }},
      moderation_{chip, chip.params.moderation, "moderation", [this](std::uint32_t cq) { on_wake(cq); }},
      send_cqes_{counter("tx_cqes", "Send CQEs written")},
      receive_cqes_{counter("rx_cqes", "Receive CQEs written")},
      send_errors_{counter("req_cqe_error", "Send completions with an error, flushes included")},
      receive_errors_{counter("resp_cqe_error", "Receive completions with an error, flushes included")},
      overruns_{counter("cq_overruns", "CQs that became unusable because software let them fill")},
      events_{counter("completion_events", "Events raised for armed CQs")},
      compressed_{counter("compressed_cqes", "Completions that were written as part of a compressed run")},
      runs_{counter("compressed_runs", "Runs of compressed CQEs")},
      with_payload_{counter("cqes_with_payload", "CQEs that carried the payload of a SEND, a READ or an atomic")} {}

void CompletionEngine::add_cq(std::uint32_t number, const abi::CqContext& context, PageList pages) {
    Cq& cq = cqs_.add(number, *this);
    static_cast<CqState&>(cq) = {};
    cq.context = context;
    cq.pages = std::move(pages);
}

bool CompletionEngine::resize_cq(std::uint32_t number, const abi::CqContext& context, PageList pages,
                                 std::uint32_t consumed) {
    Cq& cq = cqs_[number];
    cq.consumed_up_to(consumed);
    if (cq.overrun || cq.unpolled() + cq.run.size() >= 1U << context.log_entries) {
        return false;
    }
    if (cq.unpolled() < cq.entries()) {
        // No CQE will come to the entry that a poller watches, so this tells it to look elsewhere.
        abi::Cqe last{};
        last.mark(abi::CqeOpcode::invalid);
        write_entry(cq, 0, view_of(last));
    }
    cq.context = context;
    cq.pages = std::move(pages);
    return true;
}

void CompletionEngine::remove_cq(std::uint32_t number) {
    cqs_[number].event_timer.cancel();
    moderation_.note_debt(cqs_[number].awaits_wake, false);
    moderation_->remove(number);
    cqs_[number].pages = PageList{};
    cqs_.remove(number);
}

CompletionEngine::Pending& CompletionEngine::enqueue(QueuePair& qp, abi::CqeOpcode opcode, std::uint16_t wqe_index,
                                                     abi::Syndrome syndrome) {
    Pending& pending = pending_.push({});
    pending.qp = Ref{qp};
    pending.cqe.mark(opcode);
    pending.cqe.queue = qp.number;
    pending.cqe.wqe_index = wqe_index;
    pending.cqe.syndrome = syndrome;
    pending.cqe.shared_queue = pending.cqe.is_send() ? 0 : qp.context().shared_queue.value();
    pending.cq = pending.cqe.is_send() ? qp.context().send_cq : qp.context().receive_cq;
    pending.solicited = syndrome != abi::Syndrome::none;
    if (opcode == abi::CqeOpcode::invalid) {  // an event, which does not pass the writer
        pending.due = now() + chip_.delays.cqe;
    } else {
        const Timing timing = writer_.pass(now());
        caught_up_at_ = timing.start;
        pending.due = timing.ready;
        pending.ticket = chip_.params.cq_cache_entries != 0 ? caches->look_up_cq(cqs_[pending.cq].line) : 0;
    }
    alarm_.wake_by(pending.due);
    return pending;
}

void CompletionEngine::complete_send(QueuePair& qp, const Wqe& wqe, abi::Syndrome syndrome) {
    const bool failed = syndrome != abi::Syndrome::none;
    Pending& pending = enqueue(qp, failed ? abi::CqeOpcode::requester_error : abi::CqeOpcode::requester,
                               static_cast<std::uint16_t>(wqe.index), syndrome);
    pending.tags.front() = wqe.tag;
    pending.ticket = std::max(pending.ticket, qp.sq->for_completing);
    if (failed) {
        constexpr std::uint8_t transport_retries = 0x81;  // what ConnectX cards report
        ++send_errors_;
        pending.cqe.vendor_error = syndrome == abi::Syndrome::retries_exceeded ? transport_retries : 0;
    } else {
        pending.cqe.wqe_opcode = static_cast<std::uint8_t>(wqe.opcode);
        pending.cqe.byte_count = wqe.length;
        pending.cqe.carry(wqe.fetches() ? ByteView{wqe.inline_data} : ByteView{});
    }
}

void CompletionEngine::complete_receive(QueuePair& qp, std::uint16_t wqe_index, abi::CqeOpcode opcode,
                                        std::uint32_t length, const wire::RoceHeaders& headers, ByteView payload) {
    Pending& pending = enqueue(qp, opcode, wqe_index, abi::Syndrome::none);
    pending.cqe.byte_count = length;
    pending.cqe.immediate = headers.immediate;
    pending.solicited = headers.solicited;
    pending.cqe.carry(payload);
    if (qp.is_ud()) {
        pending.cqe.source_qp = headers.source_qp;
        pending.cqe.datagram_flags =
            abi::Cqe::has_grh | (wire::is_ipv4(headers.source_ip) ? abi::Cqe::udp_over_ipv4 : abi::Cqe::udp_over_ipv6);
        pending.cqe.vlan = headers.vlan.value_or(0);
    }
}

void CompletionEngine::raise_after_completions(QueuePair& qp, abi::EventType event) {
    enqueue(qp, abi::CqeOpcode::invalid, 0, abi::Syndrome::none).event = event;
}

void CompletionEngine::complete_frames(QueuePair& qp, const FrameBatch& batch) {
    Pending& pending = enqueue(qp, abi::CqeOpcode::send, batch.first_wqe, abi::Syndrome::none);
    pending.cqe.hash_fields = batch.kind.hash_fields;
    pending.cqe.header_types = batch.kind.header_types;
    pending.cqe.vlan = batch.kind.vlan;
    abi::CoalescedSlots slots{};
    for (std::size_t i = 0; i < batch.count; ++i) {
        slots.at(i) = {batch.frames[i].length, batch.frames[i].hash};
        pending.tags.at(i) = batch.frames[i].tag;
    }
    if (batch.count > 1) {
        pending.cqe.coalesce(slots);
    } else {
        pending.cqe.byte_count = batch.frames.front().length;
        pending.cqe.hash = batch.frames.front().hash;
    }
}

void CompletionEngine::fail_receive(QueuePair& qp, std::uint16_t wqe_index, abi::Syndrome syndrome) {
    ++receive_errors_;
    enqueue(qp, abi::CqeOpcode::responder_error, wqe_index, syndrome);
}

void CompletionEngine::write_due() {
    for (; !pending_.empty(); pending_.pop()) {
        Pending& pending = pending_.front();
        if (pending.due > now()) {
            alarm_.wake_by(pending.due);
            return;
        }
        if (!has_ended(caches, pending.ticket)) {
            if (std::exchange(awaited_, pending.ticket) != pending.ticket) {
                caches->then(pending.ticket, [this] { write_due(); });
            }
            return;
        }
        if (pending.qp.get() != nullptr && !write(pending)) {
            return;
        }
    }
}

bool CompletionEngine::write(Pending& pending) {
    if (pending.event) {
        for (const std::uint32_t number :
             {pending.qp.get()->context().send_cq, pending.qp.get()->context().receive_cq}) {
            close_run(cqs_[number]);
        }
        events->raise(*pending.event, pending.cqe.queue);
        return true;
    }
    Cq& cq = cqs_[pending.cq];
    if (cq.unpolled() + cq.run.size() == cq.entries()) {
        close_run(cq);
    }
    if (cq.overrun || cq.unpolled() == cq.entries()) {
        if (!cq.overrun && cq.record_read_at < pending.due) {
            read_record(cq);
            return false;
        }
        lose(cq, *pending.qp.get());
        return true;
    }
    if (cq.context.compresses == 0 || !join_run(cq, pending)) {
        write_plain(cq, pending);
    }
    return true;
}

void CompletionEngine::write_plain(Cq& cq, Pending& pending) {
    abi::Cqe& cqe = pending.cqe;
    cqe.set_owner(abi::lap_parity(cq.produced, cq.entries()));
    cqe.stamp(chip_.timer());
    if (chip_.scope.tracing()) {
        trace_cqe(cq, cqe);
    }
    with_payload_ += cqe.format() == abi::Cqe::Format::with_payload ? 1 : 0;
    note_written(cq, {&pending, 1}, write_entry(cq, 0, view_of(cqe)));
}

pcie::WriteTimes CompletionEngine::write_entry(const Cq& cq, std::uint32_t ahead, ByteView bytes) {
    const std::uint32_t entry = (cq.produced + ahead) & (cq.entries() - 1);
    return dma->write(locate(cq.pages, entry * sizeof(abi::Cqe)), bytes, {pcie::Purpose::cqe});
}

void CompletionEngine::note_written(Cq& cq, std::span<const Pending> written, const pcie::WriteTimes& times) {
    cq.written_at = now();
    for (const Pending& pending : written) {
        ++cq.produced;
        for (const Tag& tag : pending.tags) {
            if (Journey* journey = tag.get()) {
                journey->complete({times.committed, chip_.delays.cqe + times.service});
            }
        }
        ++(pending.cqe.is_send() ? send_cqes_ : receive_cqes_);
        cq.solicited_end = pending.solicited ? cq.produced : cq.solicited_end;
        if (cq.armed == Armed::any || (cq.armed == Armed::solicited && pending.solicited)) {
            announce(cq, 1);
        }
        if (cq.unpolled() == cq.entries() / 2 + 1) {
            read_record(cq);
        }
    }
}

void CompletionEngine::lose(Cq& cq, QueuePair& qp) {
    if (!std::exchange(cq.overrun, true)) {
        ++overruns_;
        events->raise(abi::EventType::cq_error, cq.number);
    }
    if (qp.state() != abi::QpState::error) {
        events->raise(abi::EventType::queue_fatal, qp.number);
        qps->fail(qp);
    }
}

void CompletionEngine::trace_cqe(const Cq& cq, const abi::Cqe& cqe) const {
    const std::string place =
        fmt::format("cq={:#x} qp={:#x} index={}", cq.number, cqe.queue.value(), cqe.wqe_index.value());
    if (cqe.is_coalesced()) {
        const abi::CoalescedSlots slots = cqe.slots();
        chip_.scope.trace(TraceKind::cqe, "coalesced {} bytes={},{},{},{}", place, slots[0].length.value(),
                          slots[1].length.value(), slots[2].length.value(), slots[3].length.value());
    } else {
        chip_.scope.trace(TraceKind::cqe, "{} {} opcode={} bytes={} syndrome={:#x}", cqe.is_send() ? "send" : "receive",
                          place, static_cast<unsigned>(cqe.opcode()), cqe.byte_count.value(),
                          static_cast<unsigned>(cqe.error()));
    }
}

void CompletionEngine::read_record(Cq& cq) {
    if (!std::exchange(cq.reading_record, true)) {
        records_.read({Ref{cq}, now()}, {{cq.context.record, sizeof(Be32), false}}, pcie::Purpose::record);
    }
}

}  // namespace rnicsim::nic
