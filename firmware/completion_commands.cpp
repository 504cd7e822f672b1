// Event queues and completion queues.
#include "firmware/objects.h"

namespace rnicsim::firmware {
namespace {

using abi::Status;

template <class Context>
std::optional<PageList> ring_pages(const Command& command, const Context& context) {
    if (context.log_entries > abi::max_log_cq) {
        return std::nullopt;
    }
    return command.pages<Context>(pages_spanned(0, sizeof(abi::Cqe) << context.log_entries));
}

Objects::Cq& cq_of(Objects& objects, const Command& command) { return objects.cqs.at(command.object).context; }

}  // namespace

Status create_eq(Objects& objects, Command& command) {
    const auto context = command.read<abi::EqContext>();
    auto pages = ring_pages(command, context);
    if (!objects.uars.has(context.uar)) {
        return Status::bad_resource;
    }
    if (!pages || context.vector >= abi::msix_vectors) {
        return Status::bad_parameter;
    }
    const Status status = add_to(objects.eqs, context, command);
    if (status == Status::ok) {
        objects.uars.hold(context.uar);
        objects.nic.add_eq(command.created, context, std::move(*pages));
    }
    return status;
}

Status modify_eq(Objects& objects, Command& command) {
    const auto wanted = command.read<abi::EqContext>();
    if (!objects.eqs.has(command.object)) {
        return Status::bad_resource;
    }
    if (wanted.vector >= abi::msix_vectors) {
        return Status::bad_parameter;
    }
    abi::EqContext& context = objects.eqs.at(command.object).context;
    context.vector = wanted.vector;
    context.events = wanted.events;
    objects.nic.change_eq(command.object, context);
    return Status::ok;
}

Status query_eq(Objects& objects, Command& command) {
    return query(objects.eqs, command, [](const auto& eq) { return eq.context; });
}

Status destroy_eq(Objects& objects, Command& command) {
    const Status status = may_remove(objects.eqs, command.object);
    if (status == Status::ok) {
        objects.nic.remove_eq(command.object);
        objects.uars.let_go(objects.eqs.at(command.object).context.uar);
        objects.eqs.remove(command.object);
    }
    return status;
}

Status create_cq(Objects& objects, Command& command) {
    const auto context = command.read<abi::CqContext>();
    auto pages = ring_pages(command, context);
    if (!objects.uars.has(context.uar) || !objects.eqs.has(context.eq)) {
        return Status::bad_resource;
    }
    if (!pages || context.record % sizeof(abi::CqRecord) != 0 ||
        context.moderation_period_us > abi::max_moderation_period_us) {
        return Status::bad_parameter;
    }
    const Status status = add_with_home(objects, objects.cqs, objects.nic.caches_cqs() ? 1 : 0, command);
    if (status == Status::ok) {
        Objects::Cq& cq = objects.cqs.at(command.created).context;
        cq.context = context;
        objects.uars.hold(context.uar);
        objects.eqs.hold(context.eq);
        objects.nic.add_cq(command.created, context, std::move(*pages), cq.home);
    }
    return status;
}

Status modify_cq(Objects& objects, Command& command) {
    const auto wanted = command.read<abi::CqContext>();
    if (!objects.cqs.has(command.object) || !objects.eqs.has(wanted.eq)) {
        return Status::bad_resource;
    }
    if (wanted.moderation_period_us > abi::max_moderation_period_us) {
        return Status::bad_parameter;
    }
    abi::CqContext& context = cq_of(objects, command).context;
    objects.eqs.hold(wanted.eq);
    objects.eqs.let_go(context.eq);
    context.eq = wanted.eq;
    context.moderation_count = wanted.moderation_count;
    context.moderation_period_us = wanted.moderation_period_us;
    objects.nic.change_cq(command.object, context);
    return Status::ok;
}

Status resize_cq(Objects& objects, Command& command) {
    const auto wanted = command.read<abi::CqResize>();
    auto pages = ring_pages(command, wanted);
    if (!objects.cqs.has(command.object)) {
        return Status::bad_resource;
    }
    if (!pages || wanted.record % sizeof(abi::CqRecord) != 0) {
        return Status::bad_parameter;
    }
    abi::CqContext context = cq_of(objects, command).context;
    context.record = wanted.record;
    context.log_entries = wanted.log_entries;
    if (!objects.nic.resize_cq(command.object, context, std::move(*pages), wanted.consumer)) {
        return Status::bad_resource_state;
    }
    cq_of(objects, command).context = context;
    return Status::ok;
}

Status query_cq(Objects& objects, Command& command) {
    return query(objects.cqs, command, [](const auto& cq) { return cq.context.context; });
}

Status destroy_cq(Objects& objects, Command& command) {
    const Status status = may_remove(objects.cqs, command.object);
    if (status == Status::ok) {
        const abi::CqContext& context = cq_of(objects, command).context;
        objects.nic.remove_cq(command.object);
        objects.memory.give_back(cq_of(objects, command).home);
        objects.uars.let_go(context.uar);
        objects.eqs.let_go(context.eq);
        objects.cqs.remove(command.object);
    }
    return status;
}

}  // namespace rnicsim::firmware
