#include "frontends/report/program_summary.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "sim/base/text.h"

namespace rnicsim::cli {
namespace {

void add_completions(SummarySection& section, const Json& subject) {
    section.add("completions",
                fmt::format("{} succeeded, {} failed", subject.at("messages").dump(), subject.at("failed").dump()));
}

void add_latency(SummarySection& section, const Json& subject) {
    if (subject.at("messages") != 0) {
        section.add_times("latency", subject, "latency_ns");
        section.add_stages(subject);
    }
}

/// A program may have hundreds, so the terminal shows none.
SummarySection qp_section(const std::string& program, const std::string& index, const Json& qp) {
    SummarySection section{.key = fmt::format("programs.{}.qps.{}", program, index),
                           .title = fmt::format("program {}: QP {:#x}", toml_string(program), qp.value("number", 0U)),
                           .is_printed = false};
    section.title += qp.contains("host") ? " of " + qp.at("host").get<std::string>() : "";
    add_completions(section, qp);
    add_latency(section, qp);
    return section;
}

/// As in "4 QPs on host1".
std::string places_of(const Json& qps) {
    std::set<std::string> hosts;
    for (const Json& qp : qps) {
        hosts.insert(qp.at("host").get<std::string>());
    }
    return fmt::format("{} QP{} on {}", qps.size(), qps.size() == 1 ? "" : "s",
                       hosts.size() == 1 ? *hosts.begin() : fmt::format("{} hosts", hosts.size()));
}

std::string spread_over(const Json& qps) {
    std::vector<std::uint64_t> messages;
    std::ranges::transform(qps, std::back_inserter(messages),
                           [](const Json& qp) { return qp.at("messages").get<std::uint64_t>(); });
    std::ranges::sort(messages);
    return fmt::format("min {}  p50 {}  max {}  messages", messages.front(), messages[(messages.size() - 1) / 2],
                       messages.back());
}

/// Those of its own limits that only a program has, if they take a share of its time that is worth knowing.
std::string own_time_of(const Json& program) {
    constexpr double visible = 0.05;
    std::vector<std::string> parts;
    for (const char* use : {"computation", "locks", "registration", "waiting"}) {
        if (const double share = program.at("utilisation").value(use, 0.0); share >= visible) {
            parts.push_back(fmt::format("{} {:.1f}%", use, 100 * share));
        }
    }
    return joined(parts);
}

SummarySection totals_section(const std::string& name, const Json& program) {
    const Json& qps = program.at("qps");
    SummarySection section{.key = "programs." + name,
                           .title = fmt::format("program {}: {}", toml_string(name), places_of(qps))};
    add_completions(section, program);
    if (qps.size() > 1) {
        section.add("on each QP", spread_over(qps));
    }
    if (program.at("messages") > 1) {  // a lone message has a latency, but no rate
        const double paused = number_at(program, "paused_ns");
        section.add(program.contains("sent_gbps") ? "sent" : "goodput",
                    fmt::format("{}, over {:.3f} us{}", rates_of(program, "goodput_gbps", "rate_mpps"),
                                number_at(program, "window_ns") / 1e3,
                                paused > 0 ? fmt::format(", without {:.3f} ms of pauses", paused / 1e6) : ""));
        section.add("bottleneck", fmt::format("{}, at {:.1f}%", program.at("bottleneck").get<std::string>(),
                                              100 * number_at(program, "bottleneck_utilisation")));
        if (const std::string own = own_time_of(program); !own.empty()) {
            section.add("its own time", own);
        }
    }
    add_latency(section, program);
    return section;
}

/// More would bury what the programs themselves have printed. One that has sent next to nothing has only said hello.
void print_only_the_busiest(std::vector<SummarySection>& totals, const std::vector<double>& messages) {
    constexpr std::size_t most = 2;
    std::multimap<double, std::size_t, std::greater<>> busiest;
    for (std::size_t index = 0; index < totals.size(); ++index) {
        busiest.emplace(messages[index], index);
    }
    std::size_t printed = 0;
    std::size_t last = 0;
    for (const auto& [count, index] : busiest) {
        totals[index].is_printed = printed < most && count >= busiest.begin()->first / 100;
        if (totals[index].is_printed) {
            ++printed;
            last = std::max(last, index);
        }
    }
    if (printed < totals.size()) {
        totals[last].note =
            fmt::format("{} of {} programs that sent; the report and results.json have all", printed, totals.size());
    }
}

}  // namespace

std::vector<SummarySection> program_sections(const Json& results) {
    std::vector<SummarySection> totals;
    std::vector<double> messages;
    std::vector<SummarySection> of_qps;
    for (const auto& program : members_of(results, "programs").items()) {
        const Json& qps = program.value().at("qps");
        const bool has_totals = program.value().contains("messages");
        if (has_totals) {
            totals.push_back(totals_section(program.key(), program.value()));
            messages.push_back(number_at(program.value(), "messages"));
        }
        // Even a lone QP has one, for a comparison with results that lack totals.
        for (const auto& qp : qps.items()) {
            of_qps.push_back(qp_section(program.key(), qp.key(), qp.value()));
        }
    }
    print_only_the_busiest(totals, messages);
    std::ranges::move(of_qps, std::back_inserter(totals));
    return totals;
}

}  // namespace rnicsim::cli
