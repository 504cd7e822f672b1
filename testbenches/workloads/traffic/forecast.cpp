#include "testbenches/workloads/traffic/forecast.h"

#include <algorithm>

namespace rnicsim::traffic {
namespace {

/// Plays a schedule with flows that take far longer than they would alone.
class DryRun {
public:
    DryRun(Forecast& forecast, const Source& source, const Forecast::Options& options)
        : forecast_{forecast},
          options_{options},
          schedule_{source.play()},
          sending_until_(options.rates.size()),
          receiving_until_(options.rates.size()) {}

    void play() {
        for (Time now{}; now != never;
             now = std::min(schedule_->next_due(), ends_.empty() ? never : ends_.begin()->first)) {
            while (!ends_.empty() && ends_.begin()->first <= now) {
                end(ends_.extract(ends_.begin()).mapped(), now);
            }
            while (const auto flow = schedule_->take(now)) {
                count(*flow);
                begin(*flow, now);
            }
        }
        if (const std::string problem = schedule_->stuck(); !problem.empty()) {
            throw BadInput{problem};
        }
    }

private:
    /// Keeps sums of times far from the end of their range, whatever the file asks for.
    static constexpr Time horizon = 24h * 5;

    void count(const Transfer& flow) {
        Forecast::Demand& demand = forecast_.routes[Route::of(flow)];
        ++demand.flows;
        demand.told += flow.tells_receiver ? 1 : 0;
        demand.bytes += static_cast<double>(flow.size.count());
        demand.smallest = std::min(demand.smallest, flow.size);
        demand.largest = std::max(demand.largest, flow.size);
        demand.qps = std::max(demand.qps, ++under_way_[Route::of(flow)]);
        ++forecast_.flows;
        forecast_.bytes += static_cast<double>(flow.size.count());
        forecast_.bins.insert(bin_of(options_.size_bins, flow.size));
        if (forecast_.sizes.size() <= Forecast::most_sizes) {
            forecast_.sizes.insert(flow.size);
        }
    }

    void begin(const Transfer& flow, Time now) {
        const BitRate rate = std::min(options_.rates[flow.from], options_.rates[flow.to]);
        const Time own = std::min(flow.size, Bytes{rate.count() / 8 * (horizon / 1s)}) / rate;
        Time backlog{};
        for (Time* until : {&sending_until_[flow.from], &receiving_until_[flow.to]}) {
            backlog = std::max(backlog, *until - now);
            *until = std::min(std::max(*until, now) + own, horizon);
        }
        const Time allowance = 200us + 4 * options_.round_trip + 8 * own + 2 * backlog;
        ends_.emplace(std::min(now + allowance, std::max(now, horizon)), flow);
        schedule_->on_posted(flow, now);
    }

    void end(const Transfer& flow, Time now) {
        --under_way_[Route::of(flow)];
        if (flow.tells_receiver) {
            schedule_->on_received(flow, now);
        }
        schedule_->on_sent(flow, now);
    }

    Forecast& forecast_;
    const Forecast::Options& options_;
    std::unique_ptr<Schedule> schedule_;
    std::multimap<Time, Transfer> ends_;
    std::map<Route, std::uint32_t> under_way_;
    std::vector<Time> sending_until_;
    std::vector<Time> receiving_until_;
};

}  // namespace

std::size_t bin_of(const std::vector<Bytes>& bounds, Bytes size) {
    return static_cast<std::size_t>(std::ranges::lower_bound(bounds, size) - bounds.begin());
}

Forecast::Forecast(const Source& source, const Options& options) {
    DryRun{*this, source, options}.play();
    // A rank can post small messages faster than any network takes them, and MPI gives it a single QP.
    const std::uint32_t most = source.format == Format::goal ? 16 : most_qps;
    const std::uint32_t spare = source.has_dependencies ? 2 : 0;  // their order may turn out otherwise
    for (auto& [route, demand] : routes) {
        const std::uint32_t wanted = options.qps.value_or(std::min(demand.qps + spare, most));
        demand.qps = static_cast<std::uint32_t>(std::min<std::uint64_t>(wanted, demand.flows));
    }
}

}  // namespace rnicsim::traffic
