"""No stage goes without an outside check."""

import subprocess
from pathlib import Path

from conftest import BINARY

FAMILIES = [
    "adaptive",
    "calibration",
    "clouds",
    "color",
    "counting",
    "crops",
    "drawing",
    "filters",
    "geometry",
    "models",
    "motion",
]
FAMILIES += ["features", "flow", "network", "raw", "steadying", "stereo", "tags", "tracking"]


def test_every_operation_is_named_in_a_comparison() -> None:
    reference = subprocess.run([BINARY, "ops"], check=True, capture_output=True, text=True, timeout=60).stdout
    tables = [line for line in reference.splitlines() if line and not line.startswith(" ")]
    operations = tables[tables.index("stage") + 1 :]
    tests = "".join((Path(__file__).parent / f"test_{family}.py").read_text() for family in FAMILIES)
    assert len(operations) > 50
    assert [name for name in operations if f"'{name}'" not in tests and f'"{name}"' not in tests] == []
