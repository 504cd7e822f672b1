#include "testbenches/cli/children.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <list>
#include <optional>
#include <system_error>

#include "testbenches/cli/progress.h"
#include "testbenches/system/system.h"

namespace rnicsim::cli {
namespace {

int or_throw(int result, const char* what) {
    if (result < 0) {
        throw std::system_error{errno, std::generic_category(), what};
    }
    return result;
}

unsigned usable_cores() {
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    return static_cast<unsigned>(std::max(1, CPU_COUNT(&cores)));
}

/// A file in memory, which unlike a pipe never blocks its writer.
class KeptOutput : Pinned {
public:
    ~KeptOutput() { close(descriptor_); }

    void take_over(int stream) const { dup2(descriptor_, stream); }
    [[nodiscard]] std::string text() const {
        std::string text(static_cast<std::size_t>(lseek(descriptor_, 0, SEEK_END)), '\0');
        or_throw(static_cast<int>(pread(descriptor_, text.data(), text.size(), 0)), "cannot read a child's output");
        return text;
    }

private:
    int descriptor_ = or_throw(memfd_create("output", MFD_CLOEXEC), "cannot start a process; try fewer --jobs");
};

/// While it exists, the end of a child is kept pending, and so cannot slip in before a wait.
class ChildSignal : Pinned {
public:
    ChildSignal() {
        std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, children leave no status
        sigemptyset(&only_);
        sigaddset(&only_, SIGCHLD);
        sigprocmask(SIG_BLOCK, &only_, nullptr);
    }
    ~ChildSignal() { release(); }

    void release() const { sigprocmask(SIG_UNBLOCK, &only_, nullptr); }
    void wait_a_while() const {
        const timespec limit{.tv_nsec = 250'000'000};
        sigtimedwait(&only_, nullptr, &limit);
    }

private:
    sigset_t only_{};
};

class Worker : Pinned {
public:
    Worker(const Batch& batch, std::size_t position, const ChildSignal& signal) : index{position} {
        std::fflush(nullptr);
        id_ = or_throw(fork(), "cannot start a process; try fewer --jobs");
        if (id_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            signal.release();
            out_.take_over(STDOUT_FILENO);
            errors_.take_over(STDERR_FILENO);
            ProgressLine::is_wanted() = false;
            const ExitStatus status = guarded([&] { return batch.work(index); });
            std::fflush(nullptr);
            _exit(static_cast<int>(status));
        }
    }

    ~Worker() {
        if (id_ != 0) {
            stop();
            while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
            }
        }
    }

    void stop() const { kill(id_, SIGTERM); }

    std::optional<Ending> reap() {
        int status = 0;
        if (waitpid(id_, &status, WNOHANG) <= 0) {
            return std::nullopt;
        }
        id_ = 0;
        Ending ending{.out = out_.text(),
                      .errors = errors_.text(),
                      .seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - began_}.count()};
        if (WIFSIGNALED(status)) {
            ending.errors += fmt::format("rnicsim: the simulation was ended by signal {} ({})\n", WTERMSIG(status),
                                         strsignal(WTERMSIG(status)));
        }
        ending.killed = WIFSIGNALED(status) || ExitStatus{WEXITSTATUS(status)} == ExitStatus::interrupted;
        ending.status = ending.killed ? ExitStatus::failed : ExitStatus{WEXITSTATUS(status)};
        return ending;
    }

    const std::size_t index;

private:
    KeptOutput out_;
    KeptOutput errors_;
    pid_t id_ = 0;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace

void run_in_children(const Batch& batch) {
    const unsigned jobs = batch.jobs != 0 ? batch.jobs : usable_cores();
    const ChildSignal signal;
    ProgressLine line;
    std::list<Worker> running;
    const auto has_ended = [&](Worker& worker) {
        const auto ending = worker.reap();
        // Ctrl-C reaches a scenario's programs too, so a failure at that time may be none.
        if (ending && (!interrupted() || ending->status == ExitStatus::held)) {
            line.clear();
            batch.ended(worker.index, *ending);
        } else if (!ending && interrupted()) {
            worker.stop();
        }
        return ending.has_value();
    };
    for (std::size_t next = 0; !running.empty() || (next < batch.count && !interrupted());) {
        while (running.size() < jobs && next < batch.count && !interrupted()) {
            running.emplace_back(batch, next++, signal);
        }
        if (line.is_due()) {
            line.show(batch.progress());
        }
        signal.wait_a_while();
        running.remove_if(has_ended);
    }
    if (interrupted()) {
        throw Interrupted{};
    }
}

}  // namespace rnicsim::cli
