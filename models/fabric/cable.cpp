#include "models/fabric/cable.h"

#include "models/wire/ethernet.h"

namespace rnicsim::fabric {

Cable::Cable(const sc_core::sc_module_name& module_name, WakeQueue& queue, const LinkParams& params, std::uint64_t seed,
             FramePool& frames)
    : sc_module{module_name},
      queue_{queue},
      params_{params},
      random_{seed, name()},
      frames_{frames},
      alarm_{queue, [this] { release_overtaken(); }} {}

void Cable::carry(FramePtr frame, Time time) {
    if (params_.loss != 0 && random_.chance(params_.loss)) {
        ++lost_;
        return;
    }
    frame->service += params_.latency;
    if (faults_.empty() && late_until_ <= queue_.now()) [[likely]] {
        last_arrival_ = time + params_.latency;
        far_end->carry(std::move(frame), last_arrival_);
    } else {
        carry_with_faults(std::move(frame), time);
    }
}

void Cable::carry_with_faults(FramePtr frame, Time time) {
    using Kind = FaultParams::Kind;
    Time in_order{};
    Time out_of_order{};
    unsigned copies = 0;
    FrameFacts facts{frame->headers()};
    const Time now = queue_.now();
    const bool passes = up_ && sieve_.lets_pass(now, facts);
    for (Fault* fault : std::span{faults_}.first(passes ? 0 : faults_.size())) {
        const FaultParams& params = fault->params();
        if (!up_) {
            if (params.kind == Kind::link_down && fault->is_active(now)) {
                fault->count_loss();
            }
        } else if (fault->hits(now, facts)) {
            switch (params.kind) {
                case Kind::corrupt:
                    fault->corrupt(frame->bytes());
                    facts = FrameFacts{frame->headers()};
                    break;
                case Kind::duplicate: ++copies; break;
                case Kind::delay: in_order += params.delay.value_or(Time{}); break;
                case Kind::reorder: out_of_order += params.delay.value_or(Time{}); break;
                default: return;
            }
        }
    }
    if (!up_) {
        return;
    }
    const Time arrival = time + params_.latency;
    const auto send = [&](FramePtr each) {
        if (out_of_order == Time{}) {
            pass(std::move(each), arrival + in_order);
            late_until_ = last_arrival_ > arrival ? std::max(late_until_, last_arrival_) : late_until_;
        } else {
            overtaken_.emplace(time + in_order + out_of_order, std::move(each));
            alarm_.wake_by(overtaken_.begin()->first);
            late_until_ = std::max(late_until_, arrival + in_order + out_of_order);
        }
    };
    for (; copies > 0; --copies) {
        send(copy_of(*frame, frames_));
    }
    send(std::move(frame));
}

/// Frames arrive in the order in which they pass here, and no closer together than the line allows.
void Cable::pass(FramePtr frame, Time time) {
    last_arrival_ = std::max(time, last_arrival_ + wire::line_size(frame->size()) / params_.rate);
    far_end->carry(std::move(frame), last_arrival_);
}

void Cable::release_overtaken() {
    while (!overtaken_.empty() && overtaken_.begin()->first <= queue_.now()) {
        pass(std::move(overtaken_.extract(overtaken_.begin()).mapped()), queue_.now() + params_.latency);
        late_until_ = std::max(late_until_, last_arrival_);
    }
    alarm_.wake_by(overtaken_.empty() ? never : overtaken_.begin()->first);
}

void Cable::update_link() {
    const bool up = std::none_of(faults_.begin(), faults_.end(), [this](const Fault* fault) {
        return fault->params().kind == FaultParams::Kind::link_down && fault->is_active(queue_.now());
    });
    if (up != up_) {
        up_ = up;
        far_end->set_link(up);
    }
}

}  // namespace rnicsim::fabric
