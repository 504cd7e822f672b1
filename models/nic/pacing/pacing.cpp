#include "models/nic/pacing/pacing.h"

namespace rnicsim::nic {
namespace {

constexpr std::uint32_t default_packet_bytes = 4096;  // the port's MTU

}  // namespace

Pacing::Pacing(const sc_core::sc_module_name& module_name, Chip& chip)
    : NicModule{module_name, chip},
      table_(chip.params.rate_limit_entries),
      limiter_{chip, chip.params.rate_limiter, "rate_limiter", [this](std::uint32_t qp) { on_wake(qp); }},
      pipeline_{chip.scope,
                {"nic.pacing", "", "rate_limiter", "the rate limiter"},
                time_of(chip.params.pacing),
                time_of(chip.params.pacing_interval)},
      paced_packets_{counter("tx_paced_packets", "Packets sent by QPs that have a rate limit")},
      waits_{counter("tx_pacing_waits", "Times that a QP with a packet to send had to wait for its rate limit")} {
    chip.scope.gauges.add({"nic.pacing", "in_flight", Gauge::Kind::count, &in_flight_});
    chip.scope.counters.derive(
        "rate_limit_entries_used", "Entries of the rate-limit table that are programmed", [this] {
            return static_cast<std::uint64_t>(std::count_if(
                table_.begin(), table_.end(), [](const abi::RateLimit& entry) { return entry.kbps != 0; }));
        });
}

void Pacing::on_reset(QueuePair& qp) {
    end_wait(qp);
    remove_limit(qp);
}

void Pacing::remove_limit(QueuePair& qp) {
    if (qp.pacing->is_limited()) {
        qp.pacing.edit().rate = {};
        limiter_->remove(qp.number);
    }
}

/// Takes up the QP's entry and its path's static rate, of which the lower holds.
void Pacing::on_modify(QueuePair& qp, abi::QpState /*before*/) {
    if (qp.state() != abi::QpState::rts) {
        return;
    }
    const abi::RateLimit& entry = table_.at(qp.attributes().rate_limit_index);
    const BitRate limit = 1_kbps * entry.kbps.value();
    const BitRate path = 1_Mbps * qp.attributes().path.static_rate_mbps.value();
    const BitRate rate = limit == BitRate{} || path == BitRate{} ? limit + path : std::min(limit, path);
    if (rate == BitRate{} && !qp.pacing->is_limited()) {
        return;
    }
    const std::uint32_t burst = entry.burst_bytes != 0 ? entry.burst_bytes.value() : to_u32(chip_.params.pacing_burst);
    const std::uint32_t packet =
        entry.typical_packet_bytes != 0 ? entry.typical_packet_bytes.value() : default_packet_bytes;
    if (rate == BitRate{}) {
        remove_limit(qp);
    } else {
        PacingState& state = qp.pacing.edit();
        state.rate = rate;
        if (!state.timer) {
            state.timer.emplace(
                qp.ranks[QpTimer::pacing], [this, &qp] { send->notice(qp); }, Alarm::Kind::timer);
        }
        limiter_->set_limit(qp.number, {rate, Bytes{burst}, Bytes{packet}}, now());
    }
    chip_.scope.trace(TraceKind::packet, "pace qp={:#x} entry={} kbps={} burst_packets={}", qp.number,
                      qp.attributes().rate_limit_index.value(), rate.count() / 1000, std::max(1U, burst / packet));
    end_wait(qp);
    send->notice(qp);
}

void Pacing::end_wait(QueuePair& qp) {
    if (qp.pacing->timer) {
        qp.pacing.edit().timer->cancel();
        note_release(qp);
    }
}

void Pacing::note_release(QueuePair& qp) {
    if (PacingState& state = qp.pacing.edit(); state.awaits_wake) {
        qp.tally.paced += now() - std::exchange(state.held_or_woken, now());
        limiter_.note_debt(state.awaits_wake, false);
    }
}

void Pacing::on_wake(std::uint32_t number) {
    if (QueuePair* qp = chip_.qps.find(number)) {
        // The wait was counted up to the time that the limiter gave, which it may now bring forward.
        const Time due = qp->pacing->release();
        qp->tally.paced -= due != never ? due - now() : Time{};
        end_wait(*qp);
        send->notice(*qp);
    }
}

bool Pacing::permits(QueuePair& qp) {
    PacingState& state = qp.pacing.edit();
    const Time release = limiter_->release_time(qp.number, now());
    if (release == never) {
        if (!state.awaits_wake) {
            ++waits_;
            state.held_or_woken = now();
            limiter_.note_debt(state.awaits_wake, true);
        }
        return false;
    }
    note_release(qp);
    if (release <= now()) {
        return true;
    }
    if (state.timer->due() == never) {
        ++waits_;
        qp.tally.paced += release - now();
    }
    state.timer->wake_by(release);
    return false;
}

Pacing::Charged Pacing::charge(QueuePair& qp, std::uint32_t frame_size) {
    ++paced_packets_;
    const Time allowed = std::max(std::min(limiter_->release_time(qp.number, now()), now()), qp.pacing->held_or_woken);
    const Bytes size = chip_.params.pacing_counts_overhead ? wire::line_size(frame_size) : Bytes{frame_size};
    qp.tally.paid += size / qp.pacing->rate;
    const std::optional<Timing> measured = limiter_->charge(qp.number, size, now());
    if (measured) {
        limiter_.check(*measured, now());
        pipeline_.record(now(), *measured);
    }
    const Timing timing = measured ? *measured : pipeline_.pass(now());
    in_flight_.hold(now(), timing.ready, 1);
    return {allowed, timing};
}

}  // namespace rnicsim::nic
