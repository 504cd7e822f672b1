#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include "testbenches/workloads/flow/flow_kind.h"
#include "testbenches/workloads/support/result_fields.h"
#include "testbenches/workloads/support/summary_section.h"

namespace rnicsim {
namespace {

std::string heading_of(FlowParams flow) {
    Schema schema;
    flow.describe(schema);
    const auto bare = [&](std::string_view key) {
        std::string text = schema.find(key)->get();
        std::erase(text, '"');
        return text;
    };
    const std::string answer = flow.response ? " answered by " + bare("response") : "";
    const std::string pattern = flow.pattern.kind == Pattern::Kind::direct ? "" : ", " + bare("pattern");
    return fmt::format("flow {}: {} of {}{}, {} -> {}{}", toml_string(flow.name), bare("op"), bare("size"), answer,
                       bare("from"), bare("to"), pattern);
}

/// As in "relieving host0.cpu gains 52%, flow.a.depth 3%".
std::string trials_of(const Json& call) {
    std::vector<std::string> gains;
    for (const Json& trial : call.at("trials")) {
        gains.push_back(fmt::format("{} {}{}%{}", trial.at("name").get<std::string>(), gains.empty() ? "gains " : "",
                                    std::lround(100 * number_at(trial, "gain")),
                                    trial.contains("gain_alone") ? " jointly" : ""));
    }
    const double shortened_by = number_at(call, "shortened_by");
    return "relieving " + joined(gains) +
           (shortened_by > 1 ? fmt::format(", at 1/{:.0f} of the length", shortened_by) : "");
}

void add_close_call(SummarySection& section, const Json& call) {
    if (call.contains("trials")) {
        section.add("tried", trials_of(call));
    }
    if (call.contains("unsettled")) {
        constexpr std::size_t most = 3;
        std::vector<std::string> names = call.at("contenders");
        names.resize(std::min(names.size(), most));
        section.add("a close call", fmt::format("among {}; not settled, since {}", joined(names),
                                                call.at("unsettled").get<std::string>()));
    }
}

/// The rates of several flows add up only if they cover the same time. A flow that `has_company` therefore says how
/// long a time its rates cover.
void describe_flow(SummarySection& section, const Json& flow, bool has_company) {
    const Json& reduced = members_of(flow, "reduced");
    if (reduced.contains("depth")) {
        section.add("send queue", fmt::format("flow.depth was reduced to {}, the largest that the NIC allows",
                                              reduced.at("depth").dump()));
    }
    if (reduced.contains("inline_bytes")) {
        section.add("send queue", fmt::format("flow.inline was reduced to {}B, the largest that the NIC allows",
                                              reduced.at("inline_bytes").dump()));
    }
    std::vector<std::string> statuses;
    for (const auto& status : flow.at("status").items()) {
        statuses.push_back(fmt::format("{} {}", status.value().get<std::uint64_t>(), status.key()));
    }
    section.add("completions", statuses.empty() ? "none measured" : joined(statuses));
    const bool has_drops = flow.value("dropped", 0.0) > 0;
    if (has_drops) {
        section.add("dropped", fmt::format("{:.0f} messages did not reach the receiver", number_at(flow, "dropped")));
    }
    if (flow.at("messages") == 0) {
        return;
    }
    // Results without `sent_gbps` give what was sent as their goodput.
    const bool tells_both = flow.contains("sent_gbps");
    const std::string window = has_company && flow.contains("window_ns")
                                   ? fmt::format(", over {:.3f} us", number_at(flow, "window_ns") / 1e3)
                                   : "";
    section.add(has_drops && !tells_both ? "sent" : "goodput", rates_of(flow, "goodput_gbps", "rate_mpps") + window);
    if (const double together = flow.value("together_ns", 0.0); together > 0 && together != flow.at("window_ns")) {
        section.add("together", fmt::format("{:.5g} Gb/s, over the {:.3f} us in which all flows ran",
                                            number_at(flow, "together_gbps"), together / 1e3));
    }
    if (tells_both) {
        section.add("sent", rates_of(flow, "sent_gbps", "sent_mpps"));
    }
    section.add("bottleneck", fmt::format("{}, at {:.1f}%", flow.at("bottleneck").get<std::string>(),
                                          100 * number_at(flow, "bottleneck_utilisation")));
    add_close_call(section, members_of(flow, "close_call"));
    if (flow.contains("fairness")) {
        section.add("Jain's index",
                    fmt::format("{:.4f} over {} senders", number_at(flow, "fairness"), flow.at("senders").size()));
    }
    section.add("sender's CPU", fmt::format("{:.0f} cycles a message", number_at(flow, "cpu_cycles_per_message")));
    if (flow.contains("events_per_s")) {
        section.add("events", fmt::format("{:.0f} a second", number_at(flow, "events_per_s")));
    }
    section.add_times("latency", flow, "latency_ns");
    if (members_of(flow, "delivery_ns") != flow.at("latency_ns")) {  // they are the same for READs and atomics
        section.add_times("delivery", flow, "delivery_ns");
    }
    section.add_times("round trip", flow, "round_trip_ns");
    section.add_times("due to posted", flow, "post_delay_ns");
    section.add_stages(flow);
}

}  // namespace

void FlowKind::summarise(SummarySection& section, const std::string& name, const Json& all) const {
    if (const auto params = std::ranges::find(tables, name, &FlowParams::name); params != tables.end()) {
        section.title = heading_of(*params);
    }
    describe_flow(section, all.at(name), all.size() > 1);
}

std::vector<std::string> FlowKind::losses(const Json& results) const {
    std::vector<std::string> lines;
    for (const auto& status : results.at("status").items()) {
        if (status.key() != "IBV_WC_SUCCESS") {
            add_loss(lines, status.value(), "requests ended with " + status.key());
        }
    }
    add_loss(lines, results.at("wrong_messages"), "messages had wrong bytes");
    if (const double dropped = results.value("dropped", 0.0); dropped > 0) {
        lines.push_back(fmt::format("{} never arrived{}", part_of(dropped, results.at("messages"), "messages"),
                                    results.contains("sent_gbps") ? "" : "; its rates are of what was sent"));
    }
    if (results.at("messages") == 0) {
        lines.emplace_back("no message was measured");
    }
    return lines;
}

std::vector<std::string> FlowKind::omitted_zeros() const {
    std::vector<std::string> fields;
    for (int status = IBV_WC_SUCCESS; status <= IBV_WC_GENERAL_ERR; ++status) {
        fields.push_back(fmt::format("status.{}", status_name(static_cast<ibv_wc_status>(status))));
    }
    return fields;
}

}  // namespace rnicsim
