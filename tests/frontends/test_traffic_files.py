"""The files that traffic is read from: public ones as they are, and bad ones."""

from typing import Any

import pytest
from conftest import SIZES, Simulator, shared, table

MATRIX = "Nodes 4\nConnections 1\n"
RANK = "num_ranks 2\nrank 0 {\n"


@pytest.mark.parametrize("name, hosts, kind, flows, size", [
    ("hpcc-flow.txt", 4, "hpcc", 2, 200_000_000), ("htsim-incast.cm", 16, "htsim", 15, 2_000_000),
    ("htsim-perm_16n_16c_2MB.cm", 16, "htsim", 16, 2_000_000), ("htsim-foo2.cm", 128, "htsim", 12, 2_000_000),
    ("loggopsim-binary_tree_32.goal", 32, "goal", 31, 1)])
def test_a_public_file_runs_as_it_is(run: Simulator, name: str, hosts: int, kind: str, flows: int, size: int) -> None:
    done = run(f"hosts = {hosts}\n" + table("traffic", name="t", cdf=str(SIZES), load=0.1, duration="1ms"),
               f"traffic.t.file={shared('data/workloads/' + name)}")
    results = done.results["traffic"]["t"]
    assert (results["format"], results["flows"], results["bytes"]) == (kind, flows, flows * size)
    assert "unused_settings" not in done.results and results["slowdown"]["min"] > 0.99


def test_hpccs_flow_list_runs_on_its_topology(run: Simulator) -> None:
    done = run(table("traffic", name="t", file=str(shared("data/workloads/hpcc-flow.txt"))), "fabric.topology=file",
               f"fabric.file={shared('data/workloads/hpcc-topology.txt')}")
    assert done.counters(0)["rx_bytes_phy"] > 400_000_000  # node 0 is the switch
    assert done.results["traffic"]["t"]["slowdown"]["mean"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("name, duration, mean", [("hpcc-WebSearch_distribution.txt", "30ms", 1_711_250),
                                                  ("conweave-Solar2022.txt", "2ms", 40_448)])
def test_a_public_distribution_gives_its_mean(run: Simulator, name: str, duration: str, mean: int) -> None:
    done = run(table("traffic", name="t", cdf=str(shared("data/workloads/" + name)), load=0.5, duration=duration))
    results = done.results["traffic"]["t"]
    assert results["flows"] > 150 and results["bytes"] / results["flows"] == pytest.approx(mean, rel=0.3)


@pytest.mark.parametrize("key, text, line, words", [
    ("file", "", 1, "is empty"), ("file", "hello", 1, '"hello" begins no known format'),
    ("file", "0 0\n10 100", 1, "traffic.cdf"), ("file", "3 1 2\n0\n", 1, "fabric.file"),
    ("file", "2\0\n\0", 1, "UTF-16"), ("file", "1" * 50_000, 1, "longer than"),
    ("file", "3\n0 1 3 100 5 2\n", 1, "declares 3 flows, but the file ends after 1"),
    ("file", "2\n0 1 3 100 5 2\n\n0 1 3 5 2\n", 4, "with 6 words like the first"),
    ("file", "2\n0 1 3 100 5 2\n0 1 3 100 5 1.9\n", 3, "starts before the one above"),
    ("file", "1\n0 4 3 100 5 2\n", 2, "node 4, which is no host"), ("file", "1\n0 1 8 100 5 2\n", 2, "priority group"),
    ("file", "1\n0 1 3 100 1.000 2\n", 2, 'the size is "1.000"'), ("file", "1\n0 1 3 100 5 2,5\n", 2, "with a point"),
    ("file", MATRIX + "0->1 start 9 size 1", 3, 'set traffic.start_unit to "us" or "ps"'),
    ("file", MATRIX + "Failures 1\nfailure switch_type AGG switch_id 0 link_id 0", 4, "failure line is not modelled"),
    ("file", MATRIX + "0->1 id 1 start 0 size 1 msg", 3, "msg, for several messages"),
    ("file", MATRIX + "0->1 start 0 size 1 prio 1\n0->1 start 0 size 1", 4, "prio"),
    ("file", MATRIX + "0->1 start 0", 3, "never ends"), ("file", MATRIX + "0->1 size 1", 3, "either start or trigger"),
    ("file", MATRIX + "0->1 start 0 size 1 colour 2", 3, '"colour" is no key'),
    ("file", MATRIX + "0->1 start 0 size 1\n" * 2, 2, "declares 1 connections, but the file has 2"),
    ("file", "Nodes 9\nConnections 1\n0->8 start 0 size 1", 3, "the file is for hosts = 9"),
    ("file", MATRIX + "0->1 trigger 1 size 1", 3, "no line defines trigger 1"),
    ("file", MATRIX + "0->1 trigger 1 size 1\ntrigger id 1 oneshot", 3, "never starts"),
    ("file", RANK + "a: send 1b to 1 nic 1\n}", 3, "second NIC"), ("file", RANK + "calc 1\n", 2, "has no }"),
    ("file", RANK + "a: calc 1\na requires b\n}", 4, 'the label "b"'),
    ("file", RANK + "a: calc 1\nb: calc 1\na requires b\nb requires a\n}", 3, "in a circle"),
    ("file", RANK + "recv 1b from 1\n}", 3, "no message ever comes"),
    ("file", RANK + "send 70000b to 1\n}", 3, "no receive ever takes"),
    ("cdf", "0 0\n10 50\n5 100", 3, "the size is below"), ("cdf", "0 0\n10 90\n", 2, "the last percentage is 90"),
    ("cdf", "1 5\n10 100", 1, "must be 0"), ("cdf", "0 1 0\n", 1, "has 3 words")], ids=lambda value: str(value)[:24])
def test_a_bad_line_is_named(run: Simulator, key: str, text: str, line: int, words: str) -> None:
    (run.folder / "input").write_text(text)
    keys: dict[str, Any] = {"cdf": "input", "load": 0.5, "duration": "1ms"} if key == "cdf" else {"file": "input"}
    error = run("hosts = 4\n" + table("traffic", name="t", **keys), status=2).stderr
    assert f"scenario.toml:4: traffic.{key}: {run.folder}/input:{line}: " in error and words in error


@pytest.mark.parametrize("keys, words", [
    ({"cdf": None}, "either file or cdf"), ({"file": "x"}, "either file or cdf"), ({"load": None}, "needs load"),
    ({"load": 50}, "traffic.load"), ({"cdf": None, "file": "x"}, "load and duration go with cdf"),
    ({"cdf": "absent"}, "absent: No such file"), ({"cdf": "."}, "is not a regular file"),
    ({"name": "a/b"}, "without a slash"), ({"duration": "80000s"}, "the limit is 100000000"),
    ({"hosts": "host1"}, "at least two hosts"), ({"size_bins": ["2kB", "1kB"]}, "rising sizes")])
def test_a_bad_table_is_refused(run: Simulator, keys: dict[str, Any], words: str) -> None:
    keys = {"name": "t", "cdf": str(SIZES), "load": 0.5, "duration": "1ms", **keys}
    assert words in run(table("traffic", **keys), status=2).stderr


def test_keys_without_effect_are_named(run: Simulator) -> None:
    (run.folder / "input").write_text("1\n0 1 3 100 5 2")
    done = run(table("traffic", name="t", file="input", start_unit="us", hosts=["host1", "host0"], qps=3))
    assert set(done.results["unused_settings"]) == {f"traffic.t.{key}" for key in ["start_unit", "hosts", "qps"]}
