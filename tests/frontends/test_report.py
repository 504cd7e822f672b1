"""The pages of a run and of a comparison, as a browser draws them."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
from browser import Chromium, in_firefox, shared_chromium  # noqa: F401
from conftest import Run, Simulator, command, example, fault, flow, table

NAME = '</script><img src=x onerror="alert(1)"><!-- & $1 é'
LOSSY = "link.loss=0.3"


def rewrite(out: Path, change: Any) -> None:
    """Lets `change` alter the stored results."""
    results = json.loads((out / "results.json").read_text())
    change(results)
    (out / "results.json").write_text(json.dumps(results))


def compared(a: Run, b: Run, *words: str) -> tuple[Path, str]:
    out = a.out.parent / "both"
    return out, command("compare", a.out, b.out, "--out", out, *words).stdout


def test_a_page_draws_the_results_and_keeps_names_as_text(run: Simulator, browser: Chromium) -> None:
    done = run("hosts = 3\n" + flow(name=NAME, pattern="incast", count=100))
    page, results = browser.open(done.out), done.flow(NAME)
    assert f"Flow {NAME}" in page.text
    assert {name: data[0] for name, data in page.series("Mean latency by stage").items()} == pytest.approx(
        {stage["name"]: stage["ns"] / 1000 for stage in results["stages"]})
    curve = {point["percent"]: 1000 * point["y"] for point in page.chart("Latency distribution")["sets"][0]["data"]}
    assert list(curve.values()) == sorted(curve.values())
    assert [curve[percent] for percent in (0, 50, 90, 100)] == pytest.approx(
        [results["latency_ns"][name] for name in ("min", "p50", "p90", "max")])
    busy = dict(zip(page.chart("Utilisation")["labels"], page.series("Utilisation")[""]))
    assert busy["switch0.to_host0"] == pytest.approx(100 * done.results["utilisation"]["switch0.to_host0"])
    assert [1024 * point["y"] for point in page.series("Depth of the deepest queues")["switch0.to_host0"]] == (
        done.results["queues"]["peak_bytes"]["switch0.to_host0"])


@pytest.mark.parametrize("scenario, status", [
    ("hosts = 4\n" + flow(op="send", size="64B", response="1KiB", pattern="incast", count=20)
     + flow(name="late", arrival="poisson", offered="1Mpps", count=20, size="1KiB"), 0),
    ("link.loss = 0.2\n" + flow(op="send", transport="ud", size="1KiB", count=50)
     + '[expect]\n"flows.f.dropped" = 0', 1),
    (table("storm", name="s", connections=3) + table("storage", name="s", size="4KiB", count=5)
     + table("generator", count=50) + '[expect]\n"storms.s.failed" = 0', 0)], ids=["requests", "failed", "consumers"])
def test_a_page_has_every_line_of_the_terminal(run: Simulator, browser: Chromium, scenario: str, status: int) -> None:
    done = run(scenario, status=status)
    page = browser.open(done.out, width=380)
    lines = [" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines()]
    assert len(lines) > 20
    assert [line for line in lines if line not in page.text] == [f"files written to {done.out}"]
    assert page.sideways == []


def test_a_failed_expectation_comes_right_after_what_was_run(run: Simulator, browser: Chromium) -> None:
    done = run(example("bulk_write"), "pcie.lanes=4", "flow.bulk.count=20", status=1)
    assert browser.open(done.out).text.startswith(
        "Run of bulk_write.toml --set pcie.lanes=4 --set flow.bulk.count=20 What failed "
        + done.stderr.splitlines()[0])


def test_a_program_that_failed_has_its_command_status_and_last_output(tmp_path: Path, browser: Chromium) -> None:
    line = "sh -c 'seq 5000; echo \"<b>no device\" >&2; exit 7'"
    assert command("exec", line, "--out", tmp_path).returncode == 1
    top = browser.open(tmp_path).text.split("Programs")[0]
    assert f"host0: {line} exited with status 7" in top
    assert "Its standard error: <b>no device" in top and "host0.stdout has all: 4993 4994" in top


def test_a_run_that_got_stuck_says_why_and_has_its_programs_output(run: Simulator, browser: Chromium) -> None:
    done = run("link.loss = 1\n" + flow(name=NAME, count=1, timeout=0) + table("program", command="echo so far"),
               status=3)
    page = browser.open(done.out, width=380)
    lines = [" ".join(line.split()) for line in done.stderr.removeprefix("rnicsim: ").splitlines()]
    assert len(lines) > 1 and " ".join(["The run did not end, so it has no results", *lines]) in page.text
    assert "Its standard output: so far" in page.text
    assert page.sideways == []


def test_frames_that_never_reached_the_driver_come_first(run: Simulator, browser: Chromium) -> None:
    done = run(table("generator", name="load", count=5000), "eth.queues=1")
    lost = 5000 - done.ethernet()["frames"]
    news = f'generator "load": {lost} of 5000 frames ({lost / 50:.3g}%) never reached the Ethernet driver'
    assert done.ethernet()["dropped"] == lost > 1000
    assert news in done.stdout and f"Errors, drops and retries {news}" in browser.open(done.out).text[:200]


def test_one_table_has_all_flows_and_each_can_be_opened(run: Simulator, browser: Chromium) -> None:
    done = run("".join(flow(name=f"f{index}", size="64B", count=index + 1) for index in range(14)))
    page = browser.open(done.out)
    assert browser.table()["messages"] == {f"Flow f{index}": str(index + 1) for index in range(14)}
    assert "flows.f13" not in [chart["of"] for chart in page.charts]
    browser.tab_to("Flow f13")
    browser.press("Enter")
    assert browser.page().chart("Mean latency by stage", of="flows.f13")
    assert browser.reload().chart("Mean latency by stage", of="flows.f13")


def test_the_table_has_the_qps_of_programs(tmp_path: Path, browser: Chromium) -> None:
    assert command("exec", "ib_write_bw -q 2 -n 10", "ib_write_bw -q 2 -n 10 host0", "--out", tmp_path).returncode == 0
    assert browser.open(tmp_path, width=380).sideways == []
    assert {"Program 1, QP 0": "10", "Program 1, QP 1": "10"}.items() <= browser.table()["messages"].items()
    assert browser.table()["messages"]["Program 1"] == "20"


def test_a_program_stands_for_its_only_qp(tmp_path: Path, browser: Chromium) -> None:
    assert command("exec", "ib_write_bw -n 100", "ib_write_bw -n 100 host0", "--out", tmp_path).returncode == 0
    assert browser.open(tmp_path).chart("Mean latency by stage", of="programs.1")
    assert browser.table()["bottleneck"] == {"Program 1": "host1.wire"}


def test_what_a_program_sent_without_acks_is_not_called_goodput(tmp_path: Path, browser: Chromium) -> None:
    line = "ib_write_bw -c UC -s 4096 -n 100"
    done = command("exec", "--set", "link.loss=0.5", line, line + " host0", "--out", tmp_path)
    assert done.returncode == 0 and "\n  sent  " in done.stdout and "goodput" not in done.stdout
    browser.open(tmp_path)
    assert "goodput, Gb/s" not in browser.table() and float(browser.table()["sent, Gb/s"]["Program 1"]) > 50


def test_a_round_trip_stands_beside_the_one_way_latency(run: Simulator, browser: Chromium) -> None:
    done = run(flow(op="send", size="64B", response="4KiB", depth=1, count=30))
    assert {"latency", "round trip"} <= set(browser.open(done.out).chart("Latency distribution")["legend"])
    assert [float(browser.table()[f"p99 {name}, µs"]["Flow f"]) for name in ("latency", "round trip")] == pytest.approx(
        [done.flow()[field]["p99"] / 1000 for field in ("latency_ns", "round_trip_ns")], rel=1e-4)


def test_the_host_of_the_bottleneck_comes_first(run: Simulator, browser: Chromium) -> None:
    done = run("hosts = 20\n" + flow(pattern="incast", to="host19", count=4), "host.host19.pcie.lanes=1")
    page = browser.open(done.out)
    assert page.chart("PCIe bytes")["labels"][:2] == ["host19 up", "host19 down"]
    assert "Counters of host19" in page.text and "4 of 20 hosts" in page.text
    assert re.search(r"PCIe bytes a message.*\n  host19 up", done.stdout) and "2 of 20 hosts" in done.stdout
    browser.tab_to("Host:")
    browser.press("ArrowDown", "ArrowDown")
    label, host = browser.focus()
    assert label == "Host:" and host != "host19" and f"Counters of {host} " in browser.reload().text


@pytest.mark.parametrize("kind, results, keys", [("storm", "storms", {"connections": 5}),
                                                 ("storage", "storage", {"size": "4KiB", "count": 5})])
def test_storms_and_storage_have_their_stages_drawn(run: Simulator, browser: Chromium, kind: str, results: str,
                                                    keys: Any) -> None:
    done = run(table(kind, name="x", **keys))
    page = browser.open(done.out)
    assert f"{kind.title()} x" in page.text and page.chart("Latency distribution")
    assert page.series("Mean latency by stage") == {
        stage["name"]: [pytest.approx(stage["ns"] / 1000)] for stage in done.results[results]["x"]["stages"]}


def test_each_of_many_stages_has_its_own_colour(run: Simulator, browser: Chromium) -> None:
    a, b = run(flow(count=5)), run(flow(count=5))
    rewrite(b.out, lambda results: results["flows"]["f"]["stages"].extend(
        {**results["flows"]["f"]["stages"][0], "name": f"more{index}"} for index in range(10)))
    chart = browser.open(compared(a, b)[0]).chart("Mean latency by stage")
    assert chart["legend"] == list(b.stages())
    assert len({each["colour"] for each in chart["sets"]}) == len(b.stages()) > 20


def test_a_comparison_has_both_runs_and_the_verdict(run: Simulator, browser: Chromium) -> None:
    a, b = [run(flow(name=NAME, count=50), f"pcie.lanes={lanes}") for lanes in (16, 4)]
    page = browser.open(compared(a, b, "--fail-if", "flows.*.goodput_gbps<-2%")[0], width=380)
    assert page.chart("Mean latency by stage")["labels"] == page.chart("Utilisation")["legend"] == ["A", "B"]
    assert [sum(column) for column in zip(*page.series("Mean latency by stage").values())] == pytest.approx(
        [each.flow(NAME)["latency_ns"]["mean"] / 1000 for each in (a, b)])
    assert "a run of scenario.toml --set pcie.lanes=4" in page.text and "pcie.lanes 16 4" in page.text
    assert page.text.index(f"FAILED flows.*.goodput_gbps<-2%: flows.{NAME}.goodput_gbps") < page.text.index("messages")
    assert page.sideways == []


def test_a_comparison_tells_of_a_program_that_failed_but_not_of_a_status_that_was_expected(
        run: Simulator, browser: Chromium) -> None:
    line = "sh -c 'echo no device; exit 3'"
    expected, failed = run(table("program", command=line, status=3)), run(table("program", command=line), status=1)
    out, printed = compared(expected, failed)
    assert printed.count("failed: ") == printed.count(f"out2\n  failed: host0: {line} exited with status 3") == 1
    top = browser.open(out).text.split("Differences")[0]
    assert "A: FAILED" not in top and f"B: host0: {line} exited with status 3 Its standard output: no device" in top


def test_a_comparison_draws_the_p90_that_was_measured_or_none(run: Simulator, browser: Chromium) -> None:
    a, b = [run(flow(size="{64B=9, 16KiB=1}", depth=1, count=100)) for _ in "ab"]
    rewrite(b.out, lambda results: results["flows"]["f"]["latency_ns"].pop("p90"))  # not all of format 1 have it
    page = browser.open(compared(a, b)[0])
    drawn = {label: {point["percent"]: point["y"] for point in points}
             for label, points in page.series("Latency distribution").items()}
    assert [points[90] for label, points in drawn.items() if "delivery" not in label] == [
        pytest.approx(a.flow()["latency_ns"]["p90"] / 1000), None]
    assert "No p90 is stored for B." in page.text


def test_what_was_sent_is_not_shown_as_what_arrived(run: Simulator, browser: Chromium) -> None:
    """Results without `sent_gbps` hold what was sent under `goodput_gbps`."""
    def without_sent(results: Any) -> None:
        results["flows"]["f"].update(goodput_gbps=40)
        results["flows"]["f"].pop("sent_gbps", None)

    a, b = [run(flow(op="send", transport="ud", size="1KiB", count=100), LOSSY) for _ in "ab"]
    rewrite(a.out, without_sent)
    rewrite(b.out, lambda results: results["flows"]["f"].update(goodput_gbps=30, sent_gbps=45, sent_mpps=5))
    out, printed = compared(a, b)
    page = browser.open(out)
    assert [browser.table()[name]["Flow f"] for name in ("goodput, Gb/s", "sent, Gb/s", "never arrived")] == [
        "- → 30", "40 → 45", f"{a.flow()['dropped']} → {b.flow()['dropped']}"]
    assert printed.count("its rates are of what was sent") == page.text.count("its rates are of what was sent") == 1


@pytest.mark.parametrize("factor", [1, 3])
def test_delivery_shows_where_it_is_not_the_latency(run: Simulator, browser: Chromium, factor: int) -> None:
    done = run(flow(op="read", count=5))
    delivery = {name: factor * ns for name, ns in done.flow()["latency_ns"].items()}
    rewrite(done.out, lambda results: results["flows"]["f"].update(delivery_ns=delivery))
    page = browser.open(compared(done, done)[0])
    assert [f"delivery min {delivery['min'] / 1000:.3f}" in page.text, "p99 delivery, µs" in browser.table(),
            "A delivery" in page.series("Latency distribution")] == [factor != 1] * 3


def test_settings_without_effect_are_named(run: Simulator, browser: Chromium) -> None:
    done = run(flow(count=5))
    rewrite(done.out, lambda results: results.update(unused_settings={"switch.buffer": "there is no switch"}))
    out, printed = compared(done, done)
    for text in printed, browser.open(out).text:
        assert "switch.buffer had no effect: there is no switch" in text


@pytest.mark.slow
def test_each_kind_of_page_draws_in_firefox(run: Simulator, tmp_path: Path) -> None:
    a, b = [run("hosts = 3\n" + flow(name=NAME, pattern="incast", count=10), f"pcie.lanes={n}") for n in (16, 4)]
    command("sweep", "scenario.toml", "--vary", "pcie.lanes=4,8", "--seeds", 2, "--out", "sweep", folder=tmp_path)
    for page in in_firefox([a.out, compared(a, b)[0], tmp_path / "sweep"], tmp_path, width=380):
        assert f"Flow {NAME}" in page.text and page.sideways == []
        assert page.chart("Mean latency by stage")["legend"] == [stage["name"] for stage in a.flow(NAME)["stages"]]


def test_control_characters_in_names_do_not_reach_the_terminal(run: Simulator, tmp_path: Path) -> None:
    name = "a\x1b[2J\x07\r\x7f\x9bb"
    scenario = (flow(name=name, count=5) + table("storm", name=name, connections=1) + table("generator", name=name)
                + fault("drop", name=name, nth=10**6, to="host1")
                + f"[expect]\n{json.dumps(f'flows.{name}.messages')} = 6").replace("\x7f", "\\u007f")
    a, b = run(scenario, status=1), run(scenario, "pcie.lanes=4", status=1)
    for done in (a, command("compare", a.out, b.out, "--fail-if", "flows.*.goodput_gbps<-0.1%"),
                 command("sweep", "scenario.toml", "--vary", f"flow.{name}.depth=1", "--out", "s", folder=tmp_path)):
        assert r"a\u001B[2J" in done.stdout and r"a\u001B[2J" in done.stderr
        assert re.findall("[\0-\t\v-\x1f\x7f-\x9f]", done.stdout + done.stderr) == []
