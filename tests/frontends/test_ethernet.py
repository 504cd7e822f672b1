"""The Ethernet driver: RSS against a prediction made with Scapy, captures as input, coalescing and moderation."""

import ipaddress
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from conftest import ROOT, Run, Simulator, shared, table
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, IPv6ExtHdrRouting
from scapy.layers.l2 import ARP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether
from scapy.packet import Packet
from scapy.utils import rdpcap, wrpcap

KEY = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
MACS = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
CAPTURES = ["IgmpPackets.pcap", "DnsPackets.pcap", "four_ipv6_http_streams.pcap", "ipv6.pcapng", "VlanPackets.pcap",
            "ip4_fragments.pcap", "ip6_fragments.pcap", "frag_with_padding.pcap"]


def predicted_hash(packet: Packet, key: str) -> int:
    while isinstance(packet, (Ether, Dot1Q, CookedLinux, CookedLinuxV2)):
        packet = packet.payload
    if not isinstance(packet, (IP, IPv6)):
        return 0
    data = ipaddress.ip_address(packet.src).packed + ipaddress.ip_address(packet.dst).packed
    whole = isinstance(packet, IPv6) or not (packet.flags.MF or packet.frag)
    transport = packet.payload
    while isinstance(transport, (IPv6ExtHdrHopByHop, IPv6ExtHdrRouting, IPv6ExtHdrDestOpt)):
        transport = transport.payload
    if whole and isinstance(transport, (TCP, UDP)):
        data += transport.sport.to_bytes(2, "big") + transport.dport.to_bytes(2, "big")
    result = 0
    for position, bit in enumerate("".join(f"{byte:08b}" for byte in data)):
        result ^= int(bit) * (int(key, 16) >> (320 - 32 - position) & 0xffffffff)
    return result


def check_queues(run: Simulator, capture: Path, coalescing: bool = False, key: str = KEY) -> None:
    scenario = f'[eth]\nqueues = 5\nrss_key = "{key}"\n' + table("replay", file=str(capture), rate="1Mpps")
    done = run(scenario, f"eth.cqe_coalescing={coalescing}", record="trace")
    seen = re.findall(r"eth_receive queue=(\d+) bytes=(\d+) hash=(\w+) crc=(\w+)", (done.out / "run.trace").read_text())
    packets = rdpcap(str(capture))
    assert len(seen) == len(packets)
    for queue in range(5):
        expected = [packet for packet in packets if predicted_hash(packet, key) % 128 % 5 == queue]
        found = [row for row in seen if int(row[0]) == queue]
        assert [int(row[2], 16) for row in found] == [predicted_hash(packet, key) for packet in expected]
        assert done.counters(0)[f"rx{queue}_packets"] == len(expected)
        for row, packet in zip(found, expected):
            assert not isinstance(packet, Ether) or int(row[3], 16) == zlib.crc32(packet.original.ljust(60, b"\0"))


def odd_packets() -> list[Packet]:
    packets = []
    for n in range(1, 9):
        v4, v6 = IP(src=f"192.0.2.{n}", dst="192.0.2.99"), IPv6(src=f"2001:db8::{n}", dst="2001:db8::99")
        udp, tcp = UDP(sport=40000 + n, dport=4791) / (b"x" * 99), TCP(sport=40000 + n, dport=80)
        packets += [v4 / udp, v4 / ICMP() / v4 / udp,
                    IP(src=v4.src, dst=v4.dst, options=[IPOption_Router_Alert()]) / tcp,
                    *fragment(v4 / udp, 64), v6 / tcp, v6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / udp,
                    v6 / IPv6ExtHdrFragment(m=1) / udp]
    return packets


@pytest.mark.parametrize("coalescing", [False, True])
@pytest.mark.parametrize("name", CAPTURES)
def test_each_frame_of_a_real_capture_lands_where_predicted(run: Simulator, name: str, coalescing: bool) -> None:
    check_queues(run, shared(f"data/traffic/{name}"), coalescing)


@pytest.mark.parametrize("link, link_type", [
    (Ether(**MACS), 1), (Ether(**MACS) / Dot1AD(vlan=5) / Dot1Q(vlan=6), 1), (None, 101), (CookedLinux(), 113),
    (CookedLinuxV2(), 276)], ids=["ethernet", "two tags", "raw", "cooked", "cooked v2"])
def test_options_fragments_and_other_link_types_are_ordinary_input(run: Simulator, tmp_path: Path, link: Packet | None,
                                                                   link_type: int) -> None:
    frames = [bytes(link / packet if link else packet) for packet in odd_packets()]
    arp = [bytes(link / ARP(hwsrc=MACS["src"], psrc="192.0.2.1"))] if link else []
    wrpcap(str(tmp_path / "odd.pcap"), frames + arp, linktype=link_type)
    check_queues(run, tmp_path / "odd.pcap", key="6d5a" * 20)


@pytest.fixture
def capture(tmp_path: Path) -> Path:
    """Three frames of 1000 B, at 0 s, 2.5 s and an hour."""
    packets = [Ether(**MACS) / (b"x" * 986) for _ in range(3)]
    for packet, time in zip(packets, [0, 2.5, 3600]):
        packet.time = 1_700_000_000 + time
    wrpcap(str(tmp_path / "my capture.pcap"), packets)
    return tmp_path / "my capture.pcap"


def test_a_replay_keeps_the_recorded_times_or_takes_a_rate(run: Simulator, capture: Path) -> None:
    def times(done: Run) -> list[float]:
        packets = rdpcap(str(done.out / "host0.pcap"))
        return [float(packet.time - packets[0].time) for packet in packets]
    scenario = table("replay", file=capture.name)
    recorded = run(scenario, record="pcap")
    assert times(recorded) == [0, 2.5, 3600]
    assert times(run(scenario, "replay.0.rate=8Mbps", "replay.0.repeat=2", record="pcap")) == [
        n / 1000 for n in range(6)]
    assert run(recorded.out / "config.toml", record="pcap").files() == recorded.files()
    subprocess.run(["editcap", "-F", "pcapng", "-s", "100", capture, capture.with_name("cut.pcapng")], check=True)
    assert run(scenario, "replay.0.file=cut.pcapng").results == recorded.results


@pytest.mark.parametrize("damage, words", [
    (lambda whole: whole[:-5], "cut short or damaged after 2 frames"), (lambda whole: whole[:10], "cannot be read as"),
    (lambda whole: b"", "cannot be read as"), (lambda whole: b"just some text, and no capture", "unknown file format"),
    (lambda whole: whole[:20] + b"\x69\0\0\0" + whole[24:], "link type 802.11")])
def test_a_file_that_is_no_whole_capture_is_refused(run: Simulator, capture: Path, damage, words: str) -> None:
    capture.write_bytes(damage(capture.read_bytes()))
    done = run(table("replay", file=capture.name), status=2)
    assert "scenario.toml:2: replay.file" in done.stderr and words in done.stderr
    assert not done.out.exists()


def test_generated_frames_are_well_formed(run: Simulator) -> None:
    done = run(table("generator", count=8, size="101B", ip="mixed", protocol="mixed", vlans=2), record="pcap")
    packets = rdpcap(str(done.out / "host0.pcap"))
    assert len({(packet.payload.payload.src, packet.sport) for packet in packets}) == 8
    for packet in packets:
        packet[TCP if TCP in packet else UDP].chksum = None
        assert bytes(packet) == packet.original and len(packet) == 101


def test_throughput_grows_with_the_queues_until_the_link_limits_it(run: Simulator) -> None:
    def rate(queues: int) -> float:
        scenario = table("generator", size="256B", count=200_000, flows=10_000)
        return run(scenario, f"eth.queues={queues}", "eth.ring=256", "link.pfc=false").ethernet()["rate_mpps"]
    one = rate(1)
    assert one == pytest.approx(3000 / (600 + 60 + 30 + 380 / 64), rel=0.02)
    assert [rate(queues) / one for queues in (2, 4, 8)] == pytest.approx([2, 4, 8], rel=0.05)
    assert [rate(16), rate(32)] == pytest.approx([100e3 / 8 / 280] * 2, rel=0.01)


@pytest.mark.parametrize("count", [1, 2, 3, 50])
@pytest.mark.parametrize("size, mbps", [(60, 1), (9000, 1), (9000, 1000)])
def test_the_rate_holds_the_wire_time_of_every_frame(run: Simulator, count: int, size: int, mbps: int) -> None:
    ethernet = run(table("generator", count=count, size=f"{size}B"), f"link.rate={mbps}Mbps").ethernet()
    on_the_wire_ns = count * (size + 24) * 8e3 / mbps
    assert on_the_wire_ns < ethernet["duration_ns"] < on_the_wire_ns + 10_000
    assert ethernet["goodput_gbps"] < mbps / 1e3 * size / (size + 24)
    assert ethernet["rate_mpps"] < mbps / 8 / (size + 24)


def test_a_long_first_frame_counts_though_a_short_one_is_delivered_last(run: Simulator) -> None:
    scenario = table("generator", count=1, size="9000B") + table("generator", count=1, size="60B")
    assert run(scenario, "link.rate=1Gbps").ethernet()["duration_ns"] > (9024 + 84) * 8


def test_weights_can_change_under_traffic_with_no_frame_lost(run: Simulator) -> None:
    scenario = "[eth]\nqueues = 3\nrss_weights = [3, 0, 1]\n"
    scenario += table("generator", count=30000, rate="3Mpps", flows=9999)

    def shares(*settings: str) -> list[int]:
        counters = run(scenario, *settings).counters(0)
        assert sum(counters[f"rx{queue}_packets"] for queue in range(3)) == 30000
        return [counters[f"rx{queue}_packets"] for queue in range(3)]
    assert shares() == pytest.approx([22500, 0, 7500], rel=0.05)
    assert shares("eth.rss_weights_at=5ms") == pytest.approx([16250, 5000, 8750], rel=0.05)


def test_every_frame_is_delivered_or_counted_as_dropped(run: Simulator) -> None:
    done = run("[eth]\nqueues = 2\n" + table("generator", count=50000), "link.pfc=false")
    dropped = done.counters(0)["out_of_buffer"] + done.counters(0)["rx_discards_phy"]
    assert done.ethernet()["frames"] == 50000 - dropped < 10000
    assert "out_of_buffer" in done.stdout
    ethernet = done.ethernet()
    assert sum(stage["ns"] for stage in ethernet["stages"]) == pytest.approx(ethernet["latency_ns"]["mean"])


def test_coalescing_saves_cqes_bus_and_cpu_at_a_high_rate(run: Simulator) -> None:
    scenario = "[eth]\nqueues = 1\npacket_cycles = 100\n" + table("generator", count=20000, rate="10Mpps")
    off, on = run(scenario), run(scenario, "eth.cqe_coalescing=true")
    assert (off.counters(0)["rx_cqes"], on.counters(0)["rx_cqes"]) == (20000, 5000)
    assert on.counters(0)["pcie_up_cqe_bytes"] == off.counters(0)["pcie_up_cqe_bytes"] / 4
    assert on.ethernet()["cpu_cycles_per_frame"] < off.ethernet()["cpu_cycles_per_frame"]
    assert run(scenario, "eth.cqe_coalescing=true", "generator.0.vlans=2").counters(0)["rx_cqes"] == 20000


@pytest.mark.parametrize("timeout", [500, 2048])
def test_coalescing_adds_its_timeout_at_a_low_rate(run: Simulator, timeout: int) -> None:
    scenario = f'nic.coalescing_timeout = "{timeout}ns"\n' + table("generator", count=100, rate="10kpps", flows=1)
    off, on = run(scenario).ethernet(), run(scenario, "eth.cqe_coalescing=true").ethernet()
    assert on["latency_ns"]["min"] - off["latency_ns"]["min"] == pytest.approx(timeout, abs=3)
    assert [stage["ns"] for stage in on["stages"] if stage["name"] == "coalescing"] == [pytest.approx(timeout, abs=3)]


def test_moderation_saves_interrupts_but_no_cqes(run: Simulator) -> None:
    scenario = "[eth]\nqueues = 1\n" + table("generator", count=3200, rate="200kpps")
    plain, moderated = run(scenario), run(scenario, "eth.moderation_count=16", "eth.moderation_period=1ms")
    assert (plain.counters(0)["completion_events"], moderated.counters(0)["completion_events"]) == (3200, 200)
    assert plain.counters(0)["rx_cqes"] == moderated.counters(0)["rx_cqes"]


def test_adaptive_moderation_costs_a_closed_loop_unless_its_target_is_high(run: Simulator) -> None:
    def result(*settings: str):
        scenario = (ROOT / "testbenches/scenarios/adaptive_moderation.toml").read_text().split("[expect]")[0]
        return run(scenario, *[f"flow.requests.{setting}" for setting in settings]).flow("requests")
    none, adaptive = result("adaptive_moderation=none"), result()
    fixed = result("adaptive_moderation=none", "moderation_count=4", "moderation_period=50us")
    assert adaptive["rate_mpps"] < 0.8 * none["rate_mpps"]
    assert adaptive["latency_ns"]["p99"] > 5 * fixed["latency_ns"]["p99"]
    assert adaptive["events_per_s"] < fixed["events_per_s"]
    assert result("adaptive_moderation=200kHz")["rate_mpps"] > 0.9 * none["rate_mpps"]


def test_the_cycles_of_a_frame_leave_out_other_work_on_its_host(run: Simulator) -> None:
    frames = table("generator", to="host0", count=1)
    others = table("storm", name="s", connections=2) + table("flow", name="f", op="write", size="8B", count=1000)
    alone = run(frames).ethernet()["cpu_cycles_per_frame"]
    assert alone > 1000 and run(frames + others).ethernet()["cpu_cycles_per_frame"] == pytest.approx(alone, rel=0.05)
