"""What users type, right and wrong."""

import json
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import RELEASE, Simulator, command, fault, flow, table

SMALL = flow(count=5)


@pytest.mark.parametrize("scenario, line, words", [
    ("[pcie]\nlane = 4\n" + SMALL, 2, ["pcie.lane:", "did you mean pcie.lanes?"]),
    ("[link]\nlanes = 4\n" + SMALL, 2, ["did you mean pcie.lanes?"]),
    ("[host.host1.pcie]\nlanse = 4\n" + SMALL, 2, ["did you mean host.host1.pcie.lanes?"]),
    ("[host.host2.pcie]\nlanes = 4\n" + SMALL, 2, ["host.host2.pcie.lanes", "host0 to host1"]),
    (SMALL + "dept = 4\n", 6, ["flow.dept", "did you mean flow.depth?"]),
    ("[link]\nrate = 100\n" + SMALL, 2, ["link.rate", "no unit", "Gbps"]),
    (flow(size=4096), 4, ["flow.size", "no unit", "KiB"]),
    (flow(size="3GiB"), 4, ["flow.size", "out of range", "2GiB"]),
    (flow(size=None) + 'size = { "64" = 1 }', 5, ["flow.size", "no unit"]),
    (flow(size=None) + 'size = { "64B" = 0 }', 5, ["flow.size", "out of range"]),
    ("[pcie]\nlanes = 3\n" + SMALL, 2, ["pcie.lanes", "1, 2, 4, 8, 16"]),
    ("[pcie]\nlanes = [4]\n" + SMALL, 2, ["pcie.lanes", "not a number"]),
    ("[pcie]\nposted_data_credits = 8\n" + SMALL, 2, ["pcie.posted_data_credits", "16 or more"]),
    ("[link]\nloss = 1.5\n" + SMALL, 2, ["link.loss", "0 to 1"]),
    ("hosts = 1025\n" + SMALL, 1, ["hosts", "1 to 1024"]),
    ('profile = "cx9"\n' + SMALL, 1, ["profile", "cx5, cx6, cx7, cx8, frozen"]),
    (SMALL + "qps = 262145\n", 6, ["flow.qps", "262144"]),
    (flow(qps=200000) + flow(name="g", qps=200000), 12, ["flow.qps", "400000", "262144"]),
    (flow(op="send", transport="ud", size="941B", inline="941B"), 7, ["flow.inline", "0B to 940B"]),
    ("hosts = 40\n" + flow(op="send", size="2GiB", pattern="all_to_all"), 5, ["flow.size", "memory region", "64GiB"]),
    (flow(qps=262144) + table("generator", to="host1"), 8, ["generator.to", "262176 QPs on host1"]),
    (flow(qps=262143) + table("storm", name="s", connections=1), 9, ["storm.connections", "262145 QPs on host0"]),
    (table("storage", name="s", size="1B", count=1, queues=1024, depth=1024), 6, ["storage.depth", "memory keys"]),
    ("hosts = 10\n" + flow(pattern="incast", threads=1000), 8, ["flow.threads", "host0", "8175"]),
    (flow(count=-1), 5, ["flow.count", "out of range"]),
    (flow(count=None), 1, ["count or duration"]),
    (flow(op=None), 1, ["flow.op", "required"]),
    (flow(op="swap"), 3, ["flow.op", "write, write_imm, send, send_imm, read"]),
    (flow(name="a.b"), 2, ["flow.name", "without a dot"]),
    (SMALL + SMALL, 7, ["flow.name", "another flow"]),
    (SMALL + "mtu = 1500\n", 6, ["flow.mtu", "256, 512, 1024, 2048, 4096"]),
    (SMALL + 'to = "host2"\n', 6, ["flow.to", "host0 to host1"]),
    (SMALL + "depth = 4\nsignal_every = 5\n", 7, ["flow.signal_every", "at most depth"]),
    (SMALL + 'arrival = "poisson"\n', 6, ["flow.arrival", "offered"]),
    (SMALL + "warmup = 5us\n", 6, ["warmup = 5us", "quotes"]),
    ('[eth]\nrss_key = "6d5a"\n' + SMALL, 2, ["eth.rss_key", "40 bytes in hex"]),
    ("[eth]\nqueues = 2\nrss_weights = [1]\n" + SMALL, 3, ["eth.rss_weights", "each of the 2 queues"]),
    ('[[replay]]\nfile = "none.pcap"\n', 2, ["replay.file", "No such file"]),
    ('[[generator]]\nip = "v6"\nprotocol = "tcp"\n', 3, ["generator.protocol", "74B or more"]),
    (SMALL + '[[programme]]\ncommand = "x"\n', 6, ["[[programme]]", "not modelled"]),
    (SMALL + '[[program]]\ncommand = "no-such -v"\n', 7, ["program.command", "no-such: command not found"]),
    (SMALL + '[expect]\n"flows.f.goodput" = 1\n', 7, ["did you mean flows.f.goodput_gbps?"]),
    (SMALL + '[expect]\n"flows.f.bytes" = { mni = 1 }\n', 7, ["mni", "min"]),
])
def test_bad_input_is_refused_with_its_place_and_cause(run: Simulator, scenario: str, line: int,
                                                       words: list[str]) -> None:
    done = run(scenario, status=2)
    assert [word for word in [f"scenario.toml:{line}:", *words] if word not in done.stderr] == []
    assert not done.out.exists()


@pytest.mark.parametrize("setting, words", [
    ("pcie.lanes", "KEY=VALUE"), ("pcie.lanez=4", "pcie.lanes?"), ("flow.g.count=1", "the scenario has: f"),
    ("flow.f.size=", "not a number")])
def test_a_bad_override_is_refused(run: Simulator, setting: str, words: str) -> None:
    assert words in run(SMALL, setting, status=2).stderr


def test_files_and_arguments_that_cannot_be_used_are_refused(run: Simulator, tmp_path: Path) -> None:
    assert "No such file" in run(tmp_path / "none.toml", status=2).stderr
    assert "Is a directory" in run(tmp_path, status=2).stderr
    assert "nothing to run" in run("", status=2).stderr
    assert "4 MiB" in run(SMALL + "#" * 4 * 2 ** 20, status=2).stderr
    assert "UTF-8" in run(SMALL.encode("utf-16"), status=2).stderr
    assert "film" in run(SMALL, record="film", status=2).stderr
    assert "cannot be written" in command("run", tmp_path / "scenario.toml", "--out", "/dev/null/x").stderr
    assert [command(*words).returncode for words in [(), ("run",), ("walk",), ("trace",), ("--help",)]] == [2] * 4 + [0]


def test_a_file_as_people_save_it_gives_the_same_run(run: Simulator) -> None:
    clean = '[link]\nrate = "50Gbps"\n' + flow(size="4KiB", count=10, op="write_imm", mtu=1024)
    typed = '[link]\nrate = "50 Gb/s"\n' + flow(size="4 kib", count="10", op="WRITE-IMM", mtu="1 KiB", to="Host1")
    assert run(b"\xef\xbb\xbf" + typed.replace("\n", " \r\n").encode()).files() == run(clean).files()


@pytest.mark.parametrize("name", ['a "b" \\ c=d', "流 {0} %s", "two\nlines"])
def test_the_saved_configuration_repeats_the_run_from_anywhere(run: Simulator, tmp_path: Path, name: str) -> None:
    (tmp_path / "mine.toml").write_text('profile = "cx5"\n[cpu]\nclock = "2.2GHz"\n')
    scenario = ('profile = "mine.toml"\n[host.host1.pcie]\nlanes = 4\n'
                + flow(name=name, size=None, count=None, duration="30us", arrival="poisson", offered="2Mpps")
                + f'size = {{ "1.5KiB" = 0.5, "64B" = 9 }}\n[expect]\n{json.dumps(f"flows.{name}.bytes")}.min = 1')
    first = run(scenario, "link.latency=1us", f"flow.{name}.depth=7")
    assert (first.config["pcie"]["generation"], first.config["cpu"]["clock"]) == (3, "2200MHz")
    assert (first.config["flow"][0]["name"], first.config["flow"][0]["depth"]) == (name, 7)
    assert run(first.out / "config.toml").files() == first.files()


def test_expectations_decide_the_status(run: Simulator) -> None:
    expect = SMALL + '[expect]\nflows.f.messages = 5\n"flows.f.stages.wire.ns" = { min = 400, max = 500 }\n'
    assert "expectations held: 2" in run(expect).stdout
    failed = run(expect, "flow.f.count=4", status=1)
    assert "scenario.toml:7: flows.f.messages is 4, expected 5" in failed.stderr
    assert failed.flow()["messages"] == 4


def test_a_time_that_was_never_measured_meets_no_expectation(run: Simulator) -> None:
    done = run(SMALL, "flow.f.warmup=1s", "expect.flows.f.latency_ns.p99={max=5000}", status=1)
    assert "nothing was measured" in done.stderr


def test_the_largest_inline_data_of_each_transport_is_sent(run: Simulator) -> None:
    for transport, size in [("rc", "828B"), ("uc", "828B"), ("raw", "972B"), ("ud", "940B")]:
        sent = run(flow(op="send", transport=transport, size=size, inline=size, count=2)).flow()
        assert sent["messages"] == 2 and "reduced" not in sent
    assert run(flow(op="send", transport="ud", size="64B", inline="972B", count=2)).flow()["messages"] == 2


def test_a_flow_that_asks_for_more_than_a_send_queue_holds_runs_with_the_most_and_says_so(run: Simulator) -> None:
    deep = run(flow(size="8B", count=20000, depth=32768, post_list=16384))
    assert deep.flow()["reduced"] == {"depth": 8192} and deep.config["flow"][0]["depth"] == 32768
    assert "flow.depth was reduced to 8192" in deep.stdout
    largest = run(flow(size="8B", count=20000, depth=8192, post_list=8192))
    assert largest.flow() | {"reduced": {"depth": 8192}} == deep.flow() and "reduced" not in largest.stdout
    wide = run(flow(size="972B", inline="972B", count=3000, depth=2049))
    assert wide.flow()["reduced"] == {"depth": 2048, "inline_bytes": 828}
    assert "flow.inline was reduced to 828B" in wide.stdout


def test_datagrams_that_the_port_cannot_send_are_refused(run: Simulator) -> None:
    small = "driver.interface_mtu=1500B"
    assert run(flow(op="send", transport="ud", size="1024B", count=2), small).flow()["dropped"] == 0
    assert "a size up to 1KiB" in run(flow(op="send", transport="ud", size="1025B"), small, status=2).stderr


EDGES: dict[str, list] = {
    "depth": [1, 2048, 2049, 16384, 16385, 32768], "rx_depth": [1, 32768], "inline": ["28B", "29B", "940B", "972B"],
    "max_rd_atomic": [1, 128], "mtu": [256, 4096], "timeout": [0, 31], "min_rnr_timer": [0, 31], "threads": [2, 65],
    "first_psn": [2 ** 24 - 1], "traffic_class": [255], "buffer": ["4KiB"], "relaxed_ordering": [True]}
EDGES_THAT_GO_TOGETHER: list[dict] = [
    {}, {"rate_limit": "100Gbps", "max_burst": "1GiB", "typical_packet": "65535B"}, {"rate_limit": "1kbps"},
    {"completion": "event", "moderation_count": 65535, "moderation_period": "4095us"},
    {"completion": "event", "adaptive_moderation": "250Hz"}, {"response": "972B"}]


@pytest.mark.parametrize("seed", range(40))
def test_no_verb_refuses_a_flow_that_was_accepted(tmp_path: Path, seed: int) -> None:
    pick = random.Random(seed)
    keys = {key: pick.choice(EDGES[key]) for key in pick.sample(sorted(EDGES), 4)}
    keys |= pick.choice(EDGES_THAT_GO_TOGETHER)
    keys |= pick.choice([{"op": "send", "transport": kind, "size": "972B"} for kind in ["rc", "uc", "ud", "raw"]]
                        + [{"op": "write_imm", "size": "0B"}, {"op": "fetch_add", "size": "8B"}])
    keys |= {"threads": 1} if max(keys.get("depth", 0), keys.get("rx_depth", 0)) > 1000 else {}
    (tmp_path / "s.toml").write_text("nic.pace_all_transports = true\n" + flow(count=None, duration="1ns", **keys))
    done = command("run", tmp_path / "s.toml")
    assert done.returncode == 0 or (done.returncode == 2 and re.search(r"s.toml:\d+: flow\.", done.stderr)), done.stderr


NASTY = "a\x1b[2J\x07\r\x7f\x9b\n  b"
SHOWN = r"a\u001B[2J\u0007"


@pytest.mark.parametrize("scenario, settings, status", [
    (flow(name=NASTY) * 2, [], 2),
    (flow(name=NASTY), ["flow.other.count=1"], 2),
    (SMALL + f"{json.dumps(NASTY)} = 1\n", [], 2),
    (SMALL + "a\x7f\x9b = '" + SHOWN, [], 2),
    (flow(op=NASTY), [], 2),
    (table("replay", file=NASTY), [], 2),
    (table("program", command=f"'{NASTY}'"), [], 2),
    (flow(name=NASTY) + '[expect]\n"flows.a.bytes" = 1\n', [], 2),
    (flow(name=NASTY, count=1), [f"expect.flows.{NASTY}.messages=2"], 1),
    (flow(name=NASTY, count=1, timeout=1), ["link.loss=1"], 1),
    (flow(name=NASTY, count=1, timeout=0), ["link.loss=1"], 3),
    (table("storage", name=NASTY, size="1B", count=1) + fault("drop", qp=1), [], 1),
], ids=range(12))
def test_messages_spell_out_the_control_characters_of_names(run: Simulator, scenario: str, settings: list[str],
                                                            status: int) -> None:
    errors = run(scenario, *settings, status=status).stderr
    assert SHOWN in errors
    assert re.findall("[\0-\t\v-\x1f\x7f-\x9f]", errors) == [] and "\n  b" not in errors


def test_a_bad_argument_is_spelled_out_too() -> None:
    assert SHOWN in command("run", "s.toml", "--record", NASTY).stderr


def test_the_output_does_not_overwrite_the_scenario(run: Simulator, tmp_path: Path) -> None:
    (tmp_path / "config.toml").write_text(SMALL)
    assert command("run", "config.toml", "--out", ".", folder=tmp_path).returncode == 2
    assert (tmp_path / "config.toml").read_text() == SMALL
    first = run(SMALL, record="trace")
    assert command("run", first.out / "config.toml", "--out", first.out).returncode == 0


def test_a_run_that_cannot_go_on_says_who_waits_for_what(run: Simulator) -> None:
    done = run("link.loss = 1\n" + flow(count=1, timeout=0), record="pcap", status=3)
    assert 'flow "f" from host0, thread 0 waits for a completion on CQ' in done.stderr
    assert "host0: QP 0x100 waits for its peer, QP 0x100, to acknowledge PSN 0" in done.stderr
    assert sorted(done.files()) == ["config.toml", "host0.pcap", "host1.pcap", "report.html"]
    assert "time limit" in run(flow(), "time_limit=1ms", status=3).stderr
    run(flow(), "time_limit=6ms")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_earlier_results_whole(run: Simulator, tmp_path: Path, ending: int) -> None:
    earlier = run(SMALL)
    before = earlier.files()
    words = [RELEASE, "run", tmp_path / "scenario.toml", "--out", earlier.out, "--set", "flow.f.count=1000000000"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("running: 0%")
        process.send_signal(ending)
        assert process.wait(60) == (-ending if ending == signal.SIGKILL else 130)
    after = earlier.files()
    assert after == before


def test_an_interrupted_update_leaves_the_reference_whole(tmp_path: Path) -> None:
    (tmp_path / "s.toml").write_text(flow(count=10 ** 5))
    (tmp_path / "s.trace").write_text("as it was")
    with subprocess.Popen([RELEASE, "trace", "update", "s.toml", "--traces", "."], cwd=tmp_path) as process:
        while process.poll() is None and "wchar: 0\n" in Path(f"/proc/{process.pid}/io").read_text():
            time.sleep(0.01)
        process.terminate()
        assert process.wait(60) == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.toml", "s.trace"]
    assert (tmp_path / "s.trace").read_text() == "as it was"


def test_a_key_that_all_hosts_share_says_so(run: Simulator) -> None:
    assert "the same for all hosts; set link.rate" in run(SMALL, "host.host1.link.rate=25G", status=2).stderr


def test_the_name_of_any_table_may_hold_an_equals_sign(run: Simulator) -> None:
    scenario = flow(name="a=b") + table("storm", name="c=d", connections=9) + fault("drop", name="e=f", nth=1)
    done = run(scenario, "flow.a=b.count=2", "storm.c=d.connections=3", "fault.e=f.nth=1000000",
               "expect.flows.a=b.messages={ min = 1.5, max = 2.5 }", "expect.faults.e=f.fired=0")
    assert done.flow("a=b")["messages"] == 2
    assert done.config["storm"][0]["connections"] == 3
    run(scenario, "flow.a=b.count=2", "expect.flows.a=b.messages=3", status=1)
