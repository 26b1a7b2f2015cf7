"""Each stage of the jobs as OpenCV calls, in every way that is competitive.

A builder gets a sample of its input. It allocates its outputs and tables at once, so that a frame allocates nothing.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from job import Job, Table, cell_gains, srgb_table, undistort_maps

Image = NDArray[Any]
Way = Callable[[Image], Image]
Ways = dict[str, Way]


def convert(yuv: Image, channels: int) -> Ways:
    """OpenCV converts with BT.601 weights alone, and clamps luma below 16. Other weights would cost the same."""
    name = "RGB" if channels == 3 else "RGBA"
    code = getattr(cv2, f"COLOR_YUV2{name}_{'NV12' if yuv.ndim == 2 else 'YUYV'}")
    out = cv2.cvtColor(yuv, code)
    return {f"cvtColor to {name}": lambda image: cv2.cvtColor(image, code, dst=out)}


def levels(raw: Image, stage: Table) -> Ways:
    out, cell = np.empty_like(raw), np.reshape(cell_gains(stage), (2, 2))
    unit = cell.max() / 65535
    gains = np.tile(np.rint(cell / unit).astype(np.uint16), (raw.shape[0] // 2, raw.shape[1] // 2))

    def scaled(image: Image) -> Image:
        cv2.subtract(image, stage["black"], dst=out)
        return cv2.multiply(out, gains, dst=out, scale=unit)

    return {"subtract + multiply": scaled}


def demosaic(raw: Image) -> Ways:
    out = np.empty((*raw.shape, 3), np.uint16)
    return {"cvtColor from Bayer": lambda image: cv2.cvtColor(image, cv2.COLOR_BayerRGGB2RGB, dst=out)}


def color_matrix(rgb: Image, stage: Table) -> Ways:
    out, matrix = np.empty_like(rgb), np.array(stage["matrix"], np.float32)
    return {"transform": lambda image: cv2.transform(image, matrix, dst=out)}


def gamma(rgb: Image) -> Ways:
    out, table = np.empty(rgb.shape, np.uint8), srgb_table()
    return {"LUT": lambda image: cv2.LUT(image, table, dst=out)}


def undistort(sample: Image, stage: Table) -> Ways:
    out = np.empty_like(sample)
    x, y = undistort_maps(stage)
    whole, fraction = cv2.convertMaps(x, y, cv2.CV_16SC2)
    return {
        "remap (float maps)": lambda image: cv2.remap(image, x, y, cv2.INTER_LINEAR, dst=out),
        "remap (fixed-point maps)": lambda image: cv2.remap(image, whole, fraction, cv2.INTER_LINEAR, dst=out),
    }


def letterbox(sample: Image, stage: Table) -> Ways:
    """Gives the picture without its padding, which `tensor` writes once."""
    height, width, channels = sample.shape
    fit = min(stage["size"][0] / width, stage["size"][1] / height)
    size = int(width * fit + 0.5), int(height * fit + 0.5)
    out = np.empty((size[1], size[0], channels), np.uint8)
    ways: Ways = {"resize (linear)": lambda image: cv2.resize(image, size, dst=out, interpolation=cv2.INTER_LINEAR)}
    # At an odd whole ratio every sample falls on a pixel's centre, so the nearest pixel is the bilinear result.
    if (width / size[0]) % 2 == 1 and (height / size[1]) % 2 == 1:
        ways["resize (nearest)"] = lambda image: cv2.resize(image, size, dst=out, interpolation=cv2.INTER_NEAREST_EXACT)
    return ways


def tensor(sample: Image, stage: Table, canvas: Table) -> Ways:
    height, width, channels = sample.shape
    scales = [1 / (255 * std) for std in stage["std"]]
    offsets = [-mean / std for mean, std in zip(stage["mean"], stage["std"], strict=True)]
    tables = [(np.arange(256) * scales[c] + offsets[c]).astype(np.float32) for c in range(3)]
    out = np.stack([np.full(canvas["size"][::-1], table[canvas["fill"]]) for table in tables])
    left, top = (canvas["size"][0] - width) // 2, (canvas["size"][1] - height) // 2
    pictures = list(out[:, top : top + height, left : left + width])
    planes = list(np.empty((channels, height, width), np.uint8))

    # Python has no convertTo. addWeighted with a zero weight is the same multiply-add.
    def scaled(image: Image) -> Image:
        cv2.split(image, planes)
        for c in range(3):
            cv2.addWeighted(planes[c], scales[c], planes[c], 0, offsets[c], dst=pictures[c], dtype=cv2.CV_32F)
        return out

    def looked_up(image: Image) -> Image:
        cv2.split(image, planes)
        for c in range(3):
            cv2.LUT(planes[c], tables[c], dst=pictures[c])
        return out

    return {"split + 3 addWeighted": scaled, "split + 3 LUT": looked_up}


def gaussian(plane: Image) -> Ways:
    """GaussianBlur is exact. sepFilter2D rounds some ties the other way, and can be twice as fast."""
    out, taps, border = np.empty_like(plane), np.array([1, 4, 6, 4, 1], np.float32) / 16, cv2.BORDER_REPLICATE
    return {
        "GaussianBlur": lambda image: cv2.GaussianBlur(image, (5, 5), 0, dst=out, borderType=border),
        "sepFilter2D": lambda image: cv2.sepFilter2D(image, -1, taps, taps, dst=out, borderType=border),
    }


def gradient(plane: Image) -> Ways:
    """Gives both derivatives. `threshold` takes their norm, because its best call depends on the norm's type."""
    out = np.empty((2, *plane.shape), np.int16)
    dx, dy = out

    def together(image: Image) -> Image:
        cv2.spatialGradient(image, dx, dy, 3, cv2.BORDER_REPLICATE)
        return out

    def apart(image: Image) -> Image:
        cv2.Sobel(image, cv2.CV_16S, 1, 0, dst=dx, borderType=cv2.BORDER_REPLICATE)
        cv2.Sobel(image, cv2.CV_16S, 0, 1, dst=dy, borderType=cv2.BORDER_REPLICATE)
        return out

    return {"spatialGradient": together, "2 Sobel": apart}


def threshold(sample: Image, stage: Table) -> Ways:
    out, other = np.empty(sample.shape[1:], np.uint8), np.empty(sample.shape[1:], np.uint8)
    zero: Any = 0  # OpenCV takes a scalar here, though its type stubs do not say so.

    def in_bytes(derivatives: Image) -> Image:
        cv2.convertScaleAbs(derivatives[0], dst=out)
        cv2.convertScaleAbs(derivatives[1], dst=other)
        cv2.add(out, other, dst=out)
        return cv2.threshold(out, stage["above"], 255, cv2.THRESH_BINARY, dst=out)[1]

    def in_words(derivatives: Image) -> Image:
        dx, dy = derivatives
        cv2.absdiff(dx, zero, dst=dx)
        cv2.absdiff(dy, zero, dst=dy)
        cv2.add(dx, dy, dst=dx)
        return cv2.compare(dx, stage["above"], cv2.CMP_GT, dst=out)

    ways: Ways = {"2 absdiff + add + compare": in_words}
    # Bytes saturate, which changes no comparison with less than 255.
    if stage["above"] < 255:
        ways["2 convertScaleAbs + add + threshold"] = in_bytes
    return ways


def plain_copy(frame: Image) -> Ways:
    out = np.empty_like(frame)

    def copied(image: Image) -> Image:
        np.copyto(out, image)  # For contiguous arrays of one type, this is one call of the C library's copy.
        return out

    return {"memcpy": copied}


def with_channels(sample: Image, channels: int) -> Ways:
    out = np.empty((*sample.shape[:2], channels), np.uint8)
    code, name = (cv2.COLOR_RGBA2RGB, "RGB") if channels == 3 else (cv2.COLOR_RGB2RGBA, "RGBA")
    return {f"cvtColor to {name}": lambda image: cv2.cvtColor(image, code, dst=out)}


def builders(job: Job, channels: int) -> list[Callable[[Image], Ways]]:
    """The job's steps, with `channels` bytes to each 8-bit colour pixel between them."""
    stages = {stage["op"]: stage for stage in job.stages}
    by_op: dict[str, Callable[[Image], Ways]] = {
        "convert": lambda sample: convert(sample, channels),
        "levels": lambda sample: levels(sample, stages["levels"]),
        "demosaic": demosaic,
        "color-matrix": lambda sample: color_matrix(sample, stages["color-matrix"]),
        "gamma": gamma,
        "undistort": lambda sample: undistort(sample, stages["undistort"]),
        "letterbox": lambda sample: letterbox(sample, stages["letterbox"]),
        "tensor": lambda sample: tensor(sample, stages["tensor"], stages["letterbox"]),
        "gaussian": gaussian,
        "gradient": gradient,
        "threshold": lambda sample: threshold(sample, stages["threshold"]),
        "layout": plain_copy,
    }
    steps = []
    for stage in job.stages:
        steps.append(by_op[stage["op"]])
        if channels == 4 and stage["op"] == "gamma":
            steps.append(lambda sample: with_channels(sample, 4))
    if channels == 4 and "tensor" not in stages:
        steps.append(lambda sample: with_channels(sample, 3))
    return steps
