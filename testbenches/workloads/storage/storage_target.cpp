#include "testbenches/workloads/storage/storage_target.h"

namespace rnicsim {

StorageTarget::StorageTarget(const StorageQueue& queue)
    : queue_{queue},
      end_{queue, queue.params.to, 0},
      data_{end_.consumer, queue.params.slots() * queue.stride(), IBV_ACCESS_LOCAL_WRITE | queue.ordering()},
      slots_(queue.params.slots()),
      progress_(queue.params.slots()) {
    for (std::uint32_t slot = 0; slot < queue.params.slots(); ++slot) {
        free_.push(slot);
    }
}

void StorageTarget::run() {
    while (!end_.is_broken()) {
        for (const ibv_wc& completion :
             end_.next_completions("a storage command", at_disk_.empty() ? never : at_disk_.front().first)) {
            on_completion(completion);
        }
        for (;;) {
            if (!at_disk_.empty() && at_disk_.front().first <= queue_.system.now()) {
                answer(at_disk_.pop().second);
            } else if (!waiting_.empty() && !free_.empty()) {
                slots_[free_.front()] = waiting_.pop();
                begin(free_.pop());
            } else {
                break;
            }
        }
    }
    end_.hang_up();
}

void StorageTarget::on_completion(const ibv_wc& completion) {
    const auto slot = static_cast<std::uint32_t>(completion.wr_id);
    if (completion.opcode == IBV_WC_RECV) {
        waiting_.push(end_.take<StorageCommand>(completion));
    } else if (completion.opcode == IBV_WC_RDMA_READ) {
        progress_.at(slots_[slot].tag).wrong = !end_.holds(data_.address() + slot * queue_.stride(), slots_[slot]);
        go_to_disk(slot);
    } else {
        free_.push(slot);
    }
}

void StorageTarget::begin(std::uint32_t slot) {
    end_.consumer.cpu().spend(queue_.params.command);
    progress_.at(slots_[slot].tag) = {queue_.system.now()};
    if (slots_[slot].is_read != 0) {
        go_to_disk(slot);
        return;
    }
    ibv_send_wr read = transfer_of(slot, IBV_WR_RDMA_READ);
    read.send_flags = IBV_SEND_SIGNALED;
    end_.post(read);
}

void StorageTarget::go_to_disk(std::uint32_t slot) {
    progress_.at(slots_[slot].tag).fetched = queue_.system.now();
    at_disk_.push({queue_.system.now() + queue_.params.device_latency, slot});
}

void StorageTarget::answer(std::uint32_t slot) {
    const StorageCommand& command = slots_[slot];
    progress_.at(command.tag).answered = queue_.system.now();
    ibv_send_wr response = end_.send_of(slot, view_of(StorageResponse{command.tag}));
    if (queue_.params.invalidate == StorageParams::Invalidate::remote) {
        response.opcode = IBV_WR_SEND_WITH_INV;
        response.invalidate_rkey = command.key;
    }
    if (command.is_read == 0) {
        end_.post(response);
        return;
    }
    ibv_send_wr write = transfer_of(slot, IBV_WR_RDMA_WRITE);
    data_.space().write(data_sge_.addr, queue_.data_of(command));
    write.next = &response;
    end_.post(write);
}

ibv_send_wr StorageTarget::transfer_of(std::uint32_t slot, ibv_wr_opcode opcode) {
    const StorageCommand& command = slots_[slot];
    data_sge_ = data_.sge(slot * queue_.stride(), command.length);
    ibv_send_wr request{slot, nullptr, &data_sge_, 1, opcode};
    request.wr.rdma = {command.address, command.key};
    return request;
}

}  // namespace rnicsim
