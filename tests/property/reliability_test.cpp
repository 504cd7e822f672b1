// RC under random operations, sizes, mistakes and faults. RNICSIM_SEEDS=N runs N seeds instead of a few.
#include <iostream>
#include <map>

#include "tests/property/trial.h"
#include "tests/support/user_blocks.h"

namespace rnicsim::test {
namespace {

void run_trials(const std::vector<std::string>& settings, ibv_rate static_rate = IBV_RATE_MAX) {
    const char* wanted = std::getenv("RNICSIM_SEEDS");
    const std::uint64_t last_seed = wanted != nullptr ? std::stoull(wanted) : 200;
    const ByteVector noise = random_bytes(2 * area::size);
    std::map<ibv_wc_status, int> endings;
    Bench bench{settings};
    bench.run([&] {
        for (std::uint64_t seed = 1; seed <= last_seed; ++seed) {
            INFO("seed " << seed);
            ++endings[Trial{bench, seed, noise, static_rate}.run()];
        }
    });
    for (const auto& [status, trials] : endings) {
        std::cout << trials << " ended with status " << status << '\n';
    }
    CHECK(endings.size() == 6);
    CHECK((bench.host(1).counter("early_packets") > 0) ==
          (bench.config().hosts.front().nic.recovery.name() == "selective"));
    CHECK(bench.host(0).counter("iommu_faults") + bench.host(1).counter("iommu_faults") == 0);
}

/// Each block of each host gets cycles of its own. A run has one configuration, so they are the same for all trials.
std::vector<std::string> random_cycles(std::uint64_t seed) {
    Random random{seed, "cycles"};
    std::vector<std::string> settings;
    for (const int host : {0, 1}) {
        for (const char* key : {"doorbell_interval_cycles", "wqe_interval_cycles", "cqe_interval_cycles", "rss_cycles",
                                "rss_interval_cycles", "pacing_cycles", "pacing_interval_cycles", "datapath_width"}) {
            settings.push_back(
                fmt::format("host.host{}.nic.{}={}", host, key, 4 + random.below(4U << random.below(8))));
        }
    }
    return settings;
}

std::vector<std::string> trimming_with(std::vector<std::string> settings) {
    settings.insert(settings.end(), {"fabric.topology=leaf_spine", "fabric.hosts_per_leaf=1", "fabric.spines=2",
                                     "fabric.uplink_rate=25Gbps", "link.pfc=false", "switch.trimming=true",
                                     "switch.queue_limit=10KiB"});
    return settings;
}

/// Takes another window and rate at each ACK and loss.
class ErraticControl final : public nic::RateControl {
public:
    explicit ErraticControl(const nic::BlockContext& context) : random_{context.random()} {}

    void on_ack(Time /*now*/, const nic::Acknowledgement& /*ack*/) override { change(); }
    void on_loss(Time /*now*/, nic::Loss /*loss*/) override { change(); }
    BitRate rate(Time /*now*/) override { return rate_; }
    [[nodiscard]] Bytes window() const override { return window_; }

private:
    void change() {
        window_ = Bytes{1 + random_.below(1U << random_.below(17))};
        rate_ = 1_Gbps * (5 + random_.below(150));
    }

    Random random_;
    Bytes window_ = 8_KiB;
    BitRate rate_ = 100_Gbps;
};

/// Rings at once, with or without BlueFlame, or leaves that to the timer.
class ErraticDoorbells final : public driver::DoorbellPolicy {
public:
    explicit ErraticDoorbells(const driver::BlockContext& context) : random_{context.random()} {}

    driver::Ringing on_post(const driver::Posting& posting, Time now) override {
        const Time delay = random_.chance(0.5) ? 1ns * static_cast<std::int64_t>(random_.below(2000)) : 0ns;
        return {now + delay, posting.can_use_blueflame && random_.chance(0.5)};
    }

private:
    Random random_;
};

}  // namespace

TEST_CASE("each RC message arrives once and in order or fails with the right status", "[property]") { run_trials({}); }

TEST_CASE("it does so through a switch and with tiny caches and buffers and a host that reorders", "[property]") {
    run_trials({"hosts=3", "memory.kind=chiplet", "pcie.lanes=4", "nic.translation_cache_entries=2",
                "nic.qp_cache_entries=1", "nic.wqe_prefetch=16", "nic.receive_prefetch=1", "nic.ack_interval=2",
                "nic.send_buffer=8KiB"});
}

TEST_CASE("it does so when WQEs and keys and CQs leave the chip and CQEs are compressed or carry payload",
          "[property]") {
    run_trials({"nic.send_wqe_cache_entries=2", "nic.receive_wqe_cache_entries=2", "nic.key_cache_entries=1",
                "nic.cq_cache_entries=1", "nic.cache_fetches=2", "nic.translation_cache_entries=2",
                "nic.atomic_slots=1", "host.host1.nic.parked_qps=1", "driver.scatter_to_cqe=all",
                "driver.cqe_compression=true", "nic.compression_timeout=3us"});
}

TEST_CASE("it does so over flits and an IOMMU and a small last-level cache or a far socket", "[property]") {
    run_trials({"pcie.generation=6", "pcie.tags=768", "pcie.max_payload=1KiB", "memory.iotlb_entries=2",
                "host.host0.memory.ddio_size=16KiB", "host.host1.memory.far_socket=true",
                "memory.other_load=1000Gbps"});
}

TEST_CASE("with selective repeat each message arrives once and completes in order", "[property]") {
    run_trials({"nic.recovery=selective"});
}

TEST_CASE("with selective repeat it does so when packets are sprayed over paths that differ", "[property]") {
    run_trials({"nic.recovery=selective", "nic.multipath=spray", "nic.spray_paths=4", "fabric.topology=leaf_spine",
                "fabric.hosts_per_leaf=1", "fabric.spines=3", "fabric.uplink_rate=20Gbps", "nic.parked_qps=4",
                "nic.translation_cache_entries=2", "nic.receive_prefetch=1", "nic.send_wqe_cache_entries=2",
                "driver.scatter_to_cqe=all", "memory.kind=chiplet"});
}

TEST_CASE("with selective repeat it does so with tiny bitmaps and a window and switches that trim", "[property]") {
    run_trials(trimming_with({"nic.recovery=selective", "nic.selective_bitmap=12", "nic.selective_rto_low=15us",
                              "nic.multipath=reps", "nic.congestion_control=nscc", "switch.routing=adaptive"}));
}

TEST_CASE("with go-back-N it does so with telemetry and switches that trim", "[property]") {
    run_trials(trimming_with({"nic.congestion_control=hpcc"}));
}

TEST_CASE("it does so when every block takes cycles and a rate limit holds", "[property]") {
    run_trials(random_cycles(1), IBV_RATE_40_GBPS);
}

TEST_CASE("it does so with other cycles and with windows and rates and doorbells that keep changing", "[property]") {
    register_block<ErraticControl>("erratic");
    register_block<ErraticDoorbells>("erratic");
    std::vector<std::string> settings = random_cycles(2);
    settings.insert(settings.end(), {"nic.congestion_control=erratic", "driver.doorbell_policy=erratic",
                                     "nic.wqe_prefetch=16", "nic.doorbell_buffer=2", "nic.qp_cache_entries=1"});
    run_trials(settings, IBV_RATE_40_GBPS);
}

}  // namespace rnicsim::test
