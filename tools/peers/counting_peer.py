"""A batch of crops by CV-CUDA, in each way that it has. The trip of the boxes to the host is not timed."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import cvcuda
import numpy as np
import torch

from cuda_time import kernel_time


def cvcuda_crops(
    nv12: np.ndarray, boxes: np.ndarray, side: int, mean: list[float], std: list[float]
) -> dict[str, Callable[[], float]]:
    count = len(boxes)
    # As in `bench`, the frames do not fit the cache, and there are four outputs.
    frames = cycle([cvcuda.as_tensor(torch.tensor(nv12[None, ..., None], device="cuda"), "NHWC") for _ in range(32)])
    batches = cycle([cvcuda.as_tensor(torch.empty((count, 3, side, side), device="cuda"), "NCHW") for _ in range(4)])
    rgb = torch.empty((1, nv12.shape[0] * 2 // 3, nv12.shape[1], 3), dtype=torch.uint8, device="cuda")
    whole = cvcuda.as_tensor(rgb, "NHWC")
    parts = cvcuda.as_images([rgb[0, y0:y1, x0:x1] for x0, y0, x1, y1 in boxes.tolist()], cvcuda.Format.RGB8)
    resized = cvcuda.as_images(
        list(torch.empty((count, side, side, 3), dtype=torch.uint8, device="cuda")), cvcuda.Format.RGB8
    )
    rects = cvcuda.as_tensor(torch.tensor([[[[0, 0, side, side]]]] * count, dtype=torch.int32, device="cuda"), "NHWC")
    flips = cvcuda.as_tensor(torch.full((count,), 2, dtype=torch.int32, device="cuda"), "N")
    base, scale = (cvcuda.as_tensor(255 * torch.tensor([[[it]]], device="cuda"), "NHWC") for it in (mean, std))

    def fused() -> None:
        # It takes one mean and one deviation for all colours, so this way does less than ours.
        keys = {"scale": 1 / 255 / std[0], "offset": -mean[0] / std[0], "srcCast": False}
        cvcuda.resize_crop_convert_reformat_into(
            next(batches), parts, (side, side), cvcuda.Interp.LINEAR, (0, 0), **keys
        )

    def in_two() -> None:
        cvcuda.resize_into(resized, parts, cvcuda.Interp.LINEAR)
        flags = cvcuda.NormalizeFlags.SCALE_IS_STDDEV
        cvcuda.crop_flip_normalize_reformat_into(next(batches), resized, rects, flips, base, scale, flags=flags)

    def job(convert: Callable[..., object], cut: Callable[[], None]) -> None:
        convert(whole, next(frames), cvcuda.ColorConversion.YUV2RGB_NV12)
        cut()

    converters = {
        "cvtcolor": cvcuda.cvtcolor_into,
        "advcvtcolor": partial(cvcuda.advcvtcolor_into, spec=cvcuda.ColorSpec.BT709),
    }
    cuts = {"resize_crop_convert_reformat": fused, "resize, crop_flip_normalize_reformat": in_two}
    return {
        f"{first}, {second}": partial(kernel_time, partial(job, convert, cut))
        for first, convert in converters.items()
        for second, cut in cuts.items()
    }
