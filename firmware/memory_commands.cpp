// Capabilities, doorbell pages, protection domains and memory keys.
#include "firmware/objects.h"

namespace rnicsim::firmware {
namespace {

using abi::Status;

Status remove_from(ObjectTable<Objects::Nothing>& table, const Command& command) {
    const Status status = may_remove(table, command.object);
    if (status == Status::ok) {
        table.remove(command.object);
    }
    return status;
}

Objects::Mkey* find_mkey(Objects& objects, std::uint32_t key) {
    auto* object = objects.mkeys.find(key >> abi::key_index_shift);
    return object != nullptr && object->context.key == key ? &object->context : nullptr;
}

Status check_rights(const Objects& objects, const abi::MkeyContext& context) {
    if (!objects.pds.has(context.pd)) {
        return Status::bad_resource;
    }
    constexpr std::uint32_t known = abi::access::of_regions | abi::access::zero_based | abi::access::by_cpu_address;
    return (context.access & ~known) == 0 ? Status::ok : Status::bad_parameter;
}

}  // namespace

Status query_capabilities(Objects& objects, Command& command) {
    abi::Capabilities capabilities = objects.nic.capabilities();
    capabilities.max_qps = abi::max_qps;
    capabilities.max_cqs = abi::max_cqs;
    capabilities.max_mkeys = abi::max_mkeys;
    capabilities.max_pds = abi::max_pds;
    capabilities.max_rd_atomic = abi::max_rd_atomic;
    capabilities.relaxed_ordering = 1;
    return command.answer(capabilities);
}

Status give_pages(Objects& objects, Command& command) {
    const auto pages = command.pages_from(0, command.body.size() / sizeof(Be64));
    for (const BusAddress page : pages.value_or(PageList{})) {
        objects.memory.add_page(page);
    }
    return pages ? Status::ok : Status::bad_parameter;
}

Status create_uar(Objects& objects, Command& command) { return add_to(objects.uars, {}, command); }
Status destroy_uar(Objects& objects, Command& command) { return remove_from(objects.uars, command); }
Status create_pd(Objects& objects, Command& command) { return add_to(objects.pds, {}, command); }
Status destroy_pd(Objects& objects, Command& command) { return remove_from(objects.pds, command); }

Status query_pd(Objects& objects, Command& command) {
    return query(objects.pds, command, [](const auto& pd) { return abi::PdContext{pd.users}; });
}

Status create_mkey(Objects& objects, Command& command) {
    const auto context = command.read<abi::MkeyContext>();
    if (const Status status = check_rights(objects, context); status != Status::ok) {
        return status;
    }
    const std::uint64_t longest = context.kind == abi::KeyKind::region ? abi::max_region_bytes : 0;
    if (context.kind > abi::KeyKind::owned_window || context.length > longest ||
        context.page_order > abi::max_page_order || context.start + context.length < context.start) {
        return Status::bad_parameter;
    }
    auto pages = command.pages<abi::MkeyContext>(
        divide_up(pages_spanned(context.start, context.length), std::uint64_t{1} << context.page_order));
    if (!pages) {
        return Status::bad_parameter;
    }
    const std::size_t slots = divide_up(pages->size() * platform::translation_bytes, platform::context_slot_bytes) +
                              (objects.nic.caches_keys() ? 1 : 0);
    if (const Status status = add_with_home(objects, objects.mkeys, slots, command); status != Status::ok) {
        return status;
    }
    Objects::Mkey& mkey = objects.mkeys.at(command.created).context;
    mkey.context = context;
    command.created = mkey.key = command.created << abi::key_index_shift | objects.key_variant++;
    objects.pds.hold(context.pd);
    objects.nic.add_mkey(mkey.key, context, std::move(*pages), mkey.home);
    return Status::ok;
}

Status modify_mkey(Objects& objects, Command& command) {
    Objects::Mkey* mkey = find_mkey(objects, command.object);
    const auto wanted = command.read<abi::MkeyContext>();
    if (mkey == nullptr || mkey->context.kind != abi::KeyKind::region) {
        return Status::bad_resource;
    }
    if (objects.nic.has_windows(mkey->key)) {
        return Status::resource_busy;
    }
    if (const Status status = check_rights(objects, wanted); status != Status::ok) {
        return status;
    }
    objects.pds.hold(wanted.pd);
    objects.pds.let_go(mkey->context.pd);
    mkey->context.pd = wanted.pd;
    mkey->context.access = wanted.access;
    objects.nic.change_mkey(mkey->key, mkey->context);
    return Status::ok;
}

Status query_mkey(Objects& objects, Command& command) {
    const Objects::Mkey* mkey = find_mkey(objects, command.object);
    return mkey != nullptr ? command.answer(mkey->context) : Status::bad_resource;
}

Status destroy_mkey(Objects& objects, Command& command) {
    const Objects::Mkey* mkey = find_mkey(objects, command.object);
    if (mkey == nullptr) {
        return Status::bad_resource;
    }
    if (objects.nic.has_windows(mkey->key)) {
        return Status::resource_busy;
    }
    objects.nic.remove_mkey(mkey->key);
    objects.memory.give_back(mkey->home);
    objects.pds.let_go(mkey->context.pd);
    objects.mkeys.remove(command.object >> abi::key_index_shift);
    return Status::ok;
}

}  // namespace rnicsim::firmware
