#pragma once

#include <functional>
#include <string>

#include "frontends/exec/descriptor.h"
#include "sim/base/non_movable.h"

namespace rnicsim::cli {

/// A copy of this process from before SystemC elaborated, which can therefore still start simulations once this one has
/// run. It sleeps until it is asked, and answers once.
class Standby : NonMovable {
public:
    explicit Standby(const std::function<std::string(const std::string&)>& answer);
    ~Standby();

    /// The answer is empty or cut short if the copy could not be started or has failed, and after an interrupt.
    [[nodiscard]] std::string ask(const std::string& question) const;

private:
    exec::Descriptor socket_;
    pid_t id_ = -1;
};

}  // namespace rnicsim::cli
