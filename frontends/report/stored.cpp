#include "frontends/report/stored.h"

#include <fmt/core.h>

#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "frontends/report/results.h"
#include "sim/base/text.h"
#include "testbenches/workloads/kind.h"

namespace rnicsim::cli {
namespace {

bool is_empty_distribution(const Json& json) {
    return json.is_object() && json.contains("p50") && json.contains("max") && json.at("max") == 0;
}

void add_fields(const std::string& key, const Json& json, std::vector<std::pair<std::string, Json>>& fields) {
    if (json.is_number() || json.is_string()) {
        fields.emplace_back(key, json);
    }
    if (!json.is_structured() || is_empty_distribution(json) || is_close_call(key, json)) {
        return;
    }
    const bool has_no_times = json.contains("latency_ns") && is_empty_distribution(json.at("latency_ns"));
    for (const auto& item : json.items()) {
        if (json.is_array() && item.value().contains("name")) {
            Json rest = item.value();
            rest.erase("name");
            add_fields(fmt::format("{}.{}", key, item.value().at("name").get<std::string>()), rest, fields);
        } else if (!has_no_times || item.key() != "stages") {
            add_fields(fmt::format("{}.{}", key, item.key()), item.value(), fields);
        }
    }
}

/// What follows KIND.NAME in the key of a workload's field, or else the whole key. A workload's name may be anything,
/// so it must not be searched for words.
std::string_view after_workload_name(std::string_view key) {
    const std::size_t dot = key.find('.');
    const bool is_of_workload = std::ranges::any_of(
        workload_kinds(), [&](const auto& kind) { return kind->facts.results == key.substr(0, dot); });
    return is_of_workload ? key.substr(std::min(key.size(), key.find('.', dot + 1))) : key;
}

}  // namespace

Json read_stored(const std::filesystem::path& file, int format_version) {
    std::ifstream stream{file, std::ios::binary};
    if (!stream || std::filesystem::is_directory(file)) {
        throw BadInput{fmt::format("{}: cannot be read: {}", file.string(),
                                   std::generic_category().message(stream ? EISDIR : errno))};
    }
    Json json = Json::parse(stream, nullptr, false);
    if (!json.contains("format_version")) {
        throw BadInput{file.string() + ": is damaged, or was not written by rnicsim"};
    }
    if (json.at("format_version") != format_version) {
        throw BadInput{fmt::format("{}: has format version {}, and this rnicsim reads version {}", file.string(),
                                   json.at("format_version").dump(), format_version)};
    }
    return json;
}

std::vector<std::pair<std::string, Json>> fields_of(const Json& results) {
    std::vector<std::pair<std::string, Json>> fields;
    for (const auto& item : results.items()) {
        if (item.key() != "format_version" && item.key() != "queues" && item.key() != "unused_settings") {
            add_fields(item.key(), item.value(), fields);
        }
    }
    return fields;
}

bool is_status_count(std::string_view key) { return after_workload_name(key).starts_with(".status."); }

bool is_of_one_size(std::string_view key) { return after_workload_name(key).starts_with(".by_size."); }

std::optional<unsigned> host_of_resource(std::string_view name) {
    constexpr std::string_view host = "host";
    for (std::size_t at = 0; (at = name.find(host, at)) != std::string_view::npos;) {
        at += host.size();
        if (unsigned index = 0; std::from_chars(name.data() + at, name.data() + name.size(), index).ec == std::errc{}) {
            return index;
        }
    }
    return std::nullopt;
}

std::optional<unsigned> host_of_field(std::string_view key) {
    key = after_workload_name(key);
    const bool is_per_host = key.starts_with(".senders.") || key.starts_with("utilisation.") ||
                             (key.starts_with("hosts.") && key.find(".ethernet.") == std::string_view::npos);
    return is_per_host ? host_of_resource(key) : std::nullopt;
}

const Json& workloads_in(const Json& results, const WorkloadKind& kind) {
    const std::string& key = kind.facts.results;
    return kind.facts.role == KindFacts::Role::main ? results.at(key) : members_of(results, key);
}

std::string valid_utf8(const std::string& text) {
    return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

}  // namespace rnicsim::cli
