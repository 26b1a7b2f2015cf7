"""Homographies, warps that follow them, steadied pictures and stitched ones."""

import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest

from jobs import Job, sink, source, stage

TRUE = np.array([[1.05, 0.08, -12], [-0.04, 0.97, 9], [1e-4, -2e-4, 1]])
MATRIX = np.array([[150, 0, 159.5], [0, 150, 119.5], [0, 0, 1]])
BEND = np.array([-0.05, 0.004, 0, 0, 0])


def scene(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    smooth = cv2.GaussianBlur(np.random.default_rng(seed).random(shape, np.float32), None, 2)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def moves(job: Job, frames: list[tuple[np.ndarray, np.ndarray]]) -> str:
    def line(number: int, before: np.ndarray, after: np.ndarray) -> str:
        points = [dict(zip(["x", "y", "dx", "dy"], row, strict=True)) for row in np.hstack([after, after - before])]
        return json.dumps({"sequence": number, "timestamp_ns": number * 40_000_000, "points": points}) + "\n"

    (job / "moves.jsonl").write_text("".join(line(number, *frame) for number, frame in enumerate(frames)))
    return source("moves.jsonl", name="moves", size=[640, 480], pair_by="order")


def test_a_homography_is_as_near_as_opencvs_among_half_wrong_points(job: Job) -> None:
    random = np.random.default_rng(1)
    frames = []
    for _ in range(20):
        before = random.random((300, 2)) * [640, 480]
        after = cv2.perspectiveTransform(before[None], TRUE)[0] + random.normal(0, 0.5, (300, 2))
        after[:150] = random.random((150, 2)) * [640, 480]
        frames.append((before, after))
    *found, too_few = job.lists(moves(job, [*frames, (before[:5], after[:5])]) + stage("homography"))

    def miss(matrix: np.ndarray) -> float:
        ours, true = (cv2.perspectiveTransform(before[None], np.array(own)) for own in [matrix, TRUE])
        return np.linalg.norm(ours - true, axis=2).mean()

    theirs = np.mean([miss(cv2.findHomography(*frame, cv2.RANSAC, 3)[0]) for frame in frames])
    assert np.mean([miss(item["matrix"]) for (item,) in found]) < 1.1 * theirs
    assert all(148 <= item["inliers"] <= 153 for (item,) in found)
    assert too_few == []


@pytest.mark.parametrize("border", ["constant", "replicate"])
def test_a_warp_follows_its_matrix_frame_by_frame(job: Job, border: str) -> None:
    picture = scene(2, (120, 160, 3))
    matrices = np.array([TRUE, np.eye(3), np.linalg.inv(TRUE)], np.float32)
    np.save(job / "pictures.npy", np.stack([picture] * 3))
    np.save(job / "matrices.npy", matrices[..., None])
    text = source("pictures.npy", name="a") + source("matrices.npy", name="b", format="f32")
    found = job.frames(text + stage("warp-perspective", inputs=["a", "b"], border=border, size=[150, 130]))
    for frame, matrix in zip(found, matrices, strict=True):
        mode = cv2.BORDER_CONSTANT if border == "constant" else cv2.BORDER_REPLICATE
        expected = cv2.warpPerspective(picture.astype(np.float32), matrix, (150, 130), borderMode=mode)
        assert np.percentile(np.abs(frame - expected), 99.9) < 1.5
    assert "one matrix" in job.refusal(source("pictures.npy") + stage("warp-perspective"))


def test_a_grey_warp_gives_the_bytes_of_one_colour(job: Job) -> None:
    """Grey has a faster way, where a run's taps lie close together."""
    turns = [(0, 1), (1, 1.1), (-4, 0.9), (12, 0.5), (180, 1), (-30, 3), (90, 1)]
    matrices = [np.vstack([cv2.getRotationMatrix2D((300, 41), *turn), [2e-5, 0, 1]]) for turn in turns]
    np.save(job / "matrices.npy", np.array(matrices, np.float32)[..., None])
    pictures = np.random.default_rng(3).integers(0, 256, (len(turns), 83, 603, 3), np.uint8)
    found = []
    for own in [pictures, pictures[..., :1]]:
        np.save(job / "pictures.npy", own)
        text = source("pictures.npy", name="a") + source("matrices.npy", name="b", format="f32")
        found.append(job.frames(text + stage("warp-perspective", inputs=["a", "b"])).reshape(own.shape)[..., 0])
    np.testing.assert_array_equal(*found)
    assert all(frame.any() for frame in found[0])


def test_planted_shake_falls_by_nine_tenths(job: Job) -> None:
    world, random = scene(3, (400, 520)), np.random.default_rng(4)
    frames = []
    for number in range(50):
        matrix = cv2.getRotationMatrix2D((260, 200), random.normal(0, 0.4), 1)
        matrix[:, 2] += random.normal(0, 2.5, 2) - [100, 80]
        frames.append(cv2.warpAffine(world, matrix, (320, 240)))
        # Something that moves by itself.
        frames[-1][20:60, 4 * number : 4 * number + 40] = world[:40, :40]
    np.save(job / "shaken.npy", np.stack(frames)[..., None])
    text = (
        source("shaken.npy", name="in")
        + stage("track", cell=16)
        + stage("stabilize", inputs=["in", "track"], margin=0.1)
    )

    def shake(all: list[np.ndarray]) -> float:
        """How far points move from frame to frame, by OpenCV's tracker."""
        points = np.mgrid[60:261:50, 110:201:45].T.reshape(-1, 1, 2).astype(np.float32)
        steps = [cv2.calcOpticalFlowPyrLK(a, b, points, None)[0] - points for a, b in pairwise(all)]
        return float(np.sqrt(np.mean(np.square(steps))))

    before, after = shake(frames), shake(list(job.frames(text)))
    print(f"shake of {before:.2f} px fell to {after:.2f} px")
    assert before > 2.5
    assert after < 0.1 * before


def sights(targets: np.ndarray, pose: list[float], is_near: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where OpenCV projects each target, and how much that weighs."""
    yaw, pitch, roll = (
        cv2.Rodrigues(np.radians(angle) * axis)[0] for angle, axis in zip(pose[3:], np.eye(3)[::-1], strict=True)
    )
    rays = (targets - np.array(pose[:3]) * is_near) @ yaw @ pitch @ roll @ np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    places = cv2.projectPoints(rays.reshape(-1, 3), np.zeros(3), np.zeros(3), MATRIX, BEND)[0].reshape(
        *rays.shape[:2], 2
    )
    edges = np.clip(np.minimum(places, [319, 239] - places) / [319, 239], 0, None)
    return np.clip(places, -9, 999), edges.prod(-1) * (rays[..., 2] > 0)


@pytest.mark.parametrize("is_above", [False, True])
def test_a_stitched_picture_is_within_two_levels_of_floats(job: Job, is_above: bool) -> None:
    poses = [
        [np.cos(turn) / 4, np.sin(turn) / 4, 1.5, np.degrees(turn), 40 * is_above + 3, 2]
        for turn in np.arange(4) * np.pi / 2
    ]
    lens = {
        "image_width": 320,
        "image_height": 240,
        "camera_matrix": MATRIX.tolist(),
        "distortion_coefficients": BEND.tolist(),
    }
    (job / "lens.json").write_text(json.dumps(lens))
    pictures = [scene(index, (240, 320, 3)) for index in range(4)]
    text = ""
    for index, picture in enumerate(pictures):
        np.save(job / f"{index}.npy", picture)
        text += source(f"{index}.npy", name=f"c{index}", calibration="lens.json")
    keys = {"ground": [12, 6]} if is_above else {"field": [360, 90]}
    (found,) = job.frames(text + stage("stitch", inputs=["c0", "c1", "c2", "c3"], poses=poses, size=[400, 200], **keys))
    up, left = 0.5 - (np.mgrid[:200, :400] + 0.5) / [[[200]], [[400]]]
    rise, turn = up * np.pi / 2, left * 2 * np.pi
    around = [np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
    targets = np.dstack([6 * up, 12 * left, 0 * up] if is_above else around)
    places, weights = (
        np.array(each) for each in zip(*(sights(targets, pose, is_above) for pose in poses), strict=True)
    )
    seen = [
        cv2.remap(own.astype(np.float32), place.astype(np.float32), None, cv2.INTER_LINEAR)
        for own, place in zip(pictures, places, strict=True)
    ]
    weights[weights < np.sort(weights, 0)[-2]] = 0
    expected = (weights[..., None] * seen).sum(0) / np.maximum(weights.sum(0), 1e-30)[..., None]
    assert ((weights > 0).sum(0) == 2).mean() > 0.02
    assert np.abs(found - expected).max() <= 2


def test_the_manuals_pipelines_run(job: Job) -> None:
    checkout = Path(__file__).parents[2]
    shutil.copy(checkout / "pipelines/examples/lens.yaml", job.folder)
    pipelines = re.findall(r"```toml\n(.*?)```", (checkout / "docs/steadying.md").read_text(), re.DOTALL)
    assert ["sink: 2 frame(s)" in job.run(text, "--frames", "2") for text in pipelines] == [True] * 3


def test_stitching_needs_cameras(job: Job) -> None:
    text = source("pattern:", format="rgb8", size=[64, 48]) + stage("stitch", poses=[[0] * 6], size=[64, 32])
    assert "give each source a `calibration`" in job.run(text + sink("null:"), code=1)
