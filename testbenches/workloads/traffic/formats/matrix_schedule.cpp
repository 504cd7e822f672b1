#include <algorithm>
#include <queue>

#include "testbenches/workloads/traffic/formats/matrix.h"

namespace rnicsim::traffic {
namespace {

class MatrixSchedule final : public Schedule {
public:
    explicit MatrixSchedule(std::shared_ptr<const Matrix> matrix)
        : matrix_{std::move(matrix)}, has_started_(matrix_->connections.size()) {
        for (const Matrix::Connection& connection : matrix_->connections) {
            if (connection.trigger == 0) {
                due_.emplace(connection.flow.start, connection.flow.key);
            }
        }
    }

    [[nodiscard]] Time next_due() const override { return due_.empty() ? never : due_.top().first; }

    std::optional<Transfer> take(Time now) override {
        if (next_due() > now) {
            return std::nullopt;
        }
        Transfer flow = matrix_->connections[due_.top().second].flow;
        flow.start = due_.top().first;
        has_started_[flow.key] = true;
        due_.pop();
        return flow;
    }

    void on_sent(const Transfer& flow, Time now) override { activate(matrix_->connections[flow.key].on_sent, now); }
    void on_received(const Transfer& flow, Time now) override {
        activate(matrix_->connections[flow.key].on_received, now);
    }

    [[nodiscard]] std::string stuck() const override {
        const auto first = std::find(has_started_.begin(), has_started_.end(), false);
        if (first == has_started_.end()) {
            return {};
        }
        const Matrix::Connection& connection =
            matrix_->connections[static_cast<std::size_t>(first - has_started_.begin())];
        const auto found = activations_.find(connection.trigger);
        return fmt::format("{}:{}: the flow never starts, since trigger {} is activated {} times", matrix_->file,
                           connection.line, connection.trigger, found != activations_.end() ? found->second : 0);
    }

private:
    using Due = std::pair<Time, std::size_t>;

    void activate(std::uint64_t id, Time now) {
        if (id == 0) {
            return;
        }
        const Matrix::Trigger& trigger = matrix_->triggers.at(id);
        const std::uint64_t activation = ++activations_[id];
        if (trigger.kind != Matrix::Trigger::Kind::multishot && activation == trigger.count) {
            for (const std::size_t connection : trigger.waiting) {
                due_.emplace(now, connection);
            }
        } else if (trigger.kind == Matrix::Trigger::Kind::multishot && activation <= trigger.waiting.size()) {
            due_.emplace(now, trigger.waiting[activation - 1]);
        }
    }

    std::shared_ptr<const Matrix> matrix_;
    std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
    std::vector<bool> has_started_;
    std::map<std::uint64_t, std::uint64_t> activations_;
};

}  // namespace

Source source_of(Matrix matrix, const ReadingOptions& options) {
    const auto shared = std::make_shared<const Matrix>(std::move(matrix));
    return {Format::htsim, [shared] { return std::make_unique<MatrixSchedule>(shared); },
            options.origin.value_or(Time{}), !shared->triggers.empty()};
}

}  // namespace rnicsim::traffic
