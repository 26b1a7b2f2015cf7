"""Bags as ROS 1 and ROS 2 leave them: in SQLite, split, compressed, and with depth or video inside."""

import re
import shutil
import sqlite3
import struct
from contextlib import closing

import cv2
import numpy as np
import pytest

from bags import PERIOD_NS, ROS, ROS1, compressed, image, message, write_bag, write_ros1_bag
from jobs import Job, source, stage

FRAMES = np.random.default_rng(0).integers(0, 256, (6, 48, 64), np.uint8)
IMAGES = [("/camera/image", image(frame, index)) for index, frame in enumerate(FRAMES)]
TIMES = [1_700_000_000_000_000_000 + index * PERIOD_NS for index in range(12)]


def png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_every_storage_gives_the_frames_and_their_times(job: Job, storage: str, mode: str) -> None:
    write_bag(job / "bag", IMAGES, storage, mode)
    before = job.names("bag/*")
    for uri in ("bag", *(f"bag/{name}" for name in before)):
        assert np.array_equal(job.frames(source(uri)), FRAMES), uri
    assert job.stamps(source("bag")) == TIMES[:6] and job.names("bag/*") == before


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_parts_are_read_in_order_though_the_index_is_lost(job: Job, storage: str) -> None:
    (job / "bag").mkdir()
    for number, messages in (
        (0, [("/other/note", ROS.types["std_msgs/msg/Bool"](True))]),
        (9, IMAGES[:2]),
        (10, IMAGES[2:]),
    ):
        write_bag(job / f"bag_{number}", messages, storage)
        shutil.move(next(job.folder.glob(f"bag_{number}/bag_*")), job / "bag")
    assert np.array_equal(job.frames(source("bag")), FRAMES)


def test_a_killed_recorders_last_messages_are_read_from_its_log(job: Job) -> None:
    write_bag(job / "open", IMAGES[:5])
    with closing(sqlite3.connect(job / "open/open.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        last = bytes(ROS.serialize_cdr(IMAGES[5][1], "sensor_msgs/msg/Image"))
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 9, ?)", [last])
        database.commit()
        shutil.copytree(job / "open", job / "bag", ignore=shutil.ignore_patterns("*.yaml"))
    assert np.array_equal(job.frames(source("bag")), FRAMES)


def test_a_missing_part_or_a_damaged_one_is_an_error(job: Job) -> None:
    write_bag(job / "bag", IMAGES)
    part = job / "bag/bag.db3"
    part.write_bytes(part.read_bytes()[:-8192])
    assert "bag.db3" in job.refusal(source("bag"))
    part.rename(job / "bag/other.db3")
    assert "lacks its part" in job.refusal(source("bag"))


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros_1_bags_give_their_frames_and_their_camera(job: Job, compression: str | None) -> None:
    matrix, lens = np.array([[60.0, 0, 31.5], [0, 61, 23.5], [0, 0, 1]]), np.array([-0.2, 0.05, 0, 0, 0])
    region = ROS1.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    fields = (48, 64, "plumb_bob", lens, matrix.ravel(), np.eye(3).ravel(), np.c_[matrix, [0, 0, 0]].ravel(), 0, 0)
    messages = [("/camera/camera_info", message("CameraInfo", 0, *fields, region, ros=ROS1))]
    for index, frame in enumerate(FRAMES):
        messages.append(("/camera/image", image(frame, index, ros=ROS1)))
        messages.append(("/rear/image/compressed", compressed("png", png(frame), index, ros=ROS1)))
    write_ros1_bag(job / "old.bag", messages, compression)
    for topic in ("camera", "rear"):
        assert np.array_equal(job.frames(source(f"old.bag#{topic}")), FRAMES)
    assert job.stamps(source("old.bag#camera")) == TIMES[:6]
    corrected = job.frames(source("old.bag#camera") + stage("undistort"))[0]
    assert np.abs(corrected.astype(int) - cv2.undistort(FRAMES[0], matrix, lens)).mean() < 2


def test_a_ros_1_bag_that_is_cut_or_damaged_is_an_error(job: Job) -> None:
    write_ros1_bag(job / "whole.bag", [("/image", image(frame, ros=ROS1)) for frame in FRAMES], "LZ4")
    whole = (job / "whole.bag").read_bytes()
    for data in (whole[:20], whole[:4200] + bytes([255] * 40) + whole[4240:], whole[: len(whole) // 2]):
        (job / "old.bag").write_bytes(data)
        said = job.refusal(source("old.bag"))
        assert "old.bag" in said and "panic" not in said


def test_compressed_depth_in_floats_comes_back_in_metres(job: Job) -> None:
    metres = np.linspace(0.5, 9, 48 * 64, dtype="f4").reshape(48, 64)
    scale, offset = 10100, -1009
    inverse = (scale / metres + offset).astype("u2")
    inverse[0, 0], metres[0, 0] = 0, np.nan
    data = struct.pack("<iff", 0, scale, offset) + png(inverse)
    write_bag(job / "bag", [("/depth/compressedDepth", compressed("32FC1; compressedDepth png", data))])
    assert np.allclose(job.frames(source("bag"))[0], metres, rtol=1e-3, equal_nan=True)


@pytest.mark.parametrize(("kind", "codec"), [("h264", "libx264 -x264-params"), ("hevc", "libx265 -x265-params")])
def test_video_messages_keep_their_own_times_when_recording_starts_late(job: Job, kind: str, codec: str) -> None:
    options = "aud=1:bframes=0:keyint=4:min-keyint=4:scenecut=0:open-gop=0:repeat-headers=1"
    stream = job.ffmpeg(
        f"-f lavfi -i testsrc2=s=96x64 -frames:v 12 -pix_fmt yuv420p -c:v {codec} {options} -f {kind} -"
    )
    packets = re.split(rb"(?=\x00\x00\x00\x01[\x09\x46])", stream)[1:]
    messages = [("/camera/video", compressed(kind, packet, index)) for index, packet in enumerate(packets)]
    write_bag(job / "bag", messages[2:])
    planes = np.frombuffer(job.ffmpeg(f"-f {kind} -i - -f rawvideo -", stream), np.uint8).reshape(12, -1)
    assert np.array_equal(job.frames(source("bag")), planes[4:])
    assert job.stamps(source("bag")) == TIMES[4:]


@pytest.mark.parametrize("kind", ["16UC1; compressedDepth rvl", "vp9"])
def test_what_is_not_decoded_is_named(job: Job, kind: str) -> None:
    write_bag(job / "bag", [("/image/compressed", compressed(kind, bytes(100)))])
    assert kind in job.refusal(source("bag"))
