"""Settings that a run cannot act on are named, and only those."""

import re
from typing import Any

import pytest
from conftest import SIZES, Run, Simulator, command, flow, table

SMALL = flow(count=5)


def unused(done: Run) -> dict[str, str]:
    return done.results.get("unused_settings", {})


@pytest.mark.parametrize("scenario, setting, reason, remedy", [
    (SMALL, "switch.buffer=1MiB", "no switch", "hosts=3"),
    ("hosts = 3\n" + SMALL, "switch.drop_alpha=2", "link.pfc is true", "link.pfc=false"),
    ("hosts = 3\n" + SMALL, "fabric.spines=2", "leaf_spine", "fabric.topology=leaf_spine"),
    (SMALL, "nic.congestion_control=dcqcn", "ECN", "fabric.topology=switch"),
    ("hosts = 3\n" + SMALL, "nic.dcqcn_g=0.5", "nic.congestion_control", "nic.congestion_control=dcqcn"),
    ("hosts = 3\n" + SMALL, "host.host1.nic.congestion_control=dcqcn", "sender", "flow.f.op=read"),
    ('fabric.topology = "leaf_spine"\n' + SMALL, "fabric.uplink_rate=1Gbps", "one leaf", "fabric.hosts_per_leaf=1"),
    (SMALL, "memory.dies=8", "chiplet", "memory.kind=chiplet"),
    (SMALL, "flow.f.rx_depth=4", "no receives", "flow.f.op=send"),
    (SMALL, "flow.f.max_rd_atomic=4", "READ", "flow.f.op=read"),
    (flow(count=5, transport="uc"), "flow.f.timeout=9", "RC", "flow.f.transport=rc"),
    (table("generator", count=5), "host.host1.eth.ring=64", "feeds host1", "generator.0.to=host1"),
    ("hosts = 3\n" + SMALL, "host.host2.nic.qp_cache_entries=8", "host2", "flow.f.to=host2"),
], ids=range(13))
def test_a_setting_is_named_until_it_can_act(run: Simulator, scenario: str, setting: str, reason: str,
                                             remedy: str) -> None:
    named = unused(run(scenario, setting))
    assert list(named) == [setting.split("=")[0]] and reason in named[setting.split("=")[0]]
    assert "unused_settings" not in run(scenario, setting, remedy).results


def test_a_setting_of_a_recording_needs_that_recording(run: Simulator) -> None:
    assert list(unused(run(SMALL, "record.snap_length=100B", "record.start=1us", record="pcap"))) == ["record.start"]


def test_a_value_that_every_host_replaces_is_named(run: Simulator) -> None:
    assert list(unused(run(SMALL, "pcie.lanes=8", "host.host0.pcie.lanes=4", "host.host1.pcie.lanes=2"))) == [
        "pcie.lanes"]
    assert unused(run(SMALL, "pcie.lanes=8", "host.host0.pcie.lanes=4")) == {}


def test_what_a_profile_sets_is_not_named_and_a_saved_run_names_the_same(run: Simulator) -> None:
    (run.folder / "mine.toml").write_text('profile = "cx7"\nswitch.buffer = "1MiB"\nhost.host1.eth.ring = 64\n')
    first = run('profile = "mine.toml"\n' + SMALL, "switch.latency=1us")
    assert list(unused(first)) == ["switch.latency"]
    assert unused(run(first.out / "config.toml")) == unused(first)


def other_values() -> dict[str, str]:
    """For each key of the machines and the network, a value that is not the default. Those that decide whether others
    can act are left to the scenarios."""
    values = {"nic.scheduler": "round_robin", "nic.cache_replacement": "random", "nic.pacing_tick": "3us",
              "nic.dcqcn_recovery_steps": "3", "firmware.query_port_cycles": "9000", "driver.vlan": "7",
              "driver.interface_mtu": "1500B", "switch.mtu": "8KiB", "switch.buffer": "256KiB",
              "switch.headroom": "1MiB", "fabric.uplink_rate": "50Gbps", "eth.queues": "2", "eth.rss_key": "5a" * 40,
              "eth.moderation_count": "1", "pcie.rcb": "128B", "nic.dcqcn_hyper_step": "1Gbps"}
    deciding = {"link.pfc", "switch.ecn", "cpu.write_combining", "pcie.relaxed_ordering", "pcie.generation",
                "eth.cqe_coalescing", "link.rate"}
    rows = re.findall(r"^\| `(\w+\.\w+)` \| (\S+) \|", command("params", "--markdown").stdout, re.MULTILINE)
    for key, default in rows:
        if key.split(".")[0] in ["flow", "replay", "generator", "storm", "storage", "collective", "traffic", "program",
                                 "fault"]:
            continue
        if key not in deciding and default in ["true", "false"]:
            values.setdefault(key, str(default == "false"))
        elif key not in deciding and (number := re.fullmatch(r"([\d.]+)(\D*)", default)) and float(number[1]) > 0:
            half = float(number[1]) / 2
            values.setdefault(key, f"{int(half) if half >= 1 else half}{number[2]}")
    return values


FLOW_VALUES = {"mtu": 1024, "traffic_class": 96, "first_psn": 77, "timeout": 9, "retry_count": 3, "rnr_retry": 6,
               "min_rnr_timer": 1, "rx_depth": 2, "max_rd_atomic": 1, "buffer": "4KiB", "qp_choice": "random",
               "moderation_count": 1, "relaxed_ordering": True}
INCAST = flow(pattern="incast", count=40)
SHAPES = {
    "cable": flow(count=20),
    "loopback": 'nic.congestion_control = "dcqcn"\n' + flow(count=20, to="host0", op="read"),
    "atomics": "pcie.relaxed_ordering = false\ncpu.write_combining = false\n"
               + flow(op="fetch_add", size="8B", count=20),
    "datagrams": "hosts = 3\n" + flow(op="send", transport="ud", size="1KiB", count=99, pattern="incast"),
    "unreliable": 'memory.kind = "chiplet"\n' + flow(transport="uc", count=20, completion="event"),
    "raw": flow(op="send", transport="raw", size="1KiB", count=20, rate_limit="1Gbps"),
    "raw switched": "hosts = 3\n" + flow(op="send", transport="raw", size="9000B", count=99, pattern="incast"),
    "reads": 'hosts = 3\nnic.congestion_control = "dcqcn"\n' + flow(op="read", count=80, pattern="all_to_all",
                                                                    from_="host0", to="host1-host2"),
    "responses": "hosts = 3\n" + flow(op="send", size="64B", response="8KiB", count=20, qps=2),
    "pauses": "hosts = 4\nswitch.ecn = false\n" + INCAST,
    "drops": "hosts = 4\nlink.pfc = false\n" + INCAST,
    "dcqcn": 'hosts = 4\nfabric.topology = "leaf_spine"\nnic.congestion_control = "dcqcn"\n' + INCAST,
    "ethernet": "hosts = 3\n" + table("generator", count=300),
    "coalescing": "link.pfc = false\neth.cqe_coalescing = true\n" + table("generator", count=300, flows=1),
    "storm": 'hosts = 3\ncm.link_speed = "direct"\n' + table("storm", name="s", connections=3),
    "plain storm": table("storm", name="s", connections=3, disconnect=True),
    "paced storage": 'cm.link_speed = "ethernet"\n' + table("storage", name="s", size="256KiB", count=5),
    "storage": table("storage", name="s", size="16KiB", count=20, reads=0.5),
    "collective": "hosts = 3\n" + table("collective", name="c", op="broadcast", size="256KiB", hosts="host0-host1"),
    "traffic": "hosts = 3\n" + table("traffic", name="t", cdf=str(SIZES), load=0.5, duration="50us"),
}


@pytest.mark.parametrize("by_host", [False, True], ids=["shared", "by host"])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_setting_that_is_named_changes_a_result(run: Simulator, shape: str, by_host: bool) -> None:
    def outcome(done: Run) -> Any:
        return {key: value for key, value in done.results.items() if key != "unused_settings"}
    scenario = SHAPES[shape]
    plain = outcome(run(scenario))
    values: dict[str, Any] = other_values()
    if by_host:
        values = {f"host.{host}.{key}": value for key, value in values.items() for host in plain["hosts"]
                  if not key.startswith(("link.", "fabric.", "switch.", "exec.", "record.", "verdict."))}
    elif "[[flow]]" in scenario:
        values |= {f"flow.f.{key}": value for key, value in FLOW_VALUES.items()}
    changed = run(scenario, *[f"{key}={value}" for key, value in values.items()])
    named = [f"{key}={values[key]}" for key in unused(changed) if key in values]
    assert len(named) > 15 and outcome(changed) != plain
    assert outcome(run(scenario, *named)) == plain
