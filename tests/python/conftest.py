"""Runs the binary on NumPy arrays. PLANEFLOW names it; by default the debug build."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from jobs import Job

BINARY = Path(os.environ.get("PLANEFLOW", Path(__file__).parents[2] / "target/debug/planeflow")).resolve()


@pytest.fixture
def job(tmp_path: Path) -> Job:
    return Job(tmp_path, str(BINARY))


@pytest.fixture(params=["PLANEFLOW", "PLANEFLOW_GSTREAMER"])
def either(tmp_path: Path, request: pytest.FixtureRequest) -> Job:
    """A job for the default build, and one for the build with GStreamer."""
    return Job(tmp_path, os.environ[request.param])


@pytest.fixture
def run(tmp_path: Path) -> Callable[..., np.ndarray]:
    """Passes a picture through a chain of stages, by way of .npy files. Keywords are further sources, by name."""

    def run_stages(picture: np.ndarray, *stages: str, **others: np.ndarray) -> np.ndarray:
        sources = {**others, "in": picture}
        for name, array in sources.items():
            np.save(tmp_path / f"{name}.npy", array)
        tables = {
            "source": [f"uri = '{name}.npy', name = '{name}'" for name in sources],
            "stage": stages,
            "sink": ["uri = 'out.npy'"],
        }
        lines = (f"{kind} = [{', '.join(f'{{ {keys} }}' for keys in rows)}]\n" for kind, rows in tables.items())
        (tmp_path / "pipeline.toml").write_text("".join(lines))
        subprocess.run([BINARY, "run", tmp_path / "pipeline.toml"], check=True, timeout=60)
        (frame,) = np.load(tmp_path / "out.npy")
        return frame

    return run_stages
