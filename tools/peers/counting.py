"""Times `crops`, `motion`, `blobs` and `track-objects`: beside OpenCV on one thread, or beside CV-CUDA with `--gpu`."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from command import run, run_for_json
from frames import HEIGHT, WIDTH, scene, yuv

Ways = dict[str, Callable[[], float]]
Row = tuple[str, Callable[[], float], Ways]
SIDE = 224
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]
#: The least and the most width and height.
BOXES = {"people": ([60, 140], [260, 600]), "faces": ([40, 40], [160, 160]), "cars": ([200, 150], [700, 500])}


def timed(function: Callable[[], object], calls: int = 10) -> float:
    """Microseconds a call."""
    function()
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls * 1e6


class Ours:
    def __init__(self, binary: str, folder: Path, engine: str) -> None:
        self.binary = binary
        self.folder = folder
        self.flags = ["--engine", engine, "--threads", "1", "--no-cache"]

    def write(self, sources: list[str], stage: str) -> str:
        listed = ", ".join(f"{{ {keys} }}" for keys in sources)
        (self.folder / "job.toml").write_text(
            f"source = [{listed}]\nstage = {{ {stage} }}\nsink = {{ uri = 'null:' }}\n"
        )
        return str(self.folder / "job.toml")

    def picture(self, pixels: np.ndarray, format: str) -> str:
        pixels.tofile(self.folder / "frame.bin")
        return f"uri = 'raw:frame.bin', name = 'camera', format = '{format}', size = [{WIDTH}, {HEIGHT}]"

    def boxes(self, frames: list[np.ndarray]) -> str:
        lines = (
            {"boxes": [dict(zip(["x0", "y0", "x1", "y1"], box, strict=True)) for box in it.tolist()]} for it in frames
        )
        (self.folder / "boxes.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return f"uri = 'boxes.jsonl', name = 'boxes', size = [{WIDTH}, {HEIGHT}]"

    def bench(self, sources: list[str], stage: str) -> float:
        command = [self.binary, "bench", self.write(sources, stage), "--real-frames", "--json", "--repeat", "5"]
        return float(run_for_json(command + self.flags)["median_us"])

    def step_time(self, sources: list[str], stage: str) -> float:
        """The mean of a run, for a stage whose time depends on the frames before."""
        run([self.binary, "run", self.write(sources, stage), "--profile", str(self.folder / "report"), *self.flags])
        (step,) = json.loads((self.folder / "report/profile.json").read_text())["steps"]
        return float(step["phases"]["execution"]["total_ns"] / step["phases"]["execution"]["count"] / 1e3)


def random_boxes(kind: str, count: int = 32) -> np.ndarray:
    """On even pixels, where a peer can cut NV12."""
    random = np.random.default_rng(1)
    sizes = random.integers(*BOXES[kind], (count, 2))
    corners = random.integers(0, [WIDTH, HEIGHT] - sizes)
    boxes: np.ndarray = np.c_[corners, corners + sizes] // 2 * 2
    return boxes


def opencv_crops(nv12: np.ndarray, boxes: np.ndarray) -> Ways:
    import cv2

    luma, chroma = nv12[:HEIGHT], nv12[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2)
    # As many outputs as `bench` has.
    batches = cycle(np.ones((4, len(boxes), 3, SIDE, SIDE), np.float32))
    tables = [((np.arange(256) / 255 - mean) / std).astype(np.float32) for mean, std in zip(MEAN, STD, strict=True)]
    parts = [(luma[y0:y1, x0:x1], chroma[y0 // 2 : y1 // 2, x0 // 2 : x1 // 2]) for x0, y0, x1, y1 in boxes]

    def convert_first(y: Any, uv: Any) -> Any:  # noqa: ANN401
        return cv2.resize(cv2.cvtColorTwoPlane(y, uv, cv2.COLOR_YUV2RGB_NV12), (SIDE, SIDE))

    def resize_first(y: Any, uv: Any) -> Any:  # noqa: ANN401
        return cv2.cvtColorTwoPlane(
            cv2.resize(y, (SIDE, SIDE)), cv2.resize(uv, (SIDE // 2,) * 2), cv2.COLOR_YUV2RGB_NV12
        )

    def by_planes(crop: Callable[[Any, Any], Any], has_tables: bool) -> None:
        for part, tensor in zip(parts, next(batches), strict=True):
            for plane, into, table in zip(cv2.split(crop(*part)), tensor, tables, strict=True):
                if has_tables:
                    cv2.LUT(plane, table, into)
                else:
                    cv2.addWeighted(plane, float(table[1] - table[0]), plane, 0, float(table[0]), into, cv2.CV_32F)

    def as_blob(crop: Callable[[Any, Any], Any]) -> None:
        keys = cv2.dnn.Image2BlobParams([1 / 255 / std for std in STD], (SIDE, SIDE), [255 * mean for mean in MEAN])
        cv2.dnn.blobFromImagesWithParams([crop(*part) for part in parts], next(batches), keys)

    ways: Ways = {}
    for order, crop in [("convert, resize", convert_first), ("resize, convert", resize_first)]:
        ways[f"{order}, blob"] = partial(timed, partial(as_blob, crop))
        ways[f"{order}, LUT"] = partial(timed, partial(by_planes, crop, True))
        ways[f"{order}, addWeighted"] = partial(timed, partial(by_planes, crop, False))
    return ways


def crop_rows(ours: Ours, nv12: np.ndarray, peer: Callable[[np.ndarray, np.ndarray], Ways]) -> Iterator[Row]:
    stage = f"op = 'crops', inputs = ['camera', 'boxes'], size = [{SIDE}, {SIDE}], mean = {MEAN}, std = {STD}"
    for kind in BOXES:
        boxes = random_boxes(kind)
        sources = [ours.picture(nv12, "nv12"), ours.boxes([boxes])]
        yield f"`crops`, 32 {kind}", partial(ours.bench, sources, stage), peer(nv12, boxes)


def cpu_rows(ours: Ours, gray: np.ndarray, nv12: np.ndarray) -> Iterator[Row]:
    import cv2

    cv2.setNumThreads(1)
    random = np.random.default_rng(2)
    yield from crop_rows(ours, nv12, opencv_crops)
    for format, pixels, theirs in [("gray8", gray, gray), ("nv12", nv12, cv2.cvtColor(nv12, cv2.COLOR_YUV2BGR_NV12))]:
        # A still scene is the best case of theirs, and ours has none.
        frames = cycle([cv2.add(theirs, random.integers(0, 3, theirs.shape, np.uint8)) for _ in range(8)])
        model = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
        mog2 = partial(timed, partial(lambda model, frames: model.apply(next(frames)), model, frames))
        yield (
            f"`motion`, {format}",
            partial(ours.bench, [ours.picture(pixels, format)], "op = 'motion'"),
            {"MOG2": mog2},
        )
    figures = np.zeros_like(gray)
    for x0, y0, x1, y1 in random_boxes("people", 20).tolist():
        cv2.ellipse(figures, ((x0 + x1) // 2, (y0 + y1) // 2), ((x1 - x0) // 2, (y1 - y0) // 2), 0, 0, 360, 255, -1)
    specks = np.where(random.random(gray.shape) < 0.01, 255 - figures, figures)
    for name, mask in [("20 figures", figures), ("and 1% of specks", specks)]:

        def by_contours(mask: np.ndarray = mask) -> object:
            return [
                cv2.boundingRect(it) for it in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            ]

        ways: Ways = {
            "components": partial(timed, partial(cv2.connectedComponentsWithStats, mask)),
            "contours": partial(timed, by_contours),
        }
        yield f"`blobs`, {name}", partial(ours.bench, [ours.picture(mask, "gray8")], "op = 'blobs'"), ways
    corners = np.abs(
        random.uniform(0, 3000, (100, 2)) + random.uniform(-4, 4, (100, 2)) * np.arange(2000)[:, None, None]
    )
    corners = np.abs(corners % [3700, 1900] - [1850, 950])
    boxes = np.concatenate([corners, corners + np.array([45, 110])], axis=2) + random.normal(0, 2, (2000, 100, 4))
    yield "`track-objects`, 100", partial(ours.step_time, [ours.boxes(list(boxes))], "op = 'track-objects'"), {}


def gpu_rows(ours: Ours, nv12: np.ndarray) -> Iterator[Row]:
    from counting_peer import cvcuda_crops

    yield from crop_rows(ours, nv12, partial(cvcuda_crops, side=SIDE, mean=MEAN, std=STD))
    camera = ours.picture(nv12, "nv12")
    yield "`motion`, nv12", partial(ours.bench, [camera], "op = 'motion'"), {}
    for name in ["overlay", "redact"]:
        sources = [camera, ours.boxes([random_boxes("people")])]
        yield f"`{name}`, 32 people", partial(ours.bench, sources, f"op = '{name}', inputs = ['camera', 'boxes']"), {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rgb = scene(None)
    gray = np.ascontiguousarray(rgb[..., 1])
    nv12 = yuv(rgb, "nv12")
    print("| Stage | planeflow, µs | Peer, µs | Its fastest way | Times as fast |\n|---|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        ours = Ours(arguments.binary, Path(folder), "gpu" if arguments.gpu else "cpu")
        for name, own, ways in gpu_rows(ours, nv12) if arguments.gpu else cpu_rows(ours, gray, nv12):
            rounds = [[measure() for measure in [own, *ways.values()]] for _ in range(arguments.rounds)]
            time_taken, *others = map(median, zip(*rounds, strict=True))
            peer = " | | |"
            if ways:
                best, way = min(zip(others, ways, strict=True))
                peer = f" {best:.1f} | {way} | {best / time_taken:.1f} |"
            print(f"| {name} | {time_taken:.1f} |{peer}", flush=True)


if __name__ == "__main__":
    main()
