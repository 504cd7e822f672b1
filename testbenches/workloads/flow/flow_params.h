#pragma once

#include <infiniband/verbs.h>

#include "testbenches/workloads/common_params.h"
#include "testbenches/workloads/flow/flow_verb.h"
#include "testbenches/workloads/flow/pattern.h"
#include "testbenches/workloads/size_mix.h"

namespace rnicsim {

/// A `[[flow]]` table.
struct FlowParams {
    enum class Op : std::uint8_t { write, write_imm, send, send_imm, read, fetch_add, compare_swap };
    enum class Transport : std::uint8_t { rc, raw, uc, ud };
    enum class Ip : std::uint8_t { v4, v6 };  ///< In the order of their GIDs.
    enum class Arrival : std::uint8_t { closed, constant, poisson };
    enum class QpChoice : std::uint8_t { round_robin, random, zipf };
    enum class Doorbells : std::uint8_t { own, shared };
    enum class Completion : std::uint8_t { poll, event };

    std::string name;
    Pattern pattern;
    Op op = Op::write;
    BlockChoice verb{FlowVerb::registry()};
    Transport transport = Transport::rc;
    Ip ip = Ip::v4;
    SizeMix size;
    std::optional<Bytes> response;
    std::optional<std::uint64_t> count;
    std::optional<Time> duration;
    Time warmup{};
    Arrival arrival = Arrival::closed;
    Load offered;
    std::uint32_t depth = 128;
    std::optional<std::uint32_t> window;
    bool wait_for_all = false;
    std::uint32_t qps = 1;
    QpChoice qp_choice = QpChoice::round_robin;
    double zipf_exponent = 0.99;
    std::uint32_t threads = 1;
    Doorbells doorbells = Doorbells::own;
    std::uint32_t post_list = 1;
    std::uint32_t signal_every = 1;
    Bytes inline_size;
    Completion completion = Completion::poll;
    std::uint8_t max_rd_atomic = 16;
    std::uint32_t rx_depth = 512;
    std::uint32_t mtu = 4096;
    bool relaxed_ordering = false;
    std::uint8_t traffic_class = 0;
    std::uint32_t first_psn = 0;
    std::uint8_t timeout = 14;
    std::uint8_t retry_count = 7;
    std::uint8_t rnr_retry = 7;
    std::uint8_t min_rnr_timer = 12;
    Bytes buffer = 256_MiB;
    std::optional<Bytes> region;
    Bytes size_of_pages = 4_KiB;
    bool shared_word = false;
    bool device_memory = false;
    std::optional<BitRate> rate_limit;
    Bytes max_burst;
    Bytes typical_packet;
    std::uint16_t moderation_count = 0;
    Time moderation_period{};
    std::optional<Frequency> adaptive_moderation;

    void describe(Schema& s);

    [[nodiscard]] bool is_raw() const { return transport == Transport::raw; }
    [[nodiscard]] bool is_reliable() const { return transport == Transport::rc; }
    [[nodiscard]] bool is_atomic() const { return op > Op::read; }
    /// Whether the words of its atomics lie apart from the buffers of its threads.
    [[nodiscard]] bool has_words_apart() const { return shared_word || device_memory; }
    [[nodiscard]] bool has_one_qp_a_thread() const { return qps == threads && pattern.most_peers() == 1; }
    /// Whether `window` stops a thread before `depth` does.
    [[nodiscard]] bool is_held_by_window() const { return most_outstanding() < most_on_each_qp(); }
    /// The mean over its QPs.
    [[nodiscard]] double most_outstanding() const;
    /// Whether data comes back to the sender.
    [[nodiscard]] bool fetches() const { return op >= Op::read; }
    [[nodiscard]] bool uses_receives() const { return op != Op::write && !fetches(); }
    /// What its verb makes of each message.
    [[nodiscard]] FlowVerb::Shape shape() const;
    [[nodiscard]] ibv_qp_type qp_type() const;
    [[nodiscard]] std::uint8_t priority() const;
    [[nodiscard]] unsigned inline_flag(Bytes message) const {
        return message > 0_B && message <= inline_size ? unsigned{IBV_SEND_INLINE} : 0U;
    }
    /// What a receive holds before the bytes that are checked: a raw frame's Ethernet header, or UD's network header.
    [[nodiscard]] std::uint32_t received_header() const;
    [[nodiscard]] Bytes largest_receive() const { return size.largest() + Bytes{is_raw() ? 0 : received_header()}; }
    /// At least what the longest frame has.
    [[nodiscard]] std::uint32_t largest_frame() const;
    /// How many messages a sender's QP of this index sends.
    [[nodiscard]] std::uint64_t quota_of(std::uint64_t qp, std::size_t receivers) const;
    /// `wanted` requests on a QP at once, or fewer if it never has that many.
    [[nodiscard]] std::uint32_t at_once(std::uint32_t wanted) const;
    [[nodiscard]] std::uint32_t responses_at_once() const { return response ? at_once(depth) : 0; }
    /// The receives that the sender keeps posted for them.
    [[nodiscard]] std::uint32_t response_receives() const { return response ? at_once(rx_depth) : 0; }
    [[nodiscard]] ibv_qp_cap sender_capacities() const;
    [[nodiscard]] ibv_qp_cap receiver_capacities() const;
    /// The flow that runs: with no more inline data and no more depth than its send queues can have.
    [[nodiscard]] FlowParams fitted() const;

private:
    /// What `depth` alone allows, as a mean over its QPs.
    [[nodiscard]] double most_on_each_qp() const;
    void describe_traffic(Schema& s);
    void describe_memory(Schema& s);
    void describe_queues(Schema& s);
    void describe_pacing_and_moderation(Schema& s);
    void describe_rules(Schema& s);
    void describe_load_rules(Schema& s);
    void describe_transport_rules(Schema& s);
};

}  // namespace rnicsim
