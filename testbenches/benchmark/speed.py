"""Measures the simulator's speed beside that of a baseline, and fails if it misses a target. See docs/speed.md."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROOT, ROUNDS, Cost, best, cost_of, report, writes

BASELINE_PACKETS = 200_000


def against_baseline(name: str, size: int, count: int, mtu: int, least: float) -> bool:
    payload = min(size, mtu)
    packets = count * size // payload
    ours, theirs = best(lambda: writes(count, f"{size}B", mtu=mtu),
                        lambda: cost_of(ROOT / "build/bin/rnicsim_baseline", payload, BASELINE_PACKETS))
    rate = packets / ours.cpu_s
    ratio = rate / (BASELINE_PACKETS / theirs.cpu_s)
    measured = f"{ratio:.1f} x baseline; {rate:,.0f} packets/CPU-s; {ours.events / packets:.1f} events each"
    return report(name, measured, f"{least} x", ratio >= least)


def with_ten_times_the_messages() -> bool:
    short, long = best(lambda: writes(5_000, "64KiB"), lambda: writes(50_000, "64KiB"))
    ratio = long.cpu_s / short.cpu_s
    return report("Ten times the messages", f"{ratio:.1f} x the CPU; {short.memory_mb:.1f} and {long.memory_mb:.1f} MB",
                  "11 x, same", ratio <= 11 and long.memory_mb <= 1.02 * short.memory_mb)


def with_one_message() -> bool:
    wall_ms = 1000 * min(writes(1, "8B").wall_s for _ in range(ROUNDS))
    return report("One message", f"{wall_ms:.0f} ms from start to finish", "50 ms", wall_ms < 50)


def programs(*commands: object) -> Cost:
    return cost_of(ROOT / "build/bin/rnicsim", "exec", *commands)


def against_flow(name: str, tool: str, many: int, most: int, size: str, **keys: object) -> bool:
    """Starting and connecting drop out of the difference between a short run and a long one."""
    def perftest(count: int) -> Cost:
        return programs(f"{tool} -n {count}", f"{tool} -n {count} host0")

    few = many // 10
    short, long, flow_short, flow_long = best(
        lambda: perftest(few), lambda: perftest(many),
        lambda: writes(few, size, 2, **keys), lambda: writes(many, size, 2, **keys))
    ratio = (long.cpu_s - short.cpu_s) / (flow_long.cpu_s - flow_short.cpu_s)
    each_us = 1e6 * (long.cpu_s - short.cpu_s) / (many - few)
    return report(name, f"{ratio:.1f} x the CPU of the flow; {each_us:.1f} us an iteration", f"{most} x", ratio <= most)


def with_clock_loop(chores: str) -> bool:
    sleeping, looping = best(lambda: programs(f"{chores} sleep 1000"), lambda: programs(f"{chores} clock 1000"))
    ratio = looping.cpu_s / sleeping.cpu_s
    return report("A second of reading a clock", f"{ratio:.1f} x the CPU of a run that sleeps", "2 x", ratio <= 2)


def with_ten_times_as_many(name: str, command: str, few: int) -> bool:
    none, short, long = best(lambda: programs(f"{command} 0"), lambda: programs(f"{command} {few}"),
                             lambda: programs(f"{command} {10 * few}"))
    ratio = (long.cpu_s - none.cpu_s) / (short.cpu_s - none.cpu_s) / 10
    return report(name, f"{ratio:.2f} x the CPU for each with {10 * few:,} as with {few:,}", "1.5 x", ratio <= 1.5)


def with_programs() -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        chores = Path(folder, "chores")
        subprocess.run(["cc", "-O1", Path(__file__).with_name("chores.c"), "-o", chores, "-libverbs", "-pthread"],
                       check=True)
        word = shlex.quote(str(chores))
        return [against_flow("ib_write_bw -s 64 -Q 1", "ib_write_bw -s 64 -Q 1", 200_000, 3, "64B", depth=128),
                against_flow("ib_send_lat", "ib_send_lat", 50_000, 10, "2B", op="send", response="2B", depth=1),
                against_flow("ib_write_lat", "ib_write_lat", 50_000, 10, "2B", op="send", response="2B", depth=1),
                with_clock_loop(word),
                with_ten_times_as_many("Threads", f"{word} threads", 400),
                with_ten_times_as_many("QPs destroyed in turn", f"{word} churn", 1000),
                with_ten_times_as_many("QPs destroyed at the end", f"{word} qps", 1000)]


def main() -> int:
    subprocess.run(["bash", "-ec", "source cmake/setup.sh; build_baseline; build build rnicsim"], cwd=ROOT, check=True)
    held = [against_baseline("64 KiB WRITEs, MTU 1024", 65536, 30_000, 1024, 8),
            against_baseline("64 KiB WRITEs, MTU 4096", 65536, 50_000, 4096, 5),
            against_baseline("64 B WRITEs, depth 128", 64, 1_000_000, 4096, 3.5),
            with_ten_times_the_messages(), with_one_message(), *with_programs()]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
