"""Runs perftest under each published setup, and prints simulated against published. Fails if a target is missed."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from error_chart import error_chart

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FITTED_SIZES = (2, 256, 1048576)
NEVER_FITTED = ("R10", "R11")
KNEE = range(4096, 65536 + 1)
# The name of a unit, and its column in perftest's table.
UNITS = {"us": ("µs", 4), "gbps": ("Gb/s", 3), "mpps": ("Mpps", 4)}


@dataclass
class Point:
    setup: str
    command: str
    size: int
    unit: str
    published: float
    simulated: float = 0

    @property
    def fitted(self) -> bool:
        return self.size in FITTED_SIZES and self.setup not in NEVER_FITTED

    @property
    def error(self) -> float:
        return 100 * (self.simulated / self.published - 1)

    @property
    def is_easy(self) -> bool:
        """It sits at line rate, or repeats a message rate that was fitted at another size."""
        return self.unit == "mpps" or self.on_plateau or (self.setup, self.size) == ("R06", 8192)

    @property
    def on_plateau(self) -> bool:
        return self.unit == "gbps" and self.size >= 65536


def published_points() -> list[Point]:
    setups = tomllib.loads((HERE / "published.toml").read_text())
    return [Point(name, f"{test} {setup.get('options', '')}".strip(), int(size), unit, figure)
            for name, setup in setups.items() for test, units in setup.items() if test.startswith("ib_")
            for unit, figures in units.items() for size, figure in figures.items()]


def simulate(point: Point) -> Point:
    # Every latency sample is alike. Bandwidth runs signal one request in 100, as perftest does when it runs all sizes.
    iterations = 20 if point.unit == "us" else min(5000, 2**29 // point.size)
    options = "" if point.unit == "us" else " -Q 100 --report_gbits"
    command = f"{point.command} -s {point.size} -n {iterations}{options}"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "build/bin/rnicsim", "exec", "--scenario", HERE / f"{point.setup}.toml", "--out", folder,
                        "--set", "exec.computation=free",  # so that the table is the same on a machine of any speed
                        command, f"{command} host0"], check=True, stdout=subprocess.DEVNULL)
        rows = [line.split() for line in Path(folder, "host1.stdout").read_text().splitlines()]
    point.simulated = next(float(row[UNITS[point.unit][1]]) for row in rows if row[:1] == [str(point.size)])
    return point


def table_of(points: list[Point]) -> list[str]:
    head = ["| Setup | Test | Bytes | Published | Simulated | Unit | Error | |", "|---|---|--:|--:|--:|---|--:|---|"]
    return head + [
        f"| {p.setup} | `{p.command}` | {p.size} | {p.published:.2f} | {p.simulated:.2f} | {UNITS[p.unit][0]} "
        f"| {p.error:+.1f}% | {'fitted' if p.fitted else 'easy' if p.is_easy else 'hard'} |" for p in points]


def verdicts(points: list[Point]) -> list[tuple[str, float, float]]:
    """What is measured on the predicted points, its value and its limit, in percent."""
    predicted = [point for point in points if not point.fitted]
    errors = [abs(point.error) for point in predicted]
    knee = [abs(point.error) for point in predicted if point.size in KNEE]
    plateau = [point for point in predicted if point.on_plateau]
    easy, hard = ([abs(point.error) for point in predicted if point.is_easy == wanted] for wanted in (True, False))
    return [(f"Median error of {len(errors)} points", statistics.median(errors), 5),
            (f"The same of the {len(easy)} easy ones", statistics.median(easy), 5),
            (f"The same of the {len(hard)} hard ones", statistics.median(hard), 5),
            ("Points that miss by more than 15%", 100 * sum(error > 15 for error in errors) / len(errors), 10),
            (f"Median error of the {len(knee)} points from 4 to 64 KiB", statistics.median(knee), 5),
            ("Largest error from 4 to 64 KiB", max(knee), 25),
            ("Largest error on a plateau", max(abs(p.error) for p in plateau if p.setup != "R09"), 1),
            ("The same for R09", max(abs(p.error) for p in plateau if p.setup == "R09"), 3)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the errors")
    chart = parser.parse_args().chart
    subprocess.run(["bash", "-ec", "source cmake/setup.sh; install_missing perftest; ./run.sh --version"], cwd=ROOT,
                   check=True, stdout=sys.stderr)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        points = list(pool.map(simulate, published_points()))
    results = verdicts(points)
    print(*table_of(points), "", "| Predicted points | Result | Target |", "|---|--:|--:|", sep="\n")
    for name, value, limit in results:
        print(f"| {name} | {value:.1f}% | {limit}%{'' if value <= limit else ', MISSED'} |")
    if chart:
        chart.write_text(error_chart([(p.setup, p.size, p.error, p.fitted) for p in points]))
    return 0 if all(value <= limit for _, value, limit in results) else 1


if __name__ == "__main__":
    sys.exit(main())
