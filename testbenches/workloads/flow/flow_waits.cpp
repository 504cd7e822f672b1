#include "testbenches/workloads/flow/flow_waits.h"

#include "testbenches/workloads/flow/stream.h"
#include "testbenches/workloads/readings.h"

namespace rnicsim {
namespace {

FlowWaits::Tally tally_of(const FlowWaits::Entry& entry, Time now) {
    const Connection& connection = *entry.connection;
    FlowWaits::Tally sum{.succeeded = connection.succeeded, .finished = connection.finished};
    for (const nic::QpTally& qp : {entry.stream->endpoint.host.tally_of(connection.near->number()),
                                   connection.receiver->endpoint().host.tally_of(connection.far->number())}) {
        sum.fetching += qp.fetching;
        sum.paced += qp.paced;
        sum.paid += qp.paid;
        sum.throttled += qp.throttled;
        sum.capped += qp.capped.read(now);
        sum.not_ready += qp.not_ready.read(now);
        sum.timed_out += qp.timed_out;
        sum.resent_bytes += qp.resent_bytes;
        sum.arrived_bytes += qp.arrived_bytes;
    }
    return sum;
}

}  // namespace

void FlowWaits::begin(const Streams& streams, Time now) {
    measured_.begin = now;
    for (const auto& stream : streams) {
        for (const Connection& connection : stream->connections) {
            Entry& entry = entries_.emplace_back(Entry{stream.get(), &connection, {}});
            entry.tally = tally_of(entry, now);
        }
    }
}

void FlowWaits::end(Time now) {
    measured_.end = now;
    for (Entry& entry : entries_) {
        const Tally before = std::exchange(entry.tally, tally_of(entry, now));
        timed_out_at_end_.push_back(entry.tally.timed_out);
        for (const auto wait : {&Tally::fetching, &Tally::paced, &Tally::paid, &Tally::throttled, &Tally::capped,
                                &Tally::not_ready, &Tally::timed_out}) {
            entry.tally.*wait -= before.*wait;
        }
        for (const auto amount : {&Tally::resent_bytes, &Tally::arrived_bytes, &Tally::succeeded}) {
            entry.tally.*amount -= before.*amount;
        }
    }
}

void FlowWaits::add_late_timeouts() {
    for (std::size_t index = 0; index < entries_.size(); ++index) {
        Tally& tally = entries_[index].tally;
        if (tally_of(entries_[index], measured_.end).timed_out > timed_out_at_end_[index]) {
            tally.timed_out += measured_.end - std::max(measured_.begin, tally.finished);
        }
    }
}

double FlowWaits::connections_in_use() const {
    return static_cast<double>(
        std::ranges::count_if(entries_, [](const Entry& entry) { return entry.connection->posted > 0; }));
}

double FlowWaits::mean_share(Time Tally::*wait) const {
    double sum = 0;
    for (const Entry& entry : entries_) {
        sum += Readings::share_of(entry.tally.*wait, measured_.length());
    }
    return sum / connections_in_use();
}

double FlowWaits::critical_share(Time Tally::*wait) const {
    Time with = measured_.begin;
    Time without = measured_.begin;
    for (const Entry& entry : entries_) {
        with = std::max(with, entry.tally.finished);
        without = std::max(without, entry.tally.finished - entry.tally.*wait);
    }
    return Readings::share_of(with - without, measured_.length());
}

double FlowWaits::sum(std::uint64_t Tally::*amount) const {
    double sum = 0;
    for (const Entry& entry : entries_) {
        sum += static_cast<double>(entry.tally.*amount);
    }
    return sum;
}

}  // namespace rnicsim
