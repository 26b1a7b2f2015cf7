"""`flow` against OpenCV's medium DIS, on pairs that it was not tuned on. With -s, it prints the figures."""

import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from jobs import Job, source, stage
from pictures import grays, real
from test_steadying import scene

sys.path.append(str(Path(__file__).parents[2] / "tools/peers"))
from drawn import moving_layers


def errors(job: Job, frames: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The mean distance from the truth where that is known: ours, and then DIS's."""
    first, ours = job.frames(job.film(frames) + stage("flow"))
    assert first.shape == truth.shape
    assert not first.any()
    theirs = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*frames, None)
    return np.array([np.nanmean(np.linalg.norm(found - truth, axis=2)) for found in [ours, theirs]])


def assert_as_good(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.3f} | {theirs:.3f} |")
    assert ours < 1.1 * theirs


def test_rubber_whale(job: Job) -> None:
    truth = cv2.readOpticalFlow(str(real("PLANEFLOW_MATERIAL", "flow/rubberwhale.flo")[0]))
    frames = np.stack(grays("PLANEFLOW_PICTURES", "rubberwhale?.png"))
    assert_as_good("RubberWhale", *errors(job, frames, np.where(np.abs(truth) < 1e6, truth, np.nan)))


def test_the_motorcycle_from_left_to_right(job: Job) -> None:
    (disparity,) = np.load(real("PLANEFLOW_MATERIAL", "stereo/motorcycle_disp.npz")[0]).values()
    truth = np.where(np.isfinite(disparity), disparity, np.nan)[..., None] * [-1, 0]
    assert_as_good("Motorcycle", *errors(job, np.stack(grays("PLANEFLOW_MATERIAL", "stereo/motorcycle_*.png")), truth))


@pytest.mark.parametrize("pixels", [2, 8, 24])
def test_layers_of_photographs(job: Job, pixels: int) -> None:
    photos = grays("PLANEFLOW_MATERIAL", "photos/*")
    both = [errors(job, *moving_layers(100 * pixels + seed, photos, pixels)) for seed in range(12)]
    print(f"the worst pair has {max(ours / theirs for ours, theirs in both):.2f} times the error")
    assert_as_good(f"Layers, {pixels} px", *np.mean(both, 0))


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
def test_each_frame_has_its_own_move_with_x_first(job: Job, shrink: int) -> None:
    world = cv2.resize(scene(5, (150, 200)), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    corners = np.array([[50, 50], [44, 53], [44, 53], [56, 42]])
    frames = [world[y : y + 333, x : x + 477] for x, y in corners]
    found = job.frames(job.film(frames) + stage("flow", shrink=shrink))
    for flow, move in zip(found[1:], -np.diff(corners, axis=0), strict=True):
        assert np.abs(flow[30:-30, 30:-30] - move).mean() < 0.06 * shrink


def test_it_is_drawn_by_direction_and_speed(job: Job) -> None:
    world = scene(6, (200, 260))
    frames = [world[y : y + 121, x : x + 163] for x, y in [[50, 50], [46, 50], [48, 46], [50, 50], [49, 50]]]
    drawn = job.frames(job.film(frames) + stage("flow") + stage("colormap", range=[0, 4]))
    colors = np.median(drawn, axis=(1, 2))
    assert np.abs(colors - [[255, 255, 255], [255, 0, 0], [9, 255, 0], [9, 0, 255], [255, 191, 191]]).max() < 15


def test_what_it_cannot_do_is_refused(job: Job) -> None:
    gray = source("pattern:", format="gray8", size=[5000, 64])
    assert "use 1, 2, 4 or 8" in job.refusal(gray + stage("flow", shrink=3))
    assert "raise `shrink`" in job.refusal(gray + stage("flow", shrink=1))
    assert "draw a list with `overlay`" in job.refusal(gray + stage("corners") + stage("colormap", range=[0, 1]))
