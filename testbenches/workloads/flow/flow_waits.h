// What the QPs of a flow have waited for, and what they have sent.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sim/measure/passage.h"

namespace rnicsim {

struct Connection;
struct Stream;
using Streams = std::vector<std::unique_ptr<Stream>>;

class FlowWaits {
public:
    /// Of both ends of one connection.
    struct Tally {
        Time fetching{};
        Time paced{};
        Time paid{};
        Time throttled{};
        Time capped{};
        Time not_ready{};
        Time timed_out{};
        std::uint64_t resent_bytes = 0;
        std::uint64_t arrived_bytes = 0;
        std::uint64_t succeeded = 0;
        Time finished{};
    };
    struct Entry {
        const Stream* stream;
        const Connection* connection;
        Tally tally;
    };

    /// Between these two, the waits are measured.
    void begin(const Streams& streams, Time now);
    void end(Time now);
    /// A wait for a timeout is known only once it is over. This adds those that were under way at the end.
    void add_late_timeouts();

    /// The share of the time that the connections in use waited, on average.
    [[nodiscard]] double mean_share(Time Tally::*wait) const;
    /// The share of the time by which the last connection would have finished sooner without this wait.
    [[nodiscard]] double critical_share(Time Tally::*wait) const;
    [[nodiscard]] double sum(std::uint64_t Tally::*amount) const;
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] double connections_in_use() const;

private:
    Interval measured_;
    std::vector<Entry> entries_;
    std::vector<Time> timed_out_at_end_;
};

}  // namespace rnicsim
