"""Per-pixel stages against OpenCV and NumPy."""

import cv2
import numpy as np
import pytest

from pictures import COLOR, GRAY, Run, assert_within

OTHER = np.random.default_rng(2).integers(0, 256, COLOR.shape, dtype=np.uint8)
LEVELS = np.r_[0:8, 8:248:5, 248:256].astype(np.uint8)
CUBE = np.stack(np.meshgrid(LEVELS, LEVELS, LEVELS), axis=-1).reshape(512, 512, 3)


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


def hue_distance(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    difference = np.abs(found.astype(int) - expected)
    return np.minimum(difference, 180 - difference)


def test_hsv_is_within_one_of_opencv(run: Run) -> None:
    found, expected = run(CUBE, "op = 'hsv'"), cv2.cvtColor(CUBE, cv2.COLOR_RGB2HSV)
    assert found[..., 0].max() == 179
    assert hue_distance(found[..., 0], expected[..., 0]).max() <= 1
    assert_within(1, found[..., 1:], expected[..., 1:])
    assert (found == expected).mean() > 0.99


def test_inverse_hsv_is_within_one_of_opencv(run: Run) -> None:
    assert_within(1, run(CUBE, "op = 'hsv', inverse = true"), cv2.cvtColor(CUBE, cv2.COLOR_HSV2RGB))


@pytest.mark.parametrize(("name", "element"), [("gray8", np.uint8), ("gray16", np.uint16), ("s16", np.int16)])
def test_floats_round_to_even_and_saturate(run: Run, name: str, element: type) -> None:
    floats = np.array([[0.5, 1.5, 2.5, -0.5, -1.5, 254.5, 255.5, 40000.4, 1e9, -1e9, np.inf]], np.float32)
    expected = np.rint(floats).clip(np.iinfo(element).min, np.iinfo(element).max).astype(element)
    assert_within(0, run(floats, f"op = 'convert', format = '{name}'"), expected)


@pytest.mark.parametrize(
    "steps", [["color = 'bt709', range = 'full'"], ["range = 'limited'", "color = 'bt709', range = 'full'"]]
)
def test_yuv_takes_the_matrix_and_range_that_are_asked_for(run: Run, steps: list[str]) -> None:
    """Within 1 of float64 for each conversion."""
    blocks = COLOR.repeat(2, axis=0).repeat(2, axis=1)
    luma = COLOR @ [0.2126, 0.7152, 0.0722]
    planes = [
        luma.repeat(2, axis=0).repeat(2, axis=1),
        128 + (COLOR[..., 2] - luma) / 1.8556,
        128 + (COLOR[..., 0] - luma) / 1.5748,
    ]
    stages = [f"op = 'convert', name = 'yuv{index}', format = 'nv12', {keys}" for index, keys in enumerate(steps)]
    for channel, expected in enumerate(planes):
        assert_within(len(steps), run(blocks, *stages, f"op = 'split', channel = {channel}"), expected)


def test_split_and_merge_are_exact(run: Run) -> None:
    red, green, blue = cv2.split(COLOR)
    assert_within(0, run(COLOR, "op = 'convert', format = 'bgr8'", "op = 'split', channel = 0"), red)
    assert_within(0, run(red, "op = 'merge', inputs = ['in', 'green', 'blue']", green=green, blue=blue), COLOR)
    merged = run(red, "op = 'merge', format = 'rgba8', inputs = ['in', 'in', 'blue', 'green']", green=green, blue=blue)
    assert_within(0, merged, cv2.merge([red, red, blue, green]))


def test_lut_is_exact(run: Run) -> None:
    tables = np.random.default_rng(3).integers(0, 256, (3, 256), dtype=np.uint8)
    assert_within(0, run(COLOR, f"op = 'lut', table = {tables[0].tolist()}"), cv2.LUT(COLOR, tables[0]))
    assert_within(0, run(COLOR, f"op = 'lut', table = {tables.tolist()}"), cv2.LUT(COLOR, tables.T[None].copy()))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_blend_is_within_one_of_opencv(run: Run, scale: np.integer) -> None:
    first, second = COLOR * scale, OTHER * scale
    found = run(first, "op = 'blend', weights = [1.3, -0.45], offset = 20, inputs = ['in', 'other']", other=second)
    assert_within(1, found, cv2.addWeighted(first, 1.3, second, -0.45, 20))


@pytest.mark.parametrize(
    ("first", "second"), [(COLOR, OTHER), (GRAY.astype(np.int16) * -99, GRAY[::-1].astype(np.int16))]
)
def test_blend_by_a_picture_is_exact(run: Run, first: np.ndarray, second: np.ndarray) -> None:
    share = OTHER[..., 1].copy()
    weight = share.reshape(share.shape + (1,) * (first.ndim - 2)) / 255
    found = run(first, "op = 'blend', inputs = ['in', 'other', 'share']", other=second, share=share)
    assert_within(0, found, np.rint(first * weight + second * (1 - weight)))


def test_masks_are_exact(run: Run) -> None:
    mask = cv2.inRange(COLOR, (20, 61, 0), (230, 200, 180))
    assert_within(0, run(COLOR, "op = 'in-range', low = [20, 60.5, -9], high = [230, 200, 180.9]"), mask)
    assert_within(0, run(GRAY, "op = 'in-range', low = 60.2, high = 60.8"), np.zeros_like(GRAY))
    assert_within(0, run(GRAY / np.float32(2), "op = 'in-range', low = 10.5, high = 80"), cv2.inRange(GRAY, 21, 160))
    found = run(COLOR, "op = 'mask', inputs = ['in', 'where']", where=mask & GRAY)
    assert_within(0, found, cv2.bitwise_and(COLOR, COLOR, mask=mask & GRAY))


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ("op = 'bitwise', operator = 'and'", COLOR & OTHER),
        ("op = 'bitwise', operator = 'or'", COLOR | OTHER),
        ("op = 'bitwise', operator = 'xor'", COLOR ^ OTHER),
        ("op = 'absdiff'", cv2.absdiff(COLOR, OTHER)),
    ],
)
def test_arithmetic_between_pictures_is_exact(run: Run, stage: str, expected: np.ndarray) -> None:
    assert_within(0, run(COLOR, f"{stage}, inputs = ['in', 'other']", other=OTHER), expected)


def test_not_is_exact(run: Run) -> None:
    assert_within(0, run(COLOR, "op = 'bitwise', operator = 'not'"), ~COLOR)


@pytest.mark.parametrize("width", [1408, 1399])
def test_outputs_too_large_for_the_caches_are_exact(run: Run, width: int) -> None:
    """They are written in another way, which the small pictures of other tests never take."""
    large = np.random.default_rng(4).integers(0, 256, (1000, width, 3), dtype=np.uint8)
    assert_within(0, run(large, "op = 'bitwise', operator = 'not'"), ~large)
    assert_within(0, run(large, "op = 'convert', format = 'bgr8'"), large[..., ::-1])
    assert_within(0, run(large, "op = 'color-matrix', matrix = [[0, 0, 1], [0, 1, 0], [1, 0, 0]]"), large[..., ::-1])
    red, green, blue = cv2.split(large)
    assert_within(0, run(red, "op = 'merge', inputs = ['in', 'green', 'blue']", green=green, blue=blue), large)


def test_tone_stages_follow_float64(run: Run) -> None:
    deep = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    light = deep / 65535
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    assert_within(0.5, run(deep, "op = 'gamma'"), 255 * srgb)
    assert_within(0, run(GRAY, "op = 'threshold', above = 99.5"), cv2.threshold(GRAY, 99.5, 255, cv2.THRESH_BINARY)[1])
    stretched = ((COLOR - 16.0) * [1.5, 1, 0.7] * 65535 / 239).clip(0, 65535)
    assert_within(0.501, run(COLOR, "op = 'levels', black = 16, gains = [1.5, 1, 0.7]"), stretched)
    matrix = np.array([[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0, -0.5, 1.5]])
    assert_within(0.55, run(COLOR, f"op = 'color-matrix', matrix = {matrix.tolist()}"), (COLOR @ matrix.T).clip(0, 255))
