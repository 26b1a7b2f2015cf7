"""`orb` and `match` against OpenCV's, on pictures that they were not tuned on. With -s, it prints the figures."""

import sys
from pathlib import Path

import cv2
import numpy as np

from jobs import Job, sink, source, stage
from pictures import grays, real
from test_steadying import scene

sys.path.append(str(Path(__file__).parents[2] / "tools/peers"))
from drawn import other_side

MATCHER = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
TEXTURE = cv2.equalizeHist(scene(9, (300, 400)))


def columns(items: list[dict], *names: str) -> np.ndarray:
    return np.array([[item[name] for name in names] for item in items])


def descriptors(items: list[dict]) -> np.ndarray:
    return columns(items, "descriptor")[:, 0].astype(np.uint8)


def right_matches(job: Job, pair: np.ndarray, matrix: np.ndarray) -> list[int]:
    """Those within 3 pixels: ours, and then OpenCV's."""
    x, y, dx, dy = columns(job.lists(job.film(pair) + stage("orb") + stage("match"))[1], "x", "y", "dx", "dy").T
    (first, own), (second, other) = (cv2.ORB.create(1000).detectAndCompute(picture, None) for picture in pair)
    theirs = np.array([[first[it.queryIdx].pt, second[it.trainIdx].pt] for it in MATCHER.match(own, other)])
    ours = np.array([[x - dx, y - dy], [x, y]]).transpose(2, 0, 1)
    misses = (cv2.perspectiveTransform(it[None, :, 0].copy(), matrix)[0] - it[:, 1] for it in [ours, theirs])
    return [int((np.linalg.norm(own, axis=1) < 3).sum()) for own in misses]


def test_photographs_from_another_side_have_as_many_right_matches(job: Job) -> None:
    photos = grays("PLANEFLOW_MATERIAL", "photos/*") + grays("PLANEFLOW_MATERIAL", "stereo/*left.png")
    counts = np.array([right_matches(job, *other_side(seed, photo)) for seed, photo in enumerate(photos * 3)])
    ratios = counts[:, 0] / counts[:, 1]
    print(f"right matches in {len(counts)} pairs: {counts.sum(0)}; ratios of {ratios.min():.2f} to {ratios.max():.2f}")
    assert counts[:, 0].sum() >= counts[:, 1].sum()


def test_the_graffiti_wall_gives_its_homography(job: Job) -> None:
    pair = np.stack(grays("PLANEFLOW_PICTURES", "graf?.png"))
    storage = cv2.FileStorage(str(real("PLANEFLOW_PICTURES", "H1to3p.xml")[0]), cv2.FILE_STORAGE_READ)
    true = storage.getNode("H13").mat()
    ours, theirs = right_matches(job, pair, true)
    matching = job.film(pair) + stage("orb") + stage("match")
    x, y, dx, dy = columns(job.lists(matching)[1], "x", "y", "dx", "dy").T
    points = np.array([[x - dx, y - dy], [x, y]]).transpose(0, 2, 1)
    grid = np.mgrid[100:701:100, 100:541:110].T.reshape(1, -1, 2).astype(float)
    misses = []
    for seed in range(10):
        (fit,) = job.lists(matching + stage("homography", seed=seed))[1]
        shuffled = points[:, np.random.default_rng(seed).permutation(len(x))]
        matrices = [np.array(fit["matrix"]), cv2.findHomography(*shuffled, cv2.RANSAC, 3)[0]]
        offsets = [cv2.perspectiveTransform(grid, it) - cv2.perspectiveTransform(grid, true) for it in matrices]
        misses.append(np.linalg.norm(offsets, axis=3).mean((1, 2)))
    own, ransac = np.mean(misses, 0)
    print(f"right matches on the wall: {ours}, OpenCV {theirs}. The fit misses by {own:.2f} px, RANSAC {ransac:.2f}")
    assert ours >= 0.95 * theirs
    assert own < 1.1 * ransac


def test_a_descriptor_is_opencvs_at_the_same_place_and_angle(job: Job) -> None:
    (found,) = job.lists(job.film([TEXTURE]) + stage("orb", levels=1, points=300))
    inner = [item for item in found if 31 <= item["x"] < 369 and 31 <= item["y"] < 269]
    _, theirs = cv2.ORB.create().compute(TEXTURE, [cv2.KeyPoint(it["x"], it["y"], 31, it["angle"]) for it in inner])
    assert len(found) == 300
    assert np.unpackbits(descriptors(inner) ^ theirs).mean() < 0.01
    scores = {point.pt: point.response for point in cv2.FastFeatureDetector.create(20).detect(TEXTURE)}
    assert np.mean([scores.get((item["x"], item["y"])) == item["score"] for item in found]) > 0.8


def test_fewer_points_are_the_strongest_of_more(job: Job) -> None:
    (most,) = job.lists(job.film([TEXTURE]) + stage("orb", levels=1, points=8000))
    assert 500 < len(most) < 8000
    for points in [1, 40, 500]:
        assert job.lists(job.film([TEXTURE]) + stage("orb", levels=1, points=points)) == [most[:points]]


def test_matches_are_the_brute_force_matchers(job: Job) -> None:
    pair, _ = other_side(1, TEXTURE)
    text = job.film(pair[:1], "a") + job.film(pair[1:], "b")
    text += stage("orb", name="own", input="a", points=333) + stage("orb", name="other", input="b", points=700)
    text += sink("own.jsonl", input="own") + sink("other.jsonl", input="other")
    (found,) = job.lists(text + stage("match", inputs=["own", "other"], max_distance=254))
    own, other = (job.lines(f"{name}.jsonl")[0]["features"] for name in ["own", "other"])
    distances = np.unpackbits(descriptors(own)[:, None] ^ descriptors(other), axis=2).sum(2)
    pairs = [
        [index, best, distances[index, best]]
        for index, best in enumerate(distances.argmin(1))
        if distances[:, best].argmin() == index
    ]
    assert columns(found, "index", "other", "distance").tolist() == pairs
    assert len(pairs) == len(MATCHER.match(descriptors(own), descriptors(other))) > 100
    moves = [[own[index][axis] - other[best][axis] for axis in "xy"] for index, best, _ in pairs]
    np.testing.assert_allclose(columns(found, "dx", "dy"), moves, atol=1e-3)

    stored = "".join(source(f"{name}.jsonl", name=name, size=[400, 300]) for name in ["own", "other"])
    assert job.lists(stored + stage("match", inputs=["own", "other"], max_distance=40)) == [
        [it for it in found if it["distance"] <= 40]
    ]


def test_a_plain_picture_has_no_points_and_no_matches(job: Job) -> None:
    lists = job.lists(job.film([TEXTURE, 0 * TEXTURE, TEXTURE]) + stage("orb", points=50) + stage("match"))
    assert [len(found) for found in lists] == [50, 0, 0]
    assert "put an `orb` stage before it" in job.refusal(job.film([TEXTURE]) + stage("corners") + stage("match"))
