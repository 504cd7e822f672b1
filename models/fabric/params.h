#pragma once

#include "models/wire/ethernet.h"
#include "sim/base/schema.h"

namespace rnicsim::fabric {

struct LinkParams {
    BitRate rate = 100_Gbps;
    Time latency = 150ns;
    double loss = 0;
    bool pfc = true;

    void describe(Schema& s) {
        s.field("rate", rate, {1_Mbps, 1600_Gbps}, "Line rate, preamble and gap included");
        s.field("latency", latency, {1_ps, 1s}, "One way: the cable, and the MAC and PHY at both ends");
        s.field("loss", loss, {0.0, 1.0}, "Probability that a frame is lost, on each cable that it crosses");
        s.flag("pfc", pfc, "Whether the ports of NICs and switches send and obey PFC pause frames");
    }
};

struct TopologyParams {
    enum class Kind : std::uint8_t { by_hosts, one_switch, leaf_spine };

    Kind kind = Kind::by_hosts;
    std::uint32_t hosts_per_leaf = 16;
    std::uint32_t spines = 4;
    std::optional<BitRate> uplink_rate;

    void describe(Schema& s) {
        s.choice("topology", kind, {"auto", "switch", "leaf_spine"},
                 "With auto, two hosts share a cable and more share a switch");
        s.field("hosts_per_leaf", hosts_per_leaf, {1, 1024}, "In a leaf-spine, hosts fill the leaves in order");
        s.field("spines", spines, {1, 64}, "In a leaf-spine, each leaf has a cable to each of these");
        s.field("uplink_rate", uplink_rate, {1_Mbps, 1600_Gbps},
                "Line rate between leaves and spines. If not given, link.rate");
    }
};

struct SwitchParams {
    Time latency = 400ns;
    Bytes mtu{wire::max_frame};
    Bytes buffer = 16_MiB;
    double drop_alpha = 1;
    double pause_alpha = 0.125;
    Bytes resume_offset = 16_KiB;
    std::optional<Bytes> headroom;
    bool ecn = true;
    Bytes ecn_kmin{5'000};
    Bytes ecn_kmax{200'000};
    double ecn_pmax = 0.01;

    void describe(Schema& s) {
        const Range<double> any_alpha{1.0 / 1024, 1024.0};
        const Range<Bytes> any_size{0_B, 4_GiB};
        s.field("latency", latency, {0_ps, 1ms}, "From a frame's last bit in to its first bit out, at an idle port");
        s.field("mtu", mtu, {68_B, Bytes{wire::max_frame}},
                "A frame with more than this after its Ethernet header and tags is dropped");
        s.field("buffer", buffer, {16_KiB, any_size.max}, "Shared by all ports and priorities, without the headroom");
        s.field("drop_alpha", drop_alpha, any_alpha,
                "Without PFC, an output queue may hold this many times the free buffer");
        s.field("pause_alpha", pause_alpha, any_alpha,
                "With PFC, a priority of an input is paused when it holds this many times the free buffer");
        s.field("resume_offset", resume_offset, any_size, "It resumes this far below that threshold, or when empty");
        s.field("headroom", headroom, any_size,
                "Of each input and priority, for what arrives while it is paused. If not given, enough for its cable");
        s.flag("ecn", ecn, "Whether ECN-capable packets are marked as they leave a long queue");
        s.field("ecn_kmin", ecn_kmin, any_size, "With up to this much queued behind it, no packet is marked");
        s.field("ecn_kmax", ecn_kmax, any_size, "With more than this, every one is");
        s.field("ecn_pmax", ecn_pmax, {0.0, 1.0}, "Between the two, the probability rises in a line to this");
        s.rule({"ecn_kmin", "ecn_kmax"},
               [this] { return ecn_kmin <= ecn_kmax ? "" : "ecn_kmin may be at most ecn_kmax"; });
    }
};

}  // namespace rnicsim::fabric
