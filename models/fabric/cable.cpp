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

void Cable::attach(Fault& fault, FaultGroup* group) {
    faults_.push_back(&fault);
    if (group != nullptr && &group->first() == &fault) {
        sieve_.add(*group);
    }
}

void Cable::carry_with_faults(FramePtr frame, Time time) {
    if (!up_) {
        count_loss_in_outage();
        return;
    }
    const Fate fate = sieve_.is_empty() ? Fate{} : apply_faults(*frame);
    if (fate.is_dropped) {
        return;
    }
    for (unsigned copy = 0; copy < fate.copies; ++copy) {
        send(copy_of(*frame, frames_), time, fate);
    }
    send(std::move(frame), time, fate);
}

void Cable::count_loss_in_outage() {
    for (Fault* fault : faults_) {
        if (fault->holds_link_down(queue_.now())) {
            fault->count_loss();
        }
    }
}

Cable::Fate Cable::apply_faults(Frame& frame) {
    using Kind = FaultParams::Kind;
    const Time now = queue_.now();
    FrameFacts facts{frame.headers()};
    if (sieve_.lets_pass(now, facts)) {
        return {};
    }
    Fate fate;
    for (Fault* fault : faults_) {
        if (!fault->hits(now, facts)) {
            continue;
        }
        switch (const FaultParams& params = fault->params(); params.kind) {
            case Kind::corrupt:
                fault->corrupt(frame.bytes());
                facts = FrameFacts{frame.headers()};
                break;
            case Kind::duplicate: ++fate.copies; break;
            case Kind::delay: fate.in_order += params.delay.value_or(Time{}); break;
            case Kind::reorder: fate.out_of_order += params.delay.value_or(Time{}); break;
            default: return {.is_dropped = true};
        }
    }
    return fate;
}

void Cable::send(FramePtr frame, Time time, const Fate& fate) {
    const Time arrival = time + params_.latency;
    if (fate.out_of_order == Time{}) {
        pass(std::move(frame), arrival + fate.in_order);
        late_until_ = last_arrival_ > arrival ? std::max(late_until_, last_arrival_) : late_until_;
    } else {
        const Time delay = fate.in_order + fate.out_of_order;
        overtaken_.emplace(time + delay, std::move(frame));
        alarm_.wake_by(overtaken_.begin()->first);
        late_until_ = std::max(late_until_, arrival + delay);
    }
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
    const bool up =
        std::ranges::none_of(faults_, [this](const Fault* fault) { return fault->holds_link_down(queue_.now()); });
    if (up != up_) {
        up_ = up;
        far_end->set_link(up);
    }
}

}  // namespace rnicsim::fabric
