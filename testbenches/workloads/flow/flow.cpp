#include "testbenches/workloads/flow/flow.h"

#include "testbenches/workloads/flow/atomic_words.h"
#include "testbenches/workloads/flow/sender.h"

namespace rnicsim {

Flow::Flow(System& system, const FlowParams& asked, Interval* together)
    : system_{system},
      params_{asked.fitted()},
      has_less_depth_{params_.depth < asked.depth},
      has_less_inline_{params_.inline_size < asked.inline_size},
      routes_{params_.pattern.receivers(system.config().seed, params_.name)},
      limits_{system, params_, stats_},
      warmup_end_{system.kernel().queue(), [this] { begin_measuring(); }},
      duration_end_{system.kernel().queue(), [this] { limits_.end(schedule_reached()); }} {
    stats_.together = together;
    for (const auto& [sender, receivers] : routes_) {
        stats_.senders[sender] = {};
    }
}

Flow::~Flow() = default;

void Flow::set_up() {
    const Time began = system_.now();
    std::map<unsigned, std::size_t> senders_to;
    for (const auto& [sender, receivers] : routes_) {
        for (const unsigned host : receivers) {
            ++senders_to[host];
            system_.host(sender).meet(host);  // as the two ends exchange their addresses
            system_.host(host).meet(sender);
        }
    }
    // In an all-to-all, a thread for each pair of hosts would be far more than they have cores.
    const bool shared = params_.pattern.kind == Pattern::Kind::all_to_all;
    std::map<std::pair<unsigned, std::uint32_t>, Receiver*> latest;
    for (const unsigned sender : params_.pattern.from) {
        const std::vector<unsigned>& hosts = routes_.at(sender);
        for (std::uint32_t thread = 0; thread < params_.threads; ++thread) {
            FlowProcess& process = process_on(sender, false, params_.doorbells == FlowParams::Doorbells::shared);
            Stream& stream = *streams_.emplace_back(
                std::make_unique<Stream>(system_, params_, stats_, process, thread, hosts.size()));
            std::vector<Receiver*> far_ends;
            for (const unsigned host : hosts) {
                Receiver*& receiver = latest[{host, thread}];
                if (receiver == nullptr || !shared) {
                    receivers_.push_back(make_receiver(stream, host, shared ? senders_to[host] : 1, senders_to[host]));
                    receiver = receivers_.back().get();
                }
                far_ends.push_back(receiver);
            }
            stream.connect(std::move(far_ends));
        }
    }
    stats_.set_up = system_.now() - began;
}

FlowProcess& Flow::process_on(unsigned host, bool receives, bool is_shared) {
    FlowProcess*& latest = latest_processes_[{host, receives}];
    if (latest == nullptr || !is_shared) {
        latest = processes_.emplace_back(std::make_unique<FlowProcess>(system_.host(host))).get();
    }
    return *latest;
}

std::unique_ptr<Receiver> Flow::make_receiver(const Stream& first, unsigned host, std::size_t streams,
                                              std::size_t senders) {
    FlowProcess& process =
        process_on(host, true, params_.doorbells == FlowParams::Doorbells::shared || params_.has_words_apart());
    if (params_.has_words_apart() && !words_.contains(host)) {
        words_[host] = std::make_unique<AtomicWords>(process, params_, senders * params_.qps);
    }
    return std::make_unique<Receiver>(first, process, streams,
                                      params_.has_words_apart() ? words_[host].get() : nullptr);
}

void Flow::start() {
    stats_.window = {system_.now() + params_.warmup, params_.duration ? system_.now() + *params_.duration : never};
    narrow_together(stats_.window);
    for (const auto& stream : streams_) {
        Sender* sender = senders_.emplace_back(std::make_unique<Sender>(*stream)).get();
        const Thread& thread =
            stream->endpoint.host.spawn(stream->name, [this, sender, own = stream.get()] { send(*sender, *own); });
        limits_.path.add_core(stream->from, thread.home.core, false);
        for (Receiver* receiver : stream->receivers) {
            receiver->start();
            if (receiver->thread() != nullptr) {
                limits_.path.add_core(receiver->host(), receiver->thread()->home.core, true);
            }
        }
    }
    for (const auto& [sender, receivers] : routes_) {
        for (const unsigned receiver : receivers) {
            limits_.path.add_route(sender, receiver, limits_.cargo());
        }
    }
    warmup_end_.wake_by(stats_.window.begin);
}

void Flow::narrow_together(Interval own) {
    if (Interval* all = stats_.together; all != nullptr) {
        *all = {std::max(all->begin, own.begin), std::min(all->end, own.end)};
    }
}

void Flow::begin_measuring() {
    limits_.begin(streams_);
    duration_end_.wake_by(stats_.window.end);
    on_warm();
}

void Flow::send(Sender& sender, Stream& stream) {
    sender.run();
    if (++senders_ended_ == senders_.size()) {
        warmup_end_.cancel();
        narrow_together({{}, system_.now()});
        on_end();
    }
    stream.await_arrivals();
    if (++streams_arrived_ == streams_.size()) {
        duration_end_.cancel();
        limits_.conclude(schedule_reached());
        for (const auto& [host, words] : words_) {
            stats_.wrong_messages += words->count_wrong();
        }
    }
    stream.finish();
}

Time Flow::schedule_reached() const {
    Time all{};
    for (const auto& sender : senders_) {
        const Time reached = std::min(sender->next_due(), system_.now());
        // A flow of so many messages lasts as long as the longest of its schedules.
        all = params_.count ? std::max(all, reached) : all + reached / std::ssize(senders_);
    }
    return all;
}

std::map<unsigned, std::uint64_t> Flow::messages_by_host() const {
    std::map<unsigned, std::uint64_t> messages;
    for (const auto& [sender, receivers] : routes_) {
        messages[sender] += 0;
        for (const unsigned receiver : receivers) {
            messages[receiver] += 0;
        }
    }
    for (const auto& stream : streams_) {
        for (const Connection& connection : stream->connections) {
            const unsigned receiver = connection.receiver->host();
            messages[stream->from] += connection.succeeded;
            messages[receiver] += receiver == stream->from ? 0 : connection.succeeded;
        }
    }
    return messages;
}

}  // namespace rnicsim
