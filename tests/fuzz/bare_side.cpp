#include "tests/fuzz/bare_side.h"

#include "driver/verbs/verbs_driver.h"
#include "models/wire/roce.h"
#include "tests/fuzz/target.h"

namespace rnicsim::fuzz {
namespace {

abi::Path path_between(Host& host, Host& peer) {
    const ibv_gid gid = driver::required(peer.kernel_verbs().port().gid(driver::ipv4_gid), "query_gid");
    return driver::required(host.kernel_verbs().port().path(path_to(gid), BareSide::qp, BareSide::qp), "path");
}

}  // namespace

BareSide::BareSide(Host& host, Host& peer)
    : tables_{tables_of(host)},
      core_{host.kernel_verbs().core()},
      owner_{core_, host.new_address_space(), core_.function().doorbell_page(uar)},
      path_{path_between(host, peer)} {}

void BareSide::create(abi::QpType type, bool takes_frames) {
    pages_.fill();
    owner_.memory.write(rings_.address(), zeros_);
    receives_.reset();
    const Pins& pins = pins_.emplace(*this);

    constexpr std::uint32_t rights = abi::access::local_write | abi::access::remote | abi::access::bind;
    tables_.add_mkey(region, {pages_.start(), GuardedPages::length, pd, rights}, pins.pages.pages(),
                     {home(1), home(2)});
    tables_.add_mkey(window, {0, 0, pd, 0, abi::KeyKind::owned_window}, {}, {home(3)});
    tables_.add_cq(
        cq, {pins.cqes.bus_address(cq_layout.record_offset()), uar, eq_, 0, 0, driver::log2_of(cq_layout.entries)},
        pins.cqes.pages(), tables_.caches_cqs() ? PageList{home(4)} : PageList{});
    create_qp(type, pins);
    has_rule_ = takes_frames && type == abi::QpType::raw;
    if (has_rule_) {
        tables_.add_rule(rule, {.target = qp});
    }
}

void BareSide::create_qp(abi::QpType type, const Pins& pins) {
    abi::QpContext context = layout_.context();
    context.type = type;
    context.record = pins.rings.bus_address(layout_.record_offset());
    context.pd = pd;
    context.uar = uar;
    context.send_cq = context.receive_cq = cq;
    tables_.add_qp(qp, context, pins.rings.pages(), home(0));

    // What the driver and firmware would let through for each type.
    abi::QpAttributes attributes{};
    if (type == abi::QpType::ud) {
        attributes = {.log_mtu = driver::log2_of(wire::max_mtu), .qkey = qkey};
    } else if (abi::is_connected(type)) {
        attributes = {
            .path = path_, .access = abi::access::remote, .destination_qp = qp, .log_mtu = driver::log2_of(mtu)};
    }
    if (type == abi::QpType::rc) {
        attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 16;
        attributes.min_rnr_timer = 1;
        attributes.timeout = 3;
        attributes.retry_count = attributes.rnr_retry = 7;
    }
    for (const abi::QpState state : {abi::QpState::init, abi::QpState::rtr, abi::QpState::rts}) {
        tables_.change_qp(qp, state, attributes);
    }
}

void BareSide::destroy() {
    if (has_rule_) {
        tables_.remove_rule(rule, {.target = qp});
    }
    tables_.remove_qp(qp);
    tables_.remove_mkey(window);
    // This is all that the NIC can do to make firmware refuse a destroy.
    ensure(!tables_.has_windows(region), "a region cannot be destroyed");
    tables_.remove_mkey(region);
    tables_.remove_cq(cq);
}

}  // namespace rnicsim::fuzz
