#include "models/nic/control/tables.h"

#include "models/nic/cache/caches.h"
#include "models/nic/completion/coalescer.h"
#include "models/nic/completion/completion_engine.h"
#include "models/nic/completion/event_queues.h"
#include "models/nic/pacing/pacing.h"
#include "models/nic/receive/receive_queues.h"
#include "models/nic/steering/steering.h"
#include "models/nic/transport/requester.h"

namespace rnicsim::nic {
namespace {

void reset(QueuePair& qp) {
    ++qp.generation;
    qp.state = abi::QpState::reset;
    qp.context.attributes = {};
    qp.sq = {};
    qp.rq = {};
    qp.requester = {};
    qp.responder = {};
    qp.pacer = {};
    qp.tally.sendable_since = never;
    qp.throttle.reset();
    qp.timer.cancel();
    qp.pacing_timer.cancel();
}

}  // namespace

abi::Capabilities Tables::capabilities() const {
    abi::Capabilities capabilities{};
    capabilities.port_mbps = port_state().mbps;
    capabilities.mac = nic_.mac;
    capabilities.min_rate_kbps = 1;
    capabilities.max_rate_kbps = static_cast<std::uint32_t>(nic_.port_rate.count() / (1_kbps).count());
    capabilities.rate_limit_entries = nic_.params.rate_limit_entries;
    constexpr unsigned roce_types =
        abi::type_bit(abi::QpType::rc) | abi::type_bit(abi::QpType::uc) | abi::type_bit(abi::QpType::ud);
    capabilities.paced_types = static_cast<std::uint8_t>(abi::type_bit(abi::QpType::raw) |
                                                         (nic_.params.pace_all_transports ? roce_types : 0U));
    capabilities.event_on_nonempty_arm = nic_.params.event_on_nonempty_arm ? 1 : 0;
    capabilities.coalescing_count = nic_.params.coalescing_count;
    capabilities.coalescing_timeout_ns = static_cast<std::uint32_t>(nic_.params.coalescing_timeout / 1ns);
    return capabilities;
}

abi::PortState Tables::port_state() const {
    return {static_cast<std::uint32_t>(nic_.port_rate.count() / (1_Mbps).count()),
            static_cast<std::uint8_t>(nic_.port->link_is_up())};
}

void Tables::add_mkey(std::uint32_t key, const abi::MkeyContext& context, PageList pages, const PageList& home) {
    nic_.keys.add(key, context, std::move(pages), home);
    nic_.caches->add(nic_.keys.translations_of(key));
}
void Tables::change_mkey(std::uint32_t key, const abi::MkeyContext& context) { nic_.keys.change(key, context); }
void Tables::remove_mkey(std::uint32_t key) {
    nic_.caches->drop(nic_.keys.translations_of(key));
    nic_.keys.remove(key);
}

void Tables::add_eq(std::uint32_t number, const abi::EqContext& context, PageList pages) {
    nic_.events->add_eq(number, context, std::move(pages));
}
void Tables::change_eq(std::uint32_t number, const abi::EqContext& context) { nic_.events->change_eq(number, context); }
void Tables::remove_eq(std::uint32_t number) { nic_.events->remove_eq(number); }

void Tables::add_cq(std::uint32_t number, const abi::CqContext& context, PageList pages) {
    nic_.completions->add_cq(number, context, std::move(pages));
}
void Tables::change_cq(std::uint32_t number, const abi::CqContext& context) {
    nic_.completions->change_cq(number, context);
}
bool Tables::resize_cq(std::uint32_t number, const abi::CqContext& context, PageList pages, std::uint32_t consumed) {
    return nic_.completions->resize_cq(number, context, std::move(pages), consumed);
}

void Tables::remove_cq(std::uint32_t number) { nic_.completions->remove_cq(number); }

void Tables::add_qp(std::uint32_t number, const abi::QpContext& context, PageList pages, BusAddress home) {
    QueuePair& qp = nic_.qps.add(number, nic_);
    qp.context = context;
    qp.pages = std::move(pages);
    qp.line = {home};
    qp.observer = nullptr;
    qp.supplier = context.shared_queue != 0 ? &nic_.qps[context.shared_queue] : &qp;
    reset(qp);
    nic_.caches->add(qp);
    if (context.general_services != 0) {
        nic_.general_services = number;
    }
}

void Tables::change_qp(std::uint32_t number, abi::QpState state, const abi::QpAttributes& attributes) {
    QueuePair& qp = nic_.qps[number];
    if (state == abi::QpState::reset) {
        reset(qp);
        return;
    }
    qp.context.attributes = attributes;
    if (state == abi::QpState::error) {
        nic_.fail(qp);
        return;
    }
    const abi::QpState before = std::exchange(qp.state, state);
    if (state == abi::QpState::rtr && before != state) {
        set_path(qp);
        qp.responder.expected = wire::Psn{attributes.receive_psn.value()};
        nic_.receive_queues->look_again(*qp.supplier);
    } else if (state == abi::QpState::sq_drain && before == state) {
        set_path(qp);
    } else if (state == abi::QpState::sq_drain) {
        qp.requester.draining = true;
        nic_.requester->settle(qp);
    } else if (state == abi::QpState::rts) {
        if (before == abi::QpState::rtr) {
            qp.requester.window.start_at(wire::Psn{attributes.send_psn.value()});
        } else if (before == abi::QpState::sq_error) {
            qp.requester.window.skip_flushed();
        }
        qp.requester.draining = false;
        nic_.pacing->configure(qp);
        nic_.requester->settle(qp);
    }
}

void Tables::set_path(QueuePair& qp) {
    qp.lane = 0;
    qp.responder.last_response = 0;
    if (abi::is_connected(qp.context.type)) {
        qp.headers = nic_.addresses.headers_for(qp.attributes().path);
        qp.headers.destination_qp = qp.attributes().destination_qp;
        qp.lane = nic_.addresses.lane_for(qp.attributes().path);
    }
}

abi::QpContext Tables::read_qp(std::uint32_t number) const {
    const QueuePair& qp = nic_.qps[number];
    abi::QpContext context = qp.context;
    context.state = qp.state;
    context.attributes.send_psn = wire::Psn{qp.requester.window.next()}.value();
    context.attributes.receive_psn = qp.responder.expected.value();
    context.attributes.draining = qp.requester.draining ? 1 : 0;
    context.attributes.limit = qp.rq.limit;
    return context;
}

void Tables::remove_qp(std::uint32_t number) {
    nic_.general_services = nic_.general_services == number ? 0 : nic_.general_services;
    nic_.caches->drop(nic_.qps[number]);
    reset(nic_.qps[number]);
    nic_.qps[number].pages = PageList{};
    nic_.qps.remove(number);
}

void Tables::set_table(std::uint32_t number, const std::vector<std::uint32_t>& queues) {
    nic_.steering->set_table(number, queues);
}
void Tables::add_hash(std::uint32_t number, const abi::HashContext& context) {
    nic_.steering->add_hash(number, context);
}
void Tables::remove_hash(std::uint32_t number) { nic_.steering->remove_hash(number); }
void Tables::add_rule(std::uint32_t number, const abi::RuleContext& context) {
    nic_.steering->add_rule(number, context);
}
void Tables::remove_rule(std::uint32_t number, const abi::RuleContext& context) {
    nic_.steering->remove_rule(number, context);
}
void Tables::set_cqe_coalescing(bool enabled) { nic_.coalescer->enable(enabled); }
void Tables::set_rate_limit(std::uint16_t index, const abi::RateLimit& limit) { nic_.pacing->set_entry(index, limit); }

}  // namespace rnicsim::nic
