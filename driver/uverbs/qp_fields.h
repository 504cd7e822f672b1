#pragma once

#include "driver/uverbs/abi.h"

namespace rnicsim::driver::uverbs {

/// The attributes of a QP that the kernel's structs for verbs and for the connection manager both have.
template <class Verbs, class Kernel>
void pair_qp_fields(Verbs& verbs, Kernel& kernel) {
    pair(verbs.qp_state, kernel.qp_state);
    pair(verbs.path_mtu, kernel.path_mtu);
    pair(verbs.qkey, kernel.qkey);
    pair(verbs.rq_psn, kernel.rq_psn);
    pair(verbs.sq_psn, kernel.sq_psn);
    pair(verbs.dest_qp_num, kernel.dest_qp_num);
    pair(verbs.qp_access_flags, kernel.qp_access_flags);
    pair(verbs.max_rd_atomic, kernel.max_rd_atomic);
    pair(verbs.max_dest_rd_atomic, kernel.max_dest_rd_atomic);
    pair(verbs.min_rnr_timer, kernel.min_rnr_timer);
    pair(verbs.port_num, kernel.port_num);
    pair(verbs.timeout, kernel.timeout);
    pair(verbs.retry_cnt, kernel.retry_cnt);
    pair(verbs.rnr_retry, kernel.rnr_retry);
}

}  // namespace rnicsim::driver::uverbs
