#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

#include "sim/base/non_movable.h"
#include "sim/base/printable.h"

namespace rnicsim::cli {

/// Foresees the end of a job from its pace so far.
class TimeLeft {
public:
    /// As in ", about 12 s left", or empty while too little is done to tell.
    [[nodiscard]] std::string after(double share_done) const {
        constexpr double least = 0.001;
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began_;
        return share_done < least
                   ? ""
                   : fmt::format(", about {:.0f} s left", taken.count() * std::max(1 / share_done - 1, 0.0));
    }

private:
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

/// A line on standard error once a run has taken a while. A terminal gets one line that is rewritten, a log a few.
class ProgressLine : NonMovable {
public:
    ~ProgressLine() { clear(); }

    /// Not in a process whose output is kept for later.
    static bool& is_wanted() {
        static bool wanted = true;
        return wanted;
    }

    [[nodiscard]] bool is_due() const { return is_wanted() && Clock::now() >= next_; }

    /// Makes way for other output.
    void clear() {
        if (std::exchange(shown_, false) && terminal_) {
            std::fputs(erase, stderr);
            next_ = Clock::now();
        }
    }

    void show(const std::string& text) {
        fmt::print(stderr, "{}{}{}", terminal_ ? erase : "", printable(text), terminal_ ? "" : "\n");
        shown_ = true;
        next_ = Clock::now() + std::chrono::milliseconds{terminal_ ? 250 : 10'000};
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr const char* erase = "\r\033[K";

    bool terminal_ = isatty(STDERR_FILENO) != 0;
    bool shown_ = false;
    Clock::time_point next_ = Clock::now() + std::chrono::seconds{1};
};

}  // namespace rnicsim::cli
