"""What the module's tests share. They import the installed module, and keep to Python 3.8."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import planeflow
from planeflow import ops

ROOT = Path(__file__).parents[2]


def noise(*shape: int, dtype: Any = np.uint8, seed: int = 0, most: int = 255) -> Any:
    return np.random.default_rng(seed).integers(0, most + 1, shape).astype(dtype)


def to_tensor(source: planeflow.Node) -> planeflow.Node:
    return ops.tensor(ops.letterbox(ops.convert(source, format="rgb8"), size=(64, 64), fill=114))


def command(*arguments: object, folder: Path) -> str:
    ran = subprocess.run([sys.executable, "-m", "planeflow", *map(str, arguments)], cwd=folder, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    return ran.stdout.decode()


def script(text: str, folder: Path, **keywords: Any) -> subprocess.Popen[str]:
    (folder / "program.py").write_text(text)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "program.py"], cwd=folder, text=True, **pipes, **keywords)
