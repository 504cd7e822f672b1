#include "driver/eth/eth_driver.h"

#include <netinet/in.h>

#include <numeric>

#include "driver/core/steering.h"

namespace rnicsim::driver {

EthDriver::EthDriver(CoreDriver& core, EthParams params, std::uint32_t cores, FrameHandler deliver,
                     std::function<void()> on_interrupt)
    : core_{core},
      params_{std::move(params)},
      deliver_{std::move(deliver)},
      rings_{core, core.machine().kernel_memory, core.function().doorbell_page(core.kernel_uar())},
      pd_{required(core.commands().execute(abi::Opcode::create_pd, 0), "eth: allocate a PD")} {
    for (std::uint32_t index = 0; index < params_.queues_for(cores); ++index) {
        queues_.push_back(std::make_unique<EthQueue>(EthQueue::Shared{core, params_, rings_, pd_, deliver_}, index));
    }
    core.subscribe([this, note = std::move(on_interrupt)](abi::EventType type, std::uint32_t cq) {
        for (const auto& queue : queues_) {
            if (type == abi::EventType::completion && queue->cq() == cq) {
                note();
                queue->on_event();
            }
        }
    });
    table_ = required(create_table(core.commands(), table_for(params_.rss_weights_at ? std::vector<std::uint32_t>{}
                                                                                     : params_.rss_weights)),
                      "eth: create the indirection table");
    if (params_.cqe_coalescing) {
        required(Result<bool>{set_cqe_coalescing(core.commands(), true)}, "eth: turn on CQE coalescing");
    }
    add_rules();
}

std::vector<std::uint32_t> EthDriver::work_queues() const {
    std::vector<std::uint32_t> numbers;
    numbers.reserve(queues_.size());
    for (const auto& queue : queues_) {
        numbers.push_back(queue->work_queue());
    }
    return numbers;
}

int EthDriver::set_weights(const std::vector<std::uint32_t>& weights) {
    const bool usable = weights.size() == queues_.size() && std::accumulate(weights.begin(), weights.end(), 0UL) > 0;
    return usable || weights.empty() ? rewrite_table(core_.commands(), table_, table_for(weights)) : EINVAL;
}

/// With weights, each queue gets a run of slots, as with `ethtool -X weight`.
std::vector<std::uint32_t> EthDriver::table_for(const std::vector<std::uint32_t>& weights) const {
    std::vector<std::uint64_t> ends(weights.size());
    std::inclusive_scan(weights.begin(), weights.end(), ends.begin(), std::plus<>{}, std::uint64_t{0});
    std::vector<std::uint32_t> table(params_.rss_table_size);
    for (std::size_t slot = 0; slot < table.size(); ++slot) {
        const auto queue =
            weights.empty()
                ? slot % queues_.size()
                : static_cast<std::size_t>(
                      std::upper_bound(ends.begin(), ends.end(), slot * ends.back() / table.size()) - ends.begin());
        table[slot] = queues_.at(queue)->work_queue();
    }
    return table;
}

/// A hash context takes one IP version and one transport, so mixed traffic needs several over the one table.
void EthDriver::add_rules() {
    namespace field = abi::hash_field;
    for (const auto& [version, addresses] : {std::pair<std::uint8_t, std::uint8_t>{4, field::ipv4}, {6, field::ipv6}}) {
        add_rule(version, IPPROTO_TCP, addresses | field::tcp, 0);
        add_rule(version, IPPROTO_UDP, addresses | field::udp, 0);
        add_rule(version, 0, addresses, 1);
    }
    add_rule(0, 0, field::ipv4, 2);  // what is left is not IP, so it has no hash and takes slot 0
}

void EthDriver::add_rule(std::uint8_t ip_version, std::uint8_t protocol, std::uint8_t fields, std::uint16_t priority) {
    const abi::HashContext hash{pd_, table_, fields, params_.rss_key};
    abi::RuleContext rule{};
    rule.target =
        required(core_.commands().execute(abi::Opcode::create_hash, 0, view_of(hash)), "eth: create a hash context");
    rule.level = abi::RuleLevel::ethernet_driver;
    rule.priority = priority;
    if (ip_version != 0) {
        require_ip_version(rule, ip_version);
    }
    if (protocol != 0) {
        require_ports(rule, protocol);
    }
    required(core_.commands().execute(abi::Opcode::create_rule, 0, view_of(rule)), "eth: create a flow rule");
}

}  // namespace rnicsim::driver
