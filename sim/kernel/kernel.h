// Runs the wake-up queue as one SystemC method, and software as SystemC threads, one at a time.
//
// Hardware may run ahead of SystemC's clock as far as the next activity of any other SystemC process, which spares
// most kernel calls without changing any order. When software runs, the clock has caught up to within the quantum.
// A run with a clocked block keeps in step instead: each event waits for SystemC's clock.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/kernel/resource.h"
#include "sim/kernel/wake_queue.h"

namespace rnicsim {

class Kernel;

/// Software that reads top to bottom. It may wait only through the calls here, and never inside a `catch` block:
/// SystemC's threads share the runtime's exception state.
class Thread : NonMovable {
public:
    enum class Role : std::uint8_t {
        program,  ///< The run lasts until every program has ended.
        daemon,   ///< Serves others, and may wait for ever.
    };

    Thread(Kernel& kernel, std::string name, Role role, std::function<void()> body);
    ~Thread();

    /// Waits for `wake_by` or the deadline. `what` completes "waits for ..." if the run gets stuck.
    void block(std::string_view what, Time deadline = never);
    void sleep_until(Time time);
    /// Takes `duration` of a core's time, after whatever the core already has to do.
    void compute(Resource& on, Time duration);
    /// Ends a `block`, and does nothing to a thread that sleeps, computes or runs.
    void wake_by(Time time);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] Time computed() const { return computed_; }
    [[nodiscard]] bool ended() const { return ended_; }

    /// Where the thread was started.
    struct Home {
        const void* processor = nullptr;
        unsigned core = 0;
    };
    Home home;

private:
    friend class Kernel;
    struct Process;
    void resume();
    void suspend(std::string_view what, Time until);

    Kernel& kernel_;
    std::string name_;
    Role role_;
    std::function<void()> body_;
    std::unique_ptr<Process> process_;
    Alarm alarm_;
    std::string_view waits_for_ = "its start";
    Time computed_{};
    bool blocked_ = false;
    bool ended_ = false;
};

/// Threads that wait for a condition. Waking is a hint: they test the condition again.
class WaitList {
public:
    void wait(Thread& thread, std::string_view what, Time deadline = never);
    void wake_all(Time time);
    /// Wakes the thread that has waited longest, and returns whether there was one.
    bool wake_one(Time time);

private:
    std::vector<Thread*> threads_;
    std::ptrdiff_t woken_ = 0;  ///< The first so many are about to leave.
};

class Kernel : NonMovable {
public:
    enum class Outcome : std::uint8_t { finished, deadlock, time_limit, interrupted };

    /// An embedded kernel is part of another SystemC model, which starts and stops the simulation. It never runs ahead
    /// of SystemC's clock, and with nothing to do it waits for `notice`.
    enum class Mode : std::uint8_t { standalone, embedded };

    explicit Kernel(Mode mode = Mode::standalone);
    ~Kernel();

    WakeQueue& queue() { return queue_; }
    /// Lets software run this far ahead of SystemC's clock, as in TLM-2.0. It changes no result, but only suits
    /// software that never looks at SystemC itself.
    void set_quantum(Time quantum) { quantum_ = quantum; }
    /// Makes every event wait for SystemC's clock, so that modules with processes of their own can take part. It
    /// changes no result. Call it before the run.
    void keep_in_step() { in_step_ = true; }
    [[nodiscard]] Time now() const { return queue_.now(); }

    Thread& spawn(std::string name, Thread::Role role, std::function<void()> body);
    /// The running thread. Throws if hardware or the testbench's `main` is running.
    Thread& current();

    /// Runs until every program has ended or none can. Rethrows what a thread or block throws.
    Outcome run();
    void stop_at(Time limit) { limit_ = std::min(limit, end_of_time); }
    /// `heartbeat` is called every few thousand events, and interrupts the run by returning false.
    void set_heartbeat(std::function<bool()> heartbeat) { heartbeat_ = std::move(heartbeat); }

    /// SystemC's clock, which `now` lags behind while an embedded kernel is idle.
    static Time outside_time();
    /// Tells a kernel that is embedded or keeps in step that another SystemC process has set one of its alarms.
    void notice();
    /// Counts the answers that a block still owes. While it owes any and SystemC has work, the run is not deadlocked.
    void expect_from_outside(const std::string& block, int change);

    /// A line for each program that has not ended, saying what it waits for, and for each block that owes an answer.
    [[nodiscard]] std::vector<std::string> waiting_programs() const;

private:
    friend class Thread;
    class Dispatcher;

    /// Simulated time must stay well inside 64 bits of picoseconds.
    static constexpr Time end_of_time = 24h * 50;

    WakeQueue queue_;
    std::unique_ptr<Dispatcher> dispatcher_;
    std::vector<std::unique_ptr<Thread>> threads_;
    std::function<bool()> heartbeat_;
    Thread* current_ = nullptr;
    std::size_t programs_ = 0;
    std::size_t unstarted_ = 0;
    Time quantum_{};
    bool in_step_;
    std::map<std::string, int> owed_;
    Time limit_ = end_of_time;
    std::exception_ptr failure_;
};

}  // namespace rnicsim
