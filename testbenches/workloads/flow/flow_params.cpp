#include "testbenches/workloads/flow/flow_params.h"

#include <cmath>

#include <fmt/core.h>

#include <algorithm>

#include "driver/verbs/layout.h"
#include "driver/verbs/send_capacity.h"
#include "models/abi/commands.h"
#include "models/wire/ethernet.h"
#include "models/wire/psn.h"
#include "testbenches/system/config.h"

namespace rnicsim {
namespace {

/// Whether the driver can make a QP of the flow's type with these capacities.
bool has_rings(const FlowParams& flow, const ibv_qp_cap& capacities) {
    const ibv_qp_type type = flow.qp_type();
    return driver::granted_capacities(capacities, type, driver::send_operations_of(type)).has_value();
}

bool has_rings(const FlowParams& flow) {
    return has_rings(flow, flow.sender_capacities()) && has_rings(flow, flow.receiver_capacities());
}

}  // namespace

void FlowParams::describe(Schema& s) {
    describe_traffic(s);
    describe_memory(s);
    describe_queues(s);
    describe_pacing_and_moderation(s);
    describe_rules(s);
    describe_load_rules(s);
    describe_transport_rules(s);
}

void FlowParams::describe_traffic(Schema& s) {
    describe_name(s, name, "The flow's name in results and in --set. Required");
    pattern.describe(s);
    s.choice("op", op, {"write", "write_imm", "send", "send_imm", "read", "fetch_add", "compare_swap"},
             "The RDMA operation of each of the flow's requests. Required");
    verb.describe(s, "verb",
                  "The driver code that posts the flow's messages. A simulator with a verb of its own has more");
    s.choice("transport", transport, {"rc", "raw", "uc", "ud"},
             "The type of the flow's QPs. With raw, each message is a whole Ethernet frame, without FCS");
    s.choice("ip", ip, {"v4", "v6"}, "The version of IP that carries the flow's RoCE packets");
    size.describe(s, "size", {0_B, Bytes{abi::max_message}},
                  "The size of each message, or a weighted mix of sizes to draw from. Required");
    s.field("response", response, {0_B, Bytes{abi::max_message}},
            "If given, the receiver answers each message with a SEND of this size, and a request counts against "
            "flow.depth until its answer arrives");
    s.field("count", count, {1, 1'000'000'000'000},
            "Messages that each sending host posts, spread evenly over its QPs. A flow needs either count or duration");
    s.field("duration", duration, any_duration,
            "Time for which the senders keep posting, warmup included. A flow needs either count or duration");
    s.field("warmup", warmup, {0_ps, any_duration.max},
            "Time at the start of the flow that is not measured: messages that complete within it are left out of the "
            "results");
    s.choice("arrival", arrival, {"closed", "constant", "poisson"},
             "When requests are posted: whenever a QP has room (closed), or at the rate of flow.offered, with equal "
             "gaps (constant) or random ones (poisson)");
    describe_load(s, "offered", offered,
                  "The load that each sending host offers if flow.arrival is constant or poisson, in payload bits or "
                  "in messages a second");
    s.field("threads", threads, {1, 1024},
            "Threads on each sending host. Each has its own QPs and CQ, and a matching thread at the receiver");
    s.choice("completion", completion, {"poll", "event"},
             "How the flow's threads wait for completions: by spinning on their CQ (poll), or by arming it and "
             "sleeping (event)");
    s.choice("doorbells", doorbells, {"own", "shared"},
             "Whether each thread is a process, with doorbell registers of its own, or a host's threads are of one "
             "process and their QPs share its registers");
}

void FlowParams::describe_memory(Schema& s) {
    s.field(
        "buffer", buffer, {4_KiB, 16_GiB},
        "The most memory that one sender's messages are delivered into. If they would need more, they share buffers");
    s.field(
        "region", region, {4_KiB, Bytes{abi::max_region_bytes}},
        "If given, each WRITE or READ goes to a random page of a region of this size. Each receiver has one for each "
        "sender, divided among the threads");
    s.one_of("page_size", size_of_pages, {4_KiB, 2_MiB, 1_GiB},
             "The size of the pages of the flow's buffers and regions");
    s.flag("shared_word", shared_word, "Whether all atomics to one host act on one word. If not, each QP has its own");
    s.flag("device_memory", device_memory, "Whether the words of the atomics are in the memory of the receiver's NIC");
}

void FlowParams::describe_queues(Schema& s) {
    const Range<std::uint32_t> requests{1, driver::max_work_requests};
    s.field("qps", qps, {1, abi::max_qps},
            "QPs from each sending host to each of its receivers, divided among its threads. If not given, one for "
            "each thread");
    s.choice(
        "qp_choice", qp_choice, {"round_robin", "random", "zipf"},
        "How a thread chooses the next QP to post to: in turn or at random among those that have room, or by Zipf's "
        "law among all, waiting for the one that it has drawn");
    s.field("zipf_exponent", zipf_exponent, {0, 10},
            "With zipf, a thread's Nth QP gets a share of its messages that goes with N to the power of minus this");
    s.field("window", window, {1, 1U << 24U},
            "If given, the most requests that each thread has outstanding on all its QPs together");
    s.flag("wait_for_all", wait_for_all,
           "Whether a thread posts as much as flow.depth and flow.window allow, and then waits for all of it");
    s.field("depth", depth, requests,
            "The most requests that each of the flow's QPs has outstanding. More than a send queue holds, which is "
            "8192 for RC without inline data, is reduced");
    s.field("post_list", post_list, requests,
            "Requests posted in one call, with one doorbell. If flow.arrival is constant or poisson, a call posts only "
            "those that are due");
    s.field("signal_every", signal_every, requests,
            "One request in this many is signaled, that is, asks for a completion");
    s.field("inline", inline_size, {0_B, Bytes{abi::max_inline}},
            "Messages up to this size are sent inline, that is, copied into their WQE. For RC and UC more than 828B is "
            "reduced to that, and for UD the limit is 940B");
    s.field("max_rd_atomic", max_rd_atomic, {1, abi::max_rd_atomic},
            "The most READs or atomics that each QP has outstanding on the wire");
    s.field("rx_depth", rx_depth, requests,
            "Receives kept posted on each QP that takes messages, or the answers of flow.response");
    describe_mtu(s, mtu, "Path MTU of the flow's QPs: the most payload bytes in one packet");
    s.flag("relaxed_ordering", relaxed_ordering, "Whether the flow's memory regions ask for PCIe relaxed ordering");
    s.field("traffic_class", traffic_class, {0, 255},
            "The traffic class in the IP header of the flow's packets, which is the DSCP times 4. Its top three bits "
            "select the priority");
    s.field("first_psn", first_psn, {0, wire::Psn::mask},
            "The packet sequence number (PSN) that each of the flow's QPs starts with");
    s.field("timeout", timeout, {0, 31},
            "Exponent N of each QP's ACK timeout, which is 4.096 us * 2^N; 0 turns the timeout off");
    s.field("retry_count", retry_count, {0, 7},
            "How many times a QP retries after an ACK timeout or a sequence error before its request fails");
    s.field("rnr_retry", rnr_retry, {0, 7},
            "How many times a QP retries after an RNR NAK, which says that the receiver has no receive posted; 7 means "
            "without limit");
    s.field("min_rnr_timer", min_rnr_timer, {0, 31},
            "InfiniBand's code for how long a sender waits after an RNR NAK before it retries: 1 is 10 us, 12 is 640 "
            "us, and 0 is 655 ms");
}

void FlowParams::describe_pacing_and_moderation(Schema& s) {
    s.field("rate_limit", rate_limit, {1_kbps, 1600_Gbps},
            "The rate to which the NIC paces each of the flow's QPs, counted in bits of whole frames. It must be a "
            "whole number of kbps");
    s.field("max_burst", max_burst, {0_B, 1_GiB},
            "The most bytes that a QP with flow.rate_limit may send in one burst; 0 means the NIC's default");
    s.field("typical_packet", typical_packet, {0_B, Bytes{UINT16_MAX}},
            "The packet size by which the NIC converts flow.max_burst into a number of packets; 0 means 4096 B");
    driver::describe_moderation(s, moderation_count, moderation_period);
    s.field("adaptive_moderation", adaptive_moderation, {Frequency{250}, 1_MHz},
            "If given, each thread adjusts its CQ's moderation count and period every millisecond, aiming at this rate "
            "of completion events");
}

void FlowParams::describe_rules(Schema& s) {
    s.require(
        {"count", "duration"}, [this] { return count.has_value() != duration.has_value(); },
        "a flow needs either count or duration, and not both");
    s.require(
        {"warmup", "duration"}, [this] { return warmup < duration.value_or(never); },
        "warmup must be shorter than duration");
    s.require(
        {"arrival", "offered"}, [this] { return (arrival == Arrival::closed) == (offered.index() == 0); },
        R"(offered, such as "40Gbps" or "2Mpps", goes with arrival = "constant" or "poisson": give both or neither)");
    s.require(
        {"offered", "size"}, [this] { return !std::holds_alternative<BitRate>(offered) || size.largest() > 0_B; },
        "empty messages carry no bits: give offered in pps");
    s.require(
        {"threads", "qps"}, [this] { return threads <= qps; },
        "each thread needs a QP of its own: threads may be at most qps");
    s.require(
        {"post_list", "depth"}, [this] { return post_list <= depth; }, "post_list may be at most depth");
    s.require(
        {"signal_every", "depth"}, [this] { return signal_every <= depth; }, "signal_every may be at most depth");

    s.require(
        {"rate_limit"}, [this] { return rate_limit.value_or(1_kbps).count() % 1000 == 0; },
        "rate_limit must be a whole number of kbps");
    s.require(
        {"rate_limit", "op"}, [this] { return !rate_limit || !fetches(); },
        "a limit paces what its QP sends, which for a READ or an atomic is not the data");
    s.require(
        {"max_burst", "typical_packet", "rate_limit"},
        [this] { return rate_limit || max_burst + typical_packet == 0_B; },
        "max_burst and typical_packet need a rate_limit");
    s.require(
        {"moderation_period", "adaptive_moderation", "completion"},
        [this] { return completion == Completion::event || (moderation_period == Time{} && !adaptive_moderation); },
        "moderation delays only events, so it needs completion = \"event\"");
    s.require(
        {"inline"},
        [this] {
            return transport != Transport::ud || has_rings(*this, {1, 0, 1, 0, sender_capacities().max_inline_data});
        },
        "the WQE of a datagram also holds its address, and so less data; allowed: 0B to 940B");
    s.require(
        {"verb"}, [this] { return verb.is_default() || has_rings(fitted()); },
        "the WQEs of one message are more than a send queue holds");
    s.require(
        {"depth", "rx_depth", "qps", "threads"},
        [this] {
            const std::uint64_t each = at_once(uses_receives() ? std::max(depth, rx_depth) : depth);
            return (each * shape().wqes + responses_at_once()) * divide_up(qps, threads) * pattern.most_peers() <=
                   driver::max_cq_entries;
        },
        fmt::format("a thread's QPs times depth or rx_depth pass a CQ's limit of {} entries", driver::max_cq_entries));
}

void FlowParams::describe_load_rules(Schema& s) {
    s.require(
        {"post_list", "window"}, [this] { return post_list <= window.value_or(post_list); },
        "post_list may be at most window");
    s.require(
        {"signal_every", "post_list", "window"}, [this] { return !window || signal_every <= post_list; },
        "a window could fill with requests that ask for no completion; allowed: signal_every up to post_list");
    s.require(
        {"wait_for_all", "arrival"}, [this] { return !wait_for_all || arrival == Arrival::closed; },
        R"(an open loop does not wait; allowed: arrival = "closed")");
    s.require(
        {"region", "op", "verb"},
        [this] { return !region || ((op <= Op::write_imm || op == Op::read) && verb.is_default()); },
        "a region takes the addresses of plain WRITEs and READs; allowed: write, write_imm, read");
    s.require(
        {"region", "size", "threads"},
        [this] { return !region || region->count() / threads >= std::max(size.largest(), 4_KiB).count(); },
        "a region must have room for a message, and a page, for each thread");
    s.require(
        {"shared_word", "device_memory", "op"}, [this] { return !has_words_apart() || is_atomic(); },
        "shared_word and device_memory are for the words of atomics; allowed: fetch_add, compare_swap");
}

void FlowParams::describe_transport_rules(Schema& s) {
    s.require(
        {"verb", "op", "transport"}, [this] { return verb.is_default() || (op == Op::write && is_reliable()); },
        R"(a verb of your own stands in for the WRITEs of an RC flow; allowed: op = "write" with transport = "rc")");
    s.require(
        {"inline", "op"}, [this] { return !fetches() || inline_size == 0_B; },
        "a READ or an atomic has no data to put inline; allowed: 0B");
    s.require(
        {"op", "size"}, [this] { return !is_atomic() || (size.smallest() == 8_B && size.largest() == 8_B); },
        R"(an atomic acts on one word; allowed: size = "8B")");
    s.require(
        {"response", "op", "transport"}, [this] { return !response || (is_reliable() && uses_receives()); },
        R"(a response needs a request that the receiver sees, and that cannot be lost; allowed: transport = "rc" with send, send_imm or write_imm)");
    s.require(
        {"transport", "op"}, [this] { return transport != Transport::uc || !fetches(); },
        "UC has no READ and no atomics; allowed: write, write_imm, send, send_imm");
    s.require(
        {"transport", "op"}, [this] { return transport != Transport::ud || op == Op::send || op == Op::send_imm; },
        "UD can only send; allowed: send, send_imm");
    s.require(
        {"transport", "size", "mtu"}, [this] { return transport != Transport::ud || size.largest() <= Bytes{mtu}; },
        "a UD message is one packet; allowed: a size up to mtu");
    s.require(
        {"transport", "op"}, [this] { return !is_raw() || op == Op::send; },
        "a raw packet QP can only send; allowed: op = \"send\"");
    s.require(
        {"transport", "size"},
        [this] {
            return !is_raw() || (size.smallest() >= Bytes{wire::min_frame} && size.largest() <= Bytes{abi::max_frame});
        },
        "a raw message is an Ethernet frame; allowed: a size of 60B to 9216B");
    s.require(
        {"transport", "ip"}, [this] { return !is_raw() || ip == Ip::v4; },
        "a raw flow's frames carry no IP header; leave ip out");
    s.require(
        {"transport", "from", "to"}, [this] { return !is_raw() || !pattern.loops_back(); },
        "raw frames do not loop back: from and to must differ");
}

ibv_qp_type FlowParams::qp_type() const {
    constexpr std::array types{IBV_QPT_RC, IBV_QPT_RAW_PACKET, IBV_QPT_UC, IBV_QPT_UD};
    return types.at(static_cast<std::size_t>(transport));
}

std::uint8_t FlowParams::priority() const { return is_raw() ? 0 : wire::priority_of_class(traffic_class); }

std::uint32_t FlowParams::received_header() const {
    if (is_raw()) {
        return sizeof(wire::EthernetHeader);
    }
    return transport == Transport::ud ? sizeof(ibv_grh) : 0;
}

std::uint32_t FlowParams::largest_frame() const {
    constexpr std::uint32_t most_headers = 128;
    return is_raw() ? to_u32(size.largest()) : mtu + most_headers;
}

std::uint64_t FlowParams::quota_of(std::uint64_t qp, std::size_t receivers) const {
    const std::uint64_t all = std::uint64_t{qps} * receivers;
    return count ? *count / all + (qp < *count % all ? 1 : 0) : UINT64_MAX;
}

std::uint32_t FlowParams::at_once(std::uint32_t wanted) const {
    const std::uint64_t most =
        qp_choice == QpChoice::zipf ? count.value_or(wanted) : quota_of(0, pattern.least_fan_out());
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(wanted, most));
}

double FlowParams::most_on_each_qp() const {
    // By Zipf's law a thread waits for its first QP when the others are far from full.
    const std::uint64_t own_qps = qp_choice == QpChoice::zipf ? divide_up(qps, threads) * pattern.least_fan_out() : 1;
    double sum = 0;
    for (std::uint64_t rank = 1; rank <= own_qps; ++rank) {
        sum += std::pow(static_cast<double>(rank), -zipf_exponent);
    }
    return at_once(depth) * sum / static_cast<double>(own_qps);
}

double FlowParams::most_outstanding() const {
    const double own = most_on_each_qp();
    return window ? std::min(own, 1.0 * *window * threads / qps / static_cast<double>(pattern.least_fan_out())) : own;
}

ibv_qp_cap FlowParams::sender_capacities() const {
    const FlowVerb::Shape each = shape();
    return {at_once(depth) * each.wqes, response_receives(), 2, 1,
            std::max(to_u32(std::min(inline_size, size.largest())), each.inline_bytes)};
}

FlowParams FlowParams::fitted() const {
    FlowParams flow = *this;
    if (has_rings(flow)) {
        return flow;
    }
    flow.depth = 1;
    while (flow.inline_size > 0_B && !has_rings(flow)) {
        flow.inline_size -= 1_B;
    }
    std::uint32_t fits = 1;
    for (std::uint32_t step = std::bit_floor(depth); step > 0; step /= 2) {
        flow.depth = std::min(fits + step, depth);
        fits = has_rings(flow) ? flow.depth : fits;
    }
    flow.depth = fits;
    flow.post_list = std::min(post_list, fits);
    flow.signal_every = std::min(signal_every, fits);
    return flow;
}

ibv_qp_cap FlowParams::receiver_capacities() const {
    return {responses_at_once(), uses_receives() ? at_once(rx_depth) : 0, 1, 1,
            to_u32(std::min(inline_size, response.value_or(0_B)))};
}

}  // namespace rnicsim
