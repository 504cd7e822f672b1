#include "testbenches/system/faults.h"

#include "models/fabric/cable.h"
#include "testbenches/system/system.h"

namespace rnicsim {

Faults::Installed::Installed(Faults& owner, fabric::FaultParams params)
    : fault{std::move(params), owner.system_.config().seed},
      cables{owner.system_.network().wiring().cables_of(fault.params())},
      hosts{owner.system_.network().wiring().hosts_of(fault.params())},
      alarm{owner.system_.kernel().queue(), [this, &owner] { owner.update_link(*this); }, Alarm::Kind::timer} {}

const fabric::Fault& Faults::add(fabric::FaultParams params) {
    params.name = params.name.empty() ? std::to_string(added_) : params.name;
    Schema schema;
    params.describe(schema);
    for (const Parameter& parameter : schema.parameters()) {
        try {
            if (const std::string value = parameter.get(); !value.empty()) {
                parameter.set(value);  // which checks its range
            }
        } catch (const BadInput& error) {
            throw BadInput{fmt::format("fault {}: {} {}; allowed: {}", params.name, parameter.key, error.what(),
                                       parameter.allowed)};
        }
    }
    for (const Rule& rule : schema.rules()) {
        if (const std::string problem = rule.problem(); !problem.empty()) {
            throw BadInput{fmt::format("fault {}: {}: {}", params.name, joined(rule.keys), problem)};
        }
    }
    if (const auto miss = system_.network().wiring().check(params)) {
        throw BadInput{fmt::format("fault {}: {}: {}", params.name, miss->key, miss->problem)};
    }
    ++added_;
    Installed& entry = installed_.emplace_back(*this, std::move(params));
    if (begun_) {
        install(entry);
    }
    return entry.fault;
}

void Faults::set_enabled(const fabric::Fault& fault, bool enabled) {
    for (Installed& entry : installed_) {
        if (&entry.fault == &fault) {
            entry.fault.set_enabled(enabled);
            update_link(entry);
        }
    }
}

void Faults::clear() {
    for (Installed& entry : installed_) {
        entry.fault.set_enabled(false);
        update_link(entry);
    }
    for (const Installed& entry : installed_) {
        for (const std::size_t cable : entry.cables) {
            system_.network().cable(cable).detach_faults();
        }
    }
    installed_.clear();
    groups_.clear();
}

std::vector<const fabric::Fault*> Faults::all() const {
    std::vector<const fabric::Fault*> faults;
    for (const Installed& entry : installed_) {
        faults.push_back(&entry.fault);
    }
    return faults;
}

void Faults::begin() {
    if (!std::exchange(begun_, true)) {
        for (Installed& entry : installed_) {
            install(entry);
        }
    }
}

void Faults::start_clocks() { set_origins(system_.now()); }

void Faults::set_origins(Time origin) {
    for (Installed& entry : installed_) {
        entry.fault.set_origin(origin);
        for (const std::size_t cable : entry.cables) {
            system_.network().cable(cable).on_window_moved();
        }
        update_link(entry);
    }
}

void Faults::install(Installed& entry) {
    entry.fault.set_origin(system_.now());
    fabric::FaultGroup* group = nullptr;
    if (entry.fault.params().hits_frames()) {
        group = &groups_[{entry.fault.aim(), entry.cables}];
        group->add(entry.fault);
    }
    for (const std::size_t cable : entry.cables) {
        system_.network().cable(cable).attach(entry.fault, group);
    }
    for (const std::size_t host : entry.hosts) {
        system_.host(host).inject_firmware_failures([this, host](abi::Opcode command) { return fails(host, command); });
    }
    entry.alarm.wake_by(system_.now());  // not at once, so that the caller can still hold the clocks
}

void Faults::update_link(Installed& entry) {
    if (!begun_ || entry.fault.params().kind != fabric::FaultParams::Kind::link_down) {
        return;
    }
    const bool down = entry.fault.is_active(system_.now());
    if (!std::exchange(entry.link_is_down, down) && down) {
        entry.fault.count_outage();
    }
    for (const std::size_t cable : entry.cables) {
        system_.network().update_link(cable);
    }
    entry.alarm.cancel();
    entry.alarm.wake_by(entry.fault.next_change(system_.now()));
}

/// Runs on the firmware's thread, so commands queue behind one that is slow.
bool Faults::fails(std::size_t host, abi::Opcode command) {
    bool failed = false;
    Time delay{};
    for (Installed& entry : installed_) {
        if (std::binary_search(entry.hosts.begin(), entry.hosts.end(), host) &&
            entry.fault.hits(system_.now(), command)) {
            failed = failed || entry.fault.params().kind == fabric::FaultParams::Kind::firmware_fail;
            delay += entry.fault.params().delay.value_or(Time{});
        }
    }
    system_.sleep(delay);
    return failed;
}

}  // namespace rnicsim
