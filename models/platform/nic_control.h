// What firmware runs on: an embedded core with a way into host memory, and the tables that the NIC's engines read.
#pragma once

#include "models/abi/cqe.h"
#include "models/abi/steering.h"
#include "models/platform/machine.h"

namespace rnicsim::platform {

class EmbeddedCore : public Interface {
public:
    virtual void spend(Cycles cycles) = 0;
    /// Tells the host that firmware has booted.
    virtual void report_ready() = 0;
    /// Waits for the number of the next slot that was rung.
    virtual std::uint32_t next_command() = 0;
    [[nodiscard]] virtual BusAddress command_queue() const = 0;
    /// Waits for the bytes, which lie in one page.
    virtual void dma_read(BusAddress address, ByteSpan bytes) = 0;
    virtual void dma_write(BusAddress address, ByteView bytes) = 0;
    /// Raises the event for a finished command.
    virtual void command_done(std::uint32_t slot, bool succeeded) = 0;
};

/// The room that a QP's context, and the translation of a page, take in host memory.
inline constexpr std::uint32_t context_slot_bytes = 512;
inline constexpr std::uint32_t translation_bytes = 8;

/// The tables take what they are given: checking it is the firmware's job.
class NicTables : public Interface {
public:
    [[nodiscard]] virtual abi::Capabilities capabilities() const = 0;
    [[nodiscard]] virtual abi::PortState port_state() const = 0;
    virtual void set_address(std::uint32_t index, const abi::PortAddress& address) = 0;
    /// With no QPs, removes the group.
    virtual void set_group(const abi::Gid& group, const std::vector<std::uint32_t>& qps) = 0;

    /// Whether the chip holds only some of its keys, or CQ contexts, so that each needs a slot of host memory.
    [[nodiscard]] virtual bool caches_keys() const = 0;
    [[nodiscard]] virtual bool caches_cqs() const = 0;

    /// `home` is the host memory that backs the cache of its translations, and then that of the key.
    virtual void add_mkey(std::uint32_t key, const abi::MkeyContext& context, PageList pages, const PageList& home) = 0;
    [[nodiscard]] virtual bool has_windows(std::uint32_t key) const = 0;
    virtual void change_mkey(std::uint32_t key, const abi::MkeyContext& context) = 0;
    virtual void remove_mkey(std::uint32_t key) = 0;

    virtual void add_eq(std::uint32_t number, const abi::EqContext& context, PageList pages) = 0;
    virtual void change_eq(std::uint32_t number, const abi::EqContext& context) = 0;
    virtual void remove_eq(std::uint32_t number) = 0;

    virtual void add_cq(std::uint32_t number, const abi::CqContext& context, PageList pages, const PageList& home) = 0;
    virtual void change_cq(std::uint32_t number, const abi::CqContext& context) = 0;
    /// Goes on in the new ring at the same index. False if that could not hold what software has not polled.
    virtual bool resize_cq(std::uint32_t number, const abi::CqContext& context, PageList pages,
                           std::uint32_t consumed) = 0;
    virtual void remove_cq(std::uint32_t number) = 0;

    /// `home` is where its context is while it is not in the cache.
    virtual void add_qp(std::uint32_t number, const abi::QpContext& context, PageList pages, BusAddress home) = 0;
    virtual void arm_shared_queue(std::uint32_t number, std::uint32_t limit) = 0;
    virtual void change_qp(std::uint32_t number, abi::QpState state, const abi::QpAttributes& attributes) = 0;
    /// The engines change a QP's state and PSNs, so firmware keeps no copy.
    [[nodiscard]] virtual abi::QpContext read_qp(std::uint32_t number) const = 0;
    virtual void remove_qp(std::uint32_t number) = 0;

    /// With no queues, removes the table.
    virtual void set_table(std::uint32_t number, const std::vector<std::uint32_t>& queues) = 0;
    virtual void add_hash(std::uint32_t number, const abi::HashContext& context) = 0;
    virtual void remove_hash(std::uint32_t number) = 0;
    virtual void add_rule(std::uint32_t number, const abi::RuleContext& context) = 0;
    virtual void remove_rule(std::uint32_t number, const abi::RuleContext& context) = 0;
    virtual void set_cqe_coalescing(bool enabled) = 0;
    virtual void set_rate_limit(std::uint16_t index, const abi::RateLimit& limit) = 0;
    /// Passes settings for a QP to the handler of a user's WQE opcode. False if there is none, or it refuses them.
    virtual bool configure_wqe_handler(std::uint8_t opcode, std::uint32_t qp, ByteView settings) = 0;
};

}  // namespace rnicsim::platform
