"""Fat trees, topology files, and routes around a link that is down."""

import json
from pathlib import Path

import pytest
from conftest import Simulator, command, fault, flow, shared
from pytest import approx

FILE = 'fabric = { topology = "file", file = "net.txt" }\n'
# Hosts 0, 2 and 5, and a triangle of switches whose side from 1 to 3 is there twice.
TRIANGLE = """6 3 7
1 3 4
5 4 100Gbps 1000ns 0
1 0 100Gbps 0.001ms 0
2 3 25Gbps 3.33us 0.000000
1 3 10Gbps 2us 0
3 1 10Gbps 2us 0
1 4 40Gbps 1us 0
4 3 40Gbps 1us 0
"""
EFFICIENCY = 4096 / 4178


@pytest.fixture
def net(tmp_path: Path) -> Path:
    (tmp_path / "net.txt").write_text(TRIANGLE)
    return tmp_path / "net.txt"


@pytest.mark.parametrize("to, switches", [(1, 1), (2, 3), (15, 5)])
def test_a_fat_tree_has_three_tiers(run: Simulator, to: int, switches: int) -> None:
    one = flow(size="4KiB", count=1)
    done = run(one, "hosts=16", "fabric.topology=fat_tree", f"flow.f.to=host{to}")
    assert done.stages()["wire"] - run(one).stages()["wire"] == approx(switches * (400 + 150 + 4194 * 0.08))
    assert len(done.results["switches"]) == 8 + 8 + 4


def test_a_fat_tree_uses_all_its_cores_and_has_the_radix_that_is_asked_for(run: Simulator) -> None:
    scenario = 'hosts = 10\nfabric.topology = "fat_tree"\n' + flow(to="host9", qps=200, size="64B", count=200)
    done = run(scenario, "fabric.radix=6")
    assert all(done.switch(f"core{core}")["rx_packets_phy"] > 0 for core in range(9))
    assert "radix 2 holds 2 hosts, and there are 10" in run(scenario, "fabric.radix=2", status=2).stderr
    assert "must be even" in run(scenario, "fabric.radix=5", status=2).stderr


@pytest.mark.usefixtures("net")
def test_a_file_sets_the_hosts_in_the_order_of_their_ids_and_each_link(run: Simulator) -> None:
    done = run(FILE + flow(to="host2", count=200))
    assert done.config["hosts"] == 3 and done.goodput() == approx(40 * EFFICIENCY, rel=0.01)
    assert done.flow()["bottleneck"] == "switch1.to_switch4"
    assert run(FILE + flow(from_="host1", to="host2", count=200)).goodput() == approx(25 * EFFICIENCY, rel=0.01)
    assert run(FILE + flow(qps=32, depth=2, count=None, warmup="1ms", duration="2ms")).goodput() == approx(
        20 * EFFICIENCY, rel=0.02)
    wire = run(FILE + flow(size="0B", count=1)).stages()["wire"]
    assert wire == approx(1000 + 2000 + 3330 + 2 * 400 + 98 * 8 * (1 / 100 + 1 / 10 + 1 / 25))
    assert run(done.out / "config.toml").results == done.results
    assert "fabric.file sets it to 3" in run(FILE + flow(), "hosts=4", status=2).stderr


@pytest.mark.usefixtures("net")
def test_explain_speeds_up_the_links_of_a_file(run: Simulator, tmp_path: Path) -> None:
    for sender, key in ("host0", "fabric.file_uplink_speedup"), ("host1", "fabric.file_host_speedup"):
        config = run(FILE + flow(from_=sender, to="host2", count=200)).out / "config.toml"
        assert command("explain", config, "--out", tmp_path / sender).returncode == 0
        best = json.loads((tmp_path / sender / "explain.json").read_text())["flows"]["f"]["reliefs"][0]
        assert best["settings"] == [f"{key}=2"] and best["gain"] > 0.5


def test_a_link_of_a_file_loses_frames_and_one_with_0_has_that_of_the_scenario(run: Simulator, net: Path) -> None:
    scenario = FILE + 'nic.recovery = "selective"\n' + flow(to="host2", count=300)
    assert 0.7 < run(scenario, "link.loss=0.005").total("retransmitted_packets") / (4800 * 0.015) < 2
    net.write_text(TRIANGLE.replace("1 4 40Gbps 1us 0", "1 4 40Gbps 1us 0.02"))
    assert 0.7 < run(scenario).total("retransmitted_packets") / (4800 * 0.02) < 2.4  # a lost ACK may cause one too
    assert run(scenario, "flow.f.to=host1").total("retransmitted_packets") == 0


def test_two_hosts_may_share_a_cable(run: Simulator, net: Path) -> None:
    net.write_text("2 0 1\n\n1 0 50Gbps 1us 0")
    assert run(FILE + flow()).goodput() == approx(50 * EFFICIENCY, rel=0.01)


@pytest.mark.parametrize("old, new, message", [
    ("4 3 40Gbps", "4 0 40Gbps", "net.txt:9: gives node 0 a second link, after that of line 4"),
    ("2 3 25Gbps", "2 0 25Gbps", "net.txt:5: links nodes 2 and 0, which are both hosts"),
    ("4 3 40Gbps", "4 4 40Gbps", "net.txt:9: links node 4 to itself"),
    ("4 3 40Gbps", "4 6 40Gbps", 'net.txt:9: the second node of link 7 of 7 is "6"; allowed: 0 to 5'),
    ("25Gbps", "25", "net.txt:5: the rate of link 3 of 7 is \"25\", which has no unit"),
    ("6 3 7", "6 3 8", "ends before the first node of link 8 of 8"),
    ("6 3 7", "6 3 5", "net.txt:3: no links lead from node 5 to node 0"),
    ("6 3 7", "7 3 7", "net.txt:1: node 6 is a host, and none of the links"),
    ("6 3 7", "2000 3 7", "has 1997 hosts; allowed: 2 to 1024"),
    ("6 3 7", "20 8 2 2 32 A100", "is a topology of SimAI"),
    ("1 3 4\n", "1 3 3\n", "net.txt:2: lists switch 3 twice")])
def test_what_is_wrong_or_not_modelled_is_named(run: Simulator, net: Path, old: str, new: str, message: str) -> None:
    net.write_text(TRIANGLE.replace(old, new))
    assert message in run(FILE + flow(), status=2).stderr


@pytest.mark.parametrize("name, hosts, switches", [("hpcc-topology.txt", 65, 1), ("hpcc-fat.txt", 320, 56),
                                                   ("conweave-leaf_spine_128_100G_OS2.txt", 128, 16)])
def test_the_public_samples_run_as_they_are(run: Simulator, name: str, hosts: int, switches: int) -> None:
    done = run(FILE + flow(to=f"host{hosts - 1}"), f"fabric.file={shared('data/workloads/' + name)}")
    assert (len(done.results["hosts"]), len(done.results["switches"])) == (hosts, switches)
    assert done.goodput() == approx(100 * EFFICIENCY, rel=0.01)


@pytest.mark.parametrize("topology, near, far", [("leaf_spine", "spine1", "leaf1"), ("fat_tree", "core0", "agg6")])
def test_switches_route_around_a_link_that_is_down(run: Simulator, topology: str, near: str, far: str) -> None:
    scenario = (f'hosts = 16\nfabric = {{ topology = "{topology}", hosts_per_leaf = 8 }}\n'
                + flow(to="host15", qps=32, depth=1, count=600, timeout=8)
                + fault("link_down", from_=near, to=far, start="50us"))
    soon, late = (run(scenario, f"fabric.reroute_delay={delay}") for delay in ("1us", "100us"))
    assert soon.fault()[0] < late.fault()[0] and late.flow()["messages"] == 600
    assert run(scenario, "fabric.reroute=false", status=1).flow()["messages"] < 600


@pytest.mark.usefixtures("net")
def test_a_longer_way_serves_until_the_link_is_back(run: Simulator) -> None:
    scenario = FILE + flow(count=None, duration="2ms") + fault(
        "link_down", from_="switch1", to="switch3", start="0us", duration="1ms")
    done = run(scenario, "nic.recovery=selective")
    assert done.goodput() == approx((25 * 0.9 + 10 * 0.9) / 2, rel=0.1)
    cut_off = run(scenario + fault("link_down", from_="switch4", start="0us", duration="1ms"), "nic.recovery=selective")
    assert cut_off.switch("switch1")["unroutable_drops"] > 0
