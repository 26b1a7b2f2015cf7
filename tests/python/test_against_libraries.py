"""Holds the binary against the real OpenCV, Pillow and NumPy. PLANEFLOW names it; by default the debug build."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

BINARY = Path(os.environ.get("PLANEFLOW", Path(__file__).parents[2] / "target/debug/planeflow")).resolve()
COLOR = np.random.default_rng(1).integers(0, 256, (97, 131, 3), dtype=np.uint8)
GRAY = np.ascontiguousarray(COLOR[..., 0])
SIZES = [(64, 48), (131, 40), (17, 5), (300, 211), (1, 1)]
BORDERS = {"replicate": cv2.BORDER_REPLICATE, "mirror": cv2.BORDER_REFLECT_101, "zero": cv2.BORDER_CONSTANT}

Run = Callable[[np.ndarray, str], np.ndarray]


@pytest.fixture
def run(tmp_path: Path) -> Run:
    """Passes a picture through one stage, by way of .npy files."""

    def run_stage(picture: np.ndarray, stage: str) -> np.ndarray:
        np.save(tmp_path / "in.npy", picture)
        pipeline = tmp_path / "pipeline.toml"
        pipeline.write_text(f"source = [{{ uri = 'in.npy' }}]\nstage = [{{ {stage} }}]\nsink = [{{ uri = 'out.npy' }}]")
        subprocess.run([BINARY, "run", pipeline], check=True, timeout=60)
        (frame,) = np.load(tmp_path / "out.npy")
        return frame

    return run_stage


def assert_within(levels: float, found: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=0, atol=levels, strict=True)


@pytest.mark.parametrize("size", SIZES)
def test_linear_resize_is_opencvs(run: Run, size: tuple[int, int]) -> None:
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}"), cv2.resize(COLOR, size))


@pytest.mark.parametrize("size", SIZES)
def test_antialiased_resize_is_pillows(run: Run, size: tuple[int, int]) -> None:
    expected = np.asarray(Image.fromarray(COLOR).resize(size, Image.Resampling.BILINEAR))
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}, method = 'antialiased'"), expected)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [3, 5, 7])
def test_gaussian_is_opencvs(run: Run, size: int, border: str) -> None:
    expected = cv2.GaussianBlur(COLOR, (size, size), 0, borderType=BORDERS[border])
    assert_within(0, run(COLOR, f"op = 'gaussian', size = {size}, border = '{border}'"), expected)


@pytest.mark.parametrize("border", BORDERS)
def test_gradient_is_opencvs(run: Run, border: str) -> None:
    dx, dy = (cv2.Sobel(GRAY, cv2.CV_64F, *order, borderType=BORDERS[border]) for order in [(1, 0), (0, 1)])
    assert_within(0, run(GRAY, f"op = 'gradient', border = '{border}'"), abs(dx) + abs(dy))
    assert_within(0.5, run(GRAY, f"op = 'gradient', border = '{border}', norm = 'l2'"), np.hypot(dx, dy))


@pytest.mark.parametrize(
    ("picture", "stage", "expected"),
    [
        (GRAY, "op = 'convert', format = 'gray16'", GRAY.astype(np.uint16) * 257),
        (GRAY.astype(np.int16) - 99, "op = 'convert', format = 'f32'", GRAY.astype(np.float32) - 99),
        (GRAY, "op = 'convert', format = 's16'", GRAY.astype(np.int16)),
        (COLOR, "op = 'convert', format = 'bgr8'", COLOR[..., ::-1]),
        (COLOR, "op = 'tensor', mean = 0.5, std = 0.25", (COLOR.transpose(2, 0, 1) / 63.75 - 2).astype(np.float32)),
        (COLOR, "op = 'tensor', dtype = 'f16', layout = 'hwc'", (COLOR / 255).astype(np.float16)),
    ],
)
def test_numpy_loads_each_kind_of_output(run: Run, picture: np.ndarray, stage: str, expected: np.ndarray) -> None:
    np.testing.assert_allclose(run(picture, stage), expected, rtol=0, atol=1e-6, strict=True)
