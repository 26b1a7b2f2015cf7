"""Stages that move pixels, against OpenCV and Pillow."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from pictures import BORDERS, COLOR, GRAY, Run, assert_within

SIZES = [(64, 48), (131, 40), (17, 5), (300, 211), (1, 1)]


@pytest.mark.parametrize("size", SIZES)
def test_linear_resize_is_opencvs(run: Run, size: tuple[int, int]) -> None:
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}"), cv2.resize(COLOR, size))


@pytest.mark.parametrize("size", SIZES)
def test_antialiased_resize_is_pillows(run: Run, size: tuple[int, int]) -> None:
    expected = np.asarray(Image.fromarray(COLOR).resize(size, Image.Resampling.BILINEAR))
    assert_within(1, run(COLOR, f"op = 'resize', size = {list(size)}, method = 'antialiased'"), expected)


@pytest.mark.parametrize("size", SIZES)
def test_nearest_resizes_are_exact(run: Run, size: tuple[int, int]) -> None:
    stage = f"op = 'resize', size = {list(size)}, method = "
    assert_within(0, run(COLOR, stage + "'nearest'"), cv2.resize(COLOR, size, interpolation=cv2.INTER_NEAREST))
    rows, columns = (
        (2 * np.arange(to) + 1) * side // (2 * to) for to, side in zip(size[::-1], GRAY.shape, strict=True)
    )
    assert_within(0, run(COLOR, stage + "'nearest-exact'"), COLOR[rows][:, columns])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("method", "flag"), [("area", cv2.INTER_AREA), ("cubic", cv2.INTER_CUBIC)])
def test_area_and_cubic_are_opencvs(run: Run, size: tuple[int, int], method: str, flag: int) -> None:
    found = run(COLOR, f"op = 'resize', size = {list(size)}, method = '{method}'")
    assert_within(1, found, cv2.resize(COLOR, size, interpolation=flag))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("method", "flag"), [("cubic", Image.BICUBIC), ("lanczos", Image.LANCZOS)])
def test_sharper_antialiasing_is_pillows(run: Run, size: tuple[int, int], method: str, flag: int) -> None:
    # On bytes Pillow clips between its two passes, which floats avoid.
    expected = np.asarray(Image.fromarray(GRAY.astype(np.float32)).resize(size, flag)).clip(0, 255)
    assert_within(1, run(GRAY, f"op = 'resize', size = {list(size)}, method = 'antialiased-{method}'"), expected)


@pytest.mark.parametrize("picture", [GRAY, COLOR, COLOR.astype(np.uint16) * 255, GRAY.astype(np.float32) / 7])
def test_crops_flips_and_quarter_turns_are_exact(run: Run, picture: np.ndarray) -> None:
    assert_within(0, run(picture, "op = 'crop', corner = [7, 3], size = [124, 20]"), picture[3:23, 7:])
    for direction, code in {"horizontal": 1, "vertical": 0, "both": -1}.items():
        assert_within(0, run(picture, f"op = 'flip', direction = '{direction}'"), cv2.flip(picture, code))
    for quarters in (-1, 0, 1, 6):
        assert_within(0, run(picture, f"op = 'rotate', degrees = {90 * quarters}"), np.rot90(picture, quarters))


@pytest.mark.parametrize("border", ["mirror", "replicate", "zero"])
def test_pad_is_opencvs(run: Run, border: str) -> None:
    fill = ", fill = [9, 200, 70]" if border == "zero" else ""
    found = run(COLOR, f"op = 'pad', left = 5, top = 250, right = 140, bottom = 1, border = '{border}'{fill}")
    assert_within(0, found, cv2.copyMakeBorder(COLOR, 250, 1, 5, 140, BORDERS[border], value=(9, 200, 70)))


OUTSIDES = {
    "border = 'constant'": {},
    "fill = [9, 200, 70]": {"borderValue": (9, 200, 70)},
    "border = 'replicate'": {"borderMode": cv2.BORDER_REPLICATE},
}
AFFINE = np.array([[0.913, 0.311, -5.27], [-0.217, 1.109, 12.41]])
PERSPECTIVE = np.vstack([AFFINE, [0.0011, -0.0007, 1.03]])


@pytest.mark.parametrize("outside", OUTSIDES)
@pytest.mark.parametrize(
    ("name", "warp", "matrix"),
    [("warp-affine", cv2.warpAffine, AFFINE), ("warp-perspective", cv2.warpPerspective, PERSPECTIVE)],
)
def test_warps_are_opencvs(run: Run, outside: str, name: str, warp: Run, matrix: np.ndarray) -> None:
    stage, keys = f"op = '{name}', matrix = {matrix.tolist()}, size = [150, 80], {outside}", OUTSIDES[outside]
    assert_within(1, run(COLOR, stage), warp(COLOR, matrix, (150, 80), **keys))
    inverse = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    assert_within(1, run(COLOR, f"{stage}, inverse = true"), warp(COLOR, matrix, (150, 80), flags=inverse, **keys))
    # A point that is all but halfway between two pixels may take either.
    nearest = warp(COLOR, matrix, (150, 80), flags=cv2.INTER_NEAREST, **keys)
    assert (run(COLOR, f"{stage}, method = 'nearest'") == nearest).mean() > 0.995


def test_rotation_is_opencvs_about_the_centre(run: Run) -> None:
    matrix = cv2.getRotationMatrix2D((65, 48), 31, 1)
    assert_within(1, run(GRAY, "op = 'rotate', degrees = 31"), cv2.warpAffine(GRAY, matrix, (131, 97)))
    expanded = run(GRAY, "op = 'rotate', degrees = 31, expand = true")
    assert expanded.shape == (151, 163)
    assert_within(1, expanded, cv2.warpAffine(GRAY, matrix + np.array([[0, 0, 16], [0, 0, 27]]), (163, 151)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_remap_is_opencvs_however_its_map_is_saved(run: Run, tmp_path: Path, order: str, dtype: str) -> None:
    points = np.random.default_rng(2).uniform(-9, 140, (40, 70, 2)).astype(np.float32)
    expected = cv2.remap(COLOR, points, None, cv2.INTER_LINEAR, borderValue=(9, 200, 70))
    points[3, 4, 0], points[5, 6, 1], points[7, 8, 0], points[9, 9] = np.nan, np.nan, np.inf, -3e38
    expected[[3, 5, 7, 9], [4, 6, 8, 9]] = (9, 200, 70)
    np.save(tmp_path / "map.npy", points.astype(dtype, order=order))
    assert_within(1, run(COLOR, "op = 'remap', map = 'map.npy', fill = [9, 200, 70]"), expected)


@pytest.mark.parametrize("picture", [GRAY, COLOR, GRAY[:2, :6], GRAY[:1, :1]])
def test_pyramid_steps_are_exactly_opencvs(run: Run, picture: np.ndarray) -> None:
    assert_within(0, run(picture, "op = 'pyramid-down'"), cv2.pyrDown(picture))
    assert_within(0, run(picture, "op = 'pyramid-up'"), cv2.pyrUp(picture))


@pytest.mark.parametrize("picture", [GRAY, COLOR])
def test_a_laplacian_pyramid_rebuilds_its_picture(run: Run, picture: np.ndarray) -> None:
    rebuilt = run(picture, "op = 'pyramid', level = 3")
    for level in (2, 1, 0):
        detail = run(picture, f"op = 'pyramid', level = {level}, kind = 'laplacian'")
        rebuilt = (cv2.pyrUp(rebuilt, dstsize=detail.shape[1::-1]) + detail).astype(np.uint8)
    assert_within(0, rebuilt, picture)


def test_letterbox_is_opencvs_resize_on_a_canvas(run: Run) -> None:
    expected = cv2.copyMakeBorder(cv2.resize(COLOR, (64, 47)), 8, 9, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3)
    assert_within(1, run(COLOR, "op = 'letterbox', size = [64, 64], fill = 114"), expected)


def test_center_crop_is_pillows_resize_and_a_cut(run: Run) -> None:
    height, width = COLOR.shape[:2]
    scaled = Image.fromarray(COLOR).resize((35 * width // height, 35), Image.Resampling.BILINEAR)
    left = round((scaled.width - 30) / 2)
    found = run(COLOR, "op = 'center-crop', size = [30, 32], shorter = 35, method = 'antialiased'")
    assert_within(1, found, np.asarray(scaled.crop((left, 2, left + 30, 34))))
