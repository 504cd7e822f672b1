// Reading and writing anything that may block: served files, and the pipes and sockets that Linux keeps.
#include <rdma/rdma_user_cm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <climits>
#include <numeric>

#include "frontends/preload/calls/local_names.h"
#include "frontends/preload/calls/signals.h"
#include "frontends/preload/calls/system_call.h"
#include "frontends/preload/calls/tokens.h"
#include "frontends/preload/text.h"

namespace rnicsim::preload {
namespace {

constexpr int last_standard_stream = 2;

std::span<iovec> pieces_of(const msghdr& message) { return {message.msg_iov, message.msg_iovlen}; }

std::size_t size_of(const msghdr& message) {
    const std::span pieces = pieces_of(message);
    return std::accumulate(pieces.begin(), pieces.end(), std::size_t{},
                           [](std::size_t sum, const iovec& piece) { return sum + piece.iov_len; });
}

/// What a descriptor leads to.
class Channel {
public:
    explicit Channel(int descriptor) : descriptor_{descriptor} {
        struct stat facts {};
        type_ = kernel(SYS_fstat, descriptor, &facts) == 0 ? facts.st_mode & S_IFMT : S_IFREG;
        token_ = type_ == S_IFSOCK ? Token::of(descriptor) : std::nullopt;
        const bool is_memory_device = type_ == S_IFCHR && facts.st_rdev >> 8U == 1;
        is_random_ = is_memory_device && (facts.st_rdev & 0xfeU) == 8;
        type_ = is_memory_device && !is_random_ ? S_IFREG : type_;
    }

    /// Whether Linux can be left to it.
    [[nodiscard]] bool is_plain() const { return type_ == S_IFREG || type_ == S_IFDIR || type_ == S_IFBLK; }
    [[nodiscard]] bool is_socket() const { return type_ == S_IFSOCK && (!token_ || token_->is_socket()); }
    [[nodiscard]] bool is_served() const { return token_.has_value(); }

    /// Sends all of it, unless it may not block.
    [[nodiscard]] long send(const msghdr& message, int flags) const {
        declare_use();
        msghdr own = message;
        const RealSocketName name{is_socket() && !token_ ? message.msg_name : nullptr, message.msg_namelen};
        name.put_in(own.msg_name, own.msg_namelen);
        const long sent = complete(own, flags, true, true);
        if (sent == -EPIPE && token_ && (flags & MSG_NOSIGNAL) == 0) {
            kernel(SYS_tkill, kernel(SYS_gettid), SIGPIPE);
        }
        return sent;
    }

    long receive(msghdr& message, int flags) const {
        if (is_random_) {
            return message.msg_iovlen == 0 ? 0 : ask(Op::random, message.msg_iov->iov_base, message.msg_iov->iov_len);
        }
        declare_use();
        const socklen_t room = message.msg_namelen;
        const bool waits_for_all = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream();
        const long received = complete(message, token_ ? flags : flags & ~MSG_WAITALL, false, waits_for_all);
        if (received >= 0 && is_socket() && !token_) {
            disguise_socket_name(message.msg_name, room, &message.msg_namelen);
        } else if (received > 0 && type_ == 0) {
            disguise_read_signals(descriptor_,
                                  {static_cast<char*>(message.msg_iov->iov_base),
                                   std::min(message.msg_iov->iov_len, static_cast<std::size_t>(received))});
        }
        return received;
    }

private:
    void declare_use() const {
        if (token_) {
            token_->declare_use();
        } else if (descriptor_ == 0 || descriptor_ > last_standard_stream) {
            declare(Event::work);
        }
    }

    [[nodiscard]] bool is_stream() const {
        int type = 0;
        socklen_t size = sizeof type;
        kernel(SYS_getsockopt, descriptor_, SOL_SOCKET, SO_TYPE, &type, &size);
        return token_ ? token_->kind != FileKind::udp : type == SOCK_STREAM;
    }

    long attempt(msghdr& message, int flags, bool sends) const {
        if (token_) {
            return token_->ask(sends ? Op::send : Op::receive, &message, flags);
        }
        long result = 0;
        if (type_ == S_IFSOCK) {
            result = kernel(sends ? SYS_sendmsg : SYS_recvmsg, descriptor_, &message, flags | MSG_DONTWAIT);
        } else {
            // Nobody else runs who could notice the flag.
            const long status = kernel(SYS_fcntl, descriptor_, F_GETFL);
            kernel(SYS_fcntl, descriptor_, F_SETFL, status | O_NONBLOCK);
            result = kernel(sends ? SYS_writev : SYS_readv, descriptor_, message.msg_iov, message.msg_iovlen);
            kernel(SYS_fcntl, descriptor_, F_SETFL, status);
        }
        if (result > 0 && (flags & MSG_PEEK) == 0) {
            stir(type_ == S_IFIFO || type_ == S_IFSOCK ? Stir::all_hosts : Stir::own_host);  // ssh's cross hosts
        }
        return result;
    }

    long transfer_some(msghdr& message, int flags, bool sends) const {
        long result = attempt(message, flags, sends);
        if (result != -EAGAIN) {
            return result;
        }
        const char* event = self().awaited_event;
        const Text<40> what{sends ? "room in" : "input on", " descriptor ", descriptor_};
        Wait wait = wait_on(descriptor_, sends ? SO_SNDTIMEO : SO_RCVTIMEO, (flags & MSG_DONTWAIT) == 0, what.get(),
                            sends ? Awaited::output : Awaited::input);
        if (token_ || event != nullptr) {
            wait.what = token_ ? "" : event;
            wait.awaited = token_ ? Awaited::file : Awaited::ring;
            wait.key = token_ ? token_->file : to_word(descriptor_);
        }
        bool has_tried = true;
        return retry(wait, [&] { return std::exchange(has_tried, false) ? -EAGAIN : attempt(message, flags, sends); });
    }

    /// Returns how much was done, or what the first try gave.
    long complete(msghdr& message, int flags, bool sends, bool wants_all) const {
        if (message.msg_iovlen > IOV_MAX) {
            return is_socket() ? -EMSGSIZE : -EINVAL;
        }
        long done = transfer_some(message, flags, sends);
        for (long more = done; more > 0 && wants_all && static_cast<std::size_t>(done) < size_of(message);) {
            auto skipped = static_cast<std::size_t>(done);
            const iovec* piece = message.msg_iov;
            for (; skipped >= piece->iov_len; ++piece) {
                skipped -= piece->iov_len;
            }
            iovec rest{static_cast<char*>(piece->iov_base) + skipped, piece->iov_len - skipped};
            msghdr next{nullptr, 0, &rest, 1};
            more = transfer_some(next, flags | MSG_NOSIGNAL, sends);
            done += std::max(more, 0L);
        }
        return done;
    }

    int descriptor_;
    mode_t type_ = 0;  ///< 0 for an eventfd and the like.
    bool is_random_ = false;
    std::optional<Token> token_;
};

long transfer(const Channel& channel, msghdr message, int flags, bool sends) {
    return sends ? channel.send(message, flags) : channel.receive(message, flags);
}

long transfer_at(const SystemCall& call, const Channel& channel, iovec piece) {
    const auto flags = call.get<int>(3);
    if (call.number == SYS_sendto) {
        return channel.send({call.get<void*>(4), call.get<socklen_t>(5), &piece, 1}, flags);
    }
    auto* size = call.words[4] != 0 ? call.get<socklen_t*>(5) : nullptr;
    msghdr message{call.get<void*>(4), size != nullptr ? *size : 0, &piece, 1};
    const long received = channel.receive(message, flags);
    if (size != nullptr && received >= 0) {
        *size = message.msg_namelen;
    }
    return received;
}

/// As in Linux, the timeout is looked at only after each message.
long transfer_many(const SystemCall& call, const Channel& channel) {
    const bool sends = call.number == SYS_sendmmsg;
    auto flags = call.get<int>(3);
    auto* timeout = sends ? nullptr : call.get<timespec*>(4);
    const Picoseconds deadline = deadline_after(timeout);
    long count = 0;
    for (mmsghdr& each : std::span{call.get<mmsghdr*>(1), std::min<std::size_t>(call.get<unsigned>(2), IOV_MAX)}) {
        const long size =
            sends ? channel.send(each.msg_hdr, flags) : channel.receive(each.msg_hdr, flags & ~MSG_WAITFORONE);
        if (size < 0) {
            return count > 0 ? count : size;
        }
        each.msg_len = static_cast<unsigned>(size);
        ++count;
        flags |= (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
        if (timeout != nullptr) {
            *timeout = left_until(deadline);
        }
        if (slot().now >= deadline) {
            break;
        }
    }
    return count;
}

long send_part_of_file(const Channel& to, int from, off_t* offset, std::size_t size) {
    std::array<char, 65536> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init): it is read into
    const off_t start = offset != nullptr ? *offset : kernel(SYS_lseek, from, 0, SEEK_CUR);
    const long found =
        start < 0 ? -EINVAL : kernel(SYS_pread64, from, bytes.data(), std::min(size, bytes.size()), start);
    iovec piece{bytes.data(), static_cast<std::size_t>(found)};
    const long sent = found <= 0 ? found : to.send({nullptr, 0, &piece, 1}, 0);
    if (sent > 0 && offset != nullptr) {
        *offset += sent;
    } else if (sent > 0) {
        kernel(SYS_lseek, from, sent, SEEK_CUR);
    }
    return sent;
}

long send_file(const Channel& to, int from, off_t* offset, std::size_t size) {
    long done = 0;
    long more = 0;
    while (static_cast<std::size_t>(done) < size &&
           (more = send_part_of_file(to, from, offset, size - static_cast<std::size_t>(done))) > 0) {
        done += more;
    }
    return done > 0 ? done : more;
}

/// `flags` is the index of that argument.
long splice_pipes(const SystemCall& call, std::size_t flags) {
    const auto other = call.get<int>(call.number == SYS_splice ? 2 : 1);
    if (Channel{call.get<int>(0)}.is_socket() || (call.number != SYS_vmsplice && Channel{other}.is_socket())) {
        return -EINVAL;
    }
    declare(Event::work);
    const Picoseconds deadline = (call.words[flags] & SPLICE_F_NONBLOCK) != 0 ? 0 : forever;
    const long moved = retry({"a pipe, in splice", Awaited::output, 0, deadline, true},
                             [&] { return call.with(flags, call.words[flags] | SPLICE_F_NONBLOCK).pass(); });
    stir(Stir::all_hosts);
    return moved;
}

Answer transfer_on_socket(const SystemCall& call) {
    const Channel channel{call.get<int>(0)};
    if (!channel.is_socket()) {
        return channel.is_served() ? -ENOTSOCK : call.pass();
    }
    switch (call.number) {
        case SYS_sendmsg: return channel.send(*call.get<const msghdr*>(1), call.get<int>(2));
        case SYS_recvmsg: return channel.receive(*call.get<msghdr*>(1), call.get<int>(2));
        case SYS_sendmmsg:
        case SYS_recvmmsg: return transfer_many(call, channel);
        default: return transfer_at(call, channel, {call.get<void*>(1), call.words[2]});
    }
}

}  // namespace

Answer transfer_call(const SystemCall& call) {
    const long number = call.number;
    switch (number) {
        case SYS_read:
        case SYS_write: {
            const Channel channel{call.get<int>(0)};
            iovec piece{call.get<void*>(1), call.words[2]};
            const bool is_empty_read = number == SYS_read && piece.iov_len == 0;
            return channel.is_plain() || is_empty_read
                       ? call.pass()
                       : transfer(channel, {nullptr, 0, &piece, 1}, 0, number == SYS_write);
        }
        case SYS_readv:
        case SYS_writev:
        case SYS_preadv2:
        case SYS_pwritev2: {
            const Channel channel{call.get<int>(0)};
            const bool has_offset = (number == SYS_preadv2 || number == SYS_pwritev2) && call.get<off_t>(3) != -1;
            return channel.is_plain() || has_offset
                       ? call.pass()
                       : transfer(channel, {nullptr, 0, call.get<iovec*>(1), call.words[2]}, 0,
                                  number == SYS_writev || number == SYS_pwritev2);
        }
        case SYS_sendto:
        case SYS_recvfrom:
        case SYS_sendmsg:
        case SYS_recvmsg:
        case SYS_sendmmsg:
        case SYS_recvmmsg: return transfer_on_socket(call);
        case SYS_sendfile: {
            const Channel to{call.get<int>(0)};
            if (!Channel{call.get<int>(1)}.is_plain()) {
                return -EINVAL;
            }
            return to.is_plain() ? call.pass() : send_file(to, call.get<int>(1), call.get<off_t*>(2), call.words[3]);
        }
        case SYS_splice: return splice_pipes(call, 5);
        case SYS_tee:
        case SYS_vmsplice: return splice_pipes(call, 3);
        default: return std::nullopt;
    }
}

}  // namespace rnicsim::preload
