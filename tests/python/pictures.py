"""What the tests against other libraries share."""

from collections.abc import Callable

import cv2
import numpy as np

COLOR = np.random.default_rng(1).integers(0, 256, (97, 131, 3), dtype=np.uint8)
GRAY = np.ascontiguousarray(COLOR[..., 0])
BORDERS = {"replicate": cv2.BORDER_REPLICATE, "mirror": cv2.BORDER_REFLECT_101, "zero": cv2.BORDER_CONSTANT}

Run = Callable[..., np.ndarray]


def assert_within(levels: float, found: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=0, atol=levels, strict=True)
