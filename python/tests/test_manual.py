"""The snippets of the manual and the README, as they are written."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import ROOT, command


def snippets(page: str) -> list[str]:
    return re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("text", snippets("README.md") + snippets("docs/python.md"), ids=lambda text: text[-30:])
def test_a_snippet_runs(text: str, tmp_path: Path) -> None:
    if "torch" in text and not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    for job in ("count", "edges", "photos-to-tensor"):
        command("new", job, folder=tmp_path)
    (tmp_path / "test_snippet.py").write_text(text)
    program = [sys.executable, *(["-m", "pytest"] if "def test_" in text else []), "test_snippet.py"]
    for update in ("1", "0") if "golden" in text else ("0",):
        environment = {**os.environ, "PLANEFLOW_UPDATE_GOLDEN": update}
        ran = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        assert ran.returncode == 0, ran.stdout + ran.stderr
    for promised in re.findall(r"print\(.*\) +# (.*)", text):
        assert promised in ran.stdout
