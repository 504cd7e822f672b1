// Plays a GOAL schedule by LogGOPSim's rules, with the simulated system in the place of its L, o, g and G.
#include <algorithm>
#include <map>
#include <queue>

#include "sim/base/fifo.h"
#include "testbenches/workloads/traffic/formats/matching.h"

namespace rnicsim::traffic {
namespace {

class GoalSchedule final : public Schedule {
public:
    explicit GoalSchedule(std::shared_ptr<const Goal> goal)
        : goal_{std::move(goal)}, states_(goal_->operations.size()) {
        for (const Goal::Dependency& dependency : goal_->dependencies) {
            ++states_[dependency.after].open;
        }
        for (std::uint32_t index = 0; index < states_.size(); ++index) {
            if (states_[index].open == 0) {
                make_ready(index, {});
            }
        }
    }

    [[nodiscard]] Time next_due() const override {
        if (!flows_.empty()) {
            return flows_.front().start;
        }
        return events_.empty() ? never : std::get<Time>(events_.top());
    }

    std::optional<Transfer> take(Time now) override {
        while (flows_.empty() && next_due() <= now) {
            const auto [time, order, index, is_end] = events_.top();
            events_.pop();
            is_end ? end(index, time) : begin(index, time);
        }
        return flows_.empty() ? std::nullopt : std::optional{flows_.pop()};
    }

    void on_posted(const Transfer& flow, Time now) override {
        if (flow.size <= most_eager) {
            end(index_of(flow), now);
        }
    }
    void on_sent(const Transfer& flow, Time now) override {
        if (flow.size > most_eager) {
            end(index_of(flow), now);
        }
    }
    void on_received(const Transfer& flow, Time now) override {
        State& send = states_[flow.key];
        send.has_arrived = true;
        if (send.receive) {
            end(*send.receive, now);
        }
    }

    [[nodiscard]] std::string stuck() const override {
        // One that waits for another rank says more than those that wait for it in turn.
        auto found = std::ranges::find_if(states_, [](const State& each) { return !each.has_ended && each.open == 0; });
        found = found != states_.end() ? found : std::ranges::find(states_, false, &State::has_ended);
        if (found == states_.end()) {
            return {};
        }
        const Goal::Operation& operation = goal_->operations[static_cast<std::size_t>(found - states_.begin())];
        const char* const unmatched = operation.kind == Kind::send
                                          ? "no receive ever takes the send, which is too large to go without"
                                          : "no message ever comes for the receive";
        return fmt::format(
            "{}:{}: {}", goal_->file, operation.line,
            found->open > 0 ? "the operation never starts, since what it requires goes in a circle" : unmatched);
    }

private:
    using Kind = Goal::Operation::Kind;
    /// Its time, its order among equals, the operation, and whether that ends or begins.
    using Event = std::tuple<Time, std::uint64_t, std::uint32_t, bool>;
    struct State {
        std::uint32_t open = 0;                ///< Of its dependencies.
        std::optional<std::uint32_t> receive;  ///< That has matched this send.
        bool has_arrived = false;
        bool has_ended = false;
    };

    /// A larger message waits for its receive.
    static constexpr Bytes most_eager{65'535};

    static std::uint32_t index_of(const Transfer& flow) { return static_cast<std::uint32_t>(flow.key); }

    /// Each CPU of a rank takes its operations in the order in which they become ready.
    void make_ready(std::uint32_t index, Time now) {
        const Goal::Operation& operation = goal_->operations[index];
        Time& free_at = cpus_[{operation.host, operation.cpu}];
        free_at = std::max(free_at, now);
        events_.emplace(free_at, ++order_, index, false);
        free_at += Time{operation.kind == Kind::compute ? operation.amount : 0};
        if (operation.kind == Kind::compute && free_at > latest_start) {
            throw BadInput{
                fmt::format("{}:{}: the computation would end after more than 24 hours", goal_->file, operation.line)};
        }
    }

    void release_dependents(std::uint32_t index, bool has_ended, Time now) {
        const auto& all = goal_->dependencies;
        for (auto each = std::lower_bound(all.begin(), all.end(), Goal::Dependency{index, has_ended, 0});
             each != all.end() && each->before == index && each->needs_end == has_ended; ++each) {
            if (--states_[each->after].open == 0) {
                make_ready(each->after, now);
            }
        }
    }

    void begin(std::uint32_t index, Time now) {
        const Goal::Operation& operation = goal_->operations[index];
        release_dependents(index, false, now);
        if (operation.kind == Kind::compute) {
            events_.emplace(now + Time{operation.amount}, ++order_, index, true);
        } else if (operation.kind == Kind::receive) {
            if (const auto send = matching_.add_receive(index)) {
                pair_up(*send, index, now);
            }
        } else {
            if (Bytes{operation.amount} <= most_eager) {
                start_flow(index, now);
            }
            if (const auto receive = matching_.add_send(index)) {
                pair_up(index, *receive, now);
            }
        }
    }

    void pair_up(std::uint32_t send, std::uint32_t receive, Time now) {
        states_[send].receive = receive;
        if (Bytes{goal_->operations[send].amount} > most_eager) {
            start_flow(send, now);
        } else if (states_[send].has_arrived) {
            end(receive, now);
        }
    }

    void start_flow(std::uint32_t index, Time now) {
        const Goal::Operation& send = goal_->operations[index];
        flows_.push({.key = index,
                     .id = send.line,
                     .from = send.host,
                     .to = static_cast<unsigned>(send.peer),
                     .size = Bytes{send.amount},
                     .start = now,
                     .tells_receiver = true});
    }

    void end(std::uint32_t index, Time now) {
        states_[index].has_ended = true;
        release_dependents(index, true, now);
    }

    std::shared_ptr<const Goal> goal_;
    std::vector<State> states_;
    Matching matching_{*goal_};
    std::map<std::pair<unsigned, unsigned>, Time> cpus_;  ///< When each is free, by host and number.
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
    std::uint64_t order_ = 0;
    Fifo<Transfer> flows_;  ///< That have started, and are yet to be taken.
};

}  // namespace

Source source_of(Goal goal) {
    const auto shared = std::make_shared<const Goal>(std::move(goal));
    return {Format::goal, [shared] { return std::make_unique<GoalSchedule>(shared); }, {}, true};
}

}  // namespace rnicsim::traffic
