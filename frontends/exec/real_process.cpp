#include "frontends/exec/real_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <csignal>
#include <fstream>

#include "frontends/exec/command.h"

namespace rnicsim::exec {
namespace {

iovec remote(Address address, std::size_t size) {
    return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr): not one of ours
}

/// Any other failure is of a process that has gone.
void require_reached(ssize_t moved) {
    if (moved < 0 && errno == EIO) {
        throw std::runtime_error{
            "the NIC needs registered pages of a shared mapping that the program has protected or cut off, and Linux "
            "does not let the simulator reach those"};
    }
}

bool moved_all(ssize_t moved, std::size_t size) {
    if (moved < 0 && (errno == EPERM || errno == ENOSYS)) {
        throw std::runtime_error{
            "the memory of a program cannot be reached: this system forbids process_vm_readv, or the program has "
            "changed its user"};
    }
    return moved == static_cast<ssize_t>(size);
}

}  // namespace

bool RealMemory::has(Address address, std::uint64_t size) {
    std::array<std::uint8_t, 512> bytes{};
    std::array<iovec, bytes.size()> pages{};
    const std::uint64_t count = pages_spanned(address, size);
    for (std::uint64_t done = 0; done < count; done += pages.size()) {
        const iovec local{bytes.data(), std::min(count - done, pages.size())};
        for (std::size_t i = 0; i < local.iov_len; ++i) {
            pages.at(i) = remote(address - address % page_size + (done + i) * page_size, 1);
        }
        if (thread_ == 0 ||
            !moved_all(process_vm_readv(thread_, &local, 1, pages.data(), local.iov_len, 0), local.iov_len)) {
            return false;
        }
    }
    return true;
}

bool RealMemory::read(Address address, ByteSpan bytes) {
    const std::uint64_t offset = address % page_size;
    if (thread_ == 0 || bytes.empty() || offset + bytes.size() > page_size) {
        return fetch(address, bytes);
    }
    if (const std::pair wanted{address - offset, changes_}; page_is_ != wanted) {
        page_is_ = fetch(wanted.first, page_) ? std::optional{wanted} : std::nullopt;
    }
    if (page_is_) {
        copy_bytes(ByteView{page_}.subspan(offset), bytes);
    }
    return page_is_.has_value();
}

bool RealMemory::fetch(Address address, ByteSpan bytes) const {
    const iovec local{bytes.data(), bytes.size()};
    const iovec there = remote(address, bytes.size());
    return bytes.empty() ||
           (thread_ != 0 && moved_all(process_vm_readv(thread_, &local, 1, &there, 1, 0), bytes.size()));
}

bool RealMemory::write(Address address, ByteView bytes) {
    if (thread_ == 0) {
        return bytes.empty();
    }
    ++changes_;
    const iovec local{const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
    const iovec there = remote(address, bytes.size());
    return bytes.empty() || moved_all(process_vm_writev(thread_, &local, 1, &there, 1, 0), bytes.size());
}

int RealMemory::unprotected() {
    if (unprotected_.get() < 0 && thread_ != 0) {
        unprotected_ = Descriptor{open(fmt::format("/proc/{}/mem", thread_).c_str(), O_RDWR | O_CLOEXEC)};
    }
    return unprotected_.get();
}

void RealMemory::read_pinned(Address address, ByteSpan bytes) {
    if (!read(address, bytes)) {
        require_reached(pread(unprotected(), bytes.data(), bytes.size(), static_cast<off_t>(address)));
    }
}

void RealMemory::write_pinned(Address address, ByteView bytes) {
    ++device_writes_;
    if (!write(address, bytes)) {
        require_reached(pwrite(unprotected(), bytes.data(), bytes.size(), static_cast<off_t>(address)));
    }
}

std::vector<RealMemory::Mapping> RealMemory::mappings() const {
    std::vector<Mapping> found;
    std::ifstream maps{fmt::format("/proc/{}/maps", thread_)};
    Address first = 0;
    Address end = 0;
    char dash = 0;
    std::string rights;
    for (std::string rest; std::getline(maps >> std::hex >> first >> dash >> end >> rights, rest);) {
        found.push_back({first, end, rights.at(1) == 'w', rights.back() == 's'});
    }
    return found;
}

bool RealMemory::is_read_only(Address address, std::uint64_t size) const {
    return std::ranges::any_of(mappings(), [&](const Mapping& mapping) {
        return !mapping.is_writable && mapping.first < address + size && address < mapping.end;
    });
}

RealProcess::RealProcess(pid_t pid)
    : pid_{pid}, handle_{checked(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "pidfd_open")} {}

bool RealProcess::has_ended(int patience_ms) const {
    pollfd wanted{handle_.get(), POLLIN, 0};
    return poll(&wanted, 1, patience_ms) > 0;
}

bool RealProcess::has_pending(int signal, pid_t thread) const {
    const std::string_view label = thread != 0 ? "SigPnd:" : "ShdPnd:";
    std::ifstream status{fmt::format("/proc/{}/status", thread != 0 ? thread : pid_)};
    std::uint64_t pending = 0;
    for (std::string word; status >> word && word != label;) {
    }
    status >> std::hex >> pending;
    return (pending >> static_cast<unsigned>(signal - 1) & 1U) != 0;
}

std::string RealProcess::obstacle() const {
    std::error_code ignored;
    const std::filesystem::path file = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid_), ignored);
    const std::string obstacle = obstacle_in(file);
    return obstacle.empty() ? "" : fmt::format("{}, which {}", file.string(), obstacle);
}

int RealProcess::signal(siginfo_t info, pid_t thread) const {
    const int number = info.si_signo;
    if ((thread != 0 ? syscall(SYS_rt_tgsigqueueinfo, pid_, thread, number, &info)
                     : syscall(SYS_pidfd_send_signal, handle_.get(), number, &info, 0)) != 0) {
        return errno;
    }
    while (number == SIGKILL && !has_ended(-1)) {
    }
    return 0;
}

}  // namespace rnicsim::exec
