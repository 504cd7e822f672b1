// System V's segments, semaphores and queues, and POSIX's message queues. Linux keeps them, under keys and names that
// belong to one host of one run.
#include <sys/ipc.h>
#include <sys/sem.h>

#include <climits>

#include "frontends/preload/calls/system_call.h"
#include "frontends/preload/text.h"

namespace rnicsim::preload {
namespace {

constexpr timespec long_ago{};

std::uint64_t host_salt() { return board().run + identity().host * 0x9e37'79b9ULL; }

/// The simulator removes at the end what is left of them.
long get_object(const SystemCall& call) {
    const auto key = call.get<std::uint32_t>(0);
    const long id = call.with(0, key == IPC_PRIVATE ? key : key ^ static_cast<std::uint32_t>(host_salt())).pass();
    if (id >= 0) {
        ask(Op::note_ipc, call.number, id);
    }
    return id;
}

long name_queue(const SystemCall& call) {
    const Text<NAME_MAX + 1> name{host_salt(), ".", call.get<const char*>(0)};
    const long result = call.with(0, name.get()).pass();
    if (result >= 0 && call.number == SYS_mq_open) {
        ask(Op::note_ipc, call.number, name.get(), name.view().size());
    }
    return result;
}

/// `attempt` does not block, and fails with `busy` where it would. At the deadline the call fails with `late`.
long exchange(const SystemCall& attempt, const char* what, Picoseconds deadline, int busy, int late) {
    declare(Event::work);
    const long result = retry({what, Awaited::input, 0, deadline}, [&] {
        const long found = attempt.pass();
        return found == -busy ? -EAGAIN : found;
    });
    if (result >= 0) {
        stir(Stir::own_host);
    }
    return result == -EAGAIN ? -late : result;
}

/// `flags` is the index of that argument.
long exchange_message(const SystemCall& call, std::size_t flags, int busy) {
    const Picoseconds deadline = (call.words[flags] & IPC_NOWAIT) != 0 ? 0 : forever;
    return exchange(call.with(flags, call.words[flags] | IPC_NOWAIT), "a message queue", deadline, busy, busy);
}

long operate_semaphores(const SystemCall& call) {
    const auto* timeout = call.number == SYS_semtimedop ? call.get<const timespec*>(3) : nullptr;
    const std::span operations{call.get<const sembuf*>(1), call.get<unsigned>(2)};
    const bool blocks =
        std::ranges::none_of(operations, [](const sembuf& each) { return (each.sem_flg & IPC_NOWAIT) != 0; });
    SystemCall attempt = call.with(3, &long_ago);
    attempt.number = SYS_semtimedop;
    return exchange(attempt, "a semaphore", blocks ? deadline_after(timeout) : 0, EAGAIN, EAGAIN);
}

long exchange_posix_message(const SystemCall& call) {
    const bool blocks = (kernel(SYS_fcntl, call.words[0], F_GETFL) & O_NONBLOCK) == 0;
    const Picoseconds deadline = blocks ? deadline_at(CLOCK_REALTIME, call.get<const timespec*>(4)) : 0;
    return exchange(call.with(4, &long_ago), "a message queue", deadline, ETIMEDOUT, blocks ? ETIMEDOUT : EAGAIN);
}

}  // namespace

Answer ipc_call(const SystemCall& call) {
    switch (call.number) {
        case SYS_shmget:
        case SYS_semget:
        case SYS_msgget: return get_object(call);
        case SYS_semctl:
        case SYS_msgctl: stir(Stir::own_host); return call.pass();
        case SYS_semop:
        case SYS_semtimedop: return operate_semaphores(call);
        case SYS_msgsnd: return exchange_message(call, 3, EAGAIN);
        case SYS_msgrcv: return exchange_message(call, 4, ENOMSG);
        case SYS_mq_open:
        case SYS_mq_unlink: return name_queue(call);
        case SYS_mq_timedsend:
        case SYS_mq_timedreceive: return exchange_posix_message(call);
        default: return std::nullopt;
    }
}

}  // namespace rnicsim::preload
