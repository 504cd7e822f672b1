#include "frontends/report/results.h"

#include <nlohmann/json.hpp>

#include "frontends/report/stored.h"

namespace rnicsim::cli {
namespace {

Json counters_of(const Scope& scope) {
    Json counters;
    for (const auto& [name, entry] : scope.counters.entries()) {
        counters[name] = entry.read();
    }
    return counters;
}

void add_fabric(System& system, Json& results) {
    results["fabric"]["lost_frames"] = system.network().lost_frames();
    for (const Scope& each : system.network().switches()) {
        results["switches"][each.name]["counters"] = counters_of(each);
    }
    for (const fabric::Fault* fault : system.faults().all()) {
        results["faults"][fault->params().name] = {{"matched", fault->matched()}, {"fired", fault->fired()}};
    }
}

void collect(const std::string& key, const Json& json, std::map<std::string, double>& numbers) {
    if (json.is_number()) {
        numbers[key] = json.get<double>();
    } else if (json.is_structured() && key != "queues" && !is_close_call(key, json)) {
        for (const auto& item : json.items()) {
            const std::string name = json.is_array() ? item.value().at("name").get<std::string>() : item.key();
            collect(key.empty() ? name : fmt::format("{}.{}", key, name), item.value(), numbers);
        }
    }
}

}  // namespace

Json results_of(System& system, const Workloads& workloads) {
    Json results{{"format_version", results_format_version}};
    for (const WorkloadKind* kind : workload_kinds().by_role()) {
        const KindFacts& facts = kind->facts;
        if (facts.role == KindFacts::Role::main) {
            results[facts.results] = Json::object();
        }
        for (const Workloads::Entry& entry : workloads.all()) {
            if (entry.kind->facts.table == facts.table) {
                results[facts.results][entry.name] = entry.workload->results();
            }
        }
    }
    for (std::size_t index = 0; index < system.config().hosts.size(); ++index) {
        results["hosts"][host_name(index)]["counters"] = counters_of(system.host(index).scope());
    }
    for (const auto& [host, driver] : workloads.ethernet_drivers()) {
        results["hosts"][host_name(host)]["ethernet"] = driver.results();
    }
    add_fabric(system, results);
    return results;
}

bool is_close_call(const std::string& key, const Json& json) {
    return key.ends_with(".close_call") && json.contains("contenders");
}

std::map<std::string, double> numbers_in(const Json& results) {
    std::map<std::string, double> numbers;
    for (const auto& kind : workload_kinds()) {
        for (const std::string& field : kind->omitted_zeros()) {
            for (const auto& workload : workloads_in(results, *kind).items()) {
                numbers[fmt::format("{}.{}.{}", kind->facts.results, workload.key(), field)] = 0;
            }
        }
    }
    collect("", results, numbers);
    return numbers;
}

std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace rnicsim::cli
