// Writes from the device that have a commit time but are not in memory yet. Each TLP has its own time. The TLPs of
// a burst are kept as one run if they commit in order, so that they can be copied together.
#pragma once

#include <array>
#include <memory>

#include "models/host/burst.h"
#include "models/host/known_bytes.h"
#include "sim/base/fifo.h"
#include "sim/base/pool.h"

namespace rnicsim::host {

class PendingWrites {
public:
    /// Whether the TLPs commit in their order, and after all that came before.
    [[nodiscard]] bool are_in_order(const Burst& tlps) const {
        return tlps.times.front() >= last_commit_ && std::is_sorted(tlps.times.begin(), tlps.times.end());
    }

    /// One TLP, or several that are in order.
    void add(const Burst& tlps, ByteView bytes) {
        Run& run = *runs_.push(pool_.take());
        run.overtakes = tlps.times.front() < last_commit_;
        run.left = {tlps.address, tlps.length, std::span{run.commits}.first(tlps.count())};
        run.start = tlps.address;
        std::copy(tlps.times.begin(), tlps.times.end(), run.commits.begin());
        run.bytes = bytes;
        if (!views_pattern(bytes)) {
            run.copy.resize(std::max(run.copy.size(), bytes.size()));
            copy_bytes(bytes, run.copy);
            run.bytes = run.copy;
        }
        overtaking_runs_ += run.overtakes ? 1 : 0;
        last_commit_ = std::max(last_commit_, tlps.times.back());
        next_commit_ = std::min(next_commit_, tlps.times.front());
    }

    /// Hands what is due to `store(tlps, bytes)`, in the order in which it was added.
    template <class Store>
    void commit_until(Time now, Store store) {
        if (now < next_commit_) {
            return;
        }
        next_commit_ = never;
        for (std::size_t i = 0; i < runs_.size() && (next_commit_ == never || overtaking_runs_ > 0); ++i) {
            next_commit_ = std::min(next_commit_, runs_[i]->commit_until(now, store));
        }
        while (!runs_.empty() && runs_.front()->is_done()) {
            overtaking_runs_ -= runs_.pop()->overtakes ? 1 : 0;
        }
    }

    /// The latest time, up to `now`, until which to commit if no run is to be cut in two.
    [[nodiscard]] Time between_runs(Time now) const {
        for (std::size_t i = 0; i < runs_.size() && overtaking_runs_ == 0; ++i) {
            if (const std::span<Time> commits = runs_[i]->left.times; commits.back() > now) {
                return std::min(now, commits.front() - 1_ps);
            }
        }
        return now;
    }

    /// Calls `visit(write, bytes)` for each TLP that has not committed, in the order in which they were added.
    template <class Visit>
    void for_each(Visit visit) const {
        for (std::size_t i = 0; i < runs_.size(); ++i) {
            const Run& run = *runs_[i];
            for (std::size_t tlp = 0; tlp < run.left.count(); ++tlp) {
                visit(run.left.write(tlp), run.bytes_of(run.left.part(tlp, 1)));
            }
        }
    }

private:
    struct Run {
        [[nodiscard]] ByteView bytes_of(const Burst& tlps) const {
            return bytes.subspan(tlps.address - start, tlps.end() - tlps.address);
        }
        [[nodiscard]] bool is_done() const { return left.times.empty(); }

        /// Returns when the next TLP is due.
        template <class Store>
        Time commit_until(Time now, Store& store) {
            const auto last = left.times.end();
            const auto late =
                is_done() || left.times.back() <= now ? last : std::upper_bound(left.times.begin(), last, now);
            const auto due = static_cast<std::size_t>(late - left.times.begin());
            if (due > 0) {
                const Burst tlps = left.part(0, due);
                store(tlps, bytes_of(tlps));
                left = left.part(due, left.count() - due);
            }
            return is_done() ? never : left.times.front();
        }

        Burst left;
        BusAddress start = 0;
        bool overtakes = false;
        ByteView bytes;
        ByteVector copy;  ///< Of bytes that might change.
        std::array<Time, Burst::most_tlps> commits{};
    };

    Pool<Run> pool_;
    Fifo<Pool<Run>::Handle> runs_;
    std::size_t overtaking_runs_ = 0;  ///< While there are none, the runs are in the order of their commits.
    Time next_commit_ = never;
    Time last_commit_{};
};

}  // namespace rnicsim::host
