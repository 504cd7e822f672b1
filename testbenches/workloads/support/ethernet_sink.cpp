#include "testbenches/workloads/support/ethernet_sink.h"

#include <nlohmann/json.hpp>

#include "driver/eth/eth_driver.h"
#include "driver/verbs/verbs_driver.h"
#include "testbenches/workloads/support/rate.h"
#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim {

EthernetSink::EthernetSink(System& system, unsigned host)
    : system_{system}, host_{host}, usage_{system.host(host).scope(), [this](const Gauge& gauge) {
                                               return is_on_the_way(gauge);
                                           }} {
    const HostConfig& config = system.host(host).config();
    Counters& counters = system.host(host).scope().counters;
    for (std::uint32_t queue = 0; queue < config.eth.queues_for(config.cpu.cores); ++queue) {
        queue_counters_.emplace_back(
            counters.declare(
                fmt::format("rx{}_packets", queue),
                "Frames that the Ethernet driver passed up the stack from the receive queue with this number"),
            counters.declare(fmt::format("rx{}_bytes", queue),
                             "Bytes, without FCS, that the Ethernet driver passed up the stack from the receive queue "
                             "with this number"));
    }
}

EthernetSink::~EthernetSink() = default;

void EthernetSink::set_up() {
    Host& host = system_.host(host_);
    driver_ = std::make_unique<driver::EthDriver>(
        host.kernel_verbs().core(), host.config().eth, host.config().cpu.cores,
        [this](std::uint32_t queue, ByteView frame, const driver::FrameInfo& /*info*/) {
            ++queue_counters_[queue].first;
            queue_counters_[queue].second += frame.size();
            bytes_ += frame.size();
            latest_size_ = length_of(frame);
            note_thread();
        },
        [this] { note_thread(); });
    for (const std::uint32_t queue : driver_->work_queues()) {
        host.scope().journeys.observe(JourneyLog::receive_side(queue), [this](const Journey& journey) {
            if (times_.latency.count() == 0) {
                usage_.begin();
                first_delivery_ = system_.now();
            }
            times_.add(journey, host_);
            if (journey.posted < first_arrival_) {
                first_arrival_ = journey.posted;
                first_on_the_wire_ = wire::line_size(latest_size_) / system_.config().link_of(host_).rate;
            }
            last_delivery_ = std::max(last_delivery_, journey.polled());
            finishers_.wake_all(system_.now());
        });
    }
}

void EthernetSink::start() {
    Host& host = system_.host(host_);
    if (const driver::EthParams& params = host.config().eth; params.rss_weights_at) {
        host.spawn("rewriting the RSS table", [this, &params] {
            system_.sleep(*params.rss_weights_at);
            driver::required(driver::Result<bool>{driver_->set_weights(params.rss_weights)},
                             "eth: rewrite the indirection table");
        });
    }
}

void EthernetSink::finish() {
    for (const std::uint32_t queue : driver_->work_queues()) {
        while (system_.host(host_).scope().journeys.under_way(JourneyLog::receive_side(queue)) > 0) {
            finishers_.wait(system_.kernel().current(), "the Ethernet driver to take the last frames");
        }
    }
    usage_.end(last_delivery_ - first_delivery_);  // senders notice the end of their traffic only later
}

bool EthernetSink::is_on_the_way(const Gauge& gauge) const {
    const HostConfig& config = system_.host(host_).config();
    for (std::uint32_t queue = 0; queue < config.eth.queues_for(config.cpu.cores); ++queue) {
        if (gauge.resource == "cpu" && gauge.part == Gauges::core(queue)) {
            return true;
        }
    }
    constexpr std::array servers{
        "nic.datapath.receive", "nic.rss", "nic.receive_engine", "nic.wqe", "nic.cqe", "pcie.up", "memory.bandwidth"};
    return std::ranges::count(servers, gauge.name()) > 0;
}

const Readings::Reading* EthernetSink::bottleneck() const {
    constexpr double always = 0.95;
    const Host& host = system_.host(host_);
    // A busy core may keep up, by taking more frames at a time. It falls behind only when its queue runs out of
    // buffers, which a slow NIC never brings about; that fills the receive buffer instead.
    const bool cores_lag = host.counter("out_of_buffer") > 0;
    const bool nic_lags = host.counter("tx_pause_ctrl_phy") + host.counter("rx_discards_phy") > 0;
    const Readings::Reading* busiest = nullptr;
    for (const Readings::Reading& each : usage_.all()) {
        if ((each.gauge->resource == "cpu" ? cores_lag : nic_lags && !cores_lag) && each.share >= always &&
            (busiest == nullptr || each.share > busiest->share)) {
            busiest = &each;
        }
    }
    return busiest;
}

void EthernetSink::note_thread() {
    if (const Thread* thread = &system_.kernel().current(); std::ranges::find(threads_, thread) == threads_.end()) {
        threads_.push_back(thread);
    }
}

Time EthernetSink::cpu_time() const {
    Time sum{};
    for (const Thread* thread : threads_) {
        sum += thread->computed();
    }
    return sum;
}

Json EthernetSink::results() const {
    const SystemConfig& config = system_.config();
    const std::uint64_t frames = times_.latency.count();
    const Rate rate = Rate::of({static_cast<double>(frames), static_cast<double>(bytes_)}, span());
    const double cycles = to_cycles(to_ns(cpu_time()), config.hosts[host_].cpu.clock);
    Json json{{"frames", frames},
              {"bytes", bytes_},
              {"duration_ns", to_ns(span())},
              {"goodput_gbps", rate.gbps},
              {"rate_mpps", rate.mpps},
              {"cpu_cycles_per_frame", mean_over(cycles, static_cast<double>(frames))},
              {"latency_ns", distribution_of(times_.latency)}};
    for (const Stage stage :
         {Stage::steering, Stage::placement, Stage::coalescing, Stage::cqe_write, Stage::interrupt, Stage::poll}) {
        json["stages"].push_back(stage_of(config, times_, stage));
    }
    json["dropped"] = sent_ - std::min(sent_, frames);
    if (const Readings::Reading* limit = bottleneck()) {
        json["bottleneck"] = usage_.name_of(*limit);
        json["bottleneck_utilisation"] = limit->share;
    }
    return json;
}

}  // namespace rnicsim
