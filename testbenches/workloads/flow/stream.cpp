#include "testbenches/workloads/flow/stream.h"

#include <bit>

#include "testbenches/system/connect.h"
#include "testbenches/workloads/flow/atomic_words.h"

namespace rnicsim {
namespace {

RcOptions options_of(const FlowParams& flow) {
    RcOptions options;
    options.mtu = static_cast<ibv_mtu>(IBV_MTU_256 + std::countr_zero(flow.mtu / 256));
    options.access |= flow.is_atomic() ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0U;
    options.first_psn = flow.first_psn;
    options.max_rd_atomic = flow.max_rd_atomic;
    options.min_rnr_timer = flow.min_rnr_timer;
    options.timeout = flow.timeout;
    options.retry_count = flow.retry_count;
    options.rnr_retry = flow.rnr_retry;
    options.traffic_class = flow.traffic_class;
    options.gid_index = static_cast<std::uint8_t>(flow.ip);
    return options;
}

ibv_gid address_of(verbs::Qp& qp, const RcOptions& options) { return qp.context().query_gid(1, options.gid_index); }

constexpr std::uint32_t header_size = sizeof(wire::EthernetHeader);

std::uint64_t count_of(Bytes size) { return static_cast<std::uint64_t>(size.count()); }

std::uint64_t landing_size(const FlowParams& flow, const Payloads& payloads, const Payloads& responses) {
    if (flow.fetches()) {
        return count_of(payloads.target_size());
    }
    return flow.response ? count_of(responses.target_size()) : 0;
}

}  // namespace

Stream::Stream(System& simulated, const FlowParams& params, FlowStats& results, FlowProcess& process,
               std::uint32_t index, std::size_t receiver_count)
    : system{simulated},
      flow{params},
      stats{results},
      from{process.host.index()},
      thread{index},
      name{fmt::format("flow \"{}\" from {}, thread {}", flow.name, host_name(from), thread)},
      shape{flow.shape()},
      qps_per_receiver{divide_up(flow.qps - thread, flow.threads)},
      connections(qps_per_receiver * receiver_count),
      payloads{flow, qps_per_receiver, Random{0, name}.below(UINT32_MAX)},
      responses{Payloads::of_responses(flow, qps_per_receiver, Random{0, name + ": responses"}.below(UINT32_MAX))},
      first_area_{flow.fetches()
                      ? 0
                      : count_of(payloads.source_size()) + (flow.is_raw() ? connections.size() * header_size : 0)},
      area_size_{landing_size(flow, payloads, responses)},
      endpoint{process, flow, thread, Bytes{first_area_ + area_size_ * receiver_count},
               connections.size() * (flow.at_once(flow.depth) * shape.wqes + flow.response_receives())} {
    if (!flow.fetches()) {
        payloads.fill_source(endpoint.memory, endpoint.buffer.address());
    }
}

void Stream::connect(std::vector<Receiver*> far_ends) {
    receivers = std::move(far_ends);
    const ibv_qp_init_attr init{.cap = flow.sender_capacities(), .qp_type = flow.qp_type()};
    for (std::uint32_t i = 0; i < connections.size(); ++i) {
        const std::size_t turn = i % receivers.size();
        Receiver& receiver = *receivers[turn];
        Connection& connection = connections[i];
        connection.rank = static_cast<std::uint32_t>(i / receivers.size());
        connection.near_area = first_area_ + turn * area_size_;
        connection.far_area = connection.rank == 0 ? receiver.claim_area() : connections[turn].far_area;
        connection.requests = flow.op == FlowParams::Op::read ? &receiver.payloads() : &payloads;
        connection.quota = flow.quota_of(
            (std::uint64_t{connection.rank} * flow.threads + thread) * receivers.size() + turn, receivers.size());
        connection.near = &endpoint.qps.emplace_back(endpoint.pd, endpoint.cq, endpoint.cq, init);
        receiver.accept(connection);
        attach_meter(connection);
        if (flow.is_raw()) {
            connect_raw(i);
        } else if (flow.transport == FlowParams::Transport::ud) {
            connect_datagrams(i);
        } else {
            connect_queues(i);
        }
        if (flow.rate_limit) {
            limit_rate(*connection.near);
        }
        attach_verb(connection);
    }
}

void Stream::attach_verb(Connection& connection) {
    // The built-in verb has no state, so one serves all of a million connections.
    if (verbs_.empty() || !flow.verb.is_default()) {
        const BlockSite site = endpoint.host.scope().site(fmt::format("qp{}", connection.near->number()));
        verbs_.push_back(flow.verb.make<FlowVerb>(site));
    }
    connection.verb = verbs_.back().operator->();
    Endpoint& far = connection.receiver->endpoint();
    connection.verb->connect({endpoint.context, endpoint.pd, *connection.near}, {far.context, far.pd, *connection.far});
}

void Stream::attach_meter(Connection& connection) {
    PayloadMeter& meter = meters_.emplace_back(flow, stats, stats.senders.at(from), shape.writes);
    connection.meter = &meter;
    if (flow.fetches() || !flow.is_reliable()) {
        endpoint.host.observe_payload(connection.near->number(), meter);
    }
    if (!flow.fetches()) {
        system.host(connection.receiver->host()).observe_payload(connection.far->number(), meter);
    }
}

void Stream::connect_queues(std::uint32_t index) {
    const RcOptions options = options_of(flow);
    const Connection& connection = connections[index];
    initialise_rc(*connection.near, options);
    initialise_rc(*connection.far, options);
    connection.receiver->post_receives();
    for (std::uint32_t message = 0; message < flow.response_receives(); ++message) {
        expect_response(index, message);
    }
    activate_rc(*connection.far, address_of(*connection.near, options), connection.near->number(), options);
    activate_rc(*connection.near, address_of(*connection.far, options), connection.far->number(), options);
}

void Stream::connect_datagrams(std::uint32_t index) {
    Connection& connection = connections[index];
    if (connection.rank == 0) {
        const RcOptions options = options_of(flow);
        paths_.emplace_back(endpoint.pd, path_to(address_of(*connection.far, options), options));
    }
    connection.path = paths_[index % receivers.size()].get();
    initialise_ud(*connection.near, Connection::qkey);
    initialise_ud(*connection.far, Connection::qkey);
    connection.receiver->post_receives();
    activate_ud(*connection.far);
    activate_ud(*connection.near);
}

void Stream::connect_raw(std::uint32_t index) {
    Connection& connection = connections[index];
    const unsigned to = connection.receiver->host();
    connection.header = {{0x02, static_cast<std::uint8_t>(to)}, mac_of_host(from), wire::ether_type::experimental};
    store(connection.header.destination, 2, Be32{to >> 8U << 24U | connection.far->number()});
    endpoint.memory.store(header_of(index).addr, connection.header);
    initialise_raw(*connection.near);
    initialise_raw(*connection.far);
    connection.receiver->post_receives();
    activate_raw(*connection.far);
    activate_raw(*connection.near);
    connection.receiver->steer(connection);
}

void Stream::limit_rate(verbs::Qp& qp) {
    const ibv_qp_rate_limit_attr limit{static_cast<std::uint32_t>(flow.rate_limit.value_or(BitRate{}).count() / 1000),
                                       to_u32(flow.max_burst), static_cast<std::uint16_t>(flow.typical_packet.count()),
                                       0};
    must(qp.modify_rate_limit(limit), name, "ibv_modify_qp_rate_limit");
}

ibv_sge Stream::header_of(std::uint32_t connection) const {
    return endpoint.mr.sge(count_of(payloads.source_size()) + std::uint64_t{connection} * header_size, header_size);
}

void Stream::expect_response(std::uint32_t connection, std::uint64_t message) {
    const Connection& own = connections[connection];
    ibv_sge sge = endpoint.mr.sge(own.near_area + responses.place_of(own.rank, message).target,
                                  to_u32(flow.response.value_or(0_B)));
    ibv_recv_wr request{WorkId{connection, message, true}.packed(), nullptr, &sge, 1};
    must(own.near->post_recv(&request), name, "ibv_post_recv");
}

bool Stream::has_landed(const Connection& connection, std::uint64_t message, std::uint32_t length) {
    const Payloads& sent = *connection.requests;
    const Payloads::Place place = sent.place_of(connection.rank, message);
    const Address here = endpoint.buffer.address() + connection.near_area;
    if (flow.is_atomic()) {
        const auto found = endpoint.memory.load<std::uint64_t>(here + place.target);
        return connection.words != nullptr ? connection.words->is_plausible(connection.word_user, found)
                                           : found == sent.word_after(message);
    }
    if (flow.fetches()) {
        return sent.has_landed(endpoint.memory, here, place, length, false);
    }
    // The ACK of a plain WRITE says that its bytes have left for memory, not that they have got there.
    return sent.has_landed(connection.receiver->endpoint().memory, connection.receiver->area_of(connection), place,
                           length, true);
}

bool Stream::has_response_landed(const Connection& connection, std::uint64_t message) {
    const Payloads& sent = connection.receiver->responses();
    return sent.has_landed(endpoint.memory, endpoint.buffer.address() + connection.near_area,
                           sent.place_of(connection.rank, message), to_u32(flow.response.value_or(0_B)), false);
}

void Stream::await_arrivals() {
    for (std::size_t i = 0; i < receivers.size() && !flow.is_reliable(); ++i) {
        system.await_arrival(receivers[i]->host(), flow.largest_frame());
    }
}

void Stream::finish() {
    for (Connection& connection : connections) {
        connection.receiver->finish(connection);
    }
}

}  // namespace rnicsim
