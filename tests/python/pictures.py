"""What the tests against other libraries share."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pytest

COLOR = np.random.default_rng(1).integers(0, 256, (97, 131, 3), dtype=np.uint8)
GRAY = np.ascontiguousarray(COLOR[..., 0])
BORDERS = {"replicate": cv2.BORDER_REPLICATE, "mirror": cv2.BORDER_REFLECT_101, "zero": cv2.BORDER_CONSTANT}

Run = Callable[..., np.ndarray]


def assert_within(levels: float, found: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=0, atol=levels, strict=True)


def real(variable: str, pattern: str) -> list[Path]:
    """Files that are not ours to commit, in the folder that the environment names."""
    found = sorted(Path(os.environ[variable]).glob(pattern)) if variable in os.environ else []
    return found or pytest.skip(f"{variable} names no folder with {pattern}")


def grays(variable: str, pattern: str) -> list[np.ndarray]:
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in real(variable, pattern)]
