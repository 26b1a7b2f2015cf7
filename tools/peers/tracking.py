"""Prints the tables of docs/accuracy.md and docs/performance.md: `corners` and `track` beside OpenCV on one thread."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from command import CommandError, run
from frames import HEIGHT, WIDTH, Image, scene, to_bytes

HAS_OPENCV = find_spec("cv2") is not None
if HAS_OPENCV:
    import cv2

FRAMES = 24
MAX_ERROR = 0.5
CAPACITY = 1000
# OpenCV's defaults, and then those of `track`.
FLOWS: list[dict[str, Any]] = [{"winSize": (21, 21), "maxLevel": 3}, {"winSize": (16, 16), "maxLevel": 4}]


@dataclass
class Motion:
    """The most that a warp does."""

    name: str
    pixels: float
    degrees: float = 0
    noise: float = 0
    gain: float = 1


MOTIONS = [
    Motion("2 px", 2),
    Motion("8 px, 1°, 1%", 8, 1),
    Motion("30 px, 2°, 2%", 30, 2),
    Motion("5 px, 5°, 5%", 5, 5),
    Motion("8 px, 1°, 1%, noise of 4", 8, 1, noise=4),
    Motion("8 px, 1°, 1%, 15% darker", 8, 1, gain=0.85),
]


class Planeflow:
    def __init__(self, binary: str, engine: str, folder: Path) -> None:
        self._folder = folder
        self._command = [binary, "run", str(folder / "p.toml"), "--engine", engine, "--threads", "1", "--no-cache"]

    def load(self, frames: Image) -> None:
        frames.tofile(self._folder / "in.raw")
        self._source = f"uri = 'in.raw', format = 'gray8', size = [{frames.shape[2]}, {frames.shape[1]}]"

    def lists(self, stage: str, *options: str) -> list[dict[str, Any]]:
        tables = {"source": self._source, "stage": stage, "sink": "uri = 'out.jsonl'"}
        (self._folder / "p.toml").write_text("".join(f"{kind} = [{{ {keys} }}]\n" for kind, keys in tables.items()))
        run([*self._command, *options])
        return [json.loads(line) for line in (self._folder / "out.jsonl").read_text().splitlines()]

    def seconds(self, stage: str) -> float:
        """The sum of the median times of the stage's passes, without the copies to and from a GPU."""
        self.lists(stage, "--profile", str(self._folder), "--synchronous")
        steps = json.loads((self._folder / "profile.json").read_text())["steps"]
        return float(sum(step["phases"]["execution"]["p50_ns"] for step in steps if step["stages"])) / 1e9


def points(tracks: list[dict[str, float]]) -> Image:
    return np.array([[track["x"], track["y"]] for track in tracks], np.float32).reshape(-1, 2)


def opencv_flow(before: Image, after: Image, starts: Image, **flow: Any) -> tuple[Image, Image]:  # noqa: ANN401
    ends, is_there, _ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), **flow)
    back, is_back, _ = cv2.calcOpticalFlowPyrLK(after, before, ends, ends.copy(), **flow)
    return ends, np.logical_and(is_there, is_back).ravel() & (np.hypot(*(back - starts).T) <= MAX_ERROR)


def warped_pairs(photos: list[Image], motion: Motion) -> Iterator[tuple[Image, Image]]:
    """Two frames, and the matrix from the first to the second."""
    random = np.random.default_rng(1)
    for photo in photos * 3:
        (height, width), (turn, zoom) = photo.shape, random.uniform(-motion.degrees, motion.degrees, 2)
        matrix: Image = np.array(cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1 + zoom / 100))
        matrix[:, 2] += random.uniform(-motion.pixels, motion.pixels, 2)
        moved = cv2.warpAffine(photo, matrix, (width, height), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
        pair = np.stack([photo, motion.gain * moved])
        yield to_bytes(pair + random.normal(0, motion.noise, pair.shape)), matrix


def accuracy_row(planeflow: Planeflow, photos: list[Image], motion: Motion) -> str:
    errors: list[list[Image]] = [[] for _ in range(1 + len(FLOWS))]
    for pair, matrix in warped_pairs(photos, motion):
        planeflow.load(pair)
        first, second = (line["tracks"] for line in planeflow.lists("op = 'track', cell = 16"))
        starts, by_id = points(first), {track["id"]: track for track in second}
        ours = points([by_id.get(track["id"], track) for track in first]), np.isin(range(len(first)), list(by_id))
        truth = starts @ matrix[:, :2].T + matrix[:, 2]
        stays = ((truth >= 0) & (truth <= np.array(pair.shape[:0:-1]) - 1)).all(axis=1)
        results = [ours, *(opencv_flow(pair[0], pair[1], starts, **flow) for flow in FLOWS)]
        for own, (ends, is_found) in zip(errors, results, strict=True):
            own.append(np.where(is_found, np.hypot(*(ends - truth).T), np.nan)[stays])
    joined = [np.concatenate(own) for own in errors]
    cells = (f"{np.nanmedian(own):.3f} / {np.isnan(own).sum()} / {(own > 1).sum()}" for own in joined)
    return f"| {motion.name} | {len(joined[0])} | {' | '.join(cells)} |"


def shaken(photo: Path | None) -> Image:
    """The scene on a winding path, at up to 13 pixels a frame."""
    spectrum = np.fft.rfft2(scene(photo) @ [0.299, 0.587, 0.114])
    across, down = np.fft.rfftfreq(WIDTH), np.fft.fftfreq(HEIGHT)[:, None]
    path = ((40 * np.sin(0.27 * frame), 15 * np.sin(0.5 * frame)) for frame in range(FRAMES))
    return np.stack(
        [to_bytes(np.fft.irfft2(spectrum * np.exp(-2j * np.pi * (across * x + down * y)))) for x, y in path]
    )


def median_seconds(work: Callable[[int], object]) -> float:
    stamps = [time.perf_counter()]
    for frame in range(1, FRAMES):
        work(frame)
        stamps.append(time.perf_counter())
    return float(np.median(np.diff(stamps)))


def speed_rows(planeflow: Planeflow, frames: Image, rounds: int) -> Iterator[str]:
    planeflow.load(frames)
    track = f"op = 'track', capacity = {CAPACITY}"
    starts = [points(line["tracks"]) for line in planeflow.lists(track)]

    def good_features(frame: int, *, is_harris: bool = False) -> object:
        return cv2.goodFeaturesToTrack(frames[frame], CAPACITY, 0.01, 16, useHarrisDetector=is_harris)

    def forward(frame: int) -> object:
        pair, last = frames[frame - 1 : frame + 1], starts[frame - 1]
        return cv2.calcOpticalFlowPyrLK(pair[0], pair[1], last, last.copy(), **FLOWS[1])

    def both_ways(frame: int) -> object:
        return opencv_flow(frames[frame - 1], frames[frame], starts[frame - 1], **FLOWS[1])

    corners = f"op = 'corners', capacity = {CAPACITY}, method = "
    tracks = f"`track`, {np.mean([len(own) for own in starts]):.0f} tracks"
    rows: list[tuple[str, str, str, Callable[[int], object]]] = [
        (
            "`corners`, FAST",
            corners + "'fast'",
            "`FAST`",
            lambda n: cv2.FastFeatureDetector.create(20).detect(frames[n]),
        ),
        ("`corners`, Harris", corners + "'harris'", "`goodFeaturesToTrack`", partial(good_features, is_harris=True)),
        ("`corners`, Shi-Tomasi", corners + "'shi-tomasi'", "`goodFeaturesToTrack`", good_features),
        (tracks, track, "Both ways, and `goodFeaturesToTrack`", lambda n: (both_ways(n), good_features(n))),
        (tracks, track, "Both ways, with no refill", both_ways),
        (tracks, track, "One way, with no refill", forward),
    ]
    best: dict[object, float] = {}
    for _, stage, _, work in rows * rounds:
        best[stage] = min(best.get(stage, np.inf), 1e3 * planeflow.seconds(stage))
        if HAS_OPENCV:
            best[work] = min(best.get(work, np.inf), 1e3 * median_seconds(work))
    for name, stage, peer, work in rows:
        rest = f"{peer} | {best[work]:.3g} | {best[work] / best[stage]:.1f}" if HAS_OPENCV else "Not installed | |"
        yield f"| {name} | {best[stage]:.3g} | {rest} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planeflow", default="target/release/planeflow", metavar="BIN")
    parser.add_argument("--engine", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--photos", type=Path, help="a folder of photographs to measure the accuracy on")
    parser.add_argument("--photo", type=Path, help="the scene that is timed; by default a synthetic one")
    parser.add_argument("--rounds", type=int, default=3, help="of each side, in turns; the best counts")
    arguments = parser.parse_args()
    if HAS_OPENCV:
        cv2.setNumThreads(1)
    elif arguments.photos:
        parser.error("--photos needs OpenCV")
    with tempfile.TemporaryDirectory() as folder:
        planeflow = Planeflow(arguments.planeflow, arguments.engine, Path(folder))
        if arguments.photos:
            read = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(arguments.photos.iterdir()))
            photos = [photo.astype(np.float32) for photo in read if photo is not None]
            if not photos:
                parser.error(f"{arguments.photos} holds no picture")
            print("| Warp, at most | Points | `track` | OpenCV, its defaults | OpenCV, 16x16 and 5 levels |")
            print("|---|---|---|---|---|", *(accuracy_row(planeflow, photos, own) for own in MOTIONS), "", sep="\n")
        print("| Stage | ms | OpenCV | ms | Ratio |\n|---|---|---|---|---|")
        print(*speed_rows(planeflow, shaken(arguments.photo), arguments.rounds), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(str(error))
