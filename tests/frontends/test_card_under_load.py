"""What a card does with many threads, QPs and requests, each against arithmetic."""

import pytest
from conftest import DEBUG, Simulator, fault, flow, table
from pytest import approx

# Batches keep the cores out of the way.
BATCHES = {"size": "8B", "post_list": 16, "signal_every": 16, "count": 40_000, "depth": 64}
ATOMICS = {"op": "fetch_add", "size": "8B", "count": 4000, "threads": 8, "depth": 8}


@pytest.mark.parametrize("units, qps", [(4, 1), (4, 2), (4, 4), (4, 8), (2, 8)])
def test_a_qp_has_the_rate_of_one_unit_and_the_card_that_of_all(run: Simulator, units: int, qps: int) -> None:
    done = run(flow(**BATCHES, threads=qps), f"nic.processing_units={units}", "nic.unit_wqe_cycles=150",
               "nic.unit_gather_cycles=50")
    assert done.flow()["rate_mpps"] == approx(5 * min(units, qps), rel=0.01)
    assert done.flow()["bottleneck"] == "host0.nic.processing_unit"


@pytest.mark.parametrize("keys", [{"inline": "8B"}, {"op": "read", "max_rd_atomic": 16}])
def test_a_unit_gathers_nothing_for_inline_data_or_a_read(run: Simulator, keys: dict[str, object]) -> None:
    done = run(flow(**BATCHES | {"count": 8000} | keys), "nic.unit_wqe_cycles=200", "nic.unit_gather_cycles=200")
    assert done.flow()["rate_mpps"] == approx(5, rel=0.01)


def test_send_wqes_that_outgrow_the_chip_are_read_again(run: Simulator) -> None:
    reads = flow(op="read", size="8B", count=40_000, threads=32, depth=32)
    fits, spills = (run(reads, f"nic.send_wqe_cache_entries={room}", "nic.cache_fetches=8") for room in (1024, 64))
    assert fits.total("send_wqe_cache_misses") == 0
    misses = spills.counters(0)["send_wqe_cache_misses"]
    more = spills.counters(0)["pcie_down_send_wqe_bytes"] - fits.counters(0)["pcie_down_send_wqe_bytes"]
    assert misses > 20_000 and more > 0.9 * 64 * misses
    # Eight reads at once, each of a round trip to memory.
    assert spills.flow()["duration_ns"] > misses * (2 * 190 + 90) / 8 > 2 * fits.flow()["duration_ns"]
    assert spills.flow()["bottleneck"] == "host0.nic.send_wqe_cache"


def test_receive_wqes_that_outgrow_the_chip_are_read_again_and_the_misses_of_qps_overlap(run: Simulator) -> None:
    sends = flow(op="send", size="64B", count=40_000, threads=8, qps=256, depth=4, rx_depth=64, qp_choice="random")
    fits = run(sends)
    overlapping, serial = (run(sends, "nic.receive_wqe_cache_entries=16", f"nic.parked_qps={qps}") for qps in (256, 0))
    assert fits.total("receive_wqe_cache_misses") == 0 == serial.total("rx_parkings")
    for done in overlapping, serial:
        assert done.counters(1)["receive_wqe_cache_misses"] > 20_000
    assert serial.flow()["duration_ns"] > serial.counters(1)["receive_wqe_cache_misses"] * (2 * 190 + 90)
    assert serial.flow()["bottleneck"] == "host1.nic.receive_wqe_cache"
    assert overlapping.flow()["rate_mpps"] > 8 * serial.flow()["rate_mpps"]


@pytest.mark.parametrize("cache", ["key", "cq"])
def test_keys_and_cq_contexts_miss_when_there_are_more_than_entries(run: Simulator, cache: str) -> None:
    writes = flow(size="64B", count=16_000, threads=16, depth=1)
    fits, spills = (run(writes, f"nic.{cache}_cache_entries={entries}") for entries in (64, 1))
    assert fits.total(f"{cache}_cache_misses") == 0 < fits.total(f"{cache}_cache_hits")
    assert spills.counters(0)[f"{cache}_cache_misses"] > 15_000
    assert spills.flow()["latency_ns"]["p50"] > fits.flow()["latency_ns"]["p50"] + 2 * 190 + 90


@pytest.mark.parametrize("page_size, lines", [("4KiB", 2**15), ("2MiB", 64), ("1GiB", 1)])
def test_a_region_takes_a_translation_for_each_eight_pages(run: Simulator, page_size: str, lines: int) -> None:
    done = run(flow(size="64B", count=20_000, region="1GiB", page_size=page_size), "nic.translation_cache_entries=32")
    assert done.counters(1)["translation_cache_misses"] / 20_000 == approx(max(0, 1 - 32 / lines), abs=0.03)


def test_threads_wait_for_doorbell_registers_only_once_they_share_them(run: Simulator) -> None:
    def posts(threads: int, doorbells: str, *settings: str) -> tuple[float, int]:
        done = run(flow(size="8B", duration="200us", count=None, threads=threads, depth=16, doorbells=doorbells),
                   "driver.dedicated_doorbells=2", "driver.shared_doorbells=2", *settings)
        return done.flow()["rate_mpps"], done.counters(0)["doorbell_lock_wait_ns"]

    assert posts(4, "shared") == (approx(posts(4, "own")[0], rel=0.02), 0)
    own, shared = posts(16, "own"), posts(16, "shared")
    assert own[1] == 0 < shared[1] and shared[0] < own[0] / 3
    assert posts(16, "shared", "cpu.lock_handoff_cycles=60")[0] > 1.2 * shared[0]


def test_atomics_wait_only_for_those_on_their_slot(run: Simulator) -> None:
    apart, one_slot = (run(flow(**ATOMICS), f"nic.atomic_slots={slots}") for slots in (4096, 1))
    one_word = run(flow(**ATOMICS, shared_word=True))
    # The round trip of a read, and the time for which the lock is kept after it.
    assert 1e3 / one_word.flow()["rate_mpps"] == approx(2 * 190 + 90 + 60, rel=0.03)
    assert one_word.flow()["bottleneck"] == "host1.nic.atomics"
    assert one_slot.flow()["rate_mpps"] == approx(one_word.flow()["rate_mpps"], rel=0.02)
    assert apart.total("atomic_lock_waits") == 0 and apart.flow()["rate_mpps"] > 7 * one_word.flow()["rate_mpps"]


def test_atomics_hold_up_no_other_traffic(run: Simulator) -> None:
    probe = flow(name="probe", size="64B", count=200, depth=1)
    alone, beside = run(probe), run(probe + flow(**ATOMICS, shared_word=True))
    assert beside.flow("probe")["latency_ns"]["p99"] < alone.flow("probe")["latency_ns"]["p99"] + 100
    in_line = run(probe + flow(**ATOMICS, shared_word=True), "nic.parked_qps=0")
    assert in_line.flow("probe")["latency_ns"]["p99"] > 20_000


def test_nor_do_the_atomics_of_hundreds_of_qps(run: Simulator) -> None:
    crowd = flow(**ATOMICS | {"depth": 4, "qps": 400}, shared_word=True)
    assert run(flow(name="probe", size="64B", count=200, depth=1) + crowd).flow("probe")["latency_ns"]["p99"] < 4000


def test_early_resends_that_cost_nothing_are_not_the_bottleneck(run: Simulator) -> None:
    reads = 'link.rate = "10Gbps"\n' + flow(op="read", qps=2048, depth=1, count=2048)
    done = run(reads)
    assert done.counters(0)["roce_adp_retrans"] > 400
    assert done.goodput() == approx(run(reads, "nic.ack_timer=exact").goodput(), rel=0.01)
    assert done.flow()["bottleneck"] == "host1.wire"


def test_atomics_on_device_memory_do_not_cross_pcie(run: Simulator) -> None:
    done = run(flow(**ATOMICS, shared_word=True, device_memory=True), "nic.device_memory_cycles=150",
               "nic.atomic_cycles=50")
    assert done.flow()["rate_mpps"] == approx(5, rel=0.02)
    assert done.counters(1)["pcie_up_payload_bytes"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("op", ["fetch_add", "compare_swap"])
@pytest.mark.parametrize("device_memory", [False, True])
def test_each_atomic_on_a_shared_word_counts_once_under_loss(run: Simulator, op: str, device_memory: bool) -> None:
    done = run("hosts = 4\n" + flow(**ATOMICS | {"op": op, "count": 400}, pattern="incast", shared_word=True,
                                    device_memory=device_memory), "link.loss=0.005", program=DEBUG)
    assert done.total("retransmitted_packets") > 0
    assert (done.counters(0)["rx_atomic_requests"], done.flow()["wrong_messages"]) == (1200, 0)


@pytest.mark.parametrize("op, size, scatter, host, inside", [
    ("send", 32, "as_mlx5", 1, True), ("send", 33, "as_mlx5", 1, False), ("send", 32, "off", 1, False),
    ("read", 32, "all", 0, True), ("fetch_add", 8, "all", 0, True), ("read", 32, "as_mlx5", 0, False)])
def test_a_small_payload_comes_inside_its_cqe(run: Simulator, op: str, size: int, scatter: str, host: int,
                                              inside: bool) -> None:
    counters = run(flow(op=op, size=f"{size}B", count=100), f"driver.scatter_to_cqe={scatter}").counters(host)
    assert counters["cqes_with_payload"] == 100 * inside
    if op == "send" or inside:
        assert counters["pcie_up_payload_bytes"] < 100 * (not inside) * (size + 3 + 24) + 1


@pytest.mark.slow
@pytest.mark.parametrize("traffic, host", [(flow(op="send", size="64B", count=8000, post_list=16), 1),
                                           (flow(size="64B", count=8000, post_list=16), 0),
                                           (table("generator", rate="4Mpps", count=8000, flows=1), 0)])
def test_compressed_cqes_take_an_entry_for_each_eight(run: Simulator, traffic: str, host: int) -> None:
    plain = run(traffic).counters(host)
    packed = run(traffic, "driver.cqe_compression=true", "nic.compression_timeout=20us", program=DEBUG).counters(host)
    assert plain["compressed_cqes"] == 0 and packed["compressed_cqes"] > 7900
    # A title, and an array that may be partly filled, for each run.
    entries = packed["compressed_cqes"] / 8 + 2 * packed["compressed_runs"] + 8000 - packed["compressed_cqes"]
    assert packed["pcie_up_cqe_bytes"] <= 88 * entries < plain["pcie_up_cqe_bytes"] / 4


def test_a_lone_cqe_waits_out_the_compression_timeout(run: Simulator) -> None:
    ping = flow(size="8B", count=10, depth=1)
    held = run(ping, "driver.cqe_compression=true", "nic.compression_timeout=1us")
    assert held.flow()["latency_ns"]["mean"] - run(ping).flow()["latency_ns"]["mean"] == approx(1000, abs=20)


@pytest.mark.parametrize("settings, retries, milliseconds, resends", [
    (["nic.ack_timer=exact"], 7, 8 * 67.109, 7),
    (["nic.ack_timer=coarse", "nic.coarse_timer_lag=0.5"], 3, 4.5 * 67.109, 3),
    ([], 0, 536.87, 0),
    ([], 1, 3.8 * 128, 7),
    ([], 7, 3.8 * 128 + 6 * 536.87, 13),
    (["nic.least_timeout=15", "nic.first_adaptive_timeout=100ms"], 2, 200 + 268.44, 2)])
def test_a_silent_peer_is_noticed_by_the_cards_schedule(run: Simulator, settings: list[str], retries: int,
                                                        milliseconds: float, resends: int) -> None:
    done = run(flow(size="8B", count=1, retry_count=retries) + fault("drop", packet="roce"), *settings, status=1)
    assert done.flow()["status"] == {"IBV_WC_RETRY_EXC_ERR": 1}
    assert done.flow()["duration_ns"] / 1e6 == approx(milliseconds, rel=0.001)
    assert done.counters(0)["retransmitted_packets"] == resends


def test_separate_huge_pages_share_no_entry_of_the_iotlb(run: Simulator) -> None:
    scenario = "host.host1.memory.iotlb_entries = 8\n" + flow(size="64B", count=3200, threads=32, depth=4)
    assert run(scenario, "flow.f.page_size=2MiB").counters(1)["iotlb_misses"] > 3000
