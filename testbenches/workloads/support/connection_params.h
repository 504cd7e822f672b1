// What the kinds share whose hosts form a group, and write to each other over RC connections.
#pragma once

#include "testbenches/system/connect.h"
#include "testbenches/workloads/support/host_use.h"
#include "testbenches/workloads/support/settings.h"

namespace rnicsim {

struct ConnectionParams {
    std::uint32_t mtu = 4096;
    std::optional<std::uint8_t> traffic_class;
    std::uint8_t timeout = 14;
    std::uint8_t retry_count = 7;
    bool relaxed_ordering = false;

    /// `without_class` completes "If not given, ..." for the traffic class.
    void describe(Schema& s, std::string_view without_class);

    [[nodiscard]] RcOptions options(std::uint8_t class_if_none = 0) const;
    /// Marks what one end of such a connection asks of its host.
    void use(HostUse& host, bool posts_sends, bool posts_receives) const;
};

/// Makes an empty group that of all `hosts`, and throws BadInput about the table's key `hosts` if one does not exist.
void complete_group(const TableSettings& table, std::vector<unsigned>& group, std::size_t hosts);

}  // namespace rnicsim
