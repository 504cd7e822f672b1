"""Traffic from files and distributions: its times, its yardstick, its files and its page."""

import csv
import json
import random
from pathlib import Path
from typing import Any

import pytest
from browser import Chromium, shared_chromium  # noqa: F401
from conftest import DEBUG, SIZES, Run, Simulator, command, fault, flow, table

GOODPUT = 100 * 4096 / 4178
LEAVES = ["fabric.topology=leaf_spine", "fabric.hosts_per_leaf=2"]


def from_file(run: Simulator, text: str, count: int = 4, **keys: Any) -> str:
    (run.folder / "input.txt").write_text(text)
    return f"hosts = {count}\n" + table("traffic", **{"name": "t", "file": "input.txt", **keys})


def listed(run: Simulator, flows: list[tuple[int, int, int, float]], count: int = 4, **keys: Any) -> str:
    """Each flow has its source, destination, bytes and start in microseconds."""
    lines = "".join(f"{source} {to} 3 100 {size} {2 + start / 1e6:.9f}\n" for source, to, size, start in flows)
    return from_file(run, f"{len(flows)}\n{lines}", count, **keys)


def drawn(count: int = 4, **keys: Any) -> str:
    return f"hosts = {count}\n" + table("traffic", **{"name": "t", "cdf": str(SIZES), "load": 0.4, "duration": "1ms",
                                                      **keys})


def own(done: Run) -> Any:
    return done.results["traffic"]["t"]


def rows(done: Run, name: str = "t") -> list[dict[str, str]]:
    with open(done.out / f"{name}.flows.csv") as file:
        return sorted(csv.DictReader(file), key=lambda row: int(row["id"]))


def column(done: Run, name: str) -> list[float]:
    return [float(row[name]) for row in rows(done)]


@pytest.mark.parametrize("count, settings", [
    (2, []), (4, ["profile=cx8"]), (4, ["profile=cx5", "traffic.t.mtu=1024", *LEAVES]),
    (4, [*LEAVES, "fabric.uplink_rate=40Gbps", "link.latency=1us"]), (4, ["host.host3.pcie.lanes=4"]),
    (2, ["link.latency=10us", "traffic.t.window=64KiB"])])
def test_a_lone_flow_of_any_size_has_a_slowdown_of_one(run: Simulator, count: int, settings: list[str]) -> None:
    draw = random.Random(1)
    sizes = [0, 1, 4096, 4097, 65537] + [int(2 ** draw.uniform(2, 21)) for _ in range(70)]
    pairs = [(0, count - 1), (count - 1, 0), (0, 1), (1, 1)]
    done = run(listed(run, [(*pairs[index % 4], size, 2000 * index) for index, size in enumerate(sizes)], count),
               *settings)
    assert column(done, "bytes") == sizes and own(done)["most_at_once"] == 1
    assert column(done, "slowdown") == pytest.approx([1] * len(sizes), abs=0.03)


@pytest.mark.parametrize("size", [1, 20_000, 2_000_000])
def test_a_flow_takes_what_one_write_takes(run: Simulator, size: int) -> None:
    write = run("hosts = 4\n" + flow(size=f"{size}B", count=1)).flow()["latency_ns"]["max"]
    assert own(run(listed(run, [(0, 1, size, 0)])))["completion_ns"]["max"] == pytest.approx(write, rel=0.01)


def test_a_flow_may_be_larger_than_a_message_and_than_memory(run: Simulator) -> None:
    size = 2 ** 31 + 12345
    done = run(listed(run, [(0, 1, size, 0)], 2))
    assert own(done)["bytes"] == size and own(done)["goodput_gbps"] == pytest.approx(GOODPUT, rel=0.001)
    assert own(done)["slowdown"]["max"] == pytest.approx(1, abs=0.001) and done.build["peak_memory_kib"] < 64 * 1024


def test_the_yardstick_knows_no_loss_and_no_faults(run: Simulator) -> None:
    scenario = listed(run, [(0, 1, 500_000, 0)])
    clean, lossy = run(scenario), run("link.loss = 0.01\n" + scenario + fault("drop", nth=5))
    assert column(lossy, "alone_ns") == column(clean, "completion_ns") and own(lossy)["slowdown"]["min"] > 1.1


def test_a_topology_file_gives_node_ids_rates_and_losses(run: Simulator) -> None:
    (run.folder / "graph").write_text("4 1 3\n1\n0 1 100Gbps 1us 0\n2 1 25Gbps 1us 0.05\n3 1 100Gbps 5us 0\n")
    graph = "fabric.topology = 'file'\nfabric.file = 'graph'\n"
    done = run(graph + listed(run, [(0, 3, 400_000, 0), (3, 2, 400_000, 1000)], 3, fct_format="conweave"))
    assert [(row["from"], row["to"]) for row in rows(done)] == [("host0", "host2"), ("host2", "host1")]
    assert [line.split()[:2] for line in (done.out / "fct.txt").read_text().splitlines()] == [["0", "3"], ["3", "2"]]
    assert column(done, "alone_ns") == pytest.approx([14_000 + 3.2e6 / GOODPUT, 14_000 + 12.8e6 / GOODPUT], rel=0.03)
    assert column(done, "slowdown")[0] == 1 and column(done, "slowdown")[1] > 1.1
    assert "node 1, which is no host" in run(graph + listed(run, [(0, 1, 1, 0)], 3), status=2).stderr
    senders = [row["from"] for row in rows(run(graph + drawn(3, load=0.1, duration="20ms", hosts="host0-host1")))]
    assert senders.count("host0") / senders.count("host1") == pytest.approx(4, rel=0.4)


@pytest.mark.parametrize("control", ["none", "hpcc", "swift", "nscc"])
def test_both_kinds_are_right_when_packets_land_out_of_order(run: Simulator, control: str) -> None:
    both = drawn(duration="300us") + table("collective", name="c", op="all_reduce", size="1MiB")
    done = run("link.loss = 0.003\n" + both,
               *LEAVES, "nic.recovery=selective", "nic.multipath=spray", f"nic.congestion_control={control}")
    assert own(done)["flows"] > 20 and done.results["collectives"]["c"]["operations"] == 1
    assert done.total("retransmitted_packets") > 0


def test_an_incast_shares_the_link_and_keeps_it_full(run: Simulator) -> None:
    done = run(listed(run, [(source, 0, 2_000_000, 0) for source in range(1, 6)], 6))
    assert own(done)["duration_ns"] == pytest.approx(5 * 8 * 2e6 / GOODPUT, rel=0.01)
    assert column(done, "slowdown") == pytest.approx([5] * 5, rel=0.06)


def test_a_host_with_more_flows_than_room_still_serves_each(run: Simulator) -> None:
    done = run(listed(run, [(0, 1, 2 ** 20, 0)] * 48 + [(0, 1, 1000, 100)], 2))
    assert own(done)["goodput_gbps"] == pytest.approx(GOODPUT, rel=0.01) and own(done)["shared_qp_flows"] == 0
    assert column(done, "completion_ns")[-1] < 50_000 and min(column(done, "slowdown")[:-1]) > 35


def test_a_small_flow_passes_a_large_one_unless_they_must_share_a_qp(run: Simulator) -> None:
    scenario = listed(run, [(0, 1, 5_000_000, 0), (0, 1, 1000, 100)])
    apart, together = run(scenario), run(scenario, "traffic.t.qps=1")
    assert (own(apart)["connections"], own(apart)["shared_qp_flows"]) == (2, 0)
    assert column(apart, "completion_ns")[1] < 12_000 and 70_000 < column(together, "completion_ns")[1] < 100_000
    assert own(together)["shared_qp_flows"] == 1 and "1 flows found no QP free" in together.stdout


def test_the_window_covers_a_long_link_unless_it_is_given(run: Simulator) -> None:
    scenario = "link.latency = '100us'\n" + listed(run, [(0, 1, 8_000_000, 0)], 2)
    assert own(run(scenario))["duration_ns"] == pytest.approx(200_000 + 64e6 / GOODPUT, rel=0.01)
    assert own(run(scenario, "traffic.t.window=1MiB"))["duration_ns"] == pytest.approx(8 * 200_000, rel=0.1)


@pytest.mark.slow
def test_drawn_traffic_offers_its_load_among_its_hosts_and_repeats(run: Simulator) -> None:
    done = run(drawn(hosts="host1-host3", duration="8ms"))
    assert 8 * own(done)["bytes"] / 8e6 == pytest.approx(3 * 40, rel=0.25) and done.counters(0)["rx_packets_phy"] == 0
    assert max(column(done, "start_ns")) == pytest.approx(8e6, rel=0.01) and own(done)["shared_qp_flows"] == 0
    short = "link.loss = 0.001\n" + drawn(duration="60us")
    first = run(short)
    assert run(short, program=DEBUG).files() == first.files() and rows(run(short, "seed=2")) != rows(first)


def test_the_results_are_those_of_the_rows_after_the_warmup(run: Simulator) -> None:
    done = run(drawn(warmup="200us", size_bins=["10kB", "100kB"])
               + '[expect]\n"traffic.t.by_size.larger.slowdown.p99" = { min = 1 }')
    measured = [row for row in rows(done) if float(row["start_ns"]) >= 200_000]
    assert 0 < len(measured) < len(rows(done))
    assert [group["name"] for group in own(done)["by_size"]] == ["10000B", "100000B", "larger"]
    for results, least, most in zip([own(done), *own(done)["by_size"]], [0, 0, 1e4, 1e5], [1e9, 1e4, 1e5, 1e9]):
        flows = [row for row in measured if least < int(row["bytes"]) <= most]
        assert (results["flows"], results["bytes"]) == (len(flows), sum(int(row["bytes"]) for row in flows))
        for field in ["completion_ns", "slowdown"]:
            values = sorted(float(row[field]) for row in flows)
            assert [results[field][name] for name in ["min", "p50", "mean", "max"]] == pytest.approx(
                [values[0], values[(len(values) - 1) // 2], sum(values) / len(values), values[-1]], rel=0.001)


def test_memory_does_not_grow_with_the_flows_that_have_ended(run: Simulator) -> None:
    def peak(flows: int) -> int:
        done = run(listed(run, [(index % 2, 1 - index % 2, 100, 10 * index) for index in range(flows)], 2))
        assert own(done)["flows"] == flows and own(done)["connections"] < 20
        return done.build["peak_memory_kib"]
    assert peak(100_000) < peak(1000) + 1024


def test_fct_txt_has_the_columns_and_the_clock_of_its_dialect(run: Simulator) -> None:
    def lines(done: Run) -> list[list[str]]:
        return [line.split() for line in (done.out / "fct.txt").read_text().splitlines()]
    done = run(listed(run, [(2, 1, 900_000, 0), (2, 1, 10, 5)]))
    assert [line[:6] for line in lines(done)] == [["0b000201", "0b000101", "10001", "100", "10", "2000005000"],
                                                  ["0b000201", "0b000101", "10000", "100", "900000", "2000000000"]]
    assert lines(done)[1][6:] == [f"{column(done, name)[0]:.0f}" for name in ["completion_ns", "alone_ns"]]
    conweave = from_file(run, "1\n3 0 3 10 2.5", origin="2499ms")
    assert lines(run(conweave))[0][:2] == ["3", "0"] and column(run(conweave), "start_ns") == [1e6]
    assert lines(run(conweave, "traffic.t.fct_format=hpcc"))[0][:2] == ["0b000301", "0b000001"]


def test_a_lists_priority_group_holds_unless_a_class_is_given(run: Simulator) -> None:
    for setting, priority in [("none", 3), ("160", 5)]:
        done = run(listed(run, [(0, 1, 100_000, 0)]), f"traffic.t.traffic_class={setting}")
        assert f"host0.nic.send_buffer.priority{priority}" in done.results["queues"]["peak_bytes"]
        assert column(done, "priority") == [priority]


CHAIN = """Nodes 3\nConnections 3\nTriggers 2
0->1 id 7 start 5 size 100000 send_done_trigger 1 recv_done_trigger 2
0->2 id 8 trigger 1 size 10\n1->2 id 9 trigger 2 size 10\ntrigger id 1 oneshot\ntrigger id 2 oneshot"""


def test_triggers_fire_at_the_senders_and_the_receivers_completion(run: Simulator) -> None:
    done = run("link.latency = '5us'\n" + from_file(run, CHAIN, start_unit="us", hosts=["host3", "host0", "host1"]))
    first, after_sent, after_received = column(done, "start_ns")
    assert [(row["id"], row["from"]) for row in rows(done)] == [("7", "host3"), ("8", "host3"), ("9", "host0")]
    assert first == 5000 and after_sent == pytest.approx(first + column(done, "completion_ns")[0])
    assert after_sent - after_received == pytest.approx(2 * 5000, rel=0.1)
    assert column(run(from_file(run, CHAIN, start_unit="ps")), "start_ns")[0] == 0.005


def test_a_goal_schedule_lasts_until_its_last_computation(run: Simulator) -> None:
    done = run(from_file(run, "num_ranks 2\nrank 0 {\n" + "send 100b to 1\n" * 200 + "}\nrank 1 {\n"
                         + "recv 100b from 0\n" * 199 + "a: recv 100b from 0\nb: calc 900000\nb requires a\n}"))
    assert own(done)["flows"] == 200 and done.total("rnr_nak_retry_err") == 0
    assert own(done)["duration_ns"] == pytest.approx(900_000 + own(done)["completion_ns"]["max"], abs=3000)


def test_a_failed_flow_fails_the_run_and_those_that_wait_for_it(run: Simulator) -> None:
    scenario = from_file(run, CHAIN, start_unit="us", retry_count=0) + fault("link_down", from_="host1", start="8us")
    done = run(scenario, status=1)
    assert own(done)["errors"] == {"IBV_WC_RETRY_EXC_ERR": 1, "never_started": 2} and "failed is 3" in done.stderr
    assert [(row["slowdown"], row["status"]) for row in rows(done)] == [("", "IBV_WC_RETRY_EXC_ERR")]
    nothing = run(scenario + '[expect]\n"traffic.t.failed" = 3\n"traffic.t.slowdown.max" = { max = 2 }', status=1)
    assert nothing.stderr.count("FAILED") == 1 and "nothing was measured" in nothing.stderr


def test_timeout_and_retry_count_decide_when_a_flow_fails(run: Simulator) -> None:
    for timeout, retries in [(17, 0), (18, 2)]:
        done = run("nic.ack_timer = 'exact'\n" + listed(run, [(0, 1, 10, 0)], timeout=timeout, retry_count=retries)
                   + fault("drop"), status=1)
        assert column(done, "completion_ns") == [pytest.approx((retries + 1) * 4096 * 2 ** timeout, rel=0.01)]


def test_flows_that_can_never_end_are_a_deadlock(run: Simulator) -> None:
    done = run("switch.mtu = '1500B'\n" + listed(run, [(0, 1, 5000, 0)], timeout=0), status=3)
    assert 'traffic "t" waits for its flows to end' in done.stderr


def test_other_flows_go_on_when_one_host_is_cut_off(run: Simulator) -> None:
    done = run(drawn(retry_count=0) + fault("link_down", from_="host1", start="100us"), status=1)
    spared = [row["status"] for row in rows(done) if "host1" not in (row["from"], row["to"])]
    assert set(spared) == {"IBV_WC_SUCCESS"} and own(done)["failed"] > 20 and own(done)["wrong_flows"] == 0
    assert own(done)["failed"] + own(done)["flows"] == own(run(drawn()))["flows"]


def test_its_files_follow_the_rules_of_the_folder(tmp_path: Path) -> None:
    def status(text: str) -> int:
        (tmp_path / "s.toml").write_text(text)
        return command("run", "s.toml", "--out", "out", folder=tmp_path).returncode
    out = tmp_path / "out"
    assert status(drawn(duration="50us") + drawn(name="u", duration="50us").partition("\n")[2]) == 0
    lines = {name: len((out / name).read_text().splitlines()) for name in ["fct.txt", "t.flows.csv", "u.flows.csv"]}
    assert lines["fct.txt"] == lines["t.flows.csv"] + lines["u.flows.csv"] - 2
    results = (out / "results.json").read_bytes()
    assert command("run", out / "config.toml", "--out", out).returncode == 0
    assert (out / "results.json").read_bytes() == results
    (out / "fct.txt").write_text("mine")
    assert status(drawn(duration="50us")) == 2 and status(flow(count=1)) == 0
    assert not list(out.glob("*.csv")) and (out / "fct.txt").read_text() == "mine"


def test_the_page_draws_slowdown_over_size(run: Simulator, browser: Chromium) -> None:
    name = '<img src=x onerror="alert(1)">, é'
    done = run(drawn(name=name))
    page, groups = browser.open(done.out), done.results["traffic"][name]["by_size"]
    assert f"Traffic {name}" in page.text and len(rows(done, name)) == sum(group["flows"] for group in groups)
    for statistic in ["p50", "p99"]:
        assert [(point["x"], point["y"]) for point in page.series("Slowdown by size")[statistic]] == [
            (group["bytes"] / group["flows"], group["slowdown"][statistic]) for group in groups]


def test_a_sweep_draws_both_kinds_keeps_the_files_and_sees_a_new_cdf(tmp_path: Path, browser: Chromium) -> None:
    def sweep(*words: str) -> str:
        done = command("sweep", "s.toml", "--vary", "traffic.t.load=0.2,0.6", *words, folder=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout
    (tmp_path / "sizes").write_text("0 0\n9000 100")
    (tmp_path / "s.toml").write_text(drawn(cdf="sizes", duration="50us")
                                     + table("collective", name="c", op="all_reduce", size="64KiB"))
    for shard in "12":
        printed = sweep("--shard", f"{shard}/2", "--out", shard)
    assert command("merge", "1", "2", "--out", "all", folder=tmp_path).returncode == 0
    assert len(list(tmp_path.glob("all/points/*/t.flows.csv"))) == len(list(tmp_path.glob("all/points/*/fct.txt"))) == 2
    page = browser.open(tmp_path / "all")
    assert len(page.chart("Slowdown by size, 99th")["sets"]) == 2 and "by_size" not in printed
    light, heavy = page.series("Bus bandwidth")[""]
    assert light > heavy and page.series("P99 slowdown")[""][1] > 1.5
    (tmp_path / "sizes").write_text("0 0\n90000 100")
    sweep("--out", "1")
    assert len({json.loads(file.read_text())["traffic"]["t"]["flows"]
                for file in tmp_path.glob("[1a]*/points/*/results.json")}) == 4


def test_the_extremes_of_a_distribution_may_be_expected_by_dotted_keys(run: Simulator) -> None:
    expected = "[expect]\ntraffic.t.slowdown.max = 99\ntraffic.t.completion_ns.min = 1"
    errors = run(listed(run, [(0, 1, 1000, 0)]) + expected, status=1).stderr
    assert "traffic.t.slowdown.max" in errors and "traffic.t.completion_ns.min" in errors
    assert "no such result" not in errors
