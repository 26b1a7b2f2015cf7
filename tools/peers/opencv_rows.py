"""Each row of the table of stages as OpenCV calls, in every way that is competitive.

A way takes the row's inputs and then the array to write, which is `None` only in the first, untimed call.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from frames import Image, barrel_map
from job import Table, srgb_table, undistort_maps
from rows import Row

Way = Callable[..., Any]
Ways = dict[str, Way]

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "cubic": cv2.INTER_CUBIC,
}
CONVERSIONS = {
    ("rgb8", "gray8"): cv2.COLOR_RGB2GRAY,
    ("rgb8", "bgr8"): cv2.COLOR_RGB2BGR,
    ("rgb8", "rgba8"): cv2.COLOR_RGB2RGBA,
    ("rgb8", "nv12"): cv2.COLOR_RGB2YUV_I420,
    ("rgb8", "i420"): cv2.COLOR_RGB2YUV_I420,
    ("gray8", "rgb8"): cv2.COLOR_GRAY2RGB,
    ("nv12", "rgb8"): cv2.COLOR_YUV2RGB_NV12,
    ("yuyv", "rgb8"): cv2.COLOR_YUV2RGB_YUY2,
}
DIFFERENCES = {
    "convert/to-nv12": "OpenCV has no NV12 output, so it gives I420",
    "convert/to-i420": "OpenCV takes one pixel's chroma for four",
    "demosaic/malvar": "OpenCV has no Malvar on the CPU; this is its edge-aware method",
}


def call(function: Way, *arguments: object, **keys: object) -> Ways:
    return {function.__name__: lambda image, out: function(image, *arguments, dst=out, **keys)}


def separable(across: Image, down: Image, depth: int = -1) -> Ways:
    return call(cv2.sepFilter2D, depth, across.astype(np.float32), down.astype(np.float32))


def blurs(size: int, sigma: float) -> Ways:
    taps = cv2.getGaussianKernel(size, sigma)
    return call(cv2.GaussianBlur, (size, size), sigma) | separable(taps, taps)


def sharpen(stage: Table, sample: Image) -> Ways:
    blurred, amount = np.empty_like(sample), stage["amount"]

    def after(blur: Way) -> Way:
        return lambda image, out: cv2.addWeighted(image, 1 + amount, blur(image, blurred), -amount, 0, dst=out)

    size = round(6 * stage["sigma"] + 1) | 1
    return {f"{name} + addWeighted": after(blur) for name, blur in blurs(size, stage["sigma"]).items()}


def gradient(sample: Image) -> Ways:
    dx, dy = np.empty((2, *sample.shape), np.int16)
    zero: Any = 0  # OpenCV takes a scalar here, though its type stubs do not say so.

    def summed(image: Image, out: Image) -> Image:
        cv2.spatialGradient(image, dx, dy)
        return cv2.add(cv2.absdiff(dx, zero, dst=dx), cv2.absdiff(dy, zero, dst=dy), dst=out)

    return {"spatialGradient + 2 absdiff + add": summed}


def filters(stage: Table, sample: Image) -> Ways:
    size, depth = stage.get("size", 3), cv2.CV_16S if stage.get("format") == "s16" else -1
    match stage["op"]:
        case "box":
            return call(cv2.blur, (size, size))
        case "median":
            return call(cv2.medianBlur, size)
        case "erode" | "dilate":
            shape = cv2.MORPH_ELLIPSE if stage.get("shape") == "ellipse" else cv2.MORPH_RECT
            return call(getattr(cv2, stage["op"]), cv2.getStructuringElement(shape, (size, size)))
        case "gaussian":
            return blurs(size, stage.get("sigma", 0))
        case "convolve" if "kernel" in stage:
            return call(cv2.filter2D, depth, np.array(stage["kernel"], np.float32))
        case "convolve":
            return separable(np.array(stage["across"]), np.array(stage["down"]))
        case "sobel":
            return call(cv2.Sobel, depth, stage["dx"], stage["dy"], ksize=size)
        case "scharr":
            return call(cv2.Scharr, depth, stage["dx"], stage["dy"])
        case "laplacian":
            return call(cv2.Laplacian, depth, ksize=size)
        case "gradient":
            return gradient(sample)
        case "sharpen":
            return sharpen(stage, sample)
        case "bilateral":
            return call(cv2.bilateralFilter, size, stage["sigma_color"], stage["sigma_space"])
        case "canny":
            return {"Canny": lambda image, out: cv2.Canny(image, stage["low"], stage["high"], edges=out)}
    return {}


def remaps(x: Image, y: Image) -> Ways:
    x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)
    maps = {"float maps": (x, y), "fixed-point maps": cv2.convertMaps(x, y, cv2.CV_16SC2)}
    return {f"remap ({name})": call(cv2.remap, *pair, cv2.INTER_LINEAR)["remap"] for name, pair in maps.items()}


def pyramid(stage: Table, sample: Image) -> Ways:
    half, blurred = cv2.pyrDown(sample), np.empty_like(sample)

    def detail(image: Image, out: Image) -> Image:
        return cv2.subtract(image, cv2.pyrUp(cv2.pyrDown(image, half), blurred), dst=out, dtype=cv2.CV_16S)

    ways: dict[tuple[str, int], Ways] = {
        ("gaussian", 2): {"2 pyrDown": lambda image, out: cv2.pyrDown(cv2.pyrDown(image, half), out)},
        ("laplacian", 0): {"pyrDown + pyrUp + subtract": detail},
    }
    return ways[stage["kind"], stage["level"]]


def geometry(stage: Table, sample: Image) -> Ways:
    match stage["op"]:
        case "crop":
            (x, y), (width, height) = stage["corner"], stage["size"]
            return {"copyTo": lambda image, out: cv2.copyTo(image[y : y + height, x : x + width], None, out)}  # type: ignore[call-overload]
        case "pad":
            margins = [stage[side] for side in ("top", "bottom", "left", "right")]
            border = cv2.BORDER_CONSTANT if "fill" in stage else cv2.BORDER_REPLICATE
            return call(cv2.copyMakeBorder, *margins, border, value=[stage.get("fill", 0)] * 3)
        case "flip":
            return call(cv2.flip, {"horizontal": 1, "vertical": 0}[stage["direction"]])
        case "rotate":
            return call(cv2.rotate, {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180}[stage["degrees"]])
        case "resize":
            return call(cv2.resize, stage["size"], interpolation=INTERPOLATIONS[stage["method"]])
        case "warp-affine":
            return call(cv2.warpAffine, np.array(stage["matrix"]), stage["size"])
        case "warp-perspective":
            return call(cv2.warpPerspective, np.array(stage["matrix"]), stage["size"])
        case "remap":
            return remaps(*np.moveaxis(barrel_map(), 2, 0))
        case "undistort":
            return remaps(*undistort_maps(stage))
        case "pyramid-down":
            return call(cv2.pyrDown)
        case "pyramid-up":
            return call(cv2.pyrUp)
        case "pyramid":
            return pyramid(stage, sample)
    return {}


def masks(sample: Image) -> Ways:
    def cleared(image: Image, mask: Image, out: Image | None) -> Image:
        out = np.empty_like(image) if out is None else out
        out.fill(0)
        return cv2.copyTo(image, mask, out)

    ways: Ways = {"memset + copyTo": cleared}
    # The row's mask is 0 or 255.
    return ways | ({"bitwise_and": cv2.bitwise_and} if sample.ndim == 2 else {})


def color(stage: Table, sample: Image, source: str) -> Ways:
    match stage["op"]:
        case "convert":
            return call(cv2.cvtColor, CONVERSIONS[source, stage["format"]])
        case "hsv":
            return call(cv2.cvtColor, cv2.COLOR_HSV2RGB if stage.get("inverse") else cv2.COLOR_RGB2HSV)
        case "split":
            return call(cv2.extractChannel, stage["channel"])
        case "merge":
            return {"merge": lambda red, green, blue, out: cv2.merge([red, green, blue], out)}
        case "lut":
            return call(cv2.LUT, np.array(stage["table"], np.uint8))
        case "gamma":
            return call(cv2.LUT, srgb_table()[::257].copy())
        case "color-matrix":
            return call(cv2.transform, np.array(stage["matrix"], np.float32))
        case "absdiff":
            return {"absdiff": cv2.absdiff}
        case "blend":
            first, second = stage["weights"]
            return {"addWeighted": lambda a, b, out: cv2.addWeighted(a, first, b, second, 0, dst=out)}
        case "mask":
            return masks(sample)
        case "in-range":
            return call(cv2.inRange, *(tuple(np.atleast_1d(stage[key]).tolist()) for key in ("low", "high")))
        case "threshold" | "otsu":
            level, flags = (stage["above"], cv2.THRESH_BINARY) if "above" in stage else (0, cv2.THRESH_OTSU)
            return {"threshold": lambda image, out: cv2.threshold(image, level, 255, flags, dst=out)[1]}
        case "demosaic":
            is_bilinear = stage["method"] == "bilinear"
            return call(cv2.cvtColor, cv2.COLOR_BayerRGGB2RGB if is_bilinear else cv2.COLOR_BayerRGGB2RGB_EA)
    return {}


def statistics(sample: Image) -> Ways:
    """OpenCV finds the extremes of one channel at a time."""
    planes = list(np.empty((3, *sample.shape[:2]), np.uint8))

    def measured(image: Image, _: Image) -> Image:
        extremes = [cv2.minMaxLoc(plane)[:2] for plane in (cv2.split(image, planes) if image.ndim == 3 else [image])]
        return np.hstack([extremes, *cv2.meanStdDev(image)])

    return {"minMaxLoc + meanStdDev": measured}


def adaptive(stage: Table, sample: Image) -> Ways:
    channels = range(np.atleast_3d(sample).shape[2])
    match stage["op"]:
        case "histogram":
            return {"calcHist": lambda image, _: [cv2.calcHist([image], [c], None, [256], [0, 256]) for c in channels]}
        case "statistics":
            return statistics(sample)
        case "equalize":
            return call(cv2.equalizeHist)
        case "clahe":
            return {"CLAHE": cv2.createCLAHE(stage["clip"], stage["tiles"]).apply}
        case "adaptive-threshold":
            method = cv2.ADAPTIVE_THRESH_MEAN_C if stage["method"] == "mean" else cv2.ADAPTIVE_THRESH_GAUSSIAN_C
            return call(cv2.adaptiveThreshold, 255, method, cv2.THRESH_BINARY, stage["size"], stage["offset"])
    return {}


def ways_of(row: Row, sample: Image) -> Ways:
    stage = row.stage
    return (
        filters(stage, sample)
        or geometry(stage, sample)
        or color(stage, sample, row.formats[0])
        or adaptive(stage, sample)
    )
