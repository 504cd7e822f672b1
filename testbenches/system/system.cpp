#include "testbenches/system/system.h"

#include "sim/kernel/module.h"

namespace rnicsim {

/// Leaves a gap near the start of SystemC's list of modules when it ends: see `~System`.
struct System::FirstModule : sc_core::sc_module {
    struct Spare : sc_module {
        explicit Spare(const sc_core::sc_module_name& module_name) : sc_module{module_name} {}
    };

    explicit FirstModule(const sc_core::sc_module_name& module_name) : sc_module{module_name} {}

    Spare spare{"spare"};  ///< Its gap takes the module that SystemC itself adds last, and never ends.
};

namespace {

SystemConfig checked(SystemConfig config) {
    if (config.hosts.empty() || config.hosts.size() > max_hosts) {
        throw BadInput{fmt::format("a system has 1 to {} hosts", max_hosts)};
    }
    if (const std::optional<SystemConfig::Problem> problem = config.problem()) {
        throw BadInput{problem->key + ": " + problem->text};
    }
    return config;
}

}  // namespace

System::System(SystemConfig config)
    : config_{checked(std::move(config))}, first_module_{std::make_unique<FirstModule>("first")} {
    if (config_.lockstep) {
        kernel_.keep_in_step();
    }
    const Host::Surroundings surroundings{kernel_, trace_, frames_, config_, wiring_};
    for (std::size_t index = 0; index < config_.hosts.size(); ++index) {
        hosts_.push_back(std::make_unique<Host>(surroundings, index));
    }
    network_ = std::make_unique<Network>(surroundings, hosts_);
    faults_ = std::make_unique<Faults>(*this);
    for (const fabric::FaultParams& fault : config_.faults) {
        faults_->add(fault);
    }
}

System::~System() {
    // SystemC searches a list for each port and module that ends, which could take quadratic time. It looks for a port
    // from the newest on. It looks for a module from the oldest on, and moves the newest into the gap. So once an old
    // module has gone, ending the rest newest first finds each at once.
    faults_.reset();
    network_.reset();
    first_module_.reset();
    while (!hosts_.empty()) {
        hosts_.pop_back();
    }
}

std::vector<const Scope*> System::nodes() const {
    std::vector<const Scope*> all;
    all.reserve(hosts_.size() + network_->switches().size());
    for (const auto& each : hosts_) {
        all.push_back(&each->scope());
    }
    for (const Scope& each : network_->switches()) {
        all.push_back(&each);
    }
    return all;
}

void System::limit_time(Time limit) {
    time_limit_ = limit;
    kernel_.stop_at(now() + limit);
}

void System::await_arrival(std::size_t index, std::uint32_t size) {
    network_->await_crossing(size);
    const Time arrived = now();
    for (Time pause = 100ns; !host(index).has_dealt_with(arrived); pause += pause / 4) {
        sleep(pause);
    }
}

void System::run(std::function<void()> main) {
    if (!std::exchange(started_, true)) {
        for (const auto& each : hosts_) {
            kernel_.spawn(each->name() + ": boot", Thread::Role::program, [this, &machine = *each] {
                machine.boot();
                ++booted_;
                boot_waiters_.wake_all(now());
            });
        }
    }
    host(0).spawn("main", [this, body = std::move(main)] {
        while (booted_ < hosts_.size()) {
            boot_waiters_.wait(kernel_.current(), "the hosts to boot");
        }
        faults_->begin();
        body();
    });
    switch (kernel_.run()) {
        case Kernel::Outcome::finished: return;
        case Kernel::Outcome::deadlock:
            throw Stuck{
                who_waits(fmt::format("deadlock: nothing can make progress after {:.3f} us", to_ns(now()) / 1e3))};
        case Kernel::Outcome::time_limit:
            throw Stuck{who_waits(time_limit_ ? "the time limit of " + to_text(*time_limit_) + " has passed"
                                              : "simulated time has reached its limit of 50 days")};
        case Kernel::Outcome::interrupted: throw Interrupted{};
    }
}

std::string System::who_waits(std::string text) const {
    constexpr std::size_t most_of_a_kind = 8;
    const auto add = [&](const std::vector<std::string>& lines) {
        for (std::size_t i = 0; i < std::min(lines.size(), most_of_a_kind); ++i) {
            text += "\n  " + lines[i];
        }
        if (lines.size() > most_of_a_kind) {
            text += fmt::format("\n  and {} more", lines.size() - most_of_a_kind);
        }
    };
    add(kernel_.waiting_programs());
    for (const auto& each : hosts_) {
        add(each->waiting_qps());
    }
    return text;
}

}  // namespace rnicsim
