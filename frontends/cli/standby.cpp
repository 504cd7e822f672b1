#include "frontends/cli/standby.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "frontends/cli/exit_status.h"
#include "frontends/cli/progress.h"

namespace rnicsim::cli {
namespace {

/// Whether a system call that gave `count` should be followed by another.
bool goes_on(ssize_t count) { return !interrupted() && (count > 0 || (count < 0 && errno == EINTR)); }

/// If one of those is closed, a new descriptor takes its place, and would get what is printed.
exec::Descriptor above_standard_streams(int number) {
    const exec::Descriptor low{number};
    return exec::Descriptor{fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
}

void send_all(int socket, std::string_view text) {
    for (ssize_t count = 1; !text.empty() && goes_on(count);) {
        count = send(socket, text.data(), text.size(), MSG_NOSIGNAL);
        text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    shutdown(socket, SHUT_WR);
}

std::string receive_all(int socket) {
    std::string text;
    std::array<char, 1U << 14U> block{};
    for (ssize_t count = 1; goes_on(count);) {
        count = recv(socket, block.data(), block.size(), 0);
        text.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return text;
}

}  // namespace

Standby::Standby(const std::function<std::string(const std::string&)>& answer) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) < 0) {
        return;
    }
    socket_ = above_standard_streams(ends[0]);
    const exec::Descriptor far = above_standard_streams(ends[1]);
    std::fflush(nullptr);
    id_ = fork();
    if (id_ != 0) {
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    socket_ = {};
    ProgressLine::is_wanted() = false;
    try {
        if (const std::string question = receive_all(far.get()); !question.empty()) {
            send_all(far.get(), answer(question));
        }
    } catch (const std::exception&) {
        _exit(1);  // the lack of an answer tells of it
    }
    _exit(0);
}

Standby::~Standby() {
    socket_ = {};
    if (id_ > 0) {
        kill(id_, SIGTERM);
        while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
        }
    }
}

std::string Standby::ask(const std::string& question) const {
    send_all(socket_.get(), question);
    return receive_all(socket_.get());
}

}  // namespace rnicsim::cli
