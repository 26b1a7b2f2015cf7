"""The rows of the table of stages: one stage each, at typical parameters."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from frames import HEIGHT, WIDTH, Image
from job import JOBS_FOLDER, Table

GRAY, RGB, BOTH = ("gray8",), ("rgb8",), ("gray8", "rgb8")
MAP_FILE = "map.npy"
# As in `planeflow bench`.
OUTPUT_BUFFERS = 4


@dataclass(frozen=True)
class Row:
    name: str
    stage: Table
    formats: tuple[str, ...]

    def pipeline(self, inputs: list[Path], output: Path) -> str:
        names = [f"input{index}" for index in range(len(inputs))]
        formats = ["gray8" if name == "mask" else name for name in self.formats]
        # The peers know only the weights of BT.601.
        tables: list[tuple[str, Table]] = [
            ("source", {"name": name, "uri": str(path), "format": pixels, "size": [WIDTH, HEIGHT], "color": "bt601"})
            for name, path, pixels in zip(names, inputs, formats, strict=True)
        ]
        tables += [("stage", {**self.stage, "inputs": names}), ("sink", {"uri": str(output)})]
        lines = ["version = 1"]
        for heading, table in tables:
            lines += [f"[[{heading}]]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
        return "\n".join([*lines, ""])


@dataclass(frozen=True)
class Trial:
    best_us: float
    calls: str
    output: Image


class StagePeer(Protocol):
    name: str
    # How the library's operations are known to differ from ours, by the start of a row's name.
    differences: dict[str, str]

    def describe(self) -> str:
        """The hardware and the library versions."""

    def has(self, row: Row) -> bool:
        """Whether the library has the row's operation."""

    def time(self, row: Row, inputs: list[Image], expected: Image, timings: int) -> Trial:
        """The best of so many timings of the fastest calls. `expected` is our own output."""


def each(formats: tuple[str, ...], op: str, label: str = "", inputs: int = 1, **keys: Any) -> Iterator[Row]:  # noqa: ANN401
    for name in formats:
        yield Row("/".join(filter(None, (op, label, name))), {"op": op, **keys}, (name,) * inputs)


def uneven_kernel(size: int) -> list[list[float]]:
    """Neither separable nor symmetric, so that no side can take a short cut."""
    weights = np.random.default_rng(size).uniform(-0.3, 1, (size, size))
    return [[round(float(weight), 5) for weight in row] for row in weights / weights.sum()]


def filters() -> Iterator[Row]:
    for op, sizes in {"box": (3, 15), "median": (3, 5, 9), "erode": (3, 15), "dilate": (3, 15)}.items():
        for size in sizes:
            yield from each(BOTH, op, str(size), size=size)
    yield from each(BOTH, "erode", "ellipse-7", size=7, shape="ellipse")
    for size in (3, 5):
        yield from each(BOTH, "gaussian", str(size), size=size)
    for size, sigma in ((7, 1.2), (19, 3.0)):
        yield from each(BOTH, "gaussian", f"{size}-sigma", size=size, sigma=sigma)
    for size in (3, 7):
        yield from each(BOTH, "convolve", str(size), kernel=uneven_kernel(size))
    taps = [-0.02, 0.03, 0.11, 0.22, 0.3, 0.24, 0.1, 0.04, -0.02]
    yield from each(BOTH, "convolve", "separable-9", across=taps, down=taps[::-1])
    for size in (3, 5):
        yield from each(GRAY, "sobel", str(size), dx=1, dy=0, size=size, format="s16")
        yield from each(GRAY, "laplacian", str(size), size=size, format="s16")
    yield from each(RGB, "sobel", "3", dx=1, dy=0, size=3, format="rgb8")
    yield from each(RGB, "laplacian", "3", size=3, format="rgb8")
    yield from each(GRAY, "scharr", dx=1, dy=0, format="s16")
    yield from each(GRAY, "gradient")
    yield from each(BOTH, "sharpen", amount=1.0, sigma=1.0)
    for size in (5, 9):
        yield from each(BOTH, "bilateral", str(size), size=size, sigma_color=30.0, sigma_space=3.0)
    yield from each(GRAY, "canny", low=50, high=150)


def geometry() -> Iterator[Row]:
    yield from each(BOTH, "crop", corner=[321, 180], size=[1280, 720])
    margins: Table = {"left": 20, "top": 20, "right": 44, "bottom": 44}
    yield from each(BOTH, "pad", "fill", fill=114, **margins)
    yield from each(BOTH, "pad", "replicate", border="replicate", **margins)
    for direction in ("horizontal", "vertical"):
        yield from each(BOTH, "flip", direction, direction=direction)
    for degrees in (90, 180):
        yield from each(BOTH, "rotate", str(degrees), degrees=degrees)
    for method in ("nearest", "linear", "area", "cubic"):
        yield from each(BOTH, "resize", f"{method}-720p", size=[1280, 720], method=method)
    yield from each(BOTH, "resize", "area-half", size=[960, 540], method="area")
    yield from each(BOTH, "resize", "linear-512", size=[512, 288], method="linear")
    for method in ("linear", "cubic"):
        yield from each(BOTH, "resize", f"{method}-1440p", size=[2560, 1440], method=method)
    affine = [[1.063, 0.285, -214.0], [-0.285, 1.063, 239.0]]
    yield from each(BOTH, "warp-affine", matrix=affine, size=[WIDTH, HEIGHT])
    perspective = [[1.15, 0.2, -150.0], [0.03, 1.3, -90.0], [0.00002, 0.00015, 1.0]]
    yield from each(BOTH, "warp-perspective", matrix=perspective, size=[WIDTH, HEIGHT])
    yield from each(BOTH, "remap", map=MAP_FILE)
    yield from each(BOTH, "undistort", calibration=str(JOBS_FOLDER / "lens.yaml"))
    yield from each(BOTH, "pyramid-down")
    yield from each(BOTH, "pyramid-up")
    yield from each(BOTH, "pyramid", "gaussian-2", level=2, kind="gaussian")
    yield from each(GRAY, "pyramid", "laplacian-0", level=0, kind="laplacian")


def color() -> Iterator[Row]:
    for target in ("gray8", "bgr8", "rgba8", "nv12", "i420"):
        yield from each(RGB, "convert", f"to-{target}", format=target)
    yield from each(("gray8", "nv12", "yuyv"), "convert", "to-rgb8", format="rgb8")
    yield from each(RGB, "hsv")
    yield from each(RGB, "hsv", "inverse", inverse=True)
    yield from each(RGB, "split", channel=1)
    yield from each(GRAY, "merge", inputs=3)
    yield from each(BOTH, "lut", table=[round(255 * (level / 255) ** 0.6) for level in range(256)])
    yield from each(BOTH, "gamma")
    yield from each(RGB, "color-matrix", matrix=[[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0.0, -0.5, 1.5]])
    yield from each(BOTH, "absdiff", inputs=2)
    yield from each(BOTH, "blend", inputs=2, weights=[0.6, 0.4])
    for name in BOTH:
        yield Row(f"mask/{name}", {"op": "mask"}, (name, "mask"))
    yield from each(GRAY, "in-range", low=60, high=180)
    yield from each(RGB, "in-range", low=[60, 40, 20], high=[180, 200, 160])
    yield from each(BOTH, "threshold", above=120)


def adaptive() -> Iterator[Row]:
    yield from each(BOTH, "histogram")
    yield from each(BOTH, "statistics")
    yield from each(GRAY, "equalize")
    yield from each(GRAY, "clahe", clip=2.0, tiles=[8, 8])
    yield from each(GRAY, "otsu")
    for method in ("mean", "gaussian"):
        yield from each(GRAY, "adaptive-threshold", method, size=11, offset=2, method=method)


def raw() -> Iterator[Row]:
    for method in ("bilinear", "malvar"):
        yield from each(("bayer-rggb8", "bayer-rggb16"), "demosaic", method, method=method)


ROWS = [*filters(), *geometry(), *color(), *adaptive(), *raw()]
