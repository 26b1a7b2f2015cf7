"""Holds corners against OpenCV's, and tracks against known warps."""

import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from conftest import BINARY
from test_calibration import FISHEYE, RADIAL, SIZE, K, P, R

PHOTOS = Path(os.environ.get("PLANEFLOW_MATERIAL", os.devnull)) / "photos"
needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason="set PLANEFLOW_MATERIAL to a folder with photos/")

Items = list[dict[str, float]]


def texture(seed: int, size: tuple[int, int] = SIZE) -> np.ndarray:
    """Noise with detail at every scale."""
    noise = np.random.default_rng(seed).normal(0, 1, (4, *size[::-1]))
    octaves = (2**at * cv2.GaussianBlur(own, (0, 0), 2**at) for at, own in enumerate(noise))
    return np.clip(128 + 70 * sum(octaves), 0, 255).astype(np.uint8)


def lists(folder: Path, frames: list[np.ndarray], stage: str, source: str = "") -> list[Items]:
    np.stack(frames).tofile(folder / "in.raw")
    source = f"uri = 'in.raw', format = 'gray8', size = {list(frames[0].shape[::-1])}{source}"
    text = f"source = [{{ {source} }}]\nstage = [{{ {stage} }}]\nsink = [{{ uri = 'out.jsonl' }}]"
    (folder / "pipeline.toml").write_text(text)
    subprocess.run([BINARY, "run", folder / "pipeline.toml"], check=True, timeout=60)
    lines = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
    return [line.get("tracks", line.get("corners")) for line in lines]


def columns(items: Items, *names: str) -> np.ndarray:
    return np.array([[item[name] for name in names] for item in items], float)


def warped(picture: np.ndarray, shift: tuple[float, float], degrees: float = 0) -> tuple[np.ndarray, np.ndarray]:
    size = picture.shape[::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1 + degrees / 100)
    matrix[:, 2] += shift
    return cv2.warpAffine(picture, matrix, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT), matrix


def errors(first: Items, later: Items, matrix: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where the tracks that stay in the picture started, and how far off they are. Not a number for the lost."""
    starts, by_id = columns(first, "x", "y"), {track["id"]: (track["x"], track["y"]) for track in later}
    truth = starts @ matrix[:, :2].T + matrix[:, 2]
    stays = ((truth >= 0) & (truth <= np.array(shape[::-1]) - 1)).all(axis=1)
    ends = np.array([by_id.get(track["id"], (np.nan, np.nan)) for track in first])
    return starts[stays], np.hypot(*(ends - truth).T)[stays]


@pytest.mark.parametrize("cell", [4, 13, 32, 256])
@pytest.mark.parametrize(("method", "threshold"), [("harris", 2e-6), ("shi-tomasi", 1e-3)])
def test_each_cell_gives_its_strongest_peak(tmp_path: Path, method: str, threshold: float, cell: int) -> None:
    picture = texture(1, (333, 271))
    scores = cv2.cornerHarris(picture, 3, 3, 0.04) if method == "harris" else cv2.cornerMinEigenVal(picture, 3)
    scores = np.pad(scores[3:-3, 3:-3], 3)
    peaks = np.argwhere((scores >= threshold) & (scores == cv2.dilate(scores, np.ones((3, 3)))))
    expected = {(y // cell, x // cell): scores[y, x] for y, x in sorted(peaks, key=lambda at: scores[*at])}
    (corners,) = lists(tmp_path, [picture], f"op = 'corners', method = '{method}', cell = {cell}, min_distance = 0")
    x, y = columns(corners, "x", "y").astype(int).T
    assert list(zip(y // cell, x // cell, strict=True)) == sorted(expected)
    for found in (columns(corners, "score").ravel(), scores[y, x]):
        np.testing.assert_allclose(found, [expected[key] for key in sorted(expected)], rtol=1e-4)


def test_fast_has_opencvs_corners_and_scores(tmp_path: Path) -> None:
    picture = texture(2, (333, 271))
    (corners,) = lists(tmp_path, [picture], "op = 'corners', method = 'fast', cell = 4, min_distance = 0")
    by_cell = {(corner["x"] // 4, corner["y"] // 4): corner for corner in corners}
    found = {(corner["x"], corner["y"]): corner["score"] for corner in corners}
    assert found.keys() <= {point.pt for point in cv2.FastFeatureDetector.create(20, False).detect(picture)}
    peaks = cv2.FastFeatureDetector.create(20).detect(picture)
    assert all(by_cell[peak.pt[0] // 4, peak.pt[1] // 4]["score"] >= peak.response for peak in peaks)
    # OpenCV drops both of two equal neighbours.
    shared = [found[peak.pt] == peak.response for peak in peaks if peak.pt in found]
    assert all(shared) and len(shared) > max(0.85 * len(found), 300)


def assert_tracks_as_well_as_opencv(folder: Path, picture: np.ndarray) -> None:
    for shift, degrees in [((0.3, -0.6), 0), ((-6.5, 3.25), 1), ((21.7, 14.1), -1)]:
        moved, matrix = warped(picture, shift, degrees)
        first, second = lists(folder, [picture, moved], "op = 'track', cell = 16")
        starts, error = errors(first, second, matrix, picture.shape)
        ends, is_there, _ = cv2.calcOpticalFlowPyrLK(picture, moved, starts.astype(np.float32), None)
        back, is_back, _ = cv2.calcOpticalFlowPyrLK(moved, picture, ends, None)
        kept = (is_there & is_back).ravel() & (np.hypot(*(back - starts).T) <= 0.5)
        assert len(error) > 100
        assert np.nanmedian(error) < 0.1
        assert np.isnan(error).sum() <= len(kept) - kept.sum()


def test_tracks_follow_known_warps(tmp_path: Path) -> None:
    assert_tracks_as_well_as_opencv(tmp_path, texture(3))


@needs_photos
@pytest.mark.parametrize("name", ["camera.png", "chelsea.png", "coffee.png", "gravel.png", "rocket.jpg"])
def test_tracks_follow_known_warps_of_photographs(tmp_path: Path, name: str) -> None:
    assert_tracks_as_well_as_opencv(tmp_path, cv2.imread(str(PHOTOS / name), cv2.IMREAD_GRAYSCALE))


@pytest.mark.parametrize("window", [9, 16, 21, 32])
def test_slow_motion_and_changing_light_do_not_drift(tmp_path: Path, window: int) -> None:
    picture = texture(4) // 2
    frames, matrices = zip(*(warped(picture + 9 * (n % 5), (0.23 * n, -0.11 * n)) for n in range(30)), strict=True)
    first, *_, last = lists(tmp_path, list(frames), f"op = 'track', window = {window}")
    _, error = errors(first, last, matrices[-1], picture.shape)
    assert np.isnan(error).mean() < 0.03
    assert np.nanmedian(error) < 0.1


def test_a_track_that_speeds_up_outruns_its_pyramid(tmp_path: Path) -> None:
    frames, matrices = zip(*(warped(texture(5), (0.75 * n * n, 0)) for n in range(12)), strict=True)
    first, *_, last = lists(tmp_path, list(frames), "op = 'track', levels = 1")
    assert (errors(first, last, matrices[-1], frames[0].shape)[1] < 0.3).mean() > 0.8


def test_few_tracks_outlive_a_cut(tmp_path: Path) -> None:
    first, second = lists(tmp_path, [texture(6), texture(7)], "op = 'track', cell = 8")
    assert columns(second, "age").sum() < 0.04 * len(first)


@pytest.mark.parametrize(
    ("model", "terms"),
    [("plumb_bob", RADIAL[:5]), ("rational_polynomial", RADIAL[:8]), ("plumb_bob", RADIAL), ("equidistant", FISHEYE)],
)
@pytest.mark.parametrize("op", ["corners", "track"])
def test_undistorted_points_are_opencvs(tmp_path: Path, op: str, model: str, terms: np.ndarray) -> None:
    matrices = {"camera_matrix": K, "distortion_coefficients": terms, "rectification_matrix": R, "projection_matrix": P}
    lens = {name: {"data": matrix.ravel().tolist()} for name, matrix in matrices.items()}
    lens_file = {"image_width": SIZE[0], "image_height": SIZE[1], "distortion_model": model, **lens}
    (tmp_path / "lens.json").write_text(json.dumps(lens_file))
    frames = [texture(8), warped(texture(8), (1.3, 0.4))[0]]
    _, items = lists(tmp_path, frames, f"op = '{op}', cell = 16", ", calibration = 'lens.json'")
    points, exactly = columns(items, "x", "y")[None], (cv2.TERM_CRITERIA_COUNT, 200, 0)
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    expected = undistort(points, K, terms, R=R, P=P, criteria=exactly).reshape(-1, 2)
    np.testing.assert_allclose(columns(items, "undistorted_x", "undistorted_y"), expected, rtol=0, atol=0.001)
