#include "testbenches/workloads/storage/storage_end.h"

#include "driver/uverbs/cm_file.h"

namespace rnicsim {
namespace {

constexpr std::uint32_t message_room = sizeof(StorageCommand);
/// A registration, a SEND and an invalidation; or data and a SEND.
constexpr std::uint32_t requests_per_command = 3;

}  // namespace

using driver::required;

StorageEnd::StorageEnd(const StorageQueue& queue, unsigned host, std::uint32_t inline_bytes)
    : consumer{queue.system.host(host).kernel_verbs()},
      queue_{queue},
      manager_{queue.system.host(host).rdma_cm().manager()},
      messages_{consumer, std::uint64_t{2} * queue.params.slots() * message_room,
                IBV_ACCESS_LOCAL_WRITE | queue.ordering()},
      cq_{consumer, (requests_per_command + 1) * queue.params.slots(),
          queue.index % consumer.verbs.core().completion_vectors()},
      qp_{consumer,
          cq_,
          {requests_per_command * queue.params.slots(), queue.params.slots(), 1, 1, inline_bytes},
          {.relaxed_rings = queue.params.relaxed_ordering, .privileged = true}},
      events_{consumer.cpu(), "a storage queue to connect"} {}

void StorageEnd::own(std::shared_ptr<driver::cm::Id> id) {
    id_ = std::move(id);
    id_->set_handler([this](const driver::cm::Event& event) {
        events_.push(event);
        if (event.type == RDMA_CM_EVENT_DISCONNECTED) {
            broken_ = true;
            cq_.wake();
        }
    });
}

void StorageEnd::await(rdma_cm_event_type type) {
    const driver::cm::Event event = events_.read(never).value();
    const bool is_too_wide = event.type == RDMA_CM_EVENT_REJECTED && event.status == wire::cm_reason::invalid_mtu;
    required(event.type == type ? 0 : (event.status < 0 ? -event.status : ECONNREFUSED),
             is_too_wide ? "connect, with a larger driver.interface_mtu than the target's" : "connect");
}

void StorageEnd::move_qp(ibv_qp_state state) {
    const auto change = required(id_->qp_change(state), "rdma_init_qp_attr");
    required(qp_.modify(change.attributes, change.mask), "ib_modify_qp");
    for (std::uint32_t slot = 0; state == IBV_QPS_INIT && slot < queue_.params.slots(); ++slot) {
        post_receive(slot);
    }
}

void StorageEnd::connect(StorageEnd& passive, const driver::cm::Endpoint& address) {
    const auto reads = static_cast<std::uint8_t>(consumer.verbs.query_device().max_qp_rd_atom);
    driver::cm::Id listener{passive.manager_, RDMA_PS_TCP, IBV_QPT_RC};
    required(listener.bind(address), "rdma_bind_addr");
    // The request joins this end's events, so that the one thread also learns if it never arrives.
    required(listener.listen([&](const std::shared_ptr<driver::cm::Id>& id, const driver::cm::Event& request) {
        passive.own(id);
        events_.push(request);
        return true;
    }),
             "rdma_listen");

    own(std::make_shared<driver::cm::Id>(manager_, RDMA_PS_TCP, IBV_QPT_RC));
    required(id_->set_options({.ack_timeout = queue_.params.ack_timeout}), "rdma_set_ack_timeout");
    required(id_->resolve_address(std::nullopt, address), "rdma_resolve_addr");
    await(RDMA_CM_EVENT_ADDR_RESOLVED);
    required(id_->resolve_route(), "rdma_resolve_route");
    await(RDMA_CM_EVENT_ROUTE_RESOLVED);
    required(id_->connect({.responder_resources = reads, .qp = qp_.number()}), "rdma_connect");
    await(RDMA_CM_EVENT_CONNECT_REQUEST);
    listener.close();
    required(passive.id_->set_options(id_->options()), "rdma_set_ack_timeout");

    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        passive.move_qp(state);
    }
    required(passive.id_->accept({.initiator_depth = reads, .qp = passive.qp_.number()}), "rdma_accept");
    await(RDMA_CM_EVENT_CONNECT_RESPONSE);
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        move_qp(state);
    }
    required(id_->confirm(), "rdma_establish");
    passive.await(RDMA_CM_EVENT_ESTABLISHED);
}

ibv_sge StorageEnd::receive_sge(std::uint64_t slot) const {
    return messages_.sge((queue_.params.slots() + slot) * message_room, message_room);
}

void StorageEnd::post_receive(std::uint64_t slot) { required(qp_.post_recv(slot, receive_sge(slot)), "ib_post_recv"); }

ibv_send_wr StorageEnd::send_of(std::uint32_t slot, ByteView message) {
    send_sge_ = messages_.sge(std::uint64_t{slot} * message_room, length_of(message));
    messages_.space().write(send_sge_.addr, message);
    return {slot, nullptr, &send_sge_, 1, IBV_WR_SEND, IBV_SEND_SIGNALED};
}

void StorageEnd::post(ibv_send_wr& list) { required(qp_.post_send(list), "ib_post_send"); }

bool StorageEnd::holds(Address address, const StorageCommand& command) {
    scratch_.resize(command.length);
    messages_.space().read(address, scratch_);
    return std::memcmp(scratch_.data(), queue_.data_of(command).data(), scratch_.size()) == 0;
}

std::span<const ibv_wc> StorageEnd::next_completions(std::string_view what, Time deadline) {
    const auto completions = cq_.poll(polled_);
    if (completions.empty()) {
        cq_.sleep(what, deadline);
    }
    const auto error = std::find_if(completions.begin(), completions.end(),
                                    [](const ibv_wc& completion) { return completion.status != IBV_WC_SUCCESS; });
    if (error != completions.end() && !std::exchange(broken_, true)) {
        ++queue_.stats.errors[error->status];
    }
    return {completions.begin(), error};
}

void StorageEnd::hang_up() {
    qp_.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    id_->disconnect();
}

}  // namespace rnicsim
