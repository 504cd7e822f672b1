"""Connection storms: a published table, a flood, faults, and the messages before tshark."""

from typing import Any

import pytest
from conftest import Run, Simulator, example, fault, flow, table
from pytest import approx
from test_recordings import tshark


def storm(**keys: Any) -> str:
    return table("storm", **{"name": "clients", "connections": 20, **keys})


def storm_in(done: Run) -> Any:
    return done.results["storms"]["clients"]


def test_the_storm_reproduces_the_table_of_the_rtnl_lock(run: Simulator) -> None:
    def measure(way: str, processes: int, connections: int) -> Any:
        result = storm_in(run(example("connection_storm"), f"cm.link_speed={way}", f"storm.clients.{processes=}",
                              f"storm.clients.{connections=}"))
        assert result["working"] == processes * connections
        return result

    fitted = {("ethernet", 1, 1000): 10330, ("direct", 1, 1000): 7937, ("direct", 8, 1000): 19446}
    predicted = {("ethernet", 1, 10000): 106107, ("direct", 1, 10000): 80108, ("ethernet", 8, 1000): 47723}
    results = {case: measure(*case) for case in [*fitted, *predicted]}
    ms = {case: result["duration_ns"] / 1e6 for case, result in results.items()}
    assert {case: ms[case] for case in fitted} == approx(fitted, rel=0.005)
    assert {case: ms[case] for case in predicted} == approx(predicted, rel=0.25)
    gain = {processes: ms["ethernet", processes, 1000] / ms["direct", processes, 1000] for processes in [1, 8]}
    assert gain[8] > 1.4 * gain[1]

    largest = {case: max(result["causes_ns"], key=result["causes_ns"].get) for case, result in results.items()}
    assert largest["ethernet", 8, 1000] == "lock" and largest["direct", 8, 1000] == "firmware"
    assert results["ethernet", 1, 1000]["causes_ns"]["lock"] == results["direct", 8, 1000]["causes_ns"]["lock"] == 0


def test_a_storms_stages_add_up_and_agree_with_the_counters(run: Simulator) -> None:
    done = run(storm(processes=4, batch=7, disconnect=True), "cm.link_speed=ethernet",
               "firmware.query_port_cycles=90000")
    result = storm_in(done)
    stages = {stage["name"]: stage["ns"] for stage in result["stages"]}
    assert min(stages.values()) >= 0
    assert sum(stages.values()) == approx(result["latency_ns"]["mean"]) == sum(result["causes_ns"].values())
    assert 80 * stages["rtnl_lock"] == approx(done.counters(0)["rtnl_wait_ns"], abs=80)
    assert 80 * stages["speed_query"] == approx(done.counters(0)["rtnl_held_ns"], abs=80)
    assert stages["speed_query"] > 3 * 200e3 and stages["rtnl_lock"] > 0
    assert result["disconnected"] == 80 and done.total("cm_tx_msgs") == 5 * 80


def test_a_batch_does_not_hide_the_lock(run: Simulator) -> None:
    for batch in 1, 40:
        done = run(storm(connections=40, processes=8, batch=batch), "cm.link_speed=ethernet",
                   "firmware.query_port_cycles=586000")
        assert storm_in(done)["causes_ns"]["lock"] > 0.55 * storm_in(done)["latency_ns"]["mean"]


def test_late_event_handling_costs_only_beyond_the_backlog(run: Simulator) -> None:
    def measure(connections: int, client: str, server: str) -> Any:
        done = run(storm(connections=connections, batch=connections, client_events=client, server_events=server))
        assert storm_in(done)["working"] == connections
        return storm_in(done) | {"dropped": done.counters(1)["cm_backlog_drops"]}

    for few in [1, 100]:
        late, prompt = measure(few, "late", "late"), measure(few, "prompt", "prompt")
        assert late["causes_ns"]["retries"] == 0
        assert late["steps_ns"]["connect"] == approx(prompt["steps_ns"]["connect"], rel=0.05)
    late, prompt = measure(10000, "late", "late"), measure(10000, "prompt", "prompt")
    assert late["steps_ns"]["connect"] > 4 * prompt["steps_ns"]["connect"]
    assert late["steps_ns"]["create_qp"] == approx(prompt["steps_ns"]["create_qp"], rel=0.01)
    assert late["causes_ns"]["retries"] > late["latency_ns"]["mean"] / 2
    assert prompt["causes_ns"]["retries"] == prompt["dropped"] == 0
    # It is the server's half that matters.
    assert measure(1200, "late", "prompt")["dropped"] == 0 < measure(1200, "prompt", "late")["dropped"]


def test_a_storm_leaves_a_running_flow_alone(run: Simulator) -> None:
    probe = flow(size="64B", count=None, duration="150ms", arrival="constant", offered="100kpps")
    alone = run(probe).flow()
    done = run(probe + storm(connections=100, batch=100))
    assert storm_in(done)["duration_ns"] < 150e6
    assert done.flow()["messages"] == alone["messages"]
    assert done.flow()["latency_ns"]["p99"] == approx(alone["latency_ns"]["p99"], rel=0.05)


def test_a_burst_beyond_the_receives_of_qp_1_is_retried(run: Simulator) -> None:
    done = run(storm(batch=20), "cm.receives=4", "cm.message_cycles=300000")
    assert storm_in(done)["working"] == 20
    assert done.total("out_of_buffer") > 0 and storm_in(done)["causes_ns"]["retries"] > 0


@pytest.mark.parametrize("seed", range(4))
def test_connections_survive_lost_repeated_and_reordered_messages(run: Simulator, seed: int) -> None:
    faults = (fault("drop", qp=1, probability=0.2) + fault("duplicate", qp=1, probability=0.2)
              + fault("reorder", qp=1, probability=0.2, delay="3ms"))
    done = run(storm(connections=50, processes=2, batch=10, disconnect=True) + faults, f"{seed=}")
    assert storm_in(done)["working"] == storm_in(done)["disconnected"] == 100
    assert done.total("cm_tx_retries") > 0 and done.total("cm_rx_duplicates") > 0
    assert min(stage["ns"] for stage in storm_in(done)["stages"]) >= 0


@pytest.mark.parametrize("trouble, errors", [
    (fault("drop", qp=1), {"UNREACHABLE": 3}),
    (fault("firmware_fail", host="host0", command="create_qp", nth=3), {"create_qp": 1}),
    (fault("firmware_fail", host="host1", command="create_qp", nth=3), {"REJECTED": 1}),
    (fault("firmware_fail", host="host0", command="modify_qp", nth=6), {"CONNECT_ERROR": 1}),
    (fault("drop", packet="write"), {"write": 3})])
def test_a_connection_that_fails_is_counted_and_fails_the_run(run: Simulator, trouble: str, errors: Any) -> None:
    done = run(storm(connections=3) + trouble, status=1)
    assert storm_in(done)["errors"] == errors
    assert storm_in(done)["working"] == 3 - sum(errors.values())
    assert "storms.clients.failed is" in done.stdout + done.stderr
    run(storm(connections=3) + trouble + '[expect]\n"storms.clients.failed" = { min = 1 }\n')


def test_tshark_decodes_the_cm_messages(run: Simulator) -> None:
    trouble = (fault("firmware_fail", host="host1", command="create_qp", nth=3)
               + fault("duplicate", from_="host0", qp=1, nth=1))
    done = run(storm(connections=2, disconnect=True) + trouble, status=1, record="pcap")
    fields = ["req", "req.serviceid.dport", "req.localqpn", "req.startpsn", "req.ip_cm.sip4", "req.ip_cm.dip4",
              "req.maxcmretr", "req.pppmtu", "rep.remotecommid", "rep.localqpn", "rep.startpsn", "rej.reason",
              "req.remoteqpneecn"]
    rows = tshark(done.out / "host0.pcap", "_ws.malformed", "_ws.col.Info", "infiniband.bth.destqp",
                  "infiniband.bth.psn", *[f"infiniband.cm.{field}" for field in fields])
    assert {row[0] for row in rows} == {""}
    assert [row[1] for row in rows if row[2] == "0x000001"] == ["CM: " + name for name in [
        "ConnectRequest", "MsgRcptAck", "ConnectReply", "ReadyToUse", "ConnectRequest", "ConnectReject",
        "DisconnectRequest", "DisconnectReply"]]
    req, _, rep, _, _, rej, write, ack, dreq, _ = [dict(zip(["qp", "psn", *fields], row[2:])) for row in rows]
    assert (req["req.ip_cm.sip4"], req["req.ip_cm.dip4"]) == ("127.1.0.1", "127.1.0.2")
    assert [int(req[f"req.{field}"], 0) for field in ["serviceid.dport", "maxcmretr", "pppmtu"]] == [20000, 15, 5]
    assert rep["rep.remotecommid"] == req["req"] and int(rej["rej.reason"], 0) == 28
    assert write["qp"] == rep["rep.localqpn"] == dreq["req.remoteqpneecn"] and ack["qp"] == req["req.localqpn"]
    assert int(write["psn"]) == int(rep["rep.startpsn"], 0)


@pytest.mark.parametrize("scenario, message", [
    (storm(connections=None), "connections"), (storm(to="host2"), "there is no host2"),
    (storm(connections=10000, processes=3), "a host has ports for 28232"), (storm() + storm(), "another storm")])
def test_a_bad_storm_is_refused(run: Simulator, scenario: str, message: str) -> None:
    assert message in run(scenario, status=2).stderr


def test_a_saved_storm_repeats_and_may_stay_on_one_host(run: Simulator) -> None:
    first = run(storm(to="host0", processes=2, pause="1ms", server_events="late"), "hosts=1")
    assert storm_in(first)["working"] == 40
    assert run(first.out / "config.toml").results == first.results


def test_a_free_command_slot_wakes_one_process_and_not_all(run: Simulator) -> None:
    def busy_ns(processes: int) -> int:
        return run(table("storm", name="s", processes=processes, connections=512 // processes)).total("cpu_busy_ns")

    assert busy_ns(256) < 1.5 * busy_ns(32)
