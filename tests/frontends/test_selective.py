"""Selective repeat, spraying and trimming, as a scenario asks for them."""

import pytest
from conftest import Run, Simulator, command, example, fault, flow, shared, table
from pytest import approx
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

SELECTIVE = 'nic.recovery = "selective"\n'
FAT_TREE = 'hosts = 16\nfabric.topology = "fat_tree"\n'
TRIMMING = ["link.pfc=false", "switch.trimming=true", "switch.queue_limit=60kB"]


def across(**keys: object) -> str:
    """Eight flows between the two halves of sixteen hosts."""
    return "".join(flow(**{"name": f"f{i}", "from_": f"host{i}", "to": f"host{i + 8}", "count": 60, **keys})
                   for i in range(8))


def slowest(done: Run) -> float:
    return min(each["goodput_gbps"] for each in done.results["flows"].values())


@pytest.mark.parametrize("op, header", [("write", 16), ("send", 8), ("read", 8)])
def test_without_loss_it_costs_only_its_headers(run: Simulator, op: str, header: int) -> None:
    done = run(SELECTIVE + flow(op=op, mtu=1024, size="1MiB", count=30))
    assert done.goodput() == approx(100 * 1024 / (1024 + 82 + header), rel=0.003)
    assert done.total("retransmitted_packets") == done.total("early_packets") == 0


@pytest.mark.parametrize("op", ["write", "send", "read"])
def test_it_resends_about_what_is_lost_where_go_back_n_resends_windows(run: Simulator, op: str) -> None:
    scenario = "link.latency = \"3us\"\n" + flow(op=op, timeout=7) + fault("drop", packet=op, probability=0.005)
    selective, plain = run(SELECTIVE + scenario), run(scenario)
    assert selective.total("retransmitted_packets") == approx(selective.fault()[1], abs=3)
    assert plain.total("retransmitted_bytes") > 10 * 4096 * plain.fault()[1]
    assert selective.goodput() > max(85, 1.08 * plain.goodput())


@pytest.mark.parametrize("op", ["write", "send", "read"])
@pytest.mark.parametrize("setting", ["nic.multipath=spray", "nic.multipath=reps", "switch.routing=adaptive"])
def test_reordering_alone_causes_no_resend(run: Simulator, op: str, setting: str) -> None:
    done = run(SELECTIVE + FAT_TREE + across(op=op, size="{100B=1, 64KiB=1}"), setting, "fabric.uplink_rate=70Gbps")
    assert done.total("early_packets") > 100
    assert done.total("retransmitted_packets") == done.total("duplicate_request") == 0


def test_spraying_undoes_the_collisions_of_ecmp_but_needs_selective_repeat(run: Simulator) -> None:
    scenario = FAT_TREE + across()
    assert slowest(run(SELECTIVE + scenario)) < 55
    for setting in "nic.multipath=spray", "nic.multipath=reps", "switch.routing=adaptive":
        assert slowest(run(SELECTIVE + scenario, setting)) > 83
    assert run(scenario, "nic.multipath=spray").total("out_of_sequence") > 1000


def test_flowlets_keep_a_busy_flow_in_order(run: Simulator) -> None:
    done = run(FAT_TREE + across(), "switch.routing=adaptive", "switch.adaptive_flowlet_gap=200us",
               "fabric.uplink_rate=70Gbps")
    assert done.total("out_of_sequence") == 0


@pytest.mark.parametrize("paths", [4, 64])
def test_a_spray_uses_each_port_once_a_round_and_acks_come_back_with_it(run: Simulator, paths: int) -> None:
    done = run(SELECTIVE + flow(count=8), "nic.multipath=spray", f"nic.spray_paths={paths}", record="pcap")
    frames = [Ether(frame) for frame, _ in RawPcapReader(str(done.out / "host0.pcap"))]
    ports, echoed = ([frame[UDP].sport for frame in frames if (len(frame) > 1000) == long] for long in (True, False))
    assert ports == echoed and len(set(ports)) == paths and min(ports) >= 0xc000
    assert all(len(set(ports[at:at + paths])) == paths for at in range(0, 128, paths))


def test_reps_leaves_a_path_that_loses_everything_where_a_spray_keeps_using_it(run: Simulator) -> None:
    scenario = (SELECTIVE + 'fabric = { topology = "leaf_spine", hosts_per_leaf = 1 }\n' + flow(count=300)
                + fault("drop", from_="leaf0", to="spine1"))
    spray, reps = (run(scenario, f"nic.multipath={kind}") for kind in ("spray", "reps"))
    assert spray.fault()[1] > 1000 > 100 > reps.fault()[1]
    assert reps.goodput() > 4 * spray.goodput()


@pytest.mark.parametrize("recovery, op", [("go_back_n", "write"), ("selective", "write"), ("selective", "read")])
def test_trimming_tells_of_each_loss_so_that_no_timer_is_needed(run: Simulator, recovery: str, op: str) -> None:
    ends = {"from_": "host0", "to": "host1-host8", "pattern": "all_to_all"} if op == "read" else {"pattern": "incast"}
    scenario = f'hosts = 9\nnic.recovery = "{recovery}"\n' + flow(op=op, count=16, size="32KiB", **ends)
    scenario = 'nic.congestion_control = "nscc"\n' * (recovery == "go_back_n") + scenario
    trimmed = run(scenario, *TRIMMING)
    assert trimmed.switch()["trimmed_packets"] == trimmed.total("rx_trimmed_packets") > 0
    assert trimmed.switch()["buffer_drops"] == trimmed.total("local_ack_timeout_err") == 0
    assert trimmed.switch()["queue_peak_bytes"] == approx(58_000, abs=2000)
    assert run(scenario, *TRIMMING, "switch.trimming=false").total("local_ack_timeout_err") > 0


@pytest.mark.parametrize("ends", [{"pattern": "incast"},
                                  {"op": "read", "from_": "host0", "to": "host1-host8", "pattern": "all_to_all"}])
@pytest.mark.parametrize("control", ["none", "nscc"])
def test_trimming_does_not_make_go_back_n_collapse(run: Simulator, ends: dict[str, str], control: str) -> None:
    done = run("hosts = 9\n" + flow(count=64, size="32KiB", **ends), *TRIMMING, "time_limit=1s",
               f"nic.congestion_control={control}")
    assert done.switch()["trimmed_packets"] < 20 * 8 * 64 * 8


def test_the_bitmaps_add_to_each_context_that_crosses_pcie_and_leave_room_for_fewer(run: Simulator) -> None:
    scenario = "nic.qp_cache_entries = 64\n" + flow(size="64B", qps=48, qp_choice="random", depth=1)
    assert run(scenario).total("qp_cache_misses") == 0
    for settings, size in ([], 256 + 180), (["nic.selective_bitmap=1024"], 256 + 660), (["nic.multipath=spray"], 948):
        counters = run(SELECTIVE + scenario, *settings).counters(1)
        assert counters["qp_cache_misses"] > 1000 * (1 - 64 * 256 // size / 48)
        assert 1 < counters["pcie_down_context_bytes"] / counters["qp_cache_misses"] / size < 1.35


def test_a_cap_that_limits_a_flow_is_named_and_relieved(run: Simulator) -> None:
    done = run(SELECTIVE + 'nic.selective_cap = "64KiB"\nlink.latency = "10us"\n' + flow(count=100))
    assert done.goodput() == approx(65536 * 8 / 21_700, rel=0.03)
    assert done.flow()["bottleneck"] == "flow.f.recovery_window"
    assert "recovery_window" in command("explain", done.out / "config.toml").stdout.partition("--set")[0]


def test_a_wire_that_idles_in_timeouts_is_not_blamed(run: Simulator) -> None:
    assert run(SELECTIVE + flow(), "link.loss=0.05").flow()["bottleneck"] == "flow.f.retries"


def test_a_long_path_gets_timers_and_a_cap_to_match(run: Simulator) -> None:
    done = run(SELECTIVE + 'nic.selective_bitmap = 8192\nlink.latency = "400us"\n' + flow(count=2000, depth=512))
    assert done.total("retransmitted_packets") == 0 and done.goodput() > 88


def test_pauses_and_a_link_that_flaps_outlast_its_timers_without_an_error(run: Simulator) -> None:
    done = run(SELECTIVE + flow(count=200) + fault("link_down", from_="host0", start="100us", duration="20ms"))
    assert done.flow()["messages"] == 200 and done.total("local_ack_timeout_err") > 5
    assert done.flow()["latency_ns"]["max"] < 20e6 + 16 * 320e3 + 1e6


def test_the_reorderings_of_the_network_are_recorded(run: Simulator) -> None:
    done = run(SELECTIVE + flow(count=1, size="12KiB") + fault("drop", packet="write_middle", nth=1),
               record="reorderings")
    assert len((done.out / "host1.reorderings").read_text().splitlines()) == done.counters(1)["early_last_bytes"] == 1


def test_both_ends_need_the_same_recovery(run: Simulator) -> None:
    assert "both ends of a QP need the same" in run(flow(), "host.host1.nic.recovery=selective", status=2).stderr


@pytest.mark.parametrize("setting", [
    "selective_rto_low=50us", "selective_rto_high=150us", "selective_few_packets=0", "reps_paths=4", "reps_ring=1",
    "reps_freeze=0us"])
def test_each_key_has_an_effect(run: Simulator, setting: str) -> None:
    scenario = SELECTIVE + FAT_TREE + 'nic.multipath = "reps"\nlink.loss = 0.005\n' + across(count=20)
    assert run(scenario, "nic." + setting).results["flows"] != run(scenario).results["flows"]


@pytest.mark.parametrize("matrix, least, bound", [("incast", 2457, 2550), ("perm_16n_16c_2MB", 164, 210)])
def test_ultra_ethernet_ends_within_the_bounds_of_its_own_simulator(run: Simulator, matrix: str, least: int,
                                                                    bound: int) -> None:
    done = run(example("ultra_ethernet"), f"traffic.t.file={shared(f'data/workloads/htsim-{matrix}.cm')}")
    assert least < done.results["traffic"]["t"]["completion_ns"]["max"] / 1000 < bound


@pytest.mark.parametrize("rate, keys", [
    (10, {"size": "8KiB"}), (100, {"size": "8KiB", "qps": 8}), (1, {"size": "8KiB", "count": 16})])
def test_a_queue_that_is_longer_than_the_timers_does_not_fill_with_copies(run: Simulator, rate: int,
                                                                          keys: dict[str, object]) -> None:
    done = run(SELECTIVE + "hosts = 33\n" + flow(**{"pattern": "incast", "depth": 1, "count": 64 * keys.get("qps", 1),
                                                    **keys}), f"link.rate={rate}Gbps")
    assert done.total("local_ack_timeout_err") > 0 and done.goodput() > 0.7 * rate


@pytest.mark.parametrize("control", ["none", "swift", "nscc"])
def test_a_receiver_that_runs_short_costs_no_more_than_with_go_back_n(run: Simulator, control: str) -> None:
    scenario = f'hosts = 3\nnic.congestion_control = "{control}"\n' + flow(
        op="send", size="{16B=3, 9000B=2, 40000B=1}", count=4000, rx_depth=4, min_rnr_timer=1, timeout=0)
    done = run(SELECTIVE + scenario)
    assert done.total("rnr_nak_retry_err") > 0 and done.goodput() > 0.9 * run(scenario).goodput()


def test_a_key_may_be_invalidated_while_a_needless_read_response_waits(run: Simulator) -> None:
    for seed in range(1, 9):
        done = run(SELECTIVE + table("storage", name="s", size="128KiB", count=100, reads=0), f"seed={seed}",
                   "link.loss=0.01", "link.latency=5us")
        assert done.total("duplicate_request") > 0


def test_swift_does_not_multiply_one_long_delay(run: Simulator) -> None:
    done = run(SELECTIVE + flow(count=100) + fault("delay", delay="5ms", start="50us", duration="5ms", packet="write"),
               "nic.congestion_control=swift")
    assert done.goodput() > 100 * 65536 * 8 / 25e6
