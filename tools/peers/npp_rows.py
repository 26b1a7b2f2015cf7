"""The rows of geometry, colour and statistics as NPP calls, in every way that is competitive."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from frames import RGB_TO_YUV, Image, barrel_map
from job import srgb_table, undistort_maps
from npp_library import Picture
from npp_ways import Case, Ways, chained

INTERPOLATIONS = {"nearest": 1, "linear": 2, "cubic": 4, "area": 8}
AXES = {"vertical": 0, "horizontal": 1, "both": 2}
BAYER_RGGB, COMPARE_GREATER_OR_EQUAL, COMPARE_LESS_OR_EQUAL, COMPARE_GREATER, ALPHA_PLUS = 1, 3, 1, 4, 5
DIFFERENCES = {
    "adaptive-threshold": "NPP's result is not OpenCV's, which ours is",
    "bilateral": "NPP's window is square, and it weighs each channel apart",
    "canny": "NPP thins and links edges in its own way",
    "demosaic": "NPP's one method is bilinear in red and blue, and corrects green by them",
    "hsv": "NPP's hue runs to 255",
    "laplacian": "NPP has other weights",
    "pyramid-up": "NPP's result is not OpenCV's pyrUp, which ours is",
    "resize/cubic": "NPP's cubic has other weights",
    "resize/nearest": "NPP picks other pixels than OpenCV's INTER_NEAREST, which ours is",
    "statistics": "NPP gives the extremes apart, so only half can agree",
}


def crop(case: Case) -> Ways:
    x, y = case.stage["corner"]
    offset = y * case.source.step + x * case.source.channels
    function = f"Copy_{case.kind}"
    return {"Copy": lambda image, out: case.npp.call(function, image.address + offset, image.step, out, out.size)}


def pad(case: Case) -> Ways:
    fill, corner = case.stage.get("fill"), (case.stage["top"], case.stage["left"])
    name = "CopyReplicateBorder" if fill is None else "CopyConstBorder"
    value = [] if fill is None else [fill if case.source.channels == 1 else [fill] * 3]
    function = f"{name}_{case.kind}"
    return {name: lambda image, out: case.npp.call(function, image, image.size, out, out.size, *corner, *value)}


def warped(case: Case, name: str, *arguments: object) -> Ways:
    def way(image: Picture, out: Picture) -> None:
        source = image.address, image.size, image.step, image.rectangle
        case.npp.call(f"{name}_{case.kind}", *source, out, out.rectangle, *arguments)

    return {name: way}


def rotate(case: Case) -> Ways:
    if case.stage["degrees"] == 180:
        return case.plain("Mirror", AXES["both"])
    between = case.intermediate(*case.output.shape)
    mirrored = chained(case.plain("Transpose"), between, case.plain("Mirror", AXES["vertical"]))
    return mirrored | warped(case, "Rotate", 90, 0, case.source.size[0] - 1, INTERPOLATIONS["nearest"])


def resize(case: Case) -> Ways:
    """`nppiResize` is left out of the methods in which it does not sample at half-pixel centres."""
    method = case.stage.get("method", "linear")
    scales = np.divide(case.output_size, case.source.size)
    ways = warped(case, "ResizeSqrPixel", *scales, 0, 0, INTERPOLATIONS[method])

    def resized(image: Picture, out: Picture) -> None:
        source, target = (image, image.size, image.rectangle), (out, out.size, out.rectangle)
        case.npp.call(f"Resize_{case.kind}", *source, *target, INTERPOLATIONS[method])

    return ways | ({"Resize": resized} if method in ("nearest", "area") else {})


def warp_perspective(case: Case) -> Ways:
    name = "WarpPerspectiveBack" if case.stage.get("inverse") else "WarpPerspective"
    return warped(case, name, case.stage["matrix"], INTERPOLATIONS["linear"])


def threshold(case: Case) -> Ways:
    level = case.stage["above"]
    if case.source.sample_bytes == 2:
        function = "CompareC_16s_C1R"
        return {"CompareC": lambda image, out: case.npp.call(function, image, level, out, out.size, COMPARE_GREATER)}
    return per_sample(case, "CompareC", lambda image, out: (image, level, out, out.size, COMPARE_GREATER))


def remap(case: Case, x: Image, y: Image) -> Ways:
    maps = case.npp.upload(x), case.npp.upload(y)

    def remapped(image: Picture, out: Picture) -> None:
        source = image.address, image.size, image.step, image.rectangle
        case.npp.call(f"Remap_{case.kind}", *source, *maps, out, out.size, INTERPOLATIONS["linear"])

    return {"Remap": remapped}


def convert(case: Case) -> Ways:
    call = case.npp.call
    size = width, height = case.output_size if case.format == "nv12" else case.source.size
    luma = width * height

    def from_nv12(image: Picture, out: Picture) -> None:
        twist = np.column_stack([np.linalg.inv(RGB_TO_YUV[:, :3]), -RGB_TO_YUV[:, 3]])
        call("NV12ToRGB_8u_ColorTwist32f_P2C3R", [image.address, image.address + luma], [width] * 2, out, size, twist)

    def to_nv12(image: Picture, out: Picture) -> None:
        planes = [out.address, out.address + luma]
        call("RGBToNV12_8u_ColorTwist32f_C3P2R", image, planes, [width] * 2, size, RGB_TO_YUV)

    def to_i420(image: Picture, out: Picture) -> None:
        planes = [out.address, out.address + luma, out.address + luma * 5 // 4]
        call("RGBToYCbCr420_8u_C3P3R", image, planes, [width, width // 2, width // 2], size)

    ways: dict[tuple[str, str], Ways] = {
        ("rgb8", "gray8"): case.plain("RGBToGray", kind="8u_C3C1R"),
        ("bgr8", "gray8"): case.plain("ColorToGray", [0.114, 0.587, 0.299], kind="8u_C3C1R"),
        ("rgb8", "bgr8"): case.plain("SwapChannels", [2, 1, 0]),
        ("rgb8", "rgba8"): case.plain("SwapChannels", [0, 1, 2, 3], 255, kind="8u_C3C4R"),
        ("rgb8", "nv12"): {"RGBToNV12_ColorTwist32f": to_nv12},
        ("rgb8", "i420"): {"RGBToYCbCr420": to_i420},
        ("gray8", "rgb8"): case.plain("Dup", kind="8u_C1C3R"),
        ("nv12", "rgb8"): {"NV12ToRGB_ColorTwist32f": from_nv12},
        ("yuyv", "rgb8"): case.plain("YCbCr422ToRGB", kind="8u_C2C3R"),
    }
    return ways[case.format, case.stage["format"]]


def as_plane(picture: Picture) -> Picture:
    return replace(picture, shape=(picture.shape[0], picture.shape[1] * picture.channels))


def per_sample(case: Case, name: str, arguments: Callable[..., tuple[object, ...]]) -> Ways:
    """Where every channel is treated alike, the pictures go in as wide planes, which is NPP's fastest form."""
    return {name: lambda *pictures: case.npp.call(f"{name}_8u_C1R", *arguments(*map(as_plane, pictures)))}


def look_up(case: Case, table: Image) -> Ways:
    address = case.table(table, np.uint8)
    return per_sample(case, "LUTPalette", lambda image, out: (image, out, out.size, address, 8))


def blend(case: Case) -> Ways:
    first, second = (round(255 * weight) for weight in case.stage["weights"])
    return per_sample(case, "AlphaCompC", lambda a, b, out: (a, first, b, second, out, out.size, ALPHA_PLUS))


def mask(case: Case) -> Ways:
    def cleared(image: Picture, kept: Picture, out: Picture) -> None:
        case.npp.call("Set_8u_C1R", 0, out, as_plane(out).size)
        case.npp.call(f"Copy_8u_C{image.channels}MR", image, out, out.size, kept)

    # The row's mask is 0 or 255.
    anded = per_sample(case, "And", lambda a, b, out: (a, b, out, out.size)) if case.source.channels == 1 else {}
    return {"Set + masked Copy": cleared} | anded


def in_range(case: Case) -> Ways:
    low, high, above = case.stage["low"], case.stage["high"], case.intermediate(*case.output.shape)
    if case.source.channels == 1:
        return look_up(case, np.array([255 * (low <= level <= high) for level in range(256)]))

    def compared(image: Picture, out: Picture) -> None:
        case.npp.call("CompareC_8u_C3R", image, low, above, out.size, COMPARE_GREATER_OR_EQUAL)
        case.npp.call("CompareC_8u_C3R", image, high, out, out.size, COMPARE_LESS_OR_EQUAL)
        case.npp.call("And_8u_C1IR", above, out, out.size)

    return {"2 CompareC + And": compared}


def split(case: Case) -> Ways:
    channel, call = case.stage["channel"], case.npp.call
    return {"Copy": lambda image, out: call("Copy_8u_C3C1R", image.address + channel, image.step, out, out.size)}


def merge(case: Case) -> Ways:
    def copied(red: Picture, green: Picture, blue: Picture, out: Picture) -> None:
        case.npp.call("Copy_8u_P3C3R", [red.address, green.address, blue.address], red.step, out, out.size)

    return {"Copy": copied}


def histogram(case: Case) -> Ways:
    channels = case.source.channels
    case.output = np.zeros((channels, 256), np.int32)
    levels, lowest, highest = (value if channels == 1 else [value] * channels for value in (257, 0, 256))
    buffer = case.npp.scratch(f"HistogramEvenGetBufferSize_{case.kind}", case.source.size, levels, ...)

    def counted(image: Picture, out: Picture) -> None:
        bins = out.address if channels == 1 else [out.address + channel * out.step for channel in range(channels)]
        case.npp.call(f"HistogramEven_{case.kind}", image, image.size, bins, levels, lowest, highest, buffer)

    return {"HistogramEven": counted}


def statistics(case: Case) -> Ways:
    channels = case.source.channels
    kind, case.output = "8u_C1R" if channels == 1 else "8u_C3CR", np.zeros((channels, 4))
    buffer = case.npp.scratch(f"MeanStdDevGetBufferHostSize_{kind}", case.source.size, ...)
    other_buffer = case.npp.scratch(f"MinMaxGetBufferHostSize_{case.kind}", case.source.size, ...)
    least, most = case.npp.allocate(channels), case.npp.allocate(channels)

    def measured(image: Picture, out: Picture) -> None:
        case.npp.call(f"MinMax_{case.kind}", image, image.size, least, most, other_buffer)
        for channel in range(channels):
            chosen, mean = [channel + 1] if channels > 1 else [], out.address + channel * out.step + out.step // 2
            case.npp.call(f"Mean_StdDev_{kind}", image, image.size, *chosen, buffer, mean, mean + out.sample_bytes)

    return {"MinMax + Mean_StdDev": measured}


def demosaic(case: Case) -> Ways:
    function, call = f"CFAToRGB_{8 * case.source.sample_bytes}u_C1C3R", case.npp.call
    return {"CFAToRGB": lambda image, out: call(function, image, image.size, image.rectangle, out, BAYER_RGGB, 0)}


OTHERS: dict[str, Callable[[Case], Ways]] = {
    "crop": crop,
    "pad": pad,
    "flip": lambda case: case.plain("Mirror", AXES[case.stage["direction"]]),
    "rotate": rotate,
    "resize": resize,
    "warp-affine": lambda case: warped(case, "WarpAffine", case.stage["matrix"], INTERPOLATIONS["linear"]),
    "warp-perspective": warp_perspective,
    "remap": lambda case: remap(case, *np.moveaxis(barrel_map(), 2, 0)),
    "undistort": lambda case: remap(case, *undistort_maps(case.stage)),
    "convert": convert,
    "hsv": lambda case: case.plain("HSVToRGB" if case.stage.get("inverse") else "RGBToHSV"),
    "split": split,
    "merge": merge,
    "lut": lambda case: look_up(case, case.stage["table"]),
    "gamma": lambda case: look_up(case, srgb_table()[::257]),
    "color-matrix": lambda case: case.plain("ColorTwist32f", [[*row, 0] for row in case.stage["matrix"]]),
    "absdiff": lambda case: per_sample(case, "AbsDiff", lambda a, b, out: (a, b, out, out.size)),
    "blend": blend,
    "mask": mask,
    "in-range": in_range,
    "threshold": threshold,
    "histogram": histogram,
    "statistics": statistics,
    "demosaic": demosaic,
}
