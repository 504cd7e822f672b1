"""Makes a small scenario from a seed: some traffic on some fabric, with up to two of its resources made scarce."""

import json
import random
from typing import TypeVar

Value = str | int | float | bool | dict[str, int]
Table = dict[str, Value]
T = TypeVar("T")

LINK_GBPS = {"cx5": 100, "cx6": 100, "cx7": 400}
# About so many packets for each flow: enough for a steady state, and few enough to run it thirty times.
PACKETS = 6000
SCARCITIES: list[tuple[str, list[Value]]] = [
    ("pcie.lanes", [2, 4, 8]),
    ("pcie.tags", [8, 16, 32, 64]),
    ("pcie.latency", ["400ns", "800ns", "2us"]),
    ("pcie.posted_header_credits", [8, 16, 32]),
    ("pcie.nonposted_credits", [8, 16, 32]),
    ("memory.bandwidth", ["40Gbps", "80Gbps", "200Gbps"]),
    ("memory.kind", ["chiplet"]),
    ("cpu.clock", ["500MHz", "1GHz"]),
    ("nic.clock", ["100MHz", "250MHz"]),
    ("nic.send_packet_cycles", [50, 200, 600]),
    ("nic.receive_packet_cycles", [50, 200, 600]),
    ("nic.send_buffer", ["8KiB", "16KiB"]),
    ("nic.qp_cache_entries", [2, 8]),
    ("nic.translation_cache_entries", [4, 64]),
    ("nic.receive_prefetch", [1, 4]),
]


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: dict[T, int]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]


def toml_of(table: Table) -> str:
    def text(value: Value) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{key}" = {weight}' for key, weight in value.items()) + "}"
        return json.dumps(value)

    return "".join(f"{key} = {text(value)}\n" for key, value in table.items())


def hardware(dice: Dice, hosts: int, profile: str) -> Table:
    table: Table = {"profile": profile, "hosts": hosts, "seed": dice.randrange(1000)}
    if hosts >= 4 and dice.chance(0.4):
        table |= {"fabric.topology": "leaf_spine", "fabric.hosts_per_leaf": hosts // 2,
                  "fabric.spines": dice.choice([1, 2])}
    if dice.chance(0.15):
        table["link.latency"] = dice.choice(["1us", "5us"])
    if dice.chance(0.12):
        table["link.loss"] = dice.choice([0.0005, 0.005, 0.03])
    if dice.chance(0.12):
        table["link.pfc"] = False
    if hosts > 2 and dice.chance(0.25):
        table["switch.buffer"] = dice.choice(["512KiB", "2MiB"])
    if hosts > 2 and dice.chance(0.25):
        table["nic.congestion_control"] = "dcqcn"
    for key, values in dice.sample(SCARCITIES, dice.choice([0, 1, 1, 2])):
        table[(f"host.host{dice.randrange(2)}." if dice.chance(0.6) else "") + key] = dice.choice(values)
    return table


def route(dice: Dice, hosts: int) -> tuple[Table, int]:
    """The keys, and the number of senders."""
    pattern = dice.weighted({"direct": 3, "incast": 2 * (hosts > 2), "all_to_all": 1, "permutation": 1})
    if pattern != "direct":
        return {"pattern": pattern}, hosts - (pattern == "incast")
    sender, receiver = dice.sample(range(min(hosts, 3)), 2)
    return {"from": f"host{sender}", "to": f"host{receiver}"}, 1


def messages(dice: Dice) -> tuple[Table, int]:
    """The keys, and about the mean size."""
    transport, op = dice.weighted({("rc", "write"): 8, ("rc", "send"): 5, ("rc", "read"): 4, ("rc", "write_imm"): 1,
                                   ("rc", "fetch_add"): 1, ("uc", "write"): 1, ("uc", "send"): 1, ("ud", "send"): 2,
                                   ("raw", "send"): 1})
    sizes = [64, 256, 1024] + [4096, 16384, 65536, 262144] * (transport in ("rc", "uc"))
    size = 8 if op == "fetch_add" else dice.choice(sizes)
    table: Table = {"transport": transport, "op": op, "size": f"{size}B"}
    if size >= 1024 and dice.chance(0.1):
        table["size"] = {"64B": 1, f"{size}B": 1}
        size //= 2
    if transport == "rc" and op == "send" and dice.chance(0.35):
        table["response"] = dice.choice(["64B", "1KiB", "4KiB"])
    if op == "read" and dice.chance(0.3):
        table["max_rd_atomic"] = dice.choice([1, 4])
    if op == "send" and dice.chance(0.15):
        table["rx_depth"] = dice.choice([4, 16])
    if transport == "rc" and dice.chance(0.5):
        table["timeout"] = dice.choice([8, 10])
    return table, size


def queues(dice: Dice) -> Table:
    depth, qps = dice.choice([1, 2, 4, 16, 64, 128]), dice.choice([1, 1, 1, 2, 4, 16])
    table: Table = {"depth": depth, "qps": qps, "threads": min(qps, dice.choice([1, 1, 2, 4])), "buffer": "4MiB"}
    if depth >= 16 and dice.chance(0.3):
        table |= {"post_list": 8, "signal_every": 8}
    if dice.chance(0.1):
        table["completion"] = "event"
    return table


def flow(dice: Dice, hosts: int, link_gbps: int, duration_us: int | None, length: int) -> Table:
    table, senders = route(dice, hosts)
    traffic, size = messages(dice)
    table |= traffic | queues(dice)
    # What a sender can reach, if nothing is scarce.
    gbps = min(link_gbps, size * 8 * 0.01)
    if dice.chance(0.2):
        table |= {"arrival": dice.choice(["constant", "poisson"]),
                  "offered": f"{round(1000 * gbps * dice.choice([0.05, 0.2, 0.5, 0.9, 1.5]))}Mbps"}
    elif table["transport"] == "raw" and dice.chance(0.5):
        table["rate_limit"] = f"{round(1000 * gbps * dice.choice([0.05, 0.3]))}Mbps"
    if duration_us is None:
        count = max(8, PACKETS // dice.choice([1, 1, 1, 20]) // senders // (1 + size // 4096))
        return table | {"count": length * count}
    return table | {"duration": f"{duration_us}us", "warmup": f"{duration_us // dice.choice([4, 1000])}us"}


def scenario(seed: int, length: int = 1) -> str:
    """Its flows last `length` times as long as they would."""
    dice = Dice(seed)
    hosts, profile = dice.choice([2, 2, 2, 3, 4, 6]), dice.choice(list(LINK_GBPS))
    duration_us = length * dice.choice([200, 400, 800]) if dice.chance(0.4) else None
    text = toml_of(hardware(dice, hosts, profile))
    for name in "ab"[:dice.choice([1, 1, 2])]:
        text += f'\n[[flow]]\nname = "{name}"\n' + toml_of(flow(dice, hosts, LINK_GBPS[profile], duration_us, length))
    return text
