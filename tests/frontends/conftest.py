"""Runs the rnicsim command as a user would."""

import json
import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "build/bin/rnicsim"
DEBUG = ROOT / "build-debug/bin/rnicsim"
SCENARIOS = sorted((ROOT / "testbenches/scenarios").rglob("*.toml"))
SIZES = ROOT / "testbenches/scenarios/flow_sizes.txt"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: takes long, or needs the Debug build or large packages")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """The tests of the installed package run in one process, so that its examples are built once."""
    for item in items:
        if {"prefix", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if "prefix" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("package"))


def command(*arguments: Any, program: Path = RELEASE, folder: Path = ROOT) -> subprocess.CompletedProcess[str]:
    words = [program, *map(str, arguments)]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=300)


def table(kind: str, **keys: Any) -> str:
    return f"[[{kind}]]\n" + "".join(f"{key.rstrip('_')} = {json.dumps(value)}\n" for key, value in keys.items()
                                     if value is not None)


def flow(**keys: Any) -> str:
    return table("flow", **{"name": "f", "op": "write", "size": "64KiB", "count": 1000, **keys})


def fault(kind: str, **keys: Any) -> str:
    return table("fault", **keys) + f'kind = "{kind}"\n'


def example(name: str) -> Path:
    return ROOT / f"testbenches/scenarios/{name}.toml"


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def results(self) -> Any:
        return json.loads((self.out / "results.json").read_text())

    @property
    def build(self) -> Any:
        return json.loads((self.out / "build.json").read_text())

    @property
    def config(self) -> Any:
        return tomllib.loads((self.out / "config.toml").read_text())

    def flow(self, name: str = "f") -> Any:
        return self.results["flows"][name]

    def goodput(self, name: str = "f") -> float:
        return self.flow(name)["goodput_gbps"]

    def stages(self, field: str = "ns") -> dict[str, float]:
        return {stage["name"]: stage[field] for stage in self.flow()["stages"]}

    def ethernet(self) -> Any:
        return self.results["hosts"]["host0"]["ethernet"]

    def counters(self, host: int) -> dict[str, int]:
        return self.results["hosts"][f"host{host}"]["counters"]

    def switch(self, name: str = "switch0") -> dict[str, int]:
        return self.results["switches"][name]["counters"]

    def total(self, counter: str, of: str = "hosts") -> int:
        return sum(node["counters"][counter] for node in self.results[of].values())

    def fault(self, name: str = "0") -> tuple[int, int]:
        return self.results["faults"][name]["matched"], self.results["faults"][name]["fired"]

    def files(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.out.iterdir() if path.name != "build.json"}


class Simulator:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = 0

    def __call__(self, scenario: str | bytes | Path, *settings: str, record: str = "", status: int | None = 0,
                 program: Path = RELEASE) -> Run:
        """With a status of None, requests may fail."""
        self.runs += 1
        file = scenario if isinstance(scenario, Path) else self.folder / "scenario.toml"
        if not isinstance(scenario, Path):
            file.write_bytes(scenario.encode() if isinstance(scenario, str) else scenario)
        out = self.folder / f"out{self.runs}"
        options = [word for setting in settings for word in ("--set", setting)] + ["--record", record] * bool(record)
        done = command("run", file, "--out", out, *options, program=program, folder=self.folder)
        assert done.returncode in ((0, 1) if status is None else (status,)), done.stdout + done.stderr
        ended = Run(done.returncode, done.stdout, done.stderr, out)
        assert not (out / "results.json").exists() or ended.total("stage_stamps_out_of_order") == 0
        return ended


@pytest.fixture
def run(tmp_path: Path) -> Simulator:
    return Simulator(tmp_path)


def call(*words: Any, folder: Path) -> str:
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Installed in one place and moved to another."""
    folder = tmp_path_factory.mktemp("package")
    call("cmake", "--install", ROOT / "build", "--prefix", folder / "first", folder=folder)
    return (folder / "first").rename(folder / "with space")


@pytest.fixture(scope="session")
def examples(prefix: Path) -> Path:
    folder = shutil.copytree(prefix / "share/rnicsim/examples", prefix.parent / "examples")
    call("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}",
         "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wno-missing-field-initializers -Werror", folder=folder)
    call("cmake", "--build", "build", "-j", os.cpu_count(), folder=folder)
    return folder


def shared(name: str) -> Path:
    """A file of the public test data beside the checkout."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"there is no ../shared/{name}")
    return path
