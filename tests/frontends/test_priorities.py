"""Weighted shares, lossy beside lossless priorities, and a receive buffer for each."""

import pytest
from conftest import Simulator, flow
from pytest import approx


def tenants(near: dict[str, str], far: dict[str, str], **keys: object) -> str:
    """Flow a at priority 1, and b at priority 3."""
    return "".join(flow(name=name, traffic_class=32 * priority, count=None, warmup="300us", duration="800us", **ends,
                        **keys) for name, priority, ends in (("a", 1, near), ("b", 3, far)))


@pytest.mark.parametrize("place, settings", [
    ("the NIC's port", []), ("the NIC's bus", ["host.host0.pcie.lanes=4"]),
    ("the receiver's bus", ["host.host1.pcie.lanes=4"]), ("a switch", ["hosts=3", "flow.b.from=host2"])])
def test_priorities_share_by_their_weights(run: Simulator, place: str, settings: list[str]) -> None:
    scenario = tenants({}, {"to": "host1"}, depth=8)
    done = run(scenario, "link.ets_weights=[0, 75, 0, 25]", *settings)
    assert done.goodput("a") / done.goodput("b") == approx(3, rel=0.08), place
    plain = run(scenario, *settings)
    assert done.goodput("a") + done.goodput("b") == approx(plain.goodput("a") + plain.goodput("b"), rel=0.03)
    assert plain.goodput("a") < 1.05 * plain.goodput("b")


def test_a_priority_without_weight_goes_first_and_what_one_leaves_goes_to_the_other(run: Simulator) -> None:
    assert run(tenants({}, {}), "link.ets_weights=[0, 0, 0, 100]").goodput("b") < 1
    done = run(tenants({}, {}), "link.ets_weights=[0, 75, 0, 25]", "flow.a.arrival=constant", "flow.a.offered=10Gbps")
    assert (done.goodput("a"), done.goodput("b")) == approx((10, 88), rel=0.05)


def test_a_lossy_priority_drops_while_a_lossless_one_pauses(run: Simulator) -> None:
    scenario = 'hosts = 6\nnic.recovery = "selective"\nswitch.queue_limit = "100kB"\nlink.ets_weights = [0, 1, 0, 1]\n'
    scenario += tenants({"from_": "host1-host2", "to": "host0"}, {"from_": "host3-host4", "to": "host0"})
    done = run(scenario, "link.lossless_priorities=[3]")
    resent, paused = ([done.counters(host)[name] > 0 for host in range(1, 5)]
                      for name in ("retransmitted_packets", "rx_pause_ctrl_phy"))
    assert resent == [True, True, False, False] and paused == [False, False, True, True]


def test_one_tenants_pause_does_not_stop_another(run: Simulator) -> None:
    scenario = "host.host1.pcie.lanes = 2\n" + flow(count=None, duration="1ms", traffic_class=96) + flow(
        name="probe", size="64B", count=None, duration="1ms", depth=1, traffic_class=32, from_="host2", to="host1")
    apart, together = (run("hosts = 3\n" + scenario, f"nic.buffer_per_priority={own}") for own in (True, False))
    assert apart.counters(1)["tx_pause_ctrl_phy"] > 0
    assert apart.flow("probe")["latency_ns"]["p50"] < 10_000 and together.flow("probe")["latency_ns"]["p50"] > 60_000


@pytest.mark.parametrize("setting", ["link.ets_weights=[1,1,1,1,1,1,1,1,1]", "link.ets_weights=[101]",
                                     "link.lossless_priorities=[8]"])
def test_lists_are_checked(run: Simulator, setting: str) -> None:
    assert setting.partition("=")[0] in run(flow(), setting, status=2).stderr
