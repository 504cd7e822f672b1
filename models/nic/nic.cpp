#include "models/nic/nic.h"

#include "models/nic/completion/event_queues.h"
#include "models/nic/control/control_core.h"
#include "models/nic/control/tables.h"
#include "models/nic/doorbells/doorbells.h"
#include "models/nic/receive/receive_engine.h"
#include "models/nic/send/send_engine.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {

Nic::Nic(const sc_core::sc_module_name& name, Scope& scope, const NicParams& params, const Board& board,
         fabric::FramePool& frames)
    : sc_module{name},
      device_{std::make_unique<Device>(scope, params, board.mac, board.port_rate, frames)},
      core_{std::make_unique<ControlCore>(*device_, board.firmware_clock)},
      tables_{std::make_unique<Tables>(*device_)} {}

Nic::~Nic() = default;

void Nic::end_of_elaboration() {
    device_->dma = dma[0];
    device_->port = port[0];
}

platform::EmbeddedCore& Nic::core() { return *core_; }

std::vector<std::string> Nic::waiting_qps() const {
    std::vector<std::string> lines;
    device_->qps.for_each([&](const QueuePair& qp) {
        if (const std::string what = Requester::waits_for(qp); !what.empty()) {
            lines.push_back(fmt::format("{}: QP {:#x} waits for {}", device_->scope.name, qp.number, what));
        }
    });
    return lines;
}

QpTally Nic::tally_of(std::uint32_t qp) const { return device_->qps[qp].tally; }

void Nic::observe_payload(std::uint32_t qp, PayloadObserver& observer) { device_->qps[qp].observer = &observer; }

bool Nic::has_dealt_with(Time time) const { return device_->receive->oldest_arrival() > time; }

void Nic::bar_write(std::uint32_t offset, ByteView bytes, Time service) {
    if (offset / page_size >= abi::uar::first) {
        device_->doorbells->write(offset, bytes, service);
    } else {
        core_->write_register(offset, load<Be32>(bytes));
    }
}

void Nic::bar_read(std::uint32_t offset, ByteSpan bytes) {
    copy_bytes(view_of(Be32{core_->read_register(offset)}), bytes);
}

void Nic::on_sent(std::uint8_t priority, std::uint32_t size) { device_->send->on_sent(priority, size); }

void Nic::on_link(bool up) { device_->events->raise(abi::EventType::port_change, up ? 1 : 0); }

void Nic::on_frame(fabric::FramePtr frame) { device_->receive->on_frame(std::move(frame)); }

}  // namespace rnicsim::nic
