"""The stereo stages against OpenCV, ground truth, and semi-global matching written plainly."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from pictures import Run

MATERIAL = Path(os.environ.get("PLANEFLOW_MATERIAL", os.devnull)).resolve()
needs_material = pytest.mark.skipif(not MATERIAL.is_dir(), reason="set PLANEFLOW_MATERIAL to a folder")

MATCH = "op = 'disparity', inputs = ['in', 'right']"
SIZE = (320, 240)
RIG = {
    "M1": np.array([[251.3, 0, 163.2], [0, 249.1, 117.6], [0, 0, 1]]),
    "D1": np.array([-0.08, 0.01, 0.002, -0.001, 0]),
    "M2": np.array([[255.0, 0, 155.9], [0, 254.2, 122.3], [0, 0, 1]]),
    "D2": np.array([-0.07, 0.02, -0.001, 0.001, 0]),
    "R": cv2.Rodrigues(np.array([0.02, -0.04, 0.015]))[0],
    "T": np.array([[-0.11], [0.004], [-0.006]]),
}
RIG_FILES = "left = 'rig.yml#1', right = 'rig.yml#2'"


def texture(seed: int, shape: tuple[int, int]) -> np.ndarray:
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 1.2)
    return (128 + 40 * grain / grain.std()).clip(0, 255).astype(np.uint8)


def box_before_a_wall() -> tuple[np.ndarray, np.ndarray]:
    """The wall has a disparity of 4. The box has 20, and covers rows 30 to 70 and columns 70 to 120 on the left."""
    wall, box = texture(1, (100, 164)), texture(2, (40, 50))
    left, right = wall[:, :160].copy(), wall[:, 4:].copy()
    left[30:70, 70:120], right[30:70, 50:100] = box, box
    return left, right


def census(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's 24 bits, and whether any of those neighbours differs from it."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 3, "edge"), (7, 7))
    neighbours = windows.reshape(*picture.shape, 49)[..., 1::2]
    return neighbours < picture[..., None], (neighbours != picture[..., None]).any(axis=2)


def path(costs: np.ndarray, picture: np.ndarray, step: int, jump: int) -> np.ndarray:
    """The totals of a path along the first axis."""
    totals = costs.copy()
    for at in range(1, len(costs)):
        before = totals[at - 1] - totals[at - 1].min(axis=1, keepdims=True)
        beside = np.pad(before, ((0, 0), (1, 1)), constant_values=999) + step
        penalty = np.maximum(step, jump * 32 // (32 + abs(picture[at].astype(int) - picture[at - 1])))
        totals[at] += np.minimum(np.minimum.reduce([before, beside[:, :-2], beside[:, 2:]]), penalty[:, None])
    return totals


def sums(left: np.ndarray, right: np.ndarray, disparities: range, step: int, jump: int) -> np.ndarray:
    (own, is_textured), other = census(left), np.pad(census(right)[0], ((0, 0), (300, 300), (0, 0)))
    costs = np.dstack([(own != other[:, 300 - d :][:, : left.shape[1]]).sum(axis=2) * is_textured for d in disparities])
    columns = costs.swapaxes(0, 1)
    totals = (path(columns, left.T, step, jump) + path(columns[::-1], left.T[::-1], step, jump)[::-1]).swapaxes(0, 1)
    for band in range(0, len(left), 64):
        top, end = max(band - 8, 0), band + 64
        totals[band:end] += path(costs[top:end], left[top:end], step, jump)[band - top :]
    return totals.clip(max=255)


def definition(left: np.ndarray, right: np.ndarray, disparities: range, step: int, jump: int) -> np.ndarray:
    """The disparities and confidences, as docs/stereo.md defines them."""
    totals, count, width = sums(left, right, disparities, step, jump), len(disparities), left.shape[1]
    best, least = totals.argmin(axis=2), totals.min(axis=2)
    rival = np.where(abs(np.arange(count) - best[..., None]) > 1, totals, 255).min(axis=2)
    confidence = (rival - least) * 255 // rival.clip(1)
    y, x = np.indices(left.shape)
    fall, rise = (totals[y, x, (best + side) % count] - least for side in (-1, 1))
    fraction = np.trunc((fall - rise) * 64 / np.maximum(fall, rise).clip(1)) * (best % (count - 1) != 0)
    partner = x - disparities.start - best
    is_known = (confidence >= 13) & (census(left)[1] | (left > 0)) & (partner >= 0) & (partner < width)
    claims = np.full(left.shape, 1 << 16)
    np.minimum.at(claims, (y[is_known], partner[is_known]), (least * 256 + best)[is_known])
    is_known &= abs(claims[y, partner % width] % 256 - best) <= 1
    code, sure = (cv2.medianBlur((it * is_known).astype("u2"), 3) for it in (1 + best * 128 + fraction, confidence))
    return np.stack([np.where(code > 0, (code - 1.0) / 128 + disparities.start, np.nan), sure / 255]).astype("f4")


@pytest.mark.parametrize(
    ("disparities", "penalties"),
    [(range(64), [12, 60]), (range(-9, 28), [30, 100]), (range(3, 7), [1, 1]), (range(-100, 156), [12, 60])],
)
def test_disparity_is_exactly_its_definition(run: Run, disparities: range, penalties: list[int]) -> None:
    left, right = (picture[:, :157].copy() for picture in box_before_a_wall())
    left[5:20, 30:50], left[75:95, 90:130] = 0, 200
    keys = f"range = {len(disparities)}, minimum = {disparities.start}, penalties = {penalties}"
    expected = definition(left, right, disparities, *penalties)
    np.testing.assert_array_equal(run(left, f"{MATCH}, {keys}, confidence = true", right=right), expected)
    np.testing.assert_array_equal(run(left, f"{MATCH}, {keys}", right=right), expected[0])


def test_a_slanted_plane_is_found_to_a_fraction_of_a_pixel(run: Run) -> None:
    right, (y, x) = texture(3, (120, 200)), np.indices((120, 200), "f4")
    truth = 6 + 0.03 * x + 0.05 * y
    left = cv2.remap(right, x - truth, y, cv2.INTER_CUBIC)
    errors = abs(run(left, f"{MATCH}, range = 32", right=right // 2 + 60) - truth)[:, 32:]
    # Whole disparities would be out by 0.25.
    assert errors.mean() < 0.15


def test_what_only_the_left_camera_sees_is_mostly_unknown(run: Run) -> None:
    left, right = box_before_a_wall()
    checked, unchecked = (run(left, f"{MATCH}, range = 32, tolerance = {it}", right=right) for it in (1, 32))
    hidden = np.s_[34:66, 57:67]
    assert np.isnan(checked[hidden]).mean() > 0.8 > 0.3 > np.isnan(unchecked[hidden]).mean()
    assert abs(checked[35:65, 75:115] - 20).max() < 0.5 and abs(checked[:25, 10:] - 4).max() < 0.5


def test_a_plain_patch_takes_the_disparity_around_it(run: Run) -> None:
    scene = texture(4, (80, 130))
    scene[20:60, 50:100] = 90
    assert abs(run(scene[:, :120], f"{MATCH}, range = 32", right=scene[:, 10:])[20:60, 50:100] - 10).max() < 0.5


@needs_material
def test_middlebury(run: Run) -> None:
    left, right = (cv2.imread(MATERIAL / f"stereo/motorcycle_{side}.png")[..., ::-1] for side in ("left", "right"))
    truth = np.load(MATERIAL / "stereo/motorcycle_disp.npz")["arr_0"][:, 64:]
    found, confidence = run(left, f"{MATCH}, range = 64, confidence = true", right=right)[..., 64:]
    is_wrong, confidence = ~(abs(found - truth) <= 2)[np.isfinite(truth)], confidence[np.isfinite(truth)]
    assert is_wrong.mean() < 0.099
    assert is_wrong[confidence > 0.5].mean() < is_wrong[(confidence > 0) & (confidence < 0.25)].mean() / 5


def write_rig(folder: Path, rig: dict[str, np.ndarray]) -> None:
    storage = cv2.FileStorage(str(folder / "rig.yml"), cv2.FILE_STORAGE_WRITE)
    for name, value in {**rig, "image_width": SIZE[0], "image_height": SIZE[1]}.items():
        storage.write(name, value)
    storage.release()


def assert_opencvs_maps(
    run: Run, keys: str, rig: dict[str, np.ndarray], size: tuple[int, int], alpha: float, tolerance: float
) -> None:
    """Rectifies two pictures that hold their own x and y, which gives the map."""
    found = cv2.stereoRectify(rig["M1"], rig["D1"], rig["M2"], rig["D2"], size, rig["R"], rig["T"], alpha=alpha)
    for index, side in enumerate(["left", "right"]):
        lens = rig[f"M{index + 1}"], rig[f"D{index + 1}"]
        x, y = cv2.initUndistortRectifyMap(*lens, found[index], found[index + 2], size, cv2.CV_32FC1)
        is_inside = (x > 1) & (x < size[0] - 2) & (y > 1) & (y < size[1] - 2)
        for ramp, expected in zip(np.indices(size[::-1], "u2") * 64, (y, x), strict=True):
            mapped = run(ramp, f"op = 'stereo-rectify', side = '{side}', {keys}") / 64
            assert is_inside.mean() > 0.5 and abs(mapped - expected)[is_inside].max() < tolerance


@pytest.mark.parametrize("alpha", [-1, 0, 0.5, 1])
@pytest.mark.parametrize("translation", [RIG["T"], np.array([[0.003], [-0.2], [0.01]])])
def test_rectification_is_opencvs(run: Run, tmp_path: Path, alpha: float, translation: np.ndarray) -> None:
    rig = {**RIG, "T": translation}
    write_rig(tmp_path, rig)
    assert_opencvs_maps(run, RIG_FILES + (f", alpha = {alpha}" if alpha >= 0 else ""), rig, SIZE, alpha, 0.02)


@needs_material
def test_eurocs_rectification_is_opencvs(run: Run) -> None:
    paths, rig, poses = [MATERIAL / f"calib/euroc_sensor_cam{index}.yaml" for index in (0, 1)], {}, []
    for number, file in enumerate(paths, 1):
        storage = cv2.FileStorage(str(file), cv2.FILE_STORAGE_READ)
        nodes = (
            *map(storage.getNode, ["intrinsics", "distortion_coefficients"]),
            storage.getNode("T_BS").getNode("data"),
        )
        (fx, fy, cx, cy), lens, pose = (np.array([it.at(at).real() for at in range(it.size())]) for it in nodes)
        rig |= {f"M{number}": np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), f"D{number}": lens}
        poses.append(pose.reshape(4, 4))
    motion = np.linalg.inv(poses[1]) @ poses[0]
    rig |= {"R": motion[:3, :3], "T": motion[:3, 3:]}
    assert_opencvs_maps(run, f"left = '{paths[0]}', right = '{paths[1]}'", rig, (752, 480), -1, 0.02)


@pytest.mark.parametrize("is_fisheye", [False, True])
def test_a_wall_before_a_rig_is_at_its_distance(run: Run, tmp_path: Path, is_fisheye: bool) -> None:
    rig = {**RIG, "D1": RIG["D1"][:4], "D2": RIG["D2"][:4], "fisheye_model": 1} if is_fisheye else RIG
    write_rig(tmp_path, rig)
    turns = cv2.stereoRectify(RIG["M1"], RIG["D1"], RIG["M2"], RIG["D2"], SIZE, RIG["R"], RIG["T"])[:2]
    wall, metres, views = texture(5, (700, 900)), 1.5, []
    pixels = np.indices(SIZE, float).T.reshape(-1, 1, 2)
    for number, place in [(1, 0.0), (2, np.linalg.norm(RIG["T"]))]:
        undistort = cv2.fisheye.undistortPoints if is_fisheye else cv2.undistortPoints
        rays = undistort(pixels, rig[f"M{number}"], rig[f"D{number}"], R=turns[number - 1]).reshape(*SIZE[::-1], 2)
        views.append(cv2.remap(wall, ((rays * metres + [place, 0]) * 150 + [450, 350]).astype("f4"), None, 1))
    stages = [
        f"op = 'stereo-rectify', {RIG_FILES}, alpha = 0, name = 'a', side = 'left', input = 'in'",
        f"op = 'stereo-rectify', {RIG_FILES}, alpha = 0, name = 'b', side = 'right', input = 'other'",
        "op = 'disparity', inputs = ['a', 'b'], range = 32",
        "op = 'depth'",
    ]
    errors = abs(run(views[0], *stages, other=views[1])[:, 32:] / metres - 1)
    assert (errors < 0.02).mean() > 0.97


def test_depth_is_the_formula(run: Run) -> None:
    disparities = np.array([[0.5, 17.25, 255, -2.5, -3, -4, np.nan, np.inf]], "f4")
    found = run(disparities, "op = 'depth', focal = 994.978, baseline = 0.193, offset = 3")
    np.testing.assert_allclose(found[0, :4], 994.978 * 0.193 / (disparities[0, :4].astype(float) + 3), rtol=2e-7)
    assert np.isnan(found[0, 4:]).all()


@pytest.mark.parametrize(("palette", "tolerance"), [("turbo", 36), ("viridis", 16), ("plasma", 16)])
def test_colormaps_are_near_opencvs(run: Run, palette: str, tolerance: int) -> None:
    levels = np.arange(256, dtype="u1")[None]
    expected = cv2.applyColorMap(levels, getattr(cv2, f"COLORMAP_{palette.upper()}"))[0, :, ::-1]
    values = np.append(10 - levels / 32, [99, -np.inf, np.nan])[None].astype("f4")
    (found,) = run(values, f"op = 'colormap', range = [10, {10 - 255 / 32}], palette = '{palette}'")
    assert abs(found[:256].astype(int) - expected).max() <= tolerance
    np.testing.assert_array_equal(found[256:], [found[0], found[255], [0, 0, 0]])


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_a_deep_pair_is_matched_whatever_bits_it_uses(run: Run, bits: int) -> None:
    left, right = box_before_a_wall()
    deep_left, deep_right = (np.round(side * ((2**bits - 1) / 255)).astype(np.uint16) for side in (left, right))
    match = f"{MATCH}, range = 32"
    np.testing.assert_array_equal(run(deep_left, match, right=deep_right), run(left, match, right=right))


def test_speckles_are_opencvs(run: Run) -> None:
    left, right = texture(3, (90, 150)), texture(4, (90, 150))
    right[:45] = np.roll(left, -5, 1)[:45]
    match = "op = 'disparity', inputs = ['in', 'right'], range = 16, tolerance = 16, min_confidence = 0"
    plain = run(left, match, right=right)
    kept = run(left, f"{match}, speckle_area = 30, speckle_tolerance = 0.5", right=right)
    parts = np.nan_to_num(plain * 128, nan=-1000).astype(np.int16)
    is_known = cv2.filterSpeckles(parts, -1000, 30, 64)[0] != -1000
    assert 0.3 < is_known.mean() < 0.9 * np.isfinite(plain).mean()
    assert np.array_equal(kept, np.where(is_known, plain, np.nan), equal_nan=True)
