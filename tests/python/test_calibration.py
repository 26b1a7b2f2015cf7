"""Holds the maps of `undistort` against OpenCV's. PLANEFLOW names the binary; by default the debug build."""

import json
import os
import pickle
import subprocess
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import pytest

from jobs import Job, source, stage

CHECKOUT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("PLANEFLOW", CHECKOUT / "target/debug/planeflow")).resolve()
FIELD_FILES = Path(os.environ.get("PLANEFLOW_CALIBRATIONS", os.devnull)).resolve()
needs_field_files = pytest.mark.skipif(not FIELD_FILES.is_dir(), reason="set PLANEFLOW_CALIBRATIONS to a folder")

TOLERANCE_PX = 0.01
SIZE = (320, 240)
K = np.array([[251.3, 0, 163.2], [0, 249.1, 117.6], [0, 0, 1]])
R = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
P = np.array([[230.0, 0, 158, -23], [0, 230, 121, 0], [0, 0, 1, 0]])
RADIAL = np.array([-0.31, 0.12, 0.002, -0.001, -0.02, 0.05, 0.01, -0.004, 0.003, -0.002, 0.004, 0.001, 0.03, -0.05])
FISHEYE = np.array([-0.04, 0.012, -0.02, 0.009])


@dataclass
class Lens:
    """What OpenCV needs to make a map."""

    matrix: np.ndarray
    coefficients: np.ndarray
    size: tuple[int, int] = SIZE
    is_fisheye: bool = False
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    projection: np.ndarray | None = None

    def map(self) -> np.ndarray:
        make = cv2.fisheye.initUndistortRectifyMap if self.is_fisheye else cv2.initUndistortRectifyMap
        ideal = self.matrix if self.projection is None else self.projection[:, :3].copy()
        return np.stack(make(self.matrix, self.coefficients, self.rotation, ideal, self.size, cv2.CV_32FC1))


def run(folder: Path, pipeline: str) -> subprocess.CompletedProcess[str]:
    (folder / "pipeline.toml").write_text(pipeline)
    return subprocess.run([BINARY, "run", folder / "pipeline.toml"], capture_output=True, text=True, timeout=120)


def assert_map(folder: Path, calibration: Path | str, expected: np.ndarray, keys: str = "") -> str:
    """Undistorts two pictures that hold their own x and y, which gives the map. Returns the messages."""
    _, height, width = expected.shape
    np.save(folder / "in.npy", np.stack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32))
    stage = f"op = 'undistort', calibration = '{calibration}'{keys}"
    result = run(folder, f"source = [{{ uri = 'in.npy' }}]\nstage = [{{ {stage} }}]\nsink = [{{ uri = 'out.npy' }}]")
    assert result.returncode == 0, result.stderr
    found, last = np.load(folder / "out.npy"), np.array([width - 1, height - 1]).reshape(2, 1, 1)
    inside = ((expected >= 0) & (expected <= last)).all(axis=0)
    outside = ((expected < -1.01) | (expected > last + 1.01)).any(axis=0)
    assert inside.mean() > 0.5
    error = np.hypot(*(found - expected))[inside].max()
    print(f"largest error: {error:.4f} px")
    assert error <= TOLERANCE_PX
    assert not found[:, outside].any()
    return result.stderr


def save_with_opencv(path: Path, **values: object) -> Path:
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.writeComment("flags: +none")
    for key, value in {"image_width": SIZE[0], "image_height": SIZE[1], **values}.items():
        storage.write(key, value)
    storage.release()
    return path


def save_as_ros(path: Path, model: str, coefficients: np.ndarray) -> Path:
    matrices = {key: matrix.ravel().tolist() for key, matrix in zip("DKRP", [coefficients, K, R, P], strict=True)}
    path.write_text(json.dumps({"width": SIZE[0], "height": SIZE[1], "distortion_model": model, **matrices}))
    return path


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_radial_tangential_map_is_opencvs(tmp_path: Path, count: int) -> None:
    path = save_as_ros(tmp_path / "lens.json", "plumb_bob", RADIAL[:count])
    assert_map(tmp_path, path, Lens(K, RADIAL[:count], rotation=R, projection=P).map())


@pytest.mark.parametrize("model", ["fisheye", "equidistant", "equi"])
@pytest.mark.parametrize("coefficients", [FISHEYE, np.zeros(4)])
def test_fisheye_map_is_opencvs(tmp_path: Path, model: str, coefficients: np.ndarray) -> None:
    path = save_as_ros(tmp_path / "lens.json", model, coefficients)
    assert_map(tmp_path, path, Lens(K, coefficients, is_fisheye=True, rotation=R, projection=P).map())


@pytest.mark.parametrize("extension", ["yml", "xml", "json"])
@pytest.mark.parametrize("lens", [Lens(K, RADIAL), Lens(K, FISHEYE.reshape(4, 1), is_fisheye=True)])
def test_what_opencv_saves_loads(tmp_path: Path, extension: str, lens: Lens) -> None:
    values = {"fisheye_model": int(lens.is_fisheye), "camera_matrix": K, "distortion_coefficients": lens.coefficients}
    assert_map(tmp_path, save_with_opencv(tmp_path / f"lens.{extension}", **values), lens.map())


@pytest.mark.parametrize("extension", ["yml", "xml"])
def test_each_camera_of_an_opencv_stereo_file_is_rectified(tmp_path: Path, extension: str) -> None:
    first, second, shift = RADIAL[:5], RADIAL[:8], np.array([[-0.1], [0.002], [0.001]])
    r1, r2, p1, p2, *_ = cv2.stereoRectify(K, first, K, second, SIZE, R, shift)
    values = {"M1": K, "D1": first, "M2": K, "D2": second, "R": R, "T": shift, "R1": r1, "R2": r2, "P1": p1, "P2": p2}
    path = save_with_opencv(tmp_path / f"stereo.{extension}", **values)
    assert_map(tmp_path, f"{path}#1", Lens(K, first, rotation=r1, projection=p1).map())
    assert_map(tmp_path, f"{path}#2", Lens(K, second, rotation=r2, projection=p2).map())


def test_a_cropped_mode_has_that_part_of_the_map(tmp_path: Path) -> None:
    path = save_as_ros(tmp_path / "lens.json", "plumb_bob", RADIAL)
    whole = Lens(K, RADIAL, rotation=R, projection=P).map()
    part = whole[:, 30:180, 40:240] - np.array([40, 30]).reshape(2, 1, 1)
    assert_map(tmp_path, path, part, ", calibration_fit = [40, 30, 200, 150]")


def read_with_opencv(path: Path) -> Lens:
    """A reading of a field file that shares nothing with planeflow's."""
    text = path.read_text(encoding="utf-8")
    text = f"%YAML:1.0\n---\n{text}" if text[0] not in "%<{" else text
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    root = storage.root() if storage.getNode("cam0").empty() else storage.getNode("cam0")
    nodes = {key.lower(): root.getNode(key) for key in root.keys()}  # noqa: SIM118

    def numbers(*keys: str) -> np.ndarray:
        node = next((nodes[key] for key in keys if key in nodes), None)
        if node is None:
            return np.empty(0)
        node = node.getNode("data") if node.isMap() else node
        return np.array([node.at(index).real() for index in range(node.size())] if node.isSeq() else [node.real()])

    matrix = numbers("camera_matrix", "k", "intrinsics")
    if matrix.size == 4:
        matrix = np.array([matrix[0], 0, matrix[2], 0, matrix[1], matrix[3], 0, 0, 1])
    lens = Lens(matrix.reshape(3, 3), numbers("distortion_coefficients", "distortion_coeffs", "d"))
    sides = [*numbers("resolution", "image_width", "width"), *numbers("image_height", "height")]
    lens.size = tuple(map(int, sides)) or (640, 480)
    lens.is_fisheye = "equidistant" in text
    if (projection := numbers("projection_matrix", "p")).size:
        lens.rotation, lens.projection = numbers("rectification_matrix", "r").reshape(3, 3), projection.reshape(3, 4)
    return lens


@needs_field_files
@pytest.mark.parametrize("name", sorted(path.name for path in FIELD_FILES.glob("*")))
def test_field_file_gives_opencvs_map(tmp_path: Path, name: str) -> None:
    messages = assert_map(tmp_path, FIELD_FILES / name, read_with_opencv(FIELD_FILES / name).map())
    expected = {"ros_14coeff_labelled_plumb_bob.yaml": "10.8", "opencv_mono.yml": "size"}.get(name)
    assert expected in messages if expected else "warning" not in messages


@needs_field_files
@pytest.mark.parametrize("pattern", ["ros_stereo_oak_*", "ros_rational_polynomial_*", "euroc_sensor_*"])
def test_swapped_field_files_are_an_error(tmp_path: Path, pattern: str) -> None:
    def run_pair(left: Path, right: Path) -> subprocess.CompletedProcess[str]:
        keys = "uri = 'pattern:', size = [64, 48], frames = 1, calibration_fit = 'scale'"
        sides = {"left": left, "right": right}
        sources = ", ".join(f"{{ {keys}, name = '{side}', calibration = '{path}' }}" for side, path in sides.items())
        sinks = ", ".join(f"{{ uri = 'null:', input = '{side}' }}" for side in sides)
        return run(tmp_path, f"source = [{sources}]\nsink = [{sinks}]")

    left, right = sorted(FIELD_FILES.glob(pattern))
    assert run_pair(left, right).returncode == 0
    swapped = run_pair(right, left)
    assert swapped.returncode == 1
    assert "swapped" in swapped.stderr


MATRIX = np.array([[60.0, 0, 31.5], [0, 61, 23.5], [0, 0, 1]])
LENS = np.array([[-0.2, 0.05, 0.001, -0.002, 0.01]])
AS_TEXT = json.dumps({"width": 64, "height": 48, "K": MATRIX.tolist(), "D": LENS.tolist()})


def corrected(calibration: str) -> str:
    return source("pattern:", size=[64, 48], frames=1) + stage("undistort", calibration=calibration)


def test_archives_give_the_camera_of_their_text(job: Job) -> None:
    (job / "ost.yaml").write_text(AS_TEXT)
    (job / "right.yaml").write_text(AS_TEXT.replace("-0.2", "0.3"))
    np.savez(job / "plain.npz", mtx=MATRIX, dist=LENS, ret=0.3, rvecs=np.array([{}, []], object), map=np.eye(99))
    np.savez_compressed(
        job / "small.npz", K=np.asfortranarray(MATRIX), D=LENS.T, model="plumb_bob", width=64, height=48
    )
    for name, members in (
        ("mono", {"ost.yaml": "ost.yaml"}),
        ("pair", {"left.yaml": "ost.yaml", "right.yaml": "right.yaml"}),
    ):
        with tarfile.open(job / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(job / "plain.npz", "left-0000.png")
            for member, file in members.items():
                archive.add(job / file, member)
    expected = job.frames(corrected("ost.yaml"))
    for name in ("plain.npz", "small.npz", "mono.tar.gz", "pair.tar.gz#left"):
        assert np.array_equal(job.frames(corrected(name)), expected), name
    assert not np.array_equal(job.frames(corrected("pair.tar.gz#right")), expected)


def test_what_cannot_be_read_is_named_with_its_cure(job: Job) -> None:
    (job / "camera.pkl").write_bytes(pickle.dumps({"mtx": MATRIX}))
    np.save(job / "camera.npy", MATRIX)
    np.savez(job / "objects.npz", mtx=MATRIX, dist=np.array([{}], object))
    (job / "cut.npz").write_bytes((job / "objects.npz").read_bytes()[:300])
    causes = {"camera.pkl": "pickle", "camera.npy": "numpy.savez", "objects.npz": "not a number", "cut.npz": "damaged"}
    for name, cause in causes.items():
        assert cause in job.refusal(corrected(name))
