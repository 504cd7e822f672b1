#include "testbenches/workloads/flow/sender.h"

#include <arpa/inet.h>

#include "testbenches/workloads/flow/atomic_words.h"

namespace rnicsim {
namespace {

/// By `FlowParams::Op`.
constexpr std::array opcodes{IBV_WR_RDMA_WRITE,        IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND,
                             IBV_WR_SEND_WITH_IMM,     IBV_WR_RDMA_READ,           IBV_WR_ATOMIC_FETCH_AND_ADD,
                             IBV_WR_ATOMIC_CMP_AND_SWP};

}  // namespace

Sender::Sender(Stream& stream)
    : stream_{stream},
      flow_{stream.flow},
      own_{stream.stats.senders[stream.from]},
      chooser_{flow_, stream.connections, Random{stream.system.config().seed, stream.name + ": QPs"}},
      arrivals_{flow_, stream.thread, Random{stream.system.config().seed, stream.name + ": messages"}, now()},
      stop_at_{stream.stats.window.end},
      requests_(flow_.post_list),
      sges_(flow_.post_list) {
    for (std::uint32_t i = 0; i < stream.connections.size(); ++i) {
        stream.endpoint.host.scope().journeys.observe(stream.connections[i].near->number(), [this](const Journey&
                                                                                                       journey) {
            if (const std::uint32_t wqes = stream_.shape.wqes; wqes > 1 && journey.request % wqes != wqes - 1) {
                return;  // a message is timed by its last WQE
            }
            FlowStats& stats = stream_.stats;
            stats.time(journey, stream_.from);
            stats.outstanding += flow_.response ? 0 : stats.picoseconds_in_window({journey.posted, journey.polled()});
        });
        offer(i);
    }
}

void Sender::run() {
    while (chooser_.has_any() || outstanding_ > 0) {
        charge_cpu();
        const bool has_room = may_post();
        if (now() >= stop_at_) {
            stop_posting();
        } else if (posted_since_poll_ >= Endpoint::poll_batch && !flow_.wait_for_all) {
            poll();
        } else if (has_room && (stopping_ || arrivals_.due() <= now())) {
            post_batch(chooser_.take());
        } else if (const Time due = has_room ? arrivals_.due() : never; outstanding_ == 0) {
            stream_.system.sleep(std::min(due, stop_at_) - now());
        } else if (!poll() && stream_.endpoint.wait(std::min(due, stop_at_))) {
            stream_.stats.events += now() >= stream_.stats.window.begin ? 1 : 0;
        }
    }
    charge_cpu();
}

inline bool Sender::may_post() {
    const bool has_room = chooser_.is_ready() && in_use_ + flow_.post_list <= flow_.window.value_or(UINT32_MAX);
    waits_for_all_ = flow_.wait_for_all && !stopping_ && outstanding_ > 0 && (waits_for_all_ || !has_room);
    return has_room && !waits_for_all_;
}

bool Sender::poll() {
    const auto completions = stream_.endpoint.poll();
    posted_since_poll_ -= completions.size() < Endpoint::poll_batch ? posted_since_poll_
                                                                    : std::min(posted_since_poll_, completions.size());
    for (const ibv_wc& completion : completions) {
        if (WorkId::of(completion).is_response) {
            on_response(completion);
        } else {
            on_completion(completion);
        }
    }
    return !completions.empty();
}

void Sender::offer(std::uint32_t index) {
    Connection& connection = stream_.connections[index];
    const std::uint64_t batch = std::min<std::uint64_t>(flow_.post_list, connection.quota);
    in_use_ -= connection.in_use;
    connection.in_use =
        static_cast<std::uint32_t>(std::max(connection.outstanding.size(), connection.unanswered.size()));
    in_use_ += connection.in_use;
    if (batch > 0 && connection.in_use + batch <= flow_.depth) {
        chooser_.list(index);
    }
}

void Sender::post_batch(std::uint32_t index) {
    const Connection& connection = stream_.connections[index];
    FlowStats& stats = stream_.stats;
    std::size_t count = 0;
    for (bool more = connection.quota > 0; more; ++count) {
        if (flow_.arrival != FlowParams::Arrival::closed && now() >= std::max(stats.window.begin, arrivals_.due())) {
            stats.post_delay.add(now() - arrivals_.due());
        }
        const std::uint32_t size = to_u32(arrivals_.take());
        more = count + 1 < flow_.post_list && connection.quota > 1 && arrivals_.due() <= now();
        prepare(index, count, size, !more);
    }
    if (count == 0) {
        return;  // the QP has failed since it was listed
    }
    own_.began = std::min(own_.began, std::max(now(), stats.window.begin));
    outstanding_ += flow_.response ? 2 * count : count;
    posted_since_poll_ += count;

    must(connection.verb->post(*connection.near, requests_.data()), stream_.name, "ibv_post_send");
    offer(index);
}

void Sender::prepare(std::uint32_t index, std::size_t position, std::uint32_t size, bool ends_batch) {
    Connection& connection = stream_.connections[index];
    const std::uint64_t message = connection.posted++;
    --connection.quota;
    connection.outstanding.push(size);
    if (flow_.uses_receives() && flow_.is_reliable()) {
        connection.unreceived.push(size);
    }
    if (flow_.response) {
        connection.unanswered.push(now());
    }
    // Only a completion frees room, so a request also asks for one if no other could follow it.
    const std::size_t before_next = flow_.wait_for_all ? connection.outstanding.size() : connection.unsignalled + 1;
    const bool may_be_last = flow_.window || (flow_.wait_for_all && flow_.qp_choice == FlowParams::QpChoice::zipf) ||
                             before_next + flow_.post_list > flow_.depth;
    const bool signalled =
        ++connection.unsignalled == flow_.signal_every || connection.quota == 0 || (ends_batch && may_be_last);
    connection.unsignalled = signalled ? 0 : connection.unsignalled;

    const Payloads::Place place = stream_.payloads.place_of(connection.rank, message);
    const std::uint64_t local = flow_.fetches() ? connection.near_area + place.target : place.source;
    const ibv_sge header = flow_.is_raw() ? stream_.header_of(index) : ibv_sge{};
    sges_[position] = {header, stream_.endpoint.mr.sge(local, size - header.length)};
    ibv_send_wr& request = requests_[position];
    request.wr_id = WorkId{index, message}.packed();
    request.next = ends_batch ? nullptr : &requests_[position + 1];
    request.num_sge = flow_.is_raw() ? 2 : 1;
    request.sg_list = sges_[position].end() - request.num_sge;
    request.opcode = opcodes.at(static_cast<std::size_t>(flow_.op));
    request.send_flags = (signalled ? unsigned{IBV_SEND_SIGNALED} : 0U) | flow_.inline_flag(Bytes{size});
    request.imm_data = htonl(static_cast<std::uint32_t>(message));
    aim(request, connection, message, place);
}

void Sender::aim(ibv_send_wr& request, const Connection& connection, std::uint64_t message,
                 const Payloads::Place& place) const {
    const Payloads& payloads = stream_.payloads;
    const Address area = connection.receiver->area_of(connection);
    const std::uint32_t key = connection.receiver->endpoint().mr.rkey();
    if (connection.path != nullptr) {
        request.wr.ud = {connection.path, connection.far->number(), Connection::qkey};
    } else if (connection.words != nullptr) {
        connection.words->aim(connection.word_user, request);
    } else if (flow_.is_atomic()) {
        const bool adds = flow_.op == FlowParams::Op::fetch_add;
        request.wr.atomic = {area + Payloads::word_of(connection.rank),
                             adds ? Payloads::word_step : payloads.word_after(message),
                             adds ? 0 : payloads.word_after(message + 1), key};
    } else {
        request.wr.rdma = {area + (flow_.fetches() ? place.far_source : place.target), key};
    }
}

void Sender::on_response(const ibv_wc& completion) {
    const WorkId id = WorkId::of(completion);
    Connection& connection = stream_.connections[id.connection];
    FlowStats& stats = stream_.stats;
    if (completion.status != IBV_WC_SUCCESS) {  // the QP is in error, and no more will come
        outstanding_ -= connection.unanswered.size();
        connection.unanswered.clear();
        connection.quota = connection.unsignalled = 0;
        offer(id.connection);
        return;
    }
    if (connection.unanswered.empty()) {
        ++stats.wrong_messages;
        return;
    }
    --outstanding_;
    if (const Time posted = connection.unanswered.pop(); now() >= stats.window.begin) {
        stats.round_trip.add(now() - posted);
        stats.outstanding += stats.picoseconds_in_window({posted, now()});
        own_.ended = std::max(own_.ended, now());
    }
    connection.finished = now();
    const bool right =
        Bytes{completion.byte_len} == flow_.response && stream_.has_response_landed(connection, id.message);
    stats.wrong_messages += right ? 0 : 1;
    stream_.expect_response(id.connection, id.message + flow_.response_receives());
    offer(id.connection);
}

void Sender::on_completion(const ibv_wc& completion) {
    const std::uint32_t index = WorkId::of(completion).connection;
    Connection& connection = stream_.connections[index];
    const std::uint64_t last = WorkId::of(completion).message;
    for (std::uint64_t message = connection.posted - connection.outstanding.size(); message <= last; ++message) {
        const std::uint32_t size = connection.outstanding.pop();
        const ibv_wc_status status = message == last ? completion.status : IBV_WC_SUCCESS;
        --outstanding_;
        stream_.stats.count(own_, now(), status, size);
        connection.finished = now();
        if (status != IBV_WC_SUCCESS) {
            connection.quota = connection.unsignalled = 0;  // the QP is in error, and flushes the rest
            continue;
        }
        ++connection.succeeded;
        if (!flow_.is_reliable()) {
            connection.meter->on_succeeded(now() >= stream_.stats.window.begin);
        }
        if (flow_.is_reliable() && !flow_.uses_receives() && !stream_.has_landed(connection, message, size)) {
            ++stream_.stats.wrong_messages;
        }
    }
    offer(index);
}

void Sender::stop_posting() {
    stop_at_ = never;
    stopping_ = true;
    chooser_.clear();
    for (std::uint32_t i = 0; i < stream_.connections.size(); ++i) {
        // Unsignalled requests would never complete without one more after them.
        Connection& connection = stream_.connections[i];
        connection.quota = connection.unsignalled > 0 ? 1 : 0;
        offer(i);
    }
}

void Sender::charge_cpu() {
    const Time computed = stream_.system.kernel().current().computed();
    if (now() >= stream_.stats.window.begin) {
        own_.computed += computed - charged_;
    }
    charged_ = computed;
}

}  // namespace rnicsim
