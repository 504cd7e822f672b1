"""What the keys of workloads, of the connection manager and of real programs do, against arithmetic."""

import re
from pathlib import Path
from typing import Any

import pytest
from conftest import Run, Simulator, fault, flow, table
from programs import execute, python
from pytest import approx

FROZEN = 'profile = "frozen"\n'


def storm(**keys: Any) -> str:
    return table("storm", **{"name": "s", "connections": 1, **keys})


def stage(done: Run, name: str) -> float:
    return next(each["ns"] for each in done.results["storms"]["s"]["stages"] if each["name"] == name)


def each_host(done: Run, counter: str) -> list[int]:
    return [host["counters"][counter] for host in done.results["hosts"].values()]


def test_a_storm_runs_between_its_hosts(run: Simulator) -> None:
    done = run(FROZEN + "hosts = 4\n" + storm(connections=3, from_="host3", to="host2"))
    assert each_host(done, "cm_tx_msgs") == [0, 0, 3, 2 * 3]  # a reply, against a request and its confirmation


def test_storage_runs_between_its_hosts(run: Simulator) -> None:
    done = run(FROZEN + "hosts = 4\n" + table("storage", name="s", size="4KiB", count=5, from_="host3", to="host2"))
    assert each_host(done, "rx_write_requests") == [0, 0, 0, 5]
    assert [count > 0 for count in each_host(done, "rx_packets_phy")] == [False, False, True, True]


def test_a_replay_goes_to_its_host(run: Simulator) -> None:
    capture = run(FROZEN + "eth.queues = 1\n" + table("generator", count=7), record="pcap").out / "host0.pcap"
    done = run(FROZEN + "hosts = 3\neth.queues = 1\n" + table("replay", file=str(capture), to="host2"))
    assert [host.get("ethernet", {}).get("frames") for host in done.results["hosts"].values()] == [None, None, 7]


@pytest.mark.parametrize("ms", [1, 20])
def test_a_client_pauses_so_long_on_average(run: Simulator, ms: int) -> None:
    assert stage(run(FROZEN + storm(connections=200, pause=f"{ms}ms")), "pause") == approx(ms * 1e6, rel=0.1)


def test_the_ethernet_driver_asks_for_the_speed_so_many_times(run: Simulator) -> None:
    one, five = (run(FROZEN + storm(), "cm.link_speed=ethernet", f"cm.ethernet_queries={count}") for count in (1, 5))
    assert five.counters(0)["firmware_commands"] - one.counters(0)["firmware_commands"] == 4
    assert stage(five, "speed_query") == approx(5 * stage(one, "speed_query"), rel=0.01)


@pytest.mark.parametrize("backlog", [12, 16])
def test_requests_beyond_the_backlog_are_dropped(run: Simulator, backlog: int) -> None:
    done = run(FROZEN + storm(connections=20, batch=20, server_events="late"), f"cm.max_backlog={backlog}")
    assert done.counters(1)["cm_backlog_drops"] == 20 - 1 - backlog  # the server is busy with the first


def test_a_flow_starts_at_its_psn_and_wraps(run: Simulator) -> None:
    done = run(FROZEN + flow(size="8B", count=3, first_psn=2 ** 24 - 2), record="trace")
    sent = re.findall(r"host0 packet tx write\S* \S+ psn=(\d+)", (done.out / "run.trace").read_text())
    assert list(map(int, sent)) == [2 ** 24 - 2, 2 ** 24 - 1, 0]


@pytest.mark.parametrize("count", [4, 10])
def test_a_flow_has_an_event_for_so_many_completions(run: Simulator, count: int) -> None:
    done = run(FROZEN + flow(size="8B", count=200, depth=count, wait_for_all=True, completion="event",
                             moderation_count=count, moderation_period="4ms"))
    assert done.counters(0)["completion_events"] == 200 / count and done.flow()["latency_ns"]["max"] < 20_000


@pytest.mark.parametrize("timeout, retries", [(8, 0), (8, 3), (11, 1)])
def test_a_collective_fails_after_its_retries_and_their_timeouts(run: Simulator, timeout: int, retries: int) -> None:
    done = run(FROZEN + table("collective", name="c", op="broadcast", size="8B", timeout=timeout, retry_count=retries)
               + fault("drop"), status=1, record="trace")
    trace = (done.out / "run.trace").read_text()
    sent = re.findall(r"^(\S+) host0 packet tx write", trace, re.MULTILINE)
    failed = re.findall(r"^(\S+) host0 cqe .*syndrome=0x15", trace, re.MULTILINE)
    assert len(sent) == retries + 1
    assert float(failed[0]) - float(sent[0]) == approx((retries + 1) * 4096 * 2 ** timeout, rel=0.01)


def one_flow(run: Simulator, **keys: Any) -> Run:
    (run.folder / "flows.txt").write_text("1\n0 1 3 100 65536 0\n")
    return run(FROZEN + table("traffic", name="t", file="flows.txt", **keys))


@pytest.mark.parametrize("mtu", [256, 2048])
def test_traffic_is_cut_into_packets_of_its_mtu(run: Simulator, mtu: int) -> None:
    assert one_flow(run, mtu=mtu).counters(0)["tx_packets_phy"] == 65536 / mtu


def test_traffic_writes_its_payload_relaxed_if_it_is_asked_to(run: Simulator) -> None:
    strict, relaxed = (one_flow(run, relaxed_ordering=asked).counters(1) for asked in (False, True))
    assert (strict["pcie_relaxed_writes"], relaxed["pcie_relaxed_writes"]) == (0, 65536 / 256)


def test_a_program_sees_the_devices_id_and_memory(tmp_path: Path) -> None:
    shown = execute(tmp_path, "ibv_devinfo -v", settings=("nic.device_id=4129", "nic.device_memory=48KiB")).output(0)
    assert re.search(r"vendor_part_id:\s+4129\n", shown) and re.search(r"device memory:\s+49152Bytes", shown)


def test_a_program_starts_in_its_directory(run: Simulator) -> None:
    (run.folder / "inner").mkdir()
    done = run(FROZEN + table("program", command="/bin/pwd", directory="inner"))
    assert (done.out / "host0.stdout").read_text() == f"{(run.folder / 'inner').resolve()}\n"


@pytest.mark.parametrize("daemon, seconds", [(False, 5), (True, 1)])
def test_a_daemon_is_stopped_when_the_others_have_ended(run: Simulator, daemon: bool, seconds: int) -> None:
    done = run(FROZEN + table("program", command="sleep 5", daemon=daemon) + table("program", command="sleep 1"))
    assert done.results["programs"]["0"]["duration_ns"] == approx(seconds * 1e9, rel=0.01)


def printed(folder: Path, *commands: str, settings: tuple[str, ...]) -> list[int]:
    """What the last program prints. With this profile its computation is free, so this machine's speed is no matter."""
    done = execute(folder, *commands, settings=("profile=frozen", "cpu.clock=1GHz", *settings))
    return list(map(int, done.output(len(commands) - 1).split()))


@pytest.mark.parametrize("cycles", [50, 700])
def test_reading_the_clock_costs_its_cycles(tmp_path: Path, cycles: int) -> None:
    reader = python("from time import monotonic_ns as now\nprint(-now() + now())")
    assert printed(tmp_path, reader, settings=(f"exec.clock_cycles={cycles}",)) == [cycles]


ECHO = python("""
import _socket
own = _socket.socket(type=_socket.SOCK_DGRAM)
own.bind(("", 7000))
own.sendto(*own.recvfrom(1))
""")
PING = python("""
import _socket, time
own = _socket.socket(type=_socket.SOCK_DGRAM)
time.sleep(1)
start = time.monotonic_ns()
own.sendto(b"x", ("127.1.0.1", 7000))
own.recv(1)
print(time.monotonic_ns() - start)
""")


def test_a_datagram_takes_the_time_of_its_path_and_of_its_calls(tmp_path: Path) -> None:
    def round_trip(sockets: str, cycles: int) -> int:
        settings = ("link.latency=1ms", f"exec.sockets={sockets}", f"exec.socket_cycles={cycles}")
        return printed(tmp_path, ECHO, PING, settings=settings)[0]
    timed = round_trip("timed", 0)
    assert timed - round_trip("instant", 0) == approx(2e6, rel=0.001)
    assert round_trip("timed", 10_000) - timed == approx(4 * 10_000, abs=1)
