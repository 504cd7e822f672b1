"""Where its estimates are close, `run` tries the likeliest reliefs before it names a bottleneck."""

import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import RELEASE, Run, Simulator, command, fault, flow, table
from pytest import approx


def rivals(length: int = 1) -> str:
    """The responses of one flow fill a wire, and the other has little outstanding. Its estimate prefers `depth`."""
    return (flow(name="rpc", op="send", size="256B", response="4KiB", depth=64, qps=2, count=6000 * length)
            + flow(pattern="permutation", size="1KiB", depth=4, count=3000 * length))


def gains(done: Run) -> dict[str, float]:
    return {trial["name"]: trial["gain"] for trial in done.flow()["trials"]}


def test_trials_overrule_an_estimate_and_change_nothing_else(run: Simulator) -> None:
    tried, estimated = run(rivals()), run(rivals(), "verdict.trials=0")
    assert (tried.flow()["bottleneck"], estimated.flow()["bottleneck"]) == ("host1.wire", "flow.f.depth")
    assert gains(tried) == {name: approx(run(rivals(), setting, "verdict.trials=0").goodput() / tried.goodput() - 1)
                            for name, setting in (("host1.wire", "link.rate=200Gbps"),
                                                  ("flow.f.depth", "flow.f.depth=8"))}
    assert gains(tried)["host1.wire"] > 2 * gains(tried)["flow.f.depth"]
    said = "relieving host1.wire gains {host1.wire}, flow.f.depth {flow.f.depth}"
    for name, gain in gains(tried).items():
        said = said.replace("{" + name + "}", f"{gain:.0%}")
    assert said + "\n" in tried.stdout and said in (tried.out / "report.html").read_text()

    results = tried.results
    for key in ("trials", "trials_shortened_by"):
        del results["flows"]["f"][key]
    results["flows"]["f"] |= {key: estimated.flow()[key] for key in ("bottleneck", "bottleneck_utilisation")}
    assert results == estimated.results


def test_no_more_limits_are_tried_than_asked_for(run: Simulator) -> None:
    assert list(gains(run(rivals(), "verdict.trials=1"))) == ["flow.f.depth"]


@pytest.mark.parametrize("scenario", [flow(), flow(size="64B", depth=1), "pcie.lanes = 4\n" + flow()],
                         ids=["wire", "depth", "pcie"])
def test_a_clear_case_is_not_tried(run: Simulator, scenario: str) -> None:
    assert "trials" not in run(scenario).flow()


def test_limits_that_are_equally_tight_are_tried_together(run: Simulator) -> None:
    done = run('profile = "cx5"\nhost.host1.pcie.tags = 8\n'
               + flow(op="read", pattern="all_to_all", count=None, duration="200us", warmup="50us"))
    joint = [trial for trial in done.flow()["trials"] if "gain_alone" in trial]
    assert {trial["name"] for trial in joint} == {"host0.wire", "host1.pcie.up"}
    assert all(trial["gain_alone"] < 0.1 and trial["gain"] > 2 * gains(done)["host1.pcie.tags"] for trial in joint)
    assert done.flow()["bottleneck"] == "host0.wire" and "% jointly" in done.stdout


def test_a_long_run_is_tried_at_a_fraction_of_its_length(run: Simulator) -> None:
    done = run(rivals(20))
    divisor = done.flow()["trials_shortened_by"]
    assert 40_000 < done.total("tx_packets_phy") / divisor <= 50_000 and f"at 1/{divisor} of the length" in done.stdout
    whole = run(rivals(20), "link.rate=200Gbps", "verdict.trials=0").goodput() / done.goodput() - 1
    assert done.flow()["bottleneck"] == "host1.wire" and gains(done)["host1.wire"] == approx(whole, rel=0.05)


def test_a_shortened_run_that_is_unlike_the_whole_decides_nothing(run: Simulator) -> None:
    """A rival with one long message cannot be shortened, and would then last for all of the other flow's time."""
    scenario = flow(name="rival", size="256MiB", count=1, depth=1) + flow(size="4KiB", depth=4, count=100_000)
    assert "trials" in run(scenario, "flow.rival.size=1MiB", "flow.rival.count=256", "flow.rival.depth=2").flow()
    assert "trials" not in run(scenario).flow()


def test_a_run_with_faults_is_tried_only_whole(run: Simulator) -> None:
    late = fault("drop", start="10s")
    assert "trials" in run(rivals() + late).flow() and "trials" not in run(rivals(4) + late).flow()


@pytest.mark.parametrize("more, settings, reason", [
    (table("program", command="echo once >> ran.txt"), [], "other traffic"),
    (table("generator", count=5), [], "other traffic"),
    ("", ["hosts=33", "flow.f.from=host0,host1", "flow.f.to=host0,host1"], "32 hosts"),
    ("", ["flow.rpc.qps=1024"], "1024 QPs")], ids=["program", "generator", "hosts", "qps"])
def test_what_is_costly_or_acts_outside_is_run_once(run: Simulator, more: str, settings: list[str],
                                                    reason: str) -> None:
    done = run(rivals() + more, *settings, "verdict.trials=6")
    assert "trials" not in done.flow() and reason in done.results["unused_settings"]["verdict.trials"]
    assert "program" not in more or (run.folder / "ran.txt").read_text() == "once\n"


def test_every_way_to_run_a_scenario_gives_the_same_verdict(run: Simulator, tmp_path: Path) -> None:
    first = run(rivals())
    assert run(first.out / "config.toml").results == first.results
    assert run(rivals(), "lockstep=true", record="pcap,timeline").flow() == first.flow()
    file = tmp_path / "scenario.toml"
    assert command("sweep", file, "--vary", "flow.f.depth=4,8", "--out", tmp_path / "sweep").returncode == 0
    assert len(list(csv.DictReader((tmp_path / "sweep/sweep.csv").open()))) == 2
    points = [json.loads(path.read_text()) for path in (tmp_path / "sweep").rglob("results.json")]
    assert first.flow() in [point["flows"]["f"] for point in points]
    for word, ending in (("run", "relieving host1.wire gains"), ("explain", "quick verdict  host1.wire")):
        piped = subprocess.run([RELEASE, word, "/dev/stdin"], input=rivals(), capture_output=True, text=True)
        assert piped.returncode == 0 and ending in piped.stdout.split('flow "f"')[1]


def children_of(process: int) -> list[int]:
    try:
        return [int(word) for word in Path(f"/proc/{process}/task/{process}/children").read_text().split()]
    except OSError:
        return []


def is_running(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("victim, number, status", [("run", signal.SIGINT, 130), ("run", signal.SIGKILL, -9),
                                                    ("standby", signal.SIGKILL, 0)])
def test_no_process_outlives_a_run_and_a_run_outlives_its_trials(tmp_path: Path, victim: str, number: int,
                                                                 status: int) -> None:
    (tmp_path / "s.toml").write_text(rivals(40))
    process = subprocess.Popen([RELEASE, "run", tmp_path / "s.toml"], stdout=subprocess.PIPE, text=True)
    while not (standby := children_of(process.pid)):
        assert process.poll() is None
    os.kill(process.pid if victim == "run" else standby[0], number)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == status and ("flow.f.depth, at" in printed) == (status == 0)
    deadline = time.monotonic() + 30
    while is_running(standby[0]):
        assert time.monotonic() < deadline
