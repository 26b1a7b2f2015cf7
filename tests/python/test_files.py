"""Pictures, arrays and Y4M as other programs save them, with the samples that they hold."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from jobs import Job, sink, source, stage

RANDOM = np.random.default_rng(0)
PHOTO = cv2.resize(RANDOM.integers(0, 256, (12, 16, 3), np.uint8), (128, 96), interpolation=cv2.INTER_CUBIC)
TO_RGB = stage("convert", format="rgb8")


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"bigtiff": True, "byteorder": ">"}, {"tile": (16, 16)}]
)
@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "f4", "f8", "i4"])
def test_every_page_of_a_tiff_is_a_frame(job: Job, kind: str, options: dict) -> None:
    stack = (RANDOM.integers(0, 1000, (5, 20, 24)) / 4).astype(kind)
    tifffile.imwrite(job / "stack.tif", stack, **options)
    assert np.array_equal(job.frames(source("stack.tif")), stack)


def test_a_folder_gives_every_page_of_its_stacks(job: Job) -> None:
    stack = RANDOM.integers(0, 65536, (4, 3, 20, 24), np.uint16)
    (job / "in").mkdir()
    for name, pages in (("9.tif", stack[:2]), ("010.TIFF", stack[2:])):
        tifffile.imwrite(job / "in" / name, pages, photometric="rgb", planarconfig="separate")
    assert np.array_equal(job.frames(source("in")), stack.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    "array",
    [
        RANDOM.random((2, 6, 8)).astype("f4").astype("f8"),
        RANDOM.integers(-5, 1000, (2, 6, 8)),
        RANDOM.integers(0, 256, (2, 6, 8, 3)),
        np.asfortranarray(RANDOM.integers(0, 256, (2, 6, 8, 3), np.uint8)),
        RANDOM.integers(0, 65536, (2, 6, 8)).astype(">u2"),
        RANDOM.random((2, 6, 8)) > 0.5,
    ],
)
def test_arrays_of_numpys_own_types_keep_their_values(job: Job, array: np.ndarray) -> None:
    np.save(job / "in.npy", array)
    assert np.array_equal(job.frames(source("in.npy")), array)


def test_arrays_whose_values_would_change_are_refused(job: Job) -> None:
    for array, cause in (
        (np.full((6, 8, 3), 300), "300"),
        (RANDOM.random((6, 8, 3)), "channels"),
        (np.eye(3) * 1j, "real"),
    ):
        np.save(job / "in.npy", array)
        assert cause in job.refusal(source("in.npy"))


@pytest.mark.parametrize("pixels", ["yuv444p", "yuv420p10le", "yuv422p12le", "yuv444p16le"])
def test_y4m_of_any_sampling_and_depth_has_its_colours(job: Job, pixels: str) -> None:
    job.ffmpeg(f"-f rawvideo -pix_fmt rgb24 -s 128x96 -i - -strict -1 -pix_fmt {pixels} in.y4m", PHOTO.tobytes())
    error = np.abs(job.frames(source("in.y4m") + TO_RGB)[0].astype(int) - PHOTO)
    assert error.mean() < (0.6 if "444" in pixels else 8)


def test_deep_samples_are_not_rescaled_and_still_look_right(job: Job) -> None:
    samples = RANDOM.integers(0, 1024, (6, 8)).astype("u2")
    (job / "in.pgm").write_bytes(b"P5 8 6 1023\n" + samples.astype(">u2").tobytes())
    (job / "in.y4m").write_bytes(b"YUV4MPEG2 W8 H6 F25:1 Cmono10\nFRAME\n" + samples.tobytes())
    for name in ("in.pgm", "in.y4m"):
        assert np.array_equal(job.frames(source(name))[0], samples)
        assert np.abs(job.frames(source(name) + stage("convert", format="gray8"))[0] - samples / 1023 * 255).max() <= 1


@pytest.mark.parametrize("header", ["It A10:11 C420jpeg XCOLORRANGE=FULL", "Ib A4:3 Cmono XCOLORRANGE=LIMITED"])
def test_range_aspect_and_interlacing_survive(job: Job, header: str) -> None:
    planes = bytes(range(16, 16 + (48 if "mono" in header else 72)))
    (job / "in.y4m").write_bytes(f"YUV4MPEG2 W8 H6 F25:1 {header}\nFRAME\n".encode() + planes)
    job.run(source("in.y4m") + sink("out.y4m"))
    written, rest = (job / "out.y4m").read_bytes().split(b"\nFRAME\n")
    assert set(header.split()) <= set(written.decode().split()) and rest == planes


@pytest.mark.parametrize(("size", "expected"), [([1280, 720], [255, 24, 0]), ([640, 480], [254, 0, 0])])
def test_untagged_yuv_takes_its_matrix_from_its_size(job: Job, size: list[int], expected: list[int]) -> None:
    area = size[0] * size[1]
    (job / "in.nv12").write_bytes(bytes([81]) * area + bytes([90, 240]) * (area // 4))
    assert (
        np.abs(job.frames(source("in.nv12", format="nv12", size=size) + TO_RGB)[0, 0, 0] - np.array(expected)).max()
        <= 1
    )


@pytest.mark.parametrize("name", ["in.png", "in.jpg", "in.tiff", "in.bmp", "in.ppm"])
def test_there_is_one_grey(job: Job, name: str) -> None:
    cv2.imwrite(str(job / name), PHOTO)
    by_stage = job.frames(source(name) + stage("convert", format="gray8"))
    assert np.array_equal(job.frames(source(name, format="gray8")), by_stage)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}])
def test_a_whole_jpeg_opens_and_a_damaged_one_does_not(job: Job, options: dict) -> None:
    Image.fromarray(PHOTO).save(job / "in.jpg", quality=95, **options)
    whole = (job / "in.jpg").read_bytes()
    (job / "in.jpg").write_bytes(whole + bytes(100))
    assert np.abs(job.frames(source("in.jpg"))[0].astype(int) - PHOTO).mean() < 5
    middle = len(whole) * 3 // 4
    for data in (whole[:middle], whole[:middle] + whole[middle + 300 :]):
        (job / "in.jpg").write_bytes(data)
        assert "in.jpg" in job.refusal(source("in.jpg"))


def test_nothing_in_a_folder_is_skipped_silently(job: Job) -> None:
    (job / "in").mkdir()
    cv2.imwrite(str(job / "in/1.png"), PHOTO)
    (job / "in/notes.txt").touch()
    assert "notes.txt" in job.run(source("in") + sink("null:"))
    (job / "in/2.webp").touch()
    assert "2.webp" in job.refusal(source("in"))
    (job / "in/2.png").symlink_to("absent.png")
    assert "2.png" in job.refusal(source("in"))


def test_an_animation_is_not_cut_to_its_first_frame(job: Job) -> None:
    first, second = Image.fromarray(PHOTO), Image.fromarray(255 - PHOTO)
    for name in ("in.png", "in.gif"):
        first.save(job / name, save_all=True, append_images=[second])
    assert "animated" in job.refusal(source("in.png"))
    assert len(job.frames(source("in.gif"))) == 2


@pytest.mark.parametrize(
    "name", ["out.csv", "out.json", "out.webp", "out.avi", "out.npz", "out.pgm", "out.nv12", "out.mcap"]
)
def test_a_name_promises_no_format_that_it_does_not_hold(job: Job, name: str) -> None:
    job.run(source("pattern:", size=[8, 6], frames=1) + sink(name), code=1)
    assert job.names() == []


def test_frames_may_have_padded_rows_below_each_plane(job: Job) -> None:
    stored = RANDOM.integers(0, 256, (3, 12, 16), np.uint8)
    stored.tofile(job / "in.nv12")
    frames = job.frames(source("in.nv12", format="nv12", size=[8, 6], pitch=16, offsets=[0, 128], frame_bytes=192))
    assert np.array_equal(frames.reshape(3, 9, 8), stored[:, [0, 1, 2, 3, 4, 5, 8, 9, 10], :8])
