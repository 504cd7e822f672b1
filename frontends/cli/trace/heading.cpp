#include "frontends/cli/trace/heading.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/trace/event.h"
#include "frontends/scenario/scenario.h"

namespace rnicsim::cli {
namespace {

using KeyedTexts = decltype(TraceHeading::settings);

/// A reference is the same in every checkout, so each absolute path keeps only its last part.
std::string without_folders(std::string command) {
    constexpr std::string_view separators = " \t\n'\"=:;,<>|&()";
    for (std::size_t at = command.find('/'); at != std::string::npos; at = command.find('/', at + 1)) {
        if (at == 0 || separators.find(command[at - 1]) != std::string_view::npos) {
            const bool quoted = at > 0 && (command[at - 1] == '\'' || command[at - 1] == '"');
            const std::size_t end = command.find_first_of(quoted ? "'\"" : separators, at);
            command.replace(at, command.rfind('/', end) - at, "...");
            at += 3;
        }
    }
    return command;
}

bool is_path(std::string_view key) { return key == "profile" || key == "fabric.file" || key == "file" || key == "cdf"; }

/// The values as a heading stores them, with `prefix` before each key.
void add_values(KeyedTexts& settings, const std::string& prefix, const std::vector<Parameter>& parameters) {
    for (const Parameter& parameter : parameters) {
        std::string value = parameter.get();
        if (is_path(parameter.key)) {
            value = std::filesystem::path{value}.filename();
        } else if (parameter.key == "command") {
            value = without_folders(value);
        } else if (parameter.key != "name") {
            value = std::string{unquoted(value)};
        }
        if (parameter.key != "directory" && parameter.key != "charges" && parameter.key != "verdict.trials" &&
            !parameter.key.starts_with("record.")) {
            settings.emplace_back(prefix + parameter.key, value.empty() ? "none" : valid_utf8(value));
        }
    }
}

KeyedTexts keyed_settings_of(Scenario& scenario) {
    KeyedTexts settings;
    const Schema shared = schema_of(scenario);
    add_values(settings, "", shared.parameters());
    for (std::size_t host = 0; host < scenario.hosts; ++host) {
        add_values(settings, "host." + host_name(host) + '.',
                   changed_parameters(shared, schema_of(scenario.system.hosts[host])));
    }
    scenario.for_each_table([&](const std::string& kind, const std::string& name, const Schema& values) {
        add_values(settings, fmt::format("{}.{}.", kind, valid_utf8(name)), values.parameters());
    });
    return settings;
}

bool is_traced_figure_of_a_kind(const std::string& key) {
    return std::ranges::any_of(workload_kinds(), [&](const auto& kind) {
        return std::ranges::any_of(kind->facts.figures, [&](const Figure& figure) {
            return figure.is_in_traces && key.ends_with('.' + figure.field);
        });
    });
}

bool is_rate_or_latency(const std::string& key) {
    constexpr std::array endings{".goodput_gbps",    ".latency_ns.p50",    ".latency_ns.p99",
                                 ".delivery_ns.p99", ".round_trip_ns.p50", ".round_trip_ns.p99"};
    return key.find(".senders.host") == std::string::npos && !is_of_one_size(key) &&
           (std::ranges::any_of(endings, [&](std::string_view ending) { return key.ends_with(ending); }) ||
            is_traced_figure_of_a_kind(key));
}

/// The key and the value are JSON, since a name may hold anything.
std::string heading_line(std::string_view kind, const std::string& key, const Json& value) {
    return fmt::format("{}{} {}: {}\n", heading_mark, kind, Json(key).dump(), value.dump());
}

template <class Value>
void add_pair(std::vector<std::pair<std::string, Value>>& pairs, std::string_view text) {
    const Json object = Json::parse(fmt::format("{{{}}}", text));
    for (const auto& item : object.items()) {
        pairs.emplace_back(item.key(), item.value().get<Value>());
    }
}

}  // namespace

TraceHeading TraceHeading::of(Scenario scenario, StoredCharges charges, const Json* results, Time traffic_start) {
    TraceHeading heading{
        .settings = keyed_settings_of(scenario), .traffic_start = traffic_start, .charges = std::move(charges)};
    for (const auto& [key, value] : fields_of(results != nullptr ? *results : Json::object())) {
        if (value.is_number() && is_rate_or_latency(key)) {
            heading.results.emplace_back(valid_utf8(key), value.get<double>());
        }
    }
    return heading;
}

std::optional<TraceHeading> TraceHeading::read(const std::filesystem::path& file) {
    TraceReader reader{file};
    if (reader.format() != format_with_heading) {
        return std::nullopt;
    }
    const auto damage = [&] {
        return BadInput{fmt::format("{}:{}: is damaged; `rnicsim trace update` writes the reference again",
                                    file.string(), reader.number())};
    };
    TraceHeading heading;
    try {
        while (const auto line = reader.next_of_heading()) {
            std::string_view rest = *line;
            const std::string_view kind = take_word(rest);
            if (kind == "traffic") {
                heading.traffic_start = time_in_trace(rest);
            } else if (kind == "setting") {
                add_pair(heading.settings, rest);
            } else if (kind == "result") {
                add_pair(heading.results, rest);
            } else if (kind == "charges") {
                add_pair(heading.charges, rest);
                if (heading.charges.empty() || !exec::Charges::can_read(heading.charges.back().second)) {
                    throw damage();
                }
            }  // any other line is a later release's, or a remark
        }
    } catch (const Json::exception&) {
        throw damage();
    }
    return heading;
}

std::string TraceHeading::text() const {
    std::string text = fmt::format("{}\n", format_with_heading);
    for (const auto& [key, value] : settings) {
        text += heading_line("setting", key, value);
    }
    for (const auto& [key, value] : results) {
        text += heading_line("result", key, value);
    }
    for (const auto& [program, charged] : charges) {
        text += heading_line("charges", program, charged);
    }
    if (traffic_start != never) {
        text += fmt::format("{}traffic {}.{:03}\n", heading_mark, traffic_start / 1ns, (traffic_start % 1ns).count());
    }
    return text;
}

}  // namespace rnicsim::cli
