// Kinds of parameter that several workloads have.
#pragma once

#include <variant>

#include "sim/base/schema.h"

namespace rnicsim {

/// A load in bits or in messages per second, or none.
using Load = std::variant<std::monostate, BitRate, MessageRate>;

void describe_load(Schema& s, std::string_view name, Load& load, std::string_view description);
/// The time between messages of `bytes`, in picoseconds.
double gap_of(const Load& load, double bytes);

/// The number in "hostN". Throws BadInput.
unsigned host_index(std::string_view text);
void describe_host(Schema& s, std::string_view name, unsigned& host, std::string_view description);
/// A list of hosts and ranges of hosts. "all" leaves it empty.
void describe_hosts(Schema& s, std::string_view key, std::vector<unsigned>& hosts, std::string_view description);
void describe_mtu(Schema& s, std::uint32_t& mtu, std::string_view description);

inline constexpr Range<Time> any_duration{1_ps, 24h};

}  // namespace rnicsim
