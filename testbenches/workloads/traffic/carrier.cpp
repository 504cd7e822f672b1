#include "testbenches/workloads/traffic/carrier.h"

namespace rnicsim::traffic {
namespace {

/// Each host's bytes are those of the one before it, moved by this many.
constexpr std::size_t pattern_shift = 8;

}  // namespace

Carrier::Carrier(System& system, std::string name, const ConnectionParams& params, const Provision& provision)
    : system_{system},
      name_{std::move(name)},
      params_{params},
      provision_{provision},
      pattern_(provision.source_size() + pattern_shift * system.config().hosts.size()),
      terminals_(system.config().hosts.size()),
      next_start_{system.kernel().queue(), [this] { dispatch(); }} {
    Random random{system.config().seed, name_ + ": bytes"};
    // Pages that hold these bytes take no memory.
    std::ranges::generate(
        pattern_, [at = random.below(host::pattern_period)]() mutable { return host::pattern_at(at++, 1).front(); });
}

ByteView Carrier::pattern_of(unsigned host, std::uint64_t offset, std::uint64_t length) const {
    return ByteView{pattern_}.subspan(host * pattern_shift + offset, length);
}

void Carrier::set_up() {
    for (const auto& [host, needs] : provision_.hosts) {
        terminals_[host] = std::make_unique<Terminal>(system_.host(host), params_, provision_, needs);
        if (needs.sending.lanes > 0) {
            terminals_[host]->station.store(0, pattern_of(host, 0, provision_.source_size()));
        }
    }
    for (const Provision::Bundle& bundle : provision_.bundles) {
        for (std::uint32_t made = 0; made < bundle.connections; ++made) {
            connect(bundle);
        }
    }
}

void Carrier::connect(const Provision::Bundle& bundle) {
    const std::array routes{bundle.route, bundle.route.back()};
    const auto qps = Station::connect(
        {&terminals_[routes[0].from]->station, &terminals_[routes[1].from]->station},
        {Station::Depths{bundle.sends[0], bundle.receives[0]}, Station::Depths{bundle.sends[1], bundle.receives[1]}},
        params_.options(wire::class_of_priority(bundle.route.priority)));
    for (const std::size_t end : {0U, 1U}) {
        const auto lane = static_cast<std::uint32_t>(lanes_.size());
        terminals_[routes.at(end).from]->lanes.push_back(lane);
        if (bundle.sends.at(end) > 0) {
            Pool& pool = pools_[routes.at(end)];
            lanes_.push_back({routes.at(end), &pool, qps.at(end)});
            pool.working.push_back(lane);
            pool.idle.push(lane);
        }
    }
}

void Carrier::start(std::unique_ptr<Schedule> schedule, std::function<void(const Delivery&)> on_delivery) {
    schedule_ = std::move(schedule);
    on_delivery_ = std::move(on_delivery);
    began_ = system_.now();
    for (const auto& [host, needs] : provision_.hosts) {
        Terminal& terminal = *terminals_[host];
        terminal.thread = &system_.host(host).spawn(
            name_, [this, &terminal] { serve(terminal); }, Thread::Role::daemon);
    }
    dispatch();
    system_.kernel().spawn(name_, Thread::Role::program, [this] {
        while (under_way_ > 0 || schedule_->next_due() != never) {
            end_.wait(system_.kernel().current(), "its flows to end");
        }
        stuck_ = schedule_->stuck();
    });
}

void Carrier::dispatch() {
    duration_ = elapsed();
    while (const auto flow = schedule_->take(elapsed())) {
        begin(*flow);
    }
    if (const Time due = schedule_->next_due(); due != never) {
        next_start_.wake_by(began_ + due);
    } else if (under_way_ == 0) {
        end_.wake_all(system_.now());
    }
}

void Carrier::begin(const Transfer& transfer) {
    const auto found = pools_.find(Route::of(transfer));
    if (found == pools_.end()) {
        throw BadInput{name_ + ": its file has changed during the run"};
    }
    Pool& pool = found->second;
    Delivery delivery{.flow = transfer, .source_port = pool.next_port++, .has_shared = pool.idle.empty()};
    if (pool.working.empty()) {
        on_delivery_({.flow = transfer, .source_port = delivery.source_port, .status = IBV_WC_WR_FLUSH_ERR});
        return;
    }
    const std::uint32_t lane =
        pool.idle.empty() ? std::ranges::min(pool.working, {}, [&](std::uint32_t each) { return lanes_[each].flows; })
                          : pool.idle.pop();
    if (free_flows_.empty()) {
        free_flows_.push_back(static_cast<std::uint32_t>(flows_.size()));
        flows_.emplace_back();
    }
    flows_[lanes_[lane].turns.push(free_flows_.back())] = {delivery, transfer.size, 1, transfer.tells_receiver};
    free_flows_.pop_back();
    ++lanes_[lane].flows;
    most_at_once_ = std::max(most_at_once_, ++under_way_);
    offer(lane);
}

void Carrier::offer(std::uint32_t lane) {
    if (!lanes_[lane].turns.empty() && !std::exchange(lanes_[lane].is_ready, true)) {
        Terminal& sender = *terminals_[lanes_[lane].route.from];
        sender.ready.push(lane);
        sender.thread->wake_by(system_.now());
    }
}

void Carrier::serve(Terminal& host) {
    for (;;) {
        for (std::size_t posts = 0; posts < Station::poll_batch && !host.ready.empty(); ++posts) {
            post(host.ready.pop());
        }
        const auto completions = host.station.poll();
        for (const Station::Completion& completion : completions) {
            if (!completion.is_receive) {
                on_completion(host.lanes[completion.qp], completion.status);
            } else if (completion.status == IBV_WC_SUCCESS) {
                on_arrival(completion.tag);
            }
        }
        if (completions.empty() && host.ready.empty()) {
            host.station.wait();
        }
        host.station.refill();
    }
}

void Carrier::post(std::uint32_t index) {
    Lane& lane = lanes_[index];
    Terminal& sender = *terminals_[lane.route.from];
    Terminal& receiver = *terminals_[lane.route.to];
    const std::size_t in_flight = lane.in_flight.size();
    lane.is_ready = false;
    if (lane.turns.empty() || in_flight == provision_.window || !sender.sending.admits(in_flight) ||
        !receiver.receiving.admits(in_flight)) {
        return;  // its next completion offers it again
    }
    sender.sending.take(in_flight);
    receiver.receiving.take(in_flight);
    const std::uint32_t number = lane.turns.pop();
    Flow& flow = flows_[number];
    const Chunk chunk = lane.in_flight.push(
        {number, receiver.free_slots.back(), to_u32(std::min(flow.unposted, Bytes{provision_.chunk}))});
    receiver.free_slots.pop_back();
    std::uint8_t& place = receiver.last_places[chunk.slot];
    place = static_cast<std::uint8_t>((place + 1U) % Provision::source_places);
    flow.unposted -= Bytes{chunk.length};
    const bool is_last = flow.unposted == 0_B;
    if (!is_last) {
        ++flow.open_chunks;
        lane.turns.push(number);
    }
    offer(index);
    sender.station.write(lane.qp,
                         {.source = std::uint64_t{place} * page_size,
                          .target = provision_.offset_of_slot(chunk.slot),
                          .length = chunk.length,
                          .immediate = is_last && flow.awaits_receiver ? std::optional{number} : std::nullopt});
    if (is_last) {
        schedule_->on_posted(flow.delivery.flow, elapsed());
        dispatch();
    }
}

void Carrier::on_completion(std::uint32_t index, ibv_wc_status status) {
    Lane& lane = lanes_[index];
    Terminal& sender = *terminals_[lane.route.from];
    Terminal& receiver = *terminals_[lane.route.to];
    const Chunk chunk = lane.in_flight.pop();
    sender.sending.give_back(lane.in_flight.size());
    receiver.receiving.give_back(lane.in_flight.size());
    if (status == IBV_WC_SUCCESS) {
        const ByteView sent =
            pattern_of(lane.route.from, std::uint64_t{receiver.last_places[chunk.slot]} * page_size, chunk.length);
        flows_[chunk.flow].delivery.is_wrong |= !receiver.station.holds(provision_.offset_of_slot(chunk.slot), sent);
        receiver.free_slots.push_back(chunk.slot);
        ++sender.chunks;
        receiver.chunks += &receiver != &sender ? 1 : 0;
        bytes_ += chunk.length;
    } else {
        receiver.free_slots.push_front(chunk.slot);  // its packets may still be on their way
        break_lane(index, status);
    }
    close_chunk(index, chunk.flow, status);
    offer(index);
}

void Carrier::break_lane(std::uint32_t index, ibv_wc_status status) {
    Lane& lane = lanes_[index];
    if (!std::exchange(lane.is_broken, true)) {
        std::erase(lane.pool->working, index);
    }
    while (!lane.turns.empty()) {
        close_chunk(index, lane.turns.pop(), status);
    }
}

void Carrier::close_chunk(std::uint32_t lane_index, std::uint32_t flow_index, ibv_wc_status status) {
    Flow& flow = flows_[flow_index];
    Delivery& delivery = flow.delivery;
    delivery.status = delivery.status == IBV_WC_SUCCESS ? status : delivery.status;
    if (--flow.open_chunks > 0) {
        return;
    }
    if (Lane& lane = lanes_[lane_index]; --lane.flows == 0 && !lane.is_broken) {
        lane.pool->idle.push(lane_index);
    }
    delivery.completion = elapsed() - delivery.flow.start;
    on_delivery_(delivery);
    if (delivery.status == IBV_WC_SUCCESS) {
        schedule_->on_sent(delivery.flow, elapsed());
    }
    if (!flow.awaits_receiver) {
        release(flow_index);
    } else if (delivery.status != IBV_WC_SUCCESS) {
        // Its number is not used again, since its last chunk may yet arrive.
        flow.awaits_receiver = false;
        --under_way_;
    }
    dispatch();
}

void Carrier::on_arrival(std::uint32_t index) {
    Flow& flow = flows_.at(index);
    if (std::exchange(flow.awaits_receiver, false)) {
        schedule_->on_received(flow.delivery.flow, elapsed());
        if (flow.open_chunks == 0) {
            release(index);
        }
        dispatch();
    }
}

void Carrier::release(std::uint32_t index) {
    free_flows_.push_back(index);
    --under_way_;
}

}  // namespace rnicsim::traffic
