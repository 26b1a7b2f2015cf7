"""Filters against OpenCV."""

import cv2
import pytest
from pictures import BORDERS, COLOR, GRAY, Run, assert_within


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [3, 5, 7])
def test_gaussian_is_opencvs(run: Run, size: int, border: str) -> None:
    expected = cv2.GaussianBlur(COLOR, (size, size), 0, borderType=BORDERS[border])
    assert_within(0, run(COLOR, f"op = 'gaussian', size = {size}, border = '{border}'"), expected)


@pytest.mark.parametrize("border", BORDERS)
def test_gradient_is_opencvs(run: Run, border: str) -> None:
    dx, dy = (cv2.Sobel(GRAY, cv2.CV_64F, *order, borderType=BORDERS[border]) for order in [(1, 0), (0, 1)])
    assert_within(0, run(GRAY, f"op = 'gradient', border = '{border}'"), abs(dx) + abs(dy))
    assert_within(0.5, run(GRAY, f"op = 'gradient', border = '{border}', norm = 'l2'"), cv2.magnitude(dx, dy))
