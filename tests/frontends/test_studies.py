"""The conclusions of the pages of studies, from the commands on them."""

import sys
from pathlib import Path

import pytest
from conftest import ROOT, shared
from pytest import approx

sys.path.append(str(ROOT / "testbenches/studies"))
import studies  # noqa: E402

pytestmark = pytest.mark.slow


class Study:
    def __init__(self, name: str, out: Path) -> None:
        self.rows = studies.sweep(name, out)
        columns = list(self.rows[0])
        self.keys = columns[:columns.index("status")]

    def text(self, result: str, *values: object) -> str:
        """Of the point with these values, in the order of --vary."""
        row, = [row for row in self.rows if [row[key] for key in self.keys] == list(map(str, values))]
        cell, = [cell for key, cell in row.items() if key.endswith("." + result)]
        return cell

    def __call__(self, result: str, *values: object) -> float:
        return float(self.text(result, *values))


@pytest.fixture
def study(request: pytest.FixtureRequest, tmp_path: Path) -> Study:
    if request.node.name == "test_web_search":
        shared("data/workloads/" + studies.WEB_SEARCH.name)
    return Study(request.node.name.removeprefix("test_"), tmp_path)


def test_each_scenario_has_a_command_a_chart_and_a_test() -> None:
    names = {path.stem for path in (ROOT / "testbenches/studies").glob("*.toml")}
    assert names == set(studies.commands()) <= {path.stem for path in (ROOT / "docs/images").glob("*.svg")}
    assert [name for name in names if f"test_{name}" not in globals()] == []


def test_doorbells(study: Study) -> None:
    for post_list in 1, 16:
        assert [study("latency_ns.p50", blueflame, post_list, "0.1Mpps") for blueflame in ("false", "true")] == approx(
            [1760, 1280], abs=5)
    assert study("latency_ns.p50", "true", 16, "4Mpps") > study("latency_ns.p50", "true", 1, "4Mpps") + 400
    for blueflame in "true", "false":
        assert [study("rate_mpps", blueflame, post_list, "24Mpps") for post_list in (1, 16)] == approx(
            [7.4, 16.8], abs=0.05)
        assert study.text("bottleneck", blueflame, 1, "24Mpps") == "host0.cpu"


def test_inline(study: Study) -> None:
    for size in 8, 32, 64, 128, 220, 221, 512, 828:
        saved = study("latency_ns.p50", "0B", 1, f"{size}B") - study("latency_ns.p50", "828B", 1, f"{size}B")
        assert 350 < saved < 500 if size <= 220 else saved < 0
        assert study("rate_mpps", "828B", 128, f"{size}B") < 1.01 * study("rate_mpps", "0B", 128, f"{size}B")
    assert study("rate_mpps", "828B", 128, "220B") / study("rate_mpps", "0B", 128, "220B") == approx(0.56, abs=0.005)


def test_ordering(study: Study) -> None:
    for op in "write", "read":
        assert [study("goodput_gbps", kind, relaxed, op) for kind in ("uniform", "chiplet")
                for relaxed in ("false", "true")] == approx([196, 196, 150, 196], abs=0.6)
        assert study.text("bottleneck", "chiplet", "false", op).endswith("memory.ordering")


def test_rss(study: Study) -> None:
    for queues in 1, 2, 4, 8, 16:
        assert study("rate_mpps", queues, 1000) == approx(min(4.3 * queues, 50), rel=0.02)
        assert study("rate_mpps", queues, 1) == approx(4.3, rel=0.01)
    assert [study("rate_mpps", queues, 8) for queues in (8, 16)] == approx([30, 30], rel=0.01)
    assert sum(study(f"rx{queue}_packets", 16, 8) > 0 for queue in range(16)) == 7


def test_coalescing(study: Study) -> None:
    alone = study("latency_ns.mean", 1, "1024ns")
    for timeout in 1024, 4096, 8192:
        for count in 1, 2, 3, 4:
            point = count, f"{timeout}ns"
            shared = min(count, 1 + timeout // 2000)
            closes = 2000 * (count - 1) if shared == count else timeout
            assert study("host0.counters.rx_cqes", *point) == 3000 / shared
            assert study("latency_ns.mean", *point) - alone == approx(closes - 1000 * (shared - 1), abs=110 * shared)
    assert [study("cpu_cycles_per_frame", count, "8192ns") for count in (1, 4)] == approx([4490, 1610], rel=0.01)
    assert [alone, study("latency_ns.mean", 4, "8192ns")] == approx([1800, 5100], abs=50)
    assert study("cpu_cycles_per_frame", 4, "1024ns") == study("cpu_cycles_per_frame", 1, "1024ns")


def test_pacing(study: Study) -> None:
    for hosts in 3, 5, 9:
        senders = hosts - 1
        for burst in 1500, 6000, 12000, 24000, 48000, 96000:
            assert study("queue_peak_bytes", hosts, f"{burst}B") == (senders - 1) * burst
        # 999 gaps of 1.2 us, then the last frames' way to memory, where those of all senders meet at one port.
        window_us = 999 * 1.2 + 1.9 + senders * 0.122
        assert study("paced.goodput_gbps", hosts, "1500B") == approx(12_000 * senders / window_us, rel=0.0002)


def test_qp_cache(study: Study) -> None:
    for entries in 256, 1024:
        for qps in 128, 256, 512, 1024, 2048:
            rate = study("rate_mpps", qps, entries, 4)
            assert rate == approx(60, abs=1) if qps <= entries else rate < (58 if qps == 2 * entries else 40)
    small = study("rate_mpps", 1024, 256, 4)
    assert study("rate_mpps", 1024, 1024, 4) / small == approx(1.55, abs=0.01)
    assert study("rate_mpps", 1024, 256, 5) / small == approx(1.02, abs=0.005)
    assert study.text("bottleneck", 1024, 256, 4).endswith("nic.qp_cache")


def test_pcie(study: Study) -> None:
    for rate in 100, 200, 400:
        for generation in 3, 4, 5:
            for lanes in 4, 8, 16:
                point, pcie = (f"{rate}G", generation, lanes), 6.8 * lanes * 2 ** (generation - 3)
                assert study("goodput_gbps", *point) == approx(min(pcie, 0.98 * rate), rel=0.01)
                assert study.text("bottleneck", *point).split(".")[1] == ("pcie" if pcie < rate else "wire")


def test_ddio(study: Study) -> None:
    def cost(ring: int, size: str) -> float:
        return study("cpu_cycles_per_frame", ring, size)

    assert study("host0.counters.ddio_evictions", 512, "2MiB") == 0 and cost(512, "2MiB") == approx(696, abs=1)
    assert cost(2048, "2MiB") == approx(1120, rel=0.01) and cost(2048, "8MiB") < 750
    frames, misses = study("ethernet.frames", 2048, "2MiB"), study("host0.counters.ddio_poll_misses", 2048, "2MiB")
    assert cost(2048, "2MiB") - cost(512, "2MiB") == approx(240 * misses / frames, rel=0.01)
    assert study("host0.counters.ddio_evictions", 2048, "2MiB") > frames * 1500 / 64 * 0.8
    assert study("rate_mpps", 2048, "2MiB") / study("rate_mpps", 512, "2MiB") == approx(0.62, abs=0.005)


def test_iommu(study: Study) -> None:
    for point in ("256KiB", "4KiB"), ("128MiB", "2MiB"):
        assert study("rate_mpps", *point) == approx(61, abs=0.5)
    assert study("rate_mpps", "128MiB", "4KiB") == approx(4 / 0.33, rel=0.01)
    assert study.text("bottleneck", "128MiB", "4KiB") == "host1.memory.iommu"


def test_far_socket(study: Study) -> None:
    assert study("latency_ns.p50", "true", "64B", 1) - study("latency_ns.p50", "false", "64B", 1) == approx(200, abs=25)
    assert [study("goodput_gbps", far, "64KiB", 16) for far in ("false", "true")] == approx([391, 300], rel=0.005)
    assert study.text("bottleneck", "true", "64KiB", 16).endswith("memory.socket_link")


def test_other_load(study: Study) -> None:
    for load in 100, 300, 500, 600, 700, 750:
        assert study("goodput_gbps", f"{load}G", "0B") == approx(min(196, 800 - load), abs=6)
        assert study("goodput_gbps", f"{load}G", "8MiB") == approx(196, rel=0.04)
    assert study.text("bottleneck", "700G", "0B") == "host1.memory.bandwidth"
    assert study("host1.counters.tx_pause_ctrl_phy", "700G", "0B") > 0


def fills_800g(study: Study, *point: object) -> bool:
    return study("goodput_gbps", *point) > 755


def test_reads_800g(study: Study) -> None:
    for latency, least_tags, least_buffer in ("200ns", 128, 64), ("1us", 512, 256):
        for tags in 64, 128, 256, 512, 768:
            for buffer in 32, 64, 128, 256:
                suffices = tags >= least_tags and buffer >= least_buffer
                assert fills_800g(study, latency, tags, f"{buffer}KiB") == suffices


def test_credits_800g(study: Study) -> None:
    for latency, least_headers in ("200ns", 128), ("1us", 512):
        for data in 2048, 4096, 8192, 16384:
            for headers in 64, 128, 256, 512:
                assert fills_800g(study, latency, data, headers) == (min(headers, data * 16 / 512) >= least_headers)


def test_caches_800g(study: Study) -> None:
    for latency, with_few in ("200ns", [532, 685]), ("1us", [51, 389]):
        assert fills_800g(study, latency, 2048, 16)
        assert [study("goodput_gbps", latency, 256, fetches) for fetches in (16, 128)] == approx(with_few, abs=1)
    assert study.text("bottleneck", "200ns", 256, 128) == "host0.pcie.down"


def test_loss(study: Study) -> None:
    for recovery, rates in ("go_back_n", [98, 93, 62, 27, 4]), ("selective", [98, 97, 94, 75, 18]):
        assert [study("goodput_gbps", recovery, loss) for loss in (0, 0.001, 0.01, 0.03, 0.1)] == approx(rates, abs=0.6)


def test_irn(study: Study) -> None:
    points = [("selective", "false"), ("selective", "true"), ("go_back_n", "true"), ("go_back_n", "false")]
    for result, ratios in [("t.slowdown.mean", [1, 1.1, 3.0, 11.0]), ("t.completion_ns.mean", [1, 1.0, 1.7, 7.7]),
                           ("t.completion_ns.p99", [1, 0.9, 1.1, 6.3])]:
        assert [study(result, *point) / study(result, *points[0]) for point in points] == approx(ratios, abs=0.06)


def test_web_search(study: Study) -> None:
    controls = "none", "dcqcn", "hpcc", "swift", "nscc"
    for size, means in ("64KiB", [6.6, 1.6, 1.4, 2.0, 1.9]), ("16MiB", [3.4, 6.6, 3.9, 3.7, 3.6]):
        assert [study(size + ".slowdown.mean", control) for control in controls] == approx(means, abs=0.06)


def test_all_reduce(study: Study) -> None:
    for start, rates in ("1s", [36, 91, 91]), ("0us", [44, 85, 87]):
        assert [study("bus_gbps", kind, start) for kind in ("none", "spray", "reps")] == approx(rates, abs=0.6)


def test_context(study: Study) -> None:
    for recovery, rates in ("go_back_n", [82, 87, 87, 87.5, 82]), ("selective", [89, 89, 86.5, 70, 58]):
        assert [study("goodput_gbps", recovery, qps) for qps in (16, 384, 512, 1024, 4096)] == approx(rates, abs=0.6)
    assert study("goodput_gbps", "selective", 512) < study("goodput_gbps", "go_back_n", 512)
    assert study.text("bottleneck", "selective", 1024) == "host0.pcie.down"
