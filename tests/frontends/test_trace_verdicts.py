"""What a failed check says of settings and results, and that it tells timing from behaviour."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, SIZES, Simulator, command, fault, flow, table
from test_traces import check

RECOMMENDED = ["--tolerance", "2us", "--only", "verb,packet,cqe"]
SCENARIOS = sorted(path.stem for path in (ROOT / "traces").glob("*.toml"))
SLOWER_SET_UP = ["firmware.command_cycles=11000", "firmware.boot_cycles=900000", "firmware.clock=100MHz",
                 "firmware.create_qp_cycles=1000", "driver.command_cycles=9000", "driver.pin_page_cycles=4000"]
TIMING = SLOWER_SET_UP + [
    "nic.cqe_cycles=40", "nic.cqe_cycles=900", "nic.clock=300MHz", "nic.clock=3GHz", "nic.doorbell_cycles=700",
    "nic.wqe_cycles=300", "nic.lookup_cycles=1", "nic.send_packet_cycles=400", "nic.send_pipeline_cycles=5",
    "nic.receive_packet_cycles=200", "nic.receive_pipeline_cycles=1000", "nic.ack_cycles=600", "nic.wqe_prefetch=16",
    "nic.coalescing_timeout=64ns", "link.latency=1ns", "link.latency=3us", "link.rate=25Gbps", "link.rate=400Gbps",
    "switch.latency=2us", "pcie.latency=20ns", "pcie.latency=900ns", "pcie.lanes=2", "pcie.generation=5",
    "pcie.tags=4", "memory.read_latency=600ns", "memory.write_latency=500ns", "memory.bandwidth=50Gbps",
    "cpu.clock=1GHz", "cpu.spin_cycles=2000", "cpu.interrupt_cycles=100", "cpu.wakeup_cycles=30000",
    "driver.post_cycles=3000", "driver.poll_cycles=900", "driver.post_receive_cycles=2000", "eth.packet_cycles=9000",
    "driver.syscall_cycles=9000", "cm.message_cycles=60000"]
# Here speed decides what is done, and only the settings can show that it was speed.
DECIDED_BY_TIMING = {"link.latency=3us": "rc_pause"}  # the pause comes too late, and frames are dropped


def without_heading(text: str) -> str:
    return re.sub(r"^# .*\n", "", text, flags=re.MULTILINE).replace("rnicsim-trace 2", "rnicsim-trace 1")


@pytest.fixture(scope="module", params=["format 2", "format 1"])
def references(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Without a heading, the events alone must show that it was timing, as after a change to a model's code."""
    folder = tmp_path_factory.mktemp("references")
    assert command("trace", "update", "traces", "--traces", folder).returncode == 0
    for file in folder.iterdir() if request.param == "format 1" else []:
        file.write_text(without_heading(file.read_text()))
    return folder


def has_headings(references: Path) -> bool:
    return "# setting" in next(references.iterdir()).read_text()


def problems(references: Path, out: Path, setting: str, scenarios: Path = ROOT / "traces") -> dict[str, str]:
    done = command("trace", "check", scenarios, "--traces", references, "--out", out, "--junit", out / "junit.xml",
                   "--set", setting, *RECOMMENDED)
    assert done.returncode in (0, 1), done.stderr
    cases = list(ElementTree.parse(out / "junit.xml").iter("testcase"))
    assert len(cases) == (len(SCENARIOS) if scenarios.is_dir() else 1)
    return {case.attrib["name"]: problem.attrib["type"] for case in cases for problem in case}


@pytest.mark.parametrize("setting", TIMING)
def test_timing_alone_is_never_called_behaviour(references: Path, tmp_path: Path, setting: str) -> None:
    found = problems(references, tmp_path, setting)
    excepted = [DECIDED_BY_TIMING[setting]] if setting in DECIDED_BY_TIMING and not has_headings(references) else []
    assert [name for name, kind in found.items() if kind not in ("timing", "expectation")] == excepted


RACES = {
    "responses": flow(op="send", size="1KiB", count=20, depth=32, response="200B", completion="event"),
    "threads": flow(op="read", size="1KiB", count=21, qps=3, threads=3, pattern="incast"),
    "duration": flow(op="send", size="64B", count=None, duration="10us", depth=4, transport="ud"),
    "mixed sizes": flow(op="send", size=None, pattern="all_to_all", depth=2, count=30) + "size = {64B = 1, 9000B = 1}",
    "mixed commands": table("storage", name="s", size="8KiB", count=20, reads=0.5, queues=2, depth=4),
    "few receives": flow(op="send", transport="ud", size="64B", rx_depth=4, count=100),
    "many last receives": flow(op="send", size="64B", depth=16, qps=16, post_list=8, signal_every=8, count=150),
    "losses": "link.loss = 0.02\n" + flow(size="16KiB", qps=2, count=40, timeout=4),
}


@pytest.mark.parametrize("name", RACES)
def test_nor_is_it_where_the_order_of_events_decides(tmp_path: Path, name: str) -> None:
    (tmp_path / "s.toml").write_text('profile = "frozen"\nhosts = 3\n' + RACES[name])
    assert command("trace", "update", "s.toml", folder=tmp_path).returncode == 0
    reference = tmp_path / "traces/s.trace"
    reference.write_text(without_heading(reference.read_text()))
    for setting in TIMING[len(SLOWER_SET_UP)::3]:
        found = problems(reference.parent, tmp_path / "out", setting, tmp_path / "s.toml")
        assert found in ({}, {"s": "timing"}), setting


@pytest.mark.parametrize("name, setting", [
    ("mixed sizes", "flow.f.signal_every=2"), ("mixed commands", "storage.s.reads=0.9"), ("losses", "flow.f.mtu=1024")])
def test_there_too_a_change_that_comes_before_any_move_is_behaviour(tmp_path: Path, name: str, setting: str) -> None:
    (tmp_path / "s.toml").write_text('profile = "frozen"\nhosts = 3\n' + RACES[name])
    assert command("trace", "update", "s.toml", folder=tmp_path).returncode == 0
    reference = tmp_path / "traces/s.trace"
    reference.write_text(without_heading(reference.read_text()))
    assert problems(reference.parent, tmp_path / "out", setting, tmp_path / "s.toml") == {"s": "behaviour"}


def test_control_characters_in_the_name_of_a_scenario_are_not_printed(tmp_path: Path) -> None:
    (tmp_path / "k\x1b[31m.toml").write_text(flow(count=1))
    for step in ("update", "update", "check"):
        done = command("trace", step, "k\x1b[31m.toml", folder=tmp_path)
        assert done.returncode == 0 and "k\\u001B[31m.trace" in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize("setting", SLOWER_SET_UP)
def test_the_time_that_set_up_takes_does_not_count(references: Path, tmp_path: Path, setting: str) -> None:
    assert problems(references, tmp_path, setting).keys() <= {"cm_connect"}  # whose traffic is setting up


@pytest.mark.parametrize("scenario, setting", [
    ("rc_write", "flow.write.size=2505B"), ("rc_write", "flow.write.count=6"), ("rc_write", "flow.write.mtu=512"),
    ("rc_write", "flow.write.first_psn=7"), ("rc_write", "flow.write.signal_every=1"), ("rc_read", "flow.read.qps=2"),
    ("rc_read", "flow.read.op=write"), ("rc_recovery", "fault.data.nth=3"), ("rc_recovery", "fault.ack.psn=99"),
    ("rc_send_events", "flow.send.completion=poll"), ("rc_pause", "link.pfc=false"), ("rss", "eth.queues=1"),
    ("dcqcn", "nic.congestion_control=none"), ("switch_incast", "switch.ecn=false"), ("pacing", "flow.paced.count=4"),
    ("cqe_coalescing", "eth.cqe_coalescing=false"), ("storage", "storage.disk.reads=1"),
    ("cm_connect", "storm.client.disconnect=false"), ("transports", "flow.ud.size=104B")])
def test_another_behaviour_never_passes(references: Path, tmp_path: Path, scenario: str, setting: str) -> None:
    found = problems(references, tmp_path, setting, ROOT / f"traces/{scenario}.toml")
    moves_races_only = scenario in ("dcqcn", "cqe_coalescing")
    assert found == {scenario: "timing" if moves_races_only and not has_headings(references) else "behaviour"}


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    (tmp_path / "s.toml").write_text('profile = "frozen"\n' + flow(size="16KiB", count=4))
    assert command("trace", "update", "s.toml", folder=tmp_path).returncode == 0
    return tmp_path


def edit(file: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, file.read_text(), count=1)
    assert count == 1
    file.write_text(text)


@pytest.mark.parametrize("words", [[], ["--tolerance", "1ns"]])
def test_settings_come_first_then_results_and_then_the_event(folder: Path, run: Simulator, words: list[str]) -> None:
    settings = ["pcie.lanes=4", "host.host1.nic.cqe_cycles=40"]
    status, text = check(folder, *words, *[word for setting in settings for word in ("--set", setting)])
    before, after = run(folder / "s.toml").flow(), run(folder / "s.toml", *settings).flow()
    rows = [line.split() for line in text.splitlines()]
    assert status == 1 and rows[1][:3] == ["settings", "that", "differ"]
    assert rows[2:4] == [["pcie.lanes", "16", "4"], ["host.host1.nic.cqe_cycles", "30", "40"]]
    results = {row[0]: row[1:] for row in rows[5:] if row[0].startswith("flows.")}
    for key, old, new in [("goodput_gbps", before["goodput_gbps"], after["goodput_gbps"]),
                          ("latency_ns.p99", before["latency_ns"]["p99"], after["latency_ns"]["p99"])]:
        assert [float(cell.rstrip("%")) for cell in results[f"flows.f.{key}"]] == pytest.approx(
            [old, new, 100 * (new / old - 1)], rel=0.01)
    assert text.rindex("flows.f.") < text.index("\n  - ")


def test_a_change_of_the_scenario_or_of_no_setting_is_named(folder: Path) -> None:
    scenario = (folder / "s.toml").read_text()
    (folder / "s.toml").write_text(scenario + fault("delay", name="slow", delay="1us"))
    assert re.search(r"fault\.slow +absent +present\n", check(folder)[1])
    (folder / "s.toml").write_text(scenario)
    edit(folder / "traces/s.trace", "wr_id=2", "wr_id=9")
    assert "behaviour changed\n  no setting differs" in check(folder, *RECOMMENDED)[1]


def test_a_run_that_gets_stuck_names_the_settings_too(folder: Path) -> None:
    status, text = check(folder, "--set", "link.loss=1", "--set", "flow.f.timeout=0")
    assert status == 3 and re.search(r"link\.loss +0 +1\n(.*\n)*.*waits for", text)


def test_settings_and_results_of_other_releases_fail_no_check(folder: Path) -> None:
    reference = folder / "traces/s.trace"
    edit(reference, r'# setting "pcie.tags".*\n', '# setting "pcie.withdrawn": "1"\n# of a later release\n')
    edit(reference, r'# result "flows.f.goodput_gbps".*\n', '# result "flows.f.withdrawn": 1\n')
    assert check(folder) == (0, "matches traces/s.trace\n")
    assert check(folder, "--set", "firmware.command_cycles=11000", *RECOMMENDED)[0] == 0
    assert "newer than the reference: pcie.tags = 2\n" in check(folder, "--set", "pcie.tags=2")[1]


def test_a_reference_is_the_same_in_every_folder(tmp_path: Path) -> None:
    for place in tmp_path / "a", tmp_path / "deeper/b":
        place.mkdir(parents=True)
        (place / "p.toml").write_text("pcie.lanes = 8")
        (place / "s.toml").write_text(f'profile = "p.toml"\n[[program]]\ncommand = "cat {place}/p.toml"\n')
        assert command("trace", "update", "s.toml", folder=place).returncode == 0
    assert (tmp_path / "a/traces/s.trace").read_text() == (tmp_path / "deeper/b/traces/s.trace").read_text()


def test_a_reference_names_a_topology_and_a_distribution_without_their_folders(tmp_path: Path) -> None:
    (tmp_path / "net.txt").write_text("3 1 2\n2\n0 2 100Gbps 1us 0\n1 2 100Gbps 1us 0\n")
    (tmp_path / "s.toml").write_text('[fabric]\ntopology = "file"\nfile = "net.txt"\n'
                                     + table("traffic", name="t", cdf=str(SIZES), load=0.3, duration="30us"))
    assert command("trace", "update", "s.toml", folder=tmp_path).returncode == 0
    text = (tmp_path / "traces/s.trace").read_text()
    assert '"fabric.file": "net.txt"' in text and f'"traffic.t.cdf": "{SIZES.name}"' in text


def test_set_up_is_compared_by_order_and_values(folder: Path) -> None:
    reference = folder / "traces/s.trace"
    original = reference.read_text()
    for pattern, replacement, status in [
            (r"\n[\d.]+( host0 verb alloc_pd)", r"\n0.001\1", 0), ("alloc_pd errno=0", "alloc_pd errno=12", 1),
            (r"(?s)host0 verb alloc_pd(.*?)host0 verb create_cq", r"host0 verb create_cq\1host0 verb alloc_pd", 1)]:
        reference.write_text(original)
        edit(reference, pattern, replacement)
        found, text = check(folder, "--set", "firmware.command_cycles=11000", *RECOMMENDED)
        assert (found, "behaviour changed" in text) == (status, status == 1), text


def test_the_traffic_may_move_by_the_tolerance_from_its_own_start(folder: Path) -> None:
    words = ["--set", "firmware.boot_cycles=900000", "--set", "link.latency=1150ns", "--only", "verb,packet,cqe"]
    assert check(folder, *words, "--tolerance", "2.1us")[0] == 0  # there and back
    status, text = check(folder, *words, "--tolerance", "1.9us")
    assert (status, "timing changed, and behaviour did not" in text) == (1, True)
    assert re.search(r"first event that has moved beyond the tolerance.*\n  - \S+ host0 packet rx acknowledge", text)


def test_a_payload_that_differs_is_behaviour_even_among_races(folder: Path) -> None:
    reference = folder / "traces/s.trace"
    crc = re.findall(r"rx write_last .* icrc=(\w+)", reference.read_text())[1]
    reference.write_text(reference.read_text().replace(crc, f"{int(crc, 16) ^ 0x5a5a5a5a:08x}"))
    assert "behaviour changed" in check(folder, *RECOMMENDED)[1]


def test_a_stored_reference_of_format_1_opens_and_is_brought_up_to_date(tmp_path: Path) -> None:
    shutil.copytree(Path(__file__).parent / "stored/trace", tmp_path, dirs_exist_ok=True)
    assert (tmp_path / "traces/s.trace").read_text().startswith("rnicsim-trace 1\n")
    assert check(tmp_path) == (0, "matches traces/s.trace\n")
    assert check(tmp_path, "--set", "firmware.command_cycles=11000", *RECOMMENDED)[0] == 0
    status, text = check(tmp_path, "--set", "flow.f.size=200B")
    assert (status, "behaviour changed\n  the reference holds no settings" in text) == (1, True)
    assert "wrote" in command("trace", "update", "s.toml", folder=tmp_path).stdout
    assert re.search(r"flow\.f\.size +100B +200B\n", check(tmp_path, "--set", "flow.f.size=200B")[1])
