"""What the sizes and rules of the NIC's blocks, its transports and a switch's buffer do, against arithmetic."""

import math
import re
from itertools import pairwise

import pytest
from conftest import Run, Simulator, fault, flow
from pytest import approx
from scapy.utils import RawPcapReader

FROZEN = 'profile = "frozen"\n'
SELECTIVE = FROZEN + 'nic.recovery = "selective"\n'
PACKET = 4096 + 58  # the frame of a full packet, without FCS
LINE = 100 * 4096 / (PACKET + 24)


def events(done: Run, pattern: str) -> list[tuple[float, str]]:
    """The time in ns of each line of the trace that goes on with `pattern`, and what its one group has matched."""
    found = re.findall(rf"^([\d.]+) {pattern}", (done.out / "run.trace").read_text(), re.MULTILINE)
    return [(float(time), value) for time, value in found]


def frames(done: Run) -> list[tuple[int, bytes]]:
    """Those at the port of host0, with their times in ns."""
    capture = RawPcapReader(str(done.out / "host0.pcap"))
    return [(meta.sec * 10 ** 9 + meta.usec, frame) for frame, meta in capture]


@pytest.mark.parametrize("key, cache", [("nic.key_cache_entries", "key_cache"), ("nic.cq_cache_entries", "cq_cache")])
def test_a_cache_misses_once_it_is_smaller_than_what_is_in_use(run: Simulator, key: str, cache: str) -> None:
    sends = FROZEN + flow(op="send", size="64B", count=800, threads=8, depth=1)
    fits, small = (run(sends, f"host.host1.{key}={entries}").counters(1) for entries in (8, 1))
    assert fits[f"{cache}_misses"] <= 8 and small[f"{cache}_misses"] == approx(800, rel=0.05)
    assert small["pcie_down_context_bytes"] == small[f"{cache}_misses"] * (64 + 20)


IN_TURN = FROZEN + "host.host1.nic.qp_cache_entries = 16\n" + flow(size="8B", count=1000, qps=20, window=1)


@pytest.mark.parametrize("size", [64, 512])
def test_a_miss_reads_a_context_of_its_size(run: Simulator, size: int) -> None:
    counters = run(IN_TURN, f"nic.qp_context_size={size}B").counters(1)
    assert counters["qp_cache_misses"] == approx(1000, abs=20)
    assert counters["pcie_down_context_bytes"] == counters["qp_cache_misses"] * (size + 20 * math.ceil(size / 256))


def test_random_replacement_keeps_some_of_a_cycle_of_which_lru_keeps_none(run: Simulator) -> None:
    lru, random = (run(IN_TURN, f"nic.cache_replacement={name}").counters(1)["qp_cache_misses"] / 1000
                   for name in ("lru", "random"))
    # A line is still there if none of the misses of the other 19 QPs has drawn it.
    assert lru == approx(1, abs=0.02) and 1 - random == approx((15 / 16) ** (19 * random), abs=0.04) and random > 0.2


@pytest.mark.parametrize("interval", [1, 5, 64])
def test_one_packet_in_each_interval_asks_for_an_ack_and_so_does_the_last(run: Simulator, interval: int) -> None:
    done = run(FROZEN + flow(count=1), f"nic.ack_interval={interval}", record="trace")
    asks = [asked == "1" for _, asked in events(done, r"host0 packet tx write.* ackreq=(\d)")]
    assert asks == [number % interval == 0 or number == 16 for number in range(1, 17)]
    assert done.counters(1)["tx_packets_phy"] == sum(asks)


@pytest.mark.parametrize("packets", [2, 8])
def test_a_rate_limit_without_a_burst_takes_that_of_the_nic(run: Simulator, packets: int) -> None:
    paced = flow(transport="raw", op="send", size="1000B", count=17, rate_limit="1Gbps", typical_packet="1000B")
    times = [time for time, _ in frames(run(FROZEN + paced, f"nic.pacing_burst={packets}kB", record="pcap"))]
    gaps = [round((later - earlier) / 8000) for earlier, later in pairwise(times)]
    assert gaps == ([0] * (packets - 1) + [packets]) * (16 // packets)


def test_raw_frames_reach_their_own_nic_only_with_loopback(run: Simulator) -> None:
    raw = FROZEN + flow(transport="raw", op="send", size="100B", count=10)
    for setting, copies in ("false", 0), ("true", 10):
        done = run(raw, f"nic.raw_loopback={setting}")
        assert (done.counters(0)["loopback_packets"], done.counters(1)["rx_packets_phy"]) == (copies, 10)


@pytest.mark.parametrize("alpha", [0.0625, 0.5])
def test_each_input_is_paused_at_its_share_of_the_free_buffer(run: Simulator, alpha: float) -> None:
    done = run(FROZEN + "hosts = 3\n" + flow(pattern="incast", count=64), "switch.buffer=4MiB",
               f"switch.pause_alpha={alpha}")
    in_flight = done.switch()["queue_peak_bytes"] - 2 ** 22 * 2 * alpha / (1 + 2 * alpha)
    assert 0 < in_flight < 2 * 5 * PACKET


@pytest.mark.parametrize("kib", [128, 512])
def test_a_paused_input_resumes_once_it_has_drained_by_the_offset(run: Simulator, kib: int) -> None:
    done = run(FROZEN + "hosts = 3\n" + flow(pattern="incast", count=200), "switch.queue_limit=600KiB",
               f"switch.resume_offset={kib}KiB")
    # An input drains at half its rate, so it sends twice the offset between a resume and the next pause.
    pauses = (200 * 16 * PACKET - 2 * 600 * 1024) / (2 * (1024 * kib + 4 * PACKET))
    assert done.counters(1)["rx_pause_ctrl_phy"] / 2 == approx(pauses, rel=0.1)


@pytest.mark.parametrize("kib", [100, 300])
def test_a_lossy_queue_stops_at_its_limit(run: Simulator, kib: int) -> None:
    done = run(FROZEN + "hosts = 3\n" + flow(pattern="incast", count=16, transport="uc"), "link.pfc=false",
               f"switch.queue_limit={kib}KiB")
    assert 0 <= 1024 * kib - done.switch()["queue_peak_bytes"] < PACKET + 20


@pytest.mark.parametrize("packets, few, us", [(3, 3, 70), (4, 3, 450), (4, 4, 70), (1, 0, 450)])
def test_the_low_timeout_is_for_few_packets_and_the_high_one_for_more(run: Simulator, packets: int, few: int,
                                                                      us: int) -> None:
    done = run(SELECTIVE + flow(size=f"{4 * packets}KiB", count=1) + fault("drop", packet="request", count=packets),
               "nic.selective_rto_low=70us", "nic.selective_rto_high=450us", f"nic.selective_few_packets={few}",
               record="trace")
    sent = [time for time, _ in events(done, "host0 packet tx (sr_write)")]
    assert sent[packets] - sent[0] == approx(1000 * us, abs=2000)


REPS = SELECTIVE + 'nic.multipath = "reps"\nlink.latency = "5us"\n'  # a message has left before its first ACK is back


def ports(run: Simulator, scenario: str, *settings: str) -> list[tuple[int, bytes]]:
    """The time and the UDP source port of each request."""
    done = run(REPS + scenario, "record.snap_length=64B", *settings, record="pcap")
    return [(time, frame[34:36]) for time, frame in frames(done) if frame[42] != 0x11 and frame[29] == 1]


@pytest.mark.parametrize("paths", [4, 16])
def test_reps_draws_from_so_many_ports(run: Simulator, paths: int) -> None:
    assert len({port for _, port in ports(run, flow(count=20, depth=1), f"nic.reps_paths={paths}")}) == paths


@pytest.mark.parametrize("ring", [1, 5, 12])
def test_reps_starts_a_message_on_the_last_good_paths_that_its_ring_holds(run: Simulator, ring: int) -> None:
    used = [port for _, port in ports(run, flow(count=2, depth=1), "nic.reps_paths=16384", f"nic.reps_ring={ring}")]
    assert used[16:16 + ring] == used[16 - ring:16] and len(set(used)) == 32 - ring


@pytest.mark.parametrize("us", [200, 600])
def test_reps_tries_no_new_path_for_a_while_after_a_timeout(run: Simulator, us: int) -> None:
    scenario = flow(count=60, depth=1) + fault("drop", packet="request", nth=32)  # the last of a message
    first_uses = {port: time for time, port in reversed(ports(run, scenario, "nic.reps_paths=16384",
                                                              f"nic.reps_freeze={us}us"))}
    longest = max(later - earlier for earlier, later in pairwise(sorted(first_uses.values())))
    assert longest / 1000 == approx(100 + us, abs=35)  # the timeout, and at most two round trips


ALL_MARKED = FROZEN + 'fabric.topology = "switch"\nswitch = { ecn_kmin = "0B", ecn_kmax = "0B" }\nhosts = 3\n'


@pytest.mark.parametrize("priority", [2, 7])
def test_notifications_go_on_their_priority(run: Simulator, priority: int) -> None:
    done = run(ALL_MARKED + flow(pattern="incast", count=4), f"nic.cnp_priority={priority}", record="pcap")
    assert {frame[15] >> 5 for _, frame in frames(done) if frame[42] == 0x81} == {priority}


@pytest.mark.parametrize("us, g, decay, alpha", [(10, 0.5, "1ns", 0.5), (25, 0.25, "1ns", 0.25), (10, 0.25, "1s", 1)])
def test_dcqcn_cuts_by_half_of_alpha_once_in_each_cut_period(run: Simulator, us: int, g: float, decay: str,
                                                             alpha: float) -> None:
    """Alpha is g if it decays to nothing between cuts, and stays at 1 if it does not decay."""
    done = run(ALL_MARKED + flow(pattern="incast", count=16), "nic.congestion_control=dcqcn", "nic.cnp_interval=0us",
               f"nic.dcqcn_g={g}", f"nic.dcqcn_alpha_period={decay}", f"nic.dcqcn_cut_period={us}us",
               "link.latency=10us", record="trace")
    first_at = {int(kbps): time for time, kbps in reversed(events(done, r"host1 packet throttle \S+ kbps=(\d+)"))}
    first, second = sorted(first_at, reverse=True)[:2]
    assert 1000 * us <= first_at[second] - first_at[first] < 1000 * us + 2000
    assert second / first == approx(1 - alpha / 2, rel=0.002)


def controlled(control: str, start_us: float, end_us: float, senders: int = 1) -> str:
    """Flows to host0 that are measured from `start_us` to `end_us`. One alone has a cable with a long round trip."""
    network = f'hosts = {senders + 1}\nlink.latency = "{10 if senders == 1 else 1}us"\n'
    return FROZEN + network + f'nic.congestion_control = "{control}"\n' + flow(
        pattern="incast", count=None, warmup=f"{start_us}us", duration=f"{end_us}us", depth=16)


LONG_TRIP_US = 21.3  # the cable twice, a packet, the far NIC, and reading the next payload


def queue_us(done: Run) -> float:
    return done.stages("wait_ns")["wire"] / 1000


@pytest.mark.parametrize("mbps", [200, 500])
def test_dcqcn_gains_its_additive_step_in_each_period(run: Simulator, mbps: int) -> None:
    rival = flow(name="rival", from_="host2", to="host0", count=2)
    early, late = (run(controlled("dcqcn", start, start + 200, 2) + rival, "flow.f.from=host1", "switch.ecn_kmax=5kB",
                       "nic.dcqcn_clamp_target=true", "nic.dcqcn_increase_period=20us", "nic.dcqcn_increase_bytes=4GiB",
                       f"nic.dcqcn_additive_step={mbps}Mbps").goodput() for start in (400, 1200))
    assert late - early == approx(800 / 20 * mbps / 1000 * LINE / 100, rel=0.03)


@pytest.mark.parametrize("us", [5, 10])
def test_hpcc_has_its_rate_times_its_base_rtt_in_flight(run: Simulator, us: int) -> None:
    done = run(controlled("hpcc", 200, 1200), f"nic.hpcc_base_rtt={us}us")
    assert done.goodput() == approx(100 * us / LONG_TRIP_US, rel=0.1)


@pytest.mark.parametrize("gbps", [20, 30])
def test_hpcc_stays_at_its_least_rate_though_that_is_above_its_aim(run: Simulator, gbps: int) -> None:
    done = run(controlled("hpcc", 200, 700, 2), "nic.hpcc_eta=0.1", f"nic.hpcc_min_rate={gbps}Gbps")
    assert done.goodput() == approx(2 * gbps * 4096 / (PACKET + 24 + 42), rel=0.02)


def test_hpcc_leaps_to_what_a_rival_has_left_only_after_its_stages(run: Simulator) -> None:
    def goodput(stages: int, start_us: int) -> float:
        rival = flow(name="rival", from_="host2", to="host0", count=8)
        return run(controlled("hpcc", start_us, start_us + 100, 2) + rival, "flow.f.from=host1", "nic.hpcc_step=1Mbps",
                   f"nic.hpcc_max_stage={stages}").goodput()
    assert goodput(0, 300) == approx(0.95 * LINE, rel=0.03) == goodput(100, 1200)
    assert goodput(100, 300) < 0.6 * LINE  # 100 round trips are some 700 us


@pytest.mark.parametrize("cut, step", [(0.3, 0.001), (0.7, 0.001), (0.7, 0.5), (0.7, 2)])
def test_a_loss_cuts_swifts_window_and_each_round_trip_adds_a_step(run: Simulator, cut: float, step: float) -> None:
    done = run(controlled("swift", 0, 600) + fault("drop", packet="request", nth=1), f"nic.swift_max_cut={cut}",
               f"nic.swift_step={step}", record="trace")
    last_sent = {int(psn): time for time, psn in events(done, r"host1 packet tx write\S* \S+ psn=(\d+)")}
    acks = [(time, int(psn)) for time, psn in events(done, r"host1 packet rx acknowledge \S+ psn=(\d+)")]
    window = max(psn - max(acked for at, acked in acks if at < last_sent[psn]) for psn in range(350, 400))
    # A step for each window's worth of ACKs makes its square grow by two steps a packet. Resent packets add nothing.
    first = 12_500 * LONG_TRIP_US / 4096
    assert window == approx(math.sqrt(((1 - cut) * first) ** 2 + 2 * step * (400 - window - first)), abs=2)


@pytest.mark.parametrize("beta", [0.05, 0.1])
def test_swift_cuts_by_beta_times_the_excess_in_each_round_trip(run: Simulator, beta: float) -> None:
    early, late = (run(controlled("swift", start, start + 200), "nic.swift_base_target=10us",
                       "nic.swift_flow_range=0us", f"nic.swift_beta={beta}").goodput() for start in (100, 400))
    assert math.log(late / early) == approx(300 / LONG_TRIP_US * math.log(1 - beta / 2), rel=0.2)


def test_swift_queues_no_more_than_its_largest_window(run: Simulator) -> None:
    small, large = (run(controlled("swift", 0, 400, 2), "nic.swift_base_target=1s", "nic.swift_step=1000",
                        f"nic.swift_max_window={packets}").switch()["queue_peak_bytes"] for packets in (50, 150))
    assert large - small == approx(2 * 100 * PACKET, rel=0.02)


@pytest.mark.parametrize("setting", [
    "nic.swift_base_target=30us", "nic.swift_hop_target=10us",
    "nic.swift_flow_range=276us"])  # in 30 us each of four windows is 22.6 packets, which takes 3.6% of the range
def test_what_is_added_to_swifts_target_is_added_to_the_queue(run: Simulator, setting: str) -> None:
    plain = ["nic.swift_base_target=20us", "nic.swift_hop_target=0us", "nic.swift_flow_range=0us"]
    less, more = (queue_us(run(controlled("swift", 600, 1200, 4), *plain, *also)) for also in ([], [setting]))
    assert more - less == approx(10, rel=0.1)


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_nscc_fills_no_more_of_the_path_than_its_largest_window(run: Simulator, share: float) -> None:
    done = run(controlled("nscc", 200, 1200), f"nic.nscc_max_window={share}")
    assert done.goodput() == approx(100 * share, rel=0.1)


def test_nscc_needs_more_excess_delay_for_the_same_cut_with_a_smaller_gamma(run: Simulator) -> None:
    def cut(gamma: float) -> float:
        delay = queue_us(run(controlled("nscc", 2000, 2500, 4), "switch.ecn_kmin=0B", "switch.ecn_kmax=0B",
                             "nic.nscc_target=6us", f"nic.nscc_gamma={gamma}"))
        return gamma * (1 - 6 / delay)
    # With every packet marked, the cuts balance a small gain in each round trip, whatever gamma is.
    assert 0 < cut(0.02) == approx(cut(0.08), rel=0.15)


def test_nscc_sheds_the_queue_of_an_incast_at_once_if_it_adapts_quickly(run: Simulator) -> None:
    quick, slow = (queue_us(run(controlled("nscc", 200, 300, 16), "flow.f.depth=2", "nic.nscc_gamma=0.01",
                                f"nic.nscc_quick_adapt={adapts}")) for adapts in ("true", "false"))
    assert 0 < quick < slow / 3
