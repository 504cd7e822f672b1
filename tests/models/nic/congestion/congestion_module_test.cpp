// The congestion module alone.
#include "models/nic/congestion/congestion.h"
#include "tests/support/nic_rig.h"

namespace rnicsim::nic::fake {
namespace {

/// What the test sets for a control, and what the control has heard.
struct ControlPanel {
    BitRate rate = 100_Gbps;
    Bytes window = 4000_B;
    std::vector<std::string> heard;
};

ControlPanel& panel() {
    static ControlPanel only;
    return only;
}

class PanelControl final : public RateControl {
public:
    ~PanelControl() override { panel().heard.emplace_back("control ends"); }
    void on_ack(Time /*now*/, const Acknowledgement& ack) override {
        panel().heard.push_back(fmt::format("{} B, {} left, in {}", ack.bytes.count(), ack.in_flight.count(),
                                            ack.round_trip ? to_text(*ack.round_trip) : "no time"));
    }
    void on_loss(Time /*now*/, Loss loss) override {
        panel().heard.emplace_back(loss == Loss::nak ? "nak" : "timeout");
    }
    BitRate rate(Time /*now*/) override { return panel().rate; }
    [[nodiscard]] Bytes window() const override { return panel().window; }
};

class PanelControls final : public CongestionControl {
public:
    ~PanelControls() override { panel().heard.emplace_back("block ends"); }
    std::unique_ptr<RateControl> open(const QpInfo& /*qp*/) override { return std::make_unique<PanelControl>(); }
};

struct CongestionRig : Rig {
    CongestionRig() : Rig{[](NicParams& params) { params.congestion_control.choose("panel"); }} {
        module.send(send);
        qps.listeners(module);
    }
    /// Sends a packet of 1000 B as the requester would, and returns whether it asks for an ACK.
    bool request(QueuePair& qp, std::uint64_t end_psn, bool is_original = true) {
        const bool asks = module.on_request(qp, {end_psn, 1000_B, is_original}, false);
        SendWindow& window = as_owner(qp.requester).window;
        window.add(chip.wqes.take(), qp.mtu());
        window.sent(end_psn, asks);
        return asks;
    }

    Congestion module{"congestion", chip};
};

}  // namespace

TEST_CASE("congestion control spaces packets for its rate and answers marked packets at most once in an interval") {
    register_block<PanelControls>("panel");
    CongestionRig rig;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        panel().rate = 8_Gbps;
        REQUIRE(rig.module.permits(qp));
        rig.module.charge(qp, 976);  // 1000 B with FCS, preamble and gap
        CHECK_FALSE(rig.module.permits(qp));
        CHECK(rig.until(2us) == Calls{"1000 notice 1"});
        CHECK(rig.module.permits(qp));

        rig.module.on_marked_packet(qp);
        CHECK(rig.until(5999ns) == Calls{"2000 cnp 0 priority 6 at 2020"});
        rig.module.on_marked_packet(qp);
        CHECK(rig.until(6us).empty());
        rig.module.on_marked_packet(qp);
        CHECK(rig.calls() == Calls{"6000 cnp 0 priority 6 at 6020"});
    });
}

TEST_CASE("a window asks for an ACK in each half and closes when full and lets one packet ask after it has shrunk") {
    register_block<PanelControls>("panel");
    CongestionRig rig;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        for (std::uint64_t end = 1; end <= 4; ++end) {
            REQUIRE(rig.module.window_is_open(qp));
            CHECK(rig.request(qp, end) == (end % 2 == 0));
        }
        CHECK_FALSE(rig.module.window_is_open(qp));
        rig.until(3us);
        as_owner(qp.requester).window.acknowledge(4);
        rig.module.on_acknowledged(qp, 4, {3us});
        CHECK(rig.module.window_is_open(qp));
        CHECK(qp.tally.throttled == 3us);

        CHECK_FALSE(rig.request(qp, 5));
        panel().window = 500_B;
        CHECK(rig.module.window_is_open(qp));
        CHECK(rig.request(qp, 6));
        CHECK_FALSE(rig.module.window_is_open(qp));
    });
}

TEST_CASE("a round trip runs from a packet's departure and none is taken from a packet that was sent twice") {
    register_block<PanelControls>("panel");
    CongestionRig rig;
    rig.run([&] {
        QueuePair& qp = rig.ready_qp(1);
        rig.request(qp, 1);
        rig.request(qp, 2);
        rig.until(100ns);
        rig.module.on_departure(qp, 1);
        rig.until(1us);
        rig.module.on_acknowledged(qp, 1, {900ns});
        rig.module.on_go_back(qp, Loss::timeout);
        rig.request(qp, 2, false);
        rig.request(qp, 3);
        for (const std::uint64_t end : {2U, 2U, 3U}) {  // the first of them was still in the send buffer
            rig.until(rig.chip.now() + 100ns);
            rig.module.on_departure(qp, end);
        }
        rig.until(2us);
        for (const std::uint64_t end : {2U, 3U, 3U}) {
            rig.module.on_acknowledged(qp, end, {2us});
        }
        rig.module.on_go_back(qp, std::nullopt);
        CHECK(panel().heard == Calls{"1000 B, 1000 left, in 800ns", "timeout", "1000 B, 1000 left, in no time",
                                     "1000 B, 0 left, in 700ns"});
    });
}

TEST_CASE("the control of a QP that is left at the end of a run ends before the block that made it") {
    register_block<PanelControls>("panel");
    {
        CongestionRig rig;
        rig.run([&] { rig.ready_qp(1); });
    }
    CHECK(panel().heard == Calls{"control ends", "block ends"});
}

}  // namespace rnicsim::nic::fake
