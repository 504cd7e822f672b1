#include "frontends/tlm/pcie_adapter.h"

namespace rnicsim {
namespace {

using Kind = pcie::CpuRequest::Kind;
constexpr std::uint32_t word_size = 4;

pcie::CpuRequest request_of(Kind kind, BusAddress address, ByteView bytes = {}) {
    pcie::CpuRequest request{kind, address, length_of(bytes), {}, {}};
    copy_bytes(bytes, request.data);
    return request;
}

/// Also lets the time pass by which the initiator is ahead.
bool accept_words(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay, std::uint32_t space) {
    if (!accept_plain(payload, space)) {
        return false;
    }
    if (payload.get_address() > space - payload.get_data_length() || payload.get_address() % word_size != 0) {
        payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    } else if (payload.get_data_length() % word_size != 0) {
        payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
    } else {
        wait_until(Kernel::outside_time() + from_annotation(std::exchange(delay, sc_core::SC_ZERO_TIME)));
    }
    return payload.is_response_ok();
}

}  // namespace

PcieAdapter::PcieAdapter(const sc_core::sc_module_name& name, Kernel& kernel, pcie::Function& function)
    : sc_module{name},
      kernel_{kernel},
      function_{function},
      inbox_{kernel},
      on_group_end_{[this](pcie::ReadTimes times) {
          served_.back().done = group_ends_.front();
          served_.back().times = times;
          group_ends_.pop_front();
          finish_reads();
      }} {
    config.register_b_transport(this, &PcieAdapter::access_config);
    bar.register_b_transport(this, &PcieAdapter::access_bar);
    SC_THREAD(issue);
}

host::Service PcieAdapter::forecast(tlm::tlm_command command, const host::Burst& tlps) {
    for (std::size_t tlp = 0; tlp < tlps.count(); ++tlp) {
        Time& time = tlps.times[tlp];
        transfers_.push_back({command, tlps.address_of(tlp), time, ByteVector(tlps.length)});
        const Time backlog = waited_ * static_cast<std::int64_t>(++accepted_ - issued_);
        time = expected_free_ = std::max({expected_free_, time + waited_, kernel_.now() + backlog});
    }
    more_.notify(sc_core::SC_ZERO_TIME);
    return {waited_, waited_};
}

void PcieAdapter::deliver_writes(const host::Burst& tlps, ByteView bytes) {
    for (auto transfer = transfers_.end() - std::ssize(tlps.times); transfer != transfers_.end(); ++transfer) {
        copy_bytes(bytes.subspan(transfer->address - tlps.address), transfer->bytes);
    }
}

void PcieAdapter::serve_read(BusAddress /*address*/, ByteSpan bytes, std::size_t /*requests*/,
                             host::KnownStart* /*start*/) {
    served_.push_back({bytes, kernel_.now()});
}

void PcieAdapter::allow_mmio_from(Time time) {
    mmio_allowed_from_ = time;
    progress_.notify(sc_core::SC_ZERO_TIME);
}

void PcieAdapter::read(BusAddress address, ByteSpan into, pcie::Attributes attributes, const pcie::ReadDone* done) {
    if (done != nullptr) {
        group_ends_.push_back(done);
    }
    function_.read(address, into, attributes, done != nullptr ? &on_group_end_ : nullptr);
}

void PcieAdapter::issue() {
    for (;;) {
        while (transfers_.empty()) {
            wait(more_);
        }
        Transfer transfer = std::move(transfers_.front());
        transfers_.pop_front();
        wait_until(transfer.arrival);
        const Time start = Kernel::outside_time();
        const Answer answer = transact(dma, transfer.command, transfer.address, transfer.bytes);
        const Time end = Kernel::outside_time() + answer.delay;
        waited_ += (Kernel::outside_time() - start - waited_) / 8;
        if (transfer.command == tlm::TLM_WRITE_COMMAND) {
            writes_end_ = std::max(writes_end_, end);
        } else {
            if (!answer.ok) {
                std::fill(transfer.bytes.begin(), transfer.bytes.end(), 0xff);  // as after an Unsupported Request
            }
            fetched_.push_back({std::move(transfer.bytes), end});
            inbox_.post([this] { finish_reads(); });
        }
        ++issued_;
        progress_.notify(sc_core::SC_ZERO_TIME);
    }
}

void PcieAdapter::finish_reads() {
    while (!served_.empty() && !fetched_.empty()) {
        ByteSpan& rest = served_.front().into;
        copy_bytes(fetched_.front().bytes, rest);
        rest = rest.subspan(fetched_.front().bytes.size());
        group_late_ = std::max(group_late_, fetched_.front().at - served_.front().at);
        fetched_.pop_front();
        if (!rest.empty()) {
            continue;
        }
        const Served read = served_.front();
        served_.pop_front();
        if (read.done != nullptr) {
            const Time late = std::exchange(group_late_, Time{});
            last_answer_ = std::max({last_answer_, read.times.arrives + late, kernel_.now()});
            (*read.done)({last_answer_, read.times.service + late});
        }
    }
}

std::uint32_t PcieAdapter::await(pcie::CpuRequest request) {
    sc_core::sc_event answered;
    std::uint32_t result = 0;
    std::uint64_t sent_before = 0;
    const pcie::CpuRequest::Completion complete = [&](std::uint32_t value, Time arrives) {
        result = value;
        sent_before = accepted_;
        answered.notify(to_systemc(arrives - Kernel::outside_time()));
    };
    request.complete = &complete;
    inbox_.post([&] { function_.submit(request); });
    wait(answered);
    // A completion does not pass the writes before it.
    while (issued_ < sent_before) {
        wait(progress_);
    }
    wait_until(writes_end_);
    return result;
}

void PcieAdapter::access_config(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
    if (!accept_words(payload, delay, pcie::ConfigSpace::size)) {
        return;
    }
    const ByteSpan data{payload.get_data_ptr(), payload.get_data_length()};
    for (std::uint32_t done = 0; done < data.size(); done += word_size) {
        const BusAddress offset = payload.get_address() + done;
        if (payload.is_write()) {
            await(request_of(Kind::config_write, offset, data.subspan(done, word_size)));
        } else {
            store(data, done, await(request_of(Kind::config_read, offset)));
        }
    }
}

void PcieAdapter::access_bar(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
    if (!accept_words(payload, delay, abi::bar_size)) {
        return;
    }
    const ByteSpan data{payload.get_data_ptr(), payload.get_data_length()};
    while (mmio_allowed_from_ == never) {
        wait(progress_);
    }
    wait_until(mmio_allowed_from_);
    const std::uint32_t most = payload.is_write() ? pcie::CpuRequest::max_length : word_size;
    for_each_piece(bar_address() + payload.get_address(), data.size(), most,
                   [&](BusAddress at, std::uint64_t done, std::uint32_t length) {
                       if (payload.is_write()) {
                           inbox_.post([this, request = request_of(Kind::write, at, data.subspan(done, length))] {
                               function_.submit(request);
                           });
                       } else {
                           store(data, done, await(request_of(Kind::read, at)));
                       }
                   });
}

BusAddress PcieAdapter::bar_address() const {
    const pcie::ConfigSpace& space = function_.config();
    return BusAddress{space.read(PCI_BASE_ADDRESS_1)} << 32U | (space.read(PCI_BASE_ADDRESS_0) & ~0xfU);
}

}  // namespace rnicsim
