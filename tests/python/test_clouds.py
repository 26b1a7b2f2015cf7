"""Point clouds and depth, in files and in bags."""

import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import bags
from jobs import Job, box, sink, source, stage

FOCAL, CENTER = 90.0, (30.5, 22.0)
RIG = Path(__file__).parents[2] / "pipelines/examples/rig.yaml"
INPUTS = source("color.npy", name="color") + source("depth.npy", name="depth", format="f32")


def cloud(**keys: object) -> str:
    return stage("point-cloud", inputs=["depth", "color"], focal=FOCAL, center=CENTER, **keys)


@pytest.fixture
def scene(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's point and colour."""
    random = np.random.default_rng(1)
    y, x = np.mgrid[:48, :64]
    depth = (1 + x / 40 + random.random((48, 64)) / 5).astype(np.float32)
    depth[random.random((48, 64)) < 0.1] = np.nan
    color = random.integers(0, 256, (48, 64, 3), np.uint8)
    np.save(job / "depth.npy", depth)
    np.save(job / "color.npy", color)
    return np.dstack([(x - CENTER[0]) / FOCAL * depth, (y - CENTER[1]) / FOCAL * depth, depth]), color


def unpacked(colors: np.ndarray) -> np.ndarray:
    return np.stack([colors.astype(int) >> shift & 255 for shift in (16, 8, 0)], -1)


def messages(path: Path) -> dict[str, list]:
    found = {}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            found.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    return found


def test_points_are_the_pinholes_within_the_range(job: Job, scene: tuple) -> None:
    points, color = scene
    (found,) = job.frames(INPUTS + cloud(range=[1.5, 2]))
    is_kept = (points[..., 2] >= 1.5) & (points[..., 2] <= 2)
    np.testing.assert_allclose(found[..., :3], np.where(is_kept[..., None], points, np.nan), atol=1e-6)
    assert np.array_equal(unpacked(found[..., 3])[is_kept], color[is_kept])


def test_a_voxel_has_the_mean_of_its_points(job: Job, scene: tuple) -> None:
    points, color = (each[np.isfinite(scene[0][..., 2])] for each in scene)
    (found,) = job.frames(INPUTS + cloud(voxel=0.125))
    found = found[np.isfinite(found[..., 2])]
    _, first, voxel = np.unique(np.floor(points.astype(np.float32) * 8), True, True, axis=0)
    means = np.array([np.hstack([points, color])[voxel == index].mean(0) for index in np.argsort(first)])
    assert len(found) == len(means) < len(points) / 4
    np.testing.assert_allclose(found[:, :3], means[:, :3], atol=1e-5)
    np.testing.assert_allclose(unpacked(found[:, 3]), means[:, 3:], atol=0.5)


@pytest.mark.parametrize("name", ["cloud.ply", "cloud.pcd"])
def test_files_hold_the_known_points(job: Job, scene: tuple, name: str) -> None:
    points, color = (each[np.isfinite(scene[0][..., 2])] for each in scene)
    job.run(INPUTS + cloud() + sink(name))
    header, body = (job / name).read_bytes().split(b"end_header\n" if name == "cloud.ply" else b"DATA binary\n")
    records = np.frombuffer(body, [("point", "<f4", 3), ("color", "u1", 3 if name == "cloud.ply" else 4)])
    assert f" {len(points)}\n".encode() in header
    np.testing.assert_allclose(records["point"], points, atol=1e-6)
    assert np.array_equal(records["color"] if name == "cloud.ply" else records["color"][:, 2::-1], color)


@pytest.mark.parametrize("name", ["cloud.ply", "cloud.pcd"])
def test_open3d_reads_them(job: Job, scene: tuple, name: str) -> None:
    python = os.environ.get("PLANEFLOW_OPEN3D") or pytest.skip("PLANEFLOW_OPEN3D names no Python that has Open3D")
    job.run(INPUTS + cloud() + sink(name))
    read = f"import open3d, numpy; c = open3d.io.read_point_cloud('{name}'); numpy.save('c', [c.points, c.colors])"
    subprocess.run([python, "-c", read], cwd=job.folder, check=True)
    points, color = (each[np.isfinite(scene[0][..., 2])] for each in scene)
    np.testing.assert_allclose(np.load(job / "c.npy"), [points, color / 255], atol=1e-6)


def test_depth_is_saved_in_millimetres_or_as_floats(job: Job) -> None:
    np.save(job / "disparity.npy", np.array([[40, 7, np.nan, 0.001]], np.float32))
    depth = source("disparity.npy", format="f32") + stage("depth", focal=700, baseline=0.1)
    job.run(depth + sink("depth.png") + sink("depth.tiff") + sink("out.mcap#/a/png", compression="png"))
    assert cv2.imread(job / "depth.png", cv2.IMREAD_UNCHANGED).tolist() == [[1750, 10000, 0, 0]]
    np.testing.assert_allclose(cv2.imread(job / "depth.tiff", cv2.IMREAD_UNCHANGED), [[1.75, 10, np.nan, 7e4]], 1e-6)
    for uri in ["depth.png", "out.mcap"]:
        (points,) = job.frames(source(uri) + stage("point-cloud", focal=1))
        np.testing.assert_allclose(points[0, :, 2], [1.75, 10, np.nan, np.nan])
    job.run(depth + 'unit = "mm"\n' + sink("out.mcap#/depth"))
    assert messages(job / "out.mcap")["/depth"][0].encoding == "16UC1"


def test_a_bag_holds_clouds(job: Job, scene: tuple) -> None:
    text = INPUTS + cloud() + sink("out.mcap#/points", compression="zstd", frame_id="optical")
    job.run(text + cloud(voxel=0.2) + sink("out.mcap#/voxels") + sink("out.mcap#/depth", input="depth"))
    found = messages(job / "out.mcap")
    (points,), (voxels,), (depth,) = found["/points"], found["/voxels"], found["/depth"]
    assert (points.header.frame_id, points.height, points.width, points.is_dense) == ("optical", 48, 64, False)
    assert [(field.name, field.offset, field.datatype) for field in points.fields][2:] == [("z", 8, 7), ("rgb", 12, 7)]
    np.testing.assert_allclose(points.data.view("<f4").reshape(48, 64, 4)[..., :3], scene[0], atol=1e-6)
    assert np.array_equal(
        unpacked(points.data.view("<u4").reshape(48, 64, 4)[..., 3]), scene[1] * np.isfinite(scene[0])
    )
    assert (voxels.height, voxels.is_dense, voxels.row_step) == (1, True, len(voxels.data))
    assert depth.encoding == "32FC1"
    with AnyReader([job / "out.mcap"]) as reader:
        assert reader.typestore.hash_rihs01(points.__msgtype__) == bags.ROS.hash_rihs01(points.__msgtype__)


def test_a_bag_holds_detections(job: Job) -> None:
    job.run(job.boxes([[box(100, 80, label="dog", id=12)], []]) + sink("out.mcap#/found"))
    first, second = messages(job / "out.mcap")["/found"]
    (found,) = first.detections
    assert (found.bbox.center.position.x, found.bbox.center.position.y, found.bbox.size_x) == (100, 80, 40)
    assert (found.id, found.results[0].hypothesis.class_id, found.results[0].pose.pose.orientation.w) == (
        "12",
        "dog",
        1,
    )
    assert (second.detections, second.header.stamp.nanosec) == ([], 40_000_000)


def test_camera_info_follows_a_crop_and_a_resize(job: Job) -> None:
    text = source(
        "pattern:", format="nv12", size=[320, 200], frames=1, calibration=f"{RIG}#cam0", calibration_fit="scale"
    )
    text += (
        sink("out.mcap#/whole/image")
        + stage("crop", corner=[20, 10], size=[200, 100])
        + stage("resize", size=[100, 50])
    )
    job.run(text + sink("out.mcap#/part/image/compressed", compression="jpeg"))
    found = messages(job / "out.mcap")
    (whole,), (part,) = found["/whole/camera_info"], found["/part/camera_info"]
    expected = [whole.k[0] / 2, (whole.k[2] - 20 + 0.5) / 2 - 0.5, (whole.k[5] - 10 + 0.5) / 2 - 0.5]
    np.testing.assert_allclose(part.k[[0, 2, 5]], expected)
    assert (part.width, list(part.d)) == (100, list(whole.d))
    assert cv2.imdecode(found["/part/image/compressed"][0].data, cv2.IMREAD_COLOR).shape == (50, 100, 3)


def test_a_compressed_recording_is_small_and_replays(job: Job) -> None:
    whole = job.frames(source("pattern:", format="gray8", size=[320, 240], frames=20))
    job.run(source("frames.npy") + sink("null:"), "--record", "kept.mcap", "--record-compressed")
    assert (job / "kept.mcap").stat().st_size < whole.size * 0.8
    assert np.array_equal(job.frames(source("kept.mcap")), whole)
