"""The peers' calls from a 1080p frame of PyTorch's or NumPy's to a 640x640 tensor of PyTorch's on the GPU."""

from collections.abc import Callable
from typing import Any

import cvcuda
import kornia_rs
import torch

Call = Callable[[Any], object]
SIDE = 640
INNER = 360


def cvcuda_call(is_nv12: bool) -> Call:
    """It writes into a tensor that is made once, picks the nearest pixel, and has one mean for all colours."""
    canvas = torch.zeros((1, 3, SIDE, SIDE), device="cuda")
    output = cvcuda.as_tensor(canvas[..., :INNER, :], "NCHW")
    rgb = cvcuda.Tensor((1, 1080, 1920, 3), cvcuda.Type.U8, "NHWC")
    nearest = cvcuda.Interp.NEAREST
    code = cvcuda.ColorConversion.YUV2RGB_NV12

    def call(frame: Any) -> object:
        picture = cvcuda.as_tensor(frame, "NHWC")
        if is_nv12:
            picture = cvcuda.cvtcolor_into(rgb, picture, code)
        cvcuda.resize_crop_convert_reformat_into(
            output, picture, (SIDE, INNER), nearest, (0, 0), scale=1 / 58, offset=-2.0, srcCast=False
        )
        return canvas

    return call


def cvcuda_fresh_call(is_nv12: bool) -> Call:
    """The same, but each result is a new tensor that the caller can keep, as ours is. It has no padding."""
    nearest = cvcuda.Interp.NEAREST
    code = cvcuda.ColorConversion.YUV2RGB_NV12
    keys = {"layout": "NCHW", "data_type": cvcuda.Type.F32, "scale": 1 / 58, "offset": -2.0, "srcCast": False}
    whole = cvcuda.RectI(0, 0, SIDE, INNER)

    def call(frame: Any) -> object:
        picture = cvcuda.as_tensor(frame, "NHWC")
        if is_nv12:
            picture = cvcuda.cvtcolor(picture, code)
        return torch.from_dlpack(
            cvcuda.resize_crop_convert_reformat(picture, (SIDE, INNER), nearest, whole, **keys).cuda()
        )

    return call


def kornia_call(is_nv12: bool) -> Call:
    """It takes NV12 only from the host, and RGB from the GPU."""
    stage = kornia_rs.Preprocessor(
        mode="letterbox",
        format="nv12" if is_nv12 else "rgb",
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
        pad_value=114,
        stream=kornia_rs.cuda.Stream.default(),
    )
    if is_nv12:
        output = stage.alloc_output(SIDE, SIDE)
        return lambda frame: torch.from_dlpack(stage.run(frame, 1920, 1080, SIDE, SIDE, out=output))
    wrap = kornia_rs.image.Image.from_dlpack
    return lambda frame: torch.from_dlpack(stage.run(wrap(frame), 1920, 1080, SIDE, SIDE))
