"""The filters' rows as NPP calls, in every way that is competitive."""

from collections.abc import Callable

import numpy as np

from frames import Image
from npp_library import Picture
from npp_ways import BORDER_REPLICATE, MASK_SIZES, ORIGIN, Case, Ways, chained

NORM_L1, FILTER_SOBEL = 1, 0
BINOMIALS = {3: [1, 2, 1], 5: [1, 4, 6, 4, 1], 7: [2, 7, 14, 18, 14, 7, 2]}


def window(size: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (size, size), (size // 2, size // 2)


def gaussian_taps(size: int, sigma: float) -> Image:
    taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2) if sigma else np.array(BINOMIALS[size])
    return np.array(taps / taps.sum())


def kernel(case: Case, weights: Image, kind: str = "") -> Ways:
    """NPP convolves, so its weights run backwards."""
    return case.windowed("Filter32f", case.table(weights[::-1, ::-1], np.float32), *window(len(weights)), kind=kind)


def separable(case: Case, across: Image, down: Image) -> Ways:
    rows, columns = (
        case.windowed(name, case.table(taps[::-1], np.float32), len(taps), len(taps) // 2)
        for name, taps in (("FilterRow32f", across), ("FilterColumn32f", down))
    )
    return chained(rows, case.intermediate(), columns) | (kernel(case, np.outer(down, across)) if len(down) < 9 else {})


def box(case: Case) -> Ways:
    size, source = case.stage["size"], case.source
    buffer = case.npp.scratch("FilterBoxBorderAdvancedGetDeviceBufferSize", source.size, source.channels, ...)
    advanced = case.bordered("FilterBoxBorderAdvanced", *window(size), BORDER_REPLICATE, buffer)
    taps = np.full(size, 1 / size)
    return case.windowed("FilterBox", *window(size)) | advanced | separable(case, taps, taps)


def median(case: Case) -> Ways:
    """The form with no border rule waits for the GPU, and is slower."""
    mask, anchor = window(case.stage["size"])
    sizing = f"FilterMedianBorderGetBufferSize_{case.kind}"
    buffer = case.npp.scratch(sizing, case.source.size, mask, ..., BORDER_REPLICATE)
    return case.bordered("FilterMedianBorder", mask, anchor, buffer, BORDER_REPLICATE)


def morphology(case: Case) -> Ways:
    size, (name, rank) = case.stage["size"], ("Erode", "Min") if case.stage["op"] == "erode" else ("Dilate", "Max")
    if case.stage.get("shape") == "ellipse":
        offsets = np.arange(size) - size // 2
        mask = np.abs(offsets) <= np.rint(np.sqrt((size // 2) ** 2 - offsets[:, None] ** 2))
        return case.windowed(name, case.table(mask, np.uint8), *window(size))
    rows = case.windowed(f"Filter{rank}", (size, 1), (size // 2, 0))
    columns = case.windowed(f"Filter{rank}", (1, size), (0, size // 2))
    ways = case.windowed(f"Filter{rank}", *window(size)) | chained(rows, case.intermediate(), columns)
    return ways | (case.windowed(f"{name}3x3") if size == 3 else {})


def gaussian(case: Case) -> Ways:
    size = case.stage["size"]
    taps = gaussian_taps(size, case.stage.get("sigma", 0))
    ways = separable(case, taps, taps) | case.windowed("FilterGaussAdvanced", size, case.table(taps, np.float32))
    # Its larger fixed windows have other weights than the row's.
    return ways | (case.windowed("FilterGauss", MASK_SIZES[3]) if size == 3 else {})


def convolve(case: Case) -> Ways:
    if "kernel" in case.stage:
        return kernel(case, np.array(case.stage["kernel"]))
    return separable(case, np.array(case.stage["across"]), np.array(case.stage["down"]))


def sobel(case: Case) -> Ways:
    if case.stage["format"] != "s16":
        return case.windowed("FilterSobelVert")
    return case.windowed("FilterSobelVert", MASK_SIZES[case.stage["size"]], kind="8u16s_C1R")


def laplacian(case: Case) -> Ways:
    kind = "8u16s_C1R" if case.stage["format"] == "s16" else ""
    return case.windowed("FilterLaplace", MASK_SIZES[case.stage["size"]], kind=kind)


def gradient(case: Case) -> Ways:
    def magnitude(image: Picture, out: Picture) -> None:
        planes = 0, 0, 0, 0, out, 0, 0  # Null pointers leave out x, y and the angle.
        options = MASK_SIZES[3], NORM_L1, BORDER_REPLICATE
        case.npp.call("GradientVectorSobelBorder_8u16s_C1R", image, image.size, ORIGIN, *planes, out.size, *options)

    return {"GradientVectorSobelBorder": magnitude}


def sharpen(case: Case) -> Ways:
    amount, sigma = case.stage["amount"], case.stage["sigma"]
    radius = round(3 * sigma)
    buffer = case.npp.scratch(f"FilterUnsharpGetBufferSize_{case.kind}", radius, sigma, ...)
    options = radius, sigma, amount, 0, BORDER_REPLICATE, buffer
    taps = gaussian_taps(2 * radius + 1, sigma)
    weights = -amount * np.outer(taps, taps)
    weights[radius, radius] += 1 + amount

    def unsharp(image: Picture, out: Picture) -> None:
        case.npp.call(f"FilterUnsharpBorder_{case.kind}", image, ORIGIN, out, out.size, *options)

    return {"FilterUnsharpBorder": unsharp} | kernel(case, weights)


def bilateral(case: Case) -> Ways:
    variances = case.stage["sigma_color"] ** 2, case.stage["sigma_space"] ** 2
    return case.windowed("FilterBilateralGauss", case.stage["size"] // 2, 1, *variances)


def canny(case: Case) -> Ways:
    buffer = case.npp.scratch("FilterCannyBorderGetBufferSize", case.source.size, ...)
    levels = case.stage["low"], case.stage["high"]
    return case.bordered("FilterCannyBorder", FILTER_SOBEL, MASK_SIZES[3], *levels, NORM_L1, BORDER_REPLICATE, buffer)


def adaptive_threshold(case: Case) -> Ways:
    return case.windowed("FilterThresholdAdaptiveBox", window(case.stage["size"])[0], case.stage["offset"], 255, 0)


def pyramid_layer(case: Case, direction: str) -> Ways:
    taps = case.table(gaussian_taps(5, 0), np.float32)
    return case.windowed(f"FilterGaussPyramidLayer{direction}", 2, 5, taps)


def pyramid(case: Case) -> Ways:
    height, width, *channels = case.source.shape
    down = pyramid_layer(case, "Down")
    return chained(down, case.intermediate(height // 2, width // 2, *channels), down)


FILTERS: dict[str, Callable[[Case], Ways]] = {
    "box": box,
    "median": median,
    "erode": morphology,
    "dilate": morphology,
    "gaussian": gaussian,
    "convolve": convolve,
    "sobel": sobel,
    "scharr": lambda case: case.windowed("FilterScharrVert", kind="8u16s_C1R"),
    "laplacian": laplacian,
    "gradient": gradient,
    "sharpen": sharpen,
    "bilateral": bilateral,
    "canny": canny,
    "adaptive-threshold": adaptive_threshold,
    "pyramid-down": lambda case: pyramid_layer(case, "Down"),
    "pyramid-up": lambda case: pyramid_layer(case, "Up"),
    "pyramid": pyramid,
}
