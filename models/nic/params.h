#pragma once

#include "sim/base/registry.h"

namespace rnicsim::nic {

struct NicParams {
    enum class AckTimer : std::uint8_t { adaptive, coarse, exact };

    NicParams();

    std::uint16_t device_id = 4123;
    Frequency clock = 1000_MHz;
    Cycles doorbell = 20_cycles;
    Cycles doorbell_interval = 5_cycles;
    Cycles wqe = 20_cycles;
    Cycles wqe_interval = 4_cycles;
    Cycles lookup = 30_cycles;
    Cycles send_packet = 6_cycles;
    Cycles send_pipeline = 60_cycles;
    Cycles receive_packet = 6_cycles;
    Cycles receive_pipeline = 60_cycles;
    Cycles ack = 20_cycles;
    Cycles cqe = 30_cycles;
    Cycles cqe_interval = 4_cycles;
    Cycles rss_latency = 10_cycles;
    Cycles rss_interval = 4_cycles;
    Cycles pacing = 4_cycles;
    Cycles pacing_interval = 4_cycles;
    std::uint32_t datapath_width = 128;
    std::uint32_t processing_units = 8;
    Cycles unit_wqe = 70_cycles;
    Cycles unit_gather = 19_cycles;
    Cycles atomic = 60_cycles;
    Cycles device_memory_access = 60_cycles;
    std::uint32_t wqe_prefetch = 32;
    std::uint32_t receive_prefetch = 64;
    std::uint32_t ack_interval = 64;
    Bytes send_buffer = 64_KiB;
    Bytes receive_buffer = 512_KiB;
    Bytes pause_threshold = 256_KiB;
    Bytes resume_threshold = 192_KiB;
    bool buffer_per_priority = true;
    bool raw_loopback = false;

    std::uint32_t qp_cache_entries = 2048;
    Bytes qp_context_size = 256_B;
    std::uint32_t translation_cache_entries = 16384;
    std::uint32_t key_cache_entries = 4096;
    std::uint32_t cq_cache_entries = 4096;
    std::uint32_t send_wqe_cache_entries = 640;
    std::uint32_t receive_wqe_cache_entries = 16384;
    std::uint32_t cache_fetches = 40;
    std::uint32_t parked_qps = 4096;
    std::uint32_t atomic_slots = 4096;
    Bytes device_memory = 128_KiB;
    std::uint32_t doorbell_buffer = 64;

    AckTimer ack_timer = AckTimer::adaptive;
    std::uint8_t least_timeout = 16;
    Time first_adaptive_timeout = 3800us;
    double coarse_timer_lag = 0.85;

    Time compression_timeout = 256ns;
    Time cnp_interval = 4us;
    std::uint8_t cnp_priority = 6;
    bool event_on_nonempty_arm = true;
    std::uint8_t coalescing_count = 4;
    Time coalescing_timeout = 2048ns;
    std::uint16_t rate_limit_entries = 128;
    bool pace_all_transports = false;
    bool pacing_counts_overhead = false;
    Bytes pacing_burst = 4_KiB;
    Time pacing_tick{};
    Time pacing_catch_up = 1ms;

    BlockChoice scheduler;
    BlockChoice cache_replacement;
    BlockChoice congestion_control;
    BlockChoice recovery;
    BlockChoice multipath;
    BlockChoice moderation;
    BlockChoice coalescing_policy;
    BlockChoice rate_limiter;
    BlockChoice rss;
    BlockSettings wqe_handlers;

    void describe(Schema& s);
    /// Each of the choices above, with its key.
    [[nodiscard]] std::vector<std::pair<std::string, const BlockChoice*>> choices() const;

private:
    void describe_cycles(Schema& s);
    void describe_sizes(Schema& s);
    void describe_caches(Schema& s);
    void describe_ack_timer(Schema& s);
    void describe_features(Schema& s);
};

}  // namespace rnicsim::nic
