"""Stages that move pixels, against OpenCV and Pillow."""

import cv2
import numpy as np
import pytest
from pictures import COLOR, Run, assert_within
from PIL import Image

SIZES = [(64, 48), (131, 40), (17, 5), (300, 211), (1, 1)]


@pytest.mark.parametrize("size", SIZES)
def test_linear_resize_is_opencvs(run: Run, size: tuple[int, int]) -> None:
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}"), cv2.resize(COLOR, size))


@pytest.mark.parametrize("size", SIZES)
def test_antialiased_resize_is_pillows(run: Run, size: tuple[int, int]) -> None:
    expected = np.asarray(Image.fromarray(COLOR).resize(size, Image.Resampling.BILINEAR))
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}, method = 'antialiased'"), expected)
