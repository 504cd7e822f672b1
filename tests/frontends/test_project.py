"""Rules of the project itself."""

import graphlib
import re
import tomllib
from pathlib import Path

import pytest
from conftest import ROOT, Simulator, command, flow

LAYERS = ["sim/base", "sim/kernel", "sim/measure", "models/abi", "models/wire", "models/platform", "models/host",
          "models/pcie", "models/fabric", "models/nic", "models/card", "firmware", "driver/core", "driver/verbs",
          "driver/eth", "driver/cm", "driver/uverbs", "testbenches/system", "testbenches/workloads",
          "frontends/preload", "frontends/exec", "frontends/scenario", "frontends/tlm", "frontends/report",
          "frontends/cli", "testbenches/examples", "tests"]
SOFTWARE_SEES = ("sim/base/", "models/abi/", "models/wire/", "models/platform/")


def may_include(file: str, header: str) -> bool:
    def rank(path: str) -> int:
        return next(index for index, layer in enumerate(LAYERS) if path.startswith(layer + "/"))

    if file.startswith("frontends/preload/"):  # It runs inside programs, and links nothing of the simulator.
        return header.startswith("frontends/preload/") or not (
            header.startswith(("systemc", "sysc/", "tlm", "..")) or (ROOT / header).exists())
    is_software = file.startswith(("driver/", "firmware/"))
    if header.startswith(("systemc", "sysc/", "tlm")):
        return not is_software and not file.startswith(SOFTWARE_SEES)
    if not (ROOT / header).exists():
        return ".." not in header
    if header == "models/platform/nic_control.h" and file.startswith("driver/"):
        return False
    if is_software and not header.startswith(SOFTWARE_SEES + (file.split("/")[0] + "/",)):
        return False
    return rank(header) <= rank(file)


def test_includes_point_one_way() -> None:
    files = [path for top in ["sim", "models", "firmware", "driver", "testbenches", "frontends", "tests"]
             for pattern in ["*.h", "*.cpp"] for path in (ROOT / top).rglob(pattern)]
    includes = [(str(path.relative_to(ROOT)), header) for path in files
                for header in re.findall(r'#include [<"](.+)[>"]', path.read_text())]
    assert len(includes) > 400
    assert [pair for pair in includes if not may_include(*pair)] == []


@pytest.mark.parametrize("file, header", [
    ("sim/base/a.h", "sim/kernel/kernel.h"), ("driver/core/a.h", "firmware/objects.h"), ("firmware/a.h", "systemc"),
    ("driver/core/a.h", "models/platform/nic_control.h"), ("firmware/a.h", "models/nic/nic.h"),
    ("frontends/preload/a.h", "sim/base/units.h"), ("frontends/preload/a.h", "systemc"),
    ("models/pcie/a.h", "models/nic/nic.h"), ("driver/core/a.h", "../../firmware/objects.h")])
def test_the_rule_for_includes_can_be_broken(file: str, header: str) -> None:
    assert not may_include(file, header)


def nic_folders_used() -> dict[str, set[str]]:
    """For each folder of models/nic, the others there that its files include."""
    folders = [path for path in (ROOT / "models/nic").iterdir() if path.is_dir()]
    return {folder.name: {used for file in folder.iterdir()
                          for used in re.findall(r'#include "models/nic/(\w+)/', file.read_text())} - {folder.name}
            for folder in folders}


def test_the_nics_blocks_know_each_other_only_by_their_ports() -> None:
    used = nic_folders_used()
    assert {"context", "sq", "rq", "transport", "rss", "pacing", "congestion", "completion", "control"} <= set(used)
    assert set().union(*used.values()) == {"blocks", "context", "ports"}
    graphlib.TopologicalSorter(used).prepare()  # raises CycleError
    used["context"].add("sq")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(used).prepare()


def test_no_module_of_the_nic_includes_another() -> None:
    texts = {path: path.read_text() for path in (ROOT / "models/nic").glob("*/*")}
    modules = {str(path.relative_to(ROOT)): path.parent for path, text in texts.items() if ": public NicModule" in text}
    assert len(modules) >= 24
    for path, text in texts.items():
        included = [header for header in re.findall(r'#include "(.+)"', text) if header in modules]
        assert len(included) <= (path.suffix == ".cpp"), f"{path} may include only the module that it is part of"


@pytest.mark.parametrize("page, options", [("parameters.md", []), ("counters.md", ["--counters"])])
def test_the_reference_pages_are_current(page: str, options: list[str]) -> None:
    assert command("params", "--markdown", *options).stdout == (ROOT / "docs" / page).read_text()


def test_the_frozen_profile_depends_on_no_default(run: Simulator) -> None:
    in_force = run('profile = "frozen"\n' + flow(count=1)).config
    sections = {name: keys for name, keys in in_force.items() if isinstance(keys, dict) and name != "record"}
    assert tomllib.loads((ROOT / "profiles/frozen.toml").read_text()) == sections


def test_the_readme_shows_what_the_demonstration_prints() -> None:
    assert command("run", "testbenches/scenarios/bulk_write.toml").stdout in (ROOT / "README.md").read_text()


PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them of the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page: Path) -> None:
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page() -> None:
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
