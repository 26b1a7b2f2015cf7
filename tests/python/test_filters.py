"""Filters against OpenCV."""

from subprocess import CalledProcessError

import cv2
import numpy as np
import pytest

from pictures import BORDERS, COLOR, GRAY, Run, assert_within

DEEP = np.random.default_rng(2).integers(0, 65536, COLOR.shape, dtype=np.uint16)
SHAPES = {"rect": cv2.MORPH_RECT, "cross": cv2.MORPH_CROSS, "ellipse": cv2.MORPH_ELLIPSE}
# Noise with a step in it: wide windows make noise alone flat.
STEPPED = COLOR // 2 + np.where(np.indices(GRAY.shape).sum(0) > 100, 127, 0).astype(np.uint8)[..., None]


def saturated(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return values.clip(np.iinfo(like.dtype).min, np.iinfo(like.dtype).max)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [1, 3, 5, 7, 9, 11, 31])
def test_gaussian_is_opencvs(run: Run, size: int, border: str) -> None:
    expected = cv2.GaussianBlur(COLOR, (size, size), 0, borderType=BORDERS[border])
    assert_within(0, run(COLOR, f"op = 'gaussian', size = {size}, border = '{border}'"), expected)


@pytest.mark.parametrize("border", BORDERS)
def test_gradient_is_opencvs(run: Run, border: str) -> None:
    dx, dy = (cv2.Sobel(GRAY, cv2.CV_64F, *order, borderType=BORDERS[border]) for order in [(1, 0), (0, 1)])
    assert_within(0, run(GRAY, f"op = 'gradient', border = '{border}'"), abs(dx) + abs(dy))
    assert_within(0.5, run(GRAY, f"op = 'gradient', border = '{border}', norm = 'l2'"), cv2.magnitude(dx, dy))


@pytest.mark.parametrize("sigma", [0.3, 0.8, 1.2, 3, 10])
def test_gaussian_of_a_sigma_is_opencvs(run: Run, sigma: float) -> None:
    assert_within(0, run(STEPPED, f"op = 'gaussian', sigma = {sigma}"), cv2.GaussianBlur(STEPPED, (0, 0), sigma))


@pytest.mark.parametrize(("picture", "sigma", "side"), [(STEPPED, 20, 121), (DEEP, 1.5, 13), (DEEP, 6, 49)])
def test_wide_and_deep_gaussians_follow_float64(run: Run, picture: np.ndarray, sigma: float, side: int) -> None:
    expected = cv2.GaussianBlur(picture.astype(float), (side, side), sigma)
    assert_within(0.55, run(picture, f"op = 'gaussian', sigma = {sigma}"), expected)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [(3, 3), (5, 5), (15, 15), (1, 9), (21, 1), (127, 33)])
def test_box_is_the_rounded_mean(run: Run, size: tuple[int, int], border: str) -> None:
    for picture in STEPPED, DEEP:
        expected = cv2.blur(picture.astype(float), size, borderType=BORDERS[border])
        assert_within(0.5, run(picture, f"op = 'box', size = {list(size)}, border = '{border}'"), expected)


@pytest.mark.parametrize(("picture", "size"), [*((COLOR, size) for size in (3, 5, 7, 15)), (DEEP, 3), (DEEP, 5)])
def test_median_is_opencvs(run: Run, picture: np.ndarray, size: int) -> None:
    assert_within(0, run(picture, f"op = 'median', size = {size}"), cv2.medianBlur(picture, size))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [(3, 3), (7, 7), (9, 1), (1, 5), (5, 13), (63, 41)])
def test_erode_and_dilate_are_opencvs(run: Run, size: tuple[int, int], shape: str) -> None:
    keys, mask = f"size = {list(size)}, shape = '{shape}'", cv2.getStructuringElement(SHAPES[shape], size)
    assert_within(0, run(DEEP, f"op = 'erode', {keys}"), cv2.erode(DEEP, mask))
    assert_within(0, run(STEPPED, f"op = 'dilate', {keys}"), cv2.dilate(STEPPED, mask))


@pytest.mark.parametrize("picture", [COLOR, DEEP])
@pytest.mark.parametrize("shape", [(3, 3), (5, 7), (1, 9), (19, 17)])
def test_convolve_follows_float64(run: Run, picture: np.ndarray, shape: tuple[int, int]) -> None:
    kernel = np.random.default_rng(3).uniform(-1, 3, shape) / np.prod(shape)
    expected = saturated(cv2.filter2D(picture.astype(float), -1, kernel), picture)
    assert_within(0.95, run(picture, f"op = 'convolve', kernel = {kernel.tolist()}"), expected)
    across, down = kernel[0] * shape[0], kernel[:, 0] * shape[1]
    expected = saturated(cv2.sepFilter2D(picture.astype(float), -1, across, down), picture)
    assert_within(0.95, run(picture, f"op = 'convolve', across = {across.tolist()}, down = {down.tolist()}"), expected)


@pytest.mark.parametrize("size", [1, 3, 5, 7])
def test_sobel_and_laplacian_are_opencvs(run: Run, size: int) -> None:
    for dx, dy in (1, 0), (0, 1), (2, 1):
        expected = cv2.Sobel(GRAY, cv2.CV_16S, dx, dy, ksize=size)
        assert_within(0, run(GRAY, f"op = 'sobel', dx = {dx}, dy = {dy}, size = {size}"), expected)
    expected = cv2.Laplacian(GRAY, cv2.CV_32F, ksize=size)
    assert_within(0, run(GRAY, f"op = 'laplacian', size = {size}, format = 'f32'"), expected)
    assert_within(0, run(GRAY, f"op = 'laplacian', size = {size}"), expected.clip(-32768, 32767))


def test_scharr_is_opencvs(run: Run) -> None:
    deep = np.ascontiguousarray(DEEP[..., 0])
    assert_within(0, run(deep, "op = 'scharr', dx = 1"), cv2.Scharr(deep, cv2.CV_32F, 1, 0))
    assert_within(0, run(COLOR, "op = 'scharr', dy = 1, format = 'rgb8'"), cv2.Scharr(COLOR, -1, 0, 1))


@pytest.mark.parametrize(("amount", "sigma"), [(1, 1), (0.37, 2.5), (15, 0.5)])
def test_sharpen_is_an_unsharp_mask(run: Run, amount: float, sigma: float) -> None:
    expected = cv2.addWeighted(STEPPED, 1 + amount, cv2.GaussianBlur(STEPPED, (0, 0), sigma), -amount, 0)
    assert_within(1, run(STEPPED, f"op = 'sharpen', amount = {amount}, sigma = {sigma}"), expected)


@pytest.mark.parametrize("picture", [GRAY, STEPPED])
@pytest.mark.parametrize(("size", "color", "space"), [(3, 200, 1), (5, 30, 3), (9, 75, 75), (0, 50, 4)])
def test_bilateral_is_opencvs(run: Run, picture: np.ndarray, size: int, color: float, space: float) -> None:
    keys = f"sigma_color = {color}, sigma_space = {space}" + (f", size = {size}" if size else "")
    assert_within(1, run(picture, f"op = 'bilateral', {keys}"), cv2.bilateralFilter(picture, size, color, space))


@pytest.mark.parametrize(
    ("picture", "stage", "cause", "cure"),
    [
        (GRAY, "op = 'box', size = [3, 4]", "size of 4", "1 to 127"),
        (GRAY, "op = 'box', size = [3, 3, 3]", "length 3", "takes integer or"),
        (GRAY, "op = 'median', size = 17", "size of 17", "1 to 15"),
        (GRAY, "op = 'erode', size = 0", "size of 0", "1 to 63"),
        (GRAY.astype(np.float32), "op = 'dilate', size = 3", "takes integers", "integer picture"),
        (GRAY, "op = 'gaussian'", "neither `size` nor `sigma`", "give one"),
        (GRAY, "op = 'gaussian', sigma = 43", "cannot be 43", "0.001 to 42"),
        (GRAY, "op = 'gaussian', size = 3, sigma = nan", "cannot be NaN", "0.001 to"),
        (GRAY, "op = 'convolve'", "no weights", "`across` and `down`"),
        (GRAY, "op = 'convolve', kernel = [[1]], down = [1]", "two sets", "either"),
        (GRAY, "op = 'convolve', kernel = []", "side of 0", "1 to 31"),
        (GRAY, "op = 'convolve', kernel = [[1], [1, 2, 3], [1]]", "differ in length", "with 0"),
        (GRAY, "op = 'convolve', across = [1, inf, 1]", "cannot be inf", "1000000"),
        (GRAY, "op = 'convolve', across = [1], format = 'rgb8'", "cannot give rgb8", "same channels"),
        (GRAY, "op = 'sobel'", "both 0", "set one"),
        (GRAY, "op = 'sobel', dy = 3", "order 3", "0 to 2"),
        (COLOR, "op = 'sobel', dx = 1", "negative", "grey"),
        (GRAY, "op = 'scharr', dx = 1, dy = 1", "orders 1 and 1", "the other to 0"),
        (GRAY, "op = 'laplacian', size = 33", "size of 33", "1 to 31"),
        (GRAY, "op = 'sharpen', amount = -1", "cannot be -1", "0 to 15"),
        (GRAY, "op = 'bilateral', sigma_color = 0, sigma_space = 1", "cannot be 0", "0.001 to"),
        (GRAY, "op = 'bilateral', sigma_color = 9, sigma_space = 11", "cannot be 11", "to 10"),
    ],
)
def test_bad_parameters_are_refused(
    run: Run, capfd: pytest.CaptureFixture[str], picture: np.ndarray, stage: str, cause: str, cure: str
) -> None:
    with pytest.raises(CalledProcessError):
        run(picture, stage)
    said = " ".join(capfd.readouterr().err.split())
    assert cause in said
    assert cure in said
    assert "pipeline.toml:2" in said


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (7, 1)])
def test_windows_may_be_larger_than_the_picture(run: Run, shape: tuple[int, int]) -> None:
    tiny = np.ascontiguousarray(COLOR[: shape[0], : shape[1]])
    assert_within(0.5, run(tiny, "op = 'box', size = 21"), cv2.blur(tiny.astype(float), (21, 21)))
    assert_within(0, run(tiny, "op = 'erode', size = 21"), cv2.erode(tiny, np.ones((21, 21))))
    assert_within(0, run(tiny, "op = 'median', size = 5"), cv2.medianBlur(tiny, 5))
