#include "models/nic/params.h"

#include "models/abi/cqe.h"
#include "models/abi/registers.h"
#include "models/nic/blocks/cache_replacement.h"
#include "models/nic/blocks/coalescing_policy.h"
#include "models/nic/blocks/congestion_control.h"
#include "models/nic/blocks/moderation.h"
#include "models/nic/blocks/multipath.h"
#include "models/nic/blocks/rate_limiter.h"
#include "models/nic/blocks/recovery.h"
#include "models/nic/blocks/rss_unit.h"
#include "models/nic/blocks/send_scheduler.h"
#include "models/nic/blocks/wqe_handler.h"
#include "models/platform/nic_control.h"

namespace rnicsim::nic {
namespace {

struct ChoiceKey {
    std::string_view key;
    BlockChoice NicParams::*choice;
    std::string_view description;
};

constexpr auto choice_keys = std::to_array<ChoiceKey>({
    {"scheduler", &NicParams::scheduler,
     "The block that chooses which QP sends next. deficit is fair in bytes, and round_robin in packets"},
    {"cache_replacement", &NicParams::cache_replacement,
     "The block that chooses which line makes room in a full cache of contexts, keys or translations"},
    {"congestion_control", &NicParams::congestion_control,
     "The block that sets each QP's rate and window from congestion notifications, ACKs and losses"},
    {"recovery", &NicParams::recovery,
     "The block that decides which packets of an RC QP are sent again. go_back_n is plain RoCEv2, and selective is "
     "after IRN"},
    {"multipath", &NicParams::multipath,
     "The block that chooses a path for each packet of an RC QP, by its UDP source port"},
    {"moderation", &NicParams::moderation,
     "The block that decides when an armed CQ raises its event. count_or_period follows ibv_modify_cq"},
    {"coalescing_policy", &NicParams::coalescing_policy,
     "The block that decides how long a receive CQE stays open for more frames"},
    {"rate_limiter", &NicParams::rate_limiter, "The block that holds QPs to their rate limits"},
    {"rss", &NicParams::rss, "The block that hashes received frames and looks up their queues"},
});

}  // namespace

NicParams::NicParams()
    : scheduler{SendScheduler::registry()},
      cache_replacement{CacheReplacement::registry()},
      congestion_control{CongestionControl::registry()},
      recovery{Recovery::registry()},
      multipath{Multipath::registry()},
      moderation{Moderation::registry()},
      coalescing_policy{CoalescingPolicy::registry()},
      rate_limiter{RateLimiter::registry()},
      rss{RssUnit::registry()},
      wqe_handlers{WqeHandler::registry()} {}

void NicParams::describe(Schema& s) {
    s.field("device_id", device_id, {0, 0xfffe}, "PCI device id, which verbs report as vendor_part_id");
    describe_cycles(s);
    describe_sizes(s);
    describe_caches(s);
    describe_ack_timer(s);
    describe_features(s);
    for (const ChoiceKey& each : choice_keys) {
        (this->*each.choice).describe(s, each.key, each.description);
    }
    wqe_handlers.describe(s);
}

std::vector<std::pair<std::string, const BlockChoice*>> NicParams::choices() const {
    std::vector<std::pair<std::string, const BlockChoice*>> all;
    all.reserve(choice_keys.size());
    for (const ChoiceKey& each : choice_keys) {
        all.emplace_back(each.key, &(this->*each.choice));
    }
    return all;
}

void NicParams::describe_cycles(Schema& s) {
    s.field("clock", clock, any_clock, "Clock of the NIC's blocks, in which their cycles are counted");
    s.field("doorbell_cycles", doorbell, some_cycles, "Latency of decoding a doorbell");
    s.field("doorbell_interval_cycles", doorbell_interval, any_cycles,
            "The doorbell decoder takes one doorbell in this many cycles; 0 for no limit");
    s.field("wqe_cycles", wqe, some_cycles, "Latency of parsing a send or receive WQE that has arrived");
    s.field("wqe_interval_cycles", wqe_interval, any_cycles,
            "The WQE parser takes one send or receive WQE in this many cycles; 0 for no limit");
    s.field("lookup_cycles", lookup, some_cycles, "Latency of a packet's context and key lookup, in each direction");
    s.field("send_packet_cycles", send_packet, some_cycles, "The send engine takes one packet in this many cycles");
    s.field("send_pipeline_cycles", send_pipeline, some_cycles,
            "Latency from the arrival of a packet's payload over PCIe until the packet is at the port");
    s.field("receive_packet_cycles", receive_packet, some_cycles,
            "The receive engine takes one packet in this many cycles");
    s.field("receive_pipeline_cycles", receive_pipeline, some_cycles,
            "Latency from a packet's arrival at the port until its context lookup begins");
    s.field("ack_cycles", ack, some_cycles, "Latency from the execution of a request until its ACK is at the port");
    s.field("cqe_cycles", cqe, some_cycles, "Latency from a completion until the write of its CQE begins");
    s.field("cqe_interval_cycles", cqe_interval, any_cycles,
            "The completion engine writes one CQE in this many cycles; 0 for no limit");
    s.field("rss_cycles", rss_latency, any_cycles, "Latency of hashing a received frame and looking up its queue");
    s.field("rss_interval_cycles", rss_interval, any_cycles,
            "The RSS unit takes one frame in this many cycles; 0 for no limit");
    s.field("pacing_cycles", pacing, any_cycles, "Latency that the rate limiter adds to each packet of a paced QP");
    s.field("pacing_interval_cycles", pacing_interval, any_cycles,
            "The rate limiter takes one packet of a paced QP in this many cycles; 0 for no limit");
    s.field("datapath_width", datapath_width, {0, 1U << 16U},
            "Bytes of a frame that the send and the receive datapath each move in a cycle; 0 for no limit");
    s.field("processing_units", processing_units, {1, 64},
            "How many units work on send WQEs. Each QP is given to the next in turn when it first sends");
    s.field("unit_wqe_cycles", unit_wqe, any_cycles,
            "A processing unit takes one send WQE in this many cycles; 0 for no limit");
    s.field("unit_gather_cycles", unit_gather, any_cycles,
            "What a processing unit takes more for each data segment whose payload is to be read from memory");
    s.field("atomic_cycles", atomic, any_cycles, "For how long an atomic keeps its lock after it has read its word");
    s.field("device_memory_cycles", device_memory_access, some_cycles, "Latency of a read of device memory");
}

void NicParams::describe_sizes(Schema& s) {
    s.field("wqe_prefetch", wqe_prefetch, {abi::max_wqe_blocks, 1024},
            "How many 64 B blocks of WQEs a send queue reads ahead of the one that it sends");
    s.field("receive_prefetch", receive_prefetch, {1, 1024},
            "How many WQEs a receive queue reads ahead of the messages that need them");
    s.field("send_buffer", send_buffer, {1_KiB, 64_MiB},
            "Room for packets between the scheduler and the wire, for each priority");
    s.field("receive_buffer", receive_buffer, {8_KiB, 1_GiB},
            "Room for frames between the wire and PCIe. A frame that does not fit is dropped");
    s.flag("buffer_per_priority", buffer_per_priority,
           "Whether each priority has a receive buffer of its own, with its own pauses and turns, or all share one");
    s.field("pause_threshold", pause_threshold, {1_B, 1_GiB},
            "Fill of the receive buffer above which the NIC sends pause frames");
    s.field("resume_threshold", resume_threshold, {0_B, 1_GiB},
            "Fill of the receive buffer at which the NIC lets a paused sender resume");
    s.field("doorbell_buffer", doorbell_buffer, {1, 1U << 20U},
            "How many doorbells may wait for the decoder or their QP's context before the NIC holds off MMIO writes");
    s.field("parked_qps", parked_qps, {0, abi::max_qps},
            "How many QPs' packets may wait aside for a miss, a receive WQE or an atomic while those of others go on");
    s.field("atomic_slots", atomic_slots, {1, 1U << 20U},
            "Size of the lock table. Atomics whose addresses have the same slot wait for one another");
    s.field("device_memory", device_memory, {0_B, Bytes{abi::bar_size - abi::device_memory_in_bar}},
            "Memory on the chip that software can allocate and register");
    s.require(
        {"device_memory"}, [this] { return to_u32(device_memory) % page_size == 0; },
        "device_memory must be a multiple of 4KiB");
    s.rule({"pause_threshold", "receive_buffer"}, [this] {
        return pause_threshold < receive_buffer
                   ? ""
                   : "pause_threshold (" + to_text(pause_threshold) + ") must be less than receive_buffer (" +
                         to_text(receive_buffer) + ")";
    });
    s.rule({"resume_threshold", "pause_threshold"}, [this] {
        return resume_threshold < pause_threshold
                   ? ""
                   : "resume_threshold (" + to_text(resume_threshold) + ") must be less than pause_threshold (" +
                         to_text(pause_threshold) + ")";
    });
}

void NicParams::describe_caches(Schema& s) {
    s.field("qp_cache_entries", qp_cache_entries, {1, abi::max_qps},
            "How many QP contexts of nic.qp_context_size the chip holds. It holds fewer of those that nic.recovery "
            "makes larger");
    s.field("qp_context_size", qp_context_size, {16_B, Bytes{platform::context_slot_bytes}},
            "Size of a QP context, which a cache miss reads from host memory and an eviction writes back");
    s.field("translation_cache_entries", translation_cache_entries, {1, 1U << 24U},
            "How many address translations the chip holds, each for eight pages of a region");
    s.field("cache_fetches", cache_fetches, {1, 1024},
            "How many misses, of all the caches together, are served at once");
    s.field("key_cache_entries", key_cache_entries, {0, abi::max_mkeys},
            "How many memory keys the chip holds; 0 for all");
    s.field("cq_cache_entries", cq_cache_entries, {0, abi::max_cqs}, "How many CQ contexts the chip holds; 0 for all");
    s.field("send_wqe_cache_entries", send_wqe_cache_entries, {0, 1U << 24U},
            "How many send WQEs the chip holds, from their arrival until their requests complete; 0 for all");
    s.field("receive_wqe_cache_entries", receive_wqe_cache_entries, {0, 1U << 24U},
            "How many of the receive WQEs that it has read ahead the chip holds; 0 for all");
}

void NicParams::describe_ack_timer(Schema& s) {
    s.choice("ack_timer", ack_timer, {"adaptive", "coarse", "exact"},
             "How long an RC QP waits for an ACK: by ConnectX's default, with early resends and a least timeout "
             "(adaptive); as ConnectX does with those turned off (coarse); or for the QP's own timeout (exact)");
    s.field(
        "least_timeout", least_timeout, {1, 31},
        "With the adaptive timer, the least exponent that a QP's timeout is taken to have. It then waits twice that");
    s.field(
        "first_adaptive_timeout", first_adaptive_timeout, {1us, 1s},
        "With the adaptive timer, the wait before the first resend. The time that has passed then doubles with each");
    s.field("coarse_timer_lag", coarse_timer_lag, {0, 2},
            "With the coarse timer, the share of a timeout by which the first of a series comes late");
}

void NicParams::describe_features(Schema& s) {
    s.field("ack_interval", ack_interval, {1, 65536},
            "Inside a long RC message, one packet in this many asks for an ACK. The last packet always does");
    s.flag("raw_loopback", raw_loopback, "Whether the frames of raw packet QPs also reach this NIC's own flow rules");
    s.field("cnp_interval", cnp_interval, {0_ps, 1s},
            "The least time between two congestion notifications (CNPs) that one QP sends");
    s.field("cnp_priority", cnp_priority, {0, 7}, "The priority on which congestion notifications are sent");
    s.flag("event_on_nonempty_arm", event_on_nonempty_arm,
           "Whether arming a CQ raises an event at once if it holds completions that came after its last event");
    s.field("coalescing_count", coalescing_count, {1, abi::max_coalesced},
            "How many received frames fill a coalesced CQE");
    s.field("coalescing_timeout", coalescing_timeout, {1ns, 1s},
            "How long the first frame of a coalesced CQE waits for others to join it");
    s.field("compression_timeout", compression_timeout, {1ns, 1ms},
            "How long the first CQE of a compressed run waits for others to join it");
    s.field("rate_limit_entries", rate_limit_entries, {2, 65535},
            "Size of the rate-limit table, whose entry 0 stands for no limit");
    s.flag("pace_all_transports", pace_all_transports,
           "Whether RC, UC and UD QPs can be given a rate limit, as raw packet QPs can");
    s.flag("pacing_counts_overhead", pacing_counts_overhead,
           "Whether a rate limit counts each frame's FCS, preamble and inter-frame gap");
    s.field("pacing_burst", pacing_burst, {1_B, 1_GiB}, "The burst size of a rate limit that does not give its own");
    s.field("pacing_tick", pacing_tick, {0_ps, 1s},
            "Paced QPs are released only at multiples of this time; 0 for any time");
    s.field("pacing_catch_up", pacing_catch_up, {0_ps, 1000s},
            "How much lateness a paced QP may make up for, after other traffic has kept it from sending");
}

}  // namespace rnicsim::nic
