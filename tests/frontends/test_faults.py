"""[[fault]] tables."""

import re
from typing import Any

import pytest
from conftest import ROOT, Simulator, fault, flow
from pytest import approx

TEN = flow(op="send", size="10KiB", mtu=1024, count=1, timeout=6)
FRAMES = flow(transport="raw", op="send", size="64B", count=1000)


def arrivals(text: str) -> list[int]:
    """The PSNs that reach host1 intact, from a trace."""
    return [int(psn) for psn in re.findall(r" host1 packet rx .*psn=(\d+)", text)]


@pytest.mark.parametrize("kind, keys, psns", [
    ("drop", {"nth": 8}, [0, 1, 2, 3, 4, 5, 6, 8, 9, 7, 8, 9]),
    ("drop", {"psn": 9, "count": 1}, [*range(9), *range(10)]),
    ("drop", {"packet": "send_last", "count": 2}, [*range(9), *range(9), *range(10)]),
    ("corrupt", {"nth": 9}, [*range(8), 9, 8, 9]),
    ("duplicate", {"every": 4}, [0, 1, 2, 3, 3, 4, 5, 6, 7, 7, 8, 9]),
    ("delay", {"nth": 2, "delay": "50us"}, [*range(10)]),
    ("reorder", {"nth": 9, "delay": "100ns"}, [0, 1, 2, 3, 4, 5, 6, 7, 9, 8, 8, 9])])
def test_a_fault_does_what_it_says_to_the_chosen_packet(run: Simulator, kind: str, keys: dict[str, Any],
                                                        psns: list[int]) -> None:
    done = run(TEN + fault(kind, from_="host0", **keys), record="trace")
    assert arrivals((done.out / "run.trace").read_text()) == psns
    assert done.counters(1)["rx_cqes"] == done.flow()["messages"] == 1
    assert done.counters(1)["rx_icrc_errors"] == (kind == "corrupt")


def test_a_delay_adds_to_the_latency(run: Simulator) -> None:
    one = flow(size="64B", count=1)
    late = run(one + fault("delay", packet="response", delay="40us"))
    assert late.stages()["ack"] - run(one).stages()["ack"] == approx(40_000)


def test_a_lost_nak_leaves_it_to_the_timer(run: Simulator) -> None:
    done = run(TEN + fault("drop", nth=3) + fault("drop", packet="nak"))
    assert done.fault("1") == (1, 1)
    assert (done.counters(0)["packet_seq_err"], done.counters(0)["local_ack_timeout_err"]) == (0, 1)


@pytest.mark.parametrize("keys, fired", [({"nth": 1000}, 1), ({"nth": 1001}, 0), ({"every": 100}, 10),
                                         ({"nth": 950, "every": 10}, 6), ({"nth": 5, "count": 3}, 3), ({"count": 7}, 7),
                                         ({"probability": 0}, 0), ({}, 1000)])
def test_how_often_a_fault_fires(run: Simulator, keys: dict[str, Any], fired: int) -> None:
    done = run(FRAMES + fault("drop", **keys))
    assert done.fault() == (1000, fired) and done.flow()["dropped"] == fired


def test_a_probability_follows_the_seed_and_the_saved_configuration_repeats_it(run: Simulator) -> None:
    scenario = "hosts = 3\n" + FRAMES + fault("drop", name="some", probability=0.5, to="host1")
    first, other = (run(scenario, f"seed={seed}", "fault.some.probability=0.2", record="trace") for seed in (1, 2))
    assert first.fault("some") == (1000, approx(200, abs=40))
    assert run(first.out / "config.toml", record="trace").files() == first.files() != other.files()


def test_a_window_counts_from_the_start_of_traffic(run: Simulator) -> None:
    paced = FRAMES + 'arrival = "constant"\noffered = "1Mpps"\n'
    assert run(paced + fault("drop", start="900us")).flow()["dropped"] == approx(100, abs=1)
    assert run(paced + fault("link_down", start="100us", duration="250us")).flow()["dropped"] == approx(250, abs=1)


def test_a_fault_is_aimed_at_one_cable(run: Simulator) -> None:
    both = "hosts = 3\n" + FRAMES + flow(name="g", transport="raw", op="send", size="64B", count=10, to="host2")
    done = run(both + fault("drop", from_="switch0", to="host2"))
    assert (done.flow()["dropped"], done.flow("g")["dropped"]) == (0, 10)


def test_a_link_that_stays_down_ends_in_an_error(run: Simulator) -> None:
    done = run(flow(timeout=4, depth=4) + fault("link_down", start="100us"), status=1)
    assert done.flow()["status"].keys() == {"IBV_WC_SUCCESS", "IBV_WC_RETRY_EXC_ERR", "IBV_WC_WR_FLUSH_ERR"}


def test_a_lost_resume_frame_stalls_the_sender_until_its_pause_runs_out(run: Simulator) -> None:
    paused = 'host.host1.pcie.lanes = 4\n' + flow(count=100)
    stalled = run(paused + fault("drop", packet="pause", nth=2))
    longest_pause = 65535 * 512 / 100
    assert 0.5 * longest_pause < stalled.flow()["duration_ns"] - run(paused).flow()["duration_ns"] < longest_pause


def test_a_corrupt_byte_that_no_crc_covers_is_seen_by_the_flow(run: Simulator) -> None:
    done = run(FRAMES + fault("corrupt", offset="40B", every=100), status=1)
    assert done.flow()["wrong_messages"] == 10 and "wrong bytes" in done.stderr


def test_firmware_that_is_slow_or_fails_during_set_up(run: Simulator) -> None:
    four = flow(qps=4, count=4)
    slow = run(four + fault("firmware_slow", host="host1", command="create_qp", delay="10ms"))
    assert slow.flow()["set_up_ns"] - run(four).flow()["set_up_ns"] == approx(40e6)
    failed = run(four + fault("firmware_fail", command="create_qp", nth=3), status=1)
    assert "ibv_create_qp: Input/output error" in failed.stderr


def test_a_fault_can_name_every_firmware_command(run: Simulator) -> None:
    header = (ROOT / "models/abi/commands.h").read_text()
    opcodes = re.findall(r"^ +(\w+) = (0x\w+),", header.split("enum class Opcode")[1].split("};")[0], re.MULTILINE)
    assert len(opcodes) >= 37
    faults = [fault("firmware_slow", command=word, delay="1ns") for name, number in opcodes
              for word in (name, int(number, 16))]
    done = run(TEN + "".join(faults) + fault("firmware_slow", name="late", command="give_pages", delay="1ns"))
    assert [each["command"] for each in done.config["fault"][:-1]] == [name for name, _ in opcodes for _ in range(2)]
    assert done.fault("late")[1] > 0


@pytest.mark.parametrize("op", ["write", "write_imm", "send", "read"])
def test_rc_delivers_each_message_through_every_fault_at_once(run: Simulator, op: str) -> None:
    faults = "".join(fault(kind, probability=0.01, delay="5us" if kind in ("delay", "reorder") else None)
                     for kind in ["drop", "corrupt", "duplicate", "delay", "reorder"])
    done = run("hosts = 3\n" + flow(op=op, size="9000B", count=300, qps=3, depth=4, timeout=5) + faults)
    assert done.flow()["status"] == {"IBV_WC_SUCCESS": 300}
    assert all(done.fault(str(index))[1] > 0 for index in range(5))


@pytest.mark.parametrize("table, line, words", [
    ("[[fault]]\nnth = 1\n", 1, ["fault.kind", "required", "link_down"]),
    (fault("lose"), 2, ["fault.kind", "drop, corrupt"]),
    (fault("drop", to="host2"), 2, ["fault.to", "host0 to host1"]),
    (fault("drop", from_="host1", to="host1"), 3, ["fault.to", "no cable"]),
    (fault("drop", packet="wirte"), 2, ["fault.packet", "read_response"]),
    (fault("drop", probability=5), 2, ["fault.probability", "0 to 1"]),
    (fault("drop", nth=0), 2, ["fault.nth", "out of range"]),
    (fault("drop", host="host0"), 2, ["fault.host", "from and to"]),
    (fault("reorder"), 2, ["need a delay"]),
    (fault("link_down", nth=3), 2, ["fault.nth", "start"]),
    (fault("firmware_fail", command="create"), 2, ["fault.command", "create_qp"]),
    (fault("drop", name="a") * 2, 5, ["fault.name", "another fault"])])
def test_a_bad_fault_is_refused(run: Simulator, table: str, line: int, words: list[str]) -> None:
    stderr = run(table + TEN, status=2).stderr
    assert [word for word in [f"scenario.toml:{line}:", *words] if word not in stderr] == []


def test_later_requests_do_not_put_off_the_timer(run: Simulator) -> None:
    timeout_ns = 4096 * 2 ** 10
    steady = flow(size="64B", count=100, arrival="constant", offered="1kpps", timeout=10)
    lost = fault("drop", packet="write", nth=5) + fault("drop", packet="acknowledge", nth=5)
    done = run(steady + lost, "nic.ack_timer=exact")
    assert done.counters(0)["local_ack_timeout_err"] == 1
    assert done.flow()["latency_ns"]["max"] == pytest.approx(timeout_ns, rel=0.01)

    dead = run(steady + fault("link_down", from_="host0", to="host1", start="500us"), "nic.ack_timer=exact", status=1)
    assert dead.flow()["status"]["IBV_WC_RETRY_EXC_ERR"] == 1
    # It has posted once a millisecond until the eighth timeout of its second request.
    assert sum(dead.flow()["status"].values()) == 2 + 8 * timeout_ns // 10 ** 6


def test_faults_that_are_aimed_alike_each_count_and_fire_for_themselves(run: Simulator) -> None:
    aims: list[dict[str, Any]] = [{"nth": 10 ** 9}, {"nth": 700}, {"every": 300}, {"probability": 0}]
    faults = [fault("duplicate", packet="write", **aim) for aim in aims] + [
        fault("drop", packet="write", nth=500), fault("duplicate", packet="write", nth=500),
        fault("duplicate", packet="write", psn=20), fault("duplicate", packet="write", start="1s")]
    done = run("hosts = 3\n" + flow(transport="uc", size="64B", pattern="permutation", count=400) + "".join(faults))
    assert [done.fault(str(index)) for index in range(8)] == [
        (1200, 0), (1200, 1), (1200, 4), (1200, 0), (1200, 1), (1199, 1), (3, 3), (0, 0)]
