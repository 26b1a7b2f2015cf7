"""`apriltags` against the AprilTag library, OpenCV's ArUco and drawn scenes. With -s, it prints the figures."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from jobs import Job, sink, source, stage
from pictures import grays
from test_clouds import messages

sys.path.append(str(Path(__file__).parents[2] / "tools/peers"))
from drawn import CORNERS, Shot, marker, tag_scene
from frames import dead_leaves
from robotics_peers import tag_library

SCENE = source("pattern:", name="camera", scene="tags", format="gray8", size=[640, 360], frames=2)
LENS = {"image_width": 1280, "image_height": 720, "camera_matrix": [[900, 0, 639.5], [0, 900, 359.5], [0, 0, 1]]}
SHOTS = {
    "plain": Shot(),
    "small": Shot(sides=(12, 40)),
    "blurred": Shot(sides=(20, 90), blur=1.5, noise=4),
    "dim": Shot(sides=(20, 90), gain=0.15),
    "noisy": Shot(sides=(25, 100), noise=10),
}
FAMILIES = {"36h11": 587, "36h10": 2320, "25h9": 35, "16h5": 30, "aruco-original": 1023, "aruco-mip-36h12": 250}
FAMILIES |= {f"aruco-{side}x{side}-{count}": count for side in range(4, 8) for count in [50, 1000]}


@pytest.fixture(scope="module")
def wall() -> np.ndarray:
    return dead_leaves()[..., 1]


def with_lens(job: Job, distortion: list[float]) -> dict:
    (job / "lens.json").write_text(json.dumps(LENS | {"distortion_coefficients": distortion}))
    return {"calibration": "lens.json", "calibration_fit": "scale"}


def rotation_of(tag: dict) -> np.ndarray:
    axis = np.array([tag["qx"], tag["qy"], tag["qz"]])
    return cv2.Rodrigues(axis / np.linalg.norm(axis) * 2 * np.arctan2(np.linalg.norm(axis), tag["qw"]))[0]


@pytest.mark.parametrize("name", SHOTS)
def test_drawn_tags_are_found_as_the_library_finds_them(job: Job, wall: np.ndarray, name: str) -> None:
    scenes = [tag_scene(100 + seed, wall, SHOTS[name]) for seed in range(2)]
    ours = job.lists(job.film([picture for picture, _ in scenes]) + stage("apriltags"))
    theirs = [
        [{"id": it.tag_id, "corners": it.corners} for it in tag_library(1).detect(picture)] for picture, _ in scenes
    ]

    def misses(found: list[list[dict]]) -> np.ndarray:
        """Of each corner. Those of a false tag are infinite."""
        truths = [{tag.id: tag.corners for tag in tags} for _, tags in scenes]
        offsets = [
            tag["corners"] - truth.get(tag["id"], np.full((4, 2), np.inf))
            for own, truth in zip(found, truths, strict=True)
            for tag in own
        ]
        return np.linalg.norm(offsets, axis=2)

    own, library = misses(ours), misses(theirs)
    figures = [f"{len(it)} | {it.mean():.2f} | {it.max():.2f}" for it in [own, library]]
    print(f"| {name} | {sum(len(tags) for _, tags in scenes)} | {' | '.join(figures)} |")
    assert len(own) >= 0.95 * len(library) > 20
    assert own.mean() < 0.3
    assert own.max() < (0.3 if name == "plain" else 1.5)


def test_photographed_tags_are_found_as_the_library_finds_them(job: Job) -> None:
    counts = []
    for photo in grays("PLANEFLOW_PICTURES", "tags-*.jpg"):
        (ours,) = job.lists(job.film([photo]) + stage("apriltags"))
        theirs = tag_library(1).detect(photo)
        shared = [min(np.abs(tag["corners"] - it.corners).max() for tag in ours) < 3 for it in theirs]
        counts.append([len(ours), len(theirs), int(sum(shared)), len(tag_library(2).detect(photo))])
        assert {tag["id"] for tag in ours} == {0}
    print(f"ours, the library's, both, and the library's by default: {counts}")
    own, library, both, _ = np.sum(counts, 0)
    assert own >= library
    assert both >= 0.95 * library


@pytest.mark.parametrize("family", ["36h11", "25h9", "16h5", "aruco-4x4-50", "aruco-4x4-1000"])
def test_photographs_with_no_tags_give_no_more_false_ones_than_the_peers(job: Job, family: str) -> None:
    photos = [
        cv2.resize(photo, (800, 600), interpolation=cv2.INTER_AREA)
        for photo in grays("PLANEFLOW_PICTURES", "[!t]*.jpg")
    ]
    ours = sum(len(found) for found in job.lists(job.film(photos) + stage("apriltags", family=family)))
    codes = cv2.aruco.DICT_4X4_1000 if "1000" in family else cv2.aruco.DICT_4X4_50
    aruco = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(codes))
    is_aruco = family.startswith("aruco")
    theirs = sum(len(aruco.detectMarkers(it)[0] if is_aruco else tag_library(2, family).detect(it)) for it in photos)
    print(f"{family}: {ours} false tags in {len(photos)} photographs, and the peer {theirs}")
    assert ours <= theirs


@pytest.mark.parametrize("family", FAMILIES)
def test_every_code_is_read_at_every_turn(job: Job, family: str) -> None:
    count = FAMILIES[family]
    prints = [np.pad(np.rot90(marker(family, number), number), 1, constant_values=255) for number in range(count)]
    prints += [np.full_like(prints[0], 255)] * (-count % 50)
    sheet = np.kron(
        np.block([prints[start : start + 50] for start in range(0, len(prints), 50)]), np.ones((3, 3), np.uint8)
    )
    (found,) = job.lists(job.film([sheet]) + stage("apriltags", family=family, capacity=3000))
    assert [(tag["family"], tag["id"], tag["errors"]) for tag in found] == [
        (family, number, 0) for number in range(count)
    ]
    for tag in found:
        middle = (np.array([tag["id"] % 50, tag["id"] // 50]) + 0.5) * 3 * len(prints[0])
        expected = middle + np.roll(CORNERS, -tag["id"], 0) * 3 * (len(prints[0]) - 2)
        assert np.abs(tag["corners"] - expected).max() < 0.2
        assert np.abs([tag["x"], tag["y"]] - middle).max() < 0.2


def test_wrong_bits_are_mended_up_to_the_limit(job: Job) -> None:
    frames = []
    for wrong in range(4):
        cells = marker("36h11", 77).copy()
        cells[2, 2 : 2 + wrong] ^= 255
        frames.append(np.kron(np.pad(cells, 2, constant_values=255), np.ones((5, 5), np.uint8)))

    def errors(**keys: object) -> list[list[int]]:
        return [[tag["errors"] for tag in found] for found in job.lists(job.film(frames) + stage("apriltags", **keys))]

    assert errors() == [[0], [1], [2], []]
    assert errors(max_errors=3) == [[0], [1], [2], [3]]
    frames = [frame // 4 for frame in frames]
    assert errors(min_margin=20) == [[0], [1], [2], []]
    assert errors(min_margin=100) == [[]] * 4
    assert "use 0 to 5" in job.refusal(job.film(frames) + stage("apriltags", max_errors=6))


@pytest.mark.parametrize("bend", [0, -0.1])
def test_poses_are_true_through_a_lens_and_a_crop(job: Job, wall: np.ndarray, bend: float) -> None:
    picture, tags = tag_scene(7, wall, Shot(sides=(60, 110)))
    camera, distortion = np.array(LENS["camera_matrix"]), np.array([bend, 0, 0, 0, 0], float)
    taps = cv2.initInverseRectificationMap(camera, distortion, None, camera, (1280, 720), cv2.CV_32FC1)
    text = job.film([cv2.remap(picture, *taps, cv2.INTER_CUBIC)], **with_lens(job, distortion.tolist()))
    (found,) = job.lists(text + stage("crop", corner=[10, 6], size=[1260, 700]) + stage("apriltags", tag_size=0.2))
    assert len(found) == len(tags)
    shifts, turns = [], []
    for tag in found:
        (true,) = [it for it in tags if it.id == tag["id"]]
        position = np.array([tag["tx"], tag["ty"], tag["tz"]])
        shifts.append(np.linalg.norm(position / 0.2 - true.position) / true.position[2])
        turns.append(np.degrees(np.linalg.norm(cv2.Rodrigues(rotation_of(tag).T @ true.rotation)[0])))
        points = np.column_stack([0.2 * CORNERS, np.zeros(4)])
        seen = cv2.projectPoints(points, rotation_of(tag), position, camera, distortion)[0][:, 0] + 0.5
        assert np.abs(seen - tag["corners"]).max() < 0.2
        assert tag["miss"] < 0.15
    print(f"positions are within {max(shifts):.2%} of the distance, and turns within {max(turns):.2f} degrees")
    assert max(shifts) < 0.003
    assert max(turns) < 1.5


def test_a_pose_is_in_the_librarys_axes(job: Job, wall: np.ndarray) -> None:
    picture, _ = tag_scene(8, wall, Shot(sides=(120, 180)))
    (found,) = job.lists(job.film([picture], **with_lens(job, [0] * 5)) + stage("apriltags", tag_size=0.1))
    theirs = {it.tag_id: it for it in tag_library(1).detect(picture, True, (900, 900, 640, 360), 0.1)}
    assert len(found) == len(theirs) == 6
    for tag in found:
        assert np.abs(theirs[tag["id"]].pose_t[:, 0] - [tag["tx"], tag["ty"], tag["tz"]]).max() < 0.003
        assert np.abs(theirs[tag["id"]].pose_R - rotation_of(tag)).max() < 0.03


def test_tags_go_to_ros_as_detections_and_transforms(job: Job) -> None:
    camera = source("pattern:", scene="tags", format="gray8", size=[640, 360], frames=1, **with_lens(job, [0] * 5))
    text = camera + stage("apriltags", tag_size=0.1)
    text += sink("out.mcap#/tags", input="apriltags") + sink("out.mcap#/tf", input="apriltags", frame_id="eye")
    (tags,) = job.lists(text)
    bag = messages(job / "out.mcap")
    assert sorted(tag["id"] for tag in tags) == [0, 1, 2]
    for tag, found, stamped in zip(tags, bag["/tags"][0].detections, bag["/tf"][0].transforms, strict=True):
        name, (result,) = f"tag36h11:{tag['id']}", found.results
        assert (found.id, result.hypothesis.class_id, stamped.child_frame_id) == (str(tag["id"]), name, name)
        assert stamped.header.frame_id == "eye"
        assert found.bbox.size_x == pytest.approx(np.ptp(tag["corners"], 0)[0], abs=1e-3)
        for shift, turn in [
            (result.pose.pose.position, result.pose.pose.orientation),
            (stamped.transform.translation, stamped.transform.rotation),
        ]:
            numbers = [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]
            assert numbers == pytest.approx([tag[key] for key in ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]], abs=1e-6)
    assert "has a `tag_size`" in job.run(SCENE + stage("apriltags") + sink("other.mcap#/tf"), code=1)


def test_corners_are_in_the_sources_pixels_and_are_drawn_there(job: Job) -> None:
    whole = job.lists(SCENE + stage("apriltags"))[0]
    text = SCENE + stage("resize", size=[400, 300]) + stage("apriltags")
    assert np.abs(np.subtract(*([tag["corners"] for tag in it] for it in [whole, job.lists(text)[0]]))).max() < 0.5
    drawn = job.frames(text + stage("overlay", inputs=["camera", "apriltags"]))[0]
    for tag in whole:
        middles = (np.mean(tag["corners"][first : first + 2], 0).astype(int) for first in [0, 1])
        bottom, right = (drawn[y - 1 : y + 2, x - 1 : x + 2] for x, y in middles)
        assert bottom.min(2).max() == 255
        assert np.ptp(right, 2).max() > 100


def test_what_it_cannot_do_is_refused(job: Job) -> None:
    assert "give the source a `calibration`" in job.refusal(SCENE + stage("apriltags", tag_size=0.1))
    assert "36h11" in job.refusal(SCENE + stage("apriltags", family="tag36h11"))
    assert 'format = "gray8"' in job.refusal(source("pattern:") + stage("apriltags"))


@pytest.mark.parametrize("name", ["noise", "checks", "comb", "frame"])
def test_hard_pictures_give_no_tag(job: Job, name: str) -> None:
    y, x = np.indices((301, 1000))
    is_dark = {
        "noise": np.random.default_rng(1).random(x.shape) < 0.6,
        "checks": (x + y) % 2 == 0,
        "comb": (x % 2 == 0) & (y % 14 < 13),
        "frame": (x % 999 == 0) | (y % 300 == 0),
    }[name]
    assert job.lists(job.film([np.where(is_dark, 0, 255).astype(np.uint8)] * 2) + stage("apriltags")) == [[], []]
