// Firmware's record of the device's objects, and the handlers of the commands on them. A handler checks everything
// before it changes anything, so a command that fails leaves nothing behind.
#pragma once

#include "firmware/command.h"
#include "firmware/context_memory.h"
#include "firmware/object_table.h"
#include "models/abi/registers.h"
#include "models/platform/nic_control.h"

namespace rnicsim::firmware {

struct Objects {
    explicit Objects(platform::NicTables& device) : nic{device} {}

    struct Nothing {};
    struct Mkey {
        abi::MkeyContext context{};
        std::uint32_t key = 0;
        PageList home;
    };
    struct Cq {
        abi::CqContext context{};
        PageList home;
    };
    struct Queue {
        PageList home;
    };

    struct RateEntry {
        bool programmed = false;
        std::uint32_t users = 0;
    };

    /// How many objects of all kinds there are.
    [[nodiscard]] std::size_t count() const {
        return uars.size() + pds.size() + mkeys.size() + eqs.size() + cqs.size() + qps.size() + tables.size() +
               hashes.size() + rules.size() + groups.size();
    }
    [[nodiscard]] bool is_queue_of_type(std::uint32_t number, abi::QpType type) const {
        return qps.has(number) && nic.read_qp(number).type == type;
    }

    platform::NicTables& nic;
    ObjectTable<Nothing> uars{abi::uar::first, abi::uar::count};
    ObjectTable<Nothing> pds{1, abi::max_pds};
    ObjectTable<Mkey> mkeys{0x10, abi::max_mkeys};
    ObjectTable<abi::EqContext> eqs{1, 255};
    ObjectTable<Cq> cqs{1, abi::max_cqs};
    ObjectTable<Queue> qps{0x100, abi::max_qps};
    ObjectTable<std::vector<std::uint32_t>> tables{1, abi::max_tables};
    ObjectTable<abi::HashContext> hashes{abi::first_hash, abi::max_hashes};
    ObjectTable<abi::RuleContext> rules{1, abi::max_rules};
    std::map<std::uint16_t, RateEntry> rate_limits{{0, {true, 0}}};  ///< Entry 0 is no limit.
    std::map<abi::Gid, std::vector<std::uint32_t>> groups;
    ContextMemory memory;
    std::uint32_t general_services = 0;
    std::uint8_t key_variant = 0;
};

/// Gives the new object its number, or fails if the table is full.
template <class Context>
abi::Status add_to(ObjectTable<Context>& table, const Context& context, Command& command) {
    const auto number = table.add(context);
    command.created = number.value_or(0);
    return number ? abi::Status::ok : abi::Status::limit_exceeded;
}

/// The same for an object that takes `slots` of host memory, which the driver may first have to give.
template <class Context>
abi::Status add_with_home(Objects& objects, ObjectTable<Context>& table, std::size_t slots, Command& command) {
    command.created = objects.memory.pages_wanted(slots);
    const abi::Status status = command.created > 0 ? abi::Status::needs_pages : add_to(table, {}, command);
    if (status == abi::Status::ok) {
        table.at(command.created).context.home = objects.memory.take(slots);
    }
    return status;
}

template <class Context>
abi::Status may_remove(ObjectTable<Context>& table, std::uint32_t number) {
    if (!table.has(number)) {
        return abi::Status::bad_resource;
    }
    return table.at(number).users > 0 ? abi::Status::resource_busy : abi::Status::ok;
}

/// Answers with what `reply_of` makes of the object that the command names.
template <class Context, class Reply>
abi::Status query(ObjectTable<Context>& table, Command& command, const Reply& reply_of) {
    const auto* object = table.find(command.object);
    return object != nullptr ? command.answer(reply_of(*object)) : abi::Status::bad_resource;
}

using Handler = abi::Status(Objects&, Command&);

Handler query_port, set_address, attach_to_group, detach_from_group;
Handler query_capabilities, give_pages, create_uar, destroy_uar, create_pd, query_pd, destroy_pd;
Handler create_mkey, modify_mkey, query_mkey, destroy_mkey;
Handler create_eq, modify_eq, query_eq, destroy_eq;
Handler create_cq, modify_cq, resize_cq, query_cq, destroy_cq;
Handler create_qp, modify_qp, query_qp, arm_shared_queue, destroy_qp;
Handler create_table, configure_steering, destroy_table, create_hash, destroy_hash, create_rule, destroy_rule;
Handler set_rate_limit;

}  // namespace rnicsim::firmware
