"""Times jobs with CV-CUDA."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import cvcuda
import numpy as np
import torch

from cuda_time import kernel_time
from job import Job, Timing, frame_shape, undistort_maps
from rows import OUTPUT_BUFFERS

#: Twice the largest L2 cache.
ROTATED_BYTES = 100 << 20

Ways = dict[str, Callable[[cvcuda.Tensor], object]]


def to_tensor(job: Job) -> Ways:
    """It takes one mean and one deviation for all colours, so it does less than ours."""
    width, height = job.source["size"]
    side = job.stages[1]["size"][0]
    inner = round(height * side / width)
    canvases = torch.zeros((OUTPUT_BUFFERS, 1, 3, side, side), device="cuda")
    outputs = cycle([cvcuda.as_tensor(canvas[..., :inner, :], "NCHW") for canvas in canvases])

    def fused(method: cvcuda.Interp, rgb: cvcuda.Tensor) -> None:
        keys = {"scale": 1 / 58, "offset": -2.0, "srcCast": False}
        cvcuda.resize_crop_convert_reformat_into(next(outputs), rgb, (side, inner), method, (0, 0), **keys)

    # At an odd whole ratio the nearest pixel is the bilinear result.
    methods = ["LINEAR", "NEAREST"] if width / side % 2 == 1 else ["LINEAR"]
    return {f"resize_crop_convert_reformat ({name})": partial(fused, getattr(cvcuda.Interp, name)) for name in methods}


def undistort(job: Job) -> Ways:
    width, height = job.source["size"]
    points = np.moveaxis(undistort_maps(job.stages[1]), 0, -1)[None].copy()
    table = cvcuda.as_tensor(torch.tensor(points, device="cuda"), "NHWC")
    outputs = cycle([cvcuda.Tensor((1, height, width, 3), cvcuda.Type.U8, "NHWC") for _ in range(OUTPUT_BUFFERS)])
    return {"remap": lambda rgb: cvcuda.remap_into(next(outputs), rgb, table, src_interp=cvcuda.Interp.LINEAR)}


class CvCudaPeer:
    def describe(self) -> str:
        return f"{torch.cuda.get_device_name()}; CV-CUDA {cvcuda.__version__}"

    def time(self, job: Job) -> Timing:
        shape, _, most = frame_shape(job.source)
        count = 2 + ROTATED_BYTES // int(np.prod(shape))
        noise = torch.randint(
            0, most + 1, (count, 1, shape[0], int(np.prod(shape[1:])), 1), dtype=torch.uint8, device="cuda"
        )
        frames = cycle([cvcuda.as_tensor(frame, "NHWC") for frame in noise])
        width, height = job.source["size"]
        rgb = cvcuda.Tensor((1, height, width, 3), cvcuda.Type.U8, "NHWC")
        code = getattr(cvcuda.ColorConversion, f"YUV2RGB_{job.source['format'].upper()}")
        converters = {"cvtcolor": cvcuda.cvtcolor_into}
        if job.source["format"] == "nv12":
            converters["advcvtcolor"] = partial(cvcuda.advcvtcolor_into, spec=cvcuda.ColorSpec.BT709)

        def whole(convert: Callable[..., object], finish: Callable[[cvcuda.Tensor], object]) -> None:
            convert(rgb, next(frames), code)
            finish(rgb)

        timings = (
            Timing(kernel_time(partial(whole, convert, finish)), [first, second])
            for second, finish in (undistort(job) if job.has_lens else to_tensor(job)).items()
            for first, convert in converters.items()
        )
        return min(timings, key=lambda timing: timing.median_us)
