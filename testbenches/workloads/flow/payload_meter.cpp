#include "testbenches/workloads/flow/payload_meter.h"

namespace rnicsim {
namespace {

double share_within(Interval window, Interval part) {
    if (part.begin >= window.begin && part.end <= window.end) {
        return 1;
    }
    const Time overlap = window.overlap(part);
    return overlap > Time{} ? to_ns(overlap) / to_ns(part.length()) : 0;
}

}  // namespace

void PayloadMeter::Passing::add(nic::Piece piece, Interval passing, const FlowStats& stats) {
    if (piece.is_first) {
        *this = {};
    }
    length_ += piece.bytes;
    last_share_ = share_within(stats.window, passing);
    bytes_ += last_share_ * piece.bytes;
    if (stats.together != nullptr) {
        bytes_together_ += share_within(*stats.together, passing) * piece.bytes;
    }
}

Amount PayloadMeter::Passing::amount() const { return {length_ == 0 ? last_share_ : bytes_ / length_, bytes_}; }

void PayloadMeter::on_left(nic::Piece piece, Interval on_wire) {
    leaving_.add(piece, on_wire, stats_);
    if (piece.is_last) {
        sender_.sent += leaving_.amount();
        sender_.ended = std::max(sender_.ended, on_wire.end);
    }
}

void PayloadMeter::on_landed(const nic::Landing& landing) {
    const bool is_payload = writes_landed_ == 0;  // rather than what a user's verb adds to it
    if (is_payload) {
        at_port_.add(landing.piece, landing.at_port, stats_);
        on_bus_.add(landing.piece, landing.on_bus, stats_);
    }
    // With relaxed ordering, the last packet need not be the last to commit.
    committed_ = landing.piece.is_first && is_payload ? landing.committed : std::max(committed_, landing.committed);
    if (!landing.piece.is_last || ++writes_landed_ < writes_) {
        return;
    }
    writes_landed_ = 0;
    const Time posted = landing.passage.posted;
    if (flow_.uses_receives()) {
        unpolled_.push(posted);
    }
    if (posted == never) {
        return;  // a replayed frame that happens to have a raw connection's address
    }

    if (std::exchange(last_request_, landing.passage.request) == landing.passage.request) {
        return;  // a fault's copy is no goodput
    }
    if (!flow_.is_reliable()) {
        count_reception(landing.passage.request);
    }
    sender_.at_port += at_port_.amount();
    sender_.in_memory += on_bus_.amount();
    sender_.together_at_port += at_port_.bytes_together();
    sender_.together_in_memory += on_bus_.bytes_together();
    sender_.ended = std::max(sender_.ended, landing.on_bus.end);
    if (flow_.op == FlowParams::Op::write && committed_ >= stats_.window.begin) {
        stats_.delivery.add(committed_ - posted);
    }
}

void PayloadMeter::count_reception(std::uint64_t request) {
    if (request < succeeded_) {
        stats_.received += request >= unmeasured_ ? 1 : 0;
        return;
    }
    while (early_receptions_.size() <= request - succeeded_) {
        early_receptions_.push(0);
    }
    early_receptions_[request - succeeded_] = 1;
}

void PayloadMeter::on_succeeded(bool is_measured) {
    const bool is_received = !early_receptions_.empty() && early_receptions_.pop() != 0;
    ++succeeded_;
    unmeasured_ += is_measured ? 0 : 1;
    stats_.received += is_measured && is_received ? 1 : 0;
}

void PayloadMeter::on_polled(Time at) {
    if (const Time posted = unpolled_.pop(); posted != never && at >= stats_.window.begin) {
        stats_.delivery.add(at - posted);
    }
}

}  // namespace rnicsim
