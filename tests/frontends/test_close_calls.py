"""Where its estimates are close, `run` tries the likeliest reliefs before it names a bottleneck."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest
from conftest import RELEASE, Run, Simulator, command, fault, flow, table
from pytest import approx


def rivals(length: int = 1) -> str:
    """The responses of one flow fill a wire, and the other has little outstanding. Its estimate prefers `depth`."""
    return (flow(name="rpc", op="send", size="256B", response="4KiB", depth=64, qps=2, count=6000 * length)
            + flow(pattern="permutation", size="1KiB", depth=4, count=3000 * length))


def close_call(done: Run) -> Any:
    return done.flow().get("close_call", {})


def gains(done: Run) -> dict[str, float]:
    return {trial["name"]: trial["gain"] for trial in close_call(done)["trials"]}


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

    assert close_call(estimated) == {"contenders": close_call(tried)["contenders"], "unsettled": "verdict.trials is 0"}
    assert "among flow.f.depth, host1.wire, host0.cpu; not settled, since verdict.trials is 0" in estimated.stdout

    results = tried.results
    for key in ("bottleneck", "bottleneck_utilisation", "close_call"):
        results["flows"]["f"][key] = estimated.flow()[key]
    assert results == estimated.results


def test_no_more_limits_are_tried_than_asked_for(run: Simulator) -> None:
    assert list(gains(run(rivals(), "verdict.trials=1"))) == ["flow.f.depth"]


@pytest.mark.parametrize("scenario", [flow(), flow(size="64B", depth=1), "pcie.lanes = 4\n" + flow()],
                         ids=["wire", "depth", "pcie"])
def test_a_clear_case_is_not_tried(run: Simulator, scenario: str) -> None:
    assert "close_call" not in run(scenario).flow()


def test_limits_that_are_equally_tight_are_tried_together(run: Simulator) -> None:
    done = run('profile = "cx5"\nhost.host1.pcie.tags = 8\n'
               + flow(op="read", pattern="all_to_all", count=None, duration="200us", warmup="50us"))
    joint = [trial for trial in close_call(done)["trials"] if "gain_alone" in trial]
    assert {trial["name"] for trial in joint} == {"host0.wire", "host1.pcie.up"}
    assert all(trial["gain_alone"] < 0.1 and trial["gain"] > 2 * gains(done)["host1.pcie.tags"] for trial in joint)
    assert done.flow()["bottleneck"] == "host0.wire" and "% jointly" in done.stdout


def test_a_long_run_is_tried_at_a_fraction_of_its_length(run: Simulator) -> None:
    done = run(rivals(20))
    divisor = close_call(done)["shortened_by"]
    assert 40_000 < done.total("tx_packets_phy") / divisor <= 50_000 and f"at 1/{divisor} of the length" in done.stdout
    whole = run(rivals(20), "link.rate=200Gbps", "verdict.trials=0").goodput() / done.goodput() - 1
    assert done.flow()["bottleneck"] == "host1.wire" and gains(done)["host1.wire"] == approx(whole, rel=0.05)


def test_a_shortened_run_that_is_unlike_the_whole_decides_nothing(run: Simulator) -> None:
    """A rival with one long message cannot be shortened, and would then last for all of the other flow's time."""
    scenario = flow(name="rival", size="256MiB", count=1, depth=1) + flow(size="4KiB", depth=4, count=100_000)
    assert gains(run(scenario, "flow.rival.size=1MiB", "flow.rival.count=256", "flow.rival.depth=2"))
    assert "shorter run cannot stand" in close_call(run(scenario))["unsettled"]


def test_nor_does_one_that_leaves_a_flow_too_few_messages_for_more_depth(run: Simulator) -> None:
    ping = flow(from_="host2", to="host3", size="16KiB", depth=1, count=12)
    done = run("hosts = 4\n" + flow(name="bulk", count=40_000) + ping)
    assert done.flow()["bottleneck"] == "flow.f.depth" and "shorter run cannot" in close_call(done)["unsettled"]


def test_a_run_with_faults_is_tried_only_whole(run: Simulator) -> None:
    late = fault("drop", start="10s")
    assert gains(run(rivals() + late)) and "faults" in close_call(run(rivals(4) + late))["unsettled"]


@pytest.mark.parametrize("more, settings, reason", [
    (table("program", command="echo once >> ran.txt"), [], "other traffic"),
    (table("generator", count=5), [], "other traffic"),
    ("", ["hosts=128", "flow.f.from=host0,host1", "flow.f.to=host0,host1"], "too large"),
    ("", ["flow.f.region=1GiB"], "too large")], ids=["program", "generator", "hosts", "region"])
def test_what_is_costly_or_acts_outside_is_run_once(run: Simulator, more: str, settings: list[str],
                                                    reason: str) -> None:
    done = run(rivals() + more, *settings, "verdict.trials=6")
    assert reason in close_call(done)["unsettled"] == done.results["unused_settings"]["verdict.trials"]
    assert "program" not in more or (run.folder / "ran.txt").read_text() == "once\n"


def test_every_way_to_run_a_scenario_gives_the_same_verdict(run: Simulator, tmp_path: Path) -> None:
    first = run(rivals())
    assert run(first.out / "config.toml").results == first.results
    assert run(rivals(), "lockstep=true", record="pcap,timeline").flow() == first.flow()
    file = tmp_path / "scenario.toml"
    assert command("sweep", file, "--vary", "flow.f.depth=4,8", "--out", tmp_path / "sweep").returncode == 0
    assert "close_call" not in (tmp_path / "sweep/sweep.csv").read_text()
    points = [json.loads(path.read_text()) for path in (tmp_path / "sweep").rglob("results.json")]
    assert first.flow() in [point["flows"]["f"] for point in points]
    for word, ending in (("run", "relieving host1.wire gains"), ("explain", "quick verdict  host1.wire")):
        piped = subprocess.run([RELEASE, word, "/dev/stdin"], input=rivals(), capture_output=True, text=True)
        assert piped.returncode == 0 and ending in piped.stdout.split('flow "f"')[1]


def test_trials_use_the_profile_as_it_was_when_the_run_began(run: Simulator, tmp_path: Path) -> None:
    (profile := tmp_path / "mine.toml").write_text("pcie.lanes = 16\n")
    (tmp_path / "s.toml").write_text('profile = "mine.toml"\n' + rivals(20))
    process = subprocess.Popen([RELEASE, "run", tmp_path / "s.toml"], stdout=subprocess.PIPE, text=True)
    standby_of(process)
    profile.write_text("pcie.lanes = 1\n")
    assert "relieving host1.wire gains" in process.communicate(timeout=120)[0]


def test_a_closed_standard_output_is_still_an_error(tmp_path: Path) -> None:
    (tmp_path / "s.toml").write_text(rivals())
    done = subprocess.run([RELEASE, "run", tmp_path / "s.toml"], stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: os.close(1))
    assert done.returncode == 2 and "standard output cannot be written" in done.stderr


def standby_of(process: subprocess.Popen[str]) -> int:
    while not (children := children_of(process.pid)):
        assert process.poll() is None
    return children[0]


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
    standby = standby_of(process)
    os.kill(process.pid if victim == "run" else standby, number)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == status and ("trials could not be run" in printed) == (status == 0)
    deadline = time.monotonic() + 30
    while is_running(standby):
        assert time.monotonic() < deadline


def test_an_interrupt_during_the_trials_keeps_the_results_of_the_run(tmp_path: Path) -> None:
    """The standby is held until the run has asked it, so that the interrupt cannot come too late."""
    (tmp_path / "s.toml").write_text(rivals(10))
    process = subprocess.Popen([RELEASE, "run", tmp_path / "s.toml", "--out", tmp_path / "out"], stdout=subprocess.PIPE,
                               text=True)
    os.kill(standby := standby_of(process), signal.SIGSTOP)
    while Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2][0] != "S":
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    os.kill(standby, signal.SIGCONT)
    assert "since the trials were interrupted" in process.communicate(timeout=120)[0] and process.returncode == 130
    assert json.loads((tmp_path / "out/results.json").read_text())["flows"]["f"]["messages"] == 60_000
