#include "models/nic/control/qp_manager.h"

namespace rnicsim::nic {

QueuePair& QpManager::add_qp(std::uint32_t number, const abi::QpContext& context, PageList pages) {
    QueuePair& qp = chip_.qps.add(number, chip_.scope.queue());
    qp.context_ = context;
    qp.is_selective_ = qp.is_rc() && chip_.recovery.bitmap > 0;
    qp.pages_ = std::move(pages);
    qp.rq_owner_ = context.shared_queue != 0 ? &chip_.qps[context.shared_queue] : &qp;
    qp.observer = nullptr;
    if (context.general_services != 0) {
        chip_.general_services = number;
    }
    tell(&QpListener::on_create, qp);
    reset(qp);
    return qp;
}

void QpManager::reset(QueuePair& qp) {
    ++qp.generation;
    qp.state_ = abi::QpState::reset;
    qp.context_.attributes = {};
    tell(&QpListener::on_reset, qp);
}

void QpManager::change_qp(QueuePair& qp, abi::QpState state, const abi::QpAttributes& attributes) {
    if (state == abi::QpState::reset) {
        reset(qp);
        return;
    }
    qp.context_.attributes = attributes;
    if (state == abi::QpState::error) {
        fail(qp);
        return;
    }
    const abi::QpState before = std::exchange(qp.state_, state);
    if (has_new_path(qp, before)) {
        set_path(qp);
    }
    tell(&QpListener::on_modify, qp, before);
}

void QpManager::set_path(QueuePair& qp) {
    qp.priority_ = 0;
    if (abi::is_connected(qp.context_.type)) {
        qp.headers_ = chip_.addresses.headers_for(qp.attributes().path);
        qp.headers_.destination_qp = qp.attributes().destination_qp;
        qp.priority_ = chip_.addresses.send_priority_of(qp.attributes().path);
        qp.switches_ = static_cast<std::uint16_t>(chip_.network.switches_to(qp.headers_.destination_mac));
    }
}

void QpManager::fail(QueuePair& qp) {
    if (std::exchange(qp.state_, abi::QpState::error) != abi::QpState::error) {
        tell(&QpListener::on_error, qp);
    }
}

void QpManager::remove_qp(QueuePair& qp) {
    chip_.general_services = chip_.general_services == qp.number ? 0 : chip_.general_services;
    reset(qp);
    qp.pages_ = PageList{};
    chip_.qps.remove(qp.number);
}

}  // namespace rnicsim::nic
