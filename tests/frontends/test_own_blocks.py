"""The examples of blocks and verbs, and the tutorial, built against the installed package as a user would."""

import csv
import json
import re
import struct
from pathlib import Path
from typing import Any

import pytest
from conftest import ROOT, Run, Simulator, call, command, example, fault, flow, shared, table
from scapy.utils import RawPcapReader
from test_close_calls import rivals
from test_timelines import waves_of

Rows = list[dict[str, str]]


def sweep(program: Path, scenario: Path, out: Path, *options: str) -> Rows:
    call(program, "sweep", scenario, *options, "--out", out, folder=out.parent)
    return list(csv.DictReader((out / "sweep.csv").open()))


def stage(subject: Any, name: str) -> Any:
    return next(each for each in subject["stages"] if each["name"] == name)


def pulses(done: Run, signal: str) -> set[int]:
    """The picoseconds for which a signal of host0 stays above zero."""
    lengths, rose = set(), None
    for time, level in waves_of(done)[0]["host0." + signal]:
        if level == 0 and rose is not None:
            lengths.add(time - rose)
        rose = None if level == 0 else time if rose is None else rose
    return lengths


def test_timely_keeps_the_link_full_and_the_queue_short(examples: Path, tmp_path: Path) -> None:
    paused, timely, timid = sweep(examples / "build/timely", examples / "incast.toml", tmp_path / "a", "--vary",
                                  "nic.congestion_control=none,timely") + sweep(
        examples / "build/timely", examples / "incast.toml", tmp_path / "b", "--set", "nic.congestion_control=timely",
        "--vary", "nic.timely_beta=0")
    probe, cuts = "flows.probe.latency_ns.p99", "hosts.host1.counters.timely_cuts"
    assert float(timely["flows.incast.goodput_gbps"]) > 95 and float(timely["flows.incast.fairness"]) > 0.9
    assert float(paused[probe]) > 500_000 and float(timely[probe]) < 50_000
    assert int(paused[cuts]) == 0 < int(timely[cuts])
    # Without cuts, only the eight windows of 256 KiB bound the queue.
    assert float(timid[probe]) == pytest.approx(8 * 256 * 1024 * 8 / 98, rel=0.05)


def test_a_run_with_a_block_of_ones_own_is_made_once(examples: Path, run: Simulator) -> None:
    """The block may write files, which the trials of a close call would write over."""
    timely = examples / "build/timely"
    assert "trials" in run(rivals(), program=timely).flow()["close_call"]
    own = run(rivals(), "nic.congestion_control=timely", "nic.timely_beta=0", program=timely)
    assert own.flow()["bottleneck"] == "flow.f.depth" and "your own block" in own.flow()["close_call"]["unsettled"]


def test_a_blocks_parameters_and_counters_are_like_any_others(examples: Path, run: Simulator) -> None:
    timely = examples / "build/timely"
    assert "nic.timely_low = 10us" in call(timely, "params", folder=examples)
    assert "timely_cuts" in call(timely, "params", "--counters", folder=examples)
    scenario = flow(count=100) + '[expect]\n"hosts.host0.counters.timely_cuts" = { min = 1 }\n'
    chosen = run(scenario, "host.host0.nic.congestion_control=timely", "nic.timely_low=0us", "nic.timely_high=500ns",
                 program=timely)
    assert (chosen.config["nic"]["timely_high"], chosen.results.get("unused_settings", {})) == ("500ns", {})
    assert "timely_cuts" in (chosen.out / "report.html").read_text()
    assert run(chosen.out / "config.toml", program=timely).results == chosen.results
    idle = run(scenario, "nic.timely_high=500ns", program=timely, status=1)
    assert idle.results["unused_settings"] == {"nic.timely_high": "nic.congestion_control is none"}
    assert "allowed: 0 to 1" in run(scenario, "nic.timely_beta=2", program=timely, status=2).stderr


def test_adaptive_moderation_spares_a_busy_cq_and_leaves_a_quiet_one(examples: Path, tmp_path: Path) -> None:
    fixed, adaptive = sweep(examples / "build/adaptive_moderation", examples / "events.toml", tmp_path / "out",
                            "--vary", "nic.moderation=count_or_period,adaptive")
    assert float(fixed["flows.busy.events_per_s"]) == pytest.approx(200_000, rel=0.02)
    assert float(adaptive["flows.busy.events_per_s"]) == pytest.approx(1 / 20e-6, rel=0.05)
    assert float(adaptive["flows.busy.delivery_ns.p99"]) < 20_000 + float(fixed["flows.busy.delivery_ns.p99"])
    assert float(adaptive["flows.quiet.delivery_ns.p99"]) <= float(fixed["flows.quiet.delivery_ns.p99"])


@pytest.mark.parametrize("program, name", [("clocked_pacer", "clocked"), ("rtl/rtl", "rtl")])
@pytest.mark.parametrize("gbps, size, duration", [(0.05, 200, "8ms"), (7, 1500, "2ms"), (60, 9000, "1ms")])
def test_a_users_limiter_holds_its_rate(examples: Path, run: Simulator, program: str, name: str, gbps: float, size: int,
                                        duration: str) -> None:
    scenario = flow(transport="raw", op="send", size=f"{size}B", rate_limit=f"{gbps}Gbps", count=None, depth=16,
                    max_burst=f"{size}B", warmup="200us", duration=duration)
    done = run(scenario, f"nic.rate_limiter={name}", program=examples / "build" / program)
    assert done.goodput() == pytest.approx(gbps, rel=0.01)
    assert done.flow()["bottleneck"] == "flow.f.rate_limit"


def test_the_clocked_pacer_has_a_clock_of_its_own(examples: Path, run: Simulator) -> None:
    done = run(examples / "paced.toml", "nic.rate_limiter=clocked", "nic.clocked_tick=100",
               program=examples / "build/clocked_pacer")
    assert done.counters(0)["clocked_ticks"] == pytest.approx(done.flow("slow")["duration_ns"] / 100, rel=0.1)
    assert done.counters(1)["clocked_ticks"] == 0


def test_a_clocked_block_that_is_idle_changes_no_trace(examples: Path) -> None:
    done = command("trace", "check", ROOT / "traces/rc_recovery.toml", ROOT / "traces/rss.toml", "--set",
                   "nic.rate_limiter=clocked", program=examples / "build/clocked_pacer")
    assert (done.returncode, done.stdout.count("matches")) == (0, 2), done.stdout + done.stderr


def steered(run: Simulator, examples: Path, scenario: str, unit: str) -> list[str]:
    """The queue and the hash of each frame."""
    folder = run.folder / unit
    folder.mkdir()
    (folder / "s.toml").write_text(scenario)
    call(examples / "build/rtl/rtl", "trace", "update", "s.toml", "--set", f"nic.rss={unit}", folder=folder)
    return re.findall(r"steer (qp=\S+ hash=\S+ fields=\S+)", (folder / "traces/s.trace").read_text())


def test_the_rtl_hash_steers_the_sample_captures_as_the_built_in_does(examples: Path, run: Simulator) -> None:
    captures = sorted(shared("data/traffic").glob("*.pcap*"))
    scenario = "[eth]\nqueues = 7\n" + "".join(
        table("replay", name=f"r{index}", file=str(file), rate="1Mpps") for index, file in enumerate(captures))
    built_in = steered(run, examples, scenario, "toeplitz")
    assert steered(run, examples, scenario, "rtl") == built_in
    assert len(built_in) >= sum(len(list(RawPcapReader(str(file)))) for file in captures)
    assert len({line.split()[0] for line in built_in}) == 7


def test_the_rtl_hash_works_on_several_frames_at_once(examples: Path, run: Simulator) -> None:
    # Frames come every 6.7 ns, which is less than the ten cycles that each is inside.
    scenario = "[eth]\nqueues = 8\n" + table("generator", name="g", rate="148Mpps", count=500, flows=400)
    assert steered(run, examples, scenario, "rtl") == steered(run, examples, scenario, "toeplitz")
    done = run(scenario, "nic.rss=rtl", record="vcd", program=examples / "build/rtl/rtl")
    assert done.counters(0)["rss_unit_busy_ns"] == 500
    assert max(pulses(done, "nic_rss_in_flight")) > 400 * 6700


def test_the_cycles_of_the_rtl_show_in_the_stages_and_the_waveforms(examples: Path, run: Simulator) -> None:
    rtl = examples / "build/rtl/rtl"
    scenario = table("generator", name="g", rate="1Mpps", count=50) + flow(
        transport="raw", op="send", size="100B", rate_limit="1Gbps", count=50)
    built_in = run(scenario, "nic.rss_cycles=0", program=rtl)
    done = run(scenario, "nic.rss=rtl", "nic.rate_limiter=rtl", record="vcd", program=rtl)
    steering = [stage(each.ethernet(), "steering")["service_cycles"] for each in (built_in, done)]
    assert steering[1] - steering[0] == pytest.approx(10)
    assert stage(done.flow(), "pacing")["service_cycles"] == pytest.approx(3)
    assert (pulses(done, "nic_rss_busy"), pulses(done, "nic_pacing_busy")) == ({1000}, {3000})
    # A request may wait up to a cycle for the next edge.
    assert all(10_000 <= length < 11_000 for length in pulses(done, "nic_rss_in_flight"))
    assert all(3000 <= length < 4000 for length in pulses(done, "nic_pacing_in_flight"))


@pytest.mark.parametrize("verb", ["write_then_flag", "write_with_flag"])
def test_each_flag_follows_its_write_on_the_wire(examples: Path, run: Simulator, verb: str) -> None:
    done = run(flow(verb=verb, size="5000B", count=40, post_list=3, signal_every=2), record="pcap",
               program=examples / "build/write_with_flag")
    frames = [frame for frame, _ in RawPcapReader(str(done.out / "host0.pcap")) if frame[42] != 0x11]  # no ACKs
    assert [frame[42] for frame in frames] == [0x06, 0x08, 0x0a] * 40  # WRITE first, last and only
    assert [struct.unpack_from("<I", frame, 70)[0] for frame in frames[2::3]] == list(range(1, 41))
    assert (done.flow()["messages"], done.flow()["bytes"], done.flow()["wrong_messages"]) == (40, 200_000, 0)
    assert done.counters(0)["flag_wqes"] == (40 if verb == "write_with_flag" else 0)


@pytest.mark.parametrize("verb", ["write_then_flag", "write_with_flag"])
def test_a_users_verb_recovers_from_loss_and_fails_like_any_other(examples: Path, run: Simulator, verb: str) -> None:
    program = examples / "build/write_with_flag"
    lossy = run(flow(verb=verb, size="6KiB", count=600, qps=3, timeout=5), "link.loss=0.02", program=program)
    assert lossy.counters(0)["retransmitted_packets"] > 0
    assert (lossy.counters(1)["rx_write_requests"], lossy.flow()["status"]) == (1200, {"IBV_WC_SUCCESS": 600})
    dead = run(flow(verb=verb, count=100, timeout=5) + fault("link_down", start="30us"), program=program, status=1)
    assert sum(dead.flow()["status"].values()) == 100 and dead.flow()["status"]["IBV_WC_RETRY_EXC_ERR"] == 1
    assert "allowed: op" in run(flow(verb=verb, op="send"), program=program, status=2).stderr


def test_the_study_of_a_write_with_its_flag_says_what_it_measures(examples: Path, tmp_path: Path) -> None:
    rows = sweep(examples / "build/write_with_flag", examples / "flag.toml", tmp_path / "out", "--vary",
                 "flow.put.depth=1,64", "--vary", "flow.put.verb=write_then_flag,write_with_flag")

    def bus(row: dict[str, str]) -> float:
        return sum(float(value or 0) for key, value in row.items() if key.startswith("hosts.host0.pcie_bytes_per_mes"))

    page = (ROOT / "docs/verbs.md").read_text()
    for label, figure, pair in [
            ("Delivery", lambda row: f"{float(row['flows.put.delivery_ns.p50']):,.0f}", rows[:2]),
            ("Rate", lambda row: f"{float(row['flows.put.rate_mpps']):.2f}", rows[2:]),
            ("CPU cycles", lambda row: f"{float(row['flows.put.cpu_cycles_per_message']):.0f}", rows[2:]),
            ("PCIe bytes", lambda row: f"{bus(row):.0f}", rows[2:])]:
        line = next(line for line in page.splitlines() if line.startswith("| " + label))
        assert line.endswith(f"| {figure(pair[0])} | {figure(pair[1])} |"), [figure(row) for row in rows]


def test_the_tutorial_works_as_it_is_written(prefix: Path, tmp_path: Path) -> None:
    page = (ROOT / "docs/tutorial.md").read_text()
    for name, language in ("tenants.toml", "toml"), ("fair.cpp", "cpp"), ("CMakeLists.txt", "cmake"):
        (tmp_path / name).write_text(re.search(rf"```{language}\n(.*?)```", page, re.S)[1])
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)[1:]).splitlines():
        call("bash", "-ec", line.replace("~/.local", json.dumps(str(prefix))), folder=tmp_path)
    rows = {(row["flow.greedy.qps"], row["nic.scheduler"]): round(float(row["flows.modest.goodput_gbps"]))
            for row in csv.DictReader((tmp_path / "tenants/sweep.csv").open())}
    for qps in 1, 4, 16:
        assert (rows[str(qps), "deficit"], rows[str(qps), "fair"]) == (round(98 / (1 + qps)), 49)
        assert f"| {qps} | {rows[str(qps), 'deficit']} | 49 |" in page
    assert "fair_turns" in (tmp_path / "tenants/report.html").read_text()


BROKEN = """#include <rnicsim/blocks.h>
using namespace rnicsim;
struct Lost final : nic::RssUnit {
    void set_table(std::uint32_t, std::span<const std::uint32_t>) override {}
    void look_up(const nic::RssRequest&) override { answer({0, 7, std::nullopt}); }
};
struct Mute final : nic::RateLimiter {
    void set_limit(std::uint32_t, const nic::RateLimit&, Time) override {}
    void remove(std::uint32_t) override {}
    Time release_time(std::uint32_t, Time) override { return never; }
    std::optional<Timing> charge(std::uint32_t, Bytes, Time) override { return {}; }
};
RNICSIM_REGISTER(Lost, "lost");
RNICSIM_REGISTER(Mute, "mute");
static const Registration<Mute> again{getenv("NAME") != nullptr ? getenv("NAME") : "other"};
"""


def test_a_block_that_breaks_its_contract_is_named(prefix: Path, run: Simulator,
                                                   monkeypatch: pytest.MonkeyPatch) -> None:
    (run.folder / "broken.cpp").write_text(BROKEN)
    (run.folder / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.25)\nproject(b CXX)\n"
                                               "find_package(rnicsim REQUIRED)\nrnicsim_add_simulator(b broken.cpp)\n")
    call("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", folder=run.folder)
    call("cmake", "--build", "build", folder=run.folder)
    program = run.folder / "build/b"
    assert "host0: the RSS unit lost chose queue 0x7, which is not in the indirection table" in run(
        example("rss"), "nic.rss=lost", program=program, status=1).stderr
    paced = flow(transport="raw", op="send", size="100B", rate_limit="1Gbps")
    assert "host0: the rate limiter mute has put off" in run(paced, "nic.rate_limiter=mute", program=program,
                                                             status=3).stderr
    monkeypatch.setenv("NAME", "burst")
    assert "there already is a rate limiter called burst" in run(paced, program=program, status=1).stderr
