"""The chains' stages with CV-CUDA."""

from collections.abc import Callable
from functools import partial

import cvcuda
import numpy as np
import torch

from cuda_time import kernel_time
from frames import Image
from job import Table

CODES = {"nv12": "YUV2RGB_NV12", "yuyv": "YUV2RGB_YUYV", "rgb8": "RGB2GRAY", "bgr8": "BGR2GRAY", "gray8": "GRAY2RGB"}


def upload(image: Image, name: str) -> torch.Tensor:
    pixels = image.reshape(len(image), -1, 1) if name == "yuyv" else np.atleast_3d(image)
    return torch.tensor(pixels[None].copy(), device="cuda")


def call_of(stage: Table, name: str, inputs: list[Image], output: Image) -> Callable[[], object] | None:
    """`name` is the first input's format. `None` if CV-CUDA has no call for the stage."""
    image = cvcuda.as_tensor(upload(inputs[0], name), "NHWC")
    out = cvcuda.as_tensor(upload(output, ""), "NHWC")
    window = (stage.get("size", 0),) * 2
    linear = cvcuda.Interp.LINEAR
    border = {"border_mode": cvcuda.Border.CONSTANT, "border_value": np.zeros(4, np.float32)}
    match stage["op"]:
        case "convert":
            return partial(cvcuda.cvtcolor_into, out, image, getattr(cvcuda.ColorConversion, CODES[name]))
        case "hsv":
            return partial(cvcuda.cvtcolor_into, out, image, cvcuda.ColorConversion.RGB2HSV)
        case "gaussian":
            return partial(cvcuda.gaussian_into, out, image, window, (0.15 * window[0] + 0.35,) * 2)
        case "box":
            return partial(cvcuda.averageblur_into, out, image, window)
        case "median":
            return partial(cvcuda.median_blur_into, out, image, window)
        case "erode" | "dilate":
            kind = getattr(cvcuda.MorphologyType, stage["op"].upper())
            return partial(cvcuda.morphology_into, out, image, kind, window, (-1, -1))
        case "adaptive-threshold":
            kinds = cvcuda.AdaptiveThresholdType.MEAN_C, cvcuda.ThresholdType.BINARY
            return partial(cvcuda.adaptivethreshold_into, out, image, 255, *kinds, window[0], stage["offset"])
        case "threshold" if inputs[0].dtype == np.uint8:
            levels = (torch.tensor([level], dtype=torch.float64, device="cuda") for level in (stage["above"], 255))
            tensors = (cvcuda.as_tensor(level, "N") for level in levels)
            return partial(cvcuda.threshold_into, out, image, *tensors, cvcuda.ThresholdType.BINARY)
        case "warp-affine":
            return partial(cvcuda.warp_affine_into, out, image, np.float32(stage["matrix"]), linear, **border)
        case "warp-perspective":
            flags = int(linear) | int(cvcuda.Interp.WARP_INVERSE_MAP)
            return partial(cvcuda.warp_perspective_into, out, image, np.float32(stage["matrix"]), flags, **border)
        case "resize":
            return partial(
                cvcuda.resize_into, out, image, getattr(cvcuda.Interp, stage.get("method", "linear").upper())
            )
        case "flip":
            return partial(cvcuda.flip_into, out, image, -1)
    return None


def stage_us(stage: Table, name: str, inputs: list[Image], output: Image) -> float | None:
    call = call_of(stage, name, inputs, output)
    return kernel_time(call) if call else None
