#include "testbenches/workloads/common_params.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "testbenches/system/config.h"

namespace rnicsim {
namespace {

bool lists(const std::vector<unsigned>& hosts, unsigned host) {
    return std::find(hosts.begin(), hosts.end(), host) != hosts.end();
}

std::vector<unsigned> hosts_in(std::string_view text) {
    const std::vector<std::string> items = list_items(text);
    if (items.empty()) {
        throw BadInput{"names no host"};
    }
    std::vector<unsigned> hosts;
    if (items.size() == 1 && canonical_name(items.front()) == "all") {
        return hosts;
    }
    for (const std::string_view item : items) {
        const std::size_t dash = item.find('-');
        const unsigned first = host_index(item.substr(0, dash));
        const unsigned last = dash == std::string_view::npos ? first : host_index(item.substr(dash + 1));
        if (last < first) {
            throw BadInput{"has a range that runs backwards"};
        }
        for (unsigned host = first; host <= last; ++host) {
            if (lists(hosts, host)) {
                throw BadInput{"names " + host_name(host) + " twice"};
            }
            hosts.push_back(host);
        }
    }
    return hosts;
}

std::string toml_of(const std::vector<unsigned>& hosts) {
    std::vector<std::string> names;
    for (std::size_t first = 0; first < hosts.size();) {
        std::size_t length = 1;
        while (first + length < hosts.size() && hosts[first + length] == hosts[first] + length) {
            ++length;
        }
        length = length > 2 ? length : 1;
        const std::string end = length > 1 ? '-' + host_name(hosts[first + length - 1]) : "";
        names.push_back(fmt::format("\"{}{}\"", host_name(hosts[first]), end));
        first += length;
    }
    return names.size() == 1 ? names.front() : '[' + joined(names) + ']';
}

}  // namespace

void describe_load(Schema& s, std::string_view name, Load& load, std::string_view description) {
    const auto set = [&load](std::string_view text) {
        const std::string word = canonical_name(text);
        if (word == "none") {
            load = {};
        } else if (word.ends_with("pps")) {
            load = Schema::read<MessageRate>(text, {MessageRate{1}, MessageRate{10'000'000'000}});
        } else {
            load = Schema::read<BitRate>(text, {1_kbps, 10'000_Gbps});
        }
    };
    const auto get = [&load] {
        if (const auto* bits = std::get_if<BitRate>(&load)) {
            return to_text(*bits);
        }
        const auto* messages = std::get_if<MessageRate>(&load);
        return messages != nullptr ? to_text(*messages) : "";
    };
    s.add(name, description, "1kbps to 10Tbps, 1pps to 10Gpps, or none", true, set, get);
}

double gap_of(const Load& load, double bytes) {
    constexpr double second = std::pico::den;
    if (const auto* bits = std::get_if<BitRate>(&load)) {
        return second * bytes * 8 / static_cast<double>(bits->count());
    }
    const auto* messages = std::get_if<MessageRate>(&load);
    return messages != nullptr ? second / static_cast<double>(messages->count()) : 0;
}

unsigned host_index(std::string_view text) {
    const std::string name = canonical_name(text);
    for (unsigned index = 0; index < max_hosts; ++index) {
        if (name == host_name(index)) {
            return index;
        }
    }
    throw BadInput{"is not the name of a host"};
}

void describe_host(Schema& s, std::string_view name, unsigned& host, std::string_view description) {
    s.add(
        name, description, "host0, host1, ...", true, [&host](std::string_view text) { host = host_index(text); },
        [&host] { return host_name(host); });
}

void describe_hosts(Schema& s, std::string_view key, std::vector<unsigned>& hosts, std::string_view description) {
    s.add(
        key, description, "host0, host1, ..., a range such as host1-host16, a list of those, or all", false,
        [&hosts](std::string_view text) { hosts = hosts_in(text); }, [&hosts] { return toml_of(hosts); });
}

void describe_mtu(Schema& s, std::uint32_t& mtu, std::string_view description) {
    const auto set = [&mtu](std::string_view text) {
        const bool bare = text.find_first_not_of("0123456789 ") == std::string_view::npos;
        mtu = to_u32(Schema::read<Bytes>(std::string{text} + (bare ? "B" : ""), {256_B, 4_KiB}));
        if (!std::has_single_bit(mtu)) {
            throw BadInput{"is not a power of two"};
        }
    };
    s.add("mtu", description, "256, 512, 1024, 2048, 4096", false, set, [&mtu] { return std::to_string(mtu); });
}

}  // namespace rnicsim
