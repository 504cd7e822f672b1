// A host's cores, on which software threads spend cycles, and its interrupt controller.
// A thread that spins or sleeps leaves its core to others. Not modelled: preemption, caches, frequency scaling.
#pragma once

#include <deque>
#include <vector>

#include "models/host/params.h"
#include "models/platform/machine.h"
#include "sim/kernel/timed_queue.h"
#include "sim/kernel/wait_gauge.h"
#include "sim/measure/scope.h"

namespace rnicsim::host {

class Cpu final : public platform::Cpu {
public:
    static constexpr BusAddress interrupt_address = 0xfee0'0000;

    Cpu(Scope& scope, const CpuParams& params);

    /// Starts a thread on the next core in turn.
    Thread& start(std::string_view name, Thread::Role role, std::function<void()> body);
    /// The core of the calling thread. A testbench thread of another host borrows core 0.
    [[nodiscard]] unsigned current_core() const;
    [[nodiscard]] const CpuParams& params() const { return params_; }
    /// When a core will have done what it has been given.
    [[nodiscard]] Time free_at(unsigned core) const { return cores_[core].free_at(); }
    void spend(Time duration) { scope_.kernel.current().compute(cores_[current_core()], duration); }
    /// An interrupt message with `data` takes effect at `commit`.
    void deliver_interrupt(std::uint32_t data, Time commit) { messages_.push(commit, data); }

    [[nodiscard]] Time now() const override { return scope_.now(); }
    void spend(Cycles cycles) override;
    void sleep(Time duration) override;
    std::unique_ptr<platform::WaitQueue> make_wait_queue() override;
    std::unique_ptr<platform::SpinLock> make_doorbell_lock() override;
    [[nodiscard]] unsigned cores() const override { return params_.cores; }
    void start_daemon(std::string_view name, unsigned core, std::function<void()> body) override;
    std::function<void()> make_soft_interrupt(unsigned core, std::function<void()> handler) override;
    std::function<void(Time)> make_timer(unsigned core, std::function<void()> handler) override;
    platform::InterruptMessage request_interrupt(unsigned core, std::function<void()> handler) override;

private:
    class Sleepers;
    class Spinners;
    struct Line {
        bool raised = false;
        WaitList handler;

        void raise(Time now) {
            raised = true;
            handler.wake_all(now);
        }
    };

    Thread& start_on(unsigned core, std::string_view name, Thread::Role role, std::function<void()> body);
    void serve(Line& line, unsigned core, Cycles entry, std::function<void()> handler);
    void raise(std::uint32_t line);

    Scope& scope_;
    CpuParams params_;
    std::vector<Resource> cores_;
    unsigned next_core_ = 0;
    std::deque<Line> lines_;
    std::deque<Line> soft_lines_;
    std::deque<Alarm> timers_;
    TimedQueue<std::uint32_t> messages_;
    Counter interrupts_;
    WaitGauge lock_waiters_;  ///< For a doorbell lock.
    Time lock_waits_{};
};

}  // namespace rnicsim::host
