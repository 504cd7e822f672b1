#include "frontends/exec/files/host_files.h"

#include <fmt/ranges.h>

#include <fstream>

#include "driver/uverbs/cm_abi.h"
#include "driver/verbs/verbs_driver.h"
#include "frontends/exec/task.h"

namespace rnicsim::exec {
namespace {

/// What a file starts with that is a symbolic link.
constexpr std::string_view link_mark = "-> ";

std::string cpu_list(const CoreSet& cores) {
    std::vector<std::string> runs;
    for (std::size_t first = 0, end = 0; first < cores.size(); first = end + 1) {
        for (end = first; end < cores.size() && cores[end];) {
            ++end;
        }
        if (end > first) {
            runs.push_back(end == first + 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1));
        }
    }
    return joined(runs, ",") + '\n';
}

std::string cpu_mask(const CoreSet& cores, unsigned count) {
    std::string text;
    for (unsigned digit = (count + 3) / 4; digit-- > 0;) {
        text += fmt::format("{:x}{}", (cores >> std::size_t{4} * digit & CoreSet{0xf}).to_ulong(),
                            digit % 8 == 0 ? "," : "");
    }
    text.back() = '\n';
    return text;
}

/// In hundredths of a second. The time before the run was idle.
std::string cpu_statistics(const std::vector<CpuAccount>& cores, Time now) {
    const std::int64_t whole = (now + Time{preload::uptime}) / 10ms;
    std::int64_t all_busy = 0;
    std::string lines;
    for (const CpuAccount& core : cores) {
        const std::int64_t busy = std::min(core.used(now), now) / 10ms;
        lines += fmt::format("cpu{} {} 0 0 {} 0 0 0 0 0 0\n", &core - cores.data(), busy, whole - busy);
        all_busy += busy;
    }
    return fmt::format("cpu  {} 0 0 {} 0 0 0 0 0 0\n{}intr 0\nctxt 0\nbtime {}\n", all_busy,
                       whole * std::ssize(cores) - all_busy, lines,
                       preload::calendar_start_s - preload::uptime / preload::second);
}

/// The real one, with simulated ids and CPUs.
std::string process_status(const Task& task) {
    const Process& process = task.process();
    const std::string pid = fmt::format("{}\n", process.pid);
    const std::map<std::string, std::string> own{
        {"Tgid", pid},
        {"Pid", pid},
        {"PPid", fmt::format("{}\n", process.parent)},
        {"Cpus_allowed", cpu_mask(task.allowed_cores(), process.host.config().cpu.cores)},
        {"Cpus_allowed_list", cpu_list(task.allowed_cores())},
        {"Mems_allowed_list", "0\n"}};
    std::string text;
    std::ifstream real{fmt::format("/proc/{}/status", process.real().pid())};
    for (std::string line; std::getline(real, line);) {
        const auto found = own.find(line.substr(0, line.find(':')));
        text += found != own.end() ? found->first + ":\t" + found->second : line + '\n';
    }
    return text;
}

}  // namespace

HostFiles::HostFiles(const RunFolder& folder, Host& host, unsigned index, const SystemConfig& config,
                     std::string device_name)
    : folder_{folder}, host_{host}, index_{index}, config_{config}, device_name_{std::move(device_name)} {
    for (const std::string_view place : preload::private_places) {
        std::filesystem::create_directories(folder.place(index, place));
    }
}

void HostFiles::add_cpus(Files& files) const {
    const host::CpuParams& cpu = host_.config().cpu;
    const double megahertz = static_cast<double>(cpu.clock.count()) / 1e6;
    const std::string list = cpu_list(first_cores(cpu.cores));
    const std::string mask = cpu_mask(first_cores(cpu.cores), cpu.cores);
    const std::string cpus = "/sys/devices/system/cpu/";
    const std::string nodes = "/sys/devices/system/node/";
    files[cpus + "online"] = files[cpus + "possible"] = files[cpus + "present"] = files[nodes + "node0/cpulist"] = list;
    files[cpus + "kernel_max"] = fmt::format("{}\n", cpu.cores - 1);
    files[nodes + "online"] = files[nodes + "possible"] = files[nodes + "has_cpu"] = "0\n";
    files[nodes + "node0/cpumap"] = mask;
    files[nodes + "node0/distance"] = "10\n";
    const long kibibytes = sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024);
    files[nodes + "node0/meminfo"] = fmt::format("Node 0 MemTotal: {0} kB\nNode 0 MemFree: {0} kB\n", kibibytes);
    for (unsigned core = 0; core < cpu.cores; ++core) {
        files["/proc/cpuinfo"] += fmt::format(
            "processor\t: {0}\nmodel name\t: rnicsim CPU @ {1:.2f}GHz\ncpu MHz\t\t: {2:.3f}\nphysical id\t: 0\n"
            "core id\t\t: {0}\ncpu cores\t: {3}\nflags\t\t: tsc constant_tsc nonstop_tsc\n\n",
            core, megahertz / 1e3, megahertz, cpu.cores);
        const std::string topology = fmt::format("{}cpu{}/topology/", cpus, core);
        files[topology + "core_id"] = files[topology + "thread_siblings_list"] = fmt::format("{}\n", core);
        files[topology + "physical_package_id"] = "0\n";
        files[topology + "thread_siblings"] = cpu_mask(CoreSet{}.set(core), cpu.cores);
        files[topology + "core_siblings"] = mask;
    }
}

void HostFiles::add_rdma_device(Files& files) const {
    const ibv_device_attr device = host_.kernel_verbs().query_device();
    const std::string folder = fmt::format("/sys/class/infiniband/{}/", device_name_);
    const std::uint64_t guid = load<Be64>(view_of(device.node_guid));
    files[folder + "node_guid"] = fmt::format("{:04x}:{:04x}:{:04x}:{:04x}\n", guid >> 48U, guid >> 32U & 0xffffU,
                                              guid >> 16U & 0xffffU, guid & 0xffffU);
    files[folder + "node_type"] = "1: CA\n";
    files[folder + "board_id"] = "rnicsim\n";
    files[folder + "fw_ver"] = fmt::format("{}\n", device.fw_ver);
    files[folder + "device/vendor"] = fmt::format("{:#06x}\n", device.vendor_id);
    files[folder + "device/device"] = fmt::format("{:#06x}\n", device.vendor_part_id);
    files[folder + "device/numa_node"] = "-1\n";
    files[folder + "ports/1/link_layer"] = "Ethernet\n";
    files[folder + "ports/1/rate"] = fmt::format("{} Gb/sec\n", config_.link_of(index_).rate.count() / 1'000'000'000);
    for (const int index : {0, 1, 3}) {
        files[fmt::format("{}ports/1/gid_attrs/types/{}", folder, index)] = "RoCE v2\n";
        files[fmt::format("{}ports/1/gid_attrs/ndevs/{}", folder, index)] =
            fmt::format("{}\n", preload::interface_name);
    }
    files["/sys/class/infiniband_verbs/uverbs0/ibdev"] = device_name_ + '\n';
    files["/sys/class/misc/rdma_cm/abi_version"] = fmt::format("{}\n", RDMA_USER_CM_ABI_VERSION);
    files["/dev/infiniband/uverbs0"] = files["/dev/infiniband/rdma_cm"] = fmt::format("{}/dev/null", link_mark);
}

void HostFiles::add_network(Files& files) const {
    const std::string interface = fmt::format("/sys/devices/virtual/net/{}/", preload::interface_name);
    files[fmt::format("/sys/class/net/{}", preload::interface_name)] =
        fmt::format("{}../..{}", link_mark, interface.substr(4));
    files[interface + "address"] = fmt::format("{:02x}\n", fmt::join(mac_of_host(index_), ":"));
    files[interface + "mtu"] = fmt::format("{}\n", host_.config().driver.interface_mtu.count());
    files[interface + "speed"] = fmt::format("{}\n", config_.link_of(index_).rate.count() / 1'000'000);
    files["/proc/net/route"] = fmt::format(
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
        "{}\t{:08X}\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0\n",
        preload::interface_name, load<std::uint16_t>(view_of(Be32{address_of_host(index_)})));
    files["/etc/hosts"] = "127.0.0.1 localhost\n";
    for (std::size_t host = 0; host < config_.hosts.size(); ++host) {
        const Be32 address{address_of_host(host)};
        files["/etc/hosts"] += fmt::format("{} {}\n", fmt::join(view_of(address), "."), host_name(host));
    }
    for (const char* name : {"rmem_default", "rmem_max", "wmem_default", "wmem_max"}) {
        files[fmt::format("/proc/sys/net/core/{}", name)] = "212992\n";
    }
    files["/proc/sys/net/core/somaxconn"] = "4096\n";
    files["/proc/sys/net/ipv4/ip_local_port_range"] = "32768\t60999\n";
    files["/proc/sys/net/ipv4/tcp_rmem"] = "4096\t131072\t6291456\n";
    files["/proc/sys/net/ipv4/tcp_wmem"] = "4096\t16384\t4194304\n";
}

HostFiles::Files HostFiles::steady_files() const {
    Files files;
    files["/etc/hostname"] = files["/proc/sys/kernel/hostname"] = host_.name() + '\n';
    // By this, libraries tell whether a peer can be reached through shared memory.
    files["/proc/sys/kernel/random/boot_id"] =
        fmt::format("{0:08x}-0000-4000-8000-{0:012x}\n", address_of_host(index_));
    add_cpus(files);
    add_rdma_device(files);
    add_network(files);
    return files;
}

void HostFiles::prepare(std::string_view path, const std::vector<CpuAccount>& cores, const Task& asker) {
    using preload::is_in;
    const auto write = [this](std::string_view name, std::string_view text) {
        RunFolder::write(folder_.place(index_, name), text);
    };
    for (const std::string_view place : preload::described_places) {
        const bool is_linked_to = place == "/sys/devices/virtual/net" && is_in(path, "/sys/class/net");
        if (!(is_in(path, place) || is_linked_to) || !places_written_.insert(place).second) {
            continue;
        }
        for (const auto& [name, text] : steady_files()) {
            if (is_in(name, place) && text.starts_with(link_mark)) {
                std::filesystem::create_directories(folder_.place(index_, place));
                std::filesystem::create_symlink(text.substr(link_mark.size()), folder_.place(index_, name));
            } else if (is_in(name, place)) {
                write(name, text);
            }
        }
    }
    const Time now = host_.scope().now();
    const std::string counters = fmt::format("/sys/class/infiniband/{}/ports/1/hw_counters", device_name_);
    if (path == "/proc/stat") {
        write(path, cpu_statistics(cores, now));
    } else if (path == "/proc/uptime") {
        const double seconds = to_ns(now + Time{preload::uptime}) / 1e9;
        write(path, fmt::format("{:.2f} {:.2f}\n", seconds, seconds * static_cast<double>(cores.size())));
    } else if (path == "/proc/self/status") {
        write(path, process_status(asker));
    } else if (path.find("/hw_counters") != std::string_view::npos) {
        for (const auto& [name, counter] : host_.scope().counters.entries()) {
            if (const std::string file = fmt::format("{}/{}", counters, name);
                file == path || !path.substr(0, path.size() - 1).starts_with(counters + '/')) {
                write(file, fmt::format("{}\n", counter.read()));
            }
        }
    }
}

}  // namespace rnicsim::exec
