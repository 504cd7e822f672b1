"""What `--out` may replace, and that a command publishes all of its files or none."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from conftest import RELEASE, ROOT, command, flow

STORED = Path(__file__).parent / "stored"
EVERYTHING = "pcap,trace,timeline,vcd,reorderings,lspci"
COMMANDS = {
    "run": ["run", "s.toml", "--record", EVERYTHING],
    "exec": ["exec", "--scenario", "s.toml", "echo hello"],
    "sweep": ["sweep", "s.toml", "--seeds", "2"],
    "slurm": ["sweep", "s.toml", "--seeds", "2", "--slurm", "2"],
    "merge": ["merge", "shard"],
    "compare": ["compare", "a", "b"],
    "trace": ["trace", "check", "s.toml", "--set", "flow.f.size=8KiB"]}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "s.toml").write_text(flow(size="4KiB", count=20))
    for words in ["run s.toml --out a", "run s.toml --out b --set pcie.lanes=4", "sweep s.toml --seeds 2 --out shard",
                  "trace update s.toml"]:
        assert command(*words.split(), folder=folder).returncode == 0
    return folder


@pytest.fixture
def out(inputs: Path, tmp_path: Path) -> Path:
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out"


def content(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(out: Path, *words: Any, status: int | None = None) -> str:
    done = command(*words, "--out", out.name, folder=out.parent)
    assert done.returncode == (int(words[0] == "trace") if status is None else status), done.stdout + done.stderr
    return done.stdout + done.stderr


def refused(out: Path, *words: Any) -> str:
    before = content(out)
    text = write(out, *words, status=2)
    assert content(out) == before
    return text


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_of_the_users_is_never_replaced(out: Path, name: str) -> None:
    write(out, *COMMANDS[name])
    names = [path.name for path in out.iterdir() if path.is_file()]
    assert names
    for file in names:
        for text in "my notes\n", '{"format_version": 1}\n', "":
            shutil.rmtree(out)
            out.mkdir()
            (out / file).write_text(text)
            assert f"out/{file}: was not written by rnicsim" in refused(out, *COMMANDS[name])


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "trace"])
def test_a_file_that_the_user_has_changed_is_theirs(out: Path, name: str) -> None:
    write(out, *COMMANDS[name])
    for file in [path for path in out.iterdir() if path.is_file()]:
        original = file.read_bytes()
        is_json = file.suffix == ".json"
        file.write_bytes(original.replace(b"{", b'{"mine": 1,', 1) if is_json else original + b"# mine\n")
        assert f"out/{file.name}: " in refused(out, *COMMANDS[name])
        file.write_bytes(original)
    write(out, *COMMANDS[name])


@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_is_used_again_and_other_files_in_it_stay(out: Path, name: str) -> None:
    (out / "plots").mkdir(parents=True)
    mine = {"notes.txt": b"a", "plots/results.json": b"b", "host7.pcap": b"c", ".hidden": b"d"}
    for file, text in mine.items():
        (out / file).write_bytes(text)
    write(out, *COMMANDS[name])
    first = content(out)
    write(out, *COMMANDS[name])
    assert content(out).keys() == first.keys() and mine.items() < content(out).items()


def test_a_link_or_a_folder_is_not_replaced(out: Path) -> None:
    out.mkdir()
    (out / "results.json").symlink_to("../a/results.json")
    assert "is a symbolic link" in refused(out, "run", "s.toml")
    (out / "results.json").unlink()
    (out / "report.html").mkdir()
    assert "out/report.html: was not written" in refused(out, "run", "s.toml")


def test_junit_and_references_do_not_replace_other_files(out: Path) -> None:
    for words, file in [("check s.toml --junit mine.xml", "mine.xml"), ("update s.toml", "traces/s.trace")]:
        (out.parent / file).write_text("mine")
        done = command("trace", *words.split(), folder=out.parent)
        assert (done.returncode, (out.parent / file).read_text()) == (2, "mine")
        assert f"{file}: was not written by rnicsim" in done.stderr


def test_a_check_that_passes_removes_only_its_own_evidence(out: Path) -> None:
    write(out, *COMMANDS["trace"])
    (out / "s.trace.diff").write_text("mine")
    write(out, "trace", "check", "s.toml", status=0)
    assert content(out) == {"s.trace.diff": b"mine"}


def test_the_files_of_a_point_that_the_user_has_replaced_stay(out: Path) -> None:
    write(out, *COMMANDS["sweep"])
    point = next(out.glob("points/*"))
    for file in point / "point.json", point / "results.json":
        original = file.read_bytes()
        file.write_text("mine")
        assert f"{file.name}: was not written by rnicsim" in write(out, *COMMANDS["sweep"], status=2)
        assert file.read_text() == "mine"
        file.write_bytes(original)
        write(out, *COMMANDS["sweep"])


def test_a_sweep_mends_a_point_whose_files_were_all_cut_short(out: Path) -> None:
    write(out, *COMMANDS["sweep"])
    table = (out / "sweep.csv").read_bytes()
    for file in next(out.glob("points/*")).iterdir():
        file.write_bytes(file.read_bytes()[:40])
    assert "resuming: 1 of 2" in write(out, *COMMANDS["sweep"])
    assert (out / "sweep.csv").read_bytes() == table


def test_a_run_leaves_nothing_of_the_run_before(out: Path) -> None:
    write(out, *COMMANDS["exec"], "--record", EVERYTHING, "--set", "hosts=3")
    (out / "host2.pcap").write_text("mine")
    assert "not from this run: host2.pcap" in write(out, "run", "s.toml")
    assert sorted(content(out)) == ["build.json", "config.toml", "host2.pcap", "report.html", "results.json"]
    write(out, "run", "s.toml", "--set", "time_limit=1us", "--record", "trace", status=3)
    assert sorted(content(out)) == ["build.json", "config.toml", "host2.pcap", "report.html", "run.trace"]
    assert "time limit" in (out / "report.html").read_text()


def test_a_sweep_leaves_no_table_or_script_of_another(out: Path) -> None:
    write(out, *COMMANDS["slurm"])
    write(out, *COMMANDS["sweep"])
    assert {"sweep.sbatch", "sweep.csv"} < content(out).keys()
    write(out, "sweep", "s.toml", "--seeds", 3, "--shard", "1/3")
    assert sorted(path.name for path in out.iterdir()) == ["points", "sweep.json"]


@pytest.mark.parametrize("first", ["run", "sweep", "compare"])
def test_commands_of_different_kinds_do_not_share_a_folder(out: Path, first: str) -> None:
    write(out, *COMMANDS[first])
    for second in {"run", "sweep", "compare"} - {first}:
        assert "out: holds a " in refused(out, *COMMANDS[second])


@pytest.mark.parametrize("words", [["run"], ["sweep", "--seeds", "1"]])
def test_a_folder_that_is_being_written_is_refused_until_its_writer_has_gone(out: Path, words: list[str]) -> None:
    endless = [RELEASE, *words, "s.toml", "--out", out, "--set", "flow.f.count=1000000000"]
    with subprocess.Popen(endless, cwd=out.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr and process.stderr.readline()  # its progress
            for name in "run", "exec", "sweep", "slurm", "merge", "compare":
                assert "another rnicsim is writing to it" in refused(out, *COMMANDS[name])
        finally:
            process.terminate()
    write(out, *words, "s.toml")


def test_of_runs_that_start_together_one_has_the_folder(out: Path) -> None:
    kinds = ["pcap", "trace", "lspci", "vcd"]
    words = [RELEASE, "run", "s.toml", "--out", out]
    runs = [subprocess.Popen([*words, "--set", f"flow.f.count={count}", "--record", kind], cwd=out.parent,
                             stdout=subprocess.DEVNULL) for count, kind in enumerate(kinds, 1)]
    statuses = [run.wait() for run in runs]
    count = json.loads((out / "results.json").read_text())["flows"]["f"]["messages"]
    assert set(statuses) <= {0, 2} and statuses[count - 1] == 0
    write(out.parent / "alone", "run", "s.toml", "--set", f"flow.f.count={count}", "--record", kinds[count - 1])
    assert content(out) | {"build.json": b""} == content(out.parent / "alone") | {"build.json": b""}


def limited(folder: Path, most_bytes: int, *words: Any, **streams: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([RELEASE, *words], cwd=folder, text=True, timeout=300, **streams or {"capture_output": True},
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_write_that_fails_leaves_the_earlier_files_whole(out: Path, name: str) -> None:
    write(out, *COMMANDS[name])
    before = content(out)
    other = [] if name in ("merge", "compare") else ["--set", "flow.f.count=21"]
    sizes = {len(text) for file, text in before.items() if "/" not in file}
    for most_bytes in {0} | {size * 9 // 10 for size in sizes}:
        done = limited(out.parent, most_bytes, *COMMANDS[name], *other, "--out", "out")
        assert done.returncode == 2 and ("File too large" in done.stderr or "ulimit -f" in done.stderr), done.stderr
        after = content(out)
        assert before.items() <= after.items()
        assert [file for file in after.keys() - before.keys() if not file.startswith("points/") or "/." in file] == []
    write(out, *COMMANDS[name], *other)


def test_a_reference_that_cannot_be_written_stays(out: Path) -> None:
    before = content(out.parent / "traces")
    done = limited(out.parent, 9000, "trace", "update", "s.toml", "--set", "pcie.lanes=4")
    assert (done.returncode, "File too large" in done.stderr, content(out.parent / "traces")) == (2, True, before)


@pytest.mark.parametrize("words", ["run s.toml", "params", "compare a b", "trace check s.toml"])
def test_standard_output_that_cannot_be_written_gives_status_2(out: Path, words: str) -> None:
    with out.open("w") as log:
        assert limited(out.parent, 10, *words.split(), stdout=log, stderr=log).returncode == 2


def test_a_stored_configuration_runs_into_its_own_folder(out: Path) -> None:
    write(out, "run", "s.toml")
    first = content(out)
    write(out, "run", "out/config.toml")
    assert content(out)["results.json"] == first["results.json"]
    assert "is an input of this run" in refused(out, "run", "out/config.toml", "--set", "pcie.lanes=4")

    edited = first["config.toml"].replace(b"lanes = 16", b"lanes = 4")
    (out / "config.toml").write_bytes(edited)
    write(out, "run", "out/config.toml")
    assert content(out)["config.toml"] == edited and content(out)["results.json"] != first["results.json"]
    assert "out/config.toml: was not written" in refused(out, "run", "s.toml")


def test_a_capture_is_not_removed_by_the_run_that_replays_it(out: Path) -> None:
    write(out, "run", "s.toml", "--record", "pcap")
    (out.parent / "replay.toml").write_text('hosts = 1\n[[replay]]\nfile = "out/host0.pcap"\n')
    assert "host0.pcap: is an input of this run" in refused(out, "run", "replay.toml")


def copy_stored_run(out: Path) -> None:
    """As it was left long ago. A checkout gives its files other times."""
    shutil.copytree(STORED / "run", out)
    for file in out.iterdir():
        os.utime(file, (0, 1e9))


def test_what_was_added_to_such_a_folder_or_changed_in_it_stays(out: Path) -> None:
    copy_stored_run(out)
    shutil.copyfile(ROOT / "traces/rc_write.trace", out / "run.trace")
    page = (out / "report.html").read_text()
    (out / "report.html").write_text(page.replace("<body>", "<body>Look at this"))
    assert "out/report.html: was not written" in refused(out, "run", "s.toml")
    (out / "report.html").unlink()
    write(out, "run", "s.toml")
    assert (out / "run.trace").read_bytes() == (ROOT / "traces/rc_write.trace").read_bytes()


@pytest.mark.parametrize("scenario", ["s.toml", "out/config.toml"])
def test_a_run_folder_without_a_list_of_its_files_is_used_again(out: Path, scenario: str) -> None:
    copy_stored_run(out)
    write(out, "run", scenario)
    assert sorted(content(out)) == sorted(json.loads((out / "build.json").read_text())["files"]) == [
        "build.json", "config.toml", "report.html", "results.json"]


def test_a_configuration_that_was_edited_in_such_a_folder_stays(out: Path) -> None:
    copy_stored_run(out)
    (out / "config.toml").write_text((out / "config.toml").read_text().replace("lanes = 16", "lanes = 4"))
    assert "out/config.toml: was not written" in refused(out, "run", "s.toml")


def test_a_sweep_folder_without_a_list_of_its_files_is_merged_and_used_again(out: Path) -> None:
    shutil.copytree(STORED / "sweep", out)
    assert "1 ok" in write(out.parent / "copy", "merge", "out")
    assert "1 ok" in write(out, "merge", "out")
    shutil.copytree(STORED / "sweep", out, dirs_exist_ok=True)
    assert "2 ok" in write(out, *COMMANDS["sweep"])
