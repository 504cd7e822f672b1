#pragma once

#include "testbenches/system/faults.h"
#include "testbenches/system/host.h"
#include "testbenches/system/network.h"

namespace rnicsim {

/// A run ended before its programs did. The message says who waits for what.
class Stuck : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The kernel's heartbeat asked for the run to end.
class Interrupted : public std::runtime_error {
public:
    Interrupted() : runtime_error{"interrupted"} {}
};

/// The hosts and what joins them. SystemC elaborates once, so a process has one.
class System : NonMovable {
public:
    explicit System(SystemConfig config);
    ~System();

    /// Runs `main` as a software thread on host0, once all hosts have booted, until it and the programs that it has
    /// spawned have ended. Throws Stuck if they cannot, and whatever one of them throws.
    void run(std::function<void()> main);

    [[nodiscard]] const SystemConfig& config() const { return config_; }
    Host& host(std::size_t index) { return *hosts_.at(index); }
    /// The hosts, and then the switches.
    [[nodiscard]] std::vector<const Scope*> nodes() const;
    [[nodiscard]] Time now() const { return kernel_.now(); }
    /// Lets simulated time pass for the calling thread.
    void sleep(Time duration) { kernel_.current().sleep_until(now() + duration); }
    Kernel& kernel() { return kernel_; }
    /// Stops the run with Stuck once this much more time has passed.
    void limit_time(Time limit);
    /// Set-up has ended. The windows of recordings count from now.
    void mark_traffic_start() { traffic_start_ = now(); }
    [[nodiscard]] Time traffic_start() const { return traffic_start_; }

    fabric::FramePool& frames() { return frames_; }
    Network& network() { return *network_; }
    Faults& faults() { return *faults_; }
    /// The port at the other end of a host's cable: the other host's, a switch's, or a bare one.
    fabric::Transmitter& far_end_of(std::size_t host) { return network_->far_end_of(host); }
    /// Waits until a host's NIC has dealt with a frame of `size` that has just started on the wire, and those before.
    void await_arrival(std::size_t index, std::uint32_t size);

    /// Writes the regression trace to `out`, from now on.
    void record_trace(std::ostream& out) { trace_.open(out); }

private:
    struct FirstModule;

    [[nodiscard]] std::string who_waits(std::string text) const;

    const SystemConfig config_;
    const Wiring wiring_{config_};
    Kernel kernel_;
    TraceWriter trace_;
    fabric::FramePool frames_;
    std::unique_ptr<FirstModule> first_module_;
    std::vector<std::unique_ptr<Host>> hosts_;
    std::unique_ptr<Network> network_;
    std::unique_ptr<Faults> faults_;
    std::optional<Time> time_limit_;
    Time traffic_start_ = never;
    bool started_ = false;
    std::size_t booted_ = 0;
    WaitList boot_waiters_;
};

}  // namespace rnicsim
