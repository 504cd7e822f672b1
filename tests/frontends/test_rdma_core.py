"""rdma-core's own test suite, from Debian's python3-pyverbs."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from programs import execute

pytestmark = pytest.mark.slow

SUITE = Path("/usr/share/doc/rdma-core/tests")
RUNNER = Path(__file__).with_name("rdma_core_suite.py")


def outcomes(folder: Path, variables: str = "", pattern: str = "") -> dict[str, str]:
    if not SUITE.exists():
        pytest.skip(f"there is no {SUITE}: this system installs packages without their documentation")
    (folder / "tests").mkdir()
    for file in SUITE.glob("*.py*"):
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (folder / "tests" / file.name.removesuffix(".gz")).write_bytes(text)
    done = execute(folder, f"{variables} /usr/bin/python3 -B '{RUNNER}' --dev rnicsim0 {pattern}",
                   settings=("nic.raw_loopback=true",))
    return dict(json.loads(line) for line in done.output(0).splitlines() if line.startswith("["))


def test_no_vendor_neutral_test_fails_and_only_those_of_absent_features_skip(tmp_path: Path) -> None:
    results = outcomes(tmp_path)
    assert {name: outcome for name, outcome in results.items() if outcome.startswith("fail")} == {}
    assert Counter(outcome[:4] for outcome in results.values()) == {"pass": 115, "skip": 55}
    absent = "odp|xrc|dmabuf|import_dm|parent_domain.*(allocators|align|huge)|shared_pd|tag_matching"
    others = [name for name, outcome in results.items() if outcome != "pass" and not re.search(absent, name, re.I)]
    assert Counter(name.split(".")[1] for name in others) == {"test_rdmacm": 10, "test_qpex": 1}
    assert others[0].endswith("test_qp_ex_rc_atomic_write")


def test_those_of_librdmacm_pass_when_they_are_given_the_hosts_address(tmp_path: Path) -> None:
    assert list(outcomes(tmp_path, "SUPPLY_ADDRESS=1", "test_rdmacm").values()) == ["pass"] * 10
