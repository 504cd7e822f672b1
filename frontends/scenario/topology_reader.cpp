#include "frontends/scenario/topology_reader.h"

#include <boost/pending/disjoint_sets.hpp>

#include "testbenches/system/config.h"

namespace rnicsim {
namespace {

/// The format is a stream of words, in which lines mean nothing. Reading stops at the counts, since the best-known
/// samples go on with more links and with prose.
class TopologyReader {
public:
    explicit TopologyReader(Lines lines) : lines_{std::move(lines)} {}

    fabric::TopologyFile read() {
        const std::uint64_t nodes = whole("the number of nodes", max_hosts + most_switches);
        if (constexpr std::size_t words_of_simai = 6;
            lines_.words().size() == words_of_simai &&
            std::isalpha(static_cast<unsigned char>(lines_.words().back().front())) != 0) {
            lines_.refuse(
                "is a topology of SimAI, whose GPUs have a link to an NVSwitch too; a host with two links is not "
                "modelled");
        }
        const std::uint64_t switches = whole("the number of switches", std::min(nodes, most_switches));
        const std::uint64_t links = whole("the number of links", most_links);
        if (nodes - switches < 2 || nodes - switches > max_hosts) {
            lines_.refuse("has {} hosts; allowed: 2 to {}", nodes - switches, max_hosts);
        }
        read_switches(nodes, switches);
        for (std::uint64_t link = 0; link < links; ++link) {
            place_ = fmt::format(" of link {} of {}", link + 1, links);
            read_link();
        }
        return finish();
    }

private:
    static constexpr std::uint64_t most_switches = 4096;
    static constexpr std::uint64_t most_links = 32768;

    struct Node {
        bool is_switch = false;
        std::optional<fabric::TopologyFile::Link> link;  ///< Of a host.
        std::uint64_t line = 0;
    };

    std::string_view word(const std::string& what) {
        if (next_ == lines_.words().size()) {
            next_ = 0;
            if (!lines_.next()) {
                lines_.refuse("ends before {}", what);
            }
        }
        return lines_.words()[next_++];
    }

    std::uint64_t whole(const std::string& what, std::uint64_t most) { return lines_.whole(word(what), what, most); }

    template <class T>
    T quantity(const std::string& what, Range<T> range) {
        const std::string_view text = word(what);
        try {
            return Schema::read(text, range);
        } catch (const BadInput& error) {
            lines_.refuse("{} is {}, which {}; allowed: {} to {}", what, shown(text), error.what(), to_text(range.min),
                          to_text(range.max));
        }
    }

    void read_switches(std::uint64_t nodes, std::uint64_t switches) {
        nodes_.resize(nodes);
        for (std::uint64_t index = 0; index < switches; ++index) {
            const std::uint64_t id = whole(fmt::format("the id of switch {} of {}", index + 1, switches), nodes - 1);
            if (std::exchange(nodes_[id].is_switch, true)) {
                lines_.refuse("lists switch {} twice", id);
            }
        }
    }

    void read_link() {
        fabric::TopologyFile::Link link;
        link.one = whole("the first node" + place_, nodes_.size() - 1);
        link.other = whole("the second node" + place_, nodes_.size() - 1);
        link.rate = quantity<BitRate>("the rate" + place_, {fabric::any_line_rate.min, fabric::fastest_in_file});
        link.latency = std::max(quantity<Time>("the delay" + place_, {0_ps, 1s}), 1_ps);
        link.loss = quantity<double>("the loss" + place_, {0, 1});
        if (link.one == link.other) {
            lines_.refuse("links node {} to itself", link.one);
        }
        if (nodes_[link.one].is_switch && nodes_[link.other].is_switch) {
            between_switches_.push_back(link);
            return;
        }
        if (nodes_[link.one].is_switch) {
            std::swap(link.one, link.other);
        }
        if (!nodes_[link.other].is_switch && nodes_.size() > 2) {
            lines_.refuse(
                "links nodes {} and {}, which are both hosts; that is modelled only if there are no other nodes",
                link.one, link.other);
        }
        for (const std::uint64_t id : {link.one, link.other}) {
            if (Node& node = nodes_[id]; !node.is_switch && node.link) {
                lines_.refuse(
                    "gives node {} a second link, after that of line {}; a host with two links is not modelled", id,
                    node.line);
            } else if (!node.is_switch) {
                node = {false, link, lines_.number()};
            }
        }
    }

    fabric::TopologyFile finish() {
        fabric::TopologyFile file;
        for (std::uint64_t id = 0; id < nodes_.size(); ++id) {
            const Node& node = nodes_[id];
            (node.is_switch ? file.switches : file.hosts).push_back(id);
            if (!node.is_switch && !node.link) {
                lines_.refuse_line(
                    1, fmt::format("node {} is a host, and none of the links that this line counts leads to it", id));
            }
            if (node.link && node.link->one == id) {
                file.links.push_back(*node.link);
            }
        }
        file.links.insert(file.links.end(), between_switches_.begin(), between_switches_.end());

        boost::disjoint_sets_with_storage<> parts{nodes_.size()};
        for (const fabric::TopologyFile::Link& link : file.links) {
            parts.union_set(link.one, link.other);
        }
        for (const std::uint64_t host : file.hosts) {
            if (parts.find_set(host) != parts.find_set(file.hosts.front())) {
                lines_.refuse_line(nodes_[host].line,
                                   fmt::format("no links lead from node {} to node {}", host, file.hosts.front()));
            }
        }
        return file;
    }

    Lines lines_;
    std::size_t next_ = 0;
    std::string place_;
    std::vector<Node> nodes_;
    std::vector<fabric::TopologyFile::Link> between_switches_;
};

}  // namespace

fabric::TopologyFile read_topology(Lines lines) { return TopologyReader{std::move(lines)}.read(); }

}  // namespace rnicsim
