#include "frontends/cli/children.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <list>
#include <optional>

#include "frontends/cli/progress.h"
#include "frontends/exec/descriptor.h"
#include "testbenches/system/system.h"

namespace rnicsim::cli {
namespace {

unsigned usable_cores() {
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    return static_cast<unsigned>(std::max(1, CPU_COUNT(&cores)));
}

/// A pipe, since even a file in memory is subject to `ulimit -f`.
class KeptOutput : NonMovable {
public:
    KeptOutput() {
        std::array<int, 2> ends{};
        exec::checked(pipe2(ends.data(), O_CLOEXEC), "cannot start a process; try fewer --jobs");
        reading_ = exec::Descriptor{ends[0]};
        writing_ = exec::Descriptor{ends[1]};
        fcntl(reading_.get(), F_SETFL, O_NONBLOCK);
    }

    /// In the child.
    void take_over(int stream) {
        dup2(writing_.get(), stream);
        reading_ = {};
    }
    /// In the parent.
    void hand_over() { writing_ = {}; }
    [[nodiscard]] pollfd to_wait_for() const { return {.fd = reading_.get(), .events = POLLIN}; }

    /// All that has come so far.
    const std::string& text() {
        std::array<char, 1U << 14U> block{};
        ssize_t count = 0;
        while ((count = read(reading_.get(), block.data(), block.size())) > 0) {
            text_.append(block.data(), static_cast<std::size_t>(count));
        }
        if (count == 0) {
            reading_ = {};  // or it would end each wait at once
        }
        return text_;
    }

private:
    exec::Descriptor reading_;
    exec::Descriptor writing_;
    std::string text_;
};

/// While it exists, the end of a child is kept pending, and so cannot slip in before a wait.
class ChildSignal : NonMovable {
public:
    ChildSignal() {
        std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, children leave no status
        sigemptyset(&only_);
        sigaddset(&only_, SIGCHLD);
        sigprocmask(SIG_BLOCK, &only_, nullptr);
        pending_ = exec::Descriptor{exec::checked(signalfd(-1, &only_, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd")};
    }
    ~ChildSignal() { release(); }

    void release() const { sigprocmask(SIG_UNBLOCK, &only_, nullptr); }
    /// Until a child ends, or one of `others` is ready.
    void wait_a_while(std::vector<pollfd> others) const {
        others.push_back({.fd = pending_.get(), .events = POLLIN});
        poll(others.data(), others.size(), 250);
        for (signalfd_siginfo taken{}; read(pending_.get(), &taken, sizeof taken) > 0;) {
        }
    }

private:
    sigset_t only_{};
    exec::Descriptor pending_;
};

class Worker : NonMovable {
public:
    Worker(const Batch& batch, std::size_t position, const ChildSignal& signal) : index{position} {
        std::fflush(nullptr);
        id_ = exec::checked(fork(), "cannot start a process; try fewer --jobs");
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
        out_.hand_over();
        errors_.hand_over();
    }

    ~Worker() {
        if (id_ != 0) {
            stop();
            while (!reap()) {  // it cannot end while its output waits
                poll(nullptr, 0, 1);
            }
        }
    }

    void stop() const { kill(id_, SIGTERM); }

    void add_outputs(std::vector<pollfd>& all) const {
        all.insert(all.end(), {out_.to_wait_for(), errors_.to_wait_for()});
    }

    std::optional<Ending> reap() {
        int status = 0;
        if (waitpid(id_, &status, WNOHANG) == 0) {
            out_.text();
            errors_.text();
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
        std::vector<pollfd> outputs;
        for (const Worker& worker : running) {
            worker.add_outputs(outputs);
        }
        signal.wait_a_while(std::move(outputs));
        running.remove_if(has_ended);
    }
    if (interrupted()) {
        throw Interrupted{};
    }
}

}  // namespace rnicsim::cli
