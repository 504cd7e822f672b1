#include "frontends/cli/memory_limits.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "frontends/cli/exit_status.h"
#include "frontends/scenario/memory_estimate.h"
#include "sim/kernel/stack.h"

namespace rnicsim::cli {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Without a number in the file, there is no limit.
double limit_in(const std::filesystem::path& file) {
    double value = 0;
    if (std::ifstream{file} >> value) {
        return value;
    }
    return unlimited;
}

double soft_limit(int resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? unlimited : static_cast<double>(limit.rlim_cur);
}

/// The least that the file of this name holds, in this process's cgroup and those above it. Version 2 of cgroups has
/// no name for its controller.
double cgroup_limit(std::string_view controller, std::string_view file) {
    double least = unlimited;
    std::ifstream groups{"/proc/self/cgroup"};
    for (std::string number, name, group;
         std::getline(groups, number, ':') && std::getline(groups, name, ':') && std::getline(groups, group);) {
        if (name != controller) {
            continue;
        }
        std::filesystem::path folder = "/sys/fs/cgroup/" + name;
        for (const std::filesystem::path& step : std::filesystem::path{"." + group}) {
            folder /= step;
            least = std::min(least, limit_in(folder / file));
        }
    }
    return least;
}

/// What the machine and the cgroup each let a process write to, swap included.
struct Room {
    Room() {
        struct sysinfo info {};
        sysinfo(&info);
        const double swap = static_cast<double>(info.totalswap) * info.mem_unit;
        machine = static_cast<double>(info.totalram) * info.mem_unit + swap;
        group = std::min({cgroup_limit("", "memory.max") + std::min(swap, cgroup_limit("", "memory.swap.max")),
                          cgroup_limit("memory", "memory.limit_in_bytes") + swap,
                          cgroup_limit("memory", "memory.memsw.limit_in_bytes")});
    }

    double machine = 0;
    double group = 0;
};

/// What the process has now, in bytes.
struct Footprint {
    Footprint() {
        double shared = 0;
        double ignored = 0;
        std::ifstream{"/proc/self/statm"} >> address_space >> resident >> shared >> ignored >> ignored >> data;
        resident -= shared;  // the pages of files, which Linux can take back
        for (double* pages : {&address_space, &resident, &data}) {
            *pages *= static_cast<double>(sysconf(_SC_PAGESIZE));
        }
    }

    double address_space = 0;
    double resident = 0;
    double data = 0;
};

std::string rounded_size(double bytes) {
    constexpr double mebibyte = 1U << 20U;
    return bytes < 1024 * mebibyte ? fmt::format("{:.0f} MiB", bytes / mebibyte)
                                   : fmt::format("{:.2f} GiB", bytes / mebibyte / 1024);
}

/// One way in which memory is counted, and limited.
struct Account {
    std::string_view setter;  ///< Completes "... allows".
    double limit = unlimited;
    double used = 0;
    double for_a_thread = 0;
    double for_a_byte = 1;
    std::string (*text_of)(double) = [](double bytes) { return rounded_size(bytes) + " of memory"; };

    [[nodiscard]] double cost_of(const MemoryEstimate::Part& part) const {
        return part.bytes * for_a_byte + part.threads * for_a_thread;
    }
    [[nodiscard]] double needed_for(const MemoryEstimate& estimate) const {
        double sum = used;
        for (const MemoryEstimate::Part& part : estimate.parts) {
            sum += cost_of(part);
        }
        return sum;
    }
};

/// A line for the largest part, and for the next two if they matter.
std::string largest_parts(MemoryEstimate estimate, const Account& account) {
    const double needed = account.needed_for(estimate);
    std::ranges::stable_sort(estimate.parts, std::greater{}, [&](const auto& part) { return account.cost_of(part); });
    std::string lines;
    for (const MemoryEstimate::Part& part : std::span{estimate.parts}.first(3)) {
        if (const double share = account.cost_of(part) / needed; lines.empty() || share > 0.125) {
            lines += fmt::format("\n  {:.0f}% is for {}: lower {}", 100 * share, part.what, part.keys);
        }
    }
    return lines;
}

}  // namespace

MemoryGuard::MemoryGuard(const Scenario& scenario) {
    constexpr double stack_in_use = 8192;
    constexpr double mappings_in_use = 150;
    constexpr double mappings_of_a_stack = 2;  // one is its guard page
    const Room room;
    most_resident_ = std::min(room.machine, room.group);
    const Footprint now;
    const std::array accounts{
        Account{"ulimit -v", soft_limit(RLIMIT_AS), now.address_space, stack_bytes},
        Account{"ulimit -d", soft_limit(RLIMIT_DATA), now.data, stack_bytes},
        Account{room.group < room.machine ? "its cgroup" : "this machine", most_resident_, now.resident, stack_in_use},
        Account{"vm.max_map_count", limit_in("/proc/sys/vm/max_map_count"), mappings_in_use, mappings_of_a_stack, 0,
                [](double count) { return fmt::format("{:.0f} memory mappings", count); }}};
    const MemoryEstimate estimate = estimate_memory(scenario);
    const auto share = [&](const Account& account) { return account.needed_for(estimate) / account.limit; };
    const Account& tightest = *std::ranges::max_element(accounts, {}, share);
    const std::string needed = tightest.text_of(tightest.needed_for(estimate));
    const std::string allowed = fmt::format("{} allows {}{}", tightest.setter, tightest.text_of(tightest.limit),
                                            largest_parts(estimate, tightest));
    if (share(tightest) > 1) {
        throw BadInput{fmt::format("the scenario needs about {}, but {}", needed, allowed)};
    }
    if_memory_runs_out(fmt::format("the scenario needs more than its estimate of {}, and {}", needed, allowed));
}

void MemoryGuard::check() {
    constexpr double page_tables_and_margin = 1.03;
    constexpr unsigned calls_between_looks = 4;
    if (++calls_ % calls_between_looks == 0 && Footprint{}.resident * page_tables_and_margin > most_resident_) {
        throw std::bad_alloc{};
    }
}

}  // namespace rnicsim::cli
