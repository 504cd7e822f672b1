"""Collective operations, against what their algorithms need of the wire."""

from typing import Any

import pytest
from conftest import DEBUG, Run, Simulator, fault, table

MIB = 2 ** 20
GOODPUT = 100 * 4096 / 4178
LEAVES = ["fabric.topology=leaf_spine", "fabric.hosts_per_leaf=2"]


def collective(group: int = 4, **keys: Any) -> str:
    return f"hosts = {group}\n" + table("collective", **{"name": "c", "op": "all_reduce", "size": "2MiB", **keys})


def own(done: Run) -> Any:
    return done.results["collectives"]["c"]


def path(done: Run) -> tuple[str, str]:
    return own(done)["critical_path"]["host"], own(done)["critical_path"]["resource"]


@pytest.mark.parametrize("op, algorithm, factor, sent", [
    ("all_reduce", "ring", 1.5, 6), ("all_gather", "ring", 0.75, 3), ("reduce_scatter", "ring", 0.75, 3),
    ("all_to_all", "ring", 0.75, 3), ("broadcast", "ring", 1, 3), ("broadcast", "tree", 1, 3),
    ("all_reduce", "halving_doubling", 1.5, 6), ("all_gather", "halving_doubling", 0.75, 3),
    ("reduce_scatter", "halving_doubling", 0.75, 3)])
def test_a_large_operation_has_the_bus_bandwidth_of_the_wire(run: Simulator, op: str, algorithm: str, factor: float,
                                                             sent: int) -> None:
    done = run(collective(op=op, algorithm=algorithm, size="4MiB", count=2)
               + '[expect]\n"collectives.c.bus_gbps" = { min = 93 }\n"collectives.c.time_ns" = { min = 1 }')
    assert own(done)["bus_gbps"] == pytest.approx(factor * 8 * 4 * MIB / own(done)["time_ns"])
    assert own(done)["bus_gbps"] < GOODPUT and own(done)["duration_ns"] == pytest.approx(2 * own(done)["time_ns"])
    assert done.total("tx_bytes_phy") == pytest.approx(2 * sent * 4 * MIB, rel=0.03)
    assert (own(done)["operations"], own(done)["wrong_chunks"]) == (2, 0)


def test_the_two_trees_sum_at_half_the_rate_of_the_wire(run: Simulator) -> None:
    assert 0.46 * GOODPUT < own(run(collective(8, algorithm="tree", size="8MiB")))["algorithm_gbps"] < 0.5 * GOODPUT


def test_a_small_operation_takes_a_hop_for_each_step_that_waits(run: Simulator) -> None:
    hop = 2 * 50_000
    runs = {algorithm: run("link.latency = '50us'\n" + collective(16, size="64B", algorithm=algorithm))
            for algorithm in ["ring", "tree", "halving_doubling"]}
    assert {algorithm: own(done)["time_ns"] // hop for algorithm, done in runs.items()} == {
        "ring": 30, "tree": 8, "halving_doubling": 8}
    assert path(runs["ring"])[1] == "latency"


@pytest.mark.parametrize("op, size, taken", [("all_reduce", 7, 4), ("all_gather", 100_003, 100_000),
                                             ("broadcast", 70_001, 70_000), ("all_to_all", 39, 20)])
def test_a_size_is_rounded_down_to_whole_elements(run: Simulator, op: str, size: int, taken: int) -> None:
    done = run(collective(5, op=op, size=f"{size}B", count=3))
    assert (own(done)["size_bytes"], own(done)["operations"]) == (taken, 3)


def test_chunks_and_depth_decide_how_much_is_in_flight(run: Simulator) -> None:
    def in_flight(**keys: Any) -> float:
        return own(run("link.latency = '100us'\n" + collective(2, size="1MiB", **keys)))["bus_gbps"] / 8 * 100_000
    assert in_flight(chunk="8KiB", depth=1) == pytest.approx(8192, rel=0.05)
    assert in_flight(chunk="8KiB", depth=4) == pytest.approx(4 * 8192, rel=0.08)
    assert in_flight(chunk="32KiB", depth=1) == pytest.approx(4 * 8192, rel=0.08)


def test_several_qps_take_several_ways(run: Simulator) -> None:
    def spines_used(qps: int) -> int:
        done = run(collective(hosts=["host0", "host2"], qps=qps), *LEAVES)
        assert done.counters(1)["tx_packets_phy"] == 0
        return sum(done.results["utilisation"][f"leaf0.to_spine{spine}"] > 0.02 for spine in range(4))
    assert spines_used(1) == 1 and spines_used(8) >= 3


def test_the_order_of_the_hosts_is_that_of_the_ring(run: Simulator) -> None:
    near, across = (run(collective(hosts=hosts), *LEAVES, "fabric.spines=1")
                    for hosts in ["all", ["host0", "host2", "host1", "host3"]])
    assert own(across)["bus_gbps"] == pytest.approx(own(near)["bus_gbps"] / 2, rel=0.05)
    assert "spine0" in path(across)[1]


def test_a_broadcast_starts_at_its_root(run: Simulator) -> None:
    done = run(collective(op="broadcast", root="host2"))
    assert [host for host in range(4) if done.counters(host)["rx_bytes_phy"] < MIB] == [2]


def test_computation_is_not_in_the_time_but_a_straggler_is(run: Simulator) -> None:
    plain, computing = (own(run(collective(count=3, compute=time))) for time in ["0us", "1ms"])
    assert computing["time_ns"] == pytest.approx(plain["time_ns"], rel=0.02)
    assert computing["duration_ns"] == pytest.approx(3 * (1e6 + computing["time_ns"]))
    late = run(collective(compute="1ms", straggler="host2", straggler_delay="100us"))
    assert own(late)["time_ns"] - plain["time_ns"] == pytest.approx(100_000, rel=0.05)
    assert path(late) == ("host2", "straggler") and late.counters(2)["cpu_busy_ns"] > 1_100_000
    assert sum(stage["ns"] for stage in own(late)["stages"]) == pytest.approx(own(late)["time_ns"])


@pytest.mark.parametrize("algorithm", ["ring", "tree", "halving_doubling"])
def test_the_critical_path_names_the_slow_host(run: Simulator, algorithm: str) -> None:
    host, resource = path(run(collective(8, algorithm=algorithm, straggler="host1", straggler_delay="1us"),
                              "host.host5.pcie.lanes=2"))
    assert host == "host5" and resource.startswith("host5.pcie.")


def test_slow_addition_limits_a_reduction(run: Simulator) -> None:
    done = run(collective(op="reduce_scatter", reduce_rate="10Gbps"))
    assert own(done)["bus_gbps"] == pytest.approx(10, rel=0.03) and path(done)[1].endswith(".cpu")


def test_the_keys_of_its_connections_reach_the_wire(run: Simulator) -> None:
    done = run(collective(2, mtu=1024, traffic_class=96, relaxed_ordering=True))
    assert own(done)["bus_gbps"] == pytest.approx(100 * 1024 / 1106, rel=0.03)
    assert "host0.nic.send_buffer.priority3" in done.results["queues"]["peak_bytes"]
    assert done.total("pcie_relaxed_writes") > 2 * MIB / 256


@pytest.mark.slow
def test_it_is_right_under_loss_and_repeats_in_both_builds(run: Simulator) -> None:
    scenario = "link.loss = 0.01\n" + collective(3, size="300KiB", count=2, qps=2)
    done = run(scenario)
    assert own(done)["operations"] == 2 and done.total("retransmitted_packets") > 0 and path(done)[1] == "retries"
    assert run(scenario, program=DEBUG).files() == done.files()


def test_a_broken_connection_ends_it_for_all(run: Simulator) -> None:
    scenario = collective(count=5, size="256KiB") + fault("link_down", from_="host1", start="80us")
    done = run(scenario, status=1)
    assert (own(done)["operations"], own(done)["failed"], own(done)["errors"]) == (2, 3, {"IBV_WC_RETRY_EXC_ERR": 1})
    assert "collectives.c.failed is 3" in done.stderr and "3 operations failed" in done.stdout
    run(scenario + '[expect]\n"collectives.c.failed" = 3')


def test_memory_does_not_grow_with_the_array(run: Simulator) -> None:
    small, large = (run(collective(size=size)).build["peak_memory_kib"] for size in ["4MiB", "64MiB"])
    assert large < small + 4096


@pytest.mark.parametrize("keys, words", [
    ({"op": "all_gather", "algorithm": "tree"}, "algorithm: tree cannot do all_gather; allowed: ring, halving"),
    ({"algorithm": "halving_doubling", "hosts": "host0-host2"}, "algorithm: halving_doubling needs a power of two"),
    ({"hosts": "host1"}, "hosts: a collective needs at least two"), ({"hosts": "host3-host4"}, "there is no host4"),
    ({"op": "all_to_all", "size": "12B"}, "size: each host needs an element of 4B; allowed: 16B or more"),
    ({"straggler": "host7"}, "straggler: the straggler must be one"), ({"root": "host4"}, "root: the root must be"),
    ({"straggler_delay": "1us"}, "needs a straggler"), ({"qps": 4, "depth": 2}, "qps may be at most depth"),
    ({"op": None}, "op: is required")])
def test_what_cannot_be_done_is_refused_by_its_key(run: Simulator, keys: dict[str, Any], words: str) -> None:
    assert words in run(collective(**keys), status=2).stderr


def test_keys_without_effect_are_named(run: Simulator) -> None:
    done = run(collective(op="all_gather", size="64B", root="host1", reduce_rate="1Gbps", straggler="host1", qps=2))
    assert set(done.results["unused_settings"]) == {f"collective.c.{key}"
                                                    for key in ["root", "reduce_rate", "straggler", "qps"]}
