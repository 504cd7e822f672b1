#include "testbenches/workloads/traffic/flow_log.h"

#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim::traffic {
namespace {

std::string exact_ns(Time time) { return fmt::format("{}.{:03}", time / 1ns, (time % 1ns).count()); }

}  // namespace

FlowLog::FlowLog(const TrafficParams& params, const SystemConfig& system, const Workload::FileOpener& open)
    : params_{params}, system_{system}, table_{open(params.name + ".flows.csv")}, times_{open("fct.txt")} {
    table_ << "id,from,to,priority,bytes,start_ns,completion_ns,alone_ns,slowdown,status\n";
}

std::string FlowLog::address_of(unsigned host) const {
    using enum TrafficParams::FctFormat;
    const std::uint64_t node = system_.node_of_host(host);
    if (params_.fct_format == conweave ||
        (params_.fct_format == by_file && params_.reading->source.format == Format::conweave)) {
        return std::to_string(node);
    }
    return fmt::format("{:08x}", 0x0b00'0001 + 0x100 * node);
}

void FlowLog::add(const Delivery& ended, std::optional<Time> alone) {
    const Transfer& flow = ended.flow;
    const bool is_timed = ended.status == IBV_WC_SUCCESS && alone;
    const std::uint8_t priority =
        wire::priority_of_class(params_.connections.options(wire::class_of_priority(flow.priority)).traffic_class);
    table_ << fmt::format(
        "{},{},{},{},{},{},{},{},{},{}\n", flow.id, host_name(flow.from), host_name(flow.to), priority,
        flow.size.count(), exact_ns(flow.start), exact_ns(ended.completion), alone ? exact_ns(*alone) : "",
        is_timed ? fmt::format("{:.4f}", to_ns(ended.completion) / to_ns(*alone)) : "", status_name(ended.status));
    if (is_timed) {
        const auto whole_ns = [](Time time) { return std::chrono::round<std::chrono::nanoseconds>(time).count(); };
        times_ << fmt::format("{} {} {} {} {} {} {} {}\n", address_of(flow.from), address_of(flow.to),
                              ended.source_port, flow.port, flow.size.count(),
                              whole_ns(params_.reading->source.origin + flow.start), whole_ns(ended.completion),
                              whole_ns(*alone));
    }
}

}  // namespace rnicsim::traffic
