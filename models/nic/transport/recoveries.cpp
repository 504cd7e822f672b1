// The built-in values of `nic.recovery`.
#include "models/nic/blocks/recovery.h"
#include "models/nic/params.h"

namespace rnicsim::nic {
namespace {

class GoBackN final : public Recovery {
public:
    void on_nak(const Flight& /*flight*/, std::uint64_t /*psn*/, Repair& repair) override { repair.goes_back = true; }
    void on_timeout(const Flight& /*flight*/, Time /*now*/, Repair& repair) override { repair.goes_back = true; }
};

/// IRN's selective repeat (Mittal et al., SIGCOMM 2018). There, a packet is lost once any later one has arrived. Here
/// the later one must have taken the same path, which on one path is the same rule.
class SelectiveRepeat final : public Recovery {
public:
    struct Params {
        std::uint32_t bitmap = 256;
        std::optional<Bytes> cap;
        Time rto_low = 100us;
        Time rto_high = 320us;
        std::uint32_t few_packets = 3;

        void describe(Schema& s) {
            s.field("bitmap", bitmap, {1, largest_bitmap},
                    "Bits in each of selective repeat's bitmaps, and so the most packets that a QP has in flight");
            s.field("cap", cap, {1_B, 4_GiB},
                    "The most payload that a QP has in flight, from its oldest missing packet on. If not given, twice "
                    "the sum of the network's bandwidth-delay product and nic.send_buffer, which keeps a QP sending "
                    "while it repairs a loss");
            s.field("rto_low", rto_low, {1us, 10s},
                    "Selective repeat's timeout while few packets are unanswered, and the most by which it lets one "
                    "path lag behind another. At least three of the network's round trips are taken");
            s.field("rto_high", rto_high, {1us, 10s},
                    "Selective repeat's timeout while more packets are unanswered. At least the low one is taken");
            s.field("few_packets", few_packets, {0, largest_bitmap},
                    "Up to this many unanswered packets, selective repeat uses its low timeout");
        }
    };

    SelectiveRepeat(const BlockContext& context, const Params& params)
        : context_{context},
          params_{params},
          low_{std::max(params.rto_low, 3 * context.network().round_trip)},
          high_{std::max(params.rto_high, low_)} {}

    [[nodiscard]] std::uint32_t bitmap() const override { return params_.bitmap; }

    [[nodiscard]] Bytes cap() const override {
        const NetworkFacts& network = context_.network();
        return params_.cap.value_or(
            (context_.port_rate * (network.round_trip + network.send_latency) + context_.nic().send_buffer) * 2);
    }

    /// IRN counts five bitmaps, and 20 B of PSNs and timers. Over several paths, each packet in flight also has a byte
    /// for its path and one for its time.
    [[nodiscard]] Bytes context_size() const override {
        const bool has_one_path = context_.nic().multipath.is_default() && context_.network().keeps_order;
        return Bytes{20 + 5 * divide_up(params_.bitmap, 8) + (has_one_path ? 0 : 2 * params_.bitmap)};
    }

    void on_nak(const Flight& /*flight*/, std::uint64_t psn, Repair& repair) override { repair.psns.push_back(psn); }

    void on_arrival(const Flight& flight, const Arrival& arrival, Repair& repair) override {
        const std::uint64_t end = arrival.packet.resends == 0 ? arrival.psn : flight.end();
        for (std::uint64_t psn = flight.oldest; psn < end; ++psn) {
            const SentPacket& packet = flight[psn];
            const bool owes_data = packet.state == SentPacket::State::delivered;
            if (!packet.is_awaited() || packet.left >= arrival.packet.left ||
                (owes_data && !(arrival.has_data && psn < arrival.psn))) {
                continue;
            }
            // As in IRN, a packet that is lost a second time waits for the low timeout.
            const bool was_passed =
                packet.resends == 0 && packet.path == arrival.packet.path && context_.network().keeps_order;
            if (was_passed || arrival.packet.left - packet.left >= low_) {
                repair.psns.push_back(psn);
            }
        }
    }

    /// Resends the oldest, and the gaps below what has arrived. The rest may only be late, and the answer will tell.
    void on_timeout(const Flight& flight, Time now, Repair& repair) override {
        std::uint64_t end_of_gaps = flight.end();
        while (end_of_gaps > flight.oldest && flight[end_of_gaps - 1].state != SentPacket::State::answered) {
            --end_of_gaps;
        }
        for (std::uint64_t psn = flight.oldest; psn < flight.end() && (psn < end_of_gaps || repair.psns.empty());
             ++psn) {
            if (flight[psn].is_awaited() && now - flight[psn].left >= low_) {
                repair.psns.push_back(psn);
            }
        }
    }

    [[nodiscard]] Time timeout(const Flight& flight) const override {
        return flight.unanswered <= params_.few_packets ? low_ : high_;
    }

private:
    const BlockContext& context_;
    const Params& params_;
    Time low_;
    Time high_;
};

}  // namespace

Registry& Recovery::registry() {
    static Registry all{"recovery", {block_type<GoBackN>("go_back_n"), block_type<SelectiveRepeat>("selective")}};
    return all;
}

}  // namespace rnicsim::nic
