#include "driver/uverbs/abi.h"

#include <fmt/core.h>

#include <sstream>

#include "driver/uverbs/qp_fields.h"
#include "sim/base/units.h"

namespace rnicsim::driver::uverbs {
namespace {

/// The kernel's structs for a QP and for an address handle differ in where they keep the route.
template <class Verbs, class Kernel, class Route>
void pair_path(Verbs& verbs, Kernel& kernel, Route& route) {
    for (std::size_t i = 0; i < sizeof(ibv_gid); ++i) {
        pair(verbs.grh.dgid.raw[i], route.dgid[i]);
    }
    pair(verbs.grh.flow_label, route.flow_label);
    pair(verbs.grh.sgid_index, route.sgid_index);
    pair(verbs.grh.hop_limit, route.hop_limit);
    pair(verbs.grh.traffic_class, route.traffic_class);
    pair(verbs.sl, kernel.sl);
    pair(verbs.static_rate, kernel.static_rate);
    pair(verbs.is_global, kernel.is_global);
    pair(verbs.port_num, kernel.port_num);
}

template <class Verbs, class Kernel>
void pair_qp(Verbs& verbs, Kernel& kernel) {
    pair_qp_fields(verbs, kernel);
    pair(verbs.cur_qp_state, kernel.cur_qp_state);
    pair(verbs.path_mig_state, kernel.path_mig_state);
    pair(verbs.pkey_index, kernel.pkey_index);
    pair_path(verbs.ah_attr, kernel.dest, kernel.dest);
}

template <class Verbs, class Kernel>
void pair_modified_qp(Verbs& verbs, Kernel& kernel) {
    pair_qp(verbs, kernel);
    pair(verbs.en_sqd_async_notify, kernel.en_sqd_async_notify);
}

template <class Verbs, class Kernel>
void pair_queried_qp(Verbs& verbs, Kernel& kernel) {
    pair_qp(verbs, kernel);
    pair(verbs.sq_draining, kernel.sq_draining);
    pair(verbs.cap.max_send_wr, kernel.max_send_wr);
    pair(verbs.cap.max_recv_wr, kernel.max_recv_wr);
    pair(verbs.cap.max_send_sge, kernel.max_send_sge);
    pair(verbs.cap.max_recv_sge, kernel.max_recv_sge);
    pair(verbs.cap.max_inline_data, kernel.max_inline_data);
}

template <class Verbs, class Kernel>
void pair_device(Verbs& verbs, Kernel& kernel) {
    pair(verbs.node_guid, kernel.node_guid);
    pair(verbs.sys_image_guid, kernel.sys_image_guid);
    pair(verbs.max_mr_size, kernel.max_mr_size);
    pair(verbs.page_size_cap, kernel.page_size_cap);
    pair(verbs.vendor_id, kernel.vendor_id);
    pair(verbs.vendor_part_id, kernel.vendor_part_id);
    pair(verbs.device_cap_flags, kernel.device_cap_flags);
    pair(verbs.max_qp, kernel.max_qp);
    pair(verbs.max_qp_wr, kernel.max_qp_wr);
    pair(verbs.max_sge, kernel.max_sge);
    pair(verbs.max_sge_rd, kernel.max_sge_rd);
    pair(verbs.max_cq, kernel.max_cq);
    pair(verbs.max_cqe, kernel.max_cqe);
    pair(verbs.max_mr, kernel.max_mr);
    pair(verbs.max_pd, kernel.max_pd);
    pair(verbs.max_qp_rd_atom, kernel.max_qp_rd_atom);
    pair(verbs.max_qp_init_rd_atom, kernel.max_qp_init_rd_atom);
    pair(verbs.max_res_rd_atom, kernel.max_res_rd_atom);
    pair(verbs.atomic_cap, kernel.atomic_cap);
    pair(verbs.max_mw, kernel.max_mw);
    pair(verbs.max_ah, kernel.max_ah);
    pair(verbs.max_srq, kernel.max_srq);
    pair(verbs.max_srq_wr, kernel.max_srq_wr);
    pair(verbs.max_srq_sge, kernel.max_srq_sge);
    pair(verbs.max_mcast_grp, kernel.max_mcast_grp);
    pair(verbs.max_mcast_qp_attach, kernel.max_mcast_qp_attach);
    pair(verbs.max_total_mcast_qp_attach, kernel.max_total_mcast_qp_attach);
    pair(verbs.max_pkeys, kernel.max_pkeys);
    pair(verbs.phys_port_cnt, kernel.phys_port_cnt);
}

template <class Verbs, class Kernel>
void pair_port(Verbs& verbs, Kernel& kernel) {
    pair(verbs.state, kernel.state);
    pair(verbs.max_mtu, kernel.max_mtu);
    pair(verbs.active_mtu, kernel.active_mtu);
    pair(verbs.gid_tbl_len, kernel.gid_tbl_len);
    pair(verbs.pkey_tbl_len, kernel.pkey_tbl_len);
    pair(verbs.port_cap_flags, kernel.port_cap_flags);
    pair(verbs.max_msg_sz, kernel.max_msg_sz);
    pair(verbs.active_width, kernel.active_width);
    pair(verbs.active_speed, kernel.active_speed);
    pair(verbs.phys_state, kernel.phys_state);
    pair(verbs.link_layer, kernel.link_layer);
    pair(verbs.flags, kernel.flags);
}

std::uint16_t words(std::size_t bytes, std::size_t word) { return static_cast<std::uint16_t>(divide_up(bytes, word)); }

}  // namespace

ByteVector encode(std::uint32_t command, ByteView request, ByteView tail, std::size_t reply_size,
                  std::size_t tail_reply_size) {
    ByteVector message;
    const bool is_extended = (command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0;
    const std::size_t word = is_extended ? extended_word : legacy_word;
    if (is_extended) {
        append(message, ib_uverbs_cmd_hdr{command, words(request.size(), word), words(reply_size, word)});
        append(message, ib_uverbs_ex_cmd_hdr{0, words(tail.size(), word), words(tail_reply_size, word), 0});
    } else {
        append(message,
               ib_uverbs_cmd_hdr{command, words(sizeof(ib_uverbs_cmd_hdr) + request.size() + tail.size(), word),
                                 words(reply_size + tail_reply_size, word)});
    }
    for (const ByteView part : {request, tail}) {
        append_bytes(message, part);
        message.resize(round_up(message.size(), word));
    }
    return message;
}

void convert(const ibv_ah_attr& from, ib_uverbs_ah_attr& to) { pair_path(from, to, to.grh); }
void convert(const ib_uverbs_ah_attr& from, ibv_ah_attr& to) { pair_path(to, from, from.grh); }
void convert(const ibv_qp_attr& from, ib_uverbs_modify_qp& to) { pair_modified_qp(from, to); }
void convert(const ib_uverbs_modify_qp& from, ibv_qp_attr& to) { pair_modified_qp(to, from); }
void convert(const ibv_qp_attr& from, ib_uverbs_query_qp_resp& to) { pair_queried_qp(from, to); }
void convert(const ib_uverbs_query_qp_resp& from, ibv_qp_attr& to) { pair_queried_qp(to, from); }
void convert(const ibv_port_attr& from, ib_uverbs_query_port_resp& to) { pair_port(from, to); }
void convert(const ib_uverbs_query_port_resp& from, ibv_port_attr& to) { pair_port(to, from); }

// The kernel has the three parts of the firmware's version in 16 bits each, and verbs has them as text.
void convert(const ibv_device_attr& from, ib_uverbs_query_device_resp& to) {
    pair_device(from, to);
    to.fw_ver = 0;
    std::istringstream text{std::data(from.fw_ver)};
    for (std::uint16_t part = 0; text >> part; text.ignore()) {
        to.fw_ver = to.fw_ver << 16U | part;
    }
}

void convert(const ib_uverbs_query_device_resp& from, ibv_device_attr& to) {
    pair_device(to, from);
    const auto part = [&](unsigned shift) { return static_cast<std::uint16_t>(from.fw_ver >> shift); };
    *fmt::format_to_n(std::data(to.fw_ver), sizeof to.fw_ver - 1, "{}.{}.{:04}", part(32), part(16), part(0)).out = 0;
}

}  // namespace rnicsim::driver::uverbs
