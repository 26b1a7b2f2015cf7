"""Runs the binary on NumPy arrays. PLANEFLOW names it; by default the debug build."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest

from jobs import Job
from processes import Processes

BINARY = Path(os.environ.get("PLANEFLOW", Path(__file__).parents[2] / "target/debug/planeflow")).resolve()


@pytest.fixture
def job(tmp_path: Path) -> Job:
    return Job(tmp_path, str(BINARY))


@pytest.fixture
def many(job: Job) -> Iterator[Processes]:
    with Processes(job) as processes:
        yield processes


@pytest.fixture(params=["ffmpeg", "gstreamer"])
def either(job: Job, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Job:
    """A job whose video goes through FFmpeg, and one whose video goes through GStreamer."""
    monkeypatch.setenv("PLANEFLOW_VIDEO", request.param)
    return job


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Those for a Jetson's drivers. PLANEFLOW_STAND_INS may name a folder that they were built into."""
    if built := os.environ.get("PLANEFLOW_STAND_INS"):
        return Path(built).resolve()
    folder = tmp_path_factory.mktemp("stand-ins")
    subprocess.run([Path(__file__).parent / "stand_ins/build", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def gpu() -> None:
    if "gpu:    missing" in subprocess.check_output([BINARY, "doctor"], text=True):
        pytest.skip("there is no GPU")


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
