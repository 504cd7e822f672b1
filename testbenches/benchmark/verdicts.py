"""Measures how often the quick verdict of `run` agrees with the experiments of `explain`, on random scenarios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from random_scenarios import scenario

ROOT = Path(__file__).resolve().parents[2]
TARGET = 0.95
# The rules were fitted on seeds below this. After fitting them to others, raise it past those.
FIRST_SEED = 80000
NO_TRIALS = ("--set", "verdict.trials=0")


@dataclass
class Verdict:
    flow: str
    named: str
    gain: float
    best: str
    best_gain: float
    was_tried: bool

    @property
    def agrees(self) -> bool:
        return self.gain >= self.best_gain / 2

    def __str__(self) -> str:
        return f"flow {self.flow}: {self.named} gains {self.gain:.1%}, {self.best} {self.best_gain:.1%}"


def simulate(command: str, file: Path, *options: str | Path) -> float:
    """Gives the CPU seconds that it took."""
    before = os.times()
    done = subprocess.run([ROOT / "build/bin/rnicsim", command, file, *options], capture_output=True, text=True)
    # Status 1 tells of requests that failed, which some of these fabrics cause.
    if done.returncode not in (0, 1):
        raise RuntimeError(f"{file.name}: {done.stderr}")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


@dataclass
class Case:
    """One random scenario, with its files in `folder`."""
    seed: int
    folder: Path
    length: int = 1
    options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.file = self.folder / f"{self.seed}.toml"
        self.file.write_text(scenario(self.seed, self.length))

    def verdicts(self, jobs: int | None = None) -> list[Verdict]:
        """Of each flow that moved anything. What is named but cannot be relieved has gained nothing."""
        ran, explained = self.folder / f"{self.seed}-run", self.folder / str(self.seed)
        simulate("run", self.file, *self.options, "--out", ran)
        simulate("explain", self.file, *self.options, "--out", explained, *(["--jobs", str(jobs)] if jobs else []))
        results = json.loads((ran / "results.json").read_text())["flows"]
        verdicts = []
        for name, flow in json.loads((explained / "explain.json").read_text())["flows"].items():
            if flow["reliefs"]:
                gains = {relief["resource"]: relief["gain"] for relief in flow["reliefs"]}
                named, best = results[name]["bottleneck"], flow["reliefs"][0]
                verdicts.append(Verdict(name, named, gains.get(named, 0), best["resource"], best["gain"],
                                        "trials" in results[name].get("close_call", {})))
        return verdicts

    def seconds(self) -> tuple[float, float]:
        """That `run` takes, and that it takes without trials."""
        return simulate("run", self.file, *self.options), simulate("run", self.file, *NO_TRIALS)


def agreement(title: str, scenarios: list[list[Verdict]]) -> float:
    agreeing = sum(all(verdict.agrees for verdict in verdicts) for verdicts in scenarios)
    share = agreeing / max(len(scenarios), 1)
    print(f"{title}: {agreeing} of {len(scenarios)}, {share:.1%}")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=FIRST_SEED, help="the first seed")
    parser.add_argument("--count", type=int, default=600, help="of scenarios")
    parser.add_argument("--length", type=int, default=1, help="make each flow so many times as long")
    parser.add_argument("--no-trials", action="store_true", help="judge the estimates alone")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the scenarios and their explanations here")
    parser.add_argument("--jobs", type=int, help="simulations at once (default: one for each core)")
    options = parser.parse_args()
    subprocess.run([ROOT / "run.sh", "--version"], check=True, stdout=sys.stderr)
    scenarios, seconds = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(options.first, options.first + options.count):
            case = Case(seed, folder, options.length, NO_TRIALS if options.no_trials else ())
            verdicts = case.verdicts(options.jobs)
            scenarios += [verdicts] if verdicts else []
            seconds.append(case.seconds())
            for verdict in verdicts:
                if not verdict.agrees:
                    print(f"seed {seed}, {verdict}", flush=True)
    tried = sum(any(verdict.was_tried for verdict in verdicts) for verdicts in scenarios)
    print(f"trials in {tried} scenarios; all runs took {sum(a for a, _ in seconds) / sum(b for _, b in seconds):.2f} "
          f"times the CPU that they take without, and none over {max(a - b for a, b in seconds):.1f} s more")
    agreement("flows", [[verdict] for verdicts in scenarios for verdict in verdicts])
    for flows in (1, 2):
        agreement(f"scenarios with {flows}", [verdicts for verdicts in scenarios if len(verdicts) == flows])
    return 0 if agreement("scenarios, with all their flows", scenarios) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
