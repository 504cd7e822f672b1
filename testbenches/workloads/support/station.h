#pragma once

#include <deque>

#include "sim/base/fifo.h"
#include "testbenches/system/host.h"
#include "testbenches/workloads/support/connection_params.h"

namespace rnicsim {

/// One host's process in a workload whose hosts write to each other: a buffer on huge pages, a CQ, and RC QPs that
/// have receives posted for immediate data. One thread uses it. Verbs that fail throw std::system_error.
class Station : NonMovable {
public:
    struct Depths {
        std::uint32_t sends = 0;
        std::uint32_t receives = 0;
    };
    struct Write {
        std::uint32_t tag = 0;     ///< Comes back in its completion. Below 2^31.
        std::uint64_t source = 0;  ///< Offsets into the two buffers.
        std::uint64_t target = 0;
        std::uint32_t length = 0;
        std::optional<std::uint32_t> immediate;
    };
    struct Completion {
        std::uint32_t qp = 0;
        bool is_receive = false;
        std::uint32_t tag = 0;  ///< Of a receive, its immediate data.
        std::uint32_t length = 0;
        ibv_wc_status status = IBV_WC_SUCCESS;
    };
    static constexpr std::size_t poll_batch = 16;

    /// `completions` is the sum of the depths of all the QPs that it will get.
    Station(Host& host, const ConnectionParams& params, Bytes buffer_size, std::uint64_t completions);

    /// Gives each a QP to the other, and returns their indices, which count from 0 at each station.
    static std::array<std::uint32_t, 2> connect(const std::array<Station*, 2>& ends,
                                                const std::array<Depths, 2>& depths, const RcOptions& options);

    /// Posts a signalled WRITE, or keeps it until the send queue has room.
    void write(std::uint32_t qp, const Write& write);
    /// The next completions, which are valid until the next call. Receives that have succeeded are posted again
    /// when `refill` is called, so that the thread can first act on them.
    std::span<const Completion> poll();
    void refill();
    /// Spins until there may be a completion, or until the thread is woken.
    void wait() { cq_.wait(); }
    /// The WRITEs that have not completed.
    [[nodiscard]] std::uint64_t outstanding() const { return outstanding_; }

    [[nodiscard]] Host& host() const { return host_; }
    void store(std::uint64_t offset, ByteView bytes) { buffer_.write(offset, bytes); }
    void load(std::uint64_t offset, ByteSpan bytes) { memory_.read(buffer_.address() + offset, bytes); }
    /// For a checker: whether the buffer holds these bytes, or will once the NIC's writes in flight have committed.
    bool holds(std::uint64_t offset, ByteView expected);

private:
    struct Link {
        Link(Station& near, Station& far, Depths depths);

        verbs::Qp qp;
        const Station& peer;
        std::uint32_t room;
        Fifo<Write> backlog;
    };

    void post(std::uint32_t qp, const Write& write);
    void post_receive(std::uint32_t qp);

    Host& host_;
    host::AddressSpace& memory_;
    verbs::Context context_;
    verbs::Pd pd_;
    verbs::Cq cq_;
    verbs::Buffer buffer_;
    verbs::Mr mr_;
    std::deque<Link> links_;
    std::vector<Completion> polled_;
    std::uint64_t outstanding_ = 0;
};

}  // namespace rnicsim
