"""MPI, and other programs that expect a cluster, as Debian ships them."""

import re
import subprocess
from pathlib import Path

import pytest
from programs import ProgramRun, built, execute, repeat

pytestmark = pytest.mark.slow

# For upper bounds on times, which would otherwise depend on the real machine.
FREE = "exec.computation=free"
LAUNCHERS = {"openmpi": "mpirun.openmpi", "mpich": "mpirun.mpich"}


@pytest.fixture(scope="module", params=LAUNCHERS)
def mpirun(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> str:
    """With a place for the number of ranks."""
    ranks = built(tmp_path_factory.mktemp("ranks"), "ranks.c", compiler=f"mpicc.{request.param}")
    return f"{LAUNCHERS[request.param]} -n {{}} {ranks}"


def times_us(done: ProgramRun) -> list[float]:
    return list(map(float, done.output(0).splitlines()[1].split()))


@pytest.mark.parametrize("hosts, ranks", [(2, 2), (4, 4), (16, 16), (2, 6)])
def test_ranks_spread_over_the_hosts_and_talk_by_rdma(tmp_path: Path, mpirun: str, hosts: int, ranks: int) -> None:
    done = execute(tmp_path, mpirun.format(ranks), settings=(f"hosts={hosts}", FREE))
    assert done.output(0).splitlines()[0].split() == [f"host{rank % hosts}" for rank in range(ranks)]
    small, large = times_us(done)
    assert 0.9 < small < (1.2 if hosts == 2 else 1.8)  # more hosts have a switch between them
    assert 84 < large < 100  # a mebibyte at 100 Gb/s
    program = done.results["programs"]["0"]
    assert {qp["host"] for qp in program["qps"].values()} == {f"host{host}" for host in range(hosts)}
    assert program["tcp_bytes"] < program["bytes"] / 10
    assert "lost_keys" not in program and done.stderr.count("WARN") == 0


def test_ranks_on_one_host_talk_through_memory(tmp_path: Path, mpirun: str) -> None:
    done = execute(tmp_path, mpirun.format(2), settings=(FREE,))
    assert done.output(0).splitlines()[0] == "host0 host0" and times_us(done)[0] < 0.5


def test_a_run_of_mpi_repeats_from_its_config(tmp_path: Path, mpirun: str) -> None:
    done = execute(tmp_path, mpirun.format(3), settings=("hosts=2",))
    assert times_us(done)[0] > 0.9 and times_us(done)[1] > 84
    again = repeat(done)
    assert (again.output(0), again.results) == (done.output(0), done.results)


def test_a_fallback_to_tcp_shows(tmp_path: Path, mpirun: str) -> None:
    done = execute(tmp_path, "UCX_TLS=tcp,self " + mpirun.format(2), settings=("hosts=2",))
    assert done.results["programs"]["0"]["tcp_bytes"] > 40 << 20 and "and 0 by RDMA" in done.stdout
    assert times_us(done)[0] > 4


@pytest.mark.parametrize("line", ["mpirun.openmpi -n 2 NPopenmpi", "mpirun.mpich -n 2 NPmpich2"])
def test_netpipe(tmp_path: Path, line: str) -> None:
    execute(tmp_path, f"{line} -u 1024 -n 20 -p 0 -o np.out", settings=("hosts=2", FREE))
    rows = [list(map(float, row.split())) for row in (tmp_path / "np.out").read_text().splitlines()]
    assert rows[-1][0] == 1024 and all(0.9e-6 < row[2] < 2.5e-6 for row in rows)


def test_qperf_measures_rdma_tcp_and_udp(tmp_path: Path) -> None:
    done = execute(tmp_path, "qperf &", "qperf host0 -cm1 -t 1 -uu rc_lat tcp_lat udp_lat rc_bw tcp_bw",
                   settings=("link.latency=1ms", "link.rate=1Gbps"))
    assert list(map(float, re.findall(r"latency += +([\d.]+) ns", done.output()))) == pytest.approx([1e6] * 3, rel=0.02)
    assert list(map(float, re.findall(r"bw += +([\d.]+) bytes", done.output()))) == pytest.approx([122e6] * 2, rel=0.03)


@pytest.mark.parametrize("verb", ["write", "send"])
def test_fios_rdma_engine(tmp_path: Path, verb: str) -> None:
    job = "fio --name=j --ioengine=rdma --port=8998 --bs=64k --size=8m --iodepth=4 "
    done = execute(tmp_path, job + "--rw=read", job + f"--rw=write --hostname=host0 --verb={verb}")
    assert "io=8192KiB" in done.output() and done.results["programs"]["1"]["bytes"] >= 8 << 20


GLOO = """
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>
int main(int, char** words) {
    const int rank = atoi(words[1]);
    auto device = gloo::transport::ibverbs::CreateDevice({"rnicsim0", 1, 0});
    gloo::rendezvous::FileStore store{"."};
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, 3);
    context->connectFullMesh(store, device);
    std::vector<float> numbers(100000, rank + 1);
    gloo::AllreduceRingChunked<float>{context, {numbers.data()}, int(numbers.size())}.run();
    printf("%ld\\n", std::count(numbers.begin(), numbers.end(), 6));
}
"""


def test_gloo_reduces_over_verbs(tmp_path: Path) -> None:
    subprocess.run(["g++", "-xc++", "-", "-o", tmp_path / "ring", "-lgloo"], input=GLOO, text=True, check=True)
    done = execute(tmp_path, "./ring 0", "./ring 1", "./ring 2")
    assert [done.output(host) for host in range(3)] == ["100000\n"] * 3
    assert done.results["programs"]["0"]["bytes"] > 400_000
