"""The bottleneck by experiment: relieving what a run names raises its rate, and relieving all else does not."""

from typing import Any

import pytest
from conftest import Simulator, example, flow, table
from pytest import approx

# What relieves each resource of a host, and each limit of a flow.
HOST_RELIEF = {
    "cpu": ["cpu.clock=12GHz"],
    "pcie.up": ["pcie.generation=5", "pcie.lanes=16"],
    "pcie.down": ["pcie.generation=5", "pcie.lanes=16"],
    "pcie.credits": ["pcie.posted_header_credits=4096", "pcie.posted_data_credits=65536", "pcie.nonposted_credits=512"],
    "pcie.tags": ["pcie.tags=256"],
    "memory.bandwidth": ["memory.bandwidth=6400Gbps"],
    "memory.ordering": ["memory.kind=uniform"],
    "nic.send_engine": ["nic.send_packet_cycles=2"],
    "nic.receive_engine": ["nic.receive_packet_cycles=2"],
    "nic.send_buffer": ["nic.send_buffer=512KiB"],
    "nic.qp_cache": ["nic.qp_cache_entries=4096"],
    "nic.translation_cache": ["nic.translation_cache_entries=65536"],
    "nic.receive_wqe_fetch": ["nic.receive_prefetch=256"],
    "nic.processing_unit": ["nic.unit_wqe_cycles=1", "nic.unit_gather_cycles=1"],
    "nic.send_wqe_cache": ["nic.send_wqe_cache_entries=0"],
    "memory.iommu": ["memory.iotlb_entries=0"],
    "memory.socket_link": ["memory.socket_bandwidth=1000Gbps"],
    "nic.atomics": ["memory.read_latency=90ns"],
}
OTHER_RELIEF = {
    "host0.wire": ["link.rate=400Gbps"],
    "host1.wire": ["link.rate=400Gbps"],
    "switch0.to_host0": ["link.rate=400Gbps"],
    "flow.f.depth": ["flow.f.depth=256"],
    "flow.f.max_rd_atomic": ["flow.f.max_rd_atomic=16"],
    "flow.f.wqe_fetch": ["nic.wqe_prefetch=256"],
    "flow.f.rate_limit": ["flow.f.rate_limit=none"],
    "flow.f.congestion_control": ["nic.congestion_control=none"],
    "flow.f.retries": ["link.loss=0"],
    "flow.f.rnr": ["flow.f.min_rnr_timer=1"],
}
# What relieves a limit by removing its cause, and so is not another resource. With deeper queues a QP sends several
# packets for each miss, and a loss is found by the next packet rather than by a timeout.
CAUSES = {"flow.f.congestion_control": "host0.wire", "flow.f.retries": "flow.f.depth",
          "host1.nic.qp_cache": "flow.f.depth"}
RELIEF = OTHER_RELIEF | {f"{host}.{name}": [f"host.{host}.{setting}" for setting in settings]
                         for host in ("host0", "host1") for name, settings in HOST_RELIEF.items()}

BULK = {"count": 300}
SMALL = {"size": "64B", "count": 8000}
BATCHED = SMALL | {"post_list": 16, "signal_every": 16}
CASES: list[tuple[str, dict[str, Any], list[str]]] = [
    ("host0.wire", BULK, []),
    ("host1.wire", BULK | {"op": "read"}, []),
    ("switch0.to_host0", {"pattern": "incast", "count": 150}, ["hosts=3"]),
    ("host0.cpu", SMALL, []),
    ("host1.cpu", SMALL | {"op": "send", "response": "64B"}, ["host.host1.cpu.clock=1GHz"]),
    ("host0.pcie.down", BULK, ["host.host0.pcie.lanes=2"]),
    ("host1.pcie.up", BULK, ["host.host1.pcie.lanes=2"]),
    ("host0.pcie.up", BULK | {"op": "read"}, ["host.host0.pcie.lanes=2"]),
    ("host1.pcie.credits", BULK, ["host.host1.pcie.posted_header_credits=8", "pcie.latency=400ns"]),
    ("host1.pcie.credits", BULK, ["host.host1.pcie.posted_data_credits=200", "pcie.latency=400ns"]),
    ("host0.pcie.tags", BULK, ["host.host0.pcie.tags=8", "pcie.latency=800ns"]),
    ("host1.memory.bandwidth", BULK, ["host.host1.memory.bandwidth=40Gbps"]),
    ("host1.memory.ordering", BULK, ["host.host1.memory.kind=chiplet", "memory.die_latency=150ns"]),
    ("host0.nic.send_engine", SMALL, ["host.host0.nic.send_packet_cycles=400"]),
    ("host1.nic.receive_engine", SMALL, ["host.host1.nic.receive_packet_cycles=400"]),
    ("host0.nic.send_buffer", BULK, ["host.host0.nic.send_buffer=8KiB", "pcie.latency=4us"]),
    ("host1.nic.qp_cache", SMALL | {"qps": 64, "depth": 4},
     ["host.host1.nic.qp_cache_entries=16", "nic.cache_fetches=2", "pcie.latency=500ns"]),
    ("host1.nic.translation_cache", SMALL | {"region": "64MiB"}, ["host.host1.nic.translation_cache_entries=1"]),
    ("host1.nic.receive_wqe_fetch", SMALL | {"op": "send"}, ["host.host1.nic.receive_prefetch=1"]),
    ("host1.nic.atomics", {"op": "fetch_add", "size": "8B", "count": 1000}, ["host.host1.memory.read_latency=1us"]),
    ("flow.f.depth", SMALL | {"depth": 4, "count": 1000}, ["link.latency=5us"]),
    ("flow.f.max_rd_atomic", {"op": "read", "size": "1KiB", "max_rd_atomic": 2}, ["link.latency=5us"]),
    ("flow.f.wqe_fetch", BATCHED, ["pcie.latency=500ns", "flow.f.depth=256", "nic.unit_wqe_cycles=1"]),
    ("host0.nic.processing_unit", BATCHED, ["host.host0.nic.unit_wqe_cycles=200"]),
    ("host0.nic.send_wqe_cache", {"op": "read", "size": "8B", "count": 8000, "threads": 8, "depth": 16},
     ["host.host0.nic.send_wqe_cache_entries=4", "nic.cache_fetches=2"]),
    ("host1.memory.iommu", SMALL | {"region": "64MiB", "count": 100_000},
     ["host.host1.memory.iotlb_entries=8", "memory.page_walkers=1"]),
    ("host1.memory.socket_link", BULK, ["host.host1.memory.far_socket=true", "memory.socket_bandwidth=40Gbps"]),
    ("flow.f.rate_limit", BULK | {"rate_limit": "20Gbps"}, ["nic.pace_all_transports=true"]),
    ("flow.f.congestion_control", {"pattern": "incast", "count": None, "duration": "3ms", "warmup": "1ms", "depth": 2},
     ["hosts=3", "nic.congestion_control=dcqcn", "switch.ecn_kmax=20kB", "nic.dcqcn_clamp_target=true"]),
    ("flow.f.retries", BULK | {"timeout": 9, "depth": 1, "count": 1000}, ["link.loss=0.03", "flow.f.size=4KiB"]),
    ("flow.f.rnr", SMALL | {"op": "send", "rx_depth": 4, "count": 500}, []),
]


@pytest.mark.parametrize("expected, keys, settings", CASES, ids=[case[0] for case in CASES])
def test_only_what_is_named_raises_the_rate(run: Simulator, expected: str, keys: dict[str, Any],
                                            settings: list[str]) -> None:
    before = run(flow(**keys), *settings).flow()
    assert before["bottleneck"] == expected

    def gain(relief: list[str]) -> float:
        return run(flow(**keys), *settings, *relief).flow()["rate_mpps"] / before["rate_mpps"]

    related = [RELIEF[expected], RELIEF.get(CAUSES.get(expected, ""))]
    assert gain(RELIEF[expected]) > 1.25
    assert gain([setting for relief in RELIEF.values() if relief not in related for setting in relief]) < 1.06


@pytest.mark.parametrize("arrival", ["constant", "poisson"])
def test_an_open_loop_is_limited_by_its_load_until_it_falls_behind(run: Simulator, arrival: str) -> None:
    names = [run(flow(size="4KiB", count=5000, arrival=arrival, offered=offered)).flow()["bottleneck"]
             for offered in ("1Gbps", "90Gbps", "110Gbps")]
    assert names == ["flow.f.offered", "flow.f.offered", "host0.wire"]


def test_each_flow_has_a_bottleneck_of_its_own(run: Simulator) -> None:
    def names(scenario: str, *settings: str) -> list[str]:
        return [each["bottleneck"] for each in run(example(scenario), *settings).results["flows"].values()]

    assert names("pause_spreading") == ["host1.pcie.up", "host0.pause"]
    assert names("pause_spreading", "flow.slow.traffic_class=96", "flow.bystander.depth=1",
                 "flow.bystander.size=4KiB") == ["host1.pcie.up", "flow.bystander.depth"]
    assert [name.split(".")[-1] for name in names("pacing")] == ["rate_limit", "wire"]


@pytest.mark.parametrize("length, expected, other", [
    ({"count": None, "duration": "300us"}, "flow.f.depth", "host1.nic.send_engine"),
    ({"count": 200}, "host1.nic.send_engine", "flow.f.depth")])
def test_senders_add_up_over_a_duration_and_the_slowest_decides_a_count(run: Simulator, length: dict[str, Any],
                                                                        expected: str, other: str) -> None:
    traffic = "hosts = 3\n" + flow(pattern="incast", size="64B", depth=4, **length)
    slow = "host.host1.nic.send_packet_cycles=4000"
    relief = {"flow.f.depth": [slow, "flow.f.depth=8"], "host1.nic.send_engine": [slow.replace("4000", "2000")]}
    before = run(traffic, slow).flow()
    gain = {name: run(traffic, *relief[name]).flow()["rate_mpps"] / before["rate_mpps"] - 1 for name in relief}
    assert before["bottleneck"] == expected and gain[expected] > 2 * gain[other]


def test_a_full_window_of_reads_is_not_blamed_for_what_keeps_it_full(run: Simulator) -> None:
    reads = {"op": "read", "count": 3000}
    assert run(flow(size="4KiB", depth=64, **reads), "profile=cx7").flow()["bottleneck"] == "host0.cpu"
    both_ways = flow(pattern="permutation", size="1KiB", qps=16, **reads)
    slow = "host.host0.nic.receive_packet_cycles=600"
    assert run(both_ways, "profile=cx7", slow).flow()["bottleneck"] == "host0.nic.receive_engine"


@pytest.mark.parametrize("keys", [{"op": "read"}, {"op": "write", "transport": "uc"}])
def test_a_busy_cache_that_keeps_up_with_a_saturated_core_is_not_blamed(run: Simulator, keys: dict[str, str]) -> None:
    scenario = flow(size="32B", qps=128, depth=1, count=8000, **keys)
    missing, hitting = (run(scenario, f"nic.qp_cache_entries={entries}", "nic.parked_qps=0") for entries in (100, 200))
    assert missing.results["utilisation"]["host1.nic.qp_cache"] > 0.8
    assert missing.goodput() == approx(hitting.goodput(), rel=0.01)
    assert missing.flow()["bottleneck"] == "host0.cpu"


def timed(name: str, **keys: Any) -> str:
    return flow(name=name, **{"count": None, "duration": "200us"} | keys)


# The traffic, its settings, the verdict of flow f and its relief, and the relief of what only looks like the limit.
LOOKALIKES: dict[str, tuple[str, list[str], str, str, str]] = {
    "an overrun receiver is slower than the full wire that feeds it": (
        timed("f", pattern="permutation", duration="400us", warmup="100us"),
        ["hosts=4", "pcie.posted_header_credits=16"], "host0.pcie.credits", "pcie.posted_header_credits=32",
        "link.rate=200Gbps"),
    "a rival's queue costs more than depth can make up": (
        timed("f", op="fetch_add", size="8B", depth=1) + timed("rival", size="1KiB", qps=4, threads=2),
        ["profile=cx6"], "host0.wire", "link.rate=200Gbps", "flow.f.depth=2"),
    "datagrams do not wait for a port that a rival fills": (
        flow(pattern="all_to_all", transport="ud", op="send", size="256B", count=1500)
        + flow(name="rival", pattern="incast", depth=4, count=117),
        ["profile=cx6", "hosts=4", "link.latency=5us"], "cpu", "cpu.clock=6GHz", "link.rate=200Gbps"),
    "an open loop with a backlog gains nothing from more load": (
        flow(transport="uc", size="256B", depth=16, qps=4, threads=4, arrival="constant", offered="30Gbps",
             count=6000, post_list=8, signal_every=8),
        ["profile=cx7"], "flow.f.depth", "flow.f.depth=32", "flow.f.offered=60Gbps"),
}


@pytest.mark.parametrize("case", LOOKALIKES)
def test_what_only_looks_like_the_limit_is_not_named(run: Simulator, case: str) -> None:
    traffic, settings, expected, relief, other = LOOKALIKES[case]
    before = run(traffic, *settings).flow("f")
    named, passed_over = (run(traffic, *settings, *each.split()).flow("f")["rate_mpps"] / before["rate_mpps"] - 1
                          for each in (relief, other))
    assert before["bottleneck"].endswith(expected) and named > max(0.1, 1.5 * passed_over)


def test_a_flow_that_is_too_short_or_has_failed_blames_no_resource(run: Simulator) -> None:
    assert run(flow(size="64B", count=3)).flow()["bottleneck"] == "flow.f.count"
    assert run(example("black_hole")).flow("first use")["bottleneck"] == ""


def test_utilisation_agrees_with_arithmetic_and_leaves_out_the_warmup(run: Simulator) -> None:
    steady = flow(size="4KiB", count=None, duration="3ms", warmup="1ms", arrival="constant", offered="1Mpps")
    early = flow(name="early", count=100, warmup="1ms")
    used = run('profile = "frozen"\n' + steady + early).results["utilisation"]
    assert used["host0.wire"] == approx((4096 + 98) * 8 / 100 / 1000, rel=0.01)
    assert [used["host0.nic.send_engine"], used["host0.nic.receive_engine"]] == approx([6 / 1000] * 2, rel=0.01)
    assert used["host1.memory.bandwidth"] == approx(4096 * 8 / 1600 / 1000, rel=0.01)
    # Each of 16 TLPs holds 16 of 2048 data credits while it is sent, there and back, and while it commits.
    assert used["host1.pcie.credits"] == approx(16 * 16 * (9 + 2 * 190 + 61) / 2048 / 1000, rel=0.01)
    assert used["host1.cpu"] == 0


def test_pcie_bytes_for_each_message_agree_with_arithmetic(run: Simulator) -> None:
    done = run('profile = "frozen"\n' + flow(op="send", size="1KiB", count=6400, signal_every=4))
    sender, receiver = (done.results["hosts"][host]["pcie_bytes_per_message"] for host in ("host0", "host1"))
    assert (sender["up"]["payload"], sender["down"]["payload"]) == (2 * 24, 4 * (256 + 20))
    assert (sender["up"]["cqe"], receiver["up"]["cqe"]) == ((64 + 24) / 4, 64 + 24)
    assert receiver["up"]["payload"] == 4 * (256 + 24)
    assert sender["down"]["command"] == 0
    assert "host1 up" in done.stdout and "1120.0" in done.stdout


def test_frames_for_the_ethernet_driver_count_as_messages(run: Simulator) -> None:
    results = run(table("generator", size="128B", count=2000)).results
    assert results["hosts"]["host0"]["pcie_bytes_per_message"]["up"]["payload"] == 128 + 24
    assert results["utilisation"]["host0.cpu"] > 0


@pytest.mark.parametrize("count", [3, 40, 2000])
def test_queue_depths_have_a_bounded_number_of_points_and_miss_no_peak(run: Simulator, count: int) -> None:
    done = run("hosts = 3\n" + flow(pattern="incast", count=count, depth=8))
    queues = done.results["queues"]
    port = queues["peak_bytes"]["switch0.to_host0"]
    assert 128 <= len(port) <= 256 and {len(each) for each in queues["peak_bytes"].values()} == {len(port)}
    assert len(port) * queues["interval_ns"] == approx(done.flow()["duration_ns"], abs=queues["interval_ns"])
    assert max(port) == done.switch()["queue_peak_bytes"]
    assert max(queues["peak_bytes"]["host0.nic.receive_buffer"]) == done.counters(0)["rx_buffer_peak_bytes"]


def test_a_queue_grows_at_the_difference_of_its_rates(run: Simulator) -> None:
    queues = run("hosts = 4\n" + flow(pattern="incast", count=16)).results["queues"]
    port = queues["peak_bytes"]["switch0.to_host0"]
    assert (port[50] - port[10]) * 8 / (40 * queues["interval_ns"]) == approx(200, rel=0.03)


@pytest.mark.parametrize("depth, name", [(2, "flow.f.depth"), (4, "host1.nic.atomics")])
def test_atomics_are_the_limit_as_soon_as_more_depth_gains_nothing(run: Simulator, depth: int, name: str) -> None:
    flows = [run(flow(op="fetch_add", size="8B", count=300, depth=each), "profile=cx5").flow()
             for each in (depth, 2 * depth)]
    assert (flows[1]["rate_mpps"] < 1.01 * flows[0]["rate_mpps"]) == name.endswith("atomics")
    assert flows[0]["bottleneck"] == name and flows[0]["bottleneck_utilisation"] > 0.9
