#include "models/pcie/dma_engine.h"

#include <bit>
#include <numeric>
#include <utility>

namespace rnicsim::pcie {

DmaEngine::DmaEngine(Scope& scope, const PcieParams& params, const ConfigSpace& config, Direction& up, Direction& down)
    : scope_{scope},
      params_{params},
      latency_{params.one_way()},
      config_{config},
      up_{up},
      down_{down},
      posted_{params.posted_header_credits, params.posted_data_credits},
      nonposted_{params.nonposted_credits},
      tags_{params.tags},
      issue_alarm_{scope.queue(), [this] { issue_reads(); }},
      serve_alarm_{scope.queue(), [this] { serve_reads(); }},
      relaxed_writes_{scope.counters.declare(
          "pcie_relaxed_writes", "DMA write TLPs that the NIC sent with PCIe's relaxed-ordering attribute")},
      relaxed_reads_{scope.counters.declare(
          "pcie_relaxed_reads", "DMA read requests that the NIC sent with PCIe's relaxed-ordering attribute")} {
    // Data credits that do not make up a whole TLP are of no use to a stream.
    const std::uint32_t odd_credits = params.posted_data_credits % (to_u32(params.max_payload) / data_credit_bytes);
    scope.gauges.add("pcie.up", "", up.line());
    scope.gauges.add("pcie.down", "", down.line());
    scope.gauges.add("pcie.credits", "posted_header", posted_headers_used_, params.posted_header_credits);
    scope.gauges.add("pcie.credits", "posted_data", posted_data_used_, params.posted_data_credits - odd_credits);
    scope.gauges.add("pcie.credits", "nonposted", nonposted_used_, params.nonposted_credits);
    scope.gauges.add("pcie.tags", "", tags_used_, params.tags);
    scope.counters.derive("pcie_credit_stall_ns",
                          "Time for which the NIC's next TLP to the host waited for PCIe flow-control credits",
                          [this] { return Resource::whole_ns(credit_stalls_); });
    scope.counters.derive("pcie_tag_stall_ns", "Time for which the NIC's next DMA read waited for a free PCIe tag",
                          [this] { return Resource::whole_ns(tag_stalls_); });
}

Attributes DmaEngine::accept(std::string_view operation, BusAddress address, std::size_t length,
                             Attributes attributes) {
    attributes.relaxed = attributes.relaxed && config_.relaxed_ordering();
    scope_.trace(TraceKind::dma, "{} {} address={:#x} bytes={}{}", operation, name_of(attributes.purpose), address,
                 length, attributes.relaxed ? " relaxed" : "");
    return attributes;
}

WriteTimes DmaEngine::write(BusAddress address, ByteView bytes, Attributes attributes) {
    WriteTimes times{scope_.now(), scope_.now()};
    if (!config_.bus_master()) {
        return times;
    }
    attributes = accept("write", address, bytes.size(), attributes);
    // Software may set a payload size for which the credits would never suffice.
    const std::uint32_t limit =
        std::min(config_.max_payload(), std::bit_floor(params_.posted_data_credits * data_credit_bytes));
    while (!bytes.empty()) {
        const host::Burst tlps = next_burst(address, bytes.size(), limit);
        for (std::size_t sent = 0; sent < tlps.count();) {
            sent += send_writes(tlps.address_of(sent), tlps.length, tlps.times.subspan(sent), attributes, times);
        }
        host_->deliver_writes(tlps, bytes.first(tlps.end() - address));
        relaxed_writes_ += attributes.relaxed ? tlps.count() : 0;
        bytes = bytes.subspan(tlps.end() - address);
        address = tlps.end();
    }
    return times;
}

inline host::Burst DmaEngine::next_burst(BusAddress address, std::uint64_t remaining, std::uint32_t limit) {
    const std::uint32_t length = next_request(address, remaining, limit);
    const auto in_page = static_cast<std::uint32_t>(std::min(remaining, page_size - address % page_size));
    return {address, length, std::span{times_}.first(length == limit ? in_page / length : 1)};
}

inline std::size_t DmaEngine::send_writes(BusAddress address, std::uint32_t length, std::span<Time> commits,
                                          Attributes attributes, WriteTimes& times) {
    const std::uint32_t credits = divide_up(padded_payload(address, length), data_credit_bytes);
    const Time ready = std::max(times.sent, posted_.available_at(credits));
    credit_stalls_ += std::max(Time{}, ready - std::max(times.sent, up_.free_at()));
    const host::Burst tlps{address, length, commits.first(posted_.allows(commits.size(), scope_.now(), credits))};
    posted_.spend(tlps.count(), credits);

    Direction::TlpBatch batch{up_, ready};
    batch.add_each(up_.load_of(write_size(address, length)), starts_, tlps.times);
    times.sent = batch.end();
    times.sending += batch.book(attributes.purpose).duration;
    times.service = times.sending + latency_ + host_->accept_writes(tlps, attributes.relaxed).last;
    times.committed = std::accumulate(tlps.times.begin(), tlps.times.end(), times.committed, later_of);

    posted_.give_back(tlps.times, latency_, credits);
    const Intervals held{starts_, tlps.times, latency_};
    posted_headers_used_.hold(held);
    posted_data_used_.hold(held, credits);
    return tlps.count();
}

void DmaEngine::read(BusAddress address, ByteSpan into, Attributes attributes, const ReadDone* done) {
    waiting_.push({address, into, accept("read", address, into.size(), attributes), done});
    issue_reads();
}

void DmaEngine::issue_reads() {
    if (waiting_.empty() || !config_.bus_master()) {
        return;
    }
    const Time now = scope_.now();
    // Those that software has not enabled count as spent.
    const std::uint32_t unusable = params_.tags - std::min(params_.tags, config_.enabled_tags());
    while (!waiting_.empty()) {
        const Time turn = std::max(now, up_.free_at());
        const Time tag = tags_.available_at(0, unusable + 1);
        const Time ready = std::max(tag, nonposted_.available_at());
        if (ready > turn) {
            held_since_ = std::min(held_since_, turn);
            held_for_tags_ = ready == tag;
            issue_alarm_.wake_by(ready);
            return;
        }
        if (const Time since = std::exchange(held_since_, never); since < ready) {
            (held_for_tags_ ? tag_stalls_ : credit_stalls_) += ready - since;
        }
        send_requests(std::max(now, ready), unusable);
    }
}

inline void DmaEngine::send_requests(Time ready, std::uint32_t unusable_tags) {
    Read& rest = waiting_.front();
    const Attributes attributes = rest.attributes;
    host::Burst requests = next_burst(rest.address, rest.into.size(), config_.max_read_request());
    requests = requests.part(
        0, nonposted_.allows(tags_.allows(requests.count(), scope_.now(), 0, unusable_tags), scope_.now()));
    tags_.spend(requests.count());
    nonposted_.spend(requests.count());
    relaxed_reads_ += attributes.relaxed ? requests.count() : 0;

    const std::span starts = std::span{starts_}.first(requests.count());
    Direction::TlpBatch batch{up_, ready};
    batch.add_each(up_.load_of(request_size(rest.address)), starts, requests.times);
    const Time way_there = requests.times.front() - starts.front();
    const Time last_arrival = batch.book(attributes.purpose).arrives;
    const host::Service service = host_->accept_reads(requests, attributes.relaxed);
    const Time writes_done = host_->writes_done();
    Time waited{};
    accesses_.push_each(requests.count(), [&](std::size_t i) {
        waited += starts[i] - ready;
        const Time arrival = i + 1 < starts.size() ? starts[i + 1] + latency_ : last_arrival;
        return Access{later_of(arrival, writes_done), requests.times[i]};
    });
    up_.line().add_wait(waited - (starts.front() - ready));
    nonposted_.give_back(requests.times, latency_);
    nonposted_used_.hold({starts, requests.times, latency_});
    tags_used_.step_at_each(starts, 1);

    const std::size_t length = requests.end() - rest.address;
    const bool is_last = length == rest.into.size();
    at_host_.push_slot() = {{rest.address, rest.into.first(length), attributes, is_last ? rest.done : nullptr},
                            requests.length,
                            way_there + service.first + latency_};
    rest.address += length;
    rest.into = rest.into.subspan(length);
    if (is_last) {
        waiting_.drop();
    }
    serve_alarm_.wake_by(accesses_.front().end);
}

void DmaEngine::serve_reads() {
    while (!accesses_.empty() && accesses_.front().is_due(scope_.now(), down_.free_at())) {
        answer();
    }
    serve_alarm_.cancel();
    if (!accesses_.empty()) {
        serve_alarm_.wake_by(accesses_.front().end);
    }
    issue_reads();
}

inline std::span<const Direction::Load> DmaEngine::completions_for(BusAddress address, std::uint32_t length) {
    const std::uint32_t rcb = to_u32(params_.rcb);
    const std::uint32_t limit = params_.merge_completions ? config_.max_payload() : rcb;
    std::size_t count = 0;
    while (length > 0) {
        const std::uint32_t part = next_completion(address, length, limit, rcb);
        completions_[count++] = down_.load_of(completion_size(address, part));
        address += part;
        length -= part;
    }
    return std::span{completions_}.first(count);
}

inline void DmaEngine::answer() {
    Requests& requests = at_host_.front();
    Read& rest = requests.read;
    const Time now = scope_.now();
    // The requests of a burst lie whole RCBs apart, so all are cut alike.
    const std::span completions = completions_for(rest.address, requests.length);
    const std::size_t most = length_of(rest.into) / requests.length;
    Direction::TlpBatch batch{down_, std::max(now, accesses_.front().end)};
    Time waited{};
    std::size_t count = 0;
    for (;;) {
        for (const Direction::Load& completion : completions) {
            batch.add(completion);
        }
        times_[count] = batch.end() + latency_;
        if (++count == most || !accesses_[count].is_due(now, batch.end())) {
            break;
        }
        waited += batch.end() - later_of(now, accesses_[count].end);
    }
    accesses_.drop(count);
    const auto passage = batch.book(rest.attributes.purpose);
    down_.line().add_wait(waited);
    tags_.give_back(std::span{times_}.first(count), Time{});
    tags_used_.step_at_each(std::span{times_}.first(count), -1);
    group_service_ = (group_service_ == Time{} ? requests.service : group_service_) + passage.duration;

    const std::size_t length = count * requests.length;
    host_->serve_read(rest.address, rest.into.first(length), count, rest.attributes.start);
    rest.address += length;
    rest.into = rest.into.subspan(length);
    if (count == most) {
        const ReadDone* done = rest.done;
        at_host_.drop();
        if (done != nullptr) {
            (*done)({passage.arrives, std::exchange(group_service_, Time{})});
        }
    }
}

}  // namespace rnicsim::pcie
