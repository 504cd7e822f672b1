#include "testbenches/workloads/traffic/formats/size_cdf.h"

#include <algorithm>
#include <cmath>
#include <queue>

namespace rnicsim::traffic {
namespace {

class PoissonFlows final : public Schedule {
public:
    explicit PoissonFlows(std::shared_ptr<const PoissonLoad> load) : load_{std::move(load)} {
        for (const PoissonLoad::Sender& sender : load_->senders) {
            streams_.push_back(
                {{load_->seed, fmt::format("{}: host {}", load_->name, sender.host)}, load_->gap_of(sender)});
            plan_next(streams_.size() - 1, {});
        }
    }

    [[nodiscard]] Time next_due() const override { return due_.empty() ? never : due_.top().first; }

    std::optional<Transfer> take(Time now) override {
        if (next_due() > now) {
            return std::nullopt;
        }
        const auto [start, sender] = due_.top();
        due_.pop();
        Random& random = streams_[sender].random;
        const auto& all = load_->senders;
        const unsigned to = all[(sender + 1 + random.below(all.size() - 1)) % all.size()].host;
        const Transfer flow{
            .id = ++count_, .from = all[sender].host, .to = to, .size = load_->sizes.draw(random), .start = start};
        plan_next(sender, start);
        return flow;
    }

private:
    using Due = std::pair<Time, std::size_t>;
    struct Stream {
        Random random;
        double mean_gap = 0;
    };

    void plan_next(std::size_t sender, Time after) {
        const double gap = streams_[sender].mean_gap * streams_[sender].random.exponential();
        if (gap < static_cast<double>((load_->duration - after).count())) {
            due_.emplace(after + Time{std::llround(gap)}, sender);
        }
    }

    std::shared_ptr<const PoissonLoad> load_;
    std::vector<Stream> streams_;
    std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
    std::uint64_t count_ = 0;
};

}  // namespace

SizeCdf::SizeCdf(Lines lines) {
    std::uint64_t last_line = 0;
    while (lines.next()) {
        const auto& words = lines.words();
        if (words.size() != 2) {
            lines.refuse("has {} words; allowed: a size in bytes, a blank, and a cumulative percentage", words.size());
        }
        const Point point{static_cast<double>(lines.real(words[0], "the size", largest_flow.count())),
                          static_cast<double>(lines.real(words[1], "the percentage", 100))};
        if (points_.empty() && point.share != 0) {
            lines.refuse("the first percentage is {}, and must be 0", words[1]);
        }
        if (!points_.empty() && (point.size < points_.back().size || point.share < points_.back().share)) {
            lines.refuse("the {} is below the one above it", point.size < points_.back().size ? "size" : "percentage");
        }
        points_.push_back(point);
        last_line = lines.number();
    }
    if (points_.empty()) {
        lines.refuse("the file is empty");
    }
    const double whole = points_.back().share;
    if (whole != 100 && whole != 1) {
        lines.refuse_line(last_line,
                          fmt::format("the last percentage is {}; allowed: 100, or 1 if all are fractions", whole));
    }
    for (Point& point : points_) {
        point.share /= whole;
    }
}

Bytes SizeCdf::draw(Random& random) const {
    const double share = random.fraction();
    const auto above = std::ranges::upper_bound(points_, share, {}, &Point::share);
    const Point& below = *std::prev(above);
    const double size = below.size + (above->size - below.size) * (share - below.share) / (above->share - below.share);
    return Bytes{std::max<std::int64_t>(1, static_cast<std::int64_t>(size))};
}

double SizeCdf::mean() const {
    double sum = 0;
    for (std::size_t index = 1; index < points_.size(); ++index) {
        sum += (points_[index].size + points_[index - 1].size) / 2 * (points_[index].share - points_[index - 1].share);
    }
    return std::max(1.0, sum);
}

double PoissonLoad::gap_of(const Sender& sender) const {
    return 8 * sizes.mean() * std::pico::den / (load * static_cast<double>(sender.rate.count()));
}

double PoissonLoad::expected_flows() const {
    double flows = 0;
    for (const Sender& sender : senders) {
        flows += static_cast<double>(duration.count()) / gap_of(sender);
    }
    return flows;
}

Source source_of(PoissonLoad load) {
    const auto shared = std::make_shared<const PoissonLoad>(std::move(load));
    return {Format::cdf, [shared] { return std::make_unique<PoissonFlows>(shared); }};
}

}  // namespace rnicsim::traffic
