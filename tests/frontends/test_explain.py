"""`rnicsim explain`, and whether the quick verdict agrees with it."""

import json
import sys
from pathlib import Path
from typing import Any

import pytest
from browser import in_firefox
from conftest import ROOT, Simulator, command, example, flow, shared, table
from pytest import approx

sys.path.append(str(ROOT / "testbenches/benchmark"))
from random_scenarios import scenario as random_scenario  # noqa: E402
from verdicts import NO_TRIALS, Case  # noqa: E402

BULK = flow(count=150, depth=16)


def explain(folder: Path, scenario: str | Path, *options: str, status: int = 0) -> tuple[Any, str]:
    file = scenario if isinstance(scenario, Path) else folder / "explained.toml"
    if isinstance(scenario, str):
        file.write_text(scenario)
    done = command("explain", file, "--out", folder / "explained", *options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads((folder / "explained/explain.json").read_text())["flows"], done.stdout


def test_each_relief_is_an_experiment_that_run_repeats(run: Simulator, tmp_path: Path) -> None:
    scarce = ["pcie.tags=8", "pcie.latency=800ns"]
    flows, text = explain(tmp_path, BULK, *(word for setting in scarce for word in ("--set", setting)))
    reliefs = flows["f"]["reliefs"]
    assert (reliefs[0]["resource"], reliefs[0]["gain"]) == ("host0.pcie.tags", approx(1, abs=0.05))
    assert [each["gain"] for each in reliefs] == sorted((each["gain"] for each in reliefs), reverse=True)
    assert "--set " + reliefs[0]["settings"][0] in text and "####" in text
    before = run(BULK, *scarce).flow()
    for relief in reliefs:
        after = run(BULK, *scarce, *relief["settings"]).flow()
        assert relief["gain"] == approx(after["goodput_gbps"] / before["goodput_gbps"] - 1)
        assert relief["p99_gain"] == approx(1 - after["latency_ns"]["p99"] / before["latency_ns"]["p99"])
        assert f"`{relief['resource'].split('.', 1 + relief['resource'].startswith('flow'))[-1]}`" in (
            ROOT / "docs/bottlenecks.md").read_text()


def test_two_limits_that_are_equally_tight_are_found_together(tmp_path: Path) -> None:
    flows, text = explain(tmp_path, BULK, "--set", "memory.bandwidth=40Gbps")
    first, second, third = flows["f"]["reliefs"][:3]
    assert {first["resource"], second["resource"]} == {"host0.memory.bandwidth", "host1.memory.bandwidth"}
    assert first["together_with"] == [second["resource"]] and " with " in text
    assert first["gain"] == second["gain"] > 0.9 and first["gain_alone"] < 0.05 and third["gain"] < 0.05


def test_the_wires_and_an_uplink_as_fast_are_found_together(tmp_path: Path) -> None:
    fabric = 'hosts = 2\n[fabric]\ntopology = "leaf_spine"\nhosts_per_leaf = 1\nspines = 1\n'
    first, second = explain(tmp_path, fabric + BULK)[0]["f"]["reliefs"][:2]
    assert first["together_with"] == [second["resource"]] and first["gain"] > 0.9 and first["gain_alone"] < 0.05
    assert sorted(first["settings"]) == ["fabric.uplink_rate=200Gbps", "link.rate=200Gbps"]


def test_a_relief_goes_as_far_as_its_parameter_does(tmp_path: Path) -> None:
    flows, _ = explain(tmp_path, BULK, "--set", "pcie.tags=500", "--set", "link.rate=1000Gbps")
    settings = {relief["resource"]: relief["settings"] for relief in flows["f"]["reliefs"]}
    assert "host.host0.pcie.tags=768" in settings["host0.pcie.tags"] and "link.rate=1600Gbps" in settings["host0.wire"]


def test_a_limit_that_hides_behind_another_is_found_with_it(tmp_path: Path) -> None:
    batches = flow(size="64B", count=4000, post_list=32, signal_every=32)
    best = explain(tmp_path, batches, "--set", "profile=frozen")[0]["f"]["reliefs"][0]
    assert best["resource"] == "host0.cpu" and best["gain"] > 0.25 > 0.1 > best["gain_alone"] and best["together_with"]


@pytest.mark.parametrize("transport, limit", [("rc", "rnr"), ("ud", "drops")])
@pytest.mark.parametrize("receives", [2, 4])
def test_too_few_receives_are_not_blamed_on_the_sender(tmp_path: Path, transport: str, limit: str,
                                                       receives: int) -> None:
    found = explain(tmp_path, flow(transport=transport, op="send", size="64B", rx_depth=receives))[0]["f"]
    assert found["reliefs"][0]["resource"] == f"flow.f.{limit}"
    assert found["bottleneck"] in (f"flow.f.{limit}", "host1.nic.receive_wqe_fetch")


def test_a_bystander_is_told_of_the_cause_of_its_pauses(tmp_path: Path) -> None:
    flows, _ = explain(tmp_path, example("pause_spreading"))
    gains = {relief["resource"]: relief["gain"] for relief in flows["bystander"]["reliefs"]}
    assert gains["host1.pcie.up"] > 0.5 and gains["host0.pause"] > 0.5


def test_the_answer_does_not_depend_on_the_jobs(tmp_path: Path) -> None:
    assert explain(tmp_path, BULK, "--jobs", "1") == explain(tmp_path, BULK, "--jobs", "3")


@pytest.mark.slow
def test_the_page_has_a_chart_and_all_that_the_terminal_says(tmp_path: Path) -> None:
    name = "<b>\x1b[2J"
    flows, text = explain(tmp_path, flow(name=name, transport="ud", op="send", size="1KiB"), "--set", "link.loss=0.8")
    assert flows[name]["bottleneck"] == flows[name]["reliefs"][0]["resource"] == f"flow.{name}.drops"
    assert "\x1b" not in text and "never arrived" in text
    page, = in_firefox([tmp_path / "explained"], tmp_path, width=380)
    assert page.series("What each relief")["rate"][0] == approx(100 * flows[name]["reliefs"][0]["gain"])
    assert page.sideways == [] and page.text.index("never arrived") < page.text.index("most rate")
    words = [word for word in text[:text.index("explain.json")].split() if word.strip("#") and "<b>" not in word]
    assert [word for word in words if word not in page.text] == []


def test_it_replaces_only_an_explanation(run: Simulator, tmp_path: Path) -> None:
    done = run(BULK)
    before = done.files()
    assert command("explain", tmp_path / "scenario.toml", "--out", done.out).returncode == 2 and done.files() == before


def test_what_cannot_be_relieved_is_listed(tmp_path: Path) -> None:
    flows, text = explain(tmp_path, BULK, "--set", "link.rate=1600Gbps")
    assert "host0.wire" in flows["f"]["untried"] and "not tried" in text


def test_expectations_are_not_held_against_the_experiments(tmp_path: Path) -> None:
    assert explain(tmp_path, example("bulk_write"), "--set", "flow.bulk.count=100")[0]["bulk"]["reliefs"][0][
        "resource"] == "host0.wire"


@pytest.mark.parametrize("scenario, status, words", [
    (table("generator", size="64B", count=10), 2, "has no [[flow]] or [[program]]"),
    (flow(sise="1B"), 2, "sise"),
    ('time_limit = "1us"\n' + BULK, 3, "time limit")])
def test_a_scenario_that_cannot_be_explained_says_why(tmp_path: Path, scenario: str, status: int, words: str) -> None:
    (tmp_path / "s.toml").write_text(scenario)
    done = command("explain", tmp_path / "s.toml", "--out", tmp_path / "out")
    assert done.returncode == status and words in done.stderr and not (tmp_path / "out/explain.json").exists()


def test_the_quick_verdict_gains_at_least_half_of_the_best(tmp_path: Path) -> None:
    """Guards against a step back on fixed seeds. Only the benchmark, on new ones, measures the agreement."""
    verdicts = [verdict for seed in range(3000, 3020) for verdict in Case(seed, tmp_path).verdicts()]
    misses = [str(verdict) for verdict in verdicts if not verdict.agrees]
    assert len(verdicts) >= 20 and len(misses) <= len(verdicts) // 20, misses


RULES = {
    "reads queue for their own limit, not for a rival's unit": 8131,
    "a faster receiver also saves the retries": 8135,
    "more depth is no use to reads at their limit": 8157,
    "a saturated unit caps a flow that shares a full wire": 8251,
    "a small flow waits on the bus that a rival fills, not at its wire": 8574,
    "a short stall is not blamed for the work beside it": 8579,
    "a second request turns timeouts into NAKs": 21084,
    "so does a second read": 9070,
    "a short open loop keeps up though its last request is late": 21732,
    "more receives save no drops at a receiver that is too slow": 21830,
    "the links of a lone long message are tied": 21372,
    "a sleeping thread shares its waking among more requests": 30189,
    "a receiver that overflows is the cause, not the wire that resends fill": 22978,
    "credits are full because memory keeps its order": 23198,
    "a stall that keeps up is not blamed for a full core": 22741,
    "a short flow whose limits hide each other is not just short": 22473,
}


@pytest.mark.parametrize("seed", RULES.values(), ids=list(RULES))
def test_the_estimate_agrees_where_one_rule_decides(tmp_path: Path, seed: int) -> None:
    verdicts = Case(seed, tmp_path, options=NO_TRIALS).verdicts()
    assert verdicts and [str(verdict) for verdict in verdicts if not verdict.agrees] == []


@pytest.mark.parametrize("seed, tie", [(8256, {"switch0.to_host1", "host1.pcie.up"}),
                                       (8608, {"host1.pcie.down", "host2.pcie.up"})],
                         ids=["one that takes from a rival", "a rival's that covers it"])
def test_a_tie_is_not_hidden_by_a_lesser_relief(tmp_path: Path, seed: int, tie: set[str]) -> None:
    reliefs = explain(tmp_path, random_scenario(seed))[0]["b"]["reliefs"]
    assert {each["resource"] for each in reliefs if "together_with" in each and each["gain"] > 0.5} == tie


@pytest.mark.parametrize("case, settings, name, ending", [
    ("collapse", [], "ws", "retries"),
    ("dcqcn_blame", ["nic.congestion_control=dcqcn"], "a2a", "congestion_control"),
    ("tags_blame", ["flow.bulk.count=60", "pcie.tags=64"], "bulk", "pcie.tags"),
    ("mice", [], "mice", "depth")])
def test_verdicts_that_once_misled(run: Simulator, case: str, settings: list[str], name: str, ending: str) -> None:
    assert run(shared(f"cases/scenarios/{case}.toml"), *settings).flow(name)["bottleneck"].endswith("." + ending)
