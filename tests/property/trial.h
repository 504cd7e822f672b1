// Runs a random plan on one RC connection under random faults, and checks completions and memory against the model.
#pragma once

#include "tests/property/plan.h"
#include "tests/support/transport.h"

namespace rnicsim::test {

inline RcOptions random_options(Random& random, ibv_rate static_rate) {
    const auto small = [&](std::uint64_t least, std::uint64_t most) {
        return static_cast<std::uint8_t>(least + random.below(most + 1 - least));
    };
    return {.mtu = static_cast<ibv_mtu>(small(IBV_MTU_256, IBV_MTU_4096)),
            .first_psn = wire::Psn::mask - static_cast<std::uint32_t>(random.below(200)),
            .max_rd_atomic = static_cast<std::uint8_t>(1U << small(0, 4)),
            .min_rnr_timer = small(1, 4),
            .timeout = small(6, 8),
            .retry_count = random.chance(0.7) ? std::uint8_t{7} : small(0, 6),
            .rnr_retry = random.chance(0.6) ? std::uint8_t{7} : small(0, 3),
            .static_rate = static_rate,
            .gid_index = small(0, 1)};
}

/// One connection's life.
class Trial {
public:
    Trial(Bench& bench, std::uint64_t seed, const ByteVector& noise, ibv_rate static_rate)
        : bench_{bench},
          seed_{seed},
          options_{random_options(random_, static_rate)},
          before_{{noise.begin(), noise.begin() + area::size}, {noise.end() - area::size, noise.end()}} {
        client_.buffer.write(0, before_.client);
        server_.buffer.write(0, before_.server);
    }

    /// Returns how it ended.
    ibv_wc_status run() {
        const std::uint64_t lost_before = lost_in_switches();
        add_faults();
        post_all();
        await_completions();
        bench_.sleep(100us);  // longer than a fault holds a frame back
        faults_fired_ = lost_in_switches() - lost_before;
        for (const fabric::Fault* fault : bench_.faults().all()) {
            faults_fired_ += fault->fired();
        }
        bench_.faults().clear();
        REQUIRE(client_.cq_is_empty());
        REQUIRE(client_.qp.query().qp_state == (status_ == IBV_WC_SUCCESS ? IBV_QPS_RTS : IBV_QPS_ERR));
        check_status();
        check_client_memory();
        if (is_selective_ && status_ != IBV_WC_SUCCESS) {
            check_server_with_gaps();
        } else {
            check_server();
        }
        return status_;
    }

private:
    [[nodiscard]] std::uint64_t lost_in_switches() const {
        std::uint64_t lost = 0;
        for (const Scope& each : bench_.network().switches()) {
            lost += each.counters.value("trimmed_packets") + each.counters.value("buffer_drops");
        }
        return lost;
    }

    void add_faults() {
        for (const FaultKind kind :
             {FaultKind::drop, FaultKind::corrupt, FaultKind::duplicate, FaultKind::delay, FaultKind::reorder}) {
            constexpr std::array chances{0.01, 0.05, 0.25};
            fabric::FaultParams fault{.name = fmt::format("seed {} kind {}", seed_, static_cast<int>(kind)),
                                      .kind = kind,
                                      .probability = chances.at(random_.below(chances.size()))};
            if (kind == FaultKind::delay || kind == FaultKind::reorder) {
                fault.delay = 100ns * static_cast<std::int64_t>(1 + random_.below(200));
            }
            if (random_.chance(0.4)) {
                bench_.faults().add(fault);
            }
        }
        link_fails_ = random_.chance(0.1);
        if (link_fails_) {
            bench_.faults().add({.kind = FaultKind::link_down,
                                 .from = "host0",
                                 .start = 1us * static_cast<std::int64_t>(random_.below(20)),
                                 .duration = 10us * static_cast<std::int64_t>(1 + random_.below(100))});
        }
    }

    void post_all() {
        const std::size_t early = random_.chance(0.6) ? requests_.size() : random_.below(requests_.size());
        for (std::size_t i = 0; i < early; ++i) {
            post_receive_for(i);
        }
        for (std::size_t i = 0; i < requests_.size(); ++i) {
            post(i);
            bench_.sleep(random_.chance(0.1) ? 3us : 0us);
        }
        for (first_late_ = early; first_late_ < requests_.size() && !requests_[first_late_].takes_receive();) {
            ++first_late_;
        }
        for (std::size_t i = first_late_; i < requests_.size(); ++i) {
            bench_.sleep(1us * static_cast<std::int64_t>(random_.below(40)));
            post_receive_for(i);
        }
    }

    void post_receive_for(std::size_t index) {
        if (const Request& request = requests_[index]; request.takes_receive()) {
            const std::uint32_t room = request.length - (request.mistake == Mistake::short_receive ? 1 : 0);
            REQUIRE(server_.post_receive(request.sends() ? room : 0, request.local, index) == 0);
        }
    }

    void post(std::size_t index) {
        const Request& request = requests_[index];
        const auto cut = static_cast<std::uint32_t>(request.is_atomic() ? 0 : random_.below(request.length + 1));
        std::array list{client_.mr.sge(request.local, request.length - cut),
                        client_.mr.sge(request.local + request.length - cut, cut)};
        for (ibv_sge& sge : list) {
            sge.lkey += request.mistake == Mistake::local_key ? 1 : 0;
        }
        ibv_send_wr posted{.wr_id = index,
                           .sg_list = list.data(),
                           .num_sge = cut > 0 ? 2 : 1,
                           .opcode = request.opcode,
                           .send_flags = request.flags,
                           .imm_data = static_cast<std::uint32_t>(index)};
        const Address remote = server_.mr.address() + request.remote + (request.mistake == Mistake::misaligned ? 4 : 0);
        const std::uint32_t key = server_.mr.rkey() + (request.mistake == Mistake::remote_key ? 1 : 0);
        if (request.is_atomic()) {
            posted.wr.atomic = {remote, request.compare_add, request.swap, key};
        } else {
            posted.wr.rdma = {remote, key};
        }
        REQUIRE(client_.post(posted) == 0);
    }

    /// The signalled successes in order, then at most one error, then a flush for every request after it.
    void await_completions() {
        for (std::size_t next = 0; next < requests_.size(); ++next) {
            const ibv_wc done = client_.cq.next();
            REQUIRE((done.wr_id >= next && done.wr_id < requests_.size()));
            for (; next < done.wr_id; ++next) {
                REQUIRE((status_ == IBV_WC_SUCCESS && (requests_[next].flags & IBV_SEND_SIGNALED) == 0));
            }
            if (status_ != IBV_WC_SUCCESS) {
                REQUIRE(done.status == IBV_WC_WR_FLUSH_ERR);
            } else if (done.status != IBV_WC_SUCCESS) {
                status_ = done.status;
                succeeded_ = next;
            } else {
                REQUIRE((requests_[next].flags & IBV_SEND_SIGNALED) != 0);
            }
        }
    }

    [[nodiscard]] std::size_t first_mistake() const {
        const auto is_wrong = [](const Request& request) { return request.mistake != Mistake::none; };
        return static_cast<std::size_t>(std::find_if(requests_.begin(), requests_.end(), is_wrong) - requests_.begin());
    }

    void check_status() {
        INFO("request " << succeeded_ << " ended with " << status_ << " after " << faults_fired_ << " faults");
        REQUIRE(succeeded_ <= first_mistake());
        if (status_ == IBV_WC_RETRY_EXC_ERR) {
            // A responder that has failed answers nothing more, so then one lost answer is enough.
            const bool responder_failed = server_.qp.query().qp_state == IBV_QPS_ERR;
            REQUIRE((link_fails_ || faults_fired_ > (responder_failed ? 0U : options_.retry_count)));
        } else if (status_ == IBV_WC_RNR_RETRY_EXC_ERR) {
            REQUIRE((options_.rnr_retry < 7 && succeeded_ >= first_late_ && requests_[succeeded_].takes_receive()));
        } else if (status_ != IBV_WC_SUCCESS) {
            REQUIRE(status_ == requests_[succeeded_].status());
        }
    }

    /// A request that has not succeeded may have moved any part of its data.
    static void forgive(ByteVector& expected, const ByteVector& found, std::size_t offset, std::size_t length) {
        copy_bytes(ByteView{found}.subspan(offset, length), ByteSpan{expected}.subspan(offset));
    }

    void check_client_memory() {
        const ByteVector found = client_.buffer.read(0, area::size);
        Memories model = before_;
        for (std::size_t i = 0; i < succeeded_; ++i) {
            model.apply(requests_[i]);
        }
        for (std::size_t i = succeeded_; i < requests_.size() && (i == succeeded_ || is_selective_); ++i) {
            if (is_selective_ ? requests_[i].fetches() : requests_[i].opcode == IBV_WR_RDMA_READ) {
                forgive(model.client, found, requests_[i].local, requests_[i].length);
            }
        }
        REQUIRE((found == model.client));
    }

    /// The bad local key of a READ or an atomic shows only when the answer arrives, so it does not stop the server.
    [[nodiscard]] std::size_t most_executed() const {
        const std::size_t wrong = first_mistake();
        const bool is_late =
            wrong < requests_.size() && requests_[wrong].fetches() && requests_[wrong].mistake == Mistake::local_key;
        return is_late ? requests_.size() : wrong;
    }

    /// The server must be where some number of whole requests leave it: all that succeeded, and none that is refused.
    void check_server() {
        const std::vector<std::size_t> delivered = deliveries();  // first, since a CQE may carry a payload
        const ByteVector found = server_.buffer.read(0, area::size);
        Memories model = before_;
        std::vector<std::size_t> expected;
        for (std::size_t executed = 0; executed <= most_executed(); ++executed) {
            ByteVector allowed = executed >= succeeded_ ? model.server : ByteVector{};
            const Request next = executed < requests_.size() ? requests_[executed] : Request{};
            if (executed >= succeeded_ && !next.fetches() &&
                (next.mistake == Mistake::none || next.mistake == Mistake::short_receive)) {
                forgive(allowed, found, next.remote, next.length);
            }
            if (allowed == found && expected == delivered) {
                return;
            }
            model.apply(next);
            if (next.takes_receive()) {
                expected.push_back(executed);
            }
        }
        FAIL("no prefix of the requests explains the server's memory and completions");
    }

    /// After a failure under selective repeat, any later request may have been placed. The receives must still have
    /// completed in order, each once and with its bytes, and nothing may be outside the ranges of valid requests.
    void check_server_with_gaps() {
        const std::vector<std::size_t> delivered = deliveries();
        const ByteVector found = server_.buffer.read(0, area::size);
        Memories model = before_;
        std::vector<std::size_t> expected;
        for (std::size_t i = 0; i < requests_.size(); ++i) {
            const Request& request = requests_[i];
            const bool is_delivered = request.takes_receive() && (i < succeeded_ || expected.size() < delivered.size());
            if (is_delivered) {
                REQUIRE(i < most_executed());
                expected.push_back(i);
            }
            if (i < succeeded_ || (is_delivered && request.sends())) {
                model.apply(request);
            } else if (request.opcode != IBV_WR_RDMA_READ && request.mistake != Mistake::remote_key &&
                       (!request.is_atomic() || i < most_executed())) {
                forgive(model.server, found, request.remote, request.length);
            }
        }
        REQUIRE(delivered == expected);
        REQUIRE((found == model.server));
    }

    [[nodiscard]] ibv_wc_status status_of_failed_receive(const Request& request) const {
        if (request.mistake == Mistake::short_receive) {
            return IBV_WC_LOC_LEN_ERR;
        }
        // Only the last packet shows that a WRITE has an immediate.
        const bool is_one_packet = request.length <= 128U << options_.mtu;
        return request.mistake == Mistake::remote_key && is_one_packet ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR;
    }

    std::vector<std::size_t> deliveries() {
        std::vector<std::size_t> delivered;
        for (const ibv_wc& received : drain(server_.cq)) {
            const Request& request = requests_.at(received.wr_id);
            if (received.status == IBV_WC_SUCCESS) {
                REQUIRE(received.byte_len == request.length);
                REQUIRE((request.opcode == IBV_WR_SEND || received.imm_data == received.wr_id));
                delivered.push_back(received.wr_id);
            } else {
                REQUIRE(received.wr_id >= first_mistake());
                // A receive that is posted after its WRITE has been refused is flushed like any other.
                const bool may_be_late = request.mistake == Mistake::remote_key && received.wr_id >= first_late_;
                REQUIRE((received.status == status_of_failed_receive(request) ||
                         (may_be_late && received.status == IBV_WC_WR_FLUSH_ERR)));
            }
        }
        return delivered;
    }

    Bench& bench_;
    std::uint64_t seed_;
    Random random_{seed_, "trial"};
    RcOptions options_;
    bool is_selective_ = bench_.config().hosts.front().nic.recovery.name() == "selective";
    Memories before_;
    std::vector<Request> requests_ = plan_requests(random_, before_, is_selective_);
    Pair pair_{bench_,
               options_,
               {.buffer = Bytes{area::size},
                .access = with_atomics | (random_.chance(0.5) ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0U),
                .cap = {area::most_requests, area::most_requests, 2, 1, 256}}};
    Side& client_ = pair_.client;
    Side& server_ = pair_.server;
    std::size_t first_late_ = 0;
    std::size_t succeeded_ = requests_.size();
    ibv_wc_status status_ = IBV_WC_SUCCESS;
    std::uint64_t faults_fired_ = 0;
    bool link_fails_ = false;
};

}  // namespace rnicsim::test
