#include "testbenches/workloads/collective/collective.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "testbenches/workloads/support/client_server.h"
#include "testbenches/workloads/support/rate.h"
#include "testbenches/workloads/support/result_fields.h"

namespace rnicsim::collective {

void Collective::set_up() {
    try {
        for (unsigned rank = 0; rank < group_.plan.shape.ranks; ++rank) {
            ranks_.emplace_back(group_, rank);
        }
        Rank::connect(ranks_);
    } catch (const std::system_error& error) {
        throw std::runtime_error{fmt::format("collective {}: {}", toml_string(group_.params.name), error.what())};
    }
}

void Collective::start() {
    group_.begin();
    judge_.begin();
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
        const auto run = [this, rank] {
            ranks_[rank].run();
            if (!verdict_ && group_.times.count() == group_.params.count) {
                verdict_ = judge_.conclude();
            }
        };
        const std::string name = fmt::format("collective \"{}\", rank {}", group_.params.name, rank);
        group_.threads.push_back(&group_.system.host(group_.params.hosts[rank]).spawn(name, run));
    }
}

Workload::Progress Collective::progress(Time /*elapsed*/) const {
    double done = 0;
    for (const Rank& rank : ranks_) {
        done += rank.operations_done() / static_cast<double>(ranks_.size());
    }
    return {std::accumulate(group_.chunks.begin(), group_.chunks.end(), std::uint64_t{0}) / 2,
            done / static_cast<double>(group_.params.count)};
}

std::uint64_t Collective::failed() const { return group_.error ? group_.params.count - group_.times.count() : 0; }

Json Collective::results() const {
    const Plan& plan = group_.plan;
    const Histogram& times = group_.times;
    const double gbps = mean_over(8 * static_cast<double>(plan.size().count()), times.mean_ns());
    const Verdict verdict = verdict_.value_or(Verdict{});
    Json json{{"op", op_names.at(static_cast<std::size_t>(plan.shape.op))},
              {"algorithm", algorithm_names.at(static_cast<std::size_t>(plan.shape.algorithm))},
              {"ranks", plan.shape.ranks},
              {"size_bytes", plan.size().count()},
              {"chunk_bytes", plan.largest_message().count()},
              {"operations", times.count()},
              {"failed", failed()},
              {"errors", Json::object()},
              {"wrong_chunks", group_.wrong_chunks},
              {"duration_ns", to_ns(group_.critical_path.until - group_.began)},
              {"time_ns", times.mean_ns()},
              {"algorithm_gbps", gbps},
              {"bus_gbps", gbps * plan.bus_factor()},
              {"latency_ns", distribution_of(times)},
              {"critical_path", {{"host", verdict.host}, {"resource", verdict.resource}}},
              {"bottleneck", verdict.resource},
              {"bottleneck_utilisation", verdict.utilisation}};
    if (group_.error) {
        json["errors"][status_name(*group_.error)] = 1;
    }
    for (std::size_t leg = 0; leg < leg_names.size(); ++leg) {
        if (static_cast<Leg>(leg) != Leg::compute) {
            json["stages"].push_back(
                {{"name", leg_names.at(leg)},
                 {"ns", Histogram::mean_ns(group_.critical_path.legs.at(leg).count(), times.count())}});
        }
    }
    return json;
}

std::vector<std::string> Collective::failures(const std::vector<Expectation>& expectations) const {
    std::vector<std::string> lines;
    fail_unless_expected(fmt::format("collectives.{}.failed", group_.params.name), failed(), expectations, lines);
    if (group_.wrong_chunks > 0) {
        lines.push_back(fmt::format("collective {}: {} chunks of the results had wrong bytes",
                                    toml_string(group_.params.name), group_.wrong_chunks));
    }
    return lines;
}

std::map<unsigned, std::uint64_t> Collective::messages_by_host() const {
    std::map<unsigned, std::uint64_t> messages;
    for (std::size_t rank = 0; rank < group_.chunks.size(); ++rank) {
        messages[group_.params.hosts[rank]] = group_.chunks[rank];
    }
    return messages;
}

}  // namespace rnicsim::collective
