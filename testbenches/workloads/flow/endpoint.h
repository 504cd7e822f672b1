#pragma once

#include <deque>

#include "testbenches/system/host.h"
#include "testbenches/workloads/flow/flow_params.h"
#include "testbenches/workloads/support/must.h"

namespace rnicsim {

struct FlowProcess : NonMovable {
    explicit FlowProcess(Host& on)
        : host{on}, memory{on.new_address_space()}, context{on.process(memory)}, pd{context} {}

    Host& host;
    host::AddressSpace& memory;
    verbs::Context context;
    verbs::Pd pd;
};

/// The verbs objects of one thread of a flow.
class Endpoint : NonMovable {
public:
    static constexpr std::size_t poll_batch = 16;

    Endpoint(FlowProcess& process, const FlowParams& flow, std::uint32_t thread, Bytes buffer_size,
             std::uint64_t completions);

    /// Some of the completions that are there. They stay valid until the next call.
    std::span<const ibv_wc> poll();
    /// Returns when there may be a completion, or at the deadline, and says whether an event came. Call it after a
    /// poll that found nothing.
    bool wait(Time deadline);

    Host& host;
    host::AddressSpace& memory;
    verbs::Context& context;
    verbs::Pd& pd;
    std::unique_ptr<verbs::CompChannel> channel;
    verbs::Cq cq;
    verbs::Buffer buffer;
    verbs::Mr mr;
    std::deque<verbs::Qp> qps;

private:
    void moderate(std::uint16_t count, Time period);
    void adapt_moderation();

    std::optional<Frequency> wanted_events_;
    Time sampled_since_{};
    std::uint64_t sampled_ = 0;
    std::array<ibv_wc, poll_batch> completions_{};
    bool armed_ = false;
};

}  // namespace rnicsim
