"""What each cost of the CPU, the driver, the firmware, memory and PCIe adds, against arithmetic."""

import re
from collections.abc import Callable
from typing import Any

import pytest
from conftest import Run, Simulator, flow, table
from pytest import approx

FROZEN = 'profile = "frozen"\ncpu.clock = "1GHz"\n'  # so a cycle of the CPU, as of the NIC, is a nanosecond
WRITE = flow(size="8B", count=1)
FRAME = "eth.queues = 1\n" + table("generator", count=1)
STORM = table("storm", name="s", connections=1)
COMMAND = table("storage", name="s", size="4KiB", count=1)

Figure = Callable[[Run], float]


def only_the_key(value: Any) -> str:
    return value if isinstance(value, str) and "\n" not in value else ""


def by_name(subject: Any, field: str = "ns") -> dict[str, float]:
    return {stage["name"]: stage[field] for stage in subject["stages"]}


def service(done: Run) -> dict[str, float]:
    return by_name(done.flow() if done.results.get("flows") else done.ethernet(), "service_ns")


@pytest.mark.parametrize("scenario, key, times", [
    (WRITE, "driver.post_cycles", {"driver": 1}),
    (WRITE, "driver.wqe_cycles", {"driver": 1}),
    (WRITE, "driver.segment_cycles", {"driver": 3}),  # control, remote address and data
    (WRITE, "cpu.mmio_cycles", {"driver": 1}),
    (flow(size="100B", inline="100B", count=1), "cpu.mmio_cycles", {"driver": 3}),  # a WQE of three lines
    (WRITE, "driver.poll_cycles", {"poll": 1}),
    (WRITE, "driver.cqe_cycles", {"poll": 1}),
    (WRITE, "nic.doorbell_cycles", {"wqe_fetch": 1}),
    (WRITE, "nic.wqe_cycles", {"wqe_fetch": 1}),
    (WRITE, "nic.lookup_cycles", {"lookup": 1, "remote_receive": 1, "ack": 1}),
    (WRITE, "nic.send_pipeline_cycles", {"send_pipeline": 1}),
    (WRITE, "nic.receive_pipeline_cycles", {"remote_receive": 1, "ack": 1}),
    (WRITE, "nic.ack_cycles", {"ack": 1}),
    (WRITE, "nic.cqe_cycles", {"cqe_write": 1}),
    (WRITE, "memory.write_latency", {"cqe_write": 1}),
    ("memory.far_socket = true\n" + WRITE, "memory.socket_latency", {"doorbell": 1, "payload_dma": 2, "cqe_write": 1}),
    (FRAME, "cpu.interrupt_cycles", {"interrupt": 1}),
    (FRAME, "driver.event_cycles", {"interrupt": 1}),
    (FRAME, "eth.poll_cycles", {"poll": 1}),
    (FRAME, "eth.packet_cycles", {"poll": 1}),
], ids=only_the_key)
def test_a_cost_is_paid_in_its_stages_and_in_no_other(run: Simulator, scenario: str, key: str,
                                                      times: dict[str, int]) -> None:
    unit = "ns" * key.endswith("latency")
    less, more = (service(run(FROZEN + scenario, f"{key}={value}{unit}")) for value in (100, 400))
    added = {name: round(more[name] - less[name], 2) for name in more}
    assert {name: ns for name, ns in added.items() if ns} == {name: 300 * each for name, each in times.items()}


def messages_ns(done: Run) -> float:
    return by_name(done.results["storms"]["s"])["messages"]


def route_ns(done: Run) -> float:
    return done.results["storms"]["s"]["steps_ns"]["resolve_route"]


def firmware_ns(done: Run) -> float:
    return done.counters(0)["firmware_busy_ns"]


def set_up_ns(done: Run) -> float:
    return done.flow()["set_up_ns"]


@pytest.mark.parametrize("scenario, key, figure, times", [
    (flow(count=1, qps=3), "firmware.create_qp_cycles", set_up_ns, 2 * 3),  # at both ends
    (flow(count=1, qps=3), "firmware.modify_qp_cycles", set_up_ns, 2 * 3 * 3),  # to INIT, RTR and RTS
    (WRITE, "firmware.boot_cycles", firmware_ns, 1),
    (STORM, "cm.call_cycles", route_ns, 2),  # the call, and reading its event
    (STORM, "driver.syscall_cycles", route_ns, 2),
    (STORM, "cm.message_cycles", messages_ns, 2),  # the request and the reply
    (COMMAND, "storage.s.command_cycles", lambda done: done.results["storage"]["s"]["latency_ns"]["mean"], 2),
], ids=only_the_key)
def test_a_cost_is_paid_once_for_each_occasion(run: Simulator, scenario: str, key: str, figure: Figure,
                                               times: int) -> None:
    less, more = (figure(run(FROZEN + scenario, "firmware.clock=1GHz", f"{key}={cycles}")) for cycles in (5000, 9000))
    assert more - less == approx(4000 * times, abs=1)


def test_each_command_costs_the_firmware_its_cycles_at_its_clock(run: Simulator) -> None:
    plain = run(FROZEN + WRITE)
    commands = plain.counters(0)["firmware_commands"]
    assert firmware_ns(run(FROZEN + WRITE, "firmware.command_cycles=11000")) - firmware_ns(plain) == commands * 2000
    assert firmware_ns(run(FROZEN + WRITE, "firmware.clock=125MHz")) == 4 * firmware_ns(plain)


def test_each_command_costs_the_driver_its_cycles(run: Simulator) -> None:
    def with_one_more_qp(cycles: int) -> float:
        one, two = (run(FROZEN + flow(count=2, qps=qps), f"driver.command_cycles={cycles}") for qps in (1, 2))
        return set_up_ns(two) - set_up_ns(one)
    assert with_one_more_qp(4000) - with_one_more_qp(3000) == approx(2 * 4 * 1000)  # each end creates, and modifies 3x


@pytest.mark.parametrize("key, ns", [
    ("driver.pin_page_cycles", 1),
    ("firmware.page_cycles", 2 * 2)])  # at 500 MHz, and twice: the firmware first answers that it needs more memory
def test_each_page_of_a_region_costs_its_cycles(run: Simulator, key: str, ns: int) -> None:
    def with_256_more_pages(cycles: int) -> float:
        small, large = (run(FROZEN + flow(size="8B", count=1, region=size), f"{key}={cycles}")
                        for size in ("1MiB", "2MiB"))
        return set_up_ns(large) - set_up_ns(small)
    assert with_256_more_pages(1100) - with_256_more_pages(100) == approx(256 * 1000 * ns)


def test_a_fence_holds_the_core_and_not_the_doorbell(run: Simulator) -> None:
    plain, fenced = (run(FROZEN + WRITE, f"driver.fence_cycles={cycles}") for cycles in (0, 500))
    assert fenced.flow()["cpu_cycles_per_message"] - plain.flow()["cpu_cycles_per_message"] == approx(500)
    assert fenced.flow()["delivery_ns"] == plain.flow()["delivery_ns"]


@pytest.mark.parametrize("cycles", [5000, 8000])
def test_a_completion_is_seen_at_the_next_turn_of_the_spin(run: Simulator, cycles: int) -> None:
    done = run(FROZEN + WRITE, f"cpu.spin_cycles={cycles}")
    assert done.flow()["latency_ns"]["mean"] == done.stages()["driver"] + 40 + cycles + 40 + 60  # two polls and a CQE


FLOOD = "eth.queues = 1\nlink.pfc = false\n" + table("generator", count=1024, flows=1)  # the ring holds them all


def frame_cycles(run: Simulator, *settings: str) -> float:
    return run(FROZEN + FLOOD, *settings).ethernet()["cpu_cycles_per_frame"]


@pytest.mark.parametrize("setting, also, share", [
    ("driver.receive_wqe_cycles=1030", [], 1),
    ("driver.post_receive_cycles=1040", ["eth.budget=8"], 1 / 8),
    ("eth.poll_cycles=1300", ["eth.budget=4"], 1 / 4),
    ("eth.poll_cycles=1300", ["eth.budget=16"], 1 / 16),
    ("driver.coalesced_frame_cycles=1015", ["eth.cqe_coalescing=true"], 3 / 4)])
def test_frames_share_what_is_paid_once_for_many(run: Simulator, setting: str, also: list[str], share: float) -> None:
    assert frame_cycles(run, setting, *also) - frame_cycles(run, *also) == approx(1000 * share, rel=0.03)


def test_each_line_that_has_left_the_cache_costs_a_miss(run: Simulator) -> None:
    free, slow = (run(FROZEN + FLOOD, "memory.ddio_size=16KiB", f"cpu.miss_cycles={cycles}") for cycles in (0, 1000))
    misses = slow.counters(0)["ddio_poll_misses"]
    added = slow.ethernet()["cpu_cycles_per_frame"] - free.ethernet()["cpu_cycles_per_frame"]
    assert misses > 1024 and added == approx(1000 * misses / 1024, rel=0.01)


@pytest.mark.parametrize("ring", [64, 256])
def test_a_ring_takes_so_many_frames_of_a_burst(run: Simulator, ring: int) -> None:
    ethernet = run(FROZEN + FLOOD, f"eth.ring={ring}", "cpu.interrupt_cycles=1000000").ethernet()
    assert (ethernet["frames"], ethernet["dropped"]) == (ring, 1024 - ring)


@pytest.mark.parametrize("entries, flows", [(2, 200), (8, 200), (128, 3)])
def test_the_hash_of_each_flow_picks_an_entry_of_the_table(run: Simulator, entries: int, flows: int) -> None:
    done = run(FROZEN + table("generator", count=200, flows=flows), "eth.queues=5", f"eth.rss_table_size={entries}",
               record="trace")
    seen = set(re.findall(r"eth_receive queue=(\d+) \S+ hash=(\w+)", (done.out / "run.trace").read_text()))
    assert len(seen) == flows and all(int(queue) == int(hashed, 16) % entries % 5 for queue, hashed in seen)


@pytest.mark.parametrize("dies, ns", [(2, 100), (8, 100), (8, 30)])
def test_a_read_waits_for_the_mean_die(run: Simulator, dies: int, ns: int) -> None:
    reads = FROZEN + flow(op="read", size="8B", count=1000, depth=1, region="16MiB")
    spread = run(reads, "host.host1.memory.kind=chiplet", f"memory.dies={dies}", f"memory.die_latency={ns}ns")
    added = spread.stages()["remote_receive"] - run(reads).stages()["remote_receive"]
    assert added == approx(ns * (dies - 1) / 2, rel=0.08)


@pytest.mark.parametrize("size", [256, 1024, 4096])
def test_ordered_writes_wait_at_each_change_of_die(run: Simulator, size: int) -> None:
    done = run(FROZEN + flow(count=64), "host.host1.memory.kind=chiplet", "memory.dies=2", "memory.die_latency=4us",
               f"memory.interleave={size}B")
    # Every other piece is on another die than the last, and waits for a write to the near or the far one.
    assert done.goodput() == approx(8 * size / ((60 + 4000 / 2) / 2), rel=0.1)


@pytest.mark.parametrize("ns", [500, 2000])
def test_one_walker_finds_a_page_in_each_walk(run: Simulator, ns: int) -> None:
    done = run(FROZEN + flow(op="read", size="8B", count=500, region="16MiB"), "host.host1.memory.iotlb_entries=1",
               "memory.page_walkers=1", f"memory.page_walk_latency={ns}ns")
    assert done.flow()["rate_mpps"] == approx(1000 / ns, rel=0.03)


@pytest.mark.parametrize("rcb", [64, 128])
def test_completions_that_are_not_merged_end_at_each_boundary(run: Simulator, rcb: int) -> None:
    done = run(FROZEN + flow(size="4KiB", count=1), "pcie.merge_completions=false", f"pcie.rcb={rcb}B")
    assert done.counters(0)["pcie_down_payload_bytes"] == 4096 + 20 * 4096 // rcb


@pytest.mark.parametrize("interval", [64, 560, 2 ** 20])
def test_dllps_take_their_share_of_the_link(run: Simulator, interval: int) -> None:
    done = run(FROZEN + flow(count=50), "host.host1.pcie.lanes=1", f"pcie.dllp_interval={interval}B")
    assert done.goodput() == approx(16 * 128 / 130 * 256 / 280 * interval / (interval + 16), rel=0.005)


@pytest.mark.parametrize("credits", [2, 8])
def test_each_nonposted_credit_allows_one_read_in_a_round_trip(run: Simulator, credits: int) -> None:
    done = run(FROZEN + flow(count=20), "host.host0.pcie.latency=1us", f"pcie.nonposted_credits={credits}")
    assert done.goodput() == approx(credits * 512 * 8 / (2 * 1000), rel=0.06)
