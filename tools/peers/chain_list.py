"""A dozen ordinary chains from other trades, each as stages and as the OpenCV calls that its users would write."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from frames import Image, mosaic, scene, yuv
from job import Table

Size = tuple[int, int]
GROUND = np.array([[0.42, -0.55, 170.0], [0.0, -0.3, 620.0], [0.0, -0.0012, 1.0]])
TILT = np.array([[0.985, -0.06, 30.0], [0.06, 0.985, -22.0]])
OVERLAP = np.array([[0.97, 0.01, -240.0], [-0.01, 0.99, 8.0], [-0.00003, 0.0, 1.0]])
CURVE = np.rint(255 * (np.arange(256) / 255) ** 0.7).astype(np.uint8)


class Calls:
    """OpenCV, where each call of a frame writes into the array that it made in the first frame."""

    def __init__(self) -> None:
        self._outputs: list[Image] = []
        self._next = 0

    def rewind(self) -> "Calls":
        self._next = 0
        return self

    def __getattr__(self, name: str) -> Callable[..., Image]:
        def call(*arguments: object, **keys: object) -> Image:
            is_known = self._next < len(self._outputs)
            result = getattr(cv2, name)(*arguments, **keys, dst=self._outputs[self._next] if is_known else None)
            if not is_known:
                self._outputs.append(result[1] if name == "threshold" else result)
            self._next += 1
            return self._outputs[self._next - 1]

        return call


@dataclass(frozen=True)
class Chain:
    name: str
    format: str
    size: Size
    #: The sources are called `a` and `b`.
    stages: list[Table]
    opencv: Callable[..., Image]
    sources: int = 1


def picture(chain: Chain, index: int) -> Image:
    rgb = cv2.resize(np.roll(scene(None), (3 * index, 7 * index), (0, 1)), chain.size)
    if chain.format in ("nv12", "yuyv"):
        return yuv(rgb, chain.format)
    return {"gray8": cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), "bayer-rggb8": mosaic(rgb)}.get(chain.format, rgb)


def write_pipeline(chain: Chain, pictures: dict[str, Image], folder: Path) -> Path:
    tables = []
    for name, pixels in pictures.items():
        pixels.tofile(folder / f"{chain.name}-{name}.raw")
        source = {"name": name, "uri": f"{chain.name}-{name}.raw", "format": chain.format, "size": chain.size}
        # OpenCV knows only these weights.
        tables.append(("source", source | {"color": "bt601"}))
    tables += [("stage", stage) for stage in chain.stages] + [("sink", {"uri": f"{chain.name}.npy"})]
    keys = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()) for _, table in tables)
    path = folder / f"{chain.name}.toml"
    path.write_text("".join(f"[[{kind}]]\n{text}" for (kind, _), text in zip(tables, keys, strict=True)))
    return path


CHAINS: list[Chain] = []


def chain(format: str, size: Size, *stages: Table, sources: int = 1) -> Callable[[Callable[..., Image]], None]:
    return lambda calls: CHAINS.append(
        Chain(calls.__name__.replace("_", "-"), format, size, list(stages), calls, sources)
    )


def op(kind: str, **keys: object) -> Table:
    return {"op": kind, **keys}


def square(side: int) -> Image:
    return np.ones((side, side), np.uint8)


@chain(
    "gray8",
    (1280, 720),
    op("absdiff", inputs=["a", "b"]),
    op("gaussian", size=5),
    op("threshold", above=25),
    op("dilate", size=5),
    sources=2,
)
def motion_mask(cv: Calls, a: Image, b: Image) -> Image:
    return cv.dilate(cv.threshold(cv.GaussianBlur(cv.absdiff(a, b), (5, 5), 0), 25, 255, cv2.THRESH_BINARY), square(5))


@chain(
    "nv12",
    (1280, 720),
    op("convert", format="rgb8"),
    op("warp-perspective", matrix=GROUND.tolist(), inverse=True, size=[600, 600]),
)
def birds_eye(cv: Calls, a: Image) -> Image:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv.warpPerspective(cv.cvtColor(a, cv2.COLOR_YUV2RGB_NV12), GROUND, (600, 600), flags=flags)


@chain(
    "gray8",
    (2448, 2048),
    op("median", size=3),
    op("adaptive-threshold", size=15, offset=8, method="mean"),
    op("erode", size=3),
    op("dilate", size=3),
)
def print_inspection(cv: Calls, a: Image) -> Image:
    mask = cv.adaptiveThreshold(cv.medianBlur(a, 3), 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 15, 8)
    return cv.dilate(cv.erode(mask, square(3)), square(3))


@chain(
    "gray8",
    (1600, 1200),
    op("warp-affine", input="a", matrix=TILT.tolist(), name="placed"),
    op("absdiff", inputs=["placed", "b"]),
    op("box", size=3),
    op("threshold", above=30),
    sources=2,
)
def golden_part(cv: Calls, a: Image, b: Image) -> Image:
    return cv.threshold(
        cv.blur(cv.absdiff(cv.warpAffine(a, TILT, (1600, 1200)), b), (3, 3)), 30, 255, cv2.THRESH_BINARY
    )


@chain(
    "yuyv",
    (640, 480),
    op("convert", format="rgb8"),
    op("gaussian", size=5),
    op("hsv"),
    op("in-range", low=[30, 40, 60], high=[90, 255, 255]),
    op("erode", size=3),
    op("dilate", size=3),
)
def colour_tracking(cv: Calls, a: Image) -> Image:
    hsv = cv.cvtColor(cv.GaussianBlur(cv.cvtColor(a, cv2.COLOR_YUV2RGB_YUY2), (5, 5), 0), cv2.COLOR_RGB2HSV)
    return cv.dilate(cv.erode(cv.inRange(hsv, (30, 40, 60), (90, 255, 255)), square(3)), square(3))


@chain(
    "rgb8",
    (1280, 720),
    op("warp-perspective", input="b", matrix=OVERLAP.tolist(), inverse=True, name="placed"),
    op("blend", inputs=["a", "placed"], weights=[0.5, 0.5]),
    sources=2,
)
def stitching(cv: Calls, a: Image, b: Image) -> Image:
    placed = cv.warpPerspective(b, OVERLAP, (1280, 720), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv.addWeighted(a, 0.5, placed, 0.5, 0)


@chain(
    "bgr8",
    (1280, 720),
    op("crop", corner=[0, 360], size=[1280, 360]),
    op("convert", format="gray8"),
    op("gaussian", size=7),
    op("gradient", norm="l1"),
    op("threshold", above=60),
)
def lane_edges(cv: Calls, a: Image) -> Image:
    smooth = cv.GaussianBlur(cv.cvtColor(a[360:], cv2.COLOR_BGR2GRAY), (7, 7), 0)
    across, down = (cv.convertScaleAbs(cv.Sobel(smooth, cv2.CV_16S, *order)) for order in [(1, 0), (0, 1)])
    return cv.threshold(cv.add(across, down), 60, 255, cv2.THRESH_BINARY)


@chain(
    "nv12",
    (3840, 2160),
    op("convert", format="rgb8"),
    op("resize", size=[960, 540], method="area"),
    op("sharpen", amount=0.5, sigma=1),
)
def preview(cv: Calls, a: Image) -> Image:
    small = cv.resize(cv.cvtColor(a, cv2.COLOR_YUV2RGB_NV12), (960, 540), interpolation=cv2.INTER_AREA)
    return cv.addWeighted(small, 1.5, cv.GaussianBlur(small, (0, 0), 1), -0.5, 0)


@chain(
    "bayer-rggb8",
    (1440, 1080),
    op("demosaic", method="bilinear"),
    op("lut", table=CURVE.tolist()),
    op("resize", size=[640, 480]),
    op("flip", direction="both"),
)
def machine_camera(cv: Calls, a: Image) -> Image:
    return cv.flip(cv.resize(cv.LUT(cv.cvtColor(a, cv2.COLOR_BayerRGGB2RGB), CURVE), (640, 480)), -1)


@chain(
    "rgb8",
    (2592, 1944),
    op("convert", format="gray8"),
    op("rotate", degrees=90, expand=True),
    op("adaptive-threshold", size=31, offset=10, method="mean"),
)
def document(cv: Calls, a: Image) -> Image:
    upright = cv.rotate(cv.cvtColor(a, cv2.COLOR_RGB2GRAY), cv2.ROTATE_90_COUNTERCLOCKWISE)
    return cv.adaptiveThreshold(upright, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 31, 10)


@chain(
    "gray8",
    (640, 512),
    op("median", size=3),
    op("lut", table=CURVE.tolist()),
    op("resize", size=[1280, 1024], method="cubic"),
    op("convert", format="rgb8"),
)
def thermal_display(cv: Calls, a: Image) -> Image:
    large = cv.resize(cv.LUT(cv.medianBlur(a, 3), CURVE), (1280, 1024), interpolation=cv2.INTER_CUBIC)
    return cv.cvtColor(large, cv2.COLOR_GRAY2RGB)


@chain(
    "rgb8",
    (1920, 1080),
    op("hsv"),
    op("in-range", low=[35, 30, 40], high=[85, 255, 255]),
    op("median", size=5),
    op("mask", inputs=["a", "median"]),
)
def greenery(cv: Calls, a: Image) -> Image:
    green = cv.medianBlur(cv.inRange(cv.cvtColor(a, cv2.COLOR_RGB2HSV), (35, 30, 40), (85, 255, 255)), 5)
    return cv.bitwise_and(a, cv.cvtColor(green, cv2.COLOR_GRAY2RGB))
