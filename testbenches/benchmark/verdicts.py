"""Measures how often the quick verdict of `run` agrees with the experiments of `explain`, on random scenarios."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from random_scenarios import scenario

ROOT = Path(__file__).resolve().parents[2]
TARGET = 0.95
# The rules were fitted on seeds below this. After fitting them to others, raise it past those.
FIRST_SEED = 40000


@dataclass
class Verdict:
    flow: str
    named: str
    gain: float
    best: str
    best_gain: float

    @property
    def agrees(self) -> bool:
        return self.gain >= self.best_gain / 2

    def __str__(self) -> str:
        return f"flow {self.flow}: {self.named} gains {self.gain:.1%}, {self.best} {self.best_gain:.1%}"


def verdicts_in(explanation: Path) -> list[Verdict]:
    """Of each flow that moved anything. What is named but cannot be relieved has gained nothing."""
    verdicts = []
    for name, flow in json.loads(explanation.read_text())["flows"].items():
        if flow["reliefs"]:
            gains = {relief["resource"]: relief["gain"] for relief in flow["reliefs"]}
            best = flow["reliefs"][0]
            verdicts.append(Verdict(name, flow["bottleneck"], gains.get(flow["bottleneck"], 0), best["resource"],
                                    best["gain"]))
    return verdicts


def verdicts_of(seed: int, folder: Path, jobs: int | None = None) -> list[Verdict]:
    file, out = folder / f"{seed}.toml", folder / str(seed)
    file.write_text(scenario(seed))
    limit = ["--jobs", str(jobs)] if jobs else []
    done = subprocess.run([ROOT / "build/bin/rnicsim", "explain", file, "--out", out, *limit], capture_output=True,
                          text=True)
    # Status 1 tells of requests that failed, which some of these fabrics cause.
    if done.returncode > 1:
        raise RuntimeError(f"seed {seed}: {done.stderr}")
    return verdicts_in(out / "explain.json")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=FIRST_SEED, help="the first seed")
    parser.add_argument("--count", type=int, default=600, help="of scenarios")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the scenarios and their explanations here")
    parser.add_argument("--jobs", type=int, help="simulations at once (default: one for each core)")
    options = parser.parse_args()
    subprocess.run([ROOT / "run.sh", "--version"], check=True, stdout=sys.stderr)
    scenarios = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(options.first, options.first + options.count):
            verdicts = verdicts_of(seed, folder, options.jobs)
            scenarios += [verdicts] if verdicts else []
            for verdict in verdicts:
                if not verdict.agrees:
                    print(f"seed {seed}, {verdict}", flush=True)
    flows = [verdict.agrees for verdicts in scenarios for verdict in verdicts]
    whole = [all(verdict.agrees for verdict in verdicts) for verdicts in scenarios]
    print(f"agreement: {sum(flows)} of {len(flows)} flows, and all flows in {sum(whole)} of {len(whole)} scenarios")
    return 0 if sum(whole) >= TARGET * len(whole) else 1


if __name__ == "__main__":
    sys.exit(main())
