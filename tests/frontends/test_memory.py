"""A scenario that cannot fit in memory is refused, one that fits is not, and none ends in an abort."""

import fcntl
import itertools
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
from conftest import RELEASE, Simulator, fault, flow, table

MIB = 2 ** 20


def storage(**keys: int | str) -> str:
    return table("storage", name="s", **keys)


def limited(file: Path, size: float, kind: int = resource.RLIMIT_AS) -> subprocess.CompletedProcess[str]:
    return subprocess.run([RELEASE, "run", file, "--out", file.with_name("out")], capture_output=True, text=True,
                          timeout=60, preexec_fn=lambda: resource.setrlimit(kind, (int(size), int(size))))


def peak_of(file: Path) -> int:
    """The most address space of a run. Its output goes to a full pipe, so that it waits at its end to be looked at."""
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen([RELEASE, "run", file], stdout=writing) as process, open(reading, "rb") as output:
        os.close(writing)
        status, asleep = "", 0
        while asleep < 20 and process.poll() is None:
            time.sleep(0.002)
            status = Path(f"/proc/{process.pid}/status").read_text()
            asleep = asleep + 1 if "S (sleeping)" in status else 0
        output.read()
    assert process.returncode == 0
    return 1024 * int(re.findall(r"VmPeak:\s*(\d+)", status)[0])


@pytest.fixture
def file(tmp_path: Path) -> Path:
    return tmp_path / "scenario.toml"


SHAPES = {
    "flow.buffer": "hosts = 4\n" + flow(pattern="permutation", size="2000B", qps=32, depth=1024, count=32768),
    "flow.size": flow(op="read", size="2GiB", count=1),
    "flow.region": flow(size="64B", count=1, region="4GiB"),
    "link.latency": 'link.latency = "1s"\n' + flow(op="send", transport="ud", size="1001B", count=80000),
    "flow.qps": flow(size="64B", qps=12000, count=12000),
    "flow.depth": flow(size="64B", qps=5000, count=None, duration="50us"),
    "flow.rx_depth": flow(op="send", size="8B", response="8B", qps=100, rx_depth=32768, depth=1, buffer="4KiB",
                          count=None, duration="1us"),
    "flow.threads": flow(op="send", size="64B", threads=300, count=300),
    "hosts": "hosts = 128\n" + flow(count=1),
    "eth.queues": "hosts = 8\n" + "".join(table("generator", to=f"host{host}", count=10) for host in range(8)),
    "storm.processes": table("storm", name="s", processes=150, connections=2),
    "storage.depth": storage(size="256KiB", count=100, queues=28, depth=1024),
    "collective.chunk": "hosts = 4\n" + table("collective", name="c", op="all_reduce", size="32MiB", chunk="1MiB"),
    "traffic.qps": "hosts = 4\n" + table("traffic", name="t", file="flows.txt"),
}


def write_shape(file: Path, key: str) -> None:
    file.write_text(SHAPES[key])
    file.with_name("flows.txt").write_text("12000\n" + "".join(
        f"{pair[0]} {pair[1]} 3 64 0\n" for pair in itertools.permutations(range(4), 2)) * 1000)


# No estimate foresees the frames that a fault holds for an hour.
PILES_UP = flow(op="send", transport="ud", size="4KiB", count=10 ** 6) + fault("delay", delay="3600s")


@pytest.mark.parametrize("key", SHAPES)
def test_a_scenario_runs_in_what_it_takes_and_is_refused_in_much_less(file: Path, key: str) -> None:
    write_shape(file, key)
    peak = peak_of(file)
    refused = limited(file, 0.75 * peak)
    assert refused.returncode == 2 and not file.with_name("out").exists()
    assert re.match(r"rnicsim: the scenario needs about \d+ MiB of memory, but ulimit -v allows \d+", refused.stderr)
    assert key in refused.stderr.splitlines()[1].split("lower")[1]
    fits = limited(file, 1.03 * peak)
    assert fits.returncode == 0, fits.stderr


@pytest.mark.parametrize("kind, name", [(resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")])
def test_each_limit_of_the_process_is_obeyed(file: Path, kind: int, name: str) -> None:
    file.write_text("hosts = 64\n" + flow(pattern="permutation", size="2GiB", count=1))
    refused = limited(file, 1024 * MIB, kind)
    assert refused.returncode == 2 and f"{name} allows 1.00 GiB" in refused.stderr


@pytest.mark.parametrize("scenario, most_mib", [
    ("hosts = 8\n" + flow(pattern="permutation", size="1MiB", count=128, mtu=1024), 100),
    (flow(op="read", size="1GiB", count=1), 100), (storage(size="256KiB", count=100, queues=1024, depth=1024), 300)])
def test_payload_that_is_as_it_was_sent_takes_no_room(run: Simulator, scenario: str, most_mib: int) -> None:
    assert run(scenario).build["peak_memory_kib"] < 1024 * most_mib


def test_the_peak_of_memory_is_not_that_of_the_parent(run: Simulator) -> None:
    ballast = b"x" * (200 * MIB)
    assert 5 * 1024 < run(flow(count=1)).build["peak_memory_kib"] < len(ballast) / 2048


@pytest.mark.parametrize("keys, line", [
    ({"qps": 250_000, "size": "64B"}, r"setting up: \d+%, .*, about \d+ s left"),
    ({"count": 2_000_000}, r"running: \d+%, .*, about \d+ s left")])
def test_a_long_run_shows_the_time_left(file: Path, keys: dict[str, int], line: str) -> None:
    file.write_text(flow(**keys))
    with subprocess.Popen([RELEASE, "run", file], stderr=subprocess.PIPE, text=True) as process:
        first = process.stderr.readline()
        process.kill()
    assert re.match(line, first), first


def test_a_scenario_that_no_machine_holds_is_refused_without_a_limit(file: Path) -> None:
    file.write_text("hosts = 1024\n" + "".join(
        flow(name=str(index), pattern="permutation", size="2GiB", count=8, buffer="16GiB") for index in range(16)))
    refused = limited(file, resource.RLIM_INFINITY)
    assert refused.returncode == 2 and re.search("but (this machine|its cgroup) allows", refused.stderr)


def test_a_run_that_outgrows_its_estimate_ends_with_it_and_keeps_the_earlier_results(file: Path) -> None:
    file.write_text(flow(count=1))
    assert limited(file, 1024 * MIB).returncode == 0
    earlier = {path: path.read_bytes() for path in file.with_name("out").iterdir()}
    file.write_text(PILES_UP)
    ended = limited(file, 256 * MIB)
    assert ended.returncode == 2 and "run out of memory" in ended.stderr and "estimate" in ended.stderr
    assert {path: path.read_bytes() for path in file.with_name("out").iterdir()} == earlier


@pytest.mark.parametrize("key", ["flow.threads", "hosts"])
def test_no_limit_close_to_the_need_ends_in_an_abort(file: Path, key: str) -> None:
    write_shape(file, key)
    peak = peak_of(file)
    for share in [0.9, 0.94, 0.97, 0.99]:
        done = limited(file, share * peak)
        assert done.returncode == 0 or (done.returncode == 2 and "ulimit -v allows" in done.stderr), done.stderr


def in_a_mock_cgroup(file: Path, size: int) -> subprocess.CompletedProcess[str]:
    """In a mount namespace of its own, the run finds this limit on the topmost cgroup of either version."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    mock = file.with_name("cgroup")
    (mock / "memory").mkdir(parents=True, exist_ok=True)
    for name, limit in [("memory.max", size), ("memory.swap.max", 0), ("memory/memory.memsw.limit_in_bytes", size)]:
        (mock / name).write_text(f"{limit}\n")
    script = 'mount --bind "$1" /sys/fs/cgroup && ulimit -v 2000000 && exec "$2" run "$3"'
    return subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", mock, RELEASE, file], capture_output=True,
                          text=True, timeout=300)


def test_a_cgroup_limits_what_is_written_to_and_not_the_stacks(file: Path) -> None:
    for scenario, status, words in [(SHAPES["flow.threads"], 0, ""), (SHAPES["flow.buffer"], 2, "needs about"),
                                    (PILES_UP, 2, "run out of memory")]:
        file.write_text(scenario)
        done = in_a_mock_cgroup(file, 128 * MIB)
        assert done.returncode == status and words in done.stderr
        assert status == 0 or "its cgroup allows 128 MiB" in done.stderr
