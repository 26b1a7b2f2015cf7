"""The frames that both sides of a comparison are given."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]

WIDTH, HEIGHT = 1920, 1080
LEAVES = 6000
# BT.601 in limited range: a row for each of Y, U and V, with the offset last.
RGB_TO_YUV = np.array(
    [[0.256788, 0.504129, 0.097906, 16], [-0.148223, -0.290993, 0.439216, 128], [0.439216, -0.367788, -0.071427, 128]]
)


def to_bytes(values: Image) -> Image:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def dead_leaves() -> Image:
    """Shaded discs of every scale, which have a photograph's edges and flat parts, with some blur and noise."""
    random = np.random.default_rng(0)
    picture: Image = np.full((HEIGHT, WIDTH, 3), 110, np.float32)
    for radius in np.sort(np.minimum(5 + 9 * random.pareto(1.2, LEAVES), 400).astype(int))[::-1]:
        x, y = random.integers((WIDTH, HEIGHT))
        patch = picture[max(y - radius, 0) : y + radius, max(x - radius, 0) : x + radius]
        down = np.arange(patch.shape[0])[:, None] - min(y, radius)
        across = np.arange(patch.shape[1]) - min(x, radius)
        inside = across**2 + down**2 < radius**2
        shade = (random.normal(0, 12) * across + random.normal(0, 12) * down) / radius
        patch[inside] = 0.4 * patch[inside] + 0.6 * (shade[inside, None] + random.normal(random.normal(115, 65), 25, 3))
    for axis in (0, 1):
        picture = (np.roll(picture, 1, axis) + 2 * picture + np.roll(picture, -1, axis)) / 4
    return to_bytes(picture + 2 * random.standard_normal(picture.shape, np.float32))


@cache
def scene(photo: Path | None) -> Image:
    if photo is None:
        return dead_leaves()
    import cv2  # Late, so that a GPU machine needs no OpenCV.

    picture = cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise OSError(f"cannot read {photo} as a picture")
    return cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def yuv(rgb: Image, name: str) -> Image:
    y, u, v = np.moveaxis(to_bytes(rgb @ RGB_TO_YUV[:, :3].T + RGB_TO_YUV[:, 3]), 2, 0)
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(y.shape)
    return np.vstack([y, chroma[::2]]) if name == "nv12" else np.dstack([y, chroma])


def mosaic(rgb: Image) -> Image:
    rows, columns = np.indices(rgb.shape[:2])
    return np.array(rgb[rows, columns, rows % 2 + columns % 2])


@cache
def frame(photo: Path | None, name: str, index: int) -> Image:
    """A stage's input number `index`, in the format `name`. Each shows the scene from another place."""
    rgb = np.roll(scene(photo), (37 * index, 91 * index), (0, 1))
    match name:
        case "rgb8":
            return rgb
        case "gray8":
            return to_bytes(rgb @ np.array([0.299, 0.587, 0.114]))
        case "mask":
            return to_bytes(255 * (rgb[..., 1] > 110))
        case "nv12" | "yuyv":
            return yuv(rgb, name)
        case "bayer-rggb8":
            return mosaic(rgb)
        case "bayer-rggb16":
            return mosaic(rgb).astype(np.uint16) * 257
    raise ValueError(f"there is no picture in {name}")


@cache
def barrel_map() -> Image:
    """The source x and y of each pixel under a wide lens, as [height, width, 2]."""
    centre = np.array([WIDTH, HEIGHT]) / 2
    offsets = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))) - centre
    radius2 = (offsets**2).sum(axis=2, keepdims=True) / 1400**2
    return np.array(centre + offsets * (1 - 0.28 * radius2 + 0.07 * radius2**2), np.float32)
