"""HPCC, Swift and NSCC: the fixed point of each, its fairness and its queue, from the rules and not from past runs."""

import math

import pytest
from conftest import Run, Simulator, flow
from pytest import approx
from scapy.utils import RawPcapReader

CONTROLS = ["hpcc", "swift", "nscc"]
RECOVERIES = ["go_back_n", "selective"]
NETWORK = 'link.latency = "1us"\nswitch = { ecn_kmin = "15kB", ecn_kmax = "60kB", ecn_pmax = 1 }\n'
ROUND_TRIP_US = 5.9  # four cables, a switch each way, a full packet twice, and the far NIC
TRIMMING = ["link.pfc=false", "switch.trimming=true", "switch.queue_limit=80kB"]


def incast(control: str, senders: int = 4, warmup: str = "6ms", duration: str = "9ms") -> str:
    return f'hosts = {senders + 1}\nnic.congestion_control = "{control}"\n' + NETWORK + "".join(
        flow(name=f"f{i}", from_=f"host{i}", to="host0", count=None, warmup=warmup, duration=duration, depth=16)
        for i in range(1, senders + 1))


def rates(done: Run) -> list[float]:
    return [each["goodput_gbps"] for each in done.results["flows"].values()]


def jain(done: Run) -> float:
    return sum(rates(done)) ** 2 / len(rates(done)) / sum(rate ** 2 for rate in rates(done))


def queue_us(done: Run) -> float:
    """What the last packet of a message waits in the switch."""
    waits = [stage["wait_ns"] for each in done.results["flows"].values() for stage in each["stages"]
             if stage["name"] == "wire"]
    return sum(waits) / len(waits) / 1000


@pytest.mark.parametrize("recovery", RECOVERIES)
@pytest.mark.parametrize("eta, step", [(0.9, 0.25), (0.8, 1)])
def test_hpcc_settles_at_eta_and_its_steps_with_no_queue(run: Simulator, recovery: str, eta: float,
                                                         step: float) -> None:
    done = run(incast("hpcc", warmup="3ms", duration="4ms"), f"nic.recovery={recovery}", f"nic.hpcc_eta={eta}",
               f"nic.hpcc_step={step}Gbps")
    assert done.results["utilisation"]["switch0.to_host0"] == approx(eta + 4 * step / 100, abs=0.015)
    assert queue_us(done) < 0.5 and jain(done) > 0.97
    assert {each["bottleneck"] for each in done.results["flows"].values()} <= {"switch0.to_host0", *(
        f"flow.f{i}.congestion_control" for i in range(1, 5))}


@pytest.mark.parametrize("recovery", RECOVERIES)
@pytest.mark.parametrize("senders", [4, 16])
def test_swift_holds_the_round_trip_at_its_target(run: Simulator, recovery: str, senders: int) -> None:
    done = run(incast("swift", senders, "2ms", "4ms"), f"nic.recovery={recovery}")
    round_trip = queue_us(done) + ROUND_TRIP_US
    window = round_trip * 12_500 / 4178 / senders
    target = 20 + 3 + 100 * (1 / math.sqrt(window) - 0.1) / (1 / math.sqrt(0.1) - 0.1)
    assert round_trip == approx(target, rel=0.1)
    assert sum(rates(done)) > 97 and jain(done) > 0.99


@pytest.mark.parametrize("recovery", RECOVERIES)
@pytest.mark.parametrize("target", [6, 12])
def test_nscc_holds_the_queue_near_its_target(run: Simulator, recovery: str, target: int) -> None:
    marks = [f"switch.ecn_kmin={target * 3}kB", f"switch.ecn_kmax={target * 13}kB"]
    done = run(incast("nscc", warmup="2ms", duration="30ms"), f"nic.recovery={recovery}",
               f"nic.nscc_target={target}us", *marks)
    assert queue_us(done) == approx(target, rel=0.25)
    assert sum(rates(done)) > 97 and jain(done) > 0.95
    assert done.switch()["ecn_marked_packets"] > 0 == done.total("np_cnp_sent")


@pytest.mark.parametrize("trimming", [True, False])
@pytest.mark.parametrize("recovery", RECOVERIES)
@pytest.mark.parametrize("control", CONTROLS)
def test_each_fills_a_shallow_lossy_queue_fairly(run: Simulator, control: str, recovery: str, trimming: bool) -> None:
    shallow = ["nic.swift_base_target=6us", "nic.swift_hop_target=0us", "nic.swift_flow_range=10us"]
    dropping = ["switch.trimming=false", "switch.queue_limit=200kB"] * (not trimming)
    done = run(incast(control, warmup="5ms", duration="30ms"), f"nic.recovery={recovery}", *TRIMMING, *dropping,
               *shallow)
    assert done.switch()["trimmed_packets" if trimming else "buffer_drops"] > 0
    assert sum(rates(done)) > 90 and jain(done) > 0.95


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("settings", [[], ["profile=cx7"], ["fabric.topology=fat_tree", "hosts=16", "flow.f.to=host9",
                                                            "link.latency=2us", "nic.multipath=spray"]])
def test_a_flow_alone_is_not_held_back(run: Simulator, control: str, settings: list[str]) -> None:
    scenario = 'nic.recovery = "selective"\n' + flow(count=400)
    assert run(scenario, f"nic.congestion_control={control}", *settings).goodput() > 0.92 * run(
        scenario, *settings).goodput()


@pytest.mark.parametrize("control", CONTROLS)
def test_with_selective_repeat_the_window_holds_reads_too(run: Simulator, control: str) -> None:
    reads = 'hosts = 9\nnic.recovery = "selective"\n' + NETWORK + flow(
        op="read", from_="host0", to="host1-host8", pattern="all_to_all", count=None, warmup="2ms", duration="3ms")
    free, held = run(reads), run(reads, f"nic.congestion_control={control}")
    waits = [done.stages("wait_ns")["ack"] for done in (free, held)]
    assert waits[1] < waits[0] / 3 and held.goodput() > 90


def test_hpcc_has_its_telemetry_on_the_wire(run: Simulator) -> None:
    done = run('nic.congestion_control = "hpcc"\nfabric = { topology = "leaf_spine", hosts_per_leaf = 1 }\n'
               + flow(size="1KiB", count=1), record="pcap")
    (sent, ack), (arrived, _) = ([frame for frame, _ in RawPcapReader(str(done.out / f"host{host}.pcap"))]
                                 for host in (0, 1))
    assert (len(sent), len(ack)) == (74 + 1024 + 42, 62 + 42)
    assert sent[54:96] == bytes(42) and arrived[54:56] == b"\0\3" and ack[54:96] == arrived[54:96]


@pytest.mark.parametrize("setting", [
    "hpcc_max_stage=5", "hpcc_min_rate=20Gbps", "hpcc_base_rtt=20us", "swift_hop_target=9us", "swift_step=3",
    "swift_flow_range=0us", "swift_base_target=5us", "swift_beta=0.2", "swift_max_cut=0.1", "swift_max_window=1",
    "nscc_gamma=0.1", "nscc_max_window=0.5", "nscc_quick_adapt=false"])
def test_each_key_has_an_effect(run: Simulator, setting: str) -> None:
    scenario = incast(setting.partition("_")[0], 1 if "swift_max_window" in setting else 12, "0us", "400us")
    slow = "host.host0.pcie.lanes=" + ("2" if "swift_max_window" in setting else "16")
    assert run(scenario, slow, "nic." + setting).results["flows"] != run(scenario, slow).results["flows"]
