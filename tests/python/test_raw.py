"""Packed mosaics and the stages for a mosaic, against OpenCV and float64 formulas."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pytest

from conftest import BINARY
from pictures import assert_within

WIDTH, HEIGHT = 131, 47
ORDERS = ["rggb", "grbg", "gbrg", "bggr"]
ROWS, COLUMNS = np.indices((HEIGHT, WIDTH))

Develop = Callable[..., np.ndarray]


@pytest.fixture
def develop(tmp_path: Path) -> Develop:
    """Passes a headerless frame through a chain of stages."""

    def run_stages(stored: np.ndarray, name: str, *stages: str, keys: str = "") -> np.ndarray:
        stored.tofile(tmp_path / "in.raw")
        source = f"[[source]]\nuri = 'in.raw'\nformat = 'bayer-{name}'\nsize = [{WIDTH}, {HEIGHT}]\n{keys}\n"
        tables = "".join(f"[[stage]]\n{stage}\n" for stage in stages)
        (tmp_path / "pipeline.toml").write_text(f"{source}{tables}[[sink]]\nuri = 'out.npy'\n")
        subprocess.run([BINARY, "run", tmp_path / "pipeline.toml"], check=True, timeout=60)
        return np.load(tmp_path / "out.npy")[0]

    return run_stages


def noise(bits: int) -> np.ndarray:
    return np.random.default_rng(bits).integers(0, 1 << bits, (HEIGHT, WIDTH), np.uint8 if bits == 8 else np.uint16)


def sites(order: str) -> np.ndarray:
    """0 for red, 1 for the green in its rows, 2 for the other green and 3 for blue."""
    return (ROWS % 2 * 2 + COLUMNS % 2) ^ order.index("r")


def packed(samples: np.ndarray, bits: int, pitch: int) -> np.ndarray:
    """Bytes that hold no sample are all ones."""
    low = bits - 8
    group = 8 // low
    groups = np.pad(samples, ((0, 0), (0, -WIDTH % group)), constant_values=(1 << bits) - 1).reshape(HEIGHT, -1, group)
    shared = (groups % (1 << low) << low * np.arange(group)).sum(axis=2)
    rows = np.dstack([groups >> low, shared]).reshape(HEIGHT, -1).astype(np.uint8)
    return np.pad(rows, ((0, 0), (0, pitch - rows.shape[1])), constant_values=255)


@pytest.mark.parametrize(("bits", "pitch"), [(10, 165), (10, 192), (12, 198), (12, 201)])
def test_a_packed_frame_gives_what_the_plain_one_gives(develop: Develop, bits: int, pitch: int) -> None:
    samples = noise(bits)
    arguments = packed(samples, bits, pitch), f"grbg{bits}p"
    assert_within(0, develop(*arguments, "op = 'layout'\nto = 'pitch-linear'", keys=f"pitch = {pitch}"), samples)
    stages = "op = 'defects'", "op = 'levels'\nblack = 64", "op = 'demosaic'", "op = 'resize'\nsize = [50, 20]"
    assert_within(0, develop(*arguments, *stages, keys=f"pitch = {pitch}"), develop(samples, f"grbg{bits}", *stages))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("bits", [8, 16])
def test_bilinear_demosaic_is_opencvs_inside_the_border(develop: Develop, order: str, bits: int) -> None:
    expected = cv2.cvtColor(noise(bits), getattr(cv2, f"COLOR_Bayer{order.upper()}2RGB"))
    assert_within(0, develop(noise(bits), f"{order}{bits}", "op = 'demosaic'")[1:-1, 1:-1], expected[1:-1, 1:-1])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("bits", [8, 16])
def test_malvar_demosaic_is_exact(develop: Develop, order: str, bits: int) -> None:
    """Each colour is the bilinear estimate, plus a share of the curvature of the pixel's own colour."""
    own, mirrored = noise(bits).astype(float), np.pad(noise(bits).astype(float), 2, "reflect")

    def mean(dx: int, dy: int) -> np.ndarray:
        return np.mean([mirrored[ROWS + 2 + y, COLUMNS + 2 + x] for y in (-dy, dy) for x in (-dx, dx)], axis=0)

    curvature = own - (mean(2, 0) + mean(0, 2)) / 2
    green, opposite = (mean(1, 0) + mean(0, 1)) / 2 + curvature / 2, mean(1, 1) + 3 / 4 * curvature
    beside = mean(1, 0) + (5 * own - 4 * mean(1, 1) - 2 * mean(2, 0) + mean(0, 2)) / 8
    above = mean(0, 1) + (5 * own - 4 * mean(1, 1) - 2 * mean(0, 2) + mean(2, 0)) / 8
    colors = [own, beside, above, opposite], [green, own, own, green], [opposite, above, beside, own]
    expected = np.floor(np.dstack([sites(order).choose(color) for color in colors]) + 0.5).clip(0, (1 << bits) - 1)
    assert_within(0, develop(noise(bits), f"{order}{bits}", "op = 'demosaic'\nmethod = 'malvar'"), expected)


@pytest.mark.parametrize(("bits", "threshold"), [(8, 0), (10, 30), (16, 2000), (12, 4095)])
def test_defects_is_exact(develop: Develop, bits: int, threshold: int) -> None:
    own, known = noise(bits).astype(float), [[0, 0], [7, 9], [9, 9], [7, 9], [130, 46]]
    rows, columns = np.pad(np.arange(HEIGHT), 2, "reflect"), np.pad(np.arange(WIDTH), 2, "reflect")

    def neighbour(dx: int, dy: int) -> np.ndarray:
        y, x = rows[ROWS + 2 + dy], columns[COLUMNS + 2 + dx]
        opposite = own[rows[ROWS + 2 - dy], columns[COLUMNS + 2 - dx]]
        return np.where((y == ROWS) & (x == COLUMNS), opposite, own[y, x])

    pairs = np.array([[neighbour(dx, dy), neighbour(-dx, -dy)] for dx, dy in [(2, 0), (0, 2), (2, 2), (2, -2)]])
    mirrored = np.pad(own, 3, "reflect")

    def stands_out(sign: int) -> np.ndarray:
        def peak(dx: int, dy: int) -> np.ndarray:
            return np.max([sign * mirrored[ROWS + 3 + way * dy, COLUMNS + 3 + way * dx] for way in (-1, 1)], axis=0)

        adjacent = np.maximum(peak(1, 0) - peak(3, 0), peak(0, 1) - peak(0, 3)).clip(0)
        return sign * own - (sign * pairs).max(axis=(0, 1)) > threshold + 2 * adjacent

    is_defect = stands_out(1) | stands_out(-1)
    is_defect[tuple(np.transpose(known)[::-1])] = True
    mended = np.floor(np.ptp(pairs, axis=1).argmin(axis=0).choose(pairs.mean(axis=1)) + 0.5)
    found = develop(noise(bits), f"rggb{bits}", f"op = 'defects'\nthreshold = {threshold}\npixels = {known}")
    assert_within(0, found, np.where(is_defect, mended, own))


def test_defects_are_found_up_to_the_edges_and_a_step_is_kept(develop: Develop) -> None:
    clean = (np.where(COLUMNS < 60, 200, 700) + 40 * sites("rggb")).astype(np.uint16)
    for inset in range(3):
        broken = clean.copy()
        broken[np.ix_([inset, 20, -1 - inset], [inset, 59, -1 - inset])] = [1023, 0, 0]
        assert_within(0, develop(broken << 6, "rggb10", "op = 'defects'", keys="shift = 6"), clean)


def test_thin_strokes_stay_while_defects_between_them_go(develop: Develop) -> None:
    page = np.full((HEIGHT, WIDTH), 200, np.uint8)
    for x in range(15, WIDTH, 25):
        cv2.circle(page, (x, 23), 4 + x // 20, 20, 1, cv2.LINE_AA)
    clean = (cv2.GaussianBlur(page, (3, 3), 0.5) * sites("rggb").choose([2.5, 4, 4, 3])).astype(np.uint16)
    broken = clean.copy()
    broken[5, 3::7], broken[40, 3::7] = 0, 1023
    assert_within(0, develop(broken, "rggb10", "op = 'defects'"), clean)


def shaded(bits: int, order: str, gains: list[np.ndarray]) -> np.ndarray:
    by_site = [gains[index] for index in {1: [0, 0, 0, 0], 3: [0, 1, 1, 2], 4: [0, 1, 2, 3]}[len(gains)]]
    return ((noise(bits) - 16.0) * sites(order).choose(by_site) + 16).clip(0, (1 << bits) - 1)


SHADED = [(8, "rggb", 1), (10, "grbg", 3), (12, "gbrg", 4), (16, "bggr", 4)]
# Rounding, and single precision on 16 bits.
SHADING_TOLERANCE = 0.55


@pytest.mark.parametrize(("bits", "order", "colors"), SHADED)
def test_shading_by_a_grid(develop: Develop, bits: int, order: str, colors: int) -> None:
    def stretched(rows: np.ndarray, length: int) -> np.ndarray:
        return np.transpose([np.interp(np.linspace(0, len(row) - 1, length), range(len(row)), row) for row in rows])

    grid = np.random.default_rng(0).uniform(0.5, 2.5, (colors, 5, 8))
    expected = shaded(bits, order, [stretched(stretched(table, WIDTH), HEIGHT) for table in grid])
    found = develop(noise(bits), f"{order}{bits}", f"op = 'shading'\nblack = 16\ngrid = {grid.tolist()}")
    assert_within(SHADING_TOLERANCE, found, expected)


@pytest.mark.parametrize(("bits", "order", "colors"), SHADED)
@pytest.mark.parametrize("center", [None, [40.5, 30.0]])
def test_radial_shading(develop: Develop, bits: int, order: str, colors: int, center: list[float] | None) -> None:
    x, y = center or ((WIDTH - 1) / 2, (HEIGHT - 1) / 2)
    square = (COLUMNS - x) ** 2 + (ROWS - y) ** 2
    radial = [[0.8, -0.3, 0.2], [0.5], [0.4, 0.1], [0.1, 0.2, -0.3, 0.4]][:colors]
    expected = shaded(bits, order, [np.polyval([*k[::-1], 1], square / square.max()) for k in radial])
    stage = f"op = 'shading'\nblack = 16\nradial = {radial}\n" + (f"center = {center}" if center else "")
    assert_within(SHADING_TOLERANCE, develop(noise(bits), f"{order}{bits}", stage), expected)
