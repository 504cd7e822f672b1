"""The installed package, from outside the checkout. It is installed from build/, so nothing is compiled twice."""

import csv
from pathlib import Path

import pytest
from conftest import ROOT, call, command
from programs import execute, pair


def check_command(prefix: Path, folder: Path) -> None:
    """The scenarios assert their own results."""
    program = prefix / "bin/rnicsim"
    for profile in "cx6", prefix / "share/rnicsim/profiles/cx5.toml":
        done = command("run", prefix / "share/rnicsim/scenarios/bulk_write.toml", "--set", f"profile={profile}",
                       "--out", "out", program=program, folder=folder)
        assert (done.returncode, "expectations held" in done.stdout) == (0, True), done.stderr
    check_programs(program, folder)


def check_programs(program: Path, folder: Path, *settings: str) -> None:
    done = execute(folder, *pair("ib_write_bw -n 20"), settings=settings, program=program)
    assert done.qp()["bytes"] == 20 * 65536


def test_the_installed_command_works_and_nothing_leads_back_to_the_checkout(prefix: Path, tmp_path: Path) -> None:
    check_command(prefix, tmp_path)
    for file in (prefix / "lib/cmake/rnicsim").iterdir():
        assert str(ROOT) not in file.read_text()


def test_four_headers_are_public(prefix: Path) -> None:
    assert sorted(path.name for path in (prefix / "include/rnicsim").iterdir()) == [
        "blocks.h", "detail", "scheduler.h", "testbench.h", "tlm_nic.h"]


@pytest.mark.slow
def test_the_debian_package_works(tmp_path: Path) -> None:
    call("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd",
         folder=tmp_path)
    package, = tmp_path.glob("rnicsim_*.deb")
    assert "libsystemc" in call("dpkg-deb", "--field", package, "Depends", folder=tmp_path)
    call("dpkg-deb", "--extract", package, "root", folder=tmp_path)
    check_command(tmp_path / "root/usr", tmp_path)
    assert (tmp_path / "root/usr/lib/cmake/rnicsim/rnicsim-config.cmake").exists()


def test_the_example_testbench(examples: Path) -> None:
    assert call("build/write", folder=examples).startswith("the WRITE took ")


def test_the_example_scheduler_is_chosen_by_name_and_spares_the_mice_a_round(examples: Path) -> None:
    call("build/scheduler", "sweep", "mice.toml", "--vary", "nic.scheduler=deficit,newcomers_first", "--out", "mice",
         folder=examples)
    deficit, ours = csv.DictReader((examples / "mice/sweep.csv").open())
    saved = float(deficit["flows.mice.latency_ns.p50"]) - float(ours["flows.mice.latency_ns.p50"])
    assert saved == pytest.approx(64 * 4178 * 8 / 100, rel=0.1)  # a packet of each elephant, at 100 Gb/s
    assert float(ours["flows.elephants.goodput_gbps"]) > 97


def test_a_users_own_executable_finds_the_preload_library(examples: Path) -> None:
    check_programs(examples / "build/scheduler", examples, "nic.scheduler=newcomers_first")


def test_the_example_platform_sends_its_frame(examples: Path) -> None:
    assert "the cable has carried 200 bytes" in call("build/tlm_platform", folder=examples)
