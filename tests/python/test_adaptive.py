"""Stages that measure or remember, against OpenCV and float64 formulas."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from conftest import BINARY
from pictures import COLOR, GRAY, Run, assert_within

RANDOM = np.random.default_rng(2)
SHAPES = [(360, 640), (97, 131), (96, 131)]


def scene(shape: tuple[int, int]) -> np.ndarray:
    """Blobs and grain, so that edges are long and the histogram has a peak."""
    random = np.random.default_rng(shape)
    blobs = cv2.GaussianBlur(random.normal(size=shape), (0, 0), 4)
    return (110 + 35 * blobs / blobs.std() + random.normal(0, 4, shape)).clip(0, 255).astype(np.uint8)


def run_frames(folder: Path, frames: np.ndarray, stage: str) -> np.ndarray:
    np.save(folder / "in.npy", frames)
    pipeline = folder / "frames.toml"
    pipeline.write_text(f"source = [{{ uri = 'in.npy' }}]\nstage = [{{ {stage} }}]\nsink = [{{ uri = 'out.npy' }}]")
    subprocess.run([BINARY, "run", pipeline], check=True, timeout=60)
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("bins", [1, 10, 256, 2048])
@pytest.mark.parametrize("picture", [GRAY, COLOR, COLOR.astype(np.uint16) * 251])
def test_histogram_is_exactly_numpys(run: Run, picture: np.ndarray, bins: int) -> None:
    values = np.iinfo(picture.dtype).max + 1
    channels = np.atleast_3d(picture).transpose(2, 0, 1).astype(int)
    expected = np.array([np.bincount((channel * bins // values).ravel(), minlength=bins) for channel in channels])
    assert_within(0, run(picture, f"op = 'histogram', bins = {bins}"), expected)


def test_histogram_is_exactly_opencvs(run: Run) -> None:
    assert_within(0, run(GRAY, "op = 'histogram'"), cv2.calcHist([GRAY], [0], None, [256], [0, 256]).reshape(1, -1))


@pytest.mark.parametrize(
    "picture", [scene((360, 640)), COLOR, COLOR.astype(np.uint16) * 251, np.full((9, 9), 255, "u1")]
)
def test_statistics_are_float64s_in_single_precision(run: Run, picture: np.ndarray) -> None:
    channels = np.atleast_3d(picture).astype(float)
    expected = np.stack([measure(channels, axis=(0, 1)) for measure in (np.min, np.max, np.mean, np.std)], axis=1)
    np.testing.assert_allclose(run(picture, "op = 'statistics'"), expected, rtol=2e-7)


@pytest.mark.parametrize("picture", [*map(scene, SHAPES), GRAY // 64, np.full((9, 9), 77, "u1")])
def test_equalize_and_otsu_are_exactly_opencvs(run: Run, picture: np.ndarray) -> None:
    assert_within(0, run(picture, "op = 'equalize'"), cv2.equalizeHist(picture))
    assert_within(0, run(picture, "op = 'otsu'"), cv2.threshold(picture, 0, 255, cv2.THRESH_OTSU)[1])


@pytest.mark.parametrize(("clip", "tiles"), [(40, (8, 8)), (2, (8, 8)), (0, (3, 5)), (0.01, (1, 1)), (3, (32, 32))])
@pytest.mark.parametrize("shape", SHAPES)
def test_clahe_is_within_one_of_opencvs(run: Run, shape: tuple[int, int], clip: float, tiles: tuple[int, int]) -> None:
    found = run(scene(shape), f"op = 'clahe', clip = {clip}, tiles = {list(tiles)}")
    assert_within(1, found, cv2.createCLAHE(clip, tiles).apply(scene(shape)))


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize(("low", "high"), [(20, 60), (5, 90.5), (40, 40)])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_99_percent_of_canny_edges_are_opencvs(
    run: Run, shape: tuple[int, int], low: float, high: float, norm: str
) -> None:
    found = run(scene(shape), f"op = 'canny', low = {low}, high = {high}, norm = '{norm}'")
    expected = cv2.Canny(scene(shape), low, high, L2gradient=norm == "l2")
    assert np.count_nonzero(expected) > 100
    assert np.count_nonzero(found & expected) >= 0.99 * np.count_nonzero(found | expected)


@pytest.mark.parametrize(("size", "offset"), [(3, 0), (11, 2), (15, -3.5), (51, 7.2)])
def test_adaptive_thresholds_are_opencvs(run: Run, size: int, offset: float) -> None:
    picture = scene((97, 131))
    # OpenCV rounds a Gaussian mean from floats, so a mean at nearly a half can go the other way.
    for name, method, share in [
        ("mean", cv2.ADAPTIVE_THRESH_MEAN_C, 0),
        ("gaussian", cv2.ADAPTIVE_THRESH_GAUSSIAN_C, 0.01),
    ]:
        found = run(picture, f"op = 'adaptive-threshold', size = {size}, offset = {offset}, method = '{name}'")
        assert np.mean(found != cv2.adaptiveThreshold(picture, 255, method, cv2.THRESH_BINARY, size, offset)) <= share


def fed_back(frames: np.ndarray, wanted: np.ndarray, speed: float) -> np.ndarray:
    gains = [wanted[0]]
    for measured in wanted[:-1]:
        gains.append(gains[-1] + speed * (measured - gains[-1]))
    return (frames * np.array(gains)[:, None, None]).clip(0, 65535)


def test_gains_come_from_earlier_frames_within_one_of_float64(tmp_path: Path) -> None:
    frames = (RANDOM.random((6, 40, 50, 3)) * RANDOM.uniform(8000, 40000, (6, 1, 1, 3))).astype(np.uint16)
    frames[:, :9, :, 1] = 65000
    means = frames[:, 12::4, ::4].mean(axis=(1, 2))
    found = run_frames(tmp_path, frames, "op = 'white-balance', speed = 0.5")
    assert_within(1, found, fed_back(frames, means.max(axis=1, keepdims=True) / means, 0.5))
    luma = frames.mean(axis=(1, 2)) @ [[0.299], [0.587], [0.114]]
    found = run_frames(tmp_path, frames, "op = 'exposure', target = 0.3")
    assert_within(1, found, fed_back(frames, (0.3 * 65535 / luma).clip(1), 0.25))


def test_previous_is_one_frame_late(tmp_path: Path) -> None:
    frames = RANDOM.integers(0, 256, (9, 20, 30, 3), np.uint8)
    assert_within(0, run_frames(tmp_path, frames, "op = 'previous'"), frames[[0, *range(8)]])


def test_temporal_denoising_follows_its_formula_and_leaves_no_ghost(tmp_path: Path) -> None:
    clean = np.full((16, 60, 200, 3), 100.0)
    for index, frame in enumerate(clean):
        frame[20:40, 10 * index :][:, :20] = 220
    frames = (clean + RANDOM.normal(0, 3, clean.shape)).round().astype(np.uint8)
    found = run_frames(tmp_path, frames, "op = 'temporal-denoise'").astype(float)

    now, before = frames[1:].astype(float), found[:-1]
    change = np.array([cv2.GaussianBlur(frame, (3, 3), 0) for frame in abs(now - before).max(axis=3)])
    share = 0.8 * ((15 - np.floor(change + 0.5)) / 8).clip(0, 1)[..., None]
    assert_within(1.1, found[1:], now + share * (before - now))
    assert_within(0, found[0], frames[0])
    assert (found - clean)[-1, :15].std() < 0.6 * 3
    assert abs(found - clean).max() <= abs(frames - clean).max()
