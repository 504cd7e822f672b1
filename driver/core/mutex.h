#pragma once

#include "models/platform/machine.h"

namespace rnicsim::driver {

/// A sleeping lock, for std::scoped_lock.
class Mutex {
public:
    Mutex(platform::Cpu& cpu, std::string_view name) : name_{name}, waiters_{cpu.make_wait_queue()} {}

    void lock() {
        while (locked_) {
            waiters_->wait(name_, never);
        }
        locked_ = true;
    }
    void unlock() {
        locked_ = false;
        waiters_->wake_one();
    }

private:
    std::string_view name_;
    std::unique_ptr<platform::WaitQueue> waiters_;
    bool locked_ = false;
};

}  // namespace rnicsim::driver
