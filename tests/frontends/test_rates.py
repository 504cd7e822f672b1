"""Rates, drops and delivery times: against arithmetic, and as properties of random scenarios."""

import sys
from collections import Counter
from typing import Any

import pytest
from conftest import ROOT, Simulator, fault, flow
from pytest import approx

sys.path.append(str(ROOT / "testbenches/benchmark"))
from random_scenarios import LINK_GBPS, scenario  # noqa: E402

UNRELIABLE = [("uc", "write"), ("uc", "send"), ("ud", "send"), ("raw", "send")]
ROUNDING = 1 + 1e-9


def gbps_from_each_host(keys: dict[str, Any], result: dict[str, Any]) -> dict[str, float]:
    if "senders" in result:
        return {host: each["goodput_gbps"] for host, each in result["senders"].items()}
    return {keys["from"]: result["goodput_gbps"]}


@pytest.mark.parametrize("seed", range(40))
def test_the_figures_of_a_random_scenario_are_possible(run: Simulator, seed: int) -> None:
    done = run(scenario(seed), status=None)
    link = LINK_GBPS[done.config["profile"]] if "link" not in done.config else float(done.config["link"]["rate"][:-4])
    through: Counter[tuple[str, bool]] = Counter()
    together: Counter[tuple[str, bool]] = Counter()
    for keys in done.config["flow"]:
        result = done.flow(keys["name"])
        assert sum(stage["ns"] for stage in result["stages"]) == approx(result["latency_ns"]["mean"], rel=1e-12)
        assert all(stage["service_ns"] >= 0 and stage["wait_ns"] >= 0 for stage in result["stages"])
        assert 0 <= result.get("dropped", 0) <= result["messages"]
        # Each end's link, and whether the bytes leave or enter there.
        loads = {(host, keys["op"] != "read"): gbps for host, gbps in gbps_from_each_host(keys, result).items()}
        if keys["pattern"] in ("direct", "incast"):
            loads[keys["to"], keys["op"] == "read"] = result["goodput_gbps"]
        assert max(loads.values()) <= link * ROUNDING
        if "duration" in keys and len({each["warmup"] for each in done.config["flow"]}) == 1:
            through.update(loads)
        if keys["pattern"] in ("direct", "incast"):
            together[keys["to"], keys["op"] == "read"] += result.get("together_gbps", 0)
        if keys["pattern"] == "direct":
            together[keys["from"], keys["op"] != "read"] += result.get("together_gbps", 0)
    assert max([*through.values(), *together.values(), 0]) <= link * ROUNDING


def test_tenants_share_a_link_by_their_qps_and_the_drain_does_not_count(run: Simulator) -> None:
    tenant = {"size": "128KiB", "count": None, "duration": "2ms", "warmup": "200us", "depth": 8}
    done = run(flow(name="one", **tenant) + flow(name="many", qps=19, **tenant))
    payload_gbps = 100 * 32 * 4096 / (32 * (4096 + 82) + 16)
    assert done.goodput("one") == approx(payload_gbps / 20, rel=0.01)
    assert payload_gbps * 0.999 < done.goodput("one") + done.goodput("many") < payload_gbps * 1.001
    assert done.flow("many")["window_ns"] == 1.8e6 < done.flow("many")["duration_ns"] / 1.5


@pytest.mark.parametrize("op", ["write", "read"])
@pytest.mark.parametrize("length", [{"count": 1900}, {"count": None, "duration": "5ms", "warmup": "100us"}],
                         ids=["count", "duration"])
def test_flows_that_end_apart_also_have_rates_that_add_up(run: Simulator, op: str, length: dict[str, Any]) -> None:
    tenant = {"op": op, "size": "16KiB", "depth": 8}
    done = run(flow(name="long", **tenant, **length) + flow(name="short", qps=19, count=1900, **tenant))
    long, short = done.flow("long"), done.flow("short")
    assert long["goodput_gbps"] + short["goodput_gbps"] > 130
    assert long["together_ns"] == short["together_ns"] == approx(
        short["duration_ns"] - 1e5 * ("warmup" in length), rel=1e-3)
    assert 97 < long["together_gbps"] + short["together_gbps"] < 98.1
    assert long["together_gbps"] == approx(98 / 20, rel=0.1)
    assert f"together       {long['together_gbps']:.5g} Gb/s, over the " in done.stdout


def test_flows_with_one_window_or_none_in_common_print_no_second_rate(run: Simulator) -> None:
    timed = {"count": None, "duration": "200us", "warmup": "100us"}
    same, apart = run(flow(**timed) + flow(name="g", **timed)), run(flow(**timed) + flow(name="g", count=1))
    assert (same.flow()["together_ns"], same.flow()["together_gbps"]) == (1e5, same.goodput())
    assert (apart.flow()["together_ns"], apart.flow()["together_gbps"]) == (0, 0)
    assert "together" not in same.stdout.replace(str(run.folder), "") + apart.stdout.replace(str(run.folder), "")
    assert "together_ns" not in run(flow()).flow()


@pytest.mark.parametrize("op", ["write", "send", "read"])
def test_a_message_that_outlasts_the_window_counts_for_what_arrived_in_it(run: Simulator, op: str) -> None:
    assert 90 < run(flow(op=op, size="8MiB", depth=2, count=None, duration="100us")).goodput() < 98.1


@pytest.mark.parametrize("transport, op", UNRELIABLE)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_last_frame_takes_its_time(run: Simulator, transport: str, op: str, count: int) -> None:
    result = run(flow(transport=transport, op=op, size="4000B", count=count), "link.rate=1Gbps").flow()
    assert 0.85 < result["goodput_gbps"] == approx(result["sent_gbps"]) and result["goodput_gbps"] < 4000 / 4024


@pytest.mark.parametrize("transport, op", UNRELIABLE)
@pytest.mark.parametrize("window, dropped", [({"duration": "450us"}, 0), ({"start": "750us"}, 25)])
def test_drops_cover_the_same_time_as_messages(run: Simulator, transport: str, op: str, window: dict[str, str],
                                               dropped: int) -> None:
    steady = flow(transport=transport, op=op, size="1000B", count=100, warmup="495us", arrival="constant",
                  offered="100kpps")
    result = run(steady + fault("drop", from_="host0", **window)).flow()
    assert (result["messages"], result["dropped"]) == (50, dropped)
    assert result["goodput_gbps"] == approx(result["sent_gbps"] * (1 - dropped / 50))


def test_a_copy_that_a_fault_made_is_no_goodput(run: Simulator) -> None:
    datagrams = flow(transport="ud", op="send", size="1000B", arrival="constant", offered="10Gbps")
    assert run(datagrams + fault("duplicate", every=2)).goodput() == approx(10, rel=0.01)


def test_delivery_of_a_write_ends_in_the_receiver_s_memory(run: Simulator) -> None:
    done = run('profile = "frozen"\n' + flow(size="8B", count=1))
    names = list(done.stages())
    until_it_leaves = sum(done.stages()[name] for name in names[:names.index("remote_receive") + 1])
    assert done.flow()["delivery_ns"]["mean"] == approx(until_it_leaves + 190 + 60, abs=0.1)


def test_delivery_of_a_send_waits_for_the_receiver_s_poll(run: Simulator) -> None:
    def median(*settings: str) -> float:
        sends = flow(op="send", size="64B", count=200, arrival="constant", offered="5kpps", completion="event")
        return float(run(sends, *settings).flow()["delivery_ns"]["p50"])

    at_once = median()
    assert [median(f"flow.f.moderation_period={us}us") - at_once for us in (10, 50)] == approx([10e3, 50e3], abs=200)
    assert median("host.host1.cpu.wakeup_cycles=34500") - at_once == approx(10e3, abs=20)


def test_a_client_keeps_rx_depth_receives_for_its_responses(run: Simulator) -> None:
    calls = flow(op="send", size="32B", response="256B", qps=64, threads=8, depth=1, count=12800)
    done = run(calls)
    assert done.counters(0)["receive_wqe_fetches"] < 12800 / 8
    # If each response waited for its receive to be read, there would be one for each round trip of PCIe.
    assert done.flow()["rate_mpps"] > 5 / 0.47 and done.flow()["bottleneck"] == "flow.f.depth"


def test_a_copy_hides_no_loss(run: Simulator) -> None:
    faults = fault("drop", every=10) + fault("duplicate", every=3)
    assert run(flow(transport="ud", op="send", size="1000B", depth=4) + faults).flow()["dropped"] == 100


@pytest.mark.parametrize("keys", [{}, {"arrival": "constant", "offered": "1kpps"}])
def test_a_flow_that_dies_lasts_until_it_knows(run: Simulator, keys: dict[str, str]) -> None:
    result = run(flow(timeout=10, **keys) + fault("link_down", start="100us"), status=1).flow()
    assert result["window_ns"] > 8 * 4096 * 2 ** 10 and result["goodput_gbps"] < 1
    assert result["bottleneck"] == "flow.f.retries"


@pytest.mark.parametrize("length", [{"count": 1000}, {"count": None, "duration": "1s"}])
def test_an_open_loop_that_dies_late_has_carried_out_only_part_of_its_schedule(run: Simulator,
                                                                               length: dict[str, Any]) -> None:
    traffic = flow(size="64B", timeout=6, arrival="constant", offered="1kpps", **length)
    result = run(traffic + fault("link_down", start="400ms"), "nic.ack_timer=exact", status=1).flow()
    assert result["bottleneck"] == "flow.f.retries" and result["utilisation"]["offered"] == approx(0.4, abs=0.01)


def test_an_open_loop_that_runs_out_of_rnr_retries_is_held_by_them(run: Simulator) -> None:
    traffic = flow(op="send", size="64B", rx_depth=1, rnr_retry=0, arrival="poisson", offered="200kpps")
    assert run(traffic, status=1).flow()["bottleneck"] == "flow.f.rnr"
