#include "models/host/cpu.h"

namespace rnicsim::host {

class Cpu::Sleepers final : public platform::WaitQueue {
public:
    explicit Sleepers(Cpu& cpu) : cpu_{cpu} {}

    void wait(std::string_view what, Time deadline) override {
        threads_.wait(cpu_.scope_.kernel.current(), what, deadline);
        cpu_.spend(cpu_.params_.wakeup);
    }
    void wake_all() override { threads_.wake_all(cpu_.now()); }
    bool wake_one() override { return threads_.wake_one(cpu_.now()); }

private:
    Cpu& cpu_;
    WaitList threads_;
};

/// Threads get it in the order of their coming. Each that spins keeps pulling its cache line away from the next holder.
class Cpu::Spinners final : public platform::SpinLock {
public:
    explicit Spinners(Cpu& cpu) : cpu_{cpu} {}

    void lock() override {
        Thread& thread = cpu_.scope_.kernel.current();
        const unsigned core = cpu_.current_core();
        queue_.push(&thread);
        if (queue_.size() == 1 && last_core_.value_or(core) == core) {
            last_core_ = core;
            return;
        }
        const Time asked = cpu_.now();
        cpu_.lock_waiters_.step(cpu_.now(), 1);
        while (queue_.front() != &thread) {
            thread.block("the lock of a doorbell register");
        }
        const std::size_t moves = queue_.size() - (std::exchange(last_core_, core) == core ? 1 : 0);
        cpu_.sleep(cpu_.params_.lock_handoff * moves / cpu_.params_.clock);
        cpu_.lock_waiters_.step(cpu_.now(), -1);
        cpu_.lock_waits_ += cpu_.now() - asked;
    }

    void unlock() override {
        queue_.drop();
        if (!queue_.empty()) {
            queue_.front()->wake_by(cpu_.now());
        }
    }

private:
    Cpu& cpu_;
    Fifo<Thread*> queue_;  ///< The first holds it.
    std::optional<unsigned> last_core_;
};

Cpu::Cpu(Scope& scope, const CpuParams& params)
    : scope_{scope},
      params_{params},
      cores_(params.cores),
      messages_{scope.queue(), [this](std::uint32_t line) { raise(line); }},
      interrupts_{scope.counters.declare("interrupts", "MSI-X interrupts from the NIC that reached a CPU core")} {
    for (std::size_t core = 0; core < cores_.size(); ++core) {
        scope.gauges.add("cpu", Gauges::core(core), cores_[core]);
    }
    scope.gauges.add("driver.doorbell_lock", "", lock_waiters_.usage());
    scope.counters.derive("doorbell_lock_wait_ns",
                          "Time that threads took to get the locks of shared doorbell registers, summed over threads",
                          [this] { return Resource::whole_ns(lock_waits_); });
    scope.counters.derive(
        "cpu_busy_ns",
        "Time that the host's cores spent in driver code and on the computation of real programs, summed over cores. "
        "Time spent spinning is not counted",
        [this] {
            Time busy{};
            for (const Resource& core : cores_) {
                busy += core.busy();
            }
            return Resource::whole_ns(busy);
        });
}

Thread& Cpu::start(std::string_view name, Thread::Role role, std::function<void()> body) {
    return start_on(next_core_++, name, role, std::move(body));
}

Thread& Cpu::start_on(unsigned core, std::string_view name, Thread::Role role, std::function<void()> body) {
    Thread& thread = scope_.kernel.spawn(fmt::format("{}: {}", scope_.name, name), role, std::move(body));
    thread.home = {this, core % params_.cores};
    return thread;
}

unsigned Cpu::current_core() const {
    const Thread::Home home = scope_.kernel.current().home;
    return home.processor == this ? home.core : 0;
}

void Cpu::spend(Cycles cycles) {
    if (cycles > Cycles{}) {
        spend(cycles / params_.clock);
    }
}

void Cpu::sleep(Time duration) { scope_.kernel.current().sleep_until(now() + duration); }

std::unique_ptr<platform::WaitQueue> Cpu::make_wait_queue() { return std::make_unique<Sleepers>(*this); }

std::unique_ptr<platform::SpinLock> Cpu::make_doorbell_lock() { return std::make_unique<Spinners>(*this); }

void Cpu::start_daemon(std::string_view name, unsigned core, std::function<void()> body) {
    start_on(core, name, Thread::Role::daemon, std::move(body));
}

void Cpu::serve(Line& line, unsigned core, Cycles entry, std::function<void()> handler) {
    start_daemon("interrupt handler", core, [this, &line, entry, handle = std::move(handler)] {
        for (;;) {
            while (!line.raised) {
                line.handler.wait(scope_.kernel.current(), "an interrupt");
            }
            spend(entry);
            line.raised = false;
            handle();
        }
    });
}

std::function<void()> Cpu::make_soft_interrupt(unsigned core, std::function<void()> handler) {
    Line& line = soft_lines_.emplace_back();
    serve(line, core, Cycles{}, std::move(handler));
    return [this, &line] { line.raise(now()); };
}

std::function<void(Time)> Cpu::make_timer(unsigned core, std::function<void()> handler) {
    Line& line = soft_lines_.emplace_back();
    serve(line, core, params_.wakeup, std::move(handler));
    Alarm& alarm = timers_.emplace_back(scope_.queue(), [this, &line] { line.raise(now()); });
    return [&alarm](Time due) {
        alarm.cancel();
        alarm.wake_by(due);
    };
}

platform::InterruptMessage Cpu::request_interrupt(unsigned core, std::function<void()> handler) {
    serve(lines_.emplace_back(), core, params_.interrupt, std::move(handler));
    return {interrupt_address, static_cast<std::uint32_t>(lines_.size() - 1)};
}

void Cpu::raise(std::uint32_t line) {
    if (line < lines_.size()) {
        ++interrupts_;
        scope_.trace(TraceKind::interrupt, "msix line={}", line);
        lines_[line].raise(now());
    }
}

}  // namespace rnicsim::host
