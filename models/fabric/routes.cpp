#include "models/fabric/routes.h"

#include <utility>

namespace rnicsim::fabric {

Routes::Routes(std::vector<std::vector<Port>> ports, std::size_t hosts, std::size_t links)
    : ports_{std::move(ports)}, homes_(hosts), is_down_(links), tables_(ports_.size()) {
    for (std::uint32_t at = 0; at < ports_.size(); ++at) {
        for (std::uint32_t port = 0; port < ports_[at].size(); ++port) {
            if (leads_to_host(at, port)) {
                homes_[ports_[at][port].neighbour] = {at, port};
            }
        }
    }
}

bool Routes::set_link(std::size_t link, bool up) {
    if (is_up(link) == up) {
        return false;
    }
    is_down_[link] = !up;
    links_down_ = up ? links_down_ - 1 : links_down_ + 1;
    tables_.assign(ports_.size(), {});
    is_in_tree_.clear();
    return true;
}

template <class Reach>
void Routes::explore(std::uint32_t root, std::vector<std::uint16_t>& distances, Reach reach) const {
    distances[root] = 0;
    std::vector<std::uint32_t> reached{root};
    for (std::size_t next = 0; next < reached.size(); ++next) {
        const std::uint32_t at = reached[next];
        for (const Port& port : ports_[at]) {
            if (!port.leads_to_host && is_up(port.link) && distances[port.neighbour] == unreachable) {
                distances[port.neighbour] = static_cast<std::uint16_t>(distances[at] + 1);
                reached.push_back(port.neighbour);
                reach(port.link);
            }
        }
    }
}

const std::vector<std::uint16_t>& Routes::distances_to(std::uint32_t target) const {
    std::vector<std::uint16_t>& distances = tables_[target].distances;
    if (distances.empty()) {
        distances.assign(ports_.size(), unreachable);
        explore(target, distances, [](std::uint32_t /*link*/) {});
    }
    return distances;
}

std::span<const std::uint32_t> Routes::ports_to(std::uint32_t at, std::size_t host) const {
    const Home& home = homes_[host];
    if (home.at == at) {
        return {&home.port, 1};
    }
    std::vector<std::vector<std::uint32_t>>& known = tables_[home.at].ports;
    known.resize(ports_.size());
    if (known[at].empty()) {
        const std::vector<std::uint16_t>& distances = distances_to(home.at);
        for (std::uint32_t index = 0; index < ports_[at].size(); ++index) {
            const Port& port = ports_[at][index];
            if (!port.leads_to_host && is_up(port.link) && distances[port.neighbour] < distances[at]) {
                known[at].push_back(index);
            }
        }
    }
    return known[at];
}

bool Routes::floods(std::uint32_t at, std::uint32_t port) const {
    if (is_in_tree_.empty()) {
        is_in_tree_.resize(is_down_.size());
        std::vector<std::uint16_t> distances(ports_.size(), unreachable);
        // The last switch is one of the top tier. Each part that is cut off from it gets a tree of its own.
        for (auto root = static_cast<std::uint32_t>(ports_.size()); root-- > 0;) {
            if (distances[root] == unreachable) {
                explore(root, distances, [this](std::uint32_t link) { is_in_tree_[link] = true; });
            }
        }
    }
    return leads_to_host(at, port) || is_in_tree_[ports_[at][port].link];
}

}  // namespace rnicsim::fabric
