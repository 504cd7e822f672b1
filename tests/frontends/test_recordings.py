"""Captures and configuration space before outside judges, and that runs repeat."""

import subprocess
import zlib
from pathlib import Path

import pytest
from conftest import DEBUG, ROOT, SCENARIOS, Simulator, flow
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

EVERY_KIND = ('[host.host1.pcie]\nlanes = 1\n[nic]\npause_threshold = "16KiB"\nresume_threshold = "8KiB"\n' + "".join(
    flow(name=op, op=op, size=None, count=40, mtu=1024, first_psn=0xfffff0, rx_depth=2, min_rnr_timer=1)
    + 'size = { "0B" = 1, "1B" = 1, "1023B" = 1, "3001B" = 2 }\n'
    for op in ["write", "write_imm", "send", "send_imm", "read"]))


def other_kinds(ip: str) -> str:
    """UC, UD and atomics into one host, through a switch that marks all that has to queue."""
    common = {"pattern": "incast", "count": 12, "mtu": 1024, "ip": ip}
    return 'hosts = 3\n[switch]\necn_kmin = "0B"\necn_kmax = "0B"\n' + "".join(
        [flow(name="uc_" + op, transport="uc", op=op, size=None, **common) + 'size = { "5B" = 1, "3001B" = 1 }\n'
         for op in ["write", "write_imm", "send", "send_imm"]]
        + [flow(name="ud_" + op, transport="ud", op=op, size="333B", **common) for op in ["send", "send_imm"]]
        + [flow(name=op, op=op, size="8B", **common) for op in ["fetch_add", "compare_swap"]])


def tshark(capture: Path, *fields: str) -> list[list[str]]:
    words = ["tshark", "-r", capture, "--disable-protocol", "rpcordma", "--disable-heuristic", "eth_over_ib",
             "--disable-heuristic", "mellanox_eoib", "-o", "udp.ignore_ipv6_zero_checksum:TRUE",
             "-o", "ip.check_checksum:TRUE", "-T", "fields", *[word for field in fields for word in ("-e", field)]]
    printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return [line.split("\t") for line in printed.splitlines()]


@pytest.mark.parametrize("host", [0, 1])
def test_tshark_decodes_every_frame(run: Simulator, host: int) -> None:
    done = run(EVERY_KIND, record="pcap")
    rows = tshark(done.out / f"host{host}.pcap", "_ws.malformed", "infiniband.bth.opcode", "macc.opcode",
                  "ip.checksum.status", "frame.time_epoch", "infiniband.aeth.syndrome")
    assert len(rows) == done.counters(host)["tx_packets_phy"] + done.counters(host)["rx_packets_phy"]
    assert {row[0] for row in rows} == {""}
    assert {(row[1], row[2], row[3]) for row in rows} == {(str(n), "", "1") for n in range(18)} | {("", "0x0101", "")}
    assert [float(row[4]) for row in rows] == sorted(float(row[4]) for row in rows)
    assert {row[5] for row in rows} == {"", "0", "33"}


def test_scapy_computes_the_same_icrc(run: Simulator) -> None:
    checked = 0
    for frame, _ in RawPcapReader(str(run(EVERY_KIND, record="pcap").out / "host0.pcap")):
        packet = Ether(frame)
        if BTH in packet:
            packet[BTH].icrc = None
            assert bytes(packet) == frame
            checked += 1
    assert checked > 400


@pytest.mark.parametrize("ip, vlan", [("v4", 0), ("v6", 0), ("v4", 7), ("v6", 7)])
def test_outside_judges_accept_the_other_transports(run: Simulator, ip: str, vlan: int) -> None:
    done = run(other_kinds(ip), f"driver.vlan={vlan}", record="pcap")
    capture = done.out / "host0.pcap"
    rows = tshark(capture, "_ws.malformed", "infiniband.bth.opcode", "ip.version", "vlan.id", "infiniband.deth.q_key",
                  "infiniband.atomiceth.swapdt", "infiniband.atomicacketh.origremdt")
    assert {(row[0], row[2], row[3]) for row in rows} == {("", ip[1], str(vlan or ""))}
    assert {int(row[1]) for row in rows} == {0x12, 0x13, 0x14, *range(0x20, 0x2c), 0x64, 0x65, 0x81}
    assert {int(row[4], 16) for row in rows if row[4]} == {0x11111111}
    # What a compare-swap puts in, the next one finds, except for the last on each of the two QPs.
    assert len({row[5] for row in rows if int(row[1]) == 0x13} - {row[6] for row in rows}) == 2
    assert sum(int(row[1]) == 0x81 for row in rows) == done.counters(0)["np_cnp_sent"]
    for frame, _ in RawPcapReader(str(capture)):
        if ip == "v4":
            packet = Ether(frame)
            packet[BTH].icrc = None
            assert bytes(packet) == frame
        else:  # which Scapy has no ICRC for
            masked = bytearray(frame[18 if vlan else 14:-4])
            masked[0] |= 0x0f
            for variant in (1, 2, 3, 7, 46, 47, 52):
                masked[variant] = 0xff
            assert zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little") == frame[-4:]


def test_captures_have_nanosecond_times_and_can_be_cut_short(run: Simulator) -> None:
    done = run(flow(count=1, op="send"), "record.snap_length=100B", record="pcap")
    rows = tshark(done.out / "host0.pcap", "frame.len", "frame.cap_len", "frame.time_delta")
    assert {(row[0], row[1]) for row in rows[:16]} == {("4154", "100")}
    assert {row[2] for row in rows[1:16]} == {"0.000000334", "0.000000335"}


def test_lspci_decodes_what_the_driver_has_configured(run: Simulator) -> None:
    settings = ["generation=3", "lanes=8", "max_payload=512B", "max_read_request=4KiB", "rcb=128B",
                "relaxed_ordering=false"]
    done = run(flow(count=1), *[f"host.host1.pcie.{setting}" for setting in settings], record="lspci")
    common = ["15b3:101b", "Mem+ BusMaster+", "(64-bit, prefetchable)", "Express (v2) Endpoint", "ExtTag+",
              "MSI-X: Enable+ Count=64 Masked-", "Vector table: BAR=0 offset=00002000"]
    for host, expected in enumerate([
            ["Speed 16GT/s, Width x16", "MaxPayload 256 bytes, MaxReadReq 512 bytes", "RlxdOrd+", "RCB 64 bytes"],
            ["Speed 8GT/s, Width x8", "MaxPayload 512 bytes, MaxReadReq 4096 bytes", "RlxdOrd-", "RCB 128 bytes"]]):
        words = ["lspci", "-F", done.out / f"host{host}.lspci", "-vvn"]
        printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
        assert [text for text in common + expected if text not in printed] == []


@pytest.mark.slow
def test_two_runs_and_both_builds_give_the_same_files(run: Simulator) -> None:
    scenario = "link.loss = 0.002\n" + EVERY_KIND + flow(size="700B", count=300, arrival="poisson", offered="3Mpps",
                                                         qps=5, threads=2, qp_choice="random", completion="event")
    first = run(scenario, record="pcap,trace")
    assert run(scenario, record="pcap,trace").files() == first.files()
    assert run(scenario, record="pcap,trace", program=DEBUG).files() == first.files()
    assert run(scenario).files()["results.json"] == first.files()["results.json"]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: path.stem)
def test_each_scenario_expects_something_and_gets_it(run: Simulator, scenario: Path) -> None:
    assert "expectations held" in run(scenario).stdout


@pytest.mark.slow
@pytest.mark.parametrize("scenario", sorted((ROOT / "traces").glob("*.toml")), ids=lambda path: path.stem)
def test_each_reference_scenario_gives_the_same_files_in_both_builds(run: Simulator, scenario: Path) -> None:
    release = run(scenario, record="pcap,trace")
    assert "expectations held" in release.stdout and release.config["profile"] == "frozen"
    assert run(scenario, record="pcap,trace", program=DEBUG).files() == release.files()
