"""A kind of workload lives in its own folder, and in one line of the list of kinds."""

import re
from pathlib import Path

from conftest import ROOT, Simulator, command, flow, table

WORKLOADS = ROOT / "testbenches/workloads"
LIST = WORKLOADS / "kinds.cpp"
KINDS = re.findall(r"^ +KIND\((\w+)_kind\)", LIST.read_text(), re.MULTILINE)


def sources(top: Path) -> list[Path]:
    return [path for pattern in ["*.h", "*.cpp", "*.js"] for path in top.rglob(pattern)]


def folder_of(kind: str) -> Path:
    (folder,) = {path.parent for path in sources(WORKLOADS) if f"> {kind}_kind() {{" in path.read_text()}
    return folder


def shared_files(kind: str) -> list[Path]:
    folder = folder_of(kind)
    tops = [WORKLOADS, ROOT / "testbenches/system", ROOT / "frontends", ROOT / "include"]
    return [path for top in tops for path in sources(top) if folder not in path.parents and path != LIST]


def names(kind: str, text: str) -> bool:
    """As the start of a class's name, as a key of a scenario or of results, or as a whole string."""
    return re.search(rf'\b{kind.title()}(Params|Stats|Kind)\b|\[\[{kind}]]|"(expect\.)?{kind}s?[".]|[(|^]{kind}s?\\\.',
                     text) is not None


def test_the_list_has_each_kind_that_a_scenario_can_have() -> None:
    with_names = re.findall(r"^(\w+)\.name = ", command("params").stdout, re.MULTILINE)
    assert with_names == [*KINDS, "program", "fault"]
    assert {folder_of(kind) for kind in KINDS} == {path for path in WORKLOADS.iterdir()
                                                   if path.is_dir() and path.name != "support"}


def test_no_shared_file_includes_from_the_folder_of_a_kind() -> None:
    including = {(kind, path) for kind in KINDS for path in shared_files(kind)
                 if f'#include "{folder_of(kind).relative_to(ROOT)}/' in path.read_text()}
    # `explain` is about flows, and a user's verb is driven by one.
    assert {(kind, path.parent) for kind, path in including} == {("flow", ROOT / "frontends/cli/explain"),
                                                                 ("flow", ROOT / "include/rnicsim")}


def test_no_shared_file_names_a_kind() -> None:
    """Flows are left out: `explain` is about them, and the format of results and pages has rules for them."""
    others = [kind for kind in KINDS if kind != "flow"]
    assert all(any(names(kind, path.read_text()) for path in sources(folder_of(kind))) for kind in others)
    naming = [(kind, path) for kind in others for path in shared_files(kind) if names(kind, path.read_text())]
    assert naming == [("traffic", ROOT / "frontends/cli/trace/heading.cpp")]  # a trace's word for the end of set-up
    assert [path for path in shared_files("storm") if "storm" in path.read_text().lower()] == []


def test_results_have_one_order_of_kinds_whatever_the_order_of_the_tables(run: Simulator) -> None:
    done = run(table("generator", count=5) + table("storage", name="d", size="4KiB", count=2)
               + table("storm", name="s", connections=1) + flow(count=2))
    assert list(done.results)[:6] == ["format_version", "flows", "storms", "storage", "generators", "hosts"]
    assert re.findall(r'^(\w+) "', done.stdout, re.MULTILINE) == ["flow", "storm", "storage"]
