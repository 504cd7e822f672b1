"""Debian's perftest, verbs utilities, UCX and libfabric, unmodified."""

import re
from itertools import islice
from pathlib import Path

import pytest
from conftest import ROOT, Simulator, command, fault, flow, table
from programs import ProgramRun, execute, pair, repeat


def twice(folder: Path, *commands: str) -> ProgramRun:
    """Runs them twice, and checks that all output, results and captures are the same.

    One run in which noise was taken for computation may be made again."""
    runs = (execute(folder, *commands, settings=("record.snap_length=96B",), record="pcap") for _ in range(3))
    uncharged = list(islice((run for run in runs if run.config["exec"]["computation"] == "measured"), 2))
    assert len(uncharged) == 2, "two runs of three were charged for computation"
    first, second = uncharged
    ours, theirs = first.files(), second.files()
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
    assert first.stdout.replace(first.out.name, second.out.name) == second.stdout
    return first


def test_the_device_is_listed_and_described(tmp_path: Path) -> None:
    assert re.search(r"rnicsim0\s+02007ffffe010001", twice(tmp_path, "ibv_devices").output(0))
    described = twice(tmp_path, "ibv_devinfo -v").output(0)
    for fact in [r"state:\s+PORT_ACTIVE", r"link_layer:\s+Ethernet", r"::ffff:127\.1\.0\.1, RoCE v2",
                 r"vendor_part_id:\s+4123", r"qp_rate_limit_max:\s+100000000kbps", r"max_qp:\s+262144"]:
        assert re.search(fact, described), fact


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong_polls_or_sleeps_and_checks_its_data(tmp_path: Path, kind: str) -> None:
    times = []
    for option in ["", "-e"]:
        done = twice(tmp_path, *pair(f"ibv_{kind}_pingpong -g 0 -n 48 -c {option}"))
        assert "invalid data" not in done.stdout
        assert done.counters(0)["interrupts"] > 0
        times.append(float(re.findall(r"48 iters in .* = ([\d.]+) usec/iter", done.output())[0]))
    assert 0 < times[0] < times[1] < 20


def test_rping_validates_what_it_reads_and_writes(tmp_path: Path) -> None:
    done = twice(tmp_path, "rping -s -V -C 20", "rping -c -a host0 -V -v -C 20")
    assert len(re.findall("^ping data: rdma-ping-", done.output(), re.MULTILINE)) == 20


def test_a_connection_to_a_host_where_nobody_listens_is_rejected(tmp_path: Path) -> None:
    assert "RDMA_CM_EVENT_REJECTED, error 8" in execute(tmp_path, "true", "rping -c -a 127.1.0.1", status=1).stderr


def test_ucmatose_transfers_over_many_connections(tmp_path: Path) -> None:
    done = twice(tmp_path, "ucmatose -c 4", "ucmatose -c 4 -s host0")
    assert all("test complete\nreturn status 0" in done.output(host) for host in [0, 1])


def test_cmtime_times_its_connections_against_a_server_that_never_exits(tmp_path: Path) -> None:
    done = twice(tmp_path, "cmtime &", "cmtime -s host0 -c 20")
    assert float(re.findall(r"^connect +: +([\d.]+)", done.output(), re.MULTILINE)[0]) > 0


OPTIONS = {
    "write_bw": ["-a", "-b", "-q 3", "-R", "-s 64 -I 64"],
    "send_bw": ["-a", "-b", "-q 3", "-R", "-s 64 -I 64", "-e", "--use-srq", "-c UD -s 2048"],
    "read_bw": ["-a", "-b", "-q 3", "-R", "-e"],
    "atomic_bw": ["-A CMP_AND_SWAP", "-b", "-q 3", "-R", "-e"],
    "write_lat": ["-a", "-R", "-I 0"],
    "send_lat": ["-a", "-R", "-I 0", "-e", "--use-srq", "-c UC"],
    "read_lat": ["-a", "-R", "-e"],
    "atomic_lat": ["-A FETCH_AND_ADD", "-R", "-e"],
}


@pytest.mark.parametrize("tool, option", [(tool, option) for tool in OPTIONS for option in OPTIONS[tool]])
def test_perftest_prints_its_table_the_same_each_time(tmp_path: Path, tool: str, option: str) -> None:
    count = 5 if option == "-a" else 20
    done = twice(tmp_path, *pair(f"ib_{tool} -n {count} {option}" + " --report_gbits" * tool.endswith("bw")))
    rows = done.rows()
    assert [row[1] for row in rows] == [count * 3 if option == "-q 3" else count] * (23 if option == "-a" else 1)
    for size, _, *figures in rows:
        if tool.endswith("lat"):
            on_the_wire = size * 8 / 100e3
            assert on_the_wire + 0.5 < figures[2] < 1.1 * on_the_wire + 10
        else:
            ceiling = 200 if option == "-b" else 100
            assert (0.8 * ceiling if size >= 65536 else 0) < figures[1] < ceiling


def test_inline_data_saves_a_read_and_sleeping_costs_an_interrupt(tmp_path: Path) -> None:
    inline, fetched, slept = (execute(tmp_path, *pair("ib_send_lat -n 20 " + option)).rows()[0][4]
                              for option in ["", "-I 0", "-e"])
    assert inline + 0.2 < fetched < slept


@pytest.mark.parametrize("op", ["write", "read", "send"])
@pytest.mark.parametrize("settings", [(), ("pcie.lanes=4",)], ids=["link", "x4"])
def test_bandwidth_agrees_with_the_scenario(run: Simulator, tmp_path: Path, op: str, settings: tuple[str, ...]) -> None:
    [[_, _, _, gbps, _]] = execute(tmp_path, *pair(f"ib_{op}_bw -n 300 --report_gbits"), settings=settings).rows()
    assert gbps == pytest.approx(run(flow(op=op, count=300, relaxed_ordering=True), *settings).goodput(), rel=0.01)
    assert gbps < 63 if settings else gbps > 97


def test_the_rate_of_atomics_agrees_with_the_scenario(run: Simulator, tmp_path: Path) -> None:
    [[*_, mpps]] = execute(tmp_path, *pair("ib_atomic_bw -n 2000")).rows()
    assert mpps == pytest.approx(run(flow(op="fetch_add", size="8B", count=2000)).flow()["rate_mpps"], rel=0.01)


def test_raw_ethernet_bw_is_paced_by_the_nic(tmp_path: Path) -> None:
    macs = ["02:00:7f:01:00:01", "02:00:7f:01:00:02"]
    line = "raw_ethernet_bw -s 1024 -n 1000 -B {} -E {} "
    done = twice(tmp_path, line.format(*macs) + "--server",
                 line.format(*macs[::-1]) + "--client --rate_limit_type=PP --rate_units=M --rate_limit=1000")
    asked = 1000 * 8 * 1024e3  # perftest's conversion of its megabytes to kb/s
    assert done.rows()[0][4] * 1e6 * 1020 * 8 == pytest.approx(asked, rel=0.01)  # 4 of its 1024 B are the FCS
    assert done.counters(0)["rx_steered_packets"] == 1000
    assert {stage["name"]: stage["ns"] for stage in done.qp()["stages"]}["pacing"] > 0


@pytest.mark.parametrize("line", ["ib_send_lat -n 100 -s 3000", "ib_write_lat -n 100", "ib_read_bw -n 300"])
def test_skipping_empty_polls_changes_no_figure(tmp_path: Path, line: str) -> None:
    # Among the many polls that are run in full, the real machine's noise may be charged as computation.
    skipped, run_in_full = (execute(tmp_path, *pair(line),
                                    settings=(f"exec.skip_polls={skip}", "exec.computation=free"))
                            for skip in ["true", "false"])
    assert skipped.rows() == run_in_full.rows()
    assert skipped.build["kernel_events"] < run_in_full.build["kernel_events"]


def test_a_programs_computation_can_be_charged_for(tmp_path: Path) -> None:
    done = execute(tmp_path, *pair("ib_write_bw -s 8 -n 1000"), settings=("exec.call_cycles=30000",))
    assert done.rows()[0][4] == pytest.approx(0.1, rel=0.05)  # a post for each message, at 10 us


def test_faults_reach_programs(tmp_path: Path) -> None:
    done = execute(tmp_path, *pair("ib_write_bw -n 50"), scenario=fault("drop", nth=100, from_="host1"))
    assert done.fault()[1] == 1
    assert done.counters(1)["packet_seq_err"] == 1
    assert done.qp()["messages"] == 50


def test_a_scenario_takes_programs_and_expects_things_of_them(run: Simulator) -> None:
    tables = "".join(table("program", command=line) for line in pair("ib_write_bw -n 100"))
    first = run(tables + '[expect]\n"programs.1.qps.0.goodput_gbps" = { min = 97, max = 98.1 }')
    qp = first.results["programs"]["1"]["qps"]["0"]
    assert (qp["messages"], qp["bytes"]) == (100, 100 * 65536)
    assert sum(stage["ns"] for stage in qp["stages"]) == pytest.approx(qp["latency_ns"]["mean"])
    assert run(first.out / "config.toml").files() == first.files()
    assert "nothing was measured" in run(tables, "expect.programs.0.qps.0.messages=1", status=1).stderr


def test_a_trace_of_programs_can_be_kept_and_checked(tmp_path: Path) -> None:
    (tmp_path / "s.toml").write_text("".join(table("program", command=line) for line in pair("ib_write_lat -n 5")))
    steps = [["update"], ["check"], ["check", "--set", "pcie.lanes=4"]]
    assert [command("trace", *step, "s.toml", folder=tmp_path).returncode for step in steps] == [0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("test", ["tag_lat", "ucp_put_lat", "ucp_get"])
def test_ucx_runs_over_the_nic(tmp_path: Path, test: str) -> None:
    done = execute(tmp_path, "ucx_perftest", f"ucx_perftest host0 -t {test} -n 50 -w 5")
    assert 0.5 < float(re.findall(r"^Final: +50 +([\d.]+)", done.output(), re.MULTILINE)[0]) < 5
    assert done.counters(1)["tx_packets_phy"] >= 50
    assert repeat(done).results == done.results


def test_utilisation_and_timelines_cover_the_traffic_and_not_the_set_up(tmp_path: Path) -> None:
    done = execute(tmp_path, *pair("ib_write_bw -n 200"), record="timeline")
    assert done.results["utilisation"]["host1.wire"] > 0.98
    queues = done.results["queues"]
    span = queues["interval_ns"] * len(queues["peak_bytes"]["host1.nic.send_buffer.priority0"])
    assert span == pytest.approx(done.qp()["duration_ns"], rel=0.02)
    assert "payload_dma" in (done.out / "timeline.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("endpoint", ["msg", "rdm", "dgram"])
def test_libfabric_runs_over_the_nic(tmp_path: Path, endpoint: str) -> None:
    done = execute(tmp_path, *pair(f"fi_pingpong -p verbs -e {endpoint} -S 1024 -I 20 -c"))
    assert re.search(r"^1k +20 +=20", done.output(), re.MULTILINE)
    assert done.counters(1)["tx_packets_phy"] >= 20


def test_the_scenarios_in_the_docs_hold(run: Simulator) -> None:
    for page in ["programs.md", "programs-in-ci.md"]:
        [scenario] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        assert run(scenario).results["programs"]["client"]["duration_ns"] > 0
