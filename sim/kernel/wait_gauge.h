#pragma once

#include "sim/kernel/traced_value.h"

namespace rnicsim {

/// Measures the time for which anything waits, however many wait together.
class WaitGauge {
public:
    void step(Time now, int change) {
        waiting_ += change;
        usage_.step(now, (waiting_ > 0 ? 1 : 0) - usage_.level());
    }
    Usage& usage() { return usage_; }

private:
    int waiting_ = 0;
    Usage usage_;
};

}  // namespace rnicsim
