#include "testbenches/workloads/support/in_a_child.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <span>
#include <system_error>

namespace rnicsim {
namespace {

/// In memory that both processes see, before the numbers.
struct ChildReport {
    std::int64_t is_done;
    std::array<char, 1024> problem;
};

}  // namespace

std::vector<std::int64_t> in_a_child(std::string_view what, std::size_t count,
                                     const std::function<std::vector<std::int64_t>()>& work) {
    const std::size_t size = sizeof(ChildReport) + count * sizeof(std::int64_t);
    void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
        throw std::bad_alloc{};
    }
    const auto unmap = [size](ChildReport* mapped) { munmap(mapped, size); };
    const std::unique_ptr<ChildReport, decltype(unmap)> report{static_cast<ChildReport*>(memory), unmap};
    const std::span numbers{reinterpret_cast<std::int64_t*>(report.get() + 1), count};
    const pid_t child = fork();
    if (child < 0) {
        throw std::system_error{errno, std::generic_category(), std::string{what}};
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        try {
            std::copy_n(work().begin(), count, numbers.begin());
            report->is_done = 1;
        } catch (const std::exception& error) {
            std::string_view{error.what()}.copy(report->problem.data(), report->problem.size() - 1);
        }
        _exit(0);  // what the parent has buffered or opened is not this process's to finish
    }
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    if (report->is_done == 0) {
        throw std::runtime_error{fmt::format(
            "{}: {}", what, report->problem.front() != 0 ? report->problem.data() : "its process was killed")};
    }
    return {numbers.begin(), numbers.end()};
}

}  // namespace rnicsim
