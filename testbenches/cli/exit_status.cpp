#include "testbenches/cli/exit_status.h"

#include <csignal>
#include <filesystem>

#include "testbenches/system/system.h"

namespace rnicsim::cli {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a signal handler has no other way
volatile std::sig_atomic_t signalled = 0;

ExitStatus report(const std::exception& error, ExitStatus status) {
    std::fflush(stdout);
    std::fprintf(stderr, "rnicsim: %s\n", error.what());  // fmt::print throws if this too cannot be written
    return status;
}

}  // namespace

ExitStatus guarded(const std::function<ExitStatus()>& command) {
    try {
        return command();
    } catch (const BadInput& error) {
        return report(error, ExitStatus::bad_input);
    } catch (const std::filesystem::filesystem_error& error) {
        return report(error, ExitStatus::bad_input);
    } catch (const Stuck& error) {
        return report(error, ExitStatus::stuck);
    } catch (const Interrupted& error) {
        return report(error, ExitStatus::interrupted);
    } catch (const std::system_error& error) {
        const int code = error.code().value();
        const bool is_full = code == EFBIG || code == ENOSPC || code == EDQUOT;  // as for standard output
        return report(error, is_full ? ExitStatus::bad_input : ExitStatus::failed);
    } catch (const std::exception& error) {
        return report(error, ExitStatus::failed);
    }
}

void catch_interrupts() {
    struct sigaction action {};  // without SA_RESTART, so that a wait for a child returns
    action.sa_handler = [](int /*signal*/) { signalled = 1; };
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction before {};
        sigaction(signal, nullptr, &before);
        if (signal != SIGHUP || before.sa_handler != SIG_IGN) {  // as under nohup
            sigaction(signal, &action, nullptr);
        }
    }
    // A handler, unlike SIG_IGN, is not handed down to the programs that this process starts.
    if (std::signal(SIGXFSZ, [](int /*signal*/) {}) == SIG_IGN) {
        std::signal(SIGXFSZ, SIG_IGN);
    }
}

bool interrupted() { return signalled != 0; }

}  // namespace rnicsim::cli
