#pragma once

#include "models/platform/machine.h"

namespace rnicsim::driver {

/// A sleeping lock, for std::scoped_lock.
class Mutex {
public:
    Mutex(platform::Cpu& cpu, std::string_view name) : cpu_{cpu}, name_{name} {}

    void lock() {
        while (locked_) {
            if (!waiters_) {
                waiters_ = cpu_.make_wait_queue();
            }
            waiters_->wait(name_, never);
        }
        locked_ = true;
    }
    void unlock() {
        locked_ = false;
        if (waiters_) {
            waiters_->wake_one();
        }
    }

private:
    platform::Cpu& cpu_;
    std::string_view name_;
    std::unique_ptr<platform::WaitQueue> waiters_;  ///< Each QP has a lock, and few are ever waited for.
    bool locked_ = false;
};

}  // namespace rnicsim::driver
