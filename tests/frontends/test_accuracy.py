"""The profiles against published measurements."""

import csv
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import ROOT, Simulator, command, flow, shared

HARDWARE = ROOT / "testbenches/hardware"
SOURCE = re.compile(r"  # (guess|choice|(standard|published|fit|guess): .+)$")


def rows_of(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(shared(f"hardware/{name}").read_text().splitlines()))


def test_the_targets_hold_and_the_docs_show_the_table_and_chart(tmp_path: Path) -> None:
    done = subprocess.run([sys.executable, "-B", HARDWARE / "accuracy.py", "--chart", tmp_path / "chart.svg"],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout in (ROOT / "docs/accuracy.md").read_text()
    assert (tmp_path / "chart.svg").read_text() == (ROOT / "docs/images/accuracy.svg").read_text()


def test_the_figures_are_the_published_ones_and_none_is_left_out() -> None:
    setups = tomllib.loads((HARDWARE / "published.toml").read_text())
    ours = {(name, test, size, unit, figure) for name, setup in setups.items() for test, units in setup.items()
            if test.startswith("ib_") for unit, figures in units.items() for size, figure in figures.items()}
    theirs = {(row["source_id"], row["test"], row["size_bytes"], row["unit"].lower().replace("/", "p"),
               float(row["value"])) for row in rows_of("perftest.csv") if row["source_id"].startswith("R")}
    assert ours <= theirs
    assert {point[:3] for point in ours} == {point[:3] for point in theirs}


@pytest.mark.parametrize("profile", ["cx5", "cx6", "cx7", "cx8"])
def test_each_value_of_a_profile_says_where_it_comes_from(profile: str) -> None:
    values = [line for line in (ROOT / f"profiles/{profile}.toml").read_text().splitlines() if re.match(r"\w", line)]
    assert len(values) > 3
    assert [line for line in values if not SOURCE.search(line)] == []


def test_cx6_states_every_default(run: Simulator, tmp_path: Path) -> None:
    (tmp_path / "empty.toml").write_text("")
    defaults = run('profile = "empty.toml"\n' + flow(count=1)).config
    stated = tomllib.loads((ROOT / "profiles/cx6.toml").read_text())
    assert stated == {name: defaults[name] for name in tomllib.loads((ROOT / "profiles/frozen.toml").read_text())}


@pytest.mark.parametrize("setup", sorted(HARDWARE.glob("[A-Z]*.toml")), ids=lambda path: path.stem)
def test_a_setup_fits_at_most_four_numbers_and_none_of_the_nic(setup: Path) -> None:
    may_fit = setup.stem not in ("R10", "R11", "QPS", "RLIB", "CX5", "MR")
    assert setup.read_text().count("# fit") <= 4 * may_fit
    assert not {"nic", "firmware", "host"} & tomllib.loads(setup.read_text()).keys()


@pytest.mark.slow
def test_the_targets_under_load_hold_and_the_docs_show_the_tables() -> None:
    done = subprocess.run([sys.executable, "-B", HARDWARE / "load.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    page = (ROOT / "docs/accuracy-under-load.md").read_text()
    # UCX chooses its protocols by the real CPU, so the figures of MPI are only held to their target.
    rows = [row for row in done.stdout.splitlines() if not row.startswith("| OSU1")]
    assert len(rows) > 90 and [row for row in rows if row not in page] == []


def test_the_figures_under_load_are_the_published_ones_with_their_use() -> None:
    setups = tomllib.loads((HARDWARE / "published_load.toml").read_text())
    ours = {(setup, quantity, point, figure, series["unit"], use) for setup, quantities in setups.items()
            for quantity, series in quantities.items() if quantity != "source"
            for use in ("fit", "predict", "shape") for point, figure in series.get(use, {}).items()}
    assert ours == {(row["setup"], row["quantity"], row["point"], float(row["value"]), row["unit"], row["use"])
                    for row in rows_of("load.csv")}


def latency_us(profile: str, test: str, out: Path) -> float:
    done = command("exec", "--set", f"profile={profile}", "--out", out, f"{test} -n 20", f"{test} -n 20 host0")
    assert done.returncode == 0, done.stderr
    return float(re.findall(r"(?m)^ 2 .*", (out / "host1.stdout").read_text())[0].split()[4])


@pytest.mark.parametrize("profile, least, most", [("cx5", 0.9, 1.05), ("cx6", 0.9, 1.05), ("cx7", 1.39, 1.53)])
def test_small_messages_take_as_long_as_on_real_cards(profile: str, least: float, most: float, tmp_path: Path) -> None:
    write = latency_us(profile, "ib_write_lat", tmp_path)
    assert least <= write <= most
    assert 1.85 <= latency_us(profile, "ib_read_lat", tmp_path) / write <= 2.05
    assert 0.3 <= latency_us(profile, "ib_write_lat -I 0", tmp_path) - write <= 0.9


def test_large_pcie_transfers_are_within_five_percent_of_pcie_bench(run: Simulator) -> None:
    rows = [row for row in rows_of("pcie.csv") if row["metric"] == "bw" and
            row["size_bytes"] == ("65536" if row["kind"] == "model" else "2048")]
    assert len(rows) == 11
    for row in rows:
        bus = f"host.host{0 if row['op'] == 'read' else 1}.pcie"  # the other end is faster
        simulated = run('profile = "cx7"\n' + flow(count=300), f"{bus}.generation={row['gen']}",
                        f"{bus}.lanes={row['lanes']}",
                        f"{bus}.merge_completions={str(row['completion_bytes'] != '64').lower()}").goodput()
        assert simulated == pytest.approx(float(row["value"]), rel=0.05), row


@pytest.mark.parametrize("depth", [1, 128])
def test_cx5_keeps_about_half_its_rate_of_reads_at_5000_qps(run: Simulator, depth: int) -> None:
    def rate(qps: int) -> float:
        reads = flow(op="read", size="16B", count=60_000, threads=8, qp_choice="random", qps=qps,
                     depth=depth if qps > 64 else 128)
        return run('profile = "cx5"\n' + reads).flow()["rate_mpps"]

    assert 0.35 <= rate(5000) / rate(64) <= 0.65
