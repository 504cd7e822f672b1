#include "testbenches/workloads/support/connection_params.h"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "testbenches/workloads/common_params.h"
#include "testbenches/workloads/support/table_reader.h"

namespace rnicsim {

void ConnectionParams::describe(Schema& s, std::string_view without_class) {
    describe_mtu(s, mtu, "Path MTU of the workload's QPs: the most payload bytes in one packet");
    s.field("traffic_class", traffic_class, {0, 255},
            fmt::format("The traffic class in the IP header of the workload's packets. Its top three bits select the "
                        "priority. If not given, {}",
                        without_class));
    s.field("timeout", timeout, {0, 31},
            "Exponent N of the ACK timeout of the workload's QPs, which is 4.096 us * 2^N; 0 turns the timeout off");
    s.field(
        "retry_count", retry_count, {0, 7},
        "How many times one of the workload's QPs retries after an ACK timeout or a sequence error before it fails");
    s.flag("relaxed_ordering", relaxed_ordering, "Whether the workload's memory regions ask for PCIe relaxed ordering");
}

RcOptions ConnectionParams::options(std::uint8_t class_if_none) const {
    return {.mtu = static_cast<ibv_mtu>(IBV_MTU_256 + std::countr_zero(mtu / 256)),
            .access = IBV_ACCESS_REMOTE_WRITE,
            .min_rnr_timer = 1,
            .timeout = timeout,
            .retry_count = retry_count,
            .traffic_class = traffic_class.value_or(class_if_none)};
}

void ConnectionParams::use(HostUse& host, bool posts_sends, bool posts_receives) const {
    host.has_processes = host.has_connections = host.speaks_roce = true;
    host.sends_through_cable |= posts_sends;
    host.posts_sends |= posts_sends;
    host.requests_reliably |= posts_sends;
    host.posts_receives |= posts_receives;
    host.asks_for_relaxed_ordering |= relaxed_ordering;
}

void complete_group(const TableSettings& table, std::vector<unsigned>& group, std::size_t hosts) {
    if (group.empty()) {
        group.resize(hosts);
        std::iota(group.begin(), group.end(), 0);
    }
    for (const unsigned host : group) {
        check_host(table, "hosts", host, hosts);
    }
}

}  // namespace rnicsim
