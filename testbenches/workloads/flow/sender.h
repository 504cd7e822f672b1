#pragma once

#include "testbenches/workloads/flow/arrivals.h"
#include "testbenches/workloads/flow/qp_chooser.h"
#include "testbenches/workloads/flow/stream.h"

namespace rnicsim {

/// The sending thread of a stream. It posts while it has room, but stops to poll after every few requests, so that
/// completions do not wait for it to fill many deep queues.
class Sender : NonMovable {
public:
    /// The flow starts now.
    explicit Sender(Stream& stream);
    void run();
    /// When its next message is due, in an open loop.
    [[nodiscard]] Time next_due() const { return arrivals_.due(); }

private:
    [[nodiscard]] Time now() const { return stream_.system.now(); }
    /// Lists a connection if it has room for its next batch.
    void offer(std::uint32_t index);
    bool may_post();
    void post_batch(std::uint32_t index);
    void prepare(std::uint32_t index, std::size_t position, std::uint32_t size, bool ends_batch);
    /// False if there was nothing.
    bool poll();
    void aim(ibv_send_wr& request, const Connection& connection, std::uint64_t message,
             const Payloads::Place& place) const;
    void on_completion(const ibv_wc& completion);
    void on_response(const ibv_wc& completion);
    void stop_posting();
    void charge_cpu();

    Stream& stream_;
    const FlowParams& flow_;
    Throughput& own_;
    QpChooser chooser_;
    Arrivals arrivals_;
    Time stop_at_;
    bool stopping_ = false;
    bool waits_for_all_ = false;
    std::uint64_t in_use_ = 0;  ///< Of its window.
    std::vector<ibv_send_wr> requests_;
    std::vector<std::array<ibv_sge, 2>> sges_;
    std::size_t posted_since_poll_ = 0;
    std::uint64_t outstanding_ = 0;  ///< Completions and responses that are still to come.
    Time charged_{};
};

}  // namespace rnicsim
