#include "testbenches/workloads/storage/storage_initiator.h"

namespace rnicsim {

StorageInitiator::StorageInitiator(const StorageQueue& queue, const StorageTarget& target)
    : queue_{queue},
      target_{target},
      end_{queue, queue.params.from,
           static_cast<std::uint32_t>(queue.stride() / page_size * sizeof(BusAddress)) + abi::segment_size},
      data_{end_.consumer.rings.memory, queue.params.slots() * queue.stride()},
      pinned_{data_},
      random_{queue.system.config().seed, fmt::format("storage {} queue {}", queue.params.name, queue.index)},
      slots_(queue.params.slots()),
      count_{(queue.params.count + queue.params.queues - 1 - queue.index) / queue.params.queues} {
    for (Slot& slot : slots_) {
        slot.key =
            driver::required(end_.consumer.verbs.alloc_key(end_.consumer.pd, abi::KeyKind::fast_region), "ib_alloc_mr");
    }
}

void StorageInitiator::run() {
    for (std::uint32_t tag = 0; tag < slots_.size() && submitted_ < count_; ++tag) {
        submit(tag);
    }
    Time deadline = queue_.system.now() + queue_.params.timeout;
    while (finished_ < count_ && !end_.is_broken() && queue_.system.now() < deadline) {
        for (const ibv_wc& completion : end_.next_completions("a storage response", deadline)) {
            on_completion(completion);
            deadline = queue_.system.now() + queue_.params.timeout;
        }
    }
    if (finished_ < count_) {
        queue_.stats.failed += count_ - finished_;
        queue_.stats.timeouts += end_.is_broken() ? 0 : 1;
        end_.hang_up();
    }
}

void StorageInitiator::submit(std::uint32_t tag) {
    Slot& slot = slots_[tag];
    slot.began = queue_.system.now();
    end_.consumer.cpu().spend(queue_.params.command);
    const bool is_read = random_.chance(queue_.params.reads);
    const std::uint32_t length = to_u32(queue_.params.size.draw(random_));
    const Address address = data_.address() + tag * queue_.stride();
    slot.key = abi::with_variant(slot.key, static_cast<std::uint8_t>(slot.key + 1));
    const std::uint64_t block = slot.command.block + 1 + tag % (StorageQueue::block_kinds - 1);
    slot.command = {static_cast<std::uint16_t>(tag), is_read ? 1 : 0, slot.key, address, block, length};
    if (!is_read) {
        data_.space().write(address, queue_.data_of(slot.command));
    }

    ibv_send_wr send = end_.send_of(tag, view_of(slot.command));
    driver::MapRequest map{{.wr_id = tag, .next = &send, .opcode = driver::MapRequest::code}};
    map.key = slot.key;
    map.access =
        queue_.ordering() | (is_read ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ);
    map.start = address;
    map.length = length;
    map.pages = std::span{pinned_.pages()}.subspan(tag * queue_.stride() / page_size, pages_spanned(0, length));
    end_.post(map);
    slot.awaited = 2;
    slot.posted = queue_.system.now();
    ++submitted_;
}

void StorageInitiator::on_completion(const ibv_wc& completion) {
    const std::uint32_t tag =
        completion.opcode == IBV_WC_RECV ? on_response(completion) : static_cast<std::uint32_t>(completion.wr_id);
    if (--slots_[tag].awaited == 0) {
        finish(tag);
        if (submitted_ < count_) {
            submit(tag);
        }
    }
}

std::uint32_t StorageInitiator::on_response(const ibv_wc& completion) {
    const std::uint32_t tag = end_.take<StorageResponse>(completion).tag;
    Slot& slot = slots_.at(tag);
    slot.answered = queue_.system.now();
    slot.wrong =
        slot.command.is_read != 0 ? !end_.holds(slot.command.address, slot.command) : target_.progress(tag).wrong;
    if (queue_.params.invalidate == StorageParams::Invalidate::remote) {
        slot.wrong =
            slot.wrong || (completion.wc_flags & IBV_WC_WITH_INV) == 0 || completion.invalidated_rkey != slot.key;
        return tag;
    }
    ibv_send_wr invalidate{.wr_id = tag, .opcode = IBV_WR_LOCAL_INV, .send_flags = IBV_SEND_SIGNALED};
    invalidate.invalidate_rkey = slot.key;
    end_.post(invalidate);
    ++slot.awaited;
    return tag;
}

void StorageInitiator::finish(std::uint32_t tag) {
    const Slot& slot = slots_[tag];
    const StorageTarget::Progress& there = target_.progress(tag);
    const Time now = queue_.system.now();
    const std::array milestones{slot.began,     slot.posted,   there.taken, there.fetched,
                                there.answered, slot.answered, now};
    StorageStats& stats = queue_.stats;
    for (std::size_t stage = 0; stage < stats.stages.size(); ++stage) {
        stats.stages.at(stage) += (milestones.at(stage + 1) - milestones.at(stage)).count();
    }
    stats.latency.add(now - slot.began);
    stats.bytes += slot.command.length;
    stats.wrong += slot.wrong ? 1 : 0;
    stats.duration = now - stats.started;
    ++finished_;
}

}  // namespace rnicsim
