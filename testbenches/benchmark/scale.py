"""Measures the memory and CPU time of large scenarios, and fails if one misses its target. See docs/speed.md."""

import argparse
import subprocess
import sys
from collections.abc import Callable

from measuring import ROOT, Cost, best, report, scenario, table, writes


def within(name: str, cost: Cost, most_mb: int) -> bool:
    return report(name, f"{cost.memory_mb:,.0f} MB", f"{most_mb:,} MB", cost.memory_mb < most_mb)


def example(name: str) -> Cost:
    return scenario((ROOT / f"testbenches/scenarios/{name}.toml").read_text())


def memory() -> list[bool]:
    idle = example("rnr_wait").cpu_s
    storage = table("storage", name="s", size="256KiB", count=100, queues=1024, depth=1024)
    return [within("10,000 QPs", example("many_qps"), 1000),
            within("128 hosts, all to all", example("all_to_all"), 1000),
            within("128 hosts, 1 MiB messages", writes(128, "1MiB", 128, pattern="permutation"), 1000),
            within("Storage, a million places", scenario(storage), 1000),
            within("One message of 2 GiB", writes(1, "2GiB"), 200),
            report("A long wait for a receiver", f"{idle:.2f} s of CPU", "0.1 s", idle < 0.1)]


def each_more(run: Callable[[int], Cost], few: int, many: int, rounds: int) -> float:
    """The CPU seconds for each message more. Set-up drops out of the difference between a short run and a long one."""
    short, long = best(lambda: run(few), lambda: run(many), rounds=rounds)
    return (long.cpu_s - short.cpu_s) / (many - few)


def packets() -> list[bool]:
    def row(name: str, seconds: float) -> bool:
        measured = f"{seconds / one:.1f} x the CPU a packet of one QP: {1e6 * seconds:.1f} us"
        return report(name, measured, "3 x", seconds <= 3 * one)

    def on_hosts(hosts: int) -> float:
        return each_more(lambda count: writes(count // hosts, "4KiB", hosts, depth=1, pattern="permutation"),
                         10 * 1024, 310 * 1024, 2)

    def on_qps(qps: int) -> float:
        return each_more(lambda count: writes(count, "4KiB", depth=1, qps=qps), 2 ** 18, 2 ** 20, 2)

    one = on_qps(1)
    return [row("4 KiB on 64 hosts", on_hosts(64)), row("4 KiB on 1,024 hosts", on_hosts(1024)),
            row("4 KiB on 10,000 QPs", on_qps(10_000)), row("4 KiB on 262,144 QPs", on_qps(262_144))]


def all_reduce() -> list[bool]:
    def run(hosts: int, count: int) -> Cost:
        ring = table("collective", name="c", op="all_reduce", size="64MiB", count=count)
        return scenario(f"hosts = {hosts}\n{ring}")

    two, many = run(2, 16), run(128, 1)
    ratio = (many.cpu_s / 127) / (two.cpu_s / 16)  # a ring of n hosts moves 2 (n - 1) times the size
    return [within("All-reduce on 128 hosts", many, 2000),
            report("", f"{ratio:.1f} x the CPU a packet on two hosts", "3 x", ratio <= 3)]


def crowds() -> list[bool]:
    def row(name: str, run: Callable[[int], Cost], many: int) -> bool:
        alone, crowd = best(lambda: run(1), lambda: run(many), rounds=3)
        ratio = crowd.cpu_s / alone.cpu_s
        return report(name, f"{ratio:.1f} x the CPU of the same work with one", "2 x", ratio <= 2)

    def with_faults(count: int) -> Cost:
        ways: list[dict[str, object]] = [{"nth": 10 ** 12}, {"psn": 9_000_000}, {"start": "100s"}]
        faults = "".join(table("fault", kind="drop", **ways[index % 3]) for index in range(count))
        return scenario(table("flow", name="f", op="write", size="4KiB", count=300_000) + faults)

    return [row("1,024 threads", lambda count: writes(512_000, "4KiB", qps=1024, depth=1, threads=count), 1024),
            row("1,024 storm processes",
                lambda count: scenario(table("storm", name="s", processes=count, connections=16_384 // count)), 1024),
            row("1,000 idle faults", with_faults, 1000)]


def all_to_all() -> list[bool]:
    connections = 1024 * 1023
    short, long = (writes(count * 1023, "64B", 1024, depth=1, pattern="all_to_all") for count in (1, 3))
    packet = (long.cpu_s - short.cpu_s) / (2 * connections)
    ratio = short.cpu_s / connections / packet - 1
    return [within("1,024 hosts, all to all", long, 8000),
            report("", f"a connection costs the CPU of {ratio:.1f} packets", "30", ratio <= 30)]


def main() -> int:
    parts = {part.__name__: part for part in (memory, packets, all_reduce, crowds, all_to_all)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="this part alone; may be repeated")
    chosen = parser.parse_args().only or parts
    subprocess.run([ROOT / "run.sh", "--version"], check=True, stdout=sys.stderr)
    return 0 if all([held for name in chosen for held in parts[name]()]) else 1


if __name__ == "__main__":
    sys.exit(main())
