#include "testbenches/workloads/support/station.h"

#include <arpa/inet.h>

#include "testbenches/workloads/support/must.h"

namespace rnicsim {
namespace {

/// A completion with an error has no opcode, so the work request's id says which queue it is from.
constexpr std::uint32_t receive_mark = 1U << 31U;

constexpr std::uint64_t id_of_work(std::uint32_t qp, std::uint32_t tag) { return std::uint64_t{qp} << 32U | tag; }

}  // namespace

Station::Station(Host& host, const ConnectionParams& params, Bytes buffer_size, std::uint64_t completions)
    : host_{host},
      memory_{host.new_address_space()},
      context_{host.process(memory_)},
      pd_{context_},
      cq_{context_, static_cast<int>(std::max<std::uint64_t>(1, completions))},
      buffer_{context_, buffer_size, 2_MiB},
      mr_{pd_, buffer_,
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
              (params.relaxed_ordering ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0U)} {}

Station::Link::Link(Station& near, Station& far, Depths depths)
    : qp{near.pd_,
         near.cq_,
         near.cq_,
         {.cap = {std::max(1U, depths.sends), depths.receives, 1, 1, 0}, .qp_type = IBV_QPT_RC}},
      peer{far},
      room{depths.sends} {}

std::array<std::uint32_t, 2> Station::connect(const std::array<Station*, 2>& ends, const std::array<Depths, 2>& depths,
                                              const RcOptions& options) {
    std::array<std::uint32_t, 2> indices{};
    for (const std::size_t end : {0U, 1U}) {
        Station& near = *ends.at(end);
        Station& far = *ends.at(1 - end);
        near.host_.meet(far.host_.index());
        indices.at(end) = static_cast<std::uint32_t>(near.links_.size());
        initialise_rc(near.links_.emplace_back(near, far, depths.at(end)).qp, options);
        for (std::uint32_t posted = 0; posted < depths.at(end).receives; ++posted) {
            near.post_receive(indices.at(end));
        }
    }
    for (const std::size_t end : {0U, 1U}) {
        Station& far = *ends.at(1 - end);
        activate_rc(ends.at(end)->links_[indices.at(end)].qp, far.context_.query_gid(),
                    far.links_[indices.at(1 - end)].qp.number(), options);
    }
    return indices;
}

void Station::write(std::uint32_t qp, const Write& write) {
    ++outstanding_;
    if (Link& link = links_[qp]; link.room == 0 || !link.backlog.empty()) {
        link.backlog.push(write);
    } else {
        post(qp, write);
    }
}

void Station::post(std::uint32_t qp, const Write& write) {
    Link& link = links_[qp];
    --link.room;
    ibv_sge sge = mr_.sge(write.source, write.length);
    ibv_send_wr request{id_of_work(qp, write.tag),
                        nullptr,
                        &sge,
                        write.length > 0 ? 1 : 0,
                        write.immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
                        IBV_SEND_SIGNALED};
    request.imm_data = htonl(write.immediate.value_or(0));
    request.wr.rdma = {link.peer.mr_.address() + write.target, link.peer.mr_.rkey()};
    must(link.qp.post_send(&request), host_.name(), "ibv_post_send");
}

void Station::post_receive(std::uint32_t qp) {
    ibv_recv_wr request{.wr_id = id_of_work(qp, receive_mark)};
    must(links_[qp].qp.post_recv(&request), host_.name(), "ibv_post_recv");
}

std::span<const Station::Completion> Station::poll() {
    std::array<ibv_wc, poll_batch> found{};
    polled_.clear();
    for (const ibv_wc& each : std::span{found}.first(static_cast<std::size_t>(cq_.poll(found)))) {
        const auto qp = static_cast<std::uint32_t>(each.wr_id >> 32U);
        const auto tag = static_cast<std::uint32_t>(each.wr_id);
        const bool is_receive = tag == receive_mark;
        polled_.push_back({qp, is_receive, is_receive ? ntohl(each.imm_data) : tag, each.byte_len, each.status});
        links_[qp].room += is_receive ? 0 : 1;
        outstanding_ -= is_receive ? 0 : 1;
    }
    return polled_;
}

void Station::refill() {
    for (const Completion& each : polled_) {
        if (each.is_receive && each.status == IBV_WC_SUCCESS) {
            post_receive(each.qp);
        }
        for (Link& link = links_[each.qp]; link.room > 0 && !link.backlog.empty();) {
            post(each.qp, link.backlog.pop());
        }
    }
    polled_.clear();
}

bool Station::holds(std::uint64_t offset, ByteView expected) {
    bool is_right = true;
    for_each_piece(buffer_.address() + offset, expected.size(), page_size,
                   [&](Address at, std::uint64_t done, std::uint32_t length) {
                       is_right &= memory_.holds(at, expected.subspan(done, length), true);
                   });
    return is_right;
}

}  // namespace rnicsim
