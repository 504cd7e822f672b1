#include "models/fabric/params.h"

#include <fmt/ranges.h>

namespace rnicsim::fabric {
namespace {

std::uint8_t priorities_in(std::string_view text) {
    unsigned bits = 0;
    for (const std::string& item : list_items(text)) {
        bits |= 1U << Schema::read<unsigned>(item, {0, wire::priorities - 1});
    }
    return static_cast<std::uint8_t>(bits);
}

std::string list_of_priorities(unsigned bits) {
    std::vector<int> listed;
    for (; bits != 0; bits &= bits - 1) {
        listed.push_back(std::countr_zero(bits));
    }
    return fmt::format("[{}]", fmt::join(listed, ", "));
}

EtsWeights ets_weights_in(std::string_view text) {
    const std::vector<std::string> items = list_items(text);
    EtsWeights weights{};
    if (items.size() > weights.size()) {
        throw BadInput{"has more weights than there are priorities"};
    }
    std::ranges::transform(items, weights.begin(), [](const std::string& item) {
        return Schema::read<std::uint8_t>(item, {0, 100});
    });
    return weights;
}

}  // namespace

void LinkParams::describe(Schema& s) {
    s.field("rate", rate, any_line_rate,
            "Line rate of each host's cable. Preambles and inter-frame gaps count against it");
    s.field("latency", latency, {1_ps, 1s}, "One-way latency of each cable, including the MAC and PHY at both ends");
    s.field("loss", loss, {0.0, 1.0}, "Probability that a frame is lost, applied on each cable that the frame crosses");
    s.flag("pfc", pfc, "Whether the ports of NICs and switches send and obey PFC pause frames");
    s.add(
        "lossless_priorities", "The priorities that PFC protects. The others drop what does not fit",
        "a list of priorities from 0 to 7", false,
        [this](std::string_view text) { lossless_priorities = priorities_in(text); },
        [this] { return list_of_priorities(lossless_priorities); });
    s.add(
        "ets_weights",
        "The share of each priority, from 0 on, at the ports of NICs and switches (ETS). Those with 0 or with no "
        "weight go before the others, the highest first",
        "a list of up to 8 numbers from 0 to 100", false,
        [this](std::string_view text) { ets_weights = ets_weights_in(text); },
        [this] { return ets_weights == EtsWeights{} ? "[]" : fmt::format("[{}]", fmt::join(ets_weights, ", ")); });
}

std::uint32_t TopologyParams::radix_for(std::size_t hosts) const {
    std::uint32_t least = 4;
    while (std::size_t{least} * least * least / 4 < hosts) {
        least += 2;
    }
    return radix.value_or(least);
}

void TopologyParams::describe(Schema& s) {
    s.choice("topology", kind, {"auto", "switch", "leaf_spine", "fat_tree", "file"},
             "How hosts are connected. With auto, two hosts are joined by one cable, and more than two by one switch");
    s.field("hosts_per_leaf", hosts_per_leaf, {1, 1024},
            "Hosts on each leaf switch of a leaf-spine topology. Hosts fill the leaves in the order of their numbers");
    s.field("spines", spines, {1, 64},
            "Spine switches in a leaf-spine topology. Each leaf has one cable to each spine");
    s.field("radix", radix, {2, 32},
            "Ports of each switch of a fat tree, which holds a quarter of its cube in hosts. If not given, the least "
            "from 4 on that holds them all");
    s.field(
        "uplink_rate", uplink_rate, any_line_rate,
        "Line rate of the cables between the switches of a leaf-spine or a fat tree. If not given, it is link.rate");
    s.add(
        "file", "The nodes and links for fabric.topology = file, in the format of HPCC and ConWeave",
        "a path, relative to the scenario", true, [this](std::string_view text) { file = text == "none" ? "" : text; },
        [this] { return file; });
    s.field("file_host_speedup", file_host_speedup, {0.001, 1000.0},
            "Multiplies the rate that fabric.file gives each host's link");
    s.field("file_uplink_speedup", file_uplink_speedup, {0.001, 1000.0},
            "Multiplies the rate that fabric.file gives each link between two switches");
    s.flag("reroute", reroute, "Whether switches route around a link that is down");
    s.field("reroute_delay", reroute_delay, {1ns, 1000s},
            "Time from a link going down or coming back until all switches have their new routes");
    s.require(
        {"radix"}, [this] { return radix.value_or(0) % 2 == 0; }, "radix must be even");
    s.require(
        {"topology", "file"}, [this] { return (kind == Kind::file) == !file.empty(); },
        "fabric.topology = \"file\" and fabric.file need each other");
}

void SwitchParams::describe(Schema& s) {
    const Range<double> any_alpha{1.0 / 1024, 1024.0};
    const Range<Bytes> any_size{0_B, 4_GiB};
    s.field("latency", latency, {0_ps, 1ms},
            "Forwarding latency of a switch: from a frame's last bit arriving until its first bit leaves an idle port");
    s.field("mtu", mtu, {68_B, Bytes{wire::max_frame}},
            "A switch drops a frame that has more than this many bytes after its Ethernet header and VLAN tags");
    s.field("buffer", buffer, {16_KiB, any_size.max},
            "Size of a switch's packet buffer, which all ports and priorities share. PFC headroom comes on top of it");
    s.field(
        "drop_alpha", drop_alpha, any_alpha,
        "Dynamic drop threshold on a lossy priority: an output queue may hold up to this multiple of the switch's free "
        "buffer");
    s.field("pause_alpha", pause_alpha, any_alpha,
            "Dynamic PFC threshold: a switch pauses one priority of an input port when that priority holds this "
            "multiple of the free buffer");
    s.field("queue_limit", queue_limit, {10_KiB, any_size.max},
            "A fixed limit beside the dynamic thresholds: a switch drops or trims beyond this much in a lossy output "
            "queue, and pauses beyond this much from a lossless input");
    s.field("resume_offset", resume_offset, any_size,
            "A switch resumes a paused priority when its bytes in the buffer fall this far below the pause "
            "threshold, or to zero");
    s.field("headroom", headroom, any_size,
            "PFC headroom: buffer reserved for each input port and priority, for frames that arrive after the "
            "switch has sent a pause. If not given, enough for the port's cable");
    s.flag("ecn", ecn,
           "Whether switches mark ECN-capable packets with Congestion Experienced as they leave a long queue");
    s.field("ecn_kmin", ecn_kmin, any_size,
            "ECN's Kmin: a switch marks no packet that leaves with at most this many bytes queued behind it");
    s.field("ecn_kmax", ecn_kmax, any_size,
            "ECN's Kmax: a switch marks every packet that leaves with more than this many bytes queued behind it");
    s.field("ecn_pmax", ecn_pmax, {0.0, 1.0},
            "ECN's Pmax: the probability of marking rises linearly from 0 at switch.ecn_kmin to this value at "
            "switch.ecn_kmax");
    s.flag("trimming", trimming,
           "Whether an RC packet that finds a lossy queue full is cut down to its headers and sent ahead, so that its "
           "loss is known at once");
    routing.describe(s, "routing",
                     "The block that chooses among a switch's shortest paths: by the flow's hash (ecmp), or by the "
                     "depth of their queues (adaptive)");
    s.require(
        {"ecn_kmin", "ecn_kmax"}, [this] { return ecn_kmin <= ecn_kmax; }, "ecn_kmin may be at most ecn_kmax");
}

}  // namespace rnicsim::fabric
