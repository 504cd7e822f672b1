"""Runs the sweeps that the pages of studies show, so that those, their charts and their tests cannot drift apart."""

import csv
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Row = dict[str, str]
WEB_SEARCH = ROOT.parent / "shared/data/workloads/hpcc-WebSearch_distribution.txt"


def commands() -> dict[str, list[str]]:
    """The arguments of each sweep without its --out, by the name of its scenario."""
    page = "".join((ROOT / "docs" / name).read_text() for name in ("studies.md", "network-studies.md"))
    page = page.replace("\\\n", "").replace("=WebSearch_distribution.txt", "=" + shlex.quote(str(WEB_SEARCH)))
    lines = [shlex.split(line) for line in re.findall(r"^\./run\.sh (sweep .*) --out \S+$", page, re.MULTILINE)]
    return {Path(words[1]).stem: words for words in lines}


def sweep(name: str, out: Path) -> list[Row]:
    subprocess.run([str(ROOT / "build/bin/rnicsim"), *commands()[name], "--out", str(out)], cwd=ROOT, check=True,
                   stdout=subprocess.DEVNULL)
    with (out / "sweep.csv").open(newline="") as table:
        return list(csv.DictReader(table))
