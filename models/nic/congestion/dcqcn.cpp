#include "models/nic/congestion/dcqcn.h"

namespace rnicsim::nic {
namespace {

/// By multiplication alone, since std::pow differs between libraries in its last bit.
double power(double base, std::int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) {
        result *= exponent % 2 != 0 ? base : 1;
    }
    return result;
}

}  // namespace

void Dcqcn::on_notification(Time now) {
    if (last_cut_ && now - *last_cut_ < params_.cut_period) {
        return;
    }
    const BitRate before = rate(now);
    if (params_.clamp_target || timer_steps_ + byte_steps_ > 0) {
        target_ = before;
    }
    const double kept = 1 - params_.g;
    alpha_ *= power(kept, (now - last_cut_.value_or(now)) / params_.alpha_period);
    alpha_ = kept * alpha_ + params_.g;
    const BitRate cut{static_cast<std::int64_t>(static_cast<double>(before.count()) * (1 - alpha_ / 2))};
    current_ = std::min(std::max(cut, params_.min_rate), line_rate_);
    last_cut_ = now;
    timer_ = now + params_.increase_period;
    counted_ = {};
    timer_steps_ = byte_steps_ = 0;
}

void Dcqcn::on_sent(Time now, Bytes size) {
    for (counted_ += size; rate(now) < line_rate_ && counted_ >= params_.increase_bytes;
         counted_ -= params_.increase_bytes) {
        ++byte_steps_;
        increase();
    }
}

BitRate Dcqcn::rate(Time now) {
    for (; next_increase() <= now; timer_ += params_.increase_period) {
        ++timer_steps_;
        increase();
    }
    return current_;
}

void Dcqcn::increase() {
    if (const std::uint32_t both = std::min(timer_steps_, byte_steps_); both > params_.recovery_steps) {
        target_ += params_.hyper_step * (both - params_.recovery_steps);
    } else if (std::max(timer_steps_, byte_steps_) > params_.recovery_steps) {
        target_ += params_.additive_step;
    }
    current_ = std::min(BitRate{(current_ + target_).count() / 2}, line_rate_);
}

}  // namespace rnicsim::nic
