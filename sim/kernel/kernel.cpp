#include "sim/kernel/kernel.h"

#include <optional>
#include <systemc>
#include <utility>

#include "sim/base/printable.h"
#include "sim/kernel/sanitizer.h"
#include "sim/kernel/stack.h"

namespace rnicsim {
namespace {

constexpr std::uint64_t heartbeat_events = 1U << 14U;
constexpr Time least_patience = 100ns;

Time from_systemc(const sc_core::sc_time& time) {
    return Time{static_cast<std::int64_t>(std::min<std::uint64_t>(time.value(), INT64_MAX / 2))};
}

sc_core::sc_time to_systemc(Time time) {
    return sc_core::sc_time::from_value(static_cast<std::uint64_t>(time.count()));
}

}  // namespace

class Kernel::Dispatcher : public sc_core::sc_module {
public:
    SC_HAS_PROCESS(Dispatcher);

    Dispatcher(const sc_core::sc_module_name& name, Kernel& kernel, Mode mode)
        : sc_module{name}, kernel_{kernel}, patience_{kernel.queue_, [] {}, Alarm::Kind::timer} {
        if (mode == Mode::embedded) {
            idle_.emplace(kernel.queue_, nullptr, Alarm::Kind::timer).wake_by(end_of_time);
            SC_METHOD(dispatch_embedded);
        } else {
            SC_METHOD(dispatch);
        }
        sensitive << go;
    }

    sc_core::sc_event go;
    std::optional<Outcome> outcome;

    /// For a thread that is about to wait. It serves the queue in place of `dispatch`, up to and with the alarm of
    /// the next thread, which spares SystemC some turns. That may be another thread only within the quantum.
    /// Returns how far SystemC's clock lags then, or nothing if `dispatch` must take over.
    std::optional<Time> run_until_thread(const Alarm& own) {
        if (kernel_.in_step_) {
            return std::nullopt;
        }
        const Window window;
        Alarm* alarm = run_hardware(window);
        if (alarm == nullptr || alarm->due() >= window.horizon) {
            return std::nullopt;
        }
        // A process that a thread starts is its child, and a chain of those would have ever longer names.
        if (alarm != &own && (kernel_.unstarted_ > 0 || alarm->due() - window.clock > kernel_.quantum_)) {
            return std::nullopt;
        }
        ring(*alarm);
        return kernel_.now() - window.clock;
    }

private:
    /// SystemC's clock, and when another of its processes is due.
    struct Window {
        Time clock = outside_time();
        Time horizon = clock + from_systemc(sc_core::sc_time_to_pending_activity());
    };

    /// Runs ahead of SystemC's clock. Returns the first alarm that must wait for it or is a thread's, or null to stop.
    Alarm* run_hardware(const Window& window) {
        outcome.reset();
        for (;;) {
            Alarm* alarm = kernel_.queue_.next();
            if (may_have_to_stop(alarm)) [[unlikely]] {
                if (outcome = reason_to_stop(alarm); outcome) {
                    return nullptr;
                }
            }
            if (alarm->kind() == Alarm::Kind::thread ||
                (alarm->due() > window.clock && alarm->due() >= window.horizon)) {
                return alarm;
            }
            ring(*alarm);
        }
    }

    void ring(Alarm& alarm) {
        try {
            kernel_.queue_.ring(alarm);
        } catch (...) {
            kernel_.failure_ = std::current_exception();
        }
    }

    void dispatch() {
        if (kernel_.in_step_) {
            dispatch_in_step();
            return;
        }
        const Window window;
        while (kernel_.current_ == nullptr) {
            Alarm* alarm = run_hardware(window);
            if (alarm == nullptr) {
                sc_core::sc_pause();
                return;
            }
            if (alarm->due() > window.clock) {
                next_trigger(to_systemc(alarm->due() - window.clock));
                return;
            }
            ring(*alarm);
        }
    }

    void dispatch_in_step() {
        const Time clock = outside_time();
        while (kernel_.current_ == nullptr) {
            wait_for_clocked_blocks(clock);
            Alarm* alarm = kernel_.queue_.next();
            outcome = reason_to_stop(alarm);
            if (outcome) {
                sc_core::sc_pause();
                return;
            }
            if (alarm->due() > clock) {
                next_trigger(to_systemc(alarm->due() - clock), go);
                return;
            }
            ring(*alarm);
        }
    }

    /// A clocked block may yet set an alarm. So an empty queue is no deadlock while it owes an answer, and an alarm
    /// beyond the time limit does not end the run before that limit.
    void wait_for_clocked_blocks(Time clock) {
        const Alarm* next = kernel_.queue_.next();
        const bool would_stop = next == nullptr ? !kernel_.owed_.empty() : next->due() > kernel_.limit_;
        if (would_stop && sc_core::sc_pending_activity()) {
            const Time until = std::max(clock + least_patience, Window{}.horizon);
            patience_.wake_by(clock < kernel_.limit_ ? std::min(until, kernel_.limit_) : until);
        }
    }

    void dispatch_embedded() {
        const Time clock = outside_time();
        while (kernel_.current_ == nullptr) {
            if (kernel_.failure_) {
                std::rethrow_exception(kernel_.failure_);
            }
            Alarm* alarm = kernel_.queue_.next();
            if (alarm == &*idle_) {
                return;
            }
            if (alarm->due() > clock) {
                next_trigger(to_systemc(alarm->due() - clock), go);
                return;
            }
            kernel_.queue_.ring(*alarm);
        }
    }

    /// The conditions of `reason_to_stop`, in a form that is cheap enough for every event.
    [[nodiscard]] bool may_have_to_stop(const Alarm* next) const {
        return next == nullptr || next->due() > kernel_.limit_ || kernel_.programs_ == 0 || kernel_.failure_ ||
               kernel_.queue_.events() % heartbeat_events == 0;
    }

    [[gnu::noinline]] std::optional<Outcome> reason_to_stop(const Alarm* next) const {
        if (kernel_.programs_ == 0 || kernel_.failure_) {
            return Outcome::finished;
        }
        if (next == nullptr) {
            return Outcome::deadlock;
        }
        if (next->due() > kernel_.limit_) {
            return Outcome::time_limit;
        }
        if (kernel_.queue_.events() % heartbeat_events == 0 && kernel_.heartbeat_ && !beat()) {
            return Outcome::interrupted;
        }
        return std::nullopt;
    }

    /// What the heartbeat throws must not pass through SystemC, or through the thread that serves the queue.
    [[gnu::noinline]] bool beat() const {
        try {
            return kernel_.heartbeat_();
        } catch (...) {
            kernel_.failure_ = std::current_exception();
            return false;
        }
    }

    Kernel& kernel_;
    /// Never rings. It keeps an embedded queue from seeing a deadlock, since software outside may yet act.
    std::optional<Alarm> idle_;
    /// Keeps a run going while it waits only for a clocked block, with its time limit and heartbeat in force.
    Alarm patience_;
};

struct Thread::Process {
    sc_core::sc_event turn;
    bool waits_for_turn = false;
};

Thread::Thread(Kernel& kernel, std::string name, Role role, std::function<void()> body)
    : kernel_{kernel},
      name_{std::move(name)},
      role_{role},
      body_{std::move(body)},
      alarm_{kernel.queue(), [this] { resume(); }, Alarm::Kind::thread} {
    ++kernel.unstarted_;
    alarm_.wake_by(kernel.now());
}

Thread::~Thread() = default;

void Thread::resume() {
    kernel_.current_ = this;
    if (process_) {
        if (std::exchange(process_->waits_for_turn, false)) {
            process_->turn.notify();
        }
        return;
    }
    --kernel_.unstarted_;
    process_ = std::make_unique<Process>();
    sc_core::sc_spawn_options options;
    options.set_stack_size(stack_bytes);
    const auto run = [this] {
        const void* top = __builtin_frame_address(0);
        sanitizer::add_stack(top, stack_bytes);
        try {
            body_();
        } catch (...) {
            kernel_.failure_ = std::current_exception();
        }
        sanitizer::remove_stack(top, stack_bytes);
        ended_ = true;
        kernel_.programs_ -= role_ == Role::program ? 1 : 0;
        kernel_.current_ = nullptr;
        kernel_.dispatcher_->go.notify();
    };
    try {
        sc_core::sc_spawn(run, nullptr, &options);
    } catch (const sc_core::sc_report& report) {
        if (report.get_msg_type() == std::string_view{sc_core::SC_ID_STACK_SETUP_FAILED_}) {
            throw std::bad_alloc{};
        }
        throw;
    }
}

void Thread::suspend(std::string_view what, Time until) {
    waits_for_ = what;
    alarm_.wake_by(until);
    kernel_.current_ = nullptr;
    if (const std::optional<Time> lag = kernel_.dispatcher_->run_until_thread(alarm_); kernel_.current_ != this) {
        process_->waits_for_turn = true;
        if (!lag) {
            kernel_.dispatcher_->go.notify();
        }
        sc_core::wait(process_->turn);
    } else if (lag && *lag > kernel_.quantum_) {
        sc_core::wait(to_systemc(*lag));
    }
}

void Thread::block(std::string_view what, Time deadline) {
    blocked_ = true;
    suspend(what, deadline);
    blocked_ = false;
}

void Thread::sleep_until(Time time) {
    if (time > kernel_.now()) {
        suspend("time to pass", time);
    }
}

void Thread::compute(Resource& on, Time duration) {
    computed_ += duration;
    const Time end = on.book(kernel_.now(), duration);
    if (end > kernel_.now()) {
        suspend("its core to finish computing", end);
    }
}

void Thread::wake_by(Time time) {
    if (blocked_) {
        alarm_.wake_by(time);
    }
}

void WaitList::wait(Thread& thread, std::string_view what, Time deadline) {
    threads_.push_back(&thread);
    thread.block(what, deadline);
    const auto place = std::ranges::find(threads_, &thread);
    woken_ -= place - threads_.begin() < woken_ ? 1 : 0;
    threads_.erase(place);
}

bool WaitList::wake_one(Time time) {
    if (woken_ == std::ssize(threads_)) {
        return false;
    }
    threads_.begin()[woken_++]->wake_by(time);
    return true;
}

void WaitList::wake_all(Time time) {
    for (Thread* thread : threads_) {
        thread->wake_by(time);
    }
}

Kernel::Kernel(Mode mode) : in_step_{mode == Mode::embedded} {
    if (sc_core::sc_start_of_simulation_invoked()) {
        throw std::logic_error{"SystemC elaborates once: each simulation needs a process of its own"};
    }
    if (sc_core::sc_get_time_resolution() != sc_core::sc_time{1, sc_core::SC_PS}) {
        throw std::logic_error{"rnicsim needs SystemC's default time resolution of 1 ps"};
    }
    if (mode == Mode::standalone) {
        sc_core::sc_report_handler::set_actions(sc_core::SC_WARNING, sc_core::SC_THROW);
    }
    dispatcher_ = std::make_unique<Dispatcher>("rnicsim_kernel", *this, mode);
}

Kernel::~Kernel() = default;

Time Kernel::outside_time() { return from_systemc(sc_core::sc_time_stamp()); }

void Kernel::notice() {
    if (in_step_) {
        dispatcher_->go.notify(sc_core::SC_ZERO_TIME);
    }
}

void Kernel::expect_from_outside(const std::string& block, int change) {
    if ((owed_[block] += change) == 0) {
        owed_.erase(block);
    }
}

Thread& Kernel::spawn(std::string name, Thread::Role role, std::function<void()> body) {
    programs_ += role == Thread::Role::program ? 1 : 0;
    return *threads_.emplace_back(std::make_unique<Thread>(*this, std::move(name), role, std::move(body)));
}

Thread& Kernel::current() {
    if (current_ == nullptr) {
        throw std::logic_error{"a call that takes simulated time was made outside a software thread"};
    }
    return *current_;
}

Kernel::Outcome Kernel::run() {
    if (sc_core::sc_start_of_simulation_invoked()) {
        dispatcher_->go.notify(sc_core::SC_ZERO_TIME);
    }
    sc_core::sc_start();
    sanitizer::restore_main_stack();
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    return dispatcher_->outcome.value_or(Outcome::interrupted);
}

std::vector<std::string> Kernel::waiting_programs() const {
    std::vector<std::string> lines;
    // The blocks come first: they are the likely cause, and a message shows only the first few lines.
    for (const auto& [block, answers] : owed_) {
        lines.push_back(block + " has put off an answer, and has not given it");
    }
    for (const auto& thread : threads_) {
        if (thread->role_ == Thread::Role::program && !thread->ended_) {
            lines.push_back(printable(thread->name_ + " waits for " + std::string{thread->waits_for_}));
        }
    }
    return lines;
}

}  // namespace rnicsim
