"""Per-pixel stages against OpenCV and NumPy."""

import numpy as np
import pytest
from pictures import COLOR, GRAY, Run


@pytest.mark.parametrize(
    ("picture", "stage", "expected"),
    [
        (GRAY, "op = 'convert', format = 'gray16'", GRAY.astype(np.uint16) * 257),
        (GRAY.astype(np.int16) - 99, "op = 'convert', format = 'f32'", GRAY.astype(np.float32) - 99),
        (GRAY, "op = 'convert', format = 's16'", GRAY.astype(np.int16)),
        (COLOR, "op = 'convert', format = 'bgr8'", COLOR[..., ::-1]),
        (COLOR, "op = 'tensor', mean = 0.5, std = 0.25", (COLOR.transpose(2, 0, 1) / 63.75 - 2).astype(np.float32)),
        (COLOR, "op = 'tensor', dtype = 'f16', layout = 'hwc'", (COLOR / 255).astype(np.float16)),
    ],
)
def test_numpy_loads_each_kind_of_output(run: Run, picture: np.ndarray, stage: str, expected: np.ndarray) -> None:
    np.testing.assert_allclose(run(picture, stage), expected, rtol=0, atol=1e-6, strict=True)
