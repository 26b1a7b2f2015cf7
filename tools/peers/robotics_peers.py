"""What other libraries do for the jobs of robotics.py, each on one thread, and the pictures that both sides get."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pupil_apriltags

from drawn import Shot, moving_layers, tag_scene
from frames import Image

FOCAL = 500
PANORAMA = (2880, 480)
YAWS = [0, 90, 180, 270]

Peers = dict[str, Callable[[], object]]


@dataclass
class Row:
    name: str
    #: Each source's frames. Rows of a pipeline's `stage` list follow, and those `before` are not timed.
    sources: list[Image]
    before: list[str]
    timed: str
    peers: Peers
    #: What it must read and write, if that is not a frame of each source.
    moved_bytes: int = 0


class TagLibrary(pupil_apriltags.Detector):  # type: ignore[misc]
    def __del__(self) -> None:
        """The binding's own frees a family before the detector that still uses it."""


@cache
def tag_library(decimation: int, family: str = "36h11") -> Any:  # noqa: ANN401
    return TagLibrary(f"tag{family}", quad_decimate=decimation)


def tag_peers(picture: Image) -> Peers:
    aruco = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11))
    return {
        "AprilTag, halving first": partial(tag_library(2).detect, picture),
        "AprilTag, at full size": partial(tag_library(1).detect, picture),
        "OpenCV's ArUco": partial(aruco.detectMarkers, picture),
    }


def stitching(pictures: Image) -> Callable[[], None]:
    """A camera is remapped only where it sees, by fixed-point maps, and only the overlaps are blended."""
    height, width = pictures.shape[1:3]
    quarter = PANORAMA[0] // 4
    overlap = int(np.degrees(np.arctan(width / 2 / FOCAL)) * 2 / 360 * PANORAMA[0]) - quarter
    angles = (
        np.radians((np.arange(count) - count / 2) * 360 / PANORAMA[0]) for count in [PANORAMA[1], quarter + overlap]
    )
    rise, turn = np.meshgrid(*angles, indexing="ij")
    x, y = width / 2 + FOCAL * np.tan(turn), height / 2 + FOCAL * np.tan(rise) / np.cos(turn)
    maps = cv2.convertMaps(x.astype(np.float32), y.astype(np.float32), cv2.CV_16SC2)
    parts: Image = np.zeros((4, PANORAMA[1], quarter + overlap, 3), np.uint8)
    whole: Image = np.zeros((PANORAMA[1], PANORAMA[0], 3), np.uint8)
    rising = np.tile(np.linspace(0, 1, overlap, dtype=np.float32), (PANORAMA[1], 1))
    falling = 1 - rising

    def stitch() -> None:
        for picture, part in zip(pictures, parts, strict=True):
            cv2.remap(picture, maps[0], maps[1], cv2.INTER_LINEAR, part)
        for index, part in enumerate(parts):
            own = whole[:, index * quarter : (index + 1) * quarter]
            own[:, overlap:] = part[:, overlap:quarter]
            cv2.blendLinear(part[:, :overlap], parts[index - 1][:, quarter:], rising, falling, own[:, :overlap])

    return stitch


def feature_rows(pair: Image, large: Image) -> Iterator[Row]:
    orb, matcher = cv2.ORB.create(1000), cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    for name, picture in [("800x640", pair[0]), ("1080p", large)]:
        yield Row(
            f"`orb`, {name}", [picture[None]], [], "op = 'orb'", {"ORB": partial(orb.detectAndCompute, picture, None)}
        )
    (first, own), (second, other) = (orb.detectAndCompute(picture, None) for picture in pair)
    yield Row(
        "`match`, 1000 by 1000",
        [pair],
        ["op = 'orb'"],
        "op = 'match'",
        {"BFMatcher": partial(matcher.match, own, other)},
        own.nbytes + other.nbytes,
    )
    points = np.array([[first[it.queryIdx].pt, second[it.trainIdx].pt] for it in matcher.match(own, other)], np.float32)
    methods = {"RANSAC": cv2.RANSAC, "USAC_FAST": cv2.USAC_FAST}
    peers: Peers = {
        name: partial(cv2.findHomography, points[:, 0], points[:, 1], it, 3) for name, it in methods.items()
    }
    yield Row(
        "`homography` of those", [pair], ["op = 'orb'", "op = 'match'"], "op = 'homography'", peers, points.nbytes
    )


def rows(folder: Path) -> Iterator[Row]:
    """`folder` is what .ci/fetch-pictures has filled."""

    def read(pattern: str, flags: int = cv2.IMREAD_GRAYSCALE) -> list[Image]:
        return [np.array(cv2.imread(str(path), flags)) for path in sorted(folder.glob(pattern))]

    cv2.setNumThreads(1)
    photos = [read(f"{name}.jpg")[0] for name in ["aloeL", "building", "leuvenB", "starry_night", "baboon"]]
    drawn, _ = tag_scene(0, read("leuvenB.jpg")[0], Shot(size=(1920, 1080), focal=1400))
    for name, picture in [("a photograph, 800x533", read("tags-*.jpg")[1]), ("40 drawn, 1080p", drawn)]:
        yield Row(f"`apriltags`, {name}", [picture[None]], [], "op = 'apriltags'", tag_peers(picture))

    layers, _ = moving_layers(0, photos, 12, (1920, 1080))
    for name, pair in [("584x388", np.stack(read("rubberwhale?.png"))), ("1080p", layers)]:
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        peers: Peers = {"DIS, medium": partial(dis.calc, pair[0], pair[1], None)}
        yield Row(f"`flow`, {name}", [pair], [], "op = 'flow'", peers, 5 * pair.nbytes)

    yield from feature_rows(np.stack(read("graf?.png")), layers[0])

    matrix = np.array([[1.02, 0.01, -25], [-0.01, 1.02, 3], [1e-6, 2e-6, 1]], np.float32)
    peers = {"warpPerspective": partial(cv2.warpPerspective, layers[0], matrix, (1920, 1080), layers[1].copy())}
    timed = "op = 'warp-perspective', inputs = ['s0', 's1']"
    yield Row(
        "A warp by a matrix from a stage, 1080p grey", [layers[:1], matrix[None]], [], timed, peers, layers.nbytes
    )

    cameras = np.stack([cv2.resize(picture, (1280, 720)) for picture in read("*.jpg", cv2.IMREAD_COLOR)[:4]])
    poses = [[0, 0, 0, yaw, 0, 0] for yaw in YAWS]
    timed = f"op = 'stitch', inputs = ['s0', 's1', 's2', 's3'], poses = {poses}, size = {list(PANORAMA)}"
    yield Row(
        "`stitch`, four of 720p RGB to 2880x480",
        list(cameras[:, None]),
        [],
        timed,
        {"remap and blendLinear": stitching(cameras)},
        cameras.nbytes + 3 * PANORAMA[0] * PANORAMA[1],
    )


def save(row: Row, folder: Path) -> None:
    """As the pipeline job.toml, whose timed stage is called "timed"."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = []
    for index, frames in enumerate(row.sources):
        height, width = frames.shape[1:3]
        np.save(folder / f"{index}.npy", frames if frames.ndim == 4 else frames[..., None])
        matrix = [[FOCAL, 0, (width - 1) / 2], [0, FOCAL, (height - 1) / 2], [0, 0, 1]]
        lens = {
            "image_width": width,
            "image_height": height,
            "camera_matrix": matrix,
            "distortion_coefficients": [0] * 5,
        }
        (folder / f"{index}.json").write_text(json.dumps(lens))
        keys = "format = 'f32'" if frames.dtype == np.float32 else f"calibration = '{index}.json'"
        sources.append(f"uri = '{index}.npy', name = 's{index}', loop = true, {keys}")
    tables = {"source": sources, "stage": [*row.before, f"{row.timed}, name = 'timed'"], "sink": ["uri = 'null:'"]}
    lines = [f"{kind} = [{', '.join(f'{{ {keys} }}' for keys in own)}]" for kind, own in tables.items()]
    (folder / "bytes").write_text(str(row.moved_bytes or sum(frames[0].nbytes for frames in row.sources)))
    (folder / "job.toml").write_text("\n".join([f"# {row.name}", *lines]))
