#include "models/nic/context/block_socket.h"

namespace rnicsim::nic {

Time BlockContext::now() const { return std::max(chip->now(), Kernel::outside_time()); }

QpInfo BlockContext::qp(std::uint32_t number) const {
    const QueuePair* found = chip->qps.find_past_or_present(number);
    if (found == nullptr) {
        throw BrokenContract{
            fmt::format("{}: the block at {} asked for QP {:#x}, which has never existed", host, place, number)};
    }
    return found->info();
}

const NicParams& BlockContext::nic() const { return chip->params; }

const NetworkFacts& BlockContext::network() const { return chip->network; }

BlockContext context_for(Chip& chip, std::string place) {
    return {chip.scope.site(std::move(place)), chip.params.clock, chip.port_rate, [](std::uint32_t /*number*/) {},
            &chip};
}

WakeLine::WakeLine(Chip& chip, std::function<void(std::uint32_t)> on_wake)
    : chip_{chip}, wakes_{chip.scope.queue(), std::move(on_wake)} {}

BlockContext WakeLine::context(std::string place) {
    BlockContext context = context_for(chip_, std::move(place));
    context.wake = [this](std::uint32_t number) { wake(number); };
    return context;
}

void WakeLine::wake(std::uint32_t number) {
    wakes_.push(Kernel::outside_time(), number);
    chip_.scope.kernel.notice();
}

}  // namespace rnicsim::nic
