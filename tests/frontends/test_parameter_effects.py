"""Every parameter is named in some test. The files beside this one show the effects that no other test does."""

import re

import pytest
from conftest import ROOT, command


def is_named(key: str, text: str) -> bool:
    """In full, or by its last word in a text that also names its table. `nic.clock` does not name `cpu.clock`."""
    section, _, word = key.rpartition(".")
    if word not in text or not re.search(rf"\b{section}\b", text):
        return False
    tables = "link|fabric|switch|cpu|memory|pcie|nic|firmware|driver|eth|cm|exec|record"
    return any(table in ("", section) for table in re.findall(rf"\b(?:({tables})\.)?{word}_?\b", text))


def unnamed(keys: list[str]) -> list[str]:
    """Stored results list every key, so only source counts, and not that of this file."""
    texts = [path.read_text() for path in (ROOT / "tests").rglob("*")
             if path.suffix in (".py", ".cpp") and path.name != "test_parameter_effects.py"]
    return [key for key in keys if not any(is_named(key, text) for text in texts)]


def test_every_parameter_is_named_in_a_test() -> None:
    keys = re.findall(r"^([\w.]+) = ", command("params").stdout, re.MULTILINE)
    assert len(keys) == command("params", "--markdown").stdout.count("\n| `") > 300
    assert unnamed(keys + ["nic.newly_added_cycles"]) == ["nic.newly_added_cycles"], "give each a test of its effect"


@pytest.mark.parametrize("key, text, named", [
    ("nic.wqe_cycles", '"host.host1.nic.wqe_cycles=5"', True), ("nic.wqe_cycles", "[nic]\nwqe_cycles = 5", True),
    ("storm.from", 'table("storm", from_="host1")', True), ("seed", '"seed=2"', True),
    ("nic.wqe_cycles", '"nic.unit_wqe_cycles=5"', False), ("nic.rss", '"nic.rss_cycles=5"', False),
    ("nic.wqe_cycles", '"driver.wqe_cycles=5", "nic.clock=1GHz"', False), ("storm.from", 'flow(from_="host1")', False)])
def test_a_like_name_does_not_pass_for_a_parameter(key: str, text: str, named: bool) -> None:
    assert is_named(key, text) == named
