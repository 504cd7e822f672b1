"""Runs real programs under `rnicsim exec`."""

import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

from conftest import RELEASE, Run, command


class ProgramRun(Run):
    def output(self, host: int = 1) -> str:
        return (self.out / f"host{host}.stdout").read_text()

    def rows(self, host: int = 1) -> list[list[float]]:
        """The rows of perftest's table."""
        lines = re.findall(r"^ *\d+\s+\d+\s[\d.\s]+?$", self.output(host), re.MULTILINE)
        return [[float(word) for word in line.split()] for line in lines]

    def qp(self, program: int = 1) -> Any:
        return self.results["programs"][str(program)]["qps"]["0"]


def execute(folder: Path, *commands: str, settings: tuple[str, ...] = (), scenario: str = "", record: str = "",
            status: int = 0, program: Path = RELEASE) -> ProgramRun:
    out = folder / f"exec{len(list(folder.glob('exec*')))}"
    options = [word for setting in settings for word in ("--set", setting)] + ["--record", record] * bool(record)
    if scenario:
        (folder / "given.toml").write_text(scenario)
        options += ["--scenario", "given.toml"]
    done = command("exec", "--out", out, *options, *commands, program=program, folder=folder)
    assert done.returncode == status, done.stdout + done.stderr
    return ProgramRun(done.returncode, done.stdout, done.stderr, out)


def repeat(run: ProgramRun, *options: str) -> ProgramRun:
    """Runs the config.toml that a run has left, with its charges. Left to itself, that of a run which had none would
    measure again, and so depend on the real machine."""
    out = run.out.with_name(f"exec{len(list(run.out.parent.glob('exec*')))}")
    stored = ["--set", "exec.computation=stored"] * (run.config["exec"]["computation"] == "measured")
    done = command("run", run.out / "config.toml", "--out", out, *stored, *options, program=RELEASE,
                   folder=run.out.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    return ProgramRun(done.returncode, done.stdout, done.stderr, out)


def built(folder: Path, source: str, *options: str, compiler: str = "gcc") -> Path:
    """One of the programs beside the tests."""
    file = folder / Path(source).stem
    subprocess.run([compiler, "-O1", "-Wall", "-Werror", Path(__file__).parent / "samples" / source, "-o", file,
                    "-pthread", *options], check=True)
    return file


def pair(line: str) -> tuple[str, str]:
    """A server and its client, for a tool that takes the server's name last."""
    return line, line + " host0"


def python(source: str) -> str:
    return "/usr/bin/python3 -IS -c " + shlex.quote(source)


def compiled(folder: Path, body: str, option: str = "-libverbs") -> str:
    """The command for a C++ program whose `main` is `body`."""
    headers = ["errno.h", "unistd.h", "stdio.h", "string.h", "netinet/in.h", "net/if.h", "sys/ioctl.h", "sys/syscall.h"]
    headers += ["infiniband/verbs.h"] * ("ibv_" in body) + ["x86gprintrin.h"] * ("rdtsc" in body)
    headers += ["thread", "barrier", "condition_variable"] * ("std::" in body)
    source = "".join(f"#include <{header}>\n" for header in headers) + "int main() {" + body + "}"
    subprocess.run(["g++", "-std=c++20", "-xc++", "-", "-o", folder / "program", option], input=source, text=True,
                   check=True)
    return "./program"
