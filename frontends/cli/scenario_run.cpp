#include "frontends/cli/scenario_run.h"

#include <nlohmann/json.hpp>

#include "frontends/cli/exit_status.h"
#include "frontends/cli/huge_pages.h"
#include "frontends/cli/long_run_notices.h"
#include "frontends/cli/progress.h"
#include "frontends/report/program_results.h"
#include "frontends/report/usage.h"
#include "frontends/scenario/unused_settings.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {

namespace {

/// The times of a workload that has measured nothing read as zero, which must not pass for fast.
bool is_time_of_nothing(const std::string& key, const std::map<std::string, double>& numbers) {
    // Each kind of time, and the figure that is zero only if there was none of that kind.
    constexpr std::array kinds{std::pair{".latency_ns.", ".latency_ns.max"},
                               std::pair{".delivery_ns.", ".delivery_ns.max"},
                               std::pair{".round_trip_ns.", ".round_trip_ns.max"},
                               std::pair{".post_delay_ns.", ".latency_ns.max"},
                               std::pair{".stages.", ".latency_ns.max"},
                               std::pair{".causes_ns.", ".latency_ns.max"},
                               std::pair{".completion_ns.", ".completion_ns.max"},
                               std::pair{".slowdown.", ".slowdown.max"},
                               std::pair{".time_ns", ".latency_ns.max"}};
    for (const auto& [part, witness] : kinds) {
        if (const std::size_t at = key.rfind(part); at != std::string::npos) {
            const auto longest = numbers.find(key.substr(0, at) + witness);
            return longest != numbers.end() && longest->second == 0;
        }
    }
    return false;
}

}  // namespace

ScenarioRun::ScenarioRun(const Scenario& scenario, const std::optional<std::vector<std::string>>& recordings)
    : scenario_{scenario},
      unused_settings_{unused_settings(scenario, recordings)},
      system_{scenario.system},
      workloads_{system_, tables_},
      programs_{system_, scenario.exec, scenario.programs} {
    if (scenario.expectations.empty()) {
        return;
    }
    std::vector<std::string> keys;
    for (const auto& [key, value] : numbers_in(results())) {
        keys.push_back(key);
    }
    for (const Expectation& expectation : scenario.expectations) {
        const std::string& key = expectation.setting.key;
        const bool is_of_any_host =
            !scenario.programs.empty() && key.find(".pcie_bytes_per_message.") != std::string::npos;
        const bool is_known_later = comes_with_traffic(key) || is_of_any_host;
        if (!is_known_later && !std::binary_search(keys.begin(), keys.end(), key)) {
            reject(expectation.setting, "no such result; did you mean " + nearest(expectation.setting.key, keys) + "?");
        }
    }
}

void ScenarioRun::simulate(std::optional<std::uint64_t> most_packets) {
    try {
        run_all(most_packets);
    } catch (const Stuck& stuck) {
        throw Stuck{stuck.what() + programs_.account()};
    }
}

std::uint64_t ScenarioRun::packets() {
    std::uint64_t all = 0;
    for (std::size_t host = 0; host < scenario_.hosts; ++host) {
        all += system_.host(host).counter("tx_packets_phy") + system_.host(host).counter("loopback_packets");
    }
    return all;
}

void ScenarioRun::run_all(std::optional<std::uint64_t> most_packets) {
    ProgressLine line;
    TimeLeft time_left;
    HugePages huge_pages;
    LongRunNotices notices{system_, programs_};
    // A program that computes makes no events, so this is asked then too.
    const auto is_interrupted = [&] {
        if (started_ && ProgressLine::is_wanted() && notices.is_due()) {
            if (const std::string notice = notices.look(messages()); !notice.empty()) {
                line.clear();
                fmt::print(stderr, "{}", notice);
            }
        }
        return interrupted();
    };
    system_.kernel().set_quantum(1ms);
    system_.kernel().set_heartbeat([&] {
        if (scenario_.programs.empty() && line.is_due()) {
            line.show(progress(time_left));
        }
        huge_pages.catch_up();
        memory_.check();
        if (most_packets && packets() > *most_packets) {
            throw Stuck{fmt::format("it has sent more than {} packets", *most_packets)};
        }
        return !is_interrupted();
    });
    system_.run([&] {
        system_.faults().hold_clocks();
        time_left = {};
        workloads_.set_up();
        time_left = {};
        system_.faults().start_clocks();
        started_ = system_.now();
        if (scenario_.time_limit) {
            system_.limit_time(*scenario_.time_limit);
        }
        if (!scenario_.workloads.has_tables()) {
            // Programs may take a second to set up, and as long to end, which would dwarf their traffic.
            programs_.run({is_interrupted, [this] { start_measuring(); }, [this] { survey_.extend(); }});
            return;
        }
        start_measuring();
        workloads_.start();
        programs_.run({is_interrupted, [] {}, [] {}});
    });
    if (scenario_.workloads.has_tables()) {
        survey_.finish();
    }
}

void ScenarioRun::start_measuring() {
    if (system_.traffic_start() == never) {
        system_.mark_traffic_start();
        survey_.start();
    }
}

std::uint64_t ScenarioRun::messages() const {
    std::uint64_t all = programs_.messages();
    for (const Workloads::Entry& entry : workloads_.all()) {
        all += entry.workload->progress(system_.now() - *started_).messages;
    }
    return all;
}

std::string ScenarioRun::progress(const TimeLeft& time_left) const {
    if (!started_) {
        // Workloads are set up in turn, so those before the latest that has begun are done.
        double done = 0;
        for (double index = 0; const Workloads::Entry& entry : workloads_.all()) {
            const double own = entry.workload->share_set_up().value_or(0);
            done = own > 0 ? (index + own) / static_cast<double>(workloads_.all().size()) : done;
            ++index;
        }
        const std::string share = done > 0 ? fmt::format("{:.0f}%, ", 100 * done) : "";
        return fmt::format("setting up: {}{:.1f} ms simulated{}", share, to_ns(system_.now()) / 1e6,
                           time_left.after(done));
    }
    const Time elapsed = system_.now() - *started_;
    double done = 1;
    bool is_known = true;
    for (const Workloads::Entry& entry : workloads_.all()) {
        const Workload::Progress own = entry.workload->progress(elapsed);
        done = std::min(done, own.share_done.value_or(1));
        is_known &= own.share_done.has_value();
    }
    const std::string share = is_known ? fmt::format("{:.0f}%, ", 100 * done) : "";
    return fmt::format("running: {}{} messages, {:.3f} ms simulated{}", share, messages(), to_ns(elapsed) / 1e6,
                       time_left.after(is_known ? done : 0));
}

Json ScenarioRun::results() {
    Json results = results_of(system_, workloads_);
    add_programs(system_.config(), programs_, results);
    add_usage(survey_, results);
    if (!unused_settings_.empty()) {
        results["unused_settings"] = unused_settings_;
    }
    return results;
}

std::vector<std::string> ScenarioRun::failures(const Json& results) const {
    std::vector<std::string> lines = programs_.failures();
    const auto numbers = numbers_in(results);
    for (const Expectation& expectation : scenario_.expectations) {
        const Setting& line = expectation.setting;
        if (!numbers.contains(line.key) || is_time_of_nothing(line.key, numbers)) {
            lines.push_back(fmt::format("{}: {} has no value, since nothing was measured", line.origin, line.key));
        } else if (const double value = numbers.at(line.key); !expectation.holds_for(value)) {
            lines.push_back(fmt::format("{}: {} is {}, expected {}", line.origin, line.key, value, expectation.toml()));
        }
    }
    for (const bool is_main : {false, true}) {  // the main kind has the last lines
        for (const Workloads::Entry& entry : workloads_.all()) {
            if ((entry.kind->facts.role == KindFacts::Role::main) == is_main) {
                std::ranges::move(entry.workload->failures(scenario_.expectations), std::back_inserter(lines));
            }
        }
    }
    std::ranges::transform(lines, lines.begin(), printable);
    return lines;
}

}  // namespace rnicsim::cli
