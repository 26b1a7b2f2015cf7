"""`motion` and `blobs`, against OpenCV and against what was drawn."""

import cv2
import numpy as np
import pytest

from jobs import Job, sink, source, stage

RANDOM = np.random.default_rng(5)


def texture(height: int, width: int) -> np.ndarray:
    return cv2.resize(RANDOM.uniform(40, 215, (height // 8, width // 8, 3)), (width, height))


def film(noise: float, fade: float = 0, flicker: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """A patch that crosses a scene from frame 80 on, and where it is."""
    scene, patch = texture(96, 160), texture(32, 24)
    frames, truth = np.zeros((120, 96, 160, 3)), np.zeros((120, 96, 160), bool)
    for at, frame in enumerate(frames):
        frame[:] = scene + fade * at
        frame[:20] += flicker * RANDOM.integers(2)
        if at >= 80:
            place = np.s_[40:72, 3 * (at - 80) : 3 * (at - 80) + 24]
            frame[place], truth[at][place] = patch, True
    return np.uint8(np.clip(frames + RANDOM.normal(0, noise, frames.shape), 0, 255)), truth


def f_score(found: np.ndarray, truth: np.ndarray) -> float:
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


@pytest.mark.parametrize("keys", [{"noise": 2}, {"noise": 8}, {"noise": 2, "fade": 0.2}, {"noise": 2, "flicker": 40}])
def test_motion_finds_what_mog2_does(job: Job, keys: dict) -> None:
    frames, truth = film(**keys)
    np.save(job / "in.npy", frames)
    ours = job.frames(source("in.npy") + stage("motion"))
    model = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
    theirs = np.array([cv2.morphologyEx(model.apply(frame), cv2.MORPH_OPEN, np.ones((3, 3))) for frame in frames])
    assert set(np.unique(ours)) == {0, 255} and not ours[0].any()
    assert f_score(ours[60:] > 0, truth[60:]) > max(f_score(theirs[60:] > 0, truth[60:]) - 0.03, 0.85)


def test_what_stays_becomes_background_and_leaves_no_ghost(job: Job) -> None:
    frames = np.full((200, 16, 16), 50, np.uint8)
    frames[20:150, 4:12, 4:12] = 200
    np.save(job / "in.npy", frames)
    moving = job.frames(source("in.npy", format="gray8") + stage("motion")).any(axis=(1, 2))
    assert moving[20:55].all() and not moving[:20].any() and not moving[90:].any()


def test_motion_gates_a_stage_on_a_noisy_camera(job: Job) -> None:
    np.save(job / "in.npy", film(noise=4)[0])
    gated = stage("motion") + stage("convert", input="source", when="motion", format="gray8") + stage("blobs")
    job.run(source("in.npy") + gated + sink("out.jsonl"))
    assert [line["sequence"] for line in job.lines("out.jsonl")] == list(range(80, 120))


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("size", [(1, 1), (64, 1), (1, 33), (31, 40), (128, 97), (333, 120)])
def test_blobs_are_opencvs_components(job: Job, connectivity: int, size: tuple[int, int]) -> None:
    shares = np.array([0, 0.1, 0.4, 0.55, 0.7, 1])[:, None, None]
    masks = np.uint8(RANDOM.random((6, *size[::-1])) < shares) * RANDOM.integers(1, 256, (6, *size[::-1]), np.uint8)
    masks.tofile(job / "in.raw")
    text = source("in.raw", format="gray8", size=size) + stage("blobs", connectivity=connectivity, capacity=9000)
    for mask, blobs in zip(masks, job.lists(text), strict=True):
        stats = cv2.connectedComponentsWithStats(mask, connectivity=connectivity)[2][1:].tolist()
        found = [[it["x0"], it["y0"], it["x1"] - it["x0"], it["y1"] - it["y0"], it["area"]] for it in blobs]
        assert sorted(found) == sorted(stats)
        assert [it["area"] for it in blobs] == sorted((it[4] for it in stats), reverse=True)


def test_the_largest_blobs_are_kept_in_the_sources_pixels(job: Job) -> None:
    mask = np.zeros((90, 400), np.uint8)
    for at in range(1, 19):
        mask[4 : 4 + 4 * at, 20 * at : 20 * at + 4] = 255
    mask[30:32] = 0
    np.save(job / "in.npy", mask)
    half = source("in.npy") + stage("resize", size=[200, 45], method="nearest")
    (blobs,) = job.lists(half + stage("blobs", gap=[0, 2], capacity=3, min_area=20, max_area=68))
    assert [[it[key] for key in ("x0", "y0", "x1", "y1")] for it in blobs] == [
        [20 * at, 4, 20 * at + 4, 4 + 4 * at] for at in (17, 16, 15)
    ]
    assert job.lines("lists.jsonl")[0]["overflow"] == 10
