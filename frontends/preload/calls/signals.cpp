#include "frontends/preload/calls/signals.h"

#include <sys/signalfd.h>

#include <cstring>

#include "frontends/preload/calls/ids.h"
#include "frontends/preload/calls/system_call.h"
#include "frontends/preload/text.h"
#include "frontends/preload/traps.h"

// Unwinders know a signal's frame by these very bytes, if no function's tables cover the one before them.
asm(R"(
    .text
    .globl rnicsim_return_from_signal
    .hidden rnicsim_return_from_signal
    nop
rnicsim_return_from_signal:
    movq $15, %rax
    syscall
)");

namespace rnicsim::preload {
namespace {

constexpr int last_signal = 64;
constexpr std::uint64_t has_restorer = 0x0400'0000;

/// As the kernel has it.
struct Action {
    std::uint64_t handler;
    std::uint64_t flags;
    void (*restorer)();
    Mask mask;

    [[nodiscard]] bool has_handler() const { return handler != to_word(SIG_DFL) && handler != to_word(SIG_IGN); }
};

/// What the program has asked for.
Action& action_of(int signal) {
    static std::array<Action, last_signal + 1> actions{};
    return actions[static_cast<std::size_t>(signal)];
}

bool& has_signalfd() {
    static bool made = false;
    return made;
}

Mask& mask_in(ucontext_t& context) { return context.uc_sigmask.__val[0]; }

/// Puts simulated ids in what a signal says of its sender.
void disguise(int signal, std::int32_t& code, std::int32_t& sender) {
    code = code == passed_on_kill ? SI_USER : code;
    // Where the code has no sender, these bytes hold an address or a timer, which is not a process's id.
    const bool has_sender = code > 0 ? signal == SIGCHLD : code != SI_TIMER && code != SI_SIGIO;
    if (has_sender && sender < first_pid) {
        sender = simulated_pid_of(sender);
    }
}

void call_handler(int signal, siginfo_t* info, void* context) {
    const Action action = action_of(signal);
    if ((action.flags & SA_RESETHAND) != 0) {
        action_of(signal).handler = to_word(SIG_DFL);
    }
    disguise(signal, info->si_code, info->si_pid);
    if (signal == SIGCHLD) {
        info->si_utime = info->si_stime = 0;
    }
    reinterpret_cast<Handler>(from_word<void>(action.handler))(signal, info, context);
}

long change_action(int signal, const Action* wanted, Action* before) {
    if (signal < 1 || signal > last_signal) {
        return -EINVAL;
    }
    const Action old = action_of(signal);
    if (wanted != nullptr && (trapped_signals & bit_of(signal)) == 0) {
        const Action real{wanted->has_handler() ? to_word(call_handler) : wanted->handler,
                          wanted->flags | has_restorer | SA_SIGINFO, rnicsim_return_from_signal,
                          wanted->mask & ~trapped_signals};
        if (const long error = kernel(SYS_rt_sigaction, signal, &real, nullptr, sizeof(Mask)); error != 0) {
            return error;
        }
    }
    if (wanted != nullptr && !self().is_lent) {
        action_of(signal) = *wanted;
    }
    if (before != nullptr) {
        *before = old;
    }
    return 0;
}

long change_mask(Mask& mask, int how, const Mask* wanted, Mask* before) {
    const Mask old = mask;
    if (wanted != nullptr) {
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) {
            return -EINVAL;
        }
        mask = (how == SIG_SETMASK ? 0 : old) | *wanted;
        mask &= ~(trapped_signals | (how == SIG_UNBLOCK ? *wanted : 0));
    }
    if (before != nullptr) {
        *before = old;
    }
    return 0;
}

/// The library's stack serves for the program's too. A handler that runs on it is told so.
long change_stack(const SystemCall& call) {
    Self& own = self();
    stack_t old = own.programs_stack;
    if (own.is_on_stack(to_word(call.context.uc_mcontext.gregs[REG_RSP]))) {
        old = own.stack();
        old.ss_flags = SS_ONSTACK;
    }
    if (const auto* wanted = call.get<const stack_t*>(0); wanted != nullptr && !own.is_lent) {
        own.programs_stack = *wanted;
    }
    if (auto* before = call.get<stack_t*>(1)) {
        *before = old;
    }
    return 0;
}

long take_signal(const Mask& wanted, siginfo_t* info, const timespec* timeout) {
    if (!is_valid(timeout)) {
        return -EINVAL;
    }
    declare(Event::work);
    const Mask set = wanted & ~trapped_signals;
    const Mask blocked = mask_in(*self().trap) | set;
    const timespec at_once{};
    const long signal = retry({.what = "a signal", .deadline = deadline_after(timeout), .mask = &blocked},
                              [&] { return kernel(SYS_rt_sigtimedwait, &set, info, &at_once, sizeof set); });
    if (signal > 0 && info != nullptr) {
        disguise(info->si_signo, info->si_code, info->si_pid);
    }
    return signal;
}

long suspend(const Mask* mask) {
    declare(Event::work);
    return -wait_until({.what = "a signal", .awaited = Awaited::input, .mask = mask}, [] { return false; });
}

}  // namespace

void take_over_signals(Handler on_trap) {
    for (int signal = 1; signal <= last_signal; ++signal) {
        Action found{};
        kernel(SYS_rt_sigaction, signal, nullptr, &found, sizeof(Mask));
        action_of(signal) = found;
        if ((trapped_signals & bit_of(signal)) != 0) {
            const Action ours{to_word(on_trap), SA_SIGINFO | SA_ONSTACK | SA_RESTART | has_restorer,
                              rnicsim_return_from_signal, ~Mask{}};
            kernel(SYS_rt_sigaction, signal, &ours, nullptr, sizeof(Mask));
        }
    }
}

void pass_to_program(int signal, siginfo_t* info, ucontext_t* context) {
    const Action& action = action_of(signal);
    if (action.has_handler()) {
        set_mask((mask_in(*context) | action.mask) & ~trapped_signals);
        call_handler(signal, info, context);
    } else if (action.handler == to_word(SIG_DFL) || info->si_code > 0) {
        const Action fatal{};
        kernel(SYS_rt_sigaction, signal, &fatal, nullptr, sizeof(Mask));
        kernel(SYS_tkill, kernel(SYS_gettid), signal);
    }
}

void let_signals_in(Mask mask, long (*body)(const void*), const void* argument, long& result) {
    Self& own = self();
    ucontext_t* trap = std::exchange(own.trap, nullptr);
    const Site site = own.site;
    end_visit();
    set_mask((mask & ~trapped_signals) | bit_of(watchdog_signal));
    result = body(argument);
    set_mask(~Mask{});
    own.trap = trap;
    begin_visit(site);
}

int take_signals(const Wait& wait) {
    const Mask usual = mask_in(*self().trap);
    const Mask blocked = wait.mask != nullptr ? *wait.mask : usual;
    Mask pending = 0;
    kernel(SYS_rt_sigpending, &pending, sizeof pending);
    pending &= ~(blocked | trapped_signals);
    int error = 0;
    for (Mask rest = pending; rest != 0; rest &= rest - 1) {
        const int signal = std::countr_zero(rest) + 1;
        if (const Action& action = action_of(signal); !action.has_handler()) {
            set_mask(set_mask(~bit_of(signal)));  // it ends the process, or is dropped
        } else if (error != EINTR) {
            error = wait.restarts && (action.flags & SA_RESTART) != 0 ? restart : EINTR;
        }
    }
    if (long ignored = 0; error != 0 && (pending & usual) != 0) {
        let_signals_in(
            blocked, [](const void* /*nothing*/) { return 0L; }, nullptr, ignored);
    }
    return error;
}

void disguise_read_signals(int descriptor, std::span<char> bytes) {
    constexpr std::string_view kind = "anon_inode:[signalfd]";
    std::array<char, kind.size()> name{};
    if (!has_signalfd() ||
        kernel(SYS_readlink, Text<40>{"/proc/thread-self/fd/", descriptor}.get(), name.data(), name.size()) < 0 ||
        kind != std::string_view{name.data(), name.size()}) {
        return;
    }
    for (; bytes.size() >= sizeof(signalfd_siginfo); bytes = bytes.subspan(sizeof(signalfd_siginfo))) {
        signalfd_siginfo info{};
        std::memcpy(&info, bytes.data(), sizeof info);
        auto sender = static_cast<std::int32_t>(info.ssi_pid);
        disguise(static_cast<int>(info.ssi_signo), info.ssi_code, sender);
        info.ssi_pid = static_cast<std::uint32_t>(sender);
        std::memcpy(bytes.data(), &info, sizeof info);
    }
}

Answer signal_call(const SystemCall& call) {
    switch (call.number) {
        case SYS_rt_sigaction: return change_action(call.get<int>(0), call.get<const Action*>(1), call.get<Action*>(2));
        case SYS_rt_sigprocmask:
            return change_mask(mask_in(call.context), call.get<int>(0), call.get<const Mask*>(1), call.get<Mask*>(2));
        case SYS_rt_sigpending: {
            const long error = call.pass();
            if (error == 0) {
                *call.get<Mask*>(0) &= mask_in(call.context);
            }
            return error;
        }
        case SYS_rt_sigreturn:
            call.context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(to_word(rnicsim_return_from_signal));
            return 0;
        case SYS_sigaltstack: return change_stack(call);
        case SYS_rt_sigtimedwait:
            return take_signal(*call.get<const Mask*>(0), call.get<siginfo_t*>(1), call.get<const timespec*>(2));
        case SYS_rt_sigsuspend: return suspend(call.get<const Mask*>(0));
        case SYS_pause: return suspend(nullptr);
        case SYS_signalfd:
        case SYS_signalfd4: {
            has_signalfd() = true;
            const Mask set = *call.get<const Mask*>(1) & ~trapped_signals;
            return call.with(1, &set).pass();
        }
        default: return std::nullopt;
    }
}

}  // namespace rnicsim::preload
