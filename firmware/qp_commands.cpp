// Queue pairs, work queues and shared receive queues.
#include <bit>

#include "firmware/objects.h"
#include "firmware/qp_transitions.h"
#include "models/abi/wqe.h"

namespace rnicsim::firmware {
namespace {

using abi::Status;

std::optional<PageList> ring_pages(const Command& command, const abi::QpContext& context) {
    constexpr std::uint8_t min_log_stride = 4;
    constexpr std::uint8_t max_log_stride = 9;
    if (context.log_send_blocks > abi::max_log_ring || context.log_receive_wqes > abi::max_log_ring ||
        context.log_receive_stride < min_log_stride || context.log_receive_stride > max_log_stride ||
        context.receive_offset < abi::block_size << context.log_send_blocks) {
        return std::nullopt;
    }
    const std::uint64_t receive_bytes = std::uint64_t{1} << (context.log_receive_wqes + context.log_receive_stride);
    return command.pages<abi::QpContext>(pages_spanned(0, context.receive_offset + receive_bytes));
}

/// Calls `visit(table, number)` on each object that a queue refers to.
template <class Visit>
void for_each_reference(Objects& objects, const abi::QpContext& context, Visit visit) {
    visit(objects.pds, context.pd);
    visit(objects.uars, context.uar);
    if (context.type != abi::QpType::shared_queue) {
        visit(objects.cqs, context.send_cq);
        visit(objects.cqs, context.receive_cq);
    }
    if (context.shared_queue != 0) {
        visit(objects.qps, context.shared_queue);
    }
}

bool options_suit(const Objects& objects, const abi::QpContext& context) {
    const bool may_share =
        abi::is_roce(context.type) && objects.is_queue_of_type(context.shared_queue, abi::QpType::shared_queue);
    const bool may_be_first = context.type == abi::QpType::ud && objects.general_services == 0;
    return context.type <= abi::QpType::shared_queue && (context.shared_queue == 0 || may_share) &&
           (context.general_services == 0 || may_be_first) &&
           context.record % std::bit_ceil(sizeof(abi::QpRecord)) == 0;
}

bool may_pace(const Objects& objects, abi::QpType type, std::uint16_t index) {
    const auto entry = objects.rate_limits.find(index);
    return index == 0 || ((objects.nic.capabilities().paced_types & abi::type_bit(type)) != 0 &&
                          entry != objects.rate_limits.end() && entry->second.programmed);
}

void move_rate_reference(Objects& objects, std::uint16_t from, std::uint16_t to) {
    objects.rate_limits.at(to).users += to != 0 ? 1 : 0;
    objects.rate_limits.at(from).users -= from != 0 ? 1 : 0;
}

}  // namespace

Status create_qp(Objects& objects, Command& command) {
    const auto context = command.read<abi::QpContext>();
    auto pages = ring_pages(command, context);
    bool all_exist = true;
    for_each_reference(objects, context, [&](auto& table, std::uint32_t number) { all_exist &= table.has(number); });
    if (!all_exist) {
        return Status::bad_resource;
    }
    if (!pages || !options_suit(objects, context)) {
        return Status::bad_parameter;
    }
    const Status status = add_with_home(objects, objects.qps, 1, command);
    if (status == Status::ok) {
        for_each_reference(objects, context, [](auto& table, std::uint32_t number) { table.hold(number); });
        objects.general_services = context.general_services != 0 ? command.created : objects.general_services;
        objects.nic.add_qp(command.created, context, std::move(*pages),
                           objects.qps.at(command.created).context.home[0]);
    }
    return status;
}

Status modify_qp(Objects& objects, Command& command) {
    if (!objects.qps.has(command.object)) {
        return Status::bad_resource;
    }
    const auto transition = command.read<abi::QpTransition>();
    const abi::QpContext context = objects.nic.read_qp(command.object);
    if (!is_legal(context, transition)) {
        return Status::bad_qp_state;
    }
    const auto attributes = attributes_after(context, transition);
    if (!attributes || !may_pace(objects, context.type, attributes->rate_limit_index)) {
        return Status::bad_parameter;
    }
    move_rate_reference(objects, context.attributes.rate_limit_index, attributes->rate_limit_index);
    objects.nic.change_qp(command.object, transition.to, *attributes);
    return Status::ok;
}

Status query_qp(Objects& objects, Command& command) {
    return query(objects.qps, command, [&](const auto& /*qp*/) { return objects.nic.read_qp(command.object); });
}

Status arm_shared_queue(Objects& objects, Command& command) {
    if (!objects.is_queue_of_type(command.object, abi::QpType::shared_queue)) {
        return Status::bad_resource;
    }
    const std::uint32_t limit = command.read<Be32>();
    if (limit > 1U << objects.nic.read_qp(command.object).log_receive_wqes) {
        return Status::bad_parameter;
    }
    objects.nic.arm_shared_queue(command.object, limit);
    return Status::ok;
}

Status destroy_qp(Objects& objects, Command& command) {
    const Status status = may_remove(objects.qps, command.object);
    if (status == Status::ok) {
        const abi::QpContext context = objects.nic.read_qp(command.object);
        objects.nic.remove_qp(command.object);
        move_rate_reference(objects, context.attributes.rate_limit_index, 0);
        for_each_reference(objects, context, [](auto& table, std::uint32_t number) { table.let_go(number); });
        objects.general_services = context.general_services != 0 ? 0 : objects.general_services;
        objects.memory.give_back(objects.qps.at(command.object).context.home);
        objects.qps.remove(command.object);
    }
    return status;
}

}  // namespace rnicsim::firmware
