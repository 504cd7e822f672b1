// Waiting for descriptors, locking and closing them.
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>

#include <climits>

#include "frontends/preload/calls/ids.h"
#include "frontends/preload/calls/system_call.h"
#include "frontends/preload/calls/usage.h"

namespace rnicsim::preload {
namespace {

constexpr long close_range_call = 436;
constexpr long epoll_pwait2_call = 441;

Picoseconds deadline_in(int milliseconds) {
    const timespec duration{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
    return deadline_after(milliseconds < 0 ? nullptr : &duration);
}

/// `attempt` makes the call with no timeout, and returns how many descriptors are ready.
template <class Attempt>
long wait_for_any(const char* what, Picoseconds deadline, const Mask* mask, Attempt attempt) {
    long ready = 0;
    const int error =
        wait_until({what, Awaited::output, 0, deadline, false, mask}, [&] { return (ready = attempt()) != 0; });
    return error == EINTR ? -EINTR : ready;
}

/// Linux leaves what remains of the timeout in its place.
template <class Body>
long with_timeout(timespec* timeout, Body body) {
    if (!is_valid(timeout)) {
        return -EINVAL;
    }
    const Picoseconds deadline = deadline_after(timeout);
    const long result = body(deadline);
    if (deadline != forever) {
        *timeout = left_until(deadline);
    }
    return result;
}

long poll_until(const SystemCall& call, Picoseconds deadline, const Mask* mask) {
    return wait_for_any("one of its descriptors, in poll", deadline, mask,
                        [&] { return kernel(SYS_poll, call.words[0], call.words[1], 0); });
}

long epoll_until(const SystemCall& call, Picoseconds deadline, const Mask* mask) {
    return wait_for_any("one of its descriptors, in epoll_wait", deadline, mask,
                        [&] { return kernel(SYS_epoll_wait, call.words[0], call.words[1], call.words[2], 0); });
}

long select_until(const SystemCall& call, Picoseconds deadline, const Mask* mask) {
    using Set = std::array<std::uint64_t, 1024>;
    const auto count = std::min(call.get<int>(0), int{sizeof(Set) * CHAR_BIT});
    const auto words = static_cast<std::size_t>(std::max(count + 63, 0) / 64);
    std::array<Set, 3> wanted;  // NOLINT(cppcoreguidelines-pro-type-member-init): only what is copied in is used
    const auto for_each_set = [&](auto action) {
        for (std::size_t index = 0; index < wanted.size(); ++index) {
            if (auto* given = call.get<std::uint64_t*>(index + 1)) {
                action(given, wanted[index].data());
            }
        }
    };
    for_each_set([&](const std::uint64_t* given, std::uint64_t* kept) { std::copy_n(given, words, kept); });
    return wait_for_any("one of its descriptors, in select", deadline, mask, [&] {
        for_each_set([&](std::uint64_t* given, const std::uint64_t* kept) { std::copy_n(kept, words, given); });
        timespec none{};
        return kernel(SYS_pselect6, count, call.words[1], call.words[2], call.words[3], &none, nullptr);
    });
}

long select_with_timeval(const SystemCall& call) {
    auto* given = call.get<timeval*>(4);
    timespec timeout = given != nullptr
                           ? from_timeval({given->tv_sec + given->tv_usec / 1'000'000, given->tv_usec % 1'000'000})
                           : timespec{};
    const long ready = with_timeout(given != nullptr ? &timeout : nullptr,
                                    [&](Picoseconds deadline) { return select_until(call, deadline, nullptr); });
    if (given != nullptr) {
        *given = to_timeval(timeout);
    }
    return ready;
}

long wait_for_descriptors(const SystemCall& call) {
    declare(Event::work);
    switch (call.number) {
        case SYS_poll: return poll_until(call, deadline_in(call.get<int>(2)), nullptr);
        case SYS_ppoll:
            return with_timeout(call.get<timespec*>(2), [&](Picoseconds deadline) {
                return poll_until(call, deadline, call.get<const Mask*>(3));
            });
        case SYS_select: return select_with_timeval(call);
        case SYS_pselect6: {
            const auto* const* mask = call.get<const Mask* const*>(5);
            return with_timeout(call.get<timespec*>(4), [&](Picoseconds deadline) {
                return select_until(call, deadline, mask != nullptr ? *mask : nullptr);
            });
        }
        case SYS_epoll_wait: return epoll_until(call, deadline_in(call.get<int>(3)), nullptr);
        case SYS_epoll_pwait: return epoll_until(call, deadline_in(call.get<int>(3)), call.get<const Mask*>(4));
        default: return epoll_until(call, deadline_after(call.get<const timespec*>(3)), call.get<const Mask*>(4));
    }
}

/// `attempt` does not block. Hosts share the real files, as over NFS, and so their locks.
long take_lock(const SystemCall& attempt, bool blocks) {
    declare(Event::work);
    const long error = retry({"a lock on a file", Awaited::input, 0, blocks ? forever : 0, true}, [&] {
        const long result = attempt.pass();
        return result == -EACCES ? -EAGAIN : result;
    });
    if (error == 0) {
        stir(Stir::all_hosts);
        board().has_file_locks = true;
    }
    return error;
}

long control(const SystemCall& call) {
    switch (const auto command = call.get<int>(1)) {
        case F_SETLK:
        case F_OFD_SETLK: return take_lock(call, false);
        case F_SETLKW:
        case F_OFD_SETLKW: return take_lock(call.with(1, command == F_SETLKW ? F_SETLK : F_OFD_SETLK), true);
        case F_GETLK: {
            const long error = call.pass();
            if (auto* lock = call.get<struct flock*>(2); error == 0) {
                lock->l_pid = simulated_pid_of(lock->l_pid);
            }
            return error;
        }
        case F_SETOWN: return call.with(2, real_id_of(std::abs(call.get<pid_t>(2)))).pass();
        case F_GETOWN: return simulated_pid_of(static_cast<pid_t>(call.pass()));
        case F_SETOWN_EX: {
            f_owner_ex owner = *call.get<const f_owner_ex*>(2);
            owner.pid = real_id_of(owner.pid);
            return call.with(2, &owner).pass();
        }
        case F_GETOWN_EX: {
            const long error = call.pass();
            if (auto* owner = call.get<f_owner_ex*>(2); error == 0) {
                owner->pid = simulated_pid_of(owner->pid);
            }
            return error;
        }
        default: return call.pass();
    }
}

/// Others may see the end of a pipe, a socket or a lock.
long close_descriptor(const SystemCall& call, int descriptor) {
    struct stat facts {};
    if (kernel(SYS_fstat, descriptor, &facts) == 0 &&
        (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode) || board().has_file_locks)) {
        stir(Stir::all_hosts);
    }
    return call.pass();
}

}  // namespace

Answer descriptor_call(const SystemCall& call) {
    switch (call.number) {
        case SYS_poll:
        case SYS_ppoll:
        case SYS_select:
        case SYS_pselect6:
        case SYS_epoll_wait:
        case SYS_epoll_pwait:
        case epoll_pwait2_call: return wait_for_descriptors(call);
        case SYS_epoll_ctl: stir(Stir::own_host); return call.pass();  // another thread may be waiting on the set
        case SYS_fcntl: return control(call);
        case SYS_flock: return take_lock(call.with(1, call.words[1] | LOCK_NB), (call.words[1] & LOCK_NB) == 0);
        case SYS_close: return close_descriptor(call, call.get<int>(0));
        case SYS_dup2:
        case SYS_dup3: return close_descriptor(call, call.get<int>(1));
        case close_range_call: stir(Stir::all_hosts); return call.pass();
        default: return std::nullopt;
    }
}

}  // namespace rnicsim::preload
