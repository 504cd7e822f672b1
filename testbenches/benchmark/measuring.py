"""What the benchmarks of speed and of scale share: running a command for its cost, and printing a row."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 5


@dataclass
class Cost:
    cpu_s: float
    wall_s: float
    memory_mb: float = 0
    events: int = 0


def cost_of(*command: object) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"this failed: {command}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began)


def table(name_of_table: str, **keys: object) -> str:
    return f"[[{name_of_table}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def scenario(text: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scenario.toml")
        file.write_text(text)
        # The trials of a close call would add to the small run of a pair, and so flatter its ratio.
        cost = cost_of(ROOT / "build/bin/rnicsim", "run", file, "--out", folder, "--set", "verdict.trials=0")
        facts = json.loads(Path(folder, "build.json").read_text())
    return Cost(cost.cpu_s, cost.wall_s, facts["peak_memory_kib"] * 1024 / 1e6, facts["kernel_events"])


def writes(count: int, size: str, hosts: int = 2, **keys: object) -> Cost:
    flow = {"name": "writes", "op": "write", "size": size, "count": count, **keys}
    return scenario(f"hosts = {hosts}\n" + table("flow", **flow))


def best(*runs: Callable[[], Cost], rounds: int = ROUNDS) -> list[Cost]:
    """The runs take turns, so that a busy spell of the machine hits them alike."""
    turns = [[run() for run in runs] for _ in range(rounds)]
    return [min(costs, key=attrgetter("cpu_s")) for costs in zip(*turns)]


def report(name: str, measured: str, target: str, held: bool) -> bool:
    print(f"{name:28}{measured:68}{target}{'' if held else '  MISSED'}", flush=True)
    return held
